#include "core/cache/flush.h"

#include "core/cache/records.h"

static void lock_all(struct cache *cache)
{
    for (unsigned i = 0; i < cache->partition_count; i++) spinlock_lock(&cache->partitions[i].lock);
}

static void unlock_all(struct cache *cache)
{
    for (unsigned i = 0; i < cache->partition_count; i++)
        spinlock_unlock(&cache->partitions[i].lock);
}

static uint64_t empty_all(struct cache *cache)
{
    uint64_t position = flush_record_append(commons_journal(cache->commons));
    for (unsigned i = 0; i < cache->partition_count; i++) {
        struct partition *partition = &cache->partitions[i];
        if (!partition->table.memory) continue; /* Unused since the last flush. */
        partition_clear(partition);
        partition_account(partition, cache);
        for (unsigned stripe = 0; stripe < PARTITION_STRIPES; stripe++)
            partition->positions[stripe] = position;
    }
    cache->flush_at = EXPIRES_NEVER;
    cache->used = false;
    return position;
}

void cache_flush_due(struct cache *cache, const struct caller *caller)
{
    lock_all(cache);
    if (has_expired(cache->flush_at, caller->now)) empty_all(cache); /* Unless another just did. */
    unlock_all(cache);
}

enum status cache_flush(struct cache *cache, struct caller *caller, uint32_t when)
{
    enum status status = commons_admit(cache->commons, 0);
    if (status != STATUS_OK) return status;
    cache_flush_if_due(cache, caller);
    if (when <= caller->now && !cache->used && !commons_journal(cache->commons)) return STATUS_OK;

    lock_all(cache);
    if (when <= caller->now) {
        caller_depend(caller, empty_all(cache));
    } else {
        cache->used = true;
        cache->flush_at = when;
        caller_depend(caller, horizon_record_append(commons_journal(cache->commons), 0, when));
    }
    unlock_all(cache);
    return STATUS_OK;
}
