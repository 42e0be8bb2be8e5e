/* A condition, bound and expanded to an OR of branches, each an AND of filters.
 *
 * Ownership and errors: the arena's. */
#pragma once

#include "core/query/range.h"
#include "core/query/syntax.h"

enum {
    BRANCHES_MAX = 1000,
    BRANCH_FILTERS_MAX = 1000,
    FILTERS_MAX = 20000, /* In all branches. Planning them is not cut into slices. */
    TERMS_MAX = 200000,
    OPERAND_BYTES_MAX = 16 << 20
};

/* One comparison. For __key__, `values` are short keys. */
struct term {
    enum condition_type type;
    struct slice property;
    struct value *values; /* Ascending and distinct. Several only for NOT IN. */
    size_t value_count;
    struct slice key; /* Of an ancestor. */
    bool listed;
};

/* All that one branch asks of one property. */
struct filter {
    struct slice property;
    struct value *equals; /* Ascending and distinct. Each may be met by a value of its own. */
    size_t equal_count;
    bool listed; /* One of them is from an IN. */
    bool ranged; /* It has an inequality. One value must meet them all. */
    struct range range;
    const struct term *low, *high; /* The comparisons that set the range's ends, or NULL. */
};

#define FILTER_OPEN(name) ((struct filter){.property = (name), .range.high = PAST_ALL})

struct branch {
    struct filter *filters;
    size_t filter_count;
    size_t term_count;
    struct filter key;     /* Has no `equals`. Its range takes in the ancestor. */
    struct slice ancestor; /* A key, or empty. */
    bool one_key;
    struct slice lead; /* The first property with an inequality, else __key__ if that has one. */
};

struct branches {
    struct branch *items;
    size_t count;
    uint64_t fingerprint; /* Of the condition and its values. The same in every process. */
};

struct branches branches_expand(struct arena *arena, const struct select *select,
                                const struct json_node *bindings);

/* Drops repeats, and returns how many are left. */
size_t values_sort_distinct(struct value *values, size_t count);

/* NULL if the branch does not mention the property. */
struct filter *branch_filter(const struct branch *branch, struct slice property);
