#include "core/cache/flush.h"

enum {
    PARTITION_MEMORY_MIN = 8 << 20, /* Eviction order is only as good as a partition is large. */
    /* So many that a lock's cache line is seldom taken away between a prefetch and its request. */
    PARTITIONS_PER_RIVAL = 512,
    PARTITIONS_WANTED_MIN = 64,
    SEGMENTS_PER_PARTITION = 64,
};

static unsigned choose_partition_count(size_t memory_limit, unsigned workers)
{
    unsigned count = 1;
    while ((count < PARTITIONS_WANTED_MIN || count / PARTITIONS_PER_RIVAL + 1 < workers) &&
           count < 1U << TABLE_SPARE_BITS && memory_limit / (2 * count) >= PARTITION_MEMORY_MIN)
        count *= 2;
    return count;
}

static size_t choose_segment_size(size_t partition_memory)
{
    size_t size = SEGMENT_SIZE_MIN;
    while (size < SEGMENT_SIZE_MAX && partition_memory / (2 * size) >= SEGMENTS_PER_PARTITION)
        size *= 2;
    return size;
}

struct cache *cache_new(struct commons *commons, unsigned workers)
{
    unsigned count = choose_partition_count(commons->memory_limit, workers);
    struct cache *cache = memory_alloc_aligned(sizeof *cache, CACHE_LINE_SIZE);
    if (!cache) return NULL;
    cache->partitions = memory_alloc_aligned(count * sizeof *cache->partitions, CACHE_LINE_SIZE);
    if (!cache->partitions) {
        memory_free(cache);
        return NULL;
    }
    cache->commons = commons;
    cache->used = true;
    cache->partition_count = count;
    cache->segment_size = choose_segment_size(commons->memory_limit / count);
    for (unsigned i = 0; i < count; i++) {
        partition_init(&cache->partitions[i], commons->hash_seed, cache->segment_size);
        cache->partitions[i].last_cas = i;
    }
    return cache;
}

void cache_free(struct cache *cache)
{
    if (!cache) return;
    for (unsigned i = 0; i < cache->partition_count; i++) partition_destroy(&cache->partitions[i]);
    memory_free(cache->partitions);
    memory_free(cache);
}

static void prefetch_item(const struct partition *partition, uint64_t hash)
{
    enum { LOADED_SIZE_MAX = 8 * CACHE_LINE_SIZE }; /* The CPU follows a longer run by itself. */
    const char *item = table_guess(&partition->table, hash);
    if (!item) {
        ghosts_prefetch(&partition->ghosts, hash);
        return;
    }
    size_t size = partition->usual_size < LOADED_SIZE_MAX ? partition->usual_size : LOADED_SIZE_MAX;
    for (size_t offset = 0; offset < size; offset += CACHE_LINE_SIZE) prefetch(item + offset);
    prefetch(item + size - 1);
}

void cache_prefetch(struct cache *cache, const struct address *const *addresses, size_t count)
{
    bool is_logged = commons_journal(cache->commons);
    for (size_t i = 0; i < count; i++) {
        struct partition *partition = cache_partition(cache, addresses[i]->hash);
        prefetch_to_write(&partition->lock);
        if (is_logged) prefetch(partition_position(partition, addresses[i]->hash));
    }
    enum { BUCKETS, ITEMS };
    for (int stage = BUCKETS; stage <= ITEMS; stage++) {
        for (size_t i = 0; i < count; i++) {
            uint64_t hash = addresses[i]->hash;
            struct partition *partition = cache_partition(cache, hash);
            /* A hint is not worth waiting for. */
            if (addresses[i]->keyspace != KEYSPACE_ITEM || !spinlock_try(&partition->lock))
                continue;
            if (stage == BUCKETS)
                table_prefetch_bucket(&partition->table, hash);
            else
                prefetch_item(partition, hash);
            spinlock_unlock(&partition->lock);
        }
    }
}

static void raise_to(uint32_t *most, uint32_t value)
{
    if (value > *most) *most = value;
}

static uint32_t idle_at_front(const struct queue *queue, uint32_t now)
{
    const struct item *item = queue_front(queue);
    return item ? item_idle_seconds(item, now) : 0;
}

struct cache_stats cache_stats(struct cache *cache, struct caller *caller)
{
    enum { AGES_SAMPLED = 32 }; /* Finding one may read a whole segment. */
    struct cache_stats sum = {0};
    unsigned ages = 0;
    cache_flush_if_due(cache, caller);
    for (unsigned i = 0; i < cache->partition_count; i++) {
        struct partition *partition = &cache->partitions[i];
        spinlock_lock(&partition->lock);
        sum.items += partition->table.count;
        sum.bytes += partition->stats.bytes;
        sum.memory += partition->memory;
        sum.table_memory += partition->table.memory;
        sum.items_stored += partition->stats.items_stored;
        sum.evicted += partition->stats.evicted;
        sum.evicted_unfetched += partition->stats.evicted_unfetched;
        sum.expired += partition->stats.expired;
        sum.expired_unfetched += partition->stats.expired_unfetched;
        sum.expired_on_request += partition->stats.expired_on_request;
        sum.evicted_expiring += partition->stats.evicted_expiring;
        raise_to(&sum.evicted_idle_seconds, partition->stats.evicted_idle_seconds);
        if (partition->table.count && ages++ < AGES_SAMPLED) {
            raise_to(&sum.idle_seconds, idle_at_front(&partition->probation, caller->now));
            raise_to(&sum.idle_seconds, idle_at_front(&partition->main, caller->now));
        }
        spinlock_unlock(&partition->lock);
    }
    return sum;
}

void cache_stats_reset(struct cache *cache)
{
    for (unsigned i = 0; i < cache->partition_count; i++) {
        struct partition *partition = &cache->partitions[i];
        spinlock_lock(&partition->lock);
        partition->stats = (struct cache_stats){.bytes = partition->stats.bytes};
        spinlock_unlock(&partition->lock);
    }
}

struct listing {
    uint32_t now;
    cache_visit_fn *visit;
    void *context;
};

static void list_item(void *context, void *entry)
{
    const struct listing *listing = context;
    struct view view = item_view(entry, listing->now);
    if (!has_expired(view.expires, listing->now))
        listing->visit(listing->context, item_key(entry), &view);
}

bool cache_list(struct cache *cache, struct caller *caller, struct cache_cursor *cursor,
                cache_visit_fn *visit, void *context)
{
    struct listing listing = {caller->now, visit, context};
    struct partition *partition = &cache->partitions[cursor->partition];
    cache_flush_if_due(cache, caller);
    spinlock_lock(&partition->lock);
    cursor->hash = table_scan(&partition->table, cursor->hash, list_item, &listing);
    for (unsigned stripe = 0; stripe < PARTITION_STRIPES; stripe++)
        caller_depend(caller, partition->positions[stripe]);
    spinlock_unlock(&partition->lock);
    return cursor->hash || ++cursor->partition < cache->partition_count;
}
