#include "core/cache/reclaim.h"

#include "core/base/hash.h"
#include "core/cache/flush.h"
#include "core/cache/records.h"

enum {
    PROBATION_SHARE = 10, /* Shares are one part in this many. */
    GARBAGE_SHARE_ROOMY = 4,
    GARBAGE_SHARE_FULL = 8,
    GARBAGE_SHARE_THOROUGH = 32,
    SLICE_BYTES = 512 * 1024,
    PREFETCHED_ITEMS = 16,
    VICTIMS_SAMPLED = 4,
    IDLE_PARTITIONS_MAX = 256, /* One worker looks at no more; the next goes on from there. */
    MIB = 1024 * 1024,
    OVERHEAD_ALLOWED = 22 * MIB,
};

static size_t load(const atomic_size_t *size)
{
    return atomic_load_explicit(size, memory_order_relaxed);
}

void reclaim_expired_item(struct partition *partition, struct reclaimer reclaimer, uint64_t hash,
                          struct item *item)
{
    uint64_t position = commons_record_clock(reclaimer.commons, reclaimer.now);
    uint64_t *noted = partition_position(partition, hash);
    if (position > *noted) *noted = position;
    partition->stats.expired++;
    partition->stats.expired_unfetched += !item->fetched;
    partition_remove(partition, hash, item);
}

struct sweep {
    struct partition *partition;
    uint32_t now;
    size_t count;
    struct item *expired[TABLE_SCAN_ENTRIES_MAX];
};

static void sweep_item(void *context, void *entry)
{
    struct sweep *sweep = context;
    struct item *item = entry;
    if (has_expired(item->expires, sweep->now))
        sweep->expired[sweep->count++] = item;
    else if (item->expires && item->expires < sweep->partition->expires_soonest_swept)
        sweep->partition->expires_soonest_swept = item->expires;
}

size_t reclaim_sweep(struct partition *partition, struct reclaimer reclaimer)
{
    struct sweep sweep = {.partition = partition, .now = reclaimer.now};
    if (!partition->sweep_cursor) partition->expires_soonest_swept = NOTHING_EXPIRES;
    partition->sweep_cursor =
        table_scan(&partition->table, partition->sweep_cursor, sweep_item, &sweep);
    if (!partition->sweep_cursor) partition->expires_soonest = partition->expires_soonest_swept;

    for (size_t i = 0; i < sweep.count; i++) {
        uint64_t hash = hash_bytes(item_key(sweep.expired[i]), partition->table.seed);
        reclaim_expired_item(partition, reclaimer, hash, sweep.expired[i]);
    }
    return sweep.count;
}

static void evict(struct partition *partition, struct reclaimer reclaimer, uint64_t hash,
                  struct item *item)
{
    item_record_change(reclaimer.commons, RECORD_ITEM_DELETE, partition, hash, item);
    partition->stats.evicted++;
    partition->stats.evicted_unfetched += !item->fetched;
    partition->stats.evicted_expiring += item->expires != EXPIRES_NEVER;
    partition->stats.evicted_idle_seconds = item_idle_seconds(item, reclaimer.now);
    partition_remove(partition, hash, item);
}

/* Takes one live item out of its place. False if there is no memory to move it to. */
static bool vacate_item(struct partition *partition, struct reclaimer reclaimer, uint64_t hash,
                        struct item *item, bool evicting)
{
    struct queue *queue = item_segment(item)->queue;
    if (has_expired(item->expires, reclaimer.now)) {
        reclaim_expired_item(partition, reclaimer, hash, item);
        return true;
    }
    if (!evicting) return partition_move(partition, hash, item, queue);

    if (item->uses) {
        item->uses--;
        if (partition_move(partition, hash, item, &partition->main)) return true;
    }
    if (queue == &partition->probation) ghosts_add(&partition->ghosts, hash);
    evict(partition, reclaimer, hash, item);
    return true;
}

/* Empties a sealed segment, which is freed with its last item. Returns the bytes it went through.
 */
static size_t vacate(struct partition *partition, struct reclaimer reclaimer,
                     struct segment *segment, bool evicting)
{
    size_t used = segment->used;
    for (size_t offset = 0, live = segment->live; live;) {
        struct item *items[PREFETCHED_ITEMS];
        uint64_t hashes[PREFETCHED_ITEMS];
        size_t count = 0;
        while (count < PREFETCHED_ITEMS && live) {
            struct item *item = (struct item *)(segment->items + offset);
            offset += item_size(item);
            if (!item->live) continue;
            live -= item_size(item);
            items[count] = item;
            hashes[count] = hash_bytes(item_key(item), partition->table.seed);
            table_prefetch_bucket(&partition->table, hashes[count++]);
        }
        for (size_t i = 0; i < count; i++)
            if (!vacate_item(partition, reclaimer, hashes[i], items[i], evicting)) return 0;
    }
    return used;
}

/* Repacks a segment if garbage is over one part in `share`. Returns the bytes it went through. */
static size_t compact(struct partition *partition, struct reclaimer reclaimer, size_t share)
{
    struct queue *probation = &partition->probation, *main = &partition->main;
    size_t garbage = probation->garbage + main->garbage;
    if (garbage < main->segment_size || garbage * share <= probation->memory + main->memory)
        return 0;
    struct queue *queue = probation->garbage > main->garbage ? probation : main;
    return vacate(partition, reclaimer, queue_find_sparse(queue), false);
}

bool reclaim_excess_garbage(struct partition *partition, struct reclaimer reclaimer)
{
    return compact(partition, reclaimer, GARBAGE_SHARE_ROOMY) > 0;
}

static size_t evict_oldest(struct partition *partition, struct reclaimer reclaimer)
{
    struct queue *probation = &partition->probation, *main = &partition->main;
    if (!probation->sealed && !main->sealed) queue_seal(probation);
    if (!probation->sealed && !main->sealed) queue_seal(main);

    /* Probation keeps its newest segment, so that even a huge item has time to be read. */
    bool crowded = probation->sealed && probation->sealed->next &&
                   probation->memory * PROBATION_SHARE > probation->memory + main->memory;
    struct segment *oldest = crowded || !main->sealed ? probation->sealed : main->sealed;
    if (!oldest) return 0;
    ghosts_fit(&partition->ghosts, partition->table.count);
    return vacate(partition, reclaimer, oldest, true);
}

static size_t free_discarded(struct partition *partition)
{
    size_t before = partition_discarded_size(partition);
    if (!before) return 0;
    table_clear(&partition->discarded_table);
    while (partition->discarded.sealed && before - partition->discarded.memory < SLICE_BYTES)
        queue_free_oldest(&partition->discarded);
    return before - partition_discarded_size(partition);
}

/* The cheapest way first. Returns the bytes it went through, or 0 if nothing could be done. */
static size_t reclaim_step(struct partition *partition, struct reclaimer reclaimer,
                           struct reclaim_goal goal)
{
    if (partition_discarded_size(partition)) return free_discarded(partition);
    if (partition->expires_soonest <= reclaimer.now) reclaim_sweep(partition, reclaimer);
    size_t share = goal.thorough ? GARBAGE_SHARE_THOROUGH : GARBAGE_SHARE_FULL;
    size_t done = compact(partition, reclaimer, share);
    return done || !goal.evicts ? done : evict_oldest(partition, reclaimer);
}

/* Of the next few partitions, the one that holds most, with garbage counted twice. */
static struct partition *choose_victim(struct cache *cache)
{
    unsigned first = atomic_fetch_add_explicit(&cache->next_victim, 1, memory_order_relaxed);
    struct partition *victim = NULL;
    size_t most = 0;
    for (unsigned i = first; i != first + VICTIMS_SAMPLED; i++) {
        struct partition *partition = &cache->partitions[i % cache->partition_count];
        size_t weight = load(&partition->memory) + load(&partition->memory_reclaimable);
        if (weight >= most) victim = partition, most = weight;
    }
    return victim;
}

static size_t data_size(const struct commons *commons)
{
    return load(&commons->memory_pinned) + load(&commons->memory_items);
}

static size_t audit_interval(const struct commons *commons)
{
    return load(&commons->memory_limit) / 128 + MIB;
}

/* The budget counts data, but the limit is on the process. So now and then, while the data grows or
 * turns over, give freed pages back, and charge items for buffers and half-used pages beyond an
 * allowance. Only the kernel's figure has the unused parts of huge pages. */
static void audit_process(struct cache *cache)
{
    const struct commons *commons = cache->commons;
    size_t interval = audit_interval(commons);
    cache->reclaimed_since_audit = 0;
    cache->audit_at = data_size(commons) + interval;

    struct memory_usage usage = memory_usage();
    if (usage.idle > 2 * interval) memory_purge();
    /* A sanitizer's allocator gives no figures, and its own memory is not the data's to pay for. */
    size_t resident = commons->resident_size && usage.allocated ? commons->resident_size() : 0;
    size_t allowed = data_size(commons) + OVERHEAD_ALLOWED + load(&commons->memory_limit) / 32;
    cache->overhead = resident > allowed ? resident - allowed : 0;
}

static bool goal_met(const struct cache *cache, struct reclaim_goal goal)
{
    return data_size(cache->commons) + goal.wanted <= goal.limit;
}

bool reclaim_toward(struct cache *cache, struct reclaimer reclaimer, struct reclaim_goal goal)
{
    size_t done = 0;
    unsigned fruitless = 0;
    while (!goal_met(cache, goal) && fruitless < cache->partition_count) {
        if (done >= SLICE_BYTES + 4 * goal.wanted) break;
        struct partition *victim =
            goal.evicts && !fruitless
                ? choose_victim(cache)
                : &cache->partitions[cache->next_victim++ % cache->partition_count];
        spinlock_lock(&victim->lock);
        size_t step = reclaim_step(victim, reclaimer, goal);
        partition_account(victim, cache);
        spinlock_unlock(&victim->lock);
        done += step;
        fruitless = step ? 0 : fruitless + 1;
    }
    if (done &&
        atomic_fetch_add(&cache->reclaimed_since_audit, done) >= audit_interval(cache->commons))
        audit_process(cache);
    return !goal_met(cache, goal) && fruitless < cache->partition_count;
}

bool reclaim_room(struct cache *cache, struct reclaimer reclaimer, size_t wanted)
{
    const struct commons *commons = cache->commons;
    if (data_size(commons) > load(&cache->audit_at)) audit_process(cache);
    size_t limit = load(&commons->memory_limit), lost = load(&cache->overhead);
    struct reclaim_goal goal = {.limit = limit - (lost < limit / 4 ? lost : limit / 4),
                                .wanted = wanted,
                                .evicts = commons->evicts,
                                .thorough = !commons->evicts};
    if (goal_met(cache, goal)) return false;
    /* Evictions are logged, and reads wait for them. A write has been admitted already. */
    if (goal.evicts && !wanted && commons_admit(cache->commons, 1) != STATUS_OK) return false;
    /* When other data fills memory, every request would search all partitions in vain. */
    size_t items = load(&commons->memory_items);
    if (items == load(&cache->unyielding_size)) return false;
    if (reclaim_toward(cache, reclaimer, goal)) return true;
    if (!goal_met(cache, goal) && items == load(&commons->memory_items))
        cache->unyielding_size = items;
    return false;
}

bool reclaim_admits(const struct cache *cache, size_t size, size_t growth)
{
    const struct commons *commons = cache->commons;
    size_t limit = load(&commons->memory_limit), used = load(&commons->memory_pinned);
    if (!growth) return true;
    if (commons->evicts) return used + size + cache->segment_size <= limit;

    /* Only live bytes count, so that a delete makes room at once. The rest is left for garbage. */
    limit -= limit / 16;
    size_t live_max = load(&cache->live_grains) * LIVE_GRAIN;
    if (used + live_max + growth <= limit) return true;
    for (unsigned i = 0; i < cache->partition_count; i++)
        used += load(&cache->partitions[i].memory_live);
    return used + growth <= limit;
}

void cache_trim(struct cache *cache, struct caller *caller)
{
    reclaim_room(cache, reclaimer_of(caller), 0);
}

/* Returns roughly the bytes it went through, and sets `*fruitful` if that paid. */
static size_t maintain_step(struct partition *partition, struct reclaimer reclaimer, bool *fruitful)
{
    enum { SWEEP_BYTES = 32 * 1024, EXPIRED_MIN = TABLE_SCAN_ENTRIES_MAX / 16 };
    size_t done = (free_discarded(partition) + 15) / 16; /* Freeing touches none of the bytes. */
    if (!done) done = compact(partition, reclaimer, GARBAGE_SHARE_ROOMY);
    *fruitful |= done > 0;
    if (done || partition->expires_soonest > reclaimer.now) return done;
    *fruitful |= reclaim_sweep(partition, reclaimer) >= EXPIRED_MIN || !partition->sweep_cursor;
    return SWEEP_BYTES;
}

bool cache_maintain(struct cache *cache, struct caller *caller)
{
    cache_flush_if_due(cache, caller);
    if (reclaim_room(cache, reclaimer_of(caller), 0)) return true;

    bool fruitful = false;
    size_t done = 0;
    for (unsigned idle = 0; done < 2 * SLICE_BYTES;) {
        if (idle == cache->partition_count || idle == IDLE_PARTITIONS_MAX) return false;
        struct partition *partition =
            &cache->partitions[cache->next_maintained++ % cache->partition_count];
        spinlock_lock(&partition->lock);
        size_t step = maintain_step(partition, reclaimer_of(caller), &fruitful);
        partition_account(partition, cache);
        spinlock_unlock(&partition->lock);
        idle = step ? 0 : idle + 1;
        done += step;
    }
    return fruitful;
}
