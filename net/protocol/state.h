/* The insides of a service, a desk and a session, for this folder only. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "core/base/memory.h"
#include "net/protocol/parser.h"
#include "net/protocol/session.h"

/* The memcached release whose protocol this is. Clients parse it, so it takes no suffix. */
#define PROTOCOL_VERSION "1.6.45"

enum { LOOKAHEAD_MAX = 32 };

/* What `stats` counts. An operation adds to one tally: its kind's, plus its outcome. */
enum outcome { OUTCOME_HIT, OUTCOME_MISS, OUTCOME_MISMATCH, OUTCOMES };
enum tally {
    TALLY_GET = 0 * OUTCOMES,
    TALLY_TOUCH = 1 * OUTCOMES,
    TALLY_SET = 2 * OUTCOMES,
    TALLY_CAS = 3 * OUTCOMES,
    TALLY_DELETE = 4 * OUTCOMES,
    TALLY_INCR = 5 * OUTCOMES,
    TALLY_DECR = 6 * OUTCOMES,
    TALLY_INSPECT = 7 * OUTCOMES, /* me, which is no get. */
    TALLY_META = 8 * OUTCOMES,
    TALLY_FLUSH,
    TALLY_TOO_LARGE,
    TALLY_NO_MEMORY,
    TALLY_AUTH,
    TALLY_AUTH_FAILED,
    TALLY_STATEMENT,
    TALLY_STATEMENT_FAILED,
    TALLY_COMMIT,
    TALLY_CONFLICT,
    TALLY_NOREPLY_REFUSED,
    TALLIES,
};

struct service {
    struct service_options options;
    pthread_mutex_t lock; /* Guards the rest. */
    struct desk *desks;
    uint64_t tallies_at_reset[TALLIES];
};

/* A request that is waiting its turn, and where the session stands once it is done. */
struct lookahead {
    struct request request;
    const char *end;
    struct framing framing;
};

struct desk {
    struct service *service;
    struct caller *caller;
    struct desk *next;
    uint64_t hash_seed;
    uint64_t requests;
    _Atomic uint64_t tallies[TALLIES]; /* Written by the desk's thread only. */

    struct session *transacting; /* The sessions that have a transaction. */
    struct buffer spare_product; /* Saves most jobs an allocation. */
    struct memory_usage usage;   /* For stats. */
    uint64_t usage_at;
    size_t awaited_count; /* From session_prefetch, to be loaded together. */
    struct address awaited[LOOKAHEAD_MAX];
    struct lookahead lookahead[LOOKAHEAD_MAX];
    char decoded[2 * KEY_LINE_SIZE_MAX];
};

struct session {
    struct desk *desk;
    const char *peer;
    struct buffer *output; /* During a run. */
    struct framing framing;
    bool has_spoken;
    bool authenticated;
    uint32_t active_at;

    struct job *job; /* Of the request at the front of the input. */
    struct buffer product;
    struct transaction *transaction;
    struct session *prev, *next; /* In desk->transacting. */
    struct lost_write *lost_writes;
};

static inline void desk_count(struct desk *desk, unsigned tally)
{
    uint64_t count = atomic_load_explicit(&desk->tallies[tally], memory_order_relaxed);
    atomic_store_explicit(&desk->tallies[tally], count + 1, memory_order_relaxed);
}

/* Tells the operator something about this client. Users' text must have gone through refuse(). */
__attribute__((format(printf, 2, 3))) void session_report(const struct session *session,
                                                          const char *format, ...);
