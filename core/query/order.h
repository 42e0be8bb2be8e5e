/* The order of a result. Each row has a position: its value in each column, the short key among
 * them, inverted where the column descends. Rows sort as the bytes of their positions do, and a
 * cursor is a position.
 *
 * Ownership and errors: the arena's. */
#pragma once

#include "core/query/branch.h"

enum { ORDER_COLUMNS_MAX = 64 }; /* A mask has a bit for each. */

struct column {
    /* Empty when branches have their first inequality on different properties and nothing else
     * asks for an order. Each branch then sorts by its own. */
    struct slice property;
    bool descending;
    bool projected; /* Each value makes a row. Otherwise only the first one counts. */
};

struct order {
    struct column *columns;
    size_t count;
    size_t key;      /* The key's column. Only projected ones follow it. */
    size_t distinct; /* How many leading columns DISTINCT applies to. */
    size_t sorted;   /* How many leading columns the query has put in order. */
    bool projects;
};

/* What one branch puts in one column. */
struct slot {
    struct slice property;     /* Empty if the branch has none for the column. */
    struct slice constant;     /* The value, if the branch allows only one. */
    const struct range *range; /* Or NULL, for any. */
};

/* A branch, and a slot for each column. */
struct placement {
    const struct branch *branch;
    struct slot *slots;
};

struct order order_for(struct arena *arena, const struct select *select,
                       const struct branches *branches);
/* The same columns, for a reader to whom any order will do. */
struct order order_by_key_first(struct arena *arena, const struct order *order);
/* The same columns, with the unsorted ones as they end `shape`. False if they do not. */
bool order_as_in(struct arena *arena, const struct order *order, const struct index_shape *shape,
                 struct order *arranged);
/* `count` if there is none. */
size_t order_find(const struct order *order, struct slice property);
bool order_projects(const struct order *order, struct slice property);

struct placement order_place(struct arena *arena, const struct order *order,
                             const struct branch *branch);

/* Splits an untrusted position, or its start, into values that are not inverted. They lie in
 * `plain`, at the same offsets. Returns how many are whole. */
size_t order_decode(struct arena *arena, const struct order *order, struct slice position,
                    struct buffer *plain, struct slice values[ORDER_COLUMNS_MAX]);
