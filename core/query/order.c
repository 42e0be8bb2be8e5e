#include "core/query/order.h"

#include "core/entity/key.h"

size_t order_find(const struct order *order, struct slice property)
{
    size_t at = 0;
    while (at < order->count && !slice_equal(order->columns[at].property, property)) at++;
    return at;
}

bool order_projects(const struct order *order, struct slice property)
{
    size_t at = order_find(order, property);
    return at < order->count && order->columns[at].projected;
}

static bool has_key(const struct order *order)
{
    return order_find(order, KEY_PROPERTY) < order->count;
}

/* A second mention of a property adds nothing. */
static struct column *add_column(struct arena *arena, struct order *order, struct slice property,
                                 bool descending)
{
    size_t at = order_find(order, property);
    if (at == ORDER_COLUMNS_MAX)
        arena_refuse(arena, ERROR_TOO_LARGE, "a query sorts and projects up to %d properties",
                     ORDER_COLUMNS_MAX - 1);
    if (at == order->count)
        order->columns[order->count++] = (struct column){property, descending, false};
    return &order->columns[at];
}

static bool names_hold(struct names names, struct slice name)
{
    for (size_t i = 0; i < names.count; i++)
        if (slice_equal(names.items[i], name)) return true;
    return false;
}

/* Whether every row has the same value for the property. */
static bool is_fixed(const struct branches *branches, struct slice property)
{
    const struct filter *filter =
        branches->count == 1 ? branch_filter(branches->items, property) : NULL;
    return filter && !filter->ranged;
}

static void add_sorts(struct arena *arena, struct order *order, const struct select *select,
                      const struct branches *branches)
{
    for (size_t i = 0; i < select->sort_count && !has_key(order); i++) {
        struct index_column sort = select->sorts[i];
        if (!is_fixed(branches, sort.property) || names_hold(select->distinct, sort.property))
            add_column(arena, order, sort.property, sort.descending);
    }
}

/* With no ORDER BY, rows come in the order of the index that the first inequality bounds. */
static void add_lead(struct arena *arena, struct order *order, const struct select *select,
                     const struct branches *branches)
{
    struct slice lead = branches->count ? branches->items[0].lead : SLICE("");
    bool shared = true, on_property = false;
    for (size_t i = 0; i < branches->count; i++) {
        struct slice own = branches->items[i].lead;
        shared &= slice_equal(own, lead);
        on_property |= own.size && !slice_equal(own, KEY_PROPERTY);
    }
    if (shared && lead.size && (!select->distinct.count || names_hold(select->distinct, lead)))
        add_column(arena, order, lead, false);
    else if (on_property && !select->distinct.count && select->shape != SHAPE_PROJECTION)
        add_column(arena, order, SLICE(""), false);
}

static void add_distinct(struct arena *arena, struct order *order, const struct select *select)
{
    for (size_t i = 0; i < select->distinct.count; i++) {
        struct slice property = select->distinct.items[i];
        if (select->shape == SHAPE_PROJECTION && !names_hold(select->projected, property) &&
            !slice_equal(property, KEY_PROPERTY))
            arena_refuse(arena, ERROR_BAD_GQL, "DISTINCT ON names %.*s, so SELECT must too",
                         SLICE_PRINTF(property));
        size_t end = add_column(arena, order, property, false) - order->columns + 1;
        if (end > order->distinct) order->distinct = end;
    }
    for (size_t i = 0; i < order->distinct; i++)
        if (!names_hold(select->distinct, order->columns[i].property))
            arena_refuse(arena, ERROR_BAD_GQL,
                         "ORDER BY must name the DISTINCT properties before %.*s",
                         SLICE_PRINTF(order->columns[i].property));
}

static void add_projected(struct arena *arena, struct order *order, const struct select *select,
                          const struct branches *branches)
{
    for (size_t i = 0; i < select->projected.count; i++) {
        struct slice property = select->projected.items[i];
        if (slice_equal(property, KEY_PROPERTY)) continue; /* Every row has its key. */
        if (is_fixed(branches, property) && !branch_filter(branches->items, property)->listed)
            arena_refuse(arena, ERROR_BAD_GQL,
                         "%.*s has an equality filter, so it cannot be projected: leave it out",
                         SLICE_PRINTF(property));
        struct column *column = add_column(arena, order, property, false);
        if (column->projected)
            arena_refuse(arena, ERROR_BAD_GQL, "%.*s is projected twice", SLICE_PRINTF(property));
        column->projected = order->projects = true;
    }
}

struct order order_for(struct arena *arena, const struct select *select,
                       const struct branches *branches)
{
    size_t named = select->sort_count + select->distinct.count + select->projected.count;
    struct order order = {.columns =
                              ARENA_NEW(arena, struct column, named + 2)}; /* Lead and key. */
    add_sorts(arena, &order, select, branches);
    if (!order.count) add_lead(arena, &order, select, branches);
    order.sorted = order.count;
    add_distinct(arena, &order, select);
    add_projected(arena, &order, select, branches);
    add_column(arena, &order, KEY_PROPERTY, false);
    order.key = order_find(&order, KEY_PROPERTY);
    return order;
}

static struct order copy_order(struct arena *arena, const struct order *order)
{
    struct order copy = *order;
    copy.columns = ARENA_NEW(arena, struct column, order->count);
    memcpy(copy.columns, order->columns, order->count * sizeof *copy.columns);
    return copy;
}

struct order order_by_key_first(struct arena *arena, const struct order *order)
{
    struct order moved = copy_order(arena, order);
    memcpy(moved.columns + 1, order->columns, order->key * sizeof *moved.columns);
    moved.columns[0] = order->columns[order->key];
    moved.key = 0;
    return moved;
}

bool order_as_in(struct arena *arena, const struct order *order, const struct index_shape *shape,
                 struct order *arranged)
{
    if (order->key < order->sorted + 2 || shape->column_count < order->key - order->sorted)
        return false;
    *arranged = copy_order(arena, order);
    uint64_t used = 0;
    for (size_t to = order->sorted; to < order->key; to++) {
        size_t from =
            order_find(order, shape->columns[shape->column_count + to - order->key].property);
        if (from < order->sorted || from >= order->key || (used >> from & 1) ||
            (from < order->distinct) != (to < order->distinct))
            return false;
        used |= UINT64_C(1) << from;
        arranged->columns[to] = order->columns[from];
    }
    return true;
}

static struct slot slot_for(struct arena *arena, const struct column *column,
                            const struct branch *branch)
{
    struct slot slot = {.property = column->property.size ? column->property : branch->lead};
    if (!slot.property.size || slice_equal(slot.property, KEY_PROPERTY)) {
        value_append_null(&arena->scratch);
        return (struct slot){.constant = arena_keep_scratch(arena)};
    }
    const struct filter *filter = branch_filter(branch, slot.property);
    if (filter && filter->ranged)
        slot.range = &filter->range;
    else if (filter)
        slot.constant = filter->equals[column->descending ? filter->equal_count - 1 : 0].bytes;
    return slot;
}

struct placement order_place(struct arena *arena, const struct order *order,
                             const struct branch *branch)
{
    struct slot *slots = ARENA_NEW(arena, struct slot, order->count);
    for (size_t i = 0; i < order->count; i++)
        slots[i] = i == order->key ? (struct slot){KEY_PROPERTY, {0}, &branch->key.range}
                                   : slot_for(arena, &order->columns[i], branch);
    return (struct placement){branch, slots};
}

/* Restores the key that `bytes` start with, and returns its size. */
static size_t decode_key(char *bytes, size_t size, bool inverted)
{
    if (inverted) value_invert(bytes, size);
    size_t key_size = key_short_size((struct slice){bytes, size});
    if (inverted) value_invert(bytes + key_size, size - key_size);
    return key_size;
}

static size_t decode_value(char *bytes, size_t size, bool inverted)
{
    size = value_size((struct slice){bytes, size}, inverted);
    if (inverted) value_invert(bytes, size);
    return size;
}

size_t order_decode(struct arena *arena, const struct order *order, struct slice position,
                    struct buffer *plain, struct slice values[ORDER_COLUMNS_MAX])
{
    arena_hold(arena, plain, position);
    size_t count = 0;
    for (size_t at = 0; count < order->count && at < position.size; count++) {
        size_t size = (count == order->key ? decode_key : decode_value)(
            plain->data + at, position.size - at, order->columns[count].descending);
        if (!size) break;
        values[count] = (struct slice){plain->data + at, size};
        at += size;
    }
    return count;
}
