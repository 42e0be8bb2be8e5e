#include "core/query/plan.h"

#include "core/base/hash.h"
#include "core/query/advice.h"
#include "core/query/shortcut.h"

struct planner {
    struct scope *scope;
    struct arena *arena;
    const struct question *question;
    const struct kind *kind; /* NULL if the namespace has none such. */
    bool scans;              /* Filters that no index serves are left to the entities. */
    struct route *stuck;     /* The branch that could not be served. */
};

/* One branch while its indexes are chosen. */
struct route {
    struct stream *stream;
    const struct branch *branch;
    struct index_column *sorts; /* The columns before the key that are not constant. */
    size_t sort_count;
    uint64_t descending;       /* A bit for each of them, and then one for the key. */
    const struct range *range; /* Of the first of these, or NULL. */
    size_t *served;            /* For each filter, how many of its equalities the walks meet. */
    bool needs_ancestor;
};

static bool is_sorted_on(const struct route *route, struct slice property)
{
    for (size_t i = 0; i < route->sort_count; i++)
        if (slice_equal(route->sorts[i].property, property)) return true;
    return false;
}

/* An index has a property once, so it cannot both fix one and range over it. */
static bool can_fix(const struct route *route, const struct filter *filter)
{
    return filter && filter->equal_count && !is_sorted_on(route, filter->property);
}

static size_t *served_of(const struct route *route, const struct filter *filter)
{
    return &route->served[filter - route->branch->filters];
}

static bool is_unserved(const struct route *route, const struct filter *filter)
{
    return can_fix(route, filter) && *served_of(route, filter) < filter->equal_count;
}

static bool is_single_valued(const struct kind *kind, struct slice name)
{
    const struct property *property = kind_property(kind, name);
    return kind && (!property || !property->multi_valued);
}

/* In `age = 30 AND age > 18` only an array could meet the two with different values. */
static const struct range *range_to_walk(struct planner *planner, const struct stream *stream)
{
    const struct slot *slot = &stream->placement.slots[stream->first_column];
    const struct filter *filter = branch_filter(stream->placement.branch, slot->property);
    if (!filter || !filter->equal_count || !is_single_valued(planner->kind, slot->property))
        return slot->range;
    struct range *only = ARENA_NEW(planner->arena, struct range, 1);
    only->low = filter->equals->bytes;
    only->high = bytes_after(planner->arena, only->low);
    return only;
}

static struct route *route_new(struct planner *planner, const struct order *order,
                               struct stream *stream)
{
    struct arena *arena = planner->arena;
    const struct branch *branch = stream->placement.branch;
    struct route *route = ARENA_NEW(arena, struct route, 1);
    route->stream = stream;
    route->branch = branch;
    route->sorts = ARENA_NEW(arena, struct index_column, order->key);
    route->served = ARENA_NEW(arena, size_t, branch->filter_count);
    for (size_t i = 0; i <= order->key; i++) {
        const struct slot *slot = &stream->placement.slots[i];
        stream->has_constants |= slot->constant.size > 0;
        if (slot->constant.size) continue;

        bool first = route->sort_count == 0, descending = order->columns[i].descending;
        bool ranged = i == order->key ? branch->key.ranged : slot->range != NULL;
        if (first) stream->first_column = i;
        if (ranged && (!first || slot->range->exclusions)) stream->checked |= UINT64_C(1) << i;
        route->descending |= (uint64_t)descending << route->sort_count;
        if (i < order->key)
            route->sorts[route->sort_count++] = (struct index_column){slot->property, descending};
    }
    route->range = range_to_walk(planner, stream);
    /* In key order a subtree is a range of any index. */
    route->needs_ancestor = branch->ancestor.size && route->sort_count;
    return route;
}

/* Adds a walk that fixes the shape's leading columns to the equalities that are not yet served. */
static void add_walk(struct planner *planner, struct route *route, const struct index_shape *shape,
                     const struct index *index)
{
    struct arena *arena = planner->arena;
    if (shape->ancestor) {
        value_append_key(&arena->scratch, route->branch->ancestor);
        route->needs_ancestor = false;
    }
    for (size_t i = 0; i + route->sort_count < shape->column_count; i++) {
        const struct filter *filter = branch_filter(route->branch, shape->columns[i].property);
        size_t *served = served_of(route, filter);
        *served += *served < filter->equal_count;
        bytes_append(&arena->scratch, filter->equals[*served - 1].bytes,
                     shape->columns[i].descending);
    }
    struct slice prefix = arena_keep_scratch(arena);

    struct stream *stream = route->stream;
    struct walk *walk = ARENA_PUSH(arena, stream->walks, stream->walk_count);
    walk->shape = shape;
    walk->list = index ? index->rows : NULL;
    walk->prefix = prefix;
    walk->piece_count = route->sort_count + 1;
    walk->descending = route->descending;
    walk_init(walk, planner->scope, route->range);
}

/* How much of what is left a declared index would serve. 0 if it does not fit. */
static size_t gain_of(const struct route *route, const struct index *index)
{
    const struct index_shape *shape = &index->shape;
    if (!index->ready || shape->column_count < route->sort_count) return 0;
    if (shape->ancestor && !route->branch->ancestor.size) return 0;

    size_t fixed = shape->column_count - route->sort_count;
    size_t gain = (route->stream->walk_count == 0) + (shape->ancestor && route->needs_ancestor);
    for (size_t i = 0; i < route->sort_count; i++)
        if (!slice_equal(shape->columns[fixed + i].property, route->sorts[i].property)) return 0;
    for (size_t i = 0; i < fixed; i++) {
        const struct filter *filter = branch_filter(route->branch, shape->columns[i].property);
        if (!can_fix(route, filter)) return 0;
        gain += is_unserved(route, filter);
    }
    return gain;
}

static void add_declared_walks(struct planner *planner, struct route *route)
{
    while (planner->kind) {
        const struct index *best = NULL;
        size_t best_gain = 0;
        for (const struct index *index = planner->kind->indexes; index; index = index->next) {
            size_t gain = gain_of(route, index);
            if (gain <= best_gain) continue;
            best = index;
            best_gain = gain;
        }
        if (!best) return;
        add_walk(planner, route, &best->shape, best);
    }
}

const struct kind *plan_kind(const struct scope *scope, struct slice name)
{
    return name.size ? namespace_kind(scope->namespace, name) : NULL;
}

bool plan_find_built_in(const struct question *question, const struct kind *kind, struct slice name,
                        const struct index **index)
{
    const struct property *property = kind_property(kind, name);
    *index = property ? property->index : NULL;
    if (property) return *index && (*index)->ready;
    return kind ? kind_indexes(kind, name) : question->kind.size > 0;
}

static bool is_excluded(const struct planner *planner, struct slice name)
{
    const struct index *index;
    return !plan_find_built_in(planner->question, planner->kind, name, &index);
}

/* The shape of a built-in index that does not exist yet: a transaction must still watch it. */
static const struct index_shape *shape_to_be(struct planner *planner, struct slice property)
{
    struct index_column *column = ARENA_NEW(planner->arena, struct index_column, 1);
    struct index_shape *shape = ARENA_NEW(planner->arena, struct index_shape, 1);
    column->property = property;
    *shape = (struct index_shape){planner->question->kind, false, property.size > 0, column};
    return shape;
}

static bool add_built_in_walk(struct planner *planner, struct route *route, struct slice property)
{
    const struct index *index;
    if (!plan_find_built_in(planner->question, planner->kind, property, &index)) return false;
    add_walk(planner, route, index ? &index->shape : shape_to_be(planner, property), index);
    return true;
}

static void add_key_walk(struct planner *planner, struct route *route)
{
    const struct index *index = planner->kind ? planner->kind->keys : NULL;
    if (!planner->question->kind.size) index = namespace_keys(planner->scope->namespace);
    add_walk(planner, route, index ? &index->shape : shape_to_be(planner, SLICE("")), index);
}

/* Serves a filter's remaining equalities by built-in indexes, or leaves it to the entities. */
static bool serve_filter(struct planner *planner, struct route *route, const struct filter *filter)
{
    while (is_unserved(route, filter))
        if (route->sort_count || !add_built_in_walk(planner, route, filter->property)) break;
    bool unserved = is_unserved(route, filter);
    bool rest = is_sorted_on(route, filter->property) ? filter->equal_count > 0 : filter->ranged;
    route->stream->unchecked |= unserved || rest;
    return planner->scans || !(unserved || (rest && is_excluded(planner, filter->property)));
}

static bool serve(struct planner *planner, struct route *route)
{
    add_declared_walks(planner, route);
    for (size_t i = 0; i < route->branch->filter_count; i++)
        if (!serve_filter(planner, route, &route->branch->filters[i])) return false;
    if (route->needs_ancestor) return false;
    if (route->stream->walk_count) return true;
    if (route->sort_count)
        return route->sort_count == 1 && add_built_in_walk(planner, route, route->sorts->property);
    add_key_walk(planner, route);
    return true;
}

/* Whether an entity's values in a column, or the branch that it matches, can move its row. */
static bool may_repeat(const struct planner *planner, const struct plan *plan, size_t index)
{
    const struct column *column = &plan->order.columns[index];
    if (!column->property.size) return true;
    bool constant = false;
    for (size_t i = 0; i < plan->merge.stream_count; i++)
        constant |= plan->placements[i].slots[index].constant.size > 0;

    const struct property *property = kind_property(planner->kind, column->property);
    if (!property) return false;
    /* Nor does a constant say whether the entity wrote it as a double. */
    if (column->projected) return constant && property->types[VALUE_DOUBLE];
    return property->multi_valued > 0;
}

/* NULL if a branch cannot be read in that order. */
static struct plan *plan_in(struct planner *planner, struct order order, bool sorts)
{
    static struct column key_column = {{"__key__", sizeof "__key__" - 1}, false, false};
    static const struct order key_order = {.columns = &key_column, .count = 1};

    struct arena *arena = planner->arena;
    const struct branches *branches = &planner->question->branches;
    struct plan *plan = ARENA_NEW(arena, struct plan, 1);
    plan->kind = planner->question->kind;
    plan->order = order;
    plan->placements = ARENA_NEW(arena, struct placement, branches->count);
    plan->method = sorts                         ? METHOD_SORT
                   : order.key + 1 < order.count ? METHOD_EXPAND
                                                 : METHOD_STREAM;
    plan->scans = planner->scans;
    plan->merge.scope = planner->scope;
    plan->merge.order = sorts ? &key_order : &plan->order;
    plan->merge.streams = ARENA_NEW(arena, struct stream, branches->count);
    plan->merge.stream_count = branches->count;

    for (size_t i = 0; i < branches->count; i++) {
        struct stream *stream = &plan->merge.streams[i];
        plan->term_count += branches->items[i].term_count;
        stream->placement = plan->placements[i] = order_place(arena, &order, &branches->items[i]);
        if (sorts) stream->placement = order_place(arena, &key_order, &branches->items[i]);
        struct route *route = route_new(planner, plan->merge.order, stream);
        if (serve(planner, route)) continue;
        if (!planner->stuck) planner->stuck = route;
        return NULL;
    }
    for (size_t i = 0; i < order.key; i++) plan->repeats |= may_repeat(planner, plan, i);
    return plan;
}

static struct plan *plan_by_indexes(struct planner *planner)
{
    const struct order *order = &planner->question->order;
    struct plan *plan = plan_in(planner, *order, false);
    const struct index *index = planner->kind ? planner->kind->indexes : NULL;
    for (; index && !plan; index = index->next) {
        struct order arranged;
        if (order_as_in(planner->arena, order, &index->shape, &arranged))
            plan = plan_in(planner, arranged, false);
    }
    return plan;
}

static struct plan *plan_by_scan(struct planner *planner)
{
    struct order order = planner->question->order;
    if (planner->question->any_order) order = order_by_key_first(planner->arena, &order);
    planner->scans = true;
    return plan_in(planner, order, order.key > 0);
}

static void advise_on_filters(struct planner *planner, const struct branch *branch)
{
    for (size_t i = 0; i < branch->filter_count; i++)
        advise_inclusion(planner->scope, planner->question, branch->filters[i].property);
}

/* For the columns from `first` on, which no index gives. */
static void advise_on_columns(struct planner *planner, const struct order *order, size_t first)
{
    for (size_t i = first; i < order->count; i++)
        advise_inclusion(planner->scope, planner->question, order->columns[i].property);
}

static void advise_on_route(struct planner *planner, const struct route *route)
{
    struct index_column *columns = NULL;
    size_t count = 0;
    advise_on_filters(planner, route->branch);
    for (size_t i = 0; i < route->branch->filter_count; i++) {
        const struct filter *filter = &route->branch->filters[i];
        if (can_fix(route, filter))
            ARENA_PUSH(planner->arena, columns, count)->property = filter->property;
    }
    for (size_t i = 0; i < route->sort_count; i++) {
        advise_inclusion(planner->scope, planner->question, route->sorts[i].property);
        *ARENA_PUSH(planner->arena, columns, count) = route->sorts[i];
    }
    struct index_shape shape = {planner->question->kind, route->branch->ancestor.size > 0, count,
                                columns};
    advise_index(planner->scope, planner->question, &shape);
}

static struct planner planner_for(struct scope *scope, const struct question *question)
{
    return (struct planner){scope, &scope->arena, question, plan_kind(scope, question->kind),
                            false, NULL};
}

/* Then reading them all costs no more than the result does. */
static bool names_its_keys(const struct branches *branches)
{
    for (size_t i = 0; i < branches->count; i++)
        if (!branches->items[i].one_key) return false;
    return true;
}

static struct plan *plan_by_keys(struct planner *planner)
{
    const struct question *question = planner->question;
    for (size_t i = 0; i < question->branches.count; i++)
        advise_on_filters(planner, &question->branches.items[i]);
    advise_on_columns(planner, &question->order, 0);
    struct plan *plan = plan_by_scan(planner);
    plan->scans = false;
    return plan;
}

struct plan *plan_make(struct scope *scope, const struct question *question)
{
    struct planner planner = planner_for(scope, question);
    if (names_its_keys(&question->branches)) return plan_by_keys(&planner);
    struct plan *plan = plan_by_indexes(&planner);
    if (plan) {
        advise_on_columns(&planner, &plan->order, plan->order.key + 1);
        shortcut_take(scope, plan);
        return plan;
    }
    advise_on_route(&planner, planner.stuck);
    return plan_by_scan(&planner);
}

/* Whether its walks hold nothing to filter out but the values that != and NOT IN name. */
static bool is_exact(const struct stream *stream)
{
    return !stream->unchecked && stream->checked >> stream->first_column <= 1;
}

struct plan *plan_exact(struct scope *scope, const struct question *question)
{
    struct planner planner = planner_for(scope, question);
    struct plan *plan = plan_by_indexes(&planner);
    if (!plan || plan->method != METHOD_STREAM) return NULL;
    for (size_t i = 0; i < plan->merge.stream_count; i++)
        if (!is_exact(&plan->merge.streams[i])) return NULL;
    return plan;
}

/* Whether every branch has an equality on a property that no entity has two values for. */
static bool tells_branches_apart(const struct plan *plan, const struct kind *kind,
                                 struct slice property)
{
    for (size_t i = 0; i < plan->merge.stream_count; i++) {
        const struct filter *filter = branch_filter(plan->placements[i].branch, property);
        if (!filter || !filter->equal_count) return false;
    }
    return is_single_valued(kind, property);
}

/* True if no two branches ask for the same values of all such properties. */
static bool branches_are_disjoint(struct scope *scope, const struct plan *plan)
{
    size_t count = plan->merge.stream_count;
    if (count < 2) return true;
    const struct kind *kind = plan_kind(scope, plan->kind);
    const struct branch *first = plan->placements->branch;
    struct value *sums = ARENA_NEW(&scope->arena, struct value, count);
    uint64_t *hashes = ARENA_NEW(&scope->arena, uint64_t, count);
    for (size_t f = 0; f < first->filter_count; f++) {
        struct slice property = first->filters[f].property;
        if (!tells_branches_apart(plan, kind, property)) continue;
        for (size_t i = 0; i < count; i++)
            hashes[i] = hash_bytes(
                branch_filter(plan->placements[i].branch, property)->equals->bytes, hashes[i]);
    }
    for (size_t i = 0; i < count; i++)
        sums[i].bytes = (struct slice){(const char *)&hashes[i], sizeof *hashes};
    return values_sort_distinct(sums, count) == count;
}

bool plan_has_rank(struct scope *scope, const struct plan *plan)
{
    if (plan->method != METHOD_STREAM || plan->repeats || plan->order.distinct) return false;
    for (size_t i = 0; i < plan->merge.stream_count; i++) {
        const struct stream *stream = &plan->merge.streams[i];
        if (stream->walk_count > 1 || !is_exact(stream)) return false;
    }
    return branches_are_disjoint(scope, plan);
}
