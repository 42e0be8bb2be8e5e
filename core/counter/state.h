/* What a counter holds, and what an operation makes of it. Pure functions, shared by lone
 * operations and by transactions. */
#pragma once

#include "core/operation.h"

/* All zero is a counter that does not exist. */
struct counter_state {
    int64_t total;
    uint32_t expires;
    bool present;
};

static inline bool counter_state_equal(struct counter_state a, struct counter_state b)
{
    return a.total == b.total && a.expires == b.expires && a.present == b.present;
}

/* 0, -1, 1, -2 become 0, 1, 2, 3, so that small totals of either sign stay small. */
static inline uint64_t counter_fold(int64_t total)
{
    return total < 0 ? ~((uint64_t)total << 1) : (uint64_t)total << 1;
}

static inline int64_t counter_unfold(uint64_t folded)
{
    return (int64_t)(folded & 1 ? ~(folded >> 1) : folded >> 1);
}

/* Whether an operation adds whatever the counter holds, and so need not read it. */
static inline bool counter_only_adds(const struct operation *operation)
{
    return operation->verb == VERB_ADD_TO &&
           !(operation->options & (OPTION_COMPARE | OPTION_NEW_CAS));
}

/* When a counter that a VERB_ADD_TO creates will expire. */
static inline uint32_t counter_first_expiry(const struct operation *operation)
{
    if (operation->options & OPTION_EXPIRES) return operation->expires;
    return operation->options & OPTION_CREATE ? operation->create_expires : EXPIRES_NEVER;
}

/* A counter's CAS value follows from its total alone, so it needs no storage and survives a
 * restart. Never 0, so the least and the greatest total share one. */
uint64_t counter_version(int64_t total);

/* Refuses a name that a key on the wire or in JSON could not hold. */
enum status counter_check_name(struct slice name, struct error *error);
/* Refuses a change that would take the counter `name` outside 64 signed bits. */
enum status counter_refuse_overflow(struct slice name, struct error *error);

/* Changes `state` as the operation asks, if that ends in STATUS_OK. */
enum status counter_operate(struct counter_state *state, const struct operation *operation,
                            struct error *error);
/* Lends the receiver the view of an operation that led from `before` to `after`. */
void counter_show(struct counter_state before, struct counter_state after,
                  struct receiver *receiver);
