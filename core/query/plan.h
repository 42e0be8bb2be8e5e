/* Chooses the indexes that answer a query.
 *
 * Locking: the namespace's lock or pin, for as long as the plan is used.
 * Ownership and errors: the scope's arena. */
#pragma once

#include "core/query/merge.h"

/* A query, apart from its paging. */
struct question {
    struct slice kind; /* Empty: all kinds. */
    struct branches branches;
    struct order order;
    bool allow_scan;
    bool any_order;
};

enum method {
    METHOD_STREAM, /* The merge gives the rows. */
    METHOD_EXPAND, /* It gives them up to the key, and each entity has the columns that follow. */
    METHOD_SORT,   /* It gives entities in another order, whose rows are then sorted. */
};

struct plan {
    struct slice kind;
    struct order order;
    struct placement *placements; /* Of each branch, in that order. */
    size_t term_count;            /* What it takes to match an entity against them all. */
    enum method method;
    struct merge merge;
    bool repeats; /* The merge may give one row at several positions. */
    bool scans;   /* No index serves the query. */
};

/* NULL if the namespace has none such, or `name` is empty. */
const struct kind *plan_kind(const struct scope *scope, struct slice name);
/* Finds a property's built-in index, which is NULL while nobody has the property. False if it is
 * excluded, or still being filled. `kind` is the question's. */
bool plan_find_built_in(const struct question *question, const struct kind *kind, struct slice name,
                        const struct index **index);

/* Refuses with ERROR_NEEDS_INDEX and the statement that would help. */
struct plan *plan_make(struct scope *scope, const struct question *question);
/* NULL unless index ranges hold exactly the rows, with nothing left to filter. */
struct plan *plan_exact(struct scope *scope, const struct question *question);

/* Whether the rows are whole index ranges that share none, and so can be counted and skipped by
 * rank. */
bool plan_has_rank(struct scope *scope, const struct plan *plan);
