/* COUNT, SUM, AVG, MIN and MAX. One whose values an index holds reads that index by itself, and MIN
 * and MAX then take one row. The others share a pass over the query's rows. */
#include <inttypes.h>
#include <math.h>

#include "core/query/advice.h"
#include "core/query/document.h"
#include "core/query/query.h"

__extension__ typedef __int128 wide_integer;

struct total {
    const struct aggregate *aggregate;
    struct rows *own; /* NULL if it shares. */
    bool own_done;
    bool filtered;  /* Some branch has an inequality on its property. */
    uint64_t count; /* Of numbers; for COUNT, its cap. */
    wide_integer integers;
    long double doubles;
    bool has_doubles;
    struct value extreme;
    struct buffer *extreme_bytes;
};

struct aggregation {
    struct task task;
    const struct branches *branches;
    struct total *totals;
    size_t total_count;
    struct rows *shared; /* Or NULL. */
    bool only_counts;    /* Of those that share. */
    uint64_t row_count;
};

static bool is_extreme(enum aggregate_type type)
{
    return type == AGGREGATE_MIN || type == AGGREGATE_MAX;
}

static void add_extreme(struct scope *scope, struct total *total, struct value value)
{
    if (value.type == VALUE_NULL) return;
    int order = slice_compare(value.bytes, total->extreme.bytes);
    if (total->extreme.bytes.size &&
        (total->aggregate->type == AGGREGATE_MIN ? order >= 0 : order <= 0))
        return;
    total->extreme =
        (struct value){arena_hold(&scope->arena, total->extreme_bytes, value.bytes), value.type};
}

static void add_value(struct scope *scope, struct total *total, struct value value)
{
    if (is_extreme(total->aggregate->type)) {
        add_extreme(scope, total, value);
    } else if (value.type == VALUE_INTEGER) {
        total->integers += value_integer(value.bytes);
        total->count++;
    } else if (value.type == VALUE_DOUBLE) {
        total->doubles += value_double(value.bytes);
        total->has_doubles = true;
        total->count++;
    }
}

/* False if the rows do not project the total's property. */
static bool add_projected(struct rows *rows, struct total *total, const struct row *row)
{
    const struct order *order = &rows->plan->order;
    if (!order_projects(order, total->aggregate->property)) return false;
    size_t column = order_find(order, total->aggregate->property);
    struct slice values[ORDER_COLUMNS_MAX];
    rows_decode(rows, row->position.bytes, values);
    add_value(rows->scope, total,
              value_from_bytes(values[column], row->position.doubles >> column & 1));
    return true;
}

/* As in an index range, a value counts only if it passes the inequalities on its property. */
static bool passes(const struct branches *branches, const struct subject *subject,
                   struct slice property, struct slice bytes)
{
    for (size_t i = 0; i < branches->count; i++) {
        const struct filter *filter = branch_filter(&branches->items[i], property);
        if ((!filter || range_admits(&filter->range, bytes)) &&
            branch_matches(&branches->items[i], subject))
            return true;
    }
    return false;
}

static void add_stored(struct aggregation *aggregation, struct total *total, struct row *row)
{
    struct subject subject = rows_subject(aggregation->shared, row);
    const struct field *field = fields_find(subject.fields, total->aggregate->property);
    for (size_t i = 0; field && i < field->count; i++)
        if (!total->filtered ||
            passes(aggregation->branches, &subject, field->name, field->values[i].bytes))
            add_value(aggregation->shared->scope, total, field->values[i]);
}

static enum status read_own(struct total *total)
{
    struct row row;
    while (total->own && !total->own_done) {
        enum status status = rows_next(total->own, &row);
        if (status == STATUS_AGAIN) return status;
        total->own_done = status == STATUS_NOT_FOUND;
        if (!total->own_done) add_projected(total->own, total, &row);
    }
    return STATUS_OK;
}

static enum status read_shared(struct aggregation *aggregation)
{
    struct rows *rows = aggregation->shared;
    if (!rows) return STATUS_OK;
    if (aggregation->only_counts) return rows_count(rows, &aggregation->row_count);

    struct row row;
    enum status status;
    while ((status = rows_next(rows, &row)) == STATUS_OK) {
        aggregation->row_count++;
        for (size_t i = 0; i < aggregation->total_count; i++) {
            struct total *total = &aggregation->totals[i];
            if (total->own || total->aggregate->type == AGGREGATE_COUNT) continue;
            if (!add_projected(rows, total, &row)) add_stored(aggregation, total, &row);
        }
    }
    return status == STATUS_AGAIN ? status : STATUS_OK;
}

static void write_total(struct scope *scope, struct buffer *out, const struct total *total,
                        uint64_t row_count)
{
    enum aggregate_type type = total->aggregate->type;
    long double sum = total->doubles + (long double)total->integers;
    if (type == AGGREGATE_SUM && isinf((double)sum))
        document_warn(scope, "%.*s is null: the sum is %sinfinite, which JSON cannot hold",
                      SLICE_PRINTF(total->aggregate->name), sum < 0 ? "negative and " : "");
    if (type == AGGREGATE_COUNT)
        buffer_printf(out, "%" PRIu64, row_count < total->count ? row_count : total->count);
    else if (type == AGGREGATE_SUM && !total->has_doubles &&
             total->integers == (int64_t)total->integers)
        buffer_printf(out, "%" PRId64, (int64_t)total->integers);
    else if (type == AGGREGATE_SUM)
        json_write_double(out, (double)sum);
    else if (type == AGGREGATE_AVG && total->count)
        json_write_double(out, (double)(sum / total->count));
    else if (total->extreme.bytes.size)
        value_write_json(out, total->extreme);
    else
        buffer_append(out, SLICE("null"));
}

static enum status aggregation_step(struct task *task, struct scope *scope, struct buffer *out)
{
    struct aggregation *aggregation = (struct aggregation *)task;
    for (size_t i = 0; i < aggregation->total_count; i++)
        if (read_own(&aggregation->totals[i]) == STATUS_AGAIN) return STATUS_AGAIN;
    if (read_shared(aggregation) == STATUS_AGAIN) return STATUS_AGAIN;

    document_open(out);
    buffer_append(out, SLICE("{\"value\":{"));
    for (size_t i = 0; i < aggregation->total_count; i++) {
        document_write_name(out, aggregation->totals[i].aggregate->name);
        write_total(scope, out, &aggregation->totals[i], aggregation->row_count);
    }
    buffer_append(out, SLICE("}}"));
    document_close(scope, out, NULL);
    return STATUS_OK;
}

/* Whether the set of rows does not depend on their order. */
static bool is_unordered(const struct select *select)
{
    return !select->limit.count && !select->offset.count && !select->distinct.count;
}

/* Reads the values as `SELECT property`, if indexes hold just those. */
static struct rows *open_own(struct scope *scope, const struct query *query,
                             const struct aggregate *aggregate)
{
    struct slice property = aggregate->property;
    struct index_column sort = {property, aggregate->type == AGGREGATE_MAX};
    struct select values = {.shape = SHAPE_PROJECTION,
                            .projected = {&property, 1},
                            .sorts = &sort,
                            .sort_count = is_extreme(aggregate->type)};
    struct question question = query->question;
    question.order = order_for(&scope->arena, &values, &question.branches);
    struct plan *plan = plan_exact(scope, &question);
    if (!plan) return NULL;

    struct paging paging = {.limit = is_extreme(aggregate->type) ? 1 : NO_LIMIT};
    struct rows *rows = rows_open(scope, plan, paging);
    if (aggregate->type == AGGREGATE_MIN) {
        value_append_null(&scope->arena.scratch);
        rows->floor = (struct bound){arena_keep_scratch(&scope->arena), true};
    }
    return rows;
}

static void open_total(struct scope *scope, const struct query *query, struct total *total)
{
    const struct aggregate *aggregate = total->aggregate;
    if (aggregate->type == AGGREGATE_COUNT) {
        total->count = aggregate->up_to ? paging_count(scope, aggregate->up_to) : NO_LIMIT;
        return;
    }
    if (slice_equal(aggregate->property, KEY_PROPERTY))
        arena_refuse(&scope->arena, ERROR_BAD_GQL,
                     "aggregates take a property: for a key, use ORDER BY __key__ LIMIT 1");
    total->extreme_bytes = arena_buffer(&scope->arena);

    const struct select *select = query->select;
    bool plain = is_unordered(select) && !select->sort_count && select->shape != SHAPE_PROJECTION;
    for (size_t i = 0; i < query->question.branches.count; i++) {
        const struct filter *filter =
            branch_filter(&query->question.branches.items[i], aggregate->property);
        total->filtered |= filter && filter->ranged;
        plain &= !filter || !filter->equal_count;
    }
    if (plain) total->own = open_own(scope, query, aggregate);
    if (!total->own && !order_projects(&query->question.order, aggregate->property))
        advise_inclusion(scope, &query->question, aggregate->property);
}

static struct rows *open_shared(struct scope *scope, const struct query *query, uint64_t needed)
{
    struct question question = query->question;
    question.any_order = is_unordered(query->select);
    struct plan *plan = plan_make(scope, &question);
    struct paging paging = query_paging(scope, query, plan, query_fingerprint(scope, query, plan));
    if (paging.limit > needed) paging.limit = needed;
    return rows_open(scope, plan, paging);
}

struct task *aggregate_open(struct scope *scope, const struct query *query)
{
    struct aggregation *aggregation = ARENA_NEW(&scope->arena, struct aggregation, 1);
    aggregation->task.step = aggregation_step;
    aggregation->branches = &query->question.branches;
    aggregation->total_count = query->select->aggregate_count;
    aggregation->totals = ARENA_NEW(&scope->arena, struct total, aggregation->total_count);
    aggregation->only_counts = true;

    bool shares = false;
    uint64_t needed = 0;
    for (size_t i = 0; i < aggregation->total_count; i++) {
        struct total *total = &aggregation->totals[i];
        total->aggregate = &query->select->aggregates[i];
        open_total(scope, query, total);
        if (total->own) continue;
        bool counts = total->aggregate->type == AGGREGATE_COUNT;
        if (!counts || total->count > needed) needed = counts ? total->count : NO_LIMIT;
        aggregation->only_counts &= counts;
        shares = true;
    }
    if (shares) aggregation->shared = open_shared(scope, query, needed);
    return &aggregation->task;
}
