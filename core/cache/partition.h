/* The inside of the cache: its partitions, and the changes that keep one's table, queues and counts
 * in step. Nothing here writes to the journal.
 *
 * Locking: hold the partition's lock. Several are taken only by a flush, in order. */
#pragma once

#include "core/base/memory.h"
#include "core/base/table.h"
#include "core/cache/cache.h"
#include "core/cache/ghosts.h"
#include "core/cache/queue.h"

enum { PARTITION_STRIPES = 32, TABLE_BYTES_PER_ENTRY = 16 /* Just after the table has grown. */ };

enum { LIVE_GRAIN = 16 * 1024 };

#define NOTHING_EXPIRES UINT64_MAX /* Later than any time. */

struct partition {
    _Alignas(CACHE_LINE_SIZE) struct spinlock lock;
    uint32_t usual_size; /* A moving average of new items' sizes. */
    struct table table;
    uint64_t last_cas; /* Each partition issues its own residue, so values are unique across all. */

    struct ghosts ghosts;
    struct queue probation; /* New items. Those that are never read leave from here. */
    struct queue main;
    struct queue discarded; /* Flushed segments, not yet freed. */
    struct table discarded_table;

    uint64_t expires_soonest;       /* No item expires before this. */
    uint64_t expires_soonest_swept; /* The same, of those that the running sweep has passed. */
    uint64_t sweep_cursor;

    struct cache_stats stats; /* Only `bytes` and the counts since the last reset. */
    size_t live_grains;       /* `memory_live` in units of LIVE_GRAIN, rounded up. */
    /* Copies that may be read without the lock. */
    atomic_size_t memory;
    atomic_size_t memory_reclaimable;
    atomic_size_t memory_live;

    /* The journal position of the last change, by hash, so that a reply seldom waits for a write to
     * another key. */
    uint64_t positions[PARTITION_STRIPES];
};

struct cache {
    struct commons *commons;
    struct partition *partitions;
    unsigned partition_count; /* A power of two. */
    size_t segment_size;
    _Atomic uint32_t flush_at; /* Changes only with all partitions locked. */
    /* Whether a flush would change anything. Set under any partition's lock, before the change. */
    atomic_bool used;
    atomic_size_t overhead; /* Of the process; taken off the memory limit. */
    atomic_size_t audit_at; /* Data of this size is due for a new look at the overhead. */

    _Alignas(CACHE_LINE_SIZE) atomic_uint next_victim;
    atomic_uint next_maintained;
    atomic_size_t reclaimed_since_audit;
    atomic_size_t unyielding_size; /* Of the cache, when it last had nothing to give up. */
    atomic_size_t live_grains;     /* Of all partitions. Kept only if nothing is evicted. */

    struct {
        uint64_t cas_max;
        size_t bytes_since_sweep;
    } replay;
};

/* Whose cache it is and when: all that expiry and eviction need of a caller. */
struct reclaimer {
    struct commons *commons;
    uint32_t now;
};

static inline struct reclaimer reclaimer_of(const struct caller *caller)
{
    return (struct reclaimer){caller->commons, caller->now};
}

/* What a write gives an item. The value is in two parts, which may lie in the item it replaces. */
struct item_content {
    struct slice key;
    struct slice value[2];
    uint32_t flags;
    uint32_t expires;
    uint64_t cas;
};

static inline size_t item_content_size(const struct item_content *content)
{
    return item_size_for(content->key.size, content->flags != 0,
                         content->value[0].size + content->value[1].size);
}

static inline struct partition *cache_partition(const struct cache *cache, uint64_t hash)
{
    return &cache->partitions[(hash >> TABLE_SPARE_BITS_SHIFT) & (cache->partition_count - 1)];
}

static inline uint64_t *partition_position(struct partition *partition, uint64_t hash)
{
    return &partition->positions[hash % PARTITION_STRIPES];
}

static inline struct item *partition_find(const struct partition *partition, uint64_t hash,
                                          struct slice key)
{
    void **found = table_find(&partition->table, hash, key);
    return found ? *found : NULL;
}

void partition_init(struct partition *partition, uint64_t hash_seed, size_t segment_size);
void partition_destroy(struct partition *partition);

/* Replaces `old`, which may be NULL. NULL, with nothing changed, when out of memory. */
struct item *partition_put(struct partition *partition, uint64_t hash, struct item *old,
                           const struct item_content *content, uint32_t now);
void partition_remove(struct partition *partition, uint64_t hash, struct item *item);
/* Gives an item a new place at the back of `to`. False when out of memory. */
bool partition_move(struct partition *partition, uint64_t hash, struct item *item,
                    struct queue *to);
void partition_set_expiry(struct partition *partition, struct item *item, uint32_t expires);
/* Frees nothing large, since a flush holds every lock: see `discarded`. */
void partition_clear(struct partition *partition);

static inline size_t partition_discarded_size(const struct partition *partition)
{
    return partition->discarded.memory + partition->discarded_table.memory;
}

/* Brings the budget up to date with the partition's memory. Call it after changes. */
void partition_account(struct partition *partition, struct cache *cache);

/* An item as it is before anything is done to it. */
static inline struct view item_view(const struct item *item, uint32_t now)
{
    return (struct view){.value = item_value(item),
                         .cas = item->cas,
                         .flags = item_flags(item),
                         .expires = item->expires,
                         .expires_before = item->expires,
                         .idle_seconds = item_idle_seconds(item, now),
                         .fetched_before = item->fetched,
                         .stale = item->stale,
                         .lost = item->claimed};
}
