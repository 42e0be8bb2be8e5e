/* Answers a query for one entity, from its fields: what the indexes alone cannot tell.
 *
 * Errors: through the arena. */
#pragma once

#include "core/query/order.h"

struct subject {
    struct slice short_key;
    const struct fields *fields;
};

struct position {
    struct slice bytes;
    uint64_t doubles; /* A bit for each column that was written as one. */
};

struct matcher {
    struct arena *arena;
    const struct order *order;
    const struct placement *placements;
    size_t placement_count;
    struct buffer *built, *trial, *best;
};

bool branch_matches(const struct branch *branch, const struct subject *subject);

/* Sets the buffers. */
void matcher_init(struct matcher *matcher);

/* The first position that any branch gives to the subject's row, or empty bytes. Of `values`, one
 * for each column, the projected ones say which row is meant; NULL if there are none. Valid until
 * the next call. */
struct position matcher_earliest(struct matcher *matcher, const struct subject *subject,
                                 const struct slice *values);

/* Is lent a position. False if it wants none that lie further on. */
typedef bool position_visit_fn(void *context, struct position position);
/* Visits the subject's rows that lie past `floor`, each at its earliest position, some twice. */
void matcher_each_row(struct matcher *matcher, const struct subject *subject, struct bound floor,
                      position_visit_fn *visit, void *context);
