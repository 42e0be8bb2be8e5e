#include "core/query/shortcut.h"

enum { TYPICAL_PAGE_ROWS = 16 };

/* The entities that meet one filter's inequalities, in its property's order. NULL if no index has
 * them. */
static struct plan *plan_range(struct scope *scope, struct slice kind, const struct filter *filter)
{
    struct arena *arena = &scope->arena;
    struct branch *branch = ARENA_NEW(arena, struct branch, 1);
    struct filter *only = ARENA_PUSH(arena, branch->filters, branch->filter_count);
    *only = *filter;
    only->equal_count = 0;
    branch->key = FILTER_OPEN(KEY_PROPERTY);
    branch->lead = filter->property;

    struct question question = {.kind = kind, .branches = {.items = branch, .count = 1}};
    question.order = order_for(arena, &(struct select){0}, &question.branches);
    return plan_exact(scope, &question);
}

/* A zigzag merge gives no more rows than its shortest walk has. */
static size_t rows_at_most(struct stream *stream)
{
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < stream->walk_count; i++) {
        size_t size = walk_size(&stream->walks[i]);
        if (size < least) least = size;
    }
    return least;
}

void shortcut_take(struct scope *scope, struct plan *plan)
{
    if (plan->merge.stream_count != 1 || !plan->merge.streams->unchecked) return;
    const struct branch *branch = plan->placements->branch;
    size_t walked = rows_at_most(plan->merge.streams), best = walked;
    for (size_t i = 0; i < branch->filter_count; i++) {
        const struct filter *filter = &branch->filters[i];
        struct plan *range = filter->ranged ? plan_range(scope, plan->kind, filter) : NULL;
        size_t size = range ? rows_at_most(range->merge.streams) : SIZE_MAX;
        /* Filtering finds a match in every walked / size rows. */
        if (size >= best || (size && size > TYPICAL_PAGE_ROWS * walked / size)) continue;
        best = size;
        plan->merge = range->merge;
        plan->method = METHOD_SORT;
    }
}
