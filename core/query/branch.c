#include "core/query/branch.h"

#include <stdlib.h>

#include "core/base/hash.h"
#include "core/entity/key.h"

/* A bound condition. An IN has become an OR. */
struct node {
    struct term term;
    struct node *children;
    size_t child_count;
    size_t branches; /* How many it expands to, */
    size_t terms;    /* how many comparisons they hold in all, */
    size_t bytes;    /* and how much of their values is copied into the branches. */
};

struct binder {
    struct arena *arena;
    struct slice kind;
    const struct json_node *bindings;
    uint64_t fingerprint;
    size_t bytes; /* Of all values so far. A binding may be used many times. */
};

static int compare_values(const void *a, const void *b)
{
    return slice_compare(((const struct value *)a)->bytes, ((const struct value *)b)->bytes);
}

size_t values_sort_distinct(struct value *values, size_t count)
{
    if (count < 2) return count;
    qsort(values, count, sizeof *values, compare_values);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (compare_values(&values[kept - 1], &values[i])) values[kept++] = values[i];
    return kept;
}

static void check_size(struct arena *arena, const struct node *node)
{
    if (node->branches > BRANCHES_MAX)
        arena_refuse(arena, ERROR_TOO_LARGE,
                     "OR and IN expand to more than %d alternatives: split the query",
                     BRANCHES_MAX);
    if (node->terms > TERMS_MAX)
        arena_refuse(arena, ERROR_TOO_LARGE,
                     "OR and IN expand to more than %d comparisons: split the query", TERMS_MAX);
    if (node->bytes > OPERAND_BYTES_MAX)
        arena_refuse(arena, ERROR_TOO_LARGE,
                     "with OR and IN expanded, the values take more than %d MiB: split the query",
                     OPERAND_BYTES_MAX >> 20);
}

static struct value bind_value(struct binder *binder, struct term *term, struct operand literal)
{
    binder->fingerprint = hash_bytes(literal.value.bytes, binder->fingerprint);
    if (!slice_equal(term->property, KEY_PROPERTY)) return literal.value;
    term->key = operand_key(binder->arena, &literal);
    key_shorten(&binder->arena->scratch, binder->kind, term->key);
    return (struct value){arena_keep_scratch(binder->arena), VALUE_KEY};
}

static void bind_values(struct binder *binder, const struct condition *condition, struct term *term)
{
    struct arena *arena = binder->arena;
    const struct operand *operands = condition->operands;
    const struct json_node *list =
        condition->bound_list ? operand_lookup(arena, binder->bindings, operands) : NULL;
    if (list && list->type != VALUE_ARRAY)
        arena_refuse(arena, ERROR_BAD_GQL, "@%.*s follows IN, so bind it to an array",
                     SLICE_PRINTF(operands->binding));

    term->value_count = list ? list->count : condition->operand_count;
    if (term->type == CONDITION_EQUAL)
        check_size(arena, &(struct node){.branches = term->value_count});
    term->values = ARENA_NEW(arena, struct value, term->value_count);
    for (size_t i = 0; i < term->value_count; i++) {
        struct operand literal = list ? operand_from_json(arena, &list->items[i], operands->binding)
                                      : operand_bind(arena, binder->bindings, &operands[i]);
        binder->bytes += sizeof *term->values + literal.value.bytes.size;
        check_size(arena, &(struct node){.bytes = binder->bytes});
        term->values[i] = bind_value(binder, term, literal);
    }
    term->value_count = values_sort_distinct(term->values, term->value_count);
}

static void bind_comparison(struct binder *binder, const struct condition *condition,
                            struct node *node)
{
    bind_values(binder, condition, &node->term);
    node->branches = node->terms = 1;
    if (node->term.type == CONDITION_NOT_EQUAL) return; /* The branches share its values. */
    for (size_t i = 0; i < node->term.value_count; i++)
        node->bytes += node->term.values[i].bytes.size;
    if (node->term.type != CONDITION_EQUAL || node->term.value_count == 1) return;

    node->branches = node->terms = node->child_count = node->term.value_count;
    node->children = ARENA_NEW(binder->arena, struct node, node->child_count);
    for (size_t i = 0; i < node->child_count; i++) {
        struct term equality = {
            CONDITION_EQUAL, condition->property, &node->term.values[i], 1, {0}, true};
        node->children[i] = (struct node){.term = equality, .branches = 1, .terms = 1};
    }
    node->term.type = CONDITION_OR;
}

static void bind_condition(struct binder *binder, const struct condition *condition,
                           struct node *node)
{
    node->term = (struct term){
        .type = condition->type, .property = condition->property, .listed = condition->listed};
    binder->fingerprint = hash_bytes(condition->property, binder->fingerprint + condition->type);
    if (!condition->children) {
        bind_comparison(binder, condition, node);
        return;
    }
    for (const struct condition *part = condition->children; part; part = part->next)
        node->child_count++;
    struct node *child = node->children = ARENA_NEW(binder->arena, struct node, node->child_count);

    bool all = condition->type == CONDITION_AND;
    node->branches = all;
    for (const struct condition *part = condition->children; part; part = part->next, child++) {
        bind_condition(binder, part, child);
        /* AND repeats each side once for every branch of the other. */
        size_t own_copies = all ? child->branches : 1, child_copies = all ? node->branches : 1;
        node->terms = node->terms * own_copies + child->terms * child_copies;
        node->bytes = node->bytes * own_copies + child->bytes * child_copies;
        node->branches = all ? node->branches * child->branches : node->branches + child->branches;
        check_size(binder->arena, node);
    }
    binder->fingerprint = hash_bytes(SLICE(")"), binder->fingerprint);
}

struct filter *branch_filter(const struct branch *branch, struct slice property)
{
    for (size_t i = 0; i < branch->filter_count; i++)
        if (slice_equal(branch->filters[i].property, property)) return &branch->filters[i];
    return NULL;
}

static struct filter *filter_for(struct arena *arena, struct branch *branch, struct slice property)
{
    struct filter *filter = branch_filter(branch, property);
    if (filter) return filter;
    if (branch->filter_count == BRANCH_FILTERS_MAX)
        arena_refuse(arena, ERROR_TOO_LARGE, "AND joins filters on more than %d properties",
                     BRANCH_FILTERS_MAX);
    filter = ARENA_PUSH(arena, branch->filters, branch->filter_count);
    *filter = FILTER_OPEN(property);
    return filter;
}

/* The range of a comparison other than !=. */
static struct range range_of(struct arena *arena, const struct term *term, bool on_key)
{
    struct slice bytes = term->values->bytes;
    struct range range = {.high = PAST_ALL};
    if (!on_key) {
        struct value_span span = value_span(term->values->type);
        const char *ends = arena_copy(arena, (struct slice){(const char *)&span, sizeof span}).data;
        range.low = (struct slice){ends + offsetof(struct value_span, low), 1};
        range.high = (struct slice){ends + offsetof(struct value_span, high), 1};
    }
    switch (term->type) {
    case CONDITION_LESS: range.high = bytes; break;
    case CONDITION_LESS_OR_EQUAL: range.high = bytes_after(arena, bytes); break;
    case CONDITION_GREATER: range.low = bytes_after(arena, bytes); break;
    case CONDITION_GREATER_OR_EQUAL: range.low = bytes; break;
    default: /* Without its terminator, a short key starts all of its subtree. */
        range.low = bytes;
        range.high =
            bytes_after(arena, slice_head(bytes, bytes.size - (term->type == CONDITION_ANCESTOR)));
    }
    return range;
}

static void narrow(struct arena *arena, struct filter *filter, const struct term *term, bool on_key)
{
    if (term->type == CONDITION_NOT_EQUAL) {
        struct exclusion *set = ARENA_NEW(arena, struct exclusion, 1);
        *set = (struct exclusion){term->values, term->value_count, filter->range.exclusions};
        filter->range.exclusions = set;
        return;
    }
    struct range range = range_of(arena, term, on_key);
    if (slice_compare(range.low, filter->range.low) > 0) {
        filter->range.low = range.low;
        filter->low = term;
    }
    if (slice_compare(range.high, filter->range.high) < 0) {
        filter->range.high = range.high;
        filter->high = term;
    }
}

static void add_key_term(struct arena *arena, struct branch *branch, const struct term *term)
{
    narrow(arena, &branch->key, term, true);
    if (term->type == CONDITION_ANCESTOR) {
        branch->key.ranged |= branch->ancestor.size > 0; /* An index holds only one of the two. */
        if (term->key.size > branch->ancestor.size) branch->ancestor = term->key;
        return;
    }
    branch->key.ranged = true;
    if (term->type == CONDITION_EQUAL)
        branch->one_key = true;
    else if (!branch->lead.size)
        branch->lead = KEY_PROPERTY;
}

static void add_term(struct arena *arena, struct branch *branch, const struct term *term)
{
    branch->term_count++;
    if (slice_equal(term->property, KEY_PROPERTY)) {
        add_key_term(arena, branch, term);
        return;
    }
    struct filter *filter = filter_for(arena, branch, term->property);
    if (term->type == CONDITION_EQUAL) {
        *ARENA_PUSH(arena, filter->equals, filter->equal_count) = *term->values;
        filter->listed |= term->listed;
        return;
    }
    narrow(arena, filter, term, false);
    filter->ranged = true;
    if (!branch->lead.size || slice_equal(branch->lead, KEY_PROPERTY))
        branch->lead = term->property;
}

/* Adds the terms of a node's branch with that `number`. */
static void add_node(struct arena *arena, struct branch *branch, const struct node *node,
                     size_t number)
{
    const struct node *child = node->children;
    if (node->term.type == CONDITION_OR) {
        for (; number >= child->branches; child++) number -= child->branches;
        add_node(arena, branch, child, number);
    } else if (node->term.type == CONDITION_AND) {
        for (; child < node->children + node->child_count; number /= child++->branches)
            add_node(arena, branch, child, number % child->branches);
    } else {
        add_term(arena, branch, &node->term);
    }
}

struct branches branches_expand(struct arena *arena, const struct select *select,
                                const struct json_node *bindings)
{
    struct binder binder = {arena, select->kind, bindings, 0, 0};
    struct node *root = ARENA_NEW(arena, struct node, 1);
    root->branches = 1;
    if (select->where) bind_condition(&binder, select->where, root);

    struct branch *branches = ARENA_NEW(arena, struct branch, root->branches);
    for (size_t number = 0, filters = 0; number < root->branches; number++) {
        struct branch *branch = &branches[number];
        branch->key = FILTER_OPEN(KEY_PROPERTY);
        if (select->where) add_node(arena, branch, root, number);
        if ((filters += branch->filter_count) > FILTERS_MAX)
            arena_refuse(arena, ERROR_TOO_LARGE,
                         "OR and IN expand to filters on more than %d properties: split the query",
                         FILTERS_MAX);
        for (size_t i = 0; i < branch->filter_count; i++) {
            struct filter *filter = &branch->filters[i];
            filter->equal_count = values_sort_distinct(filter->equals, filter->equal_count);
        }
    }
    return (struct branches){branches, root->branches, binder.fingerprint};
}
