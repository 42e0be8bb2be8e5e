/* The sharded counters of one namespace.
 *
 * A change to a counter goes straight to its total, unless the caller has lately met that counter
 * twice in a turn. Then its changes are summed in its own shard, and published and logged once, so
 * a hot counter costs a worker two locks and one record a turn.
 *
 * Locking: every call is thread-safe, given a caller per thread. Lock order: a namespace, then its
 *          counters, then the journal. */
#pragma once

#include "core/commons.h"
#include "core/counter/state.h"

/* Its records start with their type and then `namespace_id` as a varint.
 * NULL when out of memory. */
struct counters *counters_new(struct commons *commons, uint64_t namespace_id);
/* Accepts NULL. */
void counters_free(struct counters *counters);
/* Frees a bounded part; true once they are gone. Nothing else may use them in between. */
bool counters_free_some(struct counters *counters);

/* NULL when out of memory. */
struct counter_shard *counter_shard_new(void);
void counter_shard_free(struct counter_shard *shard);
/* Publishes the caller's private sums, so that what it does next comes after them in the log. Costs
 * a load when there are none. */
void counter_shard_publish(struct caller *caller);
/* Also forgets the totals that it has read. Returns the position of the turn's last sum. */
uint64_t counter_shard_end_turn(struct caller *caller);

/* Starts loading what operations on these counters will touch, but for the caller's hot ones. */
void counters_prefetch(struct counters *counters, struct caller *caller,
                       const struct address *const *addresses, size_t count);
/* The counters must live until the end of the caller's turn. */
enum status counters_run(struct counters *counters, struct caller *caller,
                         const struct operation *operation, struct receiver *receiver);
/* What a counter holds now. A commit can check that it still does: see core/counter/commit.h. */
struct counter_state counters_read(struct counters *counters, struct caller *caller,
                                   struct slice name);

/* Frees one slice of what has expired. True if more is waiting. Cheap when nothing is due. */
bool counters_expire(struct counters *counters, struct caller *caller);

struct counter_stats {
    uint64_t count;
    uint64_t bytes; /* Already counted by commons_pin. */
};

struct counter_stats counters_stats(struct counters *counters);

/* Keeping and restoring, as described in core/store.h. */

/* All zero is the start. */
struct counter_cursor {
    unsigned partition;
    uint64_t block;
};

/* Appends the next RECORD_COUNTERs to `sink`. True if more are waiting. Cannot fail. */
bool counters_scan(struct counters *counters, struct counter_cursor *cursor, struct journal *sink);
/* Takes what follows the namespace's id in a RECORD_COUNTER, or a counter_commit's `record`.
 * STATUS_OK, STATUS_NO_MEMORY, or STATUS_REFUSED if it is malformed. */
enum status counters_replay(struct counters *counters, struct caller *caller, struct slice states);
