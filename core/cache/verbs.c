/* What each operation means for a cache item. */
#include <ctype.h>

#include "core/base/decimal.h"
#include "core/cache/flush.h"
#include "core/cache/reclaim.h"
#include "core/cache/records.h"

/* One operation in progress, under its partition's lock. */
struct visit {
    struct cache *cache;
    struct partition *partition;
    struct caller *caller;
    const struct operation *operation;
    struct receiver *receiver;
    struct item *item; /* What the key holds now, or NULL. */
};

static bool asks(const struct visit *visit, enum operation_option option)
{
    return visit->operation->options & option;
}

static uint64_t next_cas(struct visit *visit)
{
    if (asks(visit, OPTION_NEW_CAS)) return visit->operation->new_cas;
    return visit->partition->last_cas += visit->cache->partition_count;
}

static void record(struct visit *visit, enum record_type type)
{
    item_record_change(visit->cache->commons, type, visit->partition,
                       visit->operation->address.hash, visit->item);
}

static void remove_item(struct visit *visit)
{
    record(visit, RECORD_ITEM_DELETE);
    partition_remove(visit->partition, visit->operation->address.hash, visit->item);
    visit->item = NULL;
}

static enum status write_item(struct visit *visit, struct item_content *content, bool stale)
{
    const struct address *address = &visit->operation->address;
    content->key = address->key;
    size_t size = item_content_size(content) + TABLE_BYTES_PER_ENTRY;
    size_t old_size = visit->item ? item_size(visit->item) + TABLE_BYTES_PER_ENTRY : 0;
    if (!reclaim_admits(visit->cache, size, size > old_size ? size - old_size : 0))
        return STATUS_NO_MEMORY;

    if (!visit->cache->used) visit->cache->used = true;
    content->cas = next_cas(visit);
    struct item *item =
        partition_put(visit->partition, address->hash, visit->item, content, visit->caller->now);
    if (!item) return STATUS_NO_MEMORY;
    item->stale = stale;
    visit->item = item;
    record(visit, RECORD_ITEM);
    return STATUS_OK;
}

static enum status reply(struct visit *visit, const struct view *view)
{
    visit->receiver->receive(visit->receiver, view);
    return STATUS_OK;
}

static bool wins_refresh(const struct visit *visit, const struct view *view)
{
    const struct item *item = visit->item;
    if (!asks(visit, OPTION_CLAIM) || item->claimed) return false;
    uint32_t expires = asks(visit, OPTION_RECACHE_FIRST) ? view->expires_before : view->expires;
    return view->created || item->stale ||
           (asks(visit, OPTION_RECACHE) && expires != EXPIRES_NEVER &&
            expires < visit->operation->recache_before);
}

static enum status run_get(struct visit *visit)
{
    const struct operation *operation = visit->operation;
    bool created = !visit->item;
    if (created) {
        if (!asks(visit, OPTION_CREATE)) return STATUS_NOT_FOUND;
        struct item_content empty = {.expires = operation->create_expires};
        enum status status = write_item(visit, &empty, false);
        if (status != STATUS_OK) return status;
        visit->partition->stats.items_stored++;
    }

    struct item *item = visit->item;
    struct view view = item_view(item, visit->caller->now);
    view.created = created;
    if (!created && asks(visit, OPTION_EXPIRES) && item->expires != operation->expires) {
        partition_set_expiry(visit->partition, item, view.expires = operation->expires);
        record(visit, RECORD_ITEM_STATE);
    }
    if (wins_refresh(visit, &view)) view.won = item->claimed = true;
    /* A hot item's cache line stays clean, and so shared between CPUs. */
    if (!asks(visit, OPTION_UNCOUNTED) &&
        (item->uses < ITEM_USES_MAX || view.idle_seconds || !item->fetched)) {
        item->uses += item->uses < ITEM_USES_MAX;
        item->accessed = visit->caller->now;
        item->fetched = true;
    }
    return reply(visit, &view);
}

static bool too_large(const struct visit *visit, const struct item_content *content)
{
    size_t size = content->value[0].size + content->value[1].size;
    return CACHE_ITEM_OVERHEAD + visit->operation->address.key.size + size >
           visit->cache->commons->value_size_max;
}

static enum status run_store(struct visit *visit)
{
    const struct operation *operation = visit->operation;
    const struct item *old = visit->item;
    bool joins = operation->mode == MODE_APPEND || operation->mode == MODE_PREPEND;
    struct item_content content = {
        .value = {operation->value}, .flags = operation->flags, .expires = operation->expires};

    enum status status = too_large(visit, &content)
                             ? STATUS_TOO_LARGE
                             : operation_check(operation, old != NULL, old ? old->cas : 0);
    bool stale = old && status == STATUS_EXISTS && !joins && asks(visit, OPTION_INVALIDATE) &&
                 operation->compare < old->cas;
    bool claimed = stale && old->claimed;
    if (stale) {
        status = STATUS_OK;
        content.expires = old->expires;
    } else if (status == STATUS_OK && joins && old) {
        content.value[operation->mode == MODE_APPEND] = operation->value;
        content.value[operation->mode != MODE_APPEND] = item_value(old);
        content.flags = item_flags(old);
        content.expires = old->expires;
        if (too_large(visit, &content)) status = STATUS_NOT_STORED;
    } else if (joins) {
        content.expires = operation->create_expires;
    }
    if (status == STATUS_OK) status = write_item(visit, &content, stale);

    if (status != STATUS_OK) {
        /* The client meant to overwrite it, so the old value must not be served as current. */
        bool overwrites = operation->mode == MODE_SET && !asks(visit, OPTION_COMPARE);
        if (overwrites && old) remove_item(visit);
        return status;
    }
    visit->item->claimed = claimed;
    visit->partition->stats.items_stored++;
    struct view view = item_view(visit->item, visit->caller->now);
    view.created = joins && !old;
    return reply(visit, &view);
}

/* As strtoull reads it, which is what memcached's clients count on: "+5", " 5" and "5 " are 5. */
static bool parse_stored_number(struct slice text, uint64_t *number)
{
    while (text.size && isspace((unsigned char)text.data[0])) text = slice_skip(text, 1);
    text = slice_skip(text, slice_starts_with(text, SLICE("+")));
    size_t size = 0;
    while (size < text.size && text.data[size] && !isspace((unsigned char)text.data[size])) size++;
    return decimal_parse(slice_head(text, size), number);
}

static enum status run_add_to(struct visit *visit)
{
    const struct operation *operation = visit->operation;
    const struct item *old = visit->item;
    struct item_content content = {.expires = operation->create_expires};
    uint64_t number = operation->initial;
    if (old || !asks(visit, OPTION_CREATE)) {
        enum status status = operation_check(operation, old != NULL, old ? old->cas : 0);
        if (status != STATUS_OK || !old) return status;
        if (!parse_stored_number(item_value(old), &number)) return STATUS_NOT_NUMERIC;
        if (!asks(visit, OPTION_SUBTRACT))
            number += operation->delta;
        else
            number -= operation->delta < number ? operation->delta : number;
        content.flags = item_flags(old);
        content.expires = asks(visit, OPTION_EXPIRES) ? operation->expires : old->expires;
    }

    char digits[DECIMAL_SIZE_MAX];
    content.value[0] = (struct slice){digits, (size_t)(decimal_write(digits, number) - digits)};
    uint32_t expires_before = old ? old->expires : content.expires;
    enum status status = write_item(visit, &content, false);
    if (status != STATUS_OK) return status;
    visit->partition->stats.items_stored += !old;
    struct view view = item_view(visit->item, visit->caller->now);
    view.expires_before = expires_before;
    view.created = !old;
    return reply(visit, &view);
}

static enum status run_delete(struct visit *visit)
{
    const struct operation *operation = visit->operation;
    struct item *item = visit->item;
    enum status status = operation_check(operation, item != NULL, item ? item->cas : 0);
    if (status != STATUS_OK || !item) return status;

    bool sets_expiry = asks(visit, OPTION_EXPIRES);
    if (asks(visit, OPTION_KEEP_KEY)) {
        struct item_content empty = {.flags = operation->flags,
                                     .expires = sets_expiry ? operation->expires : EXPIRES_NEVER};
        return write_item(visit, &empty, asks(visit, OPTION_INVALIDATE));
    }
    if (!asks(visit, OPTION_INVALIDATE)) {
        remove_item(visit);
        return STATUS_OK;
    }
    if (sets_expiry) partition_set_expiry(visit->partition, item, operation->expires);
    item->cas = next_cas(visit);
    item->stale = true;
    item->claimed = false;
    record(visit, RECORD_ITEM_STATE);
    return STATUS_OK;
}

static enum status run_verb(struct visit *visit)
{
    switch (visit->operation->verb) {
    case VERB_GET: return run_get(visit);
    case VERB_STORE: return run_store(visit);
    case VERB_ADD_TO: return run_add_to(visit);
    default: return run_delete(visit);
    }
}

enum status cache_run(struct cache *cache, struct caller *caller, const struct operation *operation,
                      struct receiver *receiver)
{
    const struct address *address = &operation->address;
    bool writes =
        operation->verb != VERB_GET || operation->options & (OPTION_EXPIRES | OPTION_CREATE);
    cache_flush_if_due(cache, caller);
    if (writes) {
        size_t size = address->key.size + operation->value.size;
        enum status status = commons_admit(cache->commons, size);
        if (status != STATUS_OK) return status;
        /* Before the write, so that it never evicts its own item. */
        reclaim_room(cache, reclaimer_of(caller), size);
    }

    struct partition *partition = cache_partition(cache, address->hash);
    spinlock_lock(&partition->lock);
    struct item *item = partition_find(partition, address->hash, address->key);
    bool expired = item && has_expired(item->expires, caller->now);
    if (expired) {
        partition->stats.expired_on_request++;
        reclaim_expired_item(partition, reclaimer_of(caller), address->hash, item);
    }

    struct visit visit = {cache, partition, caller, operation, receiver, expired ? NULL : item};
    enum status status = run_verb(&visit);
    if (commons_journal(cache->commons))
        caller_depend(caller, *partition_position(partition, address->hash));
    if (expired || visit.item != item) {
        reclaim_excess_garbage(partition, reclaimer_of(caller));
        partition_account(partition, cache);
    }
    spinlock_unlock(&partition->lock);
    return status;
}
