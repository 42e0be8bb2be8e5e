#include "core/entity/namespace.h"

#include <utlist.h>

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/counter/counters.h"
#include "core/entity/state.h"

enum {
    FREED_AT_ONCE_MAX = 1024,
    /* A writer that has not come back by then is taken to have gone away. */
    WRITER_PATIENCE_SECONDS = 2,
};

static struct slice key_of(const void *entity)
{
    return entity_key(entity);
}

struct namespace *namespace_new(struct catalog *catalog, uint64_t id, struct slice name)
{
    struct namespace *namespace =
        memory_alloc_aligned(sizeof *namespace + name.size, _Alignof(struct namespace));
    if (!namespace) return NULL;
    slice_copy((char *)(namespace + 1), name);
    namespace->name = (struct slice){(char *)(namespace + 1), name.size};
    namespace->id = id;
    namespace->catalog = catalog;
    namespace->commons = catalog->commons;
    namespace->version = catalog->version_floor;
    biased_lock_init(&namespace->lock);
    namespace->watchers_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    table_init(&namespace->entities, key_of, catalog->commons->hash_seed);

    namespace->counters = counters_new(catalog->commons, id);
    namespace->keys = namespace_new_index(namespace, &(struct index_shape){0});
    namespace->expiries = namespace_new_index(namespace, &(struct index_shape){0});
    if (!namespace->counters || !namespace->keys || !namespace->expiries) {
        while (!namespace_free_some(namespace)) continue;
        return NULL;
    }
    namespace->keys->ready = true;
    namespace->usage[USAGE_INDEXES] = 0; /* Users know nothing of these two. */
    namespace->usage[USAGE_OTHER_BYTES] = sizeof *namespace + name.size;
    namespace_publish(namespace);
    return namespace;
}

static void release_entity(void *commons, void *entity)
{
    entity_release(entity, commons);
}

/* False once there was nothing left to free. */
static bool free_some_contents(struct namespace *namespace)
{
    if (namespace->entities.directory) {
        namespace->free_cursor = table_scan(&namespace->entities, namespace->free_cursor,
                                            release_entity, namespace->commons);
        if (!namespace->free_cursor) table_clear(&namespace->entities);
        return true;
    }
    if (namespace->counters && counters_free_some(namespace->counters)) namespace->counters = NULL;
    if (namespace->counters) return true;

    schema_clear(namespace);
    namespace_retire_index(namespace, namespace->keys);
    namespace_retire_index(namespace, namespace->expiries);
    namespace->keys = namespace->expiries = NULL;
    for (size_t freed = 0; namespace->kinds && freed < FREED_AT_ONCE_MAX; freed++)
        kind_free_some(namespace, namespace->kinds);
    return namespace_free_retired(namespace) || namespace->kinds;
}

bool namespace_free_some(struct namespace *namespace)
{
    if (free_some_contents(namespace)) return false;
    build_release(namespace->build);
    commons_pin(namespace->commons, -(ptrdiff_t) namespace->pinned_bytes);
    biased_lock_destroy(&namespace->lock);
    pthread_mutex_destroy(&namespace->watchers_lock);
    memory_free(namespace);
    return true;
}

void namespace_retain(struct namespace *namespace)
{
    atomic_fetch_add(&namespace->references, 1);
}

void namespace_release(struct namespace *namespace)
{
    if (namespace) atomic_fetch_sub(&namespace->references, 1);
}

struct slice namespace_name(const struct namespace *namespace)
{
    return namespace->name;
}

struct counters *namespace_counters(struct namespace *namespace)
{
    return namespace->counters;
}

/* Locks and pins. */

/* Ends a call that has just taken the lock. */
static enum status enter(struct namespace *namespace, struct caller *caller)
{
    caller_depend(caller, namespace->position);
    if (!namespace->dropped) return STATUS_OK;
    namespace_unlock(namespace, caller);
    return catalog_refuse_missing(caller, namespace->name);
}

enum status namespace_lock_for_lookup(struct namespace *namespace, struct caller *caller)
{
    biased_lock_read(&namespace->lock, caller->visitor->seat);
    return enter(namespace, caller);
}

enum status namespace_lock(struct namespace *namespace, struct caller *caller)
{
    for (;;) {
        enum status status = namespace_lock_for_lookup(namespace, caller);
        if (status != STATUS_OK) return status;
        bool unfinished = namespace->unfinished;
        if (!unfinished && !expiry_is_due(namespace, caller)) return STATUS_OK;
        namespace_unlock(namespace, caller);
        if (unfinished) return STATUS_BUSY;

        status = namespace_lock_to_write(namespace, caller, false);
        if (status != STATUS_OK) return status;
        status = expiry_run(namespace, caller);
        namespace_unlock_written(namespace, caller);
        if (status != STATUS_OK) return status;
    }
}

void namespace_unlock(struct namespace *namespace, struct caller *caller)
{
    biased_lock_unlock(&namespace->lock, caller->visitor->seat);
}

enum status namespace_lock_to_write(struct namespace *namespace, struct caller *caller,
                                    bool holds_pin)
{
    biased_lock_write(&namespace->lock, &namespace->catalog->seats);
    bool pinned = atomic_load(&namespace->pins) > holds_pin;
    atomic_store_explicit(&namespace->writer_waits_until,
                          pinned ? (uint64_t)caller->now + WRITER_PATIENCE_SECONDS : 0,
                          memory_order_relaxed);
    if (!pinned) return enter(namespace, caller);
    namespace_unlock(namespace, caller);
    return STATUS_BUSY;
}

void namespace_unlock_written(struct namespace *namespace, struct caller *caller)
{
    caller_depend(caller, namespace->position);
    namespace_publish(namespace);
    namespace_unlock(namespace, caller);
}

bool namespace_pin(struct namespace *namespace, struct caller *caller, enum pin pin)
{
    if (caller->now < atomic_load(&namespace->writer_waits_until)) return false;
    if (pin == PIN_TO_WRITE && atomic_exchange(&namespace->pinned_to_write, true)) return false;
    atomic_fetch_add(&namespace->pins, 1);
    namespace_retain(namespace);
    return true;
}

void namespace_unpin(struct namespace *namespace, enum pin pin)
{
    atomic_fetch_sub(&namespace->pins, 1);
    if (pin == PIN_TO_WRITE) {
        atomic_store(&namespace->unfinished, false);
        atomic_store(&namespace->pinned_to_write, false);
    }
    namespace_release(namespace);
}

void namespace_unlock_watchers(struct namespace *namespace)
{
    namespace->watched = namespace->watchers || namespace->read_topics;
    pthread_mutex_unlock(&namespace->watchers_lock);
}

void namespace_watch(struct namespace *namespace, struct watcher *watcher)
{
    pthread_mutex_lock(&namespace->watchers_lock);
    DL_APPEND(namespace->watchers, watcher);
    namespace_unlock_watchers(namespace);
}

void namespace_unwatch(struct namespace *namespace, struct watcher *watcher)
{
    pthread_mutex_lock(&namespace->watchers_lock);
    DL_DELETE(namespace->watchers, watcher);
    namespace_unlock_watchers(namespace);
}

/* Reading. */

enum status entity_parse(struct caller *caller, struct slice json, struct fields **parsed)
{
    return fields_parse(&caller->visitor->parser, json, parsed, &caller->error);
}

uint64_t namespace_hash(const struct namespace *namespace, struct slice key)
{
    return hash_bytes(key, namespace->entities.seed);
}

struct entity *namespace_stored(const struct namespace *namespace, struct slice key)
{
    void **found = table_find(&namespace->entities, namespace_hash(namespace, key), key);
    return found ? *found : NULL;
}

const struct entity *namespace_lookup(struct namespace *namespace, struct caller *caller,
                                      struct slice key)
{
    const struct entity *entity = namespace_stored(namespace, key);
    return entity && !expiry_has_taken(namespace, caller, entity) ? entity : NULL;
}

uint64_t namespace_each_entity(const struct namespace *namespace, uint64_t cursor,
                               void (*visit)(void *context, void *entity), void *context)
{
    return table_scan(&namespace->entities, cursor, visit, context);
}

const struct index *namespace_keys(const struct namespace *namespace)
{
    return namespace->keys;
}

struct kind *namespace_kinds(const struct namespace *namespace)
{
    return namespace->kinds;
}

/* Bookkeeping for writers. */

static size_t bytes_beside_entities(const struct namespace *namespace)
{
    return namespace->usage[USAGE_INDEX_BYTES] + namespace->usage[USAGE_OTHER_BYTES] +
           namespace->entities.memory;
}

void namespace_publish(struct namespace *namespace)
{
    size_t bytes = bytes_beside_entities(namespace);
    commons_pin(namespace->commons, (ptrdiff_t)(bytes - namespace->pinned_bytes));
    namespace->pinned_bytes = bytes;
    namespace->usage[USAGE_ENTITIES] = namespace->entities.count;
    for (size_t i = 0; i < USAGES; i++)
        atomic_store_explicit(&namespace->published_usage[i], namespace->usage[i],
                              memory_order_relaxed);
    atomic_store_explicit(&namespace->has_chores, namespace->build || namespace->retired,
                          memory_order_relaxed);
}

bool namespace_has_room(const struct namespace *namespace, ptrdiff_t growth)
{
    growth += (ptrdiff_t)(bytes_beside_entities(namespace) - namespace->pinned_bytes);
    return growth <= 0 || commons_has_room(namespace->commons, (size_t)growth);
}

void namespace_append(struct namespace *namespace, struct slice record)
{
    struct journal *journal = commons_journal(namespace->commons);
    if (journal)
    namespace->position = journal->append(journal, journal_lane(namespace->id), &record, 1);
}

struct index *namespace_new_index(struct namespace *namespace, const struct index_shape *shape)
{
    struct index *index = index_new(shape);
    namespace->usage[USAGE_INDEXES] += index != NULL;
    namespace->usage[USAGE_INDEX_BYTES] += index_memory(index);
    return index;
}

void namespace_retire_index(struct namespace *namespace, struct index *index)
{
    if (!index) return;
    namespace->usage[USAGE_INDEXES]--;
    namespace->usage[USAGE_INDEX_ROWS] -= skiplist_count(index->rows);
    namespace->usage[USAGE_INDEX_BYTES] -= index_memory(index);
    if (skiplist_count(index->rows) <= FREED_AT_ONCE_MAX)
        index_free(index);
    else
        LL_PREPEND(namespace->retired, index);
}

bool namespace_free_retired(struct namespace *namespace)
{
    struct index *index = namespace->retired;
    if (index && skiplist_free_some(index->rows)) {
        namespace->retired = index->next;
        index->rows = NULL;
        index_free(index);
    }
    return namespace->retired;
}

static void count_list(struct namespace *namespace, const struct skiplist *list, ptrdiff_t sign)
{
    namespace->usage[USAGE_INDEX_ROWS] += (size_t)sign * skiplist_count(list);
    namespace->usage[USAGE_INDEX_BYTES] += (size_t)sign * skiplist_memory(list);
}

int namespace_insert_row(struct namespace *namespace, struct skiplist_target *target)
{
    count_list(namespace, target->list, -1);
    int err = skiplist_insert_target(target);
    count_list(namespace, target->list, 1);
    return err;
}

void namespace_remove_row(struct namespace *namespace, struct skiplist_target *target)
{
    count_list(namespace, target->list, -1);
    (void)skiplist_remove_target(target); /* An index that is being filled may not have it yet. */
    count_list(namespace, target->list, 1);
}

int namespace_insert_ascending(struct namespace *namespace, struct skiplist *list,
                               const struct slice *rows, size_t count)
{
    count_list(namespace, list, -1);
    int err = skiplist_insert_ascending(list, rows, count);
    count_list(namespace, list, 1);
    return err;
}
