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

/* A counter's CAS value follows from its total alone, so it needs no storage and survives a
 * restart. Never 0. */
uint64_t counter_version(int64_t total);

/* The signed amount of a VERB_ADD_TO, or a refusal. */
enum status counter_delta(const struct operation *operation, int64_t *delta, struct error *error);
/* Refuses a change that would take the counter `name` outside 64 signed bits. */
enum status counter_refuse_overflow(struct slice name, struct error *error);

/* Changes `state` as the operation asks, if that ends in STATUS_OK. */
enum status counter_operate(struct counter_state *state, const struct operation *operation,
                            struct error *error);
/* Lends the receiver the view of an operation that led from `before` to `after`. */
void counter_show(struct counter_state before, struct counter_state after,
                  struct receiver *receiver);
