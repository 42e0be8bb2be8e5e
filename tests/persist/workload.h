/* Random requests against a real store, and a model of every state that they took it through.
 *
 * A check that fails puts its reason in `fault`, and the first one stays. */
#pragma once

#include "core/job.h"
#include "core/store.h"
#include "tests/support/rng.h"

enum {
    ITEM_KEYS = 6,
    ENTITY_KEYS = 5,
    COUNTER_KEYS = 2,
    KEY_COUNT = ITEM_KEYS + ENTITY_KEYS + COUNTER_KEYS,
    REQUESTS_MAX = 400,
    EPOCH = 1000000000,
};

struct state {
    uint32_t values[KEY_COUNT]; /* 0 if absent. */
    uint32_t expires[KEY_COUNT];
    uint32_t clock;
    uint32_t has_namespace; /* That of the last key. Not a bool, so that there is no padding. */
};

/* What a client is told once the log has settled up to `position`. */
struct reply {
    uint64_t position;
    unsigned state; /* It would be a lie in any earlier one. */
    uint64_t versions[2];
    uint64_t sent_at;
};

struct workload {
    struct rng *rng;
    struct caller *caller;
    struct job *index_job;
    bool index_wanted;
    uint32_t last_value;
    uint64_t versions_told[2]; /* The highest of items and of entities, in any earlier life. */
    uint64_t refused;          /* Writes, for a slow or full disk. */

    struct state states[2 * REQUESTS_MAX + 1];
    unsigned state_count;
    struct reply replies[REQUESTS_MAX];
    unsigned reply_count;
    unsigned replies_sent;

    char fault[1200];
};

/* Its history is one empty state. */
void workload_init(struct workload *workload, struct rng *rng);
__attribute__((format(printf, 2, 3))) void workload_fail(struct workload *workload,
                                                         const char *format, ...);

/* Joins with a clock that has been set back as far as it goes. */
void workload_join(struct workload *workload, struct store *store);
void workload_leave(struct workload *workload);
/* One turn with one request. Does nothing once the history is full. */
void workload_request(struct workload *workload);
/* Sends the replies that have settled, in order. */
void workload_reply(struct workload *workload, uint64_t settled, uint64_t now);
/* The earliest state that agrees with all replies sent by `time`. */
unsigned workload_told(const struct workload *workload, uint64_t time);

/* Reads the whole store, and checks its indexes against its entities. */
struct state workload_observe(struct workload *workload);
/* The last state from `first` on that looks like `seen`, or -1. */
int workload_match(const struct workload *workload, const struct state *seen, unsigned first,
                   bool without_items);
/* Forgets all history before `seen`. */
void workload_rebase(struct workload *workload, const struct state *seen);
