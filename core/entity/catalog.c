#include "core/entity/catalog.h"

#include <utlist.h>

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/counter/counters.h"
#include "core/entity/changeset.h"
#include "core/entity/records.h"

enum { NAMESPACES_PER_SLICE = 1024 };

struct namespace *catalog_add(struct catalog *catalog, uint64_t id, struct slice name)
{
    struct namespace *namespace = namespace_new(catalog, id, name);
    if (!namespace) return NULL;
    HASH_ADD_KEYPTR(hh, catalog->by_name, namespace->name.data, name.size, namespace);
    if (HASH_ADDED(namespace)) {
        HASH_ADD(by_id, catalog->by_id, id, sizeof id, namespace);
        if (namespace->by_id.tbl) {
            catalog->last_namespace_id = id;
            return namespace;
        }
        HASH_DEL(catalog->by_name, namespace);
    }
    while (!namespace_free_some(namespace)) continue;
    return NULL;
}

void catalog_remove(struct catalog *catalog, struct namespace *namespace)
{
    if (catalog->next_to_maintain == namespace) catalog->next_to_maintain = namespace->hh.next;
    HASH_DEL(catalog->by_name, namespace);
    HASH_DELETE(by_id, catalog->by_id, namespace);
    if (namespace->version > catalog->version_floor) catalog->version_floor = namespace->version;
    namespace->dropped = true;
    namespace->dropped_in = ++catalog->generation;
    LL_PREPEND2(catalog->dropped, namespace, next_dropped);
}

struct catalog *catalog_new(struct commons *commons)
{
    struct catalog *catalog = memory_alloc_aligned(sizeof *catalog, _Alignof(struct catalog));
    if (!catalog) return NULL;
    catalog->commons = commons;
    catalog->generation = 1;
    catalog->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    catalog->maintenance_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (catalog_add(catalog, DEFAULT_NAMESPACE_ID, SLICE(""))) return catalog;
    catalog_free(catalog);
    return NULL;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog) return;
    while (catalog->by_name) catalog_remove(catalog, catalog->by_name);
    while (catalog_free_dropped(catalog)) continue;
    pthread_rwlock_destroy(&catalog->lock);
    pthread_mutex_destroy(&catalog->maintenance_lock);
    memory_free(catalog);
}

/* Visitors. */

bool catalog_join(struct catalog *catalog, struct caller *caller)
{
    struct catalog_visitor *visitor = memory_alloc_aligned(sizeof *visitor, CACHE_LINE_SIZE);
    if (!visitor || !(visitor->changeset = changeset_new())) {
        memory_free(visitor);
        return false;
    }
    visitor->catalog = catalog;
    visitor->seat = reader_seat_take(&catalog->seats);
    pthread_rwlock_wrlock(&catalog->lock);
    DL_APPEND(catalog->visitors, visitor);
    pthread_rwlock_unlock(&catalog->lock);
    caller->visitor = visitor;
    return true;
}

void catalog_leave(struct caller *caller)
{
    struct catalog_visitor *visitor = caller->visitor;
    struct catalog *catalog = visitor->catalog;
    pthread_rwlock_wrlock(&catalog->lock);
    DL_DELETE(catalog->visitors, visitor);
    pthread_rwlock_unlock(&catalog->lock);
    reader_seat_leave(visitor->seat);
    buffer_free(&visitor->key);
    buffer_free(&visitor->fetched_keys);
    fields_parser_free(&visitor->parser);
    changeset_free(visitor->changeset);
    memory_free(visitor);
    caller->visitor = NULL;
}

/* From now until the end of the turn, no namespace that the visitor finds is freed. */
static void enter(struct catalog_visitor *visitor)
{
    /* Either the freeing thread sees this store, or the load that follows sees its drop. */
    if (!atomic_load_explicit(&visitor->entered, memory_order_relaxed))
        atomic_store(&visitor->entered, atomic_load(&visitor->catalog->generation));
    uint64_t generation = atomic_load(&visitor->catalog->generation);
    if (generation == visitor->recent_generation) return;
    memset(visitor->recent, 0, sizeof visitor->recent);
    visitor->recent_generation = generation;
}

void catalog_end_turn(struct caller *caller)
{
    atomic_store_explicit(&caller->visitor->entered, 0, memory_order_release);
}

static struct namespace *find_locked(const struct catalog *catalog, struct slice name)
{
    struct namespace *namespace;
    HASH_FIND(hh, catalog->by_name, name.size ? name.data : "", name.size, namespace);
    return namespace;
}

enum status catalog_refuse_missing(struct caller *caller, struct slice name)
{
    name = slice_head(name, NAMESPACE_NAME_SIZE_MAX);
    return refuse(&caller->error, ERROR_NO_NAMESPACE,
                  "there is no namespace %.*s; check the name, or run CREATE NAMESPACE %.*s",
                  SLICE_PRINTF(name), SLICE_PRINTF(name));
}

enum status catalog_find(struct caller *caller, struct slice name, struct namespace **found)
{
    struct catalog *catalog = caller->visitor->catalog;
    enter(caller->visitor);
    struct namespace **recent = &caller->visitor->recent[hash_bytes(name, 0) % RECENT_NAMESPACES];
    if (!*recent || !slice_equal((*recent)->name, name)) {
        pthread_rwlock_rdlock(&catalog->lock);
        *recent = find_locked(catalog, name);
        if (!*recent) caller_depend(caller, catalog->position);
        pthread_rwlock_unlock(&catalog->lock);
    }
    *found = *recent;
    if (!*found) return catalog_refuse_missing(caller, name);
    caller_depend(caller, (*found)->created_at);
    return STATUS_OK;
}

/* Creating and dropping. */

static uint64_t append_locked(struct catalog *catalog, struct slice record)
{
    struct journal *journal = commons_journal(catalog->commons);
    if (journal) catalog->position = journal->append(journal, JOURNAL_ALL_LANES, &record, 1);
    return catalog->position;
}

static enum status create_locked(struct catalog *catalog, struct caller *caller, struct slice name,
                                 bool lenient)
{
    if (find_locked(catalog, name))
        return lenient
                   ? STATUS_OK
                   : refuse(&caller->error, ERROR_BAD_GQL,
                            "the namespace %.*s exists already; add IF NOT EXISTS to allow that",
                            SLICE_PRINTF(name));
    if (!commons_has_room(catalog->commons, sizeof(struct namespace))) return STATUS_NO_MEMORY;
    enum status status = commons_admit(catalog->commons, SMALL_RECORD_SIZE_MAX);
    if (status != STATUS_OK) return status;
    struct namespace *namespace = catalog_add(catalog, catalog->last_namespace_id + 1, name);
    if (!namespace) return STATUS_NO_MEMORY;
    char record[SMALL_RECORD_SIZE_MAX];
    namespace->created_at = append_locked(catalog, record_namespace(record, namespace));
    return STATUS_OK;
}

enum status catalog_create(struct caller *caller, struct slice name, bool lenient)
{
    if (!address_namespace_valid(name))
        return refuse(&caller->error, ERROR_BAD_GQL,
                      "a namespace is at most %d letters, digits, '.', '_' or '-'",
                      NAMESPACE_NAME_SIZE_MAX);
    struct catalog *catalog = caller->visitor->catalog;
    pthread_rwlock_wrlock(&catalog->lock);
    enum status status = create_locked(catalog, caller, name, lenient);
    caller_depend(caller, catalog->position);
    pthread_rwlock_unlock(&catalog->lock);
    return status;
}

enum status catalog_drop(struct caller *caller, struct slice name, bool lenient)
{
    if (!name.size)
        return refuse(&caller->error, ERROR_BAD_GQL, "the default namespace cannot be dropped");
    struct namespace *namespace;
    enum status status = catalog_find(caller, name, &namespace);
    if (status == STATUS_OK) status = commons_admit(caller->commons, 0); /* It only frees. */
    if (status == STATUS_OK) status = namespace_lock_to_write(namespace, caller, false);
    if (status != STATUS_OK) return status == STATUS_REFUSED && lenient ? STATUS_OK : status;

    struct catalog *catalog = namespace->catalog;
    char record[SMALL_RECORD_SIZE_MAX];
    pthread_rwlock_wrlock(&catalog->lock);
    namespace->position = append_locked(catalog, record_namespace_drop(record, namespace));
    catalog_remove(catalog, namespace);
    pthread_rwlock_unlock(&catalog->lock);
    namespace_unlock_written(namespace, caller);
    return STATUS_OK;
}

/* Background work. */

static bool is_held(const struct catalog *catalog, const struct namespace *namespace)
{
    /* Visitors first: one that has left took its reference before it did. */
    for (const struct catalog_visitor *visitor = catalog->visitors; visitor;
         visitor = visitor->next) {
        uint64_t entered = atomic_load(&visitor->entered);
        if (entered && entered < namespace->dropped_in) return true;
    }
    return atomic_load(&namespace->references) > 0;
}

static struct namespace *take_unheld(struct catalog *catalog)
{
    pthread_rwlock_wrlock(&catalog->lock);
    struct namespace **link = &catalog->dropped;
    while (*link && is_held(catalog, *link)) link = &(*link)->next_dropped;
    struct namespace *namespace = *link;
    if (namespace) *link = namespace->next_dropped;
    pthread_rwlock_unlock(&catalog->lock);
    return namespace;
}

bool catalog_free_dropped(struct catalog *catalog)
{
    if (!catalog->being_freed) catalog->being_freed = take_unheld(catalog);
    if (!catalog->being_freed) return false;
    if (namespace_free_some(catalog->being_freed)) catalog->being_freed = NULL;
    return true;
}

/* True if it did a slice of work. */
static bool maintain_namespace(struct namespace *namespace, struct caller *caller)
{
    bool worked = counters_expire(namespace->counters, caller);
    if (!namespace->has_chores && !expiry_is_due(namespace, caller)) return worked;
    if (namespace_lock_to_write(namespace, caller, false) != STATUS_OK) return worked;
    enum status status =
        namespace->build ? build_advance(namespace, caller) : expiry_run(namespace, caller);
    namespace_free_retired(namespace);
    namespace_unlock_written(namespace, caller);
    return worked || status == STATUS_OK || status == STATUS_AGAIN;
}

/* Goes round the namespaces, in as many calls as that takes, until a round finds nothing to do. */
static bool maintain_round(struct catalog *catalog, struct caller *caller)
{
    enter(caller->visitor);
    for (size_t visited = 0; visited < NAMESPACES_PER_SLICE; visited++) {
        pthread_rwlock_rdlock(&catalog->lock);
        struct namespace *namespace = catalog->next_to_maintain;
        if (!namespace) {
            namespace = catalog->by_name;
            catalog->round_left_work = false;
        }
        bool last = !(catalog->next_to_maintain = namespace->hh.next);
        pthread_rwlock_unlock(&catalog->lock);

        if (maintain_namespace(namespace, caller)) return catalog->round_left_work = true;
        if (last) return catalog->round_left_work;
    }
    return true;
}

bool catalog_maintain(struct catalog *catalog, struct caller *caller)
{
    if (pthread_mutex_trylock(&catalog->maintenance_lock)) return false;
    bool more = catalog_free_dropped(catalog);
    more |= maintain_round(catalog, caller);
    pthread_mutex_unlock(&catalog->maintenance_lock);
    return more;
}

/* Statistics. */

static void add_stats(struct catalog_stats *stats, struct namespace *namespace)
{
    const atomic_size_t *usage = namespace->published_usage;
    struct counter_stats counters = counters_stats(namespace->counters);
    stats->namespaces++;
    stats->entities += usage[USAGE_ENTITIES];
    stats->entity_bytes += usage[USAGE_ENTITY_BYTES];
    stats->indexes += usage[USAGE_INDEXES];
    stats->index_rows += usage[USAGE_INDEX_ROWS];
    stats->index_bytes += usage[USAGE_INDEX_BYTES];
    stats->counters += counters.count;
    stats->counter_bytes += counters.bytes;
}

struct catalog_stats catalog_stats(struct catalog *catalog)
{
    struct catalog_stats stats = {0};
    pthread_rwlock_rdlock(&catalog->lock);
    for (struct namespace *each = catalog->by_name; each; each = each->hh.next)
        add_stats(&stats, each);
    pthread_rwlock_unlock(&catalog->lock);
    return stats;
}

void catalog_list(struct caller *caller,
                  void (*visit)(void *context, const struct namespace_summary *summary),
                  void *context)
{
    struct catalog *catalog = caller->visitor->catalog;
    pthread_rwlock_rdlock(&catalog->lock);
    caller_depend(caller, catalog->position);
    for (struct namespace *each = catalog->by_name; each; each = each->hh.next) {
        struct catalog_stats stats = {0};
        add_stats(&stats, each);
        visit(context, &(struct namespace_summary){each->name, stats.entities, stats.counters,
                                                   stats.entity_bytes + stats.index_bytes +
                                                       stats.counter_bytes});
    }
    pthread_rwlock_unlock(&catalog->lock);
}
