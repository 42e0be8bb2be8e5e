/* One thread's handle on a store, passed to every call. It carries in what the core may not fetch
 * for itself, and carries out what a reply needs.
 *
 * A caller works in turns: it takes requests that have already arrived, runs them, calls
 * store_end_turn, and only then replies, once the journal has settled up to `depends_on`.
 *
 * Ownership: from store_join to store_leave. One thread uses it at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/status.h"

struct caller {
    struct store *store;
    struct commons *commons;
    /* Unix seconds, set by the owner before each turn. Never goes back, nor below store_clock. */
    uint32_t now;
    int64_t clock_lead; /* How far `now` is ahead of the system's clock, after that was set back. */
    /* The core raises it to the journal position of all that a call wrote or saw, absences
     * included. The owner may reset it. */
    uint64_t depends_on;
    /* Set by a call whose change gets its position only from store_end_turn, so that its reply
     * depends on that too. The owner may reset it. */
    bool depends_on_turn;
    struct error error; /* After STATUS_REFUSED. */

    struct catalog_visitor *visitor; /* The entity module's state for this thread. */
    struct counter_shard *shard;     /* The counter module's. */
};

static inline void caller_depend(struct caller *caller, uint64_t position)
{
    if (position > caller->depends_on) caller->depends_on = position;
}
