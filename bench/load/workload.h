/* What to ask and what to accept in reply. Knows no sockets and no clock.
 *
 * Errors: bad options and wrong replies end the program. */
#pragma once

#include "bench/load/keys.h"
#include "bench/load/protocol.h"
#include "bench/load/template.h"

enum { WORKLOAD_ACTIONS_MAX = 64, WORKLOAD_VALUE_SIZES = 1024, CALL_KEYS_REMEMBERED = 2 };

/* A compiled command. */
struct action {
    const struct command *command;
    struct pattern request, payload;
    const struct action *on_hit, *on_miss;
    unsigned keys;
    uint64_t weight;
};

/* One operation in progress. It may take several round trips. */
struct call {
    const struct action *action; /* NULL when it is over. */
    uint64_t *ids;               /* The owner's, with room for `keys_max`. */
    unsigned awaited;            /* Replies. */
    unsigned matched;            /* Keys that values so far have accounted for. */
    unsigned found;
    bool missed, refused;
    uint64_t versions[CALL_KEYS_REMEMBERED], balances[CALL_KEYS_REMEMBERED];
    uint64_t started_ns; /* For the owner. */
};

struct tally {
    uint64_t operations, hits, misses, refusals, conflicts;
    uint64_t payload_bytes; /* Sent. */
};

struct workload {
    const struct options *options;
    const struct protocol *protocol;
    struct action actions[WORKLOAD_ACTIONS_MAX]; /* As in the protocol's table. */
    const struct action *mix[WORKLOAD_ACTIONS_MAX];
    uint64_t weights;
    unsigned keys_max;
    struct keys keys;
    uint64_t random;
    char *letters; /* Every item's value is a run of these. */
    uint32_t value_sizes[WORKLOAD_VALUE_SIZES];
    struct buffer payload;
    struct tally tally;
};

struct workload *workload_new(const struct options *options);
void workload_free(struct workload *workload);

/* Chooses a command and its keys. */
void workload_begin(struct workload *workload, struct call *call);
/* Appends the request of the call's current step. */
void workload_ask(struct workload *workload, struct call *call, struct buffer *output);
/* Consumes whole replies. True once the step has all of its own; `action` is then the next step. */
bool workload_hear(struct workload *workload, struct call *call, struct slice *input);
/* Appends a typical reply to the call. */
void workload_answer(struct workload *workload, const struct call *call, struct buffer *output);
