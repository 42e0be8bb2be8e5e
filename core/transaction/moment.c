#include "core/transaction/moment.h"

#include "core/base/memory.h"
#include "core/counter/listing.h"
#include "core/entity/fetch.h"
#include "core/entity/key.h"

enum { SLICE_KEYS = 2048 };

struct moment {
    struct watcher watcher; /* First, so that notice can find the rest. */
    struct namespace *namespace;
    struct commons *commons;
    struct buffer next; /* Short keys below this have been read. */
    /* Rows of a short key and a pointer: to its old entity, retained, or NULL if it had none. */
    struct skiplist *aside;
    size_t held;       /* Bytes of those entities. */
    struct buffer row; /* Scratch. */
    bool failed;
};

static struct slice aside_key(struct slice row)
{
    return slice_head(row, row.size - sizeof(struct entity *));
}

static struct entity *aside_entity(struct slice row)
{
    struct entity *entity;
    memcpy(&entity, row.data + aside_key(row).size, sizeof entity);
    return entity;
}

static bool edit_aside(struct moment *moment, int (*edit)(struct skiplist *, struct slice),
                       struct slice row)
{
    size_t before = skiplist_memory(moment->aside);
    int err = edit(moment->aside, row);
    commons_pin(moment->commons, (ptrdiff_t)(skiplist_memory(moment->aside) - before));
    return !err;
}

static void release(struct moment *moment, struct entity *entity)
{
    if (entity) moment->held -= entity_memory(entity);
    entity_release(entity, moment->commons);
}

static void give_up(struct moment *moment)
{
    moment->failed = true;
    if (!moment->aside) return;
    for (struct skiplist_cursor at = skiplist_seek_rank(moment->aside, 0); skiplist_row(&at).size;
         skiplist_next(&at))
        release(moment, aside_entity(skiplist_row(&at)));
    commons_pin(moment->commons, -(ptrdiff_t)skiplist_memory(moment->aside));
    skiplist_free(moment->aside);
    moment->aside = NULL;
}

static void notice(struct watcher *watcher, const struct change *change)
{
    struct moment *moment = (struct moment *)watcher;
    struct buffer *row = &moment->row;
    buffer_clear(row);
    key_shorten(row, (struct slice){0}, change->key);
    moment->failed |= row->failed;
    if (moment->failed || slice_compare(buffer_slice(row), buffer_slice(&moment->next)) < 0) return;
    struct skiplist_cursor earlier = skiplist_seek(moment->aside, buffer_slice(row));
    if (slice_starts_with(skiplist_row(&earlier), buffer_slice(row))) return;

    buffer_append(row, (struct slice){(const char *)&change->before, sizeof change->before});
    moment->failed = row->failed || !edit_aside(moment, skiplist_insert, buffer_slice(row));
    if (!moment->failed && change->before)
        moment->held += entity_memory(entity_retain(change->before));
    if (!moment_may_hold(moment->commons, moment->held + skiplist_memory(moment->aside)))
        give_up(moment);
}

struct moment *moment_new(struct namespace *namespace, struct caller *caller)
{
    struct moment *moment = memory_alloc(sizeof *moment);
    struct skiplist *aside = skiplist_new();
    if (!moment || !aside) {
        memory_free(moment);
        skiplist_free(aside);
        return NULL;
    }
    *moment = (struct moment){.watcher.notice = notice,
                              .namespace = namespace,
                              .commons = caller->commons,
                              .aside = aside};
    commons_pin(moment->commons, (ptrdiff_t)skiplist_memory(aside));
    namespace_watch(namespace, &moment->watcher);
    return moment;
}

void moment_free(struct moment *moment)
{
    if (!moment) return;
    namespace_unwatch(moment->namespace, &moment->watcher);
    give_up(moment);
    buffer_free(&moment->next);
    buffer_free(&moment->row);
    memory_free(moment);
}

/* A few of the namespace's present keys, with their entities. */
struct window {
    struct skiplist_cursor cursor; /* Behind them. */
    struct slice keys[FETCH_COUNT_MAX];
    const struct entity *entities[FETCH_COUNT_MAX];
    size_t at, count;
};

static bool refill(struct window *window, struct namespace *namespace, struct caller *caller)
{
    window->at = window->count = 0;
    for (; window->count < FETCH_COUNT_MAX && skiplist_row(&window->cursor).size;
         skiplist_next(&window->cursor))
        window->keys[window->count++] = skiplist_row(&window->cursor);
    return !window->count || fetch_all(namespace, caller, (struct slice){0}, window->keys,
                                       window->count, window->entities);
}

static void pass(struct moment *moment, struct slice key)
{
    buffer_clear(&moment->next);
    buffer_append(&moment->next, key);
    buffer_append_byte(&moment->next, 0);
    moment->failed |= moment->next.failed;
}

enum status moment_read(struct moment *moment, struct caller *caller, moment_visit_fn *visit,
                        void *context)
{
    const struct skiplist *keys = namespace_keys(moment->namespace)->rows;
    struct window window = {.cursor = skiplist_seek(keys, buffer_slice(&moment->next))};
    bool wanted = true;
    for (unsigned read = 0; read < SLICE_KEYS && wanted && !moment->failed; read++) {
        if (window.at == window.count && !refill(&window, moment->namespace, caller))
            return STATUS_NO_MEMORY;
        struct skiplist_cursor first = skiplist_seek_rank(moment->aside, 0);
        struct slice old = skiplist_row(&first);
        if (!old.size && !window.count) return STATUS_OK;

        int order = !old.size       ? 1
                    : !window.count ? -1
                                    : slice_compare(aside_key(old), window.keys[window.at]);
        const struct entity *entity = order > 0 ? window.entities[window.at] : aside_entity(old);
        if (entity) wanted = visit(context, entity);
        pass(moment, order > 0 ? window.keys[window.at] : aside_key(old));
        if (order >= 0) window.at++;
        if (order > 0) continue;
        release(moment, aside_entity(old));
        edit_aside(moment, skiplist_remove, old);
    }
    return moment->failed ? STATUS_NO_MEMORY : STATUS_AGAIN;
}
