#include "core/cache/partition.h"

static struct slice key_of(const void *item)
{
    return item_key(item);
}

void partition_init(struct partition *partition, uint64_t hash_seed, size_t segment_size)
{
    table_init(&partition->table, key_of, hash_seed);
    partition->probation.segment_size = partition->main.segment_size = segment_size;
    partition->expires_soonest = partition->expires_soonest_swept = NOTHING_EXPIRES;
}

void partition_destroy(struct partition *partition)
{
    partition_clear(partition);
    table_clear(&partition->discarded_table);
    while (partition->discarded.sealed) queue_free_oldest(&partition->discarded);
}

static void fill(struct item *item, const struct item_content *content)
{
    char *to = item->bytes + content->key.size;
    if (content->flags)
        to = slice_copy(to, (struct slice){(const char *)&content->flags, sizeof content->flags});
    for (size_t i = 0; i < COUNT_OF(content->value); i++) {
        struct slice part = content->value[i];
        to = part.data == to ? to + part.size : slice_copy(to, part);
    }
}

/* A new item with its key and value, in the table in place of `old`. */
static struct item *put_elsewhere(struct partition *partition, uint64_t hash, struct item *old,
                                  const struct item_content *content)
{
    struct queue *queue = &partition->probation;
    if (old)
        queue = item_segment(old)->queue;
    else if (ghosts_has(&partition->ghosts, hash))
        queue = &partition->main;

    struct item *item = queue_allocate(queue, item_content_size(content));
    if (!item) return NULL;
    item->key_size = (uint8_t)content->key.size;
    item->has_flags = content->flags != 0;
    slice_copy(item->bytes, content->key);
    fill(item, content);

    if (old) {
        item->uses = old->uses;
        *table_find_entry(&partition->table, hash, old) = item;
        partition->stats.bytes -= item_size(old);
        queue_release(old);
    } else if (!table_insert(&partition->table, hash, item)) {
        queue_release(item);
        return NULL;
    }
    partition->stats.bytes += item_size(item);
    partition->usual_size =
        (uint32_t)((partition->usual_size * UINT64_C(7) + item_size(item) + 7) / 8);
    return item;
}

struct item *partition_put(struct partition *partition, uint64_t hash, struct item *old,
                           const struct item_content *content, uint32_t now)
{
    struct item *item = old;
    if (old && old->has_flags == (content->flags != 0) &&
        item_size(old) == item_content_size(content))
        fill(item, content);
    else if (!(item = put_elsewhere(partition, hash, old, content)))
        return NULL;

    if (old && !item->uses) item->uses = 1; /* It may be next in line, and was just written. */
    item->cas = content->cas;
    item->accessed = now;
    item->fetched = item->stale = item->claimed = false;
    partition_set_expiry(partition, item, content->expires);
    return item;
}

void partition_remove(struct partition *partition, uint64_t hash, struct item *item)
{
    table_remove(&partition->table, hash, item);
    partition->stats.bytes -= item_size(item);
    queue_release(item);
}

bool partition_move(struct partition *partition, uint64_t hash, struct item *item, struct queue *to)
{
    if (!item->size) {
        queue_move_large(to, item);
        return true;
    }
    struct item *copy = queue_allocate(to, item->size);
    if (!copy) return false;
    unsigned offset = copy->offset;
    memcpy(copy, item, item->size);
    copy->offset = offset;
    *table_find_entry(&partition->table, hash, item) = copy;
    queue_release(item);
    return true;
}

void partition_set_expiry(struct partition *partition, struct item *item, uint32_t expires)
{
    item->expires = expires;
    if (expires == EXPIRES_NEVER) return;
    if (expires < partition->expires_soonest) partition->expires_soonest = expires;
    if (expires < partition->expires_soonest_swept) partition->expires_soonest_swept = expires;
}

void partition_clear(struct partition *partition)
{
    table_clear(&partition->discarded_table);
    partition->discarded_table = partition->table;
    table_init(&partition->table, key_of, partition->table.seed);
    ghosts_free(&partition->ghosts);
    queue_discard(&partition->probation, &partition->discarded);
    queue_discard(&partition->main, &partition->discarded);
    partition->stats.bytes = 0;
    partition->sweep_cursor = 0;
    partition->expires_soonest = partition->expires_soonest_swept = NOTHING_EXPIRES;
}

void partition_account(struct partition *partition, struct cache *cache)
{
    struct commons *commons = cache->commons;
    size_t lookup = partition->table.memory + ghosts_memory(&partition->ghosts);
    size_t discarded = partition_discarded_size(partition);
    size_t garbage = partition->probation.garbage + partition->main.garbage;
    size_t memory = lookup + partition->probation.memory + partition->main.memory + discarded;
    size_t change = memory - atomic_load_explicit(&partition->memory, memory_order_relaxed);
    if (change) atomic_fetch_add_explicit(&commons->memory_items, change, memory_order_relaxed);
    atomic_store_explicit(&partition->memory, memory, memory_order_relaxed);
    size_t live = partition->stats.bytes + partition->table.count * TABLE_BYTES_PER_ENTRY;
    atomic_store_explicit(&partition->memory_live, live, memory_order_relaxed);
    size_t grains = (live + LIVE_GRAIN - 1) / LIVE_GRAIN;
    if (!commons->evicts && grains != partition->live_grains)
        atomic_fetch_add_explicit(&cache->live_grains, grains - partition->live_grains,
                                  memory_order_relaxed);
    partition->live_grains = grains;
    atomic_store_explicit(&partition->memory_reclaimable, garbage + discarded,
                          memory_order_relaxed);
}
