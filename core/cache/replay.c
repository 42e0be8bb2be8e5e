/* Items to records for a snapshot, and records back to items. */
#include "core/base/hash.h"
#include "core/cache/reclaim.h"
#include "core/cache/records.h"

enum { SCAN_BYTES_MAX = 128 * 1024 };

/* A block of the table may hold hundreds of large values, so a step takes only those whose hashes
 * are in a range, and sizes the range by what the partition holds. */
struct scan_step {
    struct partition *partition;
    struct journal *sink;
    uint64_t first, last;
};

static void scan_item(void *context, void *entry)
{
    const struct scan_step *step = context;
    uint64_t hash = hash_bytes(item_key(entry), step->partition->table.seed);
    if (hash >= step->first && hash <= step->last)
        item_record_append(step->sink, RECORD_ITEM, step->partition, hash, entry);
}

static void scan_horizon(struct cache *cache, struct journal *sink)
{
    uint64_t cas_max = 0;
    for (unsigned i = 0; i < cache->partition_count; i++) {
        struct partition *partition = &cache->partitions[i];
        spinlock_lock(&partition->lock);
        if (partition->last_cas > cas_max) cas_max = partition->last_cas;
        if (i == cache->partition_count - 1) horizon_record_append(sink, cas_max, cache->flush_at);
        spinlock_unlock(&partition->lock);
    }
}

bool cache_scan(struct cache *cache, struct cache_cursor *cursor, struct journal *sink)
{
    struct partition *partition = &cache->partitions[cursor->partition];
    spinlock_lock(&partition->lock);
    uint64_t width = UINT64_MAX / (partition->stats.bytes / SCAN_BYTES_MAX + 1);
    struct scan_step step = {partition, sink, cursor->hash, cursor->hash + width};
    if (step.last < step.first) step.last = UINT64_MAX;
    uint64_t block_last = table_scan(&partition->table, step.first, scan_item, &step) - 1;
    spinlock_unlock(&partition->lock);

    cursor->hash = (block_last < step.last ? block_last : step.last) + 1;
    if (cursor->hash || ++cursor->partition < cache->partition_count) return true;
    scan_horizon(cache, sink);
    return false;
}

static enum status apply(struct cache *cache, const struct item_record *record, uint32_t now)
{
    const struct item_content *content = &record->content;
    uint64_t hash = hash_bytes(content->key, cache->commons->hash_seed);
    struct partition *partition = cache_partition(cache, hash);
    struct item *item = partition_find(partition, hash, content->key);
    if (record->type == RECORD_ITEM) {
        item = partition_put(partition, hash, item, content, now);
        if (!item) return STATUS_NO_MEMORY;
        item->stale = record->stale;
    } else if (item && record->type == RECORD_ITEM_STATE) {
        item->cas = content->cas;
        item->stale = record->stale;
        partition_set_expiry(partition, item, content->expires);
    } else if (item) {
        partition_remove(partition, hash, item);
    }
    /* A later record may yet lift a time to live, so no time has passed. */
    reclaim_excess_garbage(partition, (struct reclaimer){cache->commons, 0});
    partition_account(partition, cache);
    return STATUS_OK;
}

static void sweep_all(struct cache *cache, struct reclaimer reclaimer)
{
    for (unsigned i = 0; i < cache->partition_count; i++) {
        struct partition *partition = &cache->partitions[i];
        if (partition->expires_soonest > reclaimer.now) continue;
        partition->sweep_cursor = 0;
        do reclaim_sweep(partition, reclaimer);
        while (partition->sweep_cursor);
        partition_account(partition, cache);
    }
}

/* History fitted the limit only with its expired items gone, and a snapshot taken under writes
 * holds a little more than any one moment did. So sweep, and allow some slack, before evicting. */
static void make_room(struct cache *cache, size_t added)
{
    struct commons *commons = cache->commons;
    size_t slack = commons->memory_limit / 16;
    struct reclaim_goal goal = {
        .limit = commons->memory_limit + slack, .evicts = commons->evicts, .thorough = true};
    cache->replay.bytes_since_sweep += added;
    if (commons->memory_pinned + commons->memory_items <= goal.limit) return;

    struct reclaimer then = {commons, commons->clock_recorded};
    if (cache->replay.bytes_since_sweep > slack / 2) {
        sweep_all(cache, then);
        cache->replay.bytes_since_sweep = 0;
    } else if (!goal.evicts) {
        return; /* Or each record could search all partitions in vain. */
    }
    while (reclaim_toward(cache, then, goal)) continue;
}

bool cache_replay_fits(struct cache *cache, size_t room)
{
    struct commons *commons = cache->commons;
    if (cache->live_grains * LIVE_GRAIN > room)
        sweep_all(cache, (struct reclaimer){commons, commons->clock_recorded});
    return cache->live_grains * LIVE_GRAIN <= room;
}

enum status cache_replay(struct cache *cache, struct caller *caller, struct slice bytes)
{
    struct item_record record;
    if (!item_record_parse(bytes, &record))
        return refuse(&caller->error, ERROR_UNSUPPORTED, "malformed item record");
    if (record.cas_issued && record.content.cas > cache->replay.cas_max)
        cache->replay.cas_max = record.content.cas;

    cache->used = true;
    if (record.type == RECORD_ITEM_HORIZON) {
        cache->flush_at = record.flush_at;
        return STATUS_OK;
    }
    if (record.type == RECORD_ITEM_FLUSH) return cache_flush(cache, caller, 0);
    enum status status = apply(cache, &record, caller->now);
    make_room(cache, bytes.size);
    return status;
}

bool cache_replay_end(struct cache *cache, struct caller *caller, bool drop_items, bool skip_ahead)
{
    const uint64_t leap = (uint64_t)1 << 40; /* Far more than a lost second could have issued. */
    uint64_t base = (cache->replay.cas_max + (skip_ahead ? leap : 0)) / cache->partition_count;
    for (unsigned i = 0; i < cache->partition_count; i++)
        cache->partitions[i].last_cas = base * cache->partition_count + i;

    /* Not through cache_stats, which would carry out a due flush before the log could hear of it.
     */
    bool dropped = drop_items;
    for (unsigned i = 0; i < cache->partition_count; i++) {
        const struct cache_stats *stats = &cache->partitions[i].stats;
        dropped |= stats->evicted || stats->expired;
    }
    cache_stats_reset(cache);
    if (drop_items) {
        uint32_t flush_at = cache->flush_at;
        cache_flush(cache, caller, 0);
        if (flush_at > caller->now) cache->flush_at = flush_at;
    }
    cache->used = true;
    return dropped;
}
