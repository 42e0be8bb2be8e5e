/* Getting memory back: expiry, compaction and eviction.
 *
 * Eviction is S3-FIFO, a segment at a time. A new item starts on probation. When its segment is the
 * oldest there, the item moves to the main queue if it was read, and otherwise leaves a ghost,
 * which admits its key straight to the main queue next time. There, each read buys one more round.
 * So a scan only churns probation. */
#pragma once

#include "core/cache/partition.h"

/* Hold the partition's lock for these, and call partition_account afterwards. */

/* Removes an item that has expired. */
void reclaim_expired_item(struct partition *partition, struct reclaimer reclaimer, uint64_t hash,
                          struct item *item);
/* Removes the expired items of the next part of the table and returns how many there were. */
size_t reclaim_sweep(struct partition *partition, struct reclaimer reclaimer);
/* Repacks a segment, if garbage is over a quarter of the partition. May move any item. */
bool reclaim_excess_garbage(struct partition *partition, struct reclaimer reclaimer);

/* Hold no lock for these. */

struct reclaim_goal {
    size_t limit;  /* For items and pinned data together. */
    size_t wanted; /* Room to leave below it. */
    bool evicts;
    bool thorough; /* Repack rather than evict even when that gains little. */
};

/* Does a millisecond or so of work towards the goal. True if more would help. */
bool reclaim_toward(struct cache *cache, struct reclaimer reclaimer, struct reclaim_goal goal);
/* The same for the configured limit. Three loads when there is room. */
bool reclaim_room(struct cache *cache, struct reclaimer reclaimer, size_t wanted);
/* Whether items may grow by `growth` bytes, to hold one of `size`. */
bool reclaim_admits(const struct cache *cache, size_t size, size_t growth);
