/* Cache items: memcached's data model, with expiry and eviction.
 *
 * Locking: every call is thread-safe. Items are split by hash into partitions, each with one lock,
 *          its own table and its own eviction queues. */
#pragma once

#include "core/commons.h"
#include "core/operation.h"

/* What memcached counts beside key and value against its item size limit. */
enum { CACHE_ITEM_OVERHEAD = 59 };

/* NULL when out of memory. */
struct cache *cache_new(struct commons *commons, unsigned workers);
/* Accepts NULL. */
void cache_free(struct cache *cache);

/* Skips the addresses of other keyspaces. */
void cache_prefetch(struct cache *cache, const struct address *const *addresses, size_t count);
/* The key must be 1 to ITEM_KEY_SIZE_MAX bytes. */
enum status cache_run(struct cache *cache, struct caller *caller, const struct operation *operation,
                      struct receiver *receiver);
/* Empties the cache at second `when`, or now if that has come. Replaces a pending flush. */
enum status cache_flush(struct cache *cache, struct caller *caller, uint32_t when);

/* Evicts until items fit beside the other data. */
void cache_trim(struct cache *cache, struct caller *caller);
/* One slice of reclaiming expired items and unused space. True if more is waiting. */
bool cache_maintain(struct cache *cache, struct caller *caller);

struct cache_stats {
    uint64_t items;
    uint64_t bytes;  /* Of those items, headers included. */
    uint64_t memory; /* All that the cache holds. */
    uint64_t table_memory;
    uint32_t idle_seconds; /* The longest among items that are next in line for eviction. */
    /* Since the last reset. */
    uint64_t items_stored;
    uint64_t evicted;
    uint64_t evicted_unfetched;
    uint64_t evicted_expiring;     /* They had a time to live. */
    uint32_t evicted_idle_seconds; /* Of an item evicted lately. */
    uint64_t expired;
    uint64_t expired_unfetched;
    uint64_t expired_on_request; /* A request found them before the sweep did. */
};

struct cache_stats cache_stats(struct cache *cache, struct caller *caller);
void cache_stats_reset(struct cache *cache);

/* A walk over all items. Start it at all zero. */
struct cache_cursor {
    unsigned partition;
    uint64_t hash;
};

/* Runs under a partition's lock. */
typedef void cache_visit_fn(void *context, struct slice key, const struct view *view);

/* Visits the next thousand or so items; false once there are no more. An item that is present
 * throughout the walk is visited exactly once. */
bool cache_list(struct cache *cache, struct caller *caller, struct cache_cursor *cursor,
                cache_visit_fn *visit, void *context);

/* Keeping and restoring, as described in core/store.h. */

bool cache_scan(struct cache *cache, struct cache_cursor *cursor, struct journal *sink);
/* The key of an item's record, or an empty slice. */
struct slice cache_record_key(struct slice record);
enum status cache_replay(struct cache *cache, struct caller *caller, struct slice bytes);
/* Whether the items that may not be evicted fit in `room` bytes, once the expired ones are gone. */
bool cache_replay_fits(struct cache *cache, size_t room);
/* True if the cache now differs from its records. */
bool cache_replay_end(struct cache *cache, struct caller *caller, bool drop_items, bool skip_ahead);
