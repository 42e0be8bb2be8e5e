#include "core/store.h"

#include "core/base/memory.h"
#include "core/cache/cache.h"
#include "core/counter/counters.h"
#include "core/entity/catalog.h"
#include "core/transaction/transaction.h"

enum { REPLAY_PREFETCH_MAX = 32 };

struct store {
    struct commons commons;
    struct cache *cache;
    struct catalog *catalog;
};

struct store_scan {
    struct cache_cursor items;
    bool items_done;
    struct catalog_scan *namespaces;
};

struct store *store_new(const struct store_options *options)
{
    struct store *store = memory_alloc_aligned(sizeof *store, _Alignof(struct store));
    if (!store) return NULL;
    store->commons.hash_seed = options->hash_seed;
    store->commons.value_size_max = options->value_size_max;
    store->commons.evicts = options->evicts;
    store->commons.memory_limit = options->memory_limit;
    store->commons.resident_size = options->resident_size;
    store->cache = cache_new(&store->commons, options->workers);
    store->catalog = catalog_new(&store->commons);
    if (store->cache && store->catalog) return store;
    store_free(store);
    return NULL;
}

void store_free(struct store *store)
{
    if (!store) return;
    catalog_free(store->catalog);
    cache_free(store->cache);
    memory_free(store);
}

struct caller *store_join(struct store *store, uint32_t now)
{
    struct caller *caller = memory_alloc_aligned(sizeof *caller, CACHE_LINE_SIZE);
    if (!caller) return NULL;
    *caller = (struct caller){
        .store = store, .commons = &store->commons, .now = now, .shard = counter_shard_new()};
    if (caller->shard && catalog_join(store->catalog, caller)) return caller;
    counter_shard_free(caller->shard);
    memory_free(caller);
    return NULL;
}

void store_leave(struct caller *caller)
{
    if (!caller) return;
    store_end_turn(caller);
    catalog_leave(caller);
    counter_shard_free(caller->shard);
    memory_free(caller);
}

struct commons *store_commons(struct store *store)
{
    return &store->commons;
}

struct cache *store_cache(struct store *store)
{
    return store->cache;
}

struct catalog *store_catalog(struct store *store)
{
    return store->catalog;
}

/* Takes them in runs that share a namespace. */
static void prefetch_counters(struct caller *caller, const struct address *const *addresses,
                              size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        const struct address *address = addresses[first];
        end = first + 1;
        if (address->keyspace != KEYSPACE_COUNTER) continue;
        while (end < count && addresses[end]->keyspace == KEYSPACE_COUNTER &&
               slice_equal(addresses[end]->namespace, address->namespace))
            end++;
        struct namespace *namespace;
        if (catalog_find(caller, address->namespace, &namespace) == STATUS_OK)
            counters_prefetch(namespace_counters(namespace), caller, addresses + first,
                              end - first);
    }
}

void store_prefetch(struct caller *caller, const struct address *const *addresses, size_t count)
{
    unsigned keyspaces = 0;
    for (size_t i = 0; i < count; i++) keyspaces |= 1U << addresses[i]->keyspace;
    if (keyspaces & 1U << KEYSPACE_ITEM) cache_prefetch(caller->store->cache, addresses, count);
    if (keyspaces & 1U << KEYSPACE_ENTITY) entities_prefetch(caller, addresses, count);
    if (keyspaces & 1U << KEYSPACE_COUNTER) prefetch_counters(caller, addresses, count);
}

static enum status run_in_namespace(struct caller *caller, struct transaction *transaction,
                                    const struct operation *operation, struct receiver *receiver)
{
    const struct address *address = &operation->address;
    if (address->keyspace == KEYSPACE_INVALID) return address_refuse(address, &caller->error);
    if (address->keyspace == KEYSPACE_STATEMENT)
        return refuse(&caller->error, ERROR_UNSUPPORTED,
                      "a statement key takes get, or set with the statement as its value");
    if (transaction && slice_equal(address->namespace, transaction_namespace(transaction)))
        return transaction_run(transaction, caller, operation, receiver);

    struct namespace *namespace;
    enum status status = catalog_find(caller, address->namespace, &namespace);
    if (status != STATUS_OK) return status;
    if (address->keyspace == KEYSPACE_COUNTER)
        return counters_run(namespace_counters(namespace), caller, operation, receiver);
    if (address->keyspace == KEYSPACE_BATCH)
        return batch_run(namespace, caller, operation, receiver);
    return entities_run(namespace, caller, operation, receiver);
}

enum status store_run(struct caller *caller, struct transaction *transaction,
                      const struct operation *operation, struct receiver *receiver)
{
    enum keyspace keyspace = operation->address.keyspace;
    bool only_reads = operation->verb == VERB_GET && !(operation->options & OPTION_EXPIRES);
    /* The log must keep a client's order, so its private sums go before its next write. */
    if (!only_reads && keyspace != KEYSPACE_COUNTER) counter_shard_publish(caller);
    if (keyspace == KEYSPACE_ITEM)
        return cache_run(caller->store->cache, caller, operation, receiver);

    size_t pinned = caller->commons->memory_pinned;
    enum status status = run_in_namespace(caller, transaction, operation, receiver);
    if (caller->commons->memory_pinned > pinned) cache_trim(caller->store->cache, caller);
    return status;
}

uint64_t store_end_turn(struct caller *caller)
{
    uint64_t position = counter_shard_end_turn(caller);
    catalog_end_turn(caller);
    commons_end_turn(caller->commons);
    cache_trim(caller->store->cache, caller); /* Statements and commits take memory too. */
    return position;
}

bool store_maintain(struct caller *caller)
{
    bool items_waiting = cache_maintain(caller->store->cache, caller);
    return catalog_maintain(caller->store->catalog, caller) || items_waiting;
}

void store_attach(struct store *store, struct journal *journal)
{
    atomic_store_explicit(&store->commons.journal, journal, memory_order_release);
}

struct store_scan *store_scan_new(struct caller *caller)
{
    struct store_scan *scan = memory_alloc_zeroed(sizeof *scan);
    if (!scan) return NULL;
    scan->namespaces = catalog_scan_new(caller->store->catalog, caller);
    if (scan->namespaces) return scan;
    memory_free(scan);
    return NULL;
}

enum status store_scan_step(struct store_scan *scan, struct caller *caller, struct journal *sink)
{
    if (!scan->items_done) {
        scan->items_done = !cache_scan(caller->store->cache, &scan->items, sink);
        return STATUS_AGAIN;
    }
    enum status status = catalog_scan_step(scan->namespaces, caller, sink);
    if (status == STATUS_OK) commons_scan_clock(caller->commons, sink);
    return status;
}

void store_scan_free(struct store_scan *scan, struct caller *caller)
{
    if (!scan) return;
    catalog_scan_free(scan->namespaces, caller);
    memory_free(scan);
}

static void prefetch_records(struct store *store, const struct slice *records, size_t count)
{
    struct address addresses[REPLAY_PREFETCH_MAX];
    const struct address *pointers[REPLAY_PREFETCH_MAX];
    size_t found = 0;
    for (size_t i = 0; i < count && i < REPLAY_PREFETCH_MAX; i++) {
        struct slice key = cache_record_key(records[i]);
        if (!key.size) continue;
        address_parse(&addresses[found], key, store->commons.hash_seed);
        pointers[found] = &addresses[found];
        found++;
    }
    if (found) cache_prefetch(store->cache, pointers, found);
}

static enum status replay(struct store *store, struct caller *caller, struct slice record)
{
    unsigned type = record.size ? (unsigned char)record.data[0] : 0;
    if (type >= RECORD_NAMESPACE) return catalog_replay(store->catalog, caller, record);
    if (type > RECORD_CLOCK) return cache_replay(store->cache, caller, record);
    if (type == RECORD_CLOCK && commons_replay_clock(&store->commons, slice_skip(record, 1)))
        return STATUS_OK;
    return refuse(&caller->error, ERROR_UNSUPPORTED, "malformed record of type %u", type);
}

enum status store_replay(struct caller *caller, const struct slice *records, size_t count,
                         size_t *applied)
{
    for (*applied = 0; *applied < count; ++*applied) {
        if (*applied % REPLAY_PREFETCH_MAX == 0)
            prefetch_records(caller->store, records + *applied, count - *applied);
        enum status status = replay(caller->store, caller, records[*applied]);
        if (status != STATUS_OK) return status;
    }
    return STATUS_OK;
}

enum status store_replay_end(struct caller *caller, struct store_replay_end how, bool *diverged)
{
    struct store *store = caller->store;
    if (caller->now < store_clock(store)) caller->now = store_clock(store);
    enum status status = catalog_replay_end(store->catalog, caller, how.skip_ahead);
    if (status != STATUS_OK) return status;
    /* Rebuilt indexes may take a little more than they did, and a full server must restart. */
    size_t limit = store->commons.memory_limit + store->commons.memory_limit / 16;
    size_t pinned = store->commons.memory_pinned;
    if (pinned > limit || !(how.drop_items || cache_replay_fits(store->cache, limit - pinned)))
        return STATUS_NO_MEMORY;
    *diverged =
        cache_replay_end(store->cache, caller, how.drop_items, how.skip_ahead) || how.skip_ahead;
    return STATUS_OK;
}

uint32_t store_clock(struct store *store)
{
    spinlock_lock(&store->commons.clock_lock);
    uint32_t clock = store->commons.clock_recorded;
    spinlock_unlock(&store->commons.clock_lock);
    return clock;
}

size_t store_data_size(struct store *store)
{
    struct catalog_stats stats = catalog_stats(store->catalog);
    return store->commons.memory_items + stats.entity_bytes + stats.counter_bytes;
}
