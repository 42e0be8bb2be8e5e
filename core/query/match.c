#include "core/query/match.h"

/* Values of one entity that one slot may take, if its range does not exclude them. */
struct choices {
    const struct value *values;
    size_t count;
    const struct range *range;
};

static struct choices choices_in(const struct field *field, const struct range *range)
{
    if (!field || !field->count) return (struct choices){0};
    if (!range) return (struct choices){field->values, field->count, NULL};
    size_t end = values_seek(field->values, field->count, range->high);
    size_t start = values_seek(field->values, end, range->low);
    return (struct choices){field->values + start, end - start, range};
}

/* NULL when none is left. */
static const struct value *take_choice(struct choices *choices, bool descending)
{
    while (choices->count) {
        choices->count--;
        const struct value *value =
            descending ? &choices->values[choices->count] : choices->values++;
        if (!choices->range || range_admits(choices->range, value->bytes)) return value;
    }
    return NULL;
}

static void narrow_to(struct choices *choices, struct slice bytes)
{
    if (!choices->count) return;
    size_t at = values_seek(choices->values, choices->count, bytes);
    choices->count = at < choices->count && slice_equal(choices->values[at].bytes, bytes);
    choices->values += at;
}

static bool filter_matches(const struct filter *filter, const struct field *field)
{
    if (!field) return false;
    for (size_t i = 0; i < filter->equal_count; i++)
        if (!values_hold(field->values, field->count, filter->equals[i].bytes)) return false;
    if (!filter->ranged) return true;
    struct choices choices = choices_in(field, &filter->range);
    return take_choice(&choices, false) != NULL;
}

bool branch_matches(const struct branch *branch, const struct subject *subject)
{
    for (size_t i = 0; i < branch->filter_count; i++) {
        const struct filter *filter = &branch->filters[i];
        if (!filter_matches(filter, fields_find(subject->fields, filter->property))) return false;
    }
    return range_admits(&branch->key.range, subject->short_key);
}

/* `spare` holds the value of a column that is not one of the entity's properties. */
static struct choices choices_for(const struct matcher *matcher, const struct placement *placement,
                                  size_t column, const struct subject *subject, struct value *spare)
{
    const struct slot *slot = &placement->slots[column];
    if (column == matcher->order->key || !slot->property.size) {
        *spare =
            (struct value){slot->property.size ? subject->short_key : slot->constant, VALUE_NULL};
        return (struct choices){spare, 1, NULL};
    }
    struct choices choices = choices_in(fields_find(subject->fields, slot->property), slot->range);
    if (slot->constant.size) narrow_to(&choices, slot->constant);
    return choices;
}

static uint64_t double_bit(const struct value *value, size_t column)
{
    return (uint64_t)(value->type == VALUE_DOUBLE) << column;
}

void matcher_init(struct matcher *matcher)
{
    matcher->built = arena_buffer(matcher->arena);
    matcher->trial = arena_buffer(matcher->arena);
    matcher->best = arena_buffer(matcher->arena);
}

static struct position position_in(struct matcher *matcher, const struct placement *placement,
                                   const struct subject *subject, const struct slice *values)
{
    if (!branch_matches(placement->branch, subject)) return (struct position){0};
    uint64_t doubles = 0;
    matcher->trial->size = 0;
    for (size_t i = 0; i < matcher->order->count; i++) {
        const struct column *column = &matcher->order->columns[i];
        struct value spare;
        struct choices choices = choices_for(matcher, placement, i, subject, &spare);
        if (values && column->projected) narrow_to(&choices, values[i]);
        const struct value *value = take_choice(&choices, column->descending);
        if (!value) return (struct position){0};
        bytes_append(matcher->trial, value->bytes, column->descending);
        doubles |= double_bit(value, i);
    }
    return (struct position){arena_read(matcher->arena, matcher->trial), doubles};
}

struct position matcher_earliest(struct matcher *matcher, const struct subject *subject,
                                 const struct slice *values)
{
    struct position best = {0};
    for (size_t i = 0; i < matcher->placement_count; i++) {
        struct position trial = position_in(matcher, &matcher->placements[i], subject, values);
        if (!trial.bytes.size || (best.bytes.size && slice_compare(trial.bytes, best.bytes) >= 0))
            continue;
        best = (struct position){arena_hold(matcher->arena, matcher->best, trial.bytes),
                                 trial.doubles};
    }
    return best;
}

struct expansion {
    struct matcher *matcher;
    const struct placement *placement;
    const struct subject *subject;
    struct bound floor;
    position_visit_fn *visit;
    void *context;
    struct slice values[ORDER_COLUMNS_MAX];
};

/* The calls below return false once the rest of the branch's rows are not wanted. */

static bool offer(struct expansion *expansion, struct position position)
{
    struct matcher *matcher = expansion->matcher;
    if (!bound_precedes(expansion->floor, position.bytes)) return true;
    if (matcher->placement_count > 1 &&
        !slice_equal(matcher_earliest(matcher, expansion->subject, expansion->values).bytes,
                     position.bytes))
        return true;
    return expansion->visit(expansion->context, position);
}

/* Tries every way to fill the columns from `index` on, in order. */
static bool expand(struct expansion *expansion, size_t index, uint64_t doubles)
{
    struct matcher *matcher = expansion->matcher;
    struct slice start = arena_read(matcher->arena, matcher->built);
    if (index == matcher->order->count) return offer(expansion, (struct position){start, doubles});
    struct bound floor = expansion->floor;
    if (start.size < floor.bytes.size)
        floor = (struct bound){slice_head(floor.bytes, start.size), false};
    if (!bound_precedes(floor, start)) return true;

    const struct column *column = &matcher->order->columns[index];
    struct value spare;
    struct choices choices =
        choices_for(matcher, expansion->placement, index, expansion->subject, &spare);
    const struct value *value = take_choice(&choices, column->descending);
    if (!value) return false;
    do {
        matcher->built->size = start.size;
        bytes_append(matcher->built, value->bytes, column->descending);
        expansion->values[index] = value->bytes;
        if (!expand(expansion, index + 1, doubles | double_bit(value, index))) return false;
    } while (column->projected && (value = take_choice(&choices, column->descending)));
    return true;
}

void matcher_each_row(struct matcher *matcher, const struct subject *subject, struct bound floor,
                      position_visit_fn *visit, void *context)
{
    if (!matcher->order->projects) {
        struct position only = matcher_earliest(matcher, subject, NULL);
        if (only.bytes.size && bound_precedes(floor, only.bytes)) visit(context, only);
        return;
    }
    struct expansion expansion = {matcher, NULL, subject, floor, visit, context, {{0}}};
    for (size_t i = 0; i < matcher->placement_count; i++) {
        expansion.placement = &matcher->placements[i];
        matcher->built->size = 0;
        if (branch_matches(expansion.placement->branch, subject)) expand(&expansion, 0, 0);
    }
}
