/* The sharded counters of one namespace.
 *
 * A caller's first change to a counter in a turn goes straight to its total. Further ones are
 * summed in the caller's own shard, and published and logged once, so a hot counter costs a worker
 * one lock and one record a turn.
 *
 * Locking: every call is thread-safe, given a caller per thread. Lock order: a namespace, then its
 *          counters, then the journal. */
#pragma once

#include "core/commons.h"
#include "core/operation.h"

/* Its records start with their type and then `namespace_id` as a varint. NULL when out of memory.
 */
struct counters *counters_new(struct commons *commons, uint64_t namespace_id);
/* Accepts NULL. */
void counters_free(struct counters *counters);

/* NULL when out of memory. */
struct counter_shard *counter_shard_new(void);
void counter_shard_free(struct counter_shard *shard);
/* Publishes the caller's private sums, so that what it does next comes after them in the log. Costs
 * a load when there are none. */
void counter_shard_publish(struct caller *caller);
/* Also forgets the totals that it has read. Returns the position of the turn's last sum. */
uint64_t counter_shard_end_turn(struct caller *caller);

void counters_prefetch_bucket(struct counters *counters, uint64_t hash);
void counters_prefetch_entry(struct counters *counters, uint64_t hash);
/* The counters must live until the end of the caller's turn. */
enum status counters_run(struct counters *counters, struct caller *caller,
                         const struct operation *operation, struct receiver *receiver);
