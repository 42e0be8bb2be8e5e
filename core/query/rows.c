#include "core/query/rows.h"

#include "core/entity/fetch.h"
#include "core/transaction/transaction.h"

enum {
    SKIP_BY_RANK_MIN = 16,
    /* An entity with a long array comes up once for each value. So that it is parsed only once,
     * a read that has checked many entities starts to remember them, as many as fit. */
    DONE_AFTER = 64,
    DONE_SLOTS = 16381,
};

static size_t decode(struct rows *rows, struct slice position, struct slice *values)
{
    return order_decode(&rows->scope->arena, &rows->plan->order, position, rows->plain, values);
}

void rows_decode(struct rows *rows, struct slice position, struct slice values[ORDER_COLUMNS_MAX])
{
    decode(rows, position, values);
}

/* The first `count` columns of a position, or all if it has no more. */
static struct slice leading_columns(struct rows *rows, struct slice position, size_t count)
{
    struct slice values[ORDER_COLUMNS_MAX];
    if (decode(rows, position, values) <= count) return position;
    return slice_head(position, values[count].data - values[0].data);
}

/* Moves the floor past a row, and past those that DISTINCT takes for the same. */
static void raise_floor(struct rows *rows, struct slice position)
{
    size_t distinct = rows->plan->order.distinct;
    if (distinct) position = leading_columns(rows, position, distinct);
    rows->floor =
        (struct bound){arena_hold(&rows->scope->arena, rows->floor_bytes, position), true};
}

/* Is done with the row that was found last. A lone stream has each position once, so it needs no
 * floor to be compared with. */
static void pass(struct rows *rows, struct slice position)
{
    const struct plan *plan = rows->plan;
    rows->owes_pop =
        plan->method == METHOD_STREAM && plan->merge.stream_count == 1 && !plan->order.distinct;
    if (!rows->owes_pop) raise_floor(rows, position);
}

/* Finds the stream with the first position that has not been passed. */
static enum status peek(struct rows *rows, struct stream **stream)
{
    if (rows->owes_pop) merge_pop(&rows->plan->merge);
    rows->owes_pop = false;
    return merge_peek(&rows->plan->merge, rows->floor, stream);
}

void rows_expect(struct rows *rows, uint64_t count)
{
    uint64_t wanted = add_saturating(rows->paging.offset + 1, count);
    if (!rows->plan->order.distinct && wanted < rows->sorter.wanted) rows->sorter.wanted = wanted;
}

struct rows *rows_open(struct scope *scope, struct plan *plan, struct paging paging)
{
    struct arena *arena = &scope->arena;
    struct rows *rows = ARENA_NEW(arena, struct rows, 1);
    rows->scope = scope;
    rows->plan = plan;
    rows->next = scope->readers;
    scope->readers = rows;

    rows->paging = paging;
    rows->skipped = arena_buffer(arena);
    if (paging.start.size) arena_hold(arena, rows->skipped, paging.start);
    rows->floor_bytes = arena_buffer(arena);
    rows->plain = arena_buffer(arena);
    if (plan->method == METHOD_SORT) rows->gathered = arena_buffer(arena);
    if (paging.start.size) raise_floor(rows, paging.start);

    rows->matcher = (struct matcher){.arena = arena,
                                     .order = &plan->order,
                                     .placements = plan->placements,
                                     .placement_count = plan->merge.stream_count};
    if (plan->repeats || plan->method != METHOD_STREAM) matcher_init(&rows->matcher);
    rows->sorter.wanted = SIZE_MAX;
    rows_expect(rows, paging.limit);
    merge_rewind(&plan->merge);
    return rows;
}

void rows_close_all(struct scope *scope)
{
    for (; scope->readers; scope->readers = scope->readers->next) {
        fields_free(scope->readers->fields);
        sorter_clear(&scope->readers->sorter);
    }
}

static void report_walk(struct scope *scope, struct walk *walk)
{
    if (!walk->started) return;
    struct range read = walk_covered(walk);
    if (slice_compare(read.low, read.high) >= 0) return;
    arena_require(&scope->arena,
                  transaction_read_range(scope->transaction, scope->caller, scope->namespace,
                                         walk->shape, read.low, read.high));
}

void rows_report_all(struct scope *scope)
{
    for (const struct rows *rows = scope->readers; rows; rows = rows->next) {
        const struct merge *merge = &rows->plan->merge;
        for (size_t i = 0; i < merge->stream_count; i++)
            for (size_t w = 0; w < merge->streams[i].walk_count; w++)
                report_walk(scope, &merge->streams[i].walks[w]);
    }
}

static void fetch(struct rows *rows, struct row *row)
{
    struct scope *scope = rows->scope;
    if (row->entity) return;
    scope_spend(scope, COST_ROW);
    if (!fetch_all(scope->namespace, scope->caller, rows->plan->kind, &row->short_key, 1,
                   &row->entity))
        arena_escape(&scope->arena, STATUS_NO_MEMORY);
}

struct subject rows_subject(struct rows *rows, struct row *row)
{
    struct scope *scope = rows->scope;
    fetch(rows, row);
    if (row->entity != rows->parsed) {
        fields_free(rows->fields);
        rows->fields = NULL;
        rows->parsed = row->entity;
        arena_require(&scope->arena,
                      entity_parse(scope->caller, entity_json(row->entity), &rows->fields));
        scope_spend(scope, COST_SEEK + COST_PARSED_BYTE * row->entity->json_size);
    }
    scope_spend(scope, COST_STEP * rows->plan->term_count);
    return (struct subject){row->short_key, rows->fields};
}

static struct row row_of(const struct stream *stream)
{
    return (struct row){.position.bytes = stream->position, .short_key = stream->leader->short_key};
}

/* NULL while no entities are remembered. */
static const struct entity **done_slot(struct rows *rows, const struct entity *entity)
{
    if (!rows->plan->order.projects && ++rows->checked_count == DONE_AFTER)
        rows->done = ARENA_NEW(&rows->scope->arena, const struct entity *, DONE_SLOTS);
    return rows->done ? &rows->done[(uintptr_t)entity % DONE_SLOTS] : NULL;
}

/* Asking the entity, and not a list of what was given, makes this hold across pages too. */
static bool is_earliest(struct rows *rows, struct row *row)
{
    fetch(rows, row);
    const struct entity **done = done_slot(rows, row->entity);
    if (done && *done == row->entity) return false;

    struct slice values[ORDER_COLUMNS_MAX];
    if (rows->plan->order.projects) decode(rows, row->position.bytes, values);
    struct subject subject = rows_subject(rows, row);
    struct position earliest =
        matcher_earliest(&rows->matcher, &subject, rows->plan->order.projects ? values : NULL);
    int order = slice_compare(earliest.bytes, row->position.bytes);
    if (done && order <= 0) *done = row->entity;
    row->position.doubles = earliest.doubles;
    return order == 0;
}

static bool admits(struct rows *rows, const struct stream *stream, struct row *row)
{
    if (rows->plan->repeats) return is_earliest(rows, row);
    row->position.doubles = stream_doubles(stream, &rows->plan->order);
    if (!stream->unchecked) return true;
    struct subject subject = rows_subject(rows, row);
    return branch_matches(stream->placement.branch, &subject);
}

static enum status next_streamed(struct rows *rows, struct row *row)
{
    struct merge *merge = &rows->plan->merge;
    for (;; merge_pop(merge)) {
        struct stream *stream;
        enum status status = peek(rows, &stream);
        if (status != STATUS_OK) return status;
        *row = row_of(stream);
        if (admits(rows, stream, row)) return STATUS_OK;
    }
}

struct gathering {
    struct rows *rows;
    struct row row;
    struct slice within; /* What the wanted positions start with. */
};

static bool gather_row(void *context, struct position position)
{
    struct gathering *gathering = context;
    gathering->row.position = position;
    return slice_starts_with(position.bytes, gathering->within) &&
           sorter_offer(&gathering->rows->sorter, gathering->rows->scope, &gathering->row);
}

static void gather(struct rows *rows, const struct stream *stream, struct slice within)
{
    struct gathering gathering = {rows, row_of(stream), within};
    struct subject subject = rows_subject(rows, &gathering.row);
    matcher_each_row(&rows->matcher, &subject, rows->floor, gather_row, &gathering);
}

/* Fills the sorter with the rows of the next entity. */
static enum status gather_one(struct rows *rows)
{
    struct bound floor = rows->floor;
    floor.bytes = leading_columns(rows, floor.bytes, rows->plan->order.key + 1);
    floor.after &= floor.bytes.size == rows->floor.bytes.size;

    struct stream *stream;
    enum status status = merge_peek(&rows->plan->merge, floor, &stream);
    if (status != STATUS_OK) return status;
    gather(rows, stream, stream->position);
    if (!rows->sorter.overflowed) merge_pop(&rows->plan->merge);
    return STATUS_OK;
}

/* Fills it with the first rows of all entities. */
static enum status gather_all(struct rows *rows)
{
    for (;;) {
        struct bound floor = {buffer_slice(rows->gathered), rows->gathered->size > 0};
        struct stream *stream;
        enum status status = merge_peek(&rows->plan->merge, floor, &stream);
        if (status == STATUS_AGAIN) return status;
        if (status == STATUS_NOT_FOUND) return rows->sorter.count ? STATUS_OK : status;
        arena_hold(&rows->scope->arena, rows->gathered, stream->position);
        gather(rows, stream, SLICE(""));
    }
}

static void end_draining(struct rows *rows)
{
    if (rows->sorter.overflowed && rows->plan->method == METHOD_SORT) {
        buffer_clear(rows->gathered);
        merge_rewind(&rows->plan->merge);
    }
    sorter_clear(&rows->sorter);
    rows->draining = false;
}

static enum status next_sorted(struct rows *rows, struct row *row)
{
    for (;;) {
        if (!rows->draining) {
            enum status status =
                rows->plan->method == METHOD_SORT ? gather_all(rows) : gather_one(rows);
            if (status != STATUS_OK) return status;
            rows->draining = true;
        }
        const struct row *sorted;
        enum status status = sorter_take(&rows->sorter, rows->scope, &sorted);
        if (status == STATUS_AGAIN) return status;
        if (status == STATUS_NOT_FOUND) {
            end_draining(rows);
        } else if (bound_precedes(rows->floor, sorted->position.bytes)) {
            *row = *sorted;
            return STATUS_OK;
        }
    }
}

static bool can_use_rank(struct rows *rows)
{
    if (!rows->knows_rank)
        rows->has_rank = !rows->paging.has_end && plan_has_rank(rows->scope, rows->plan);
    rows->knows_rank = true;
    return rows->has_rank;
}

/* A skip seeks in every stream and moves only one, so a short way is quicker row by row. */
static bool is_worth_skipping(struct rows *rows)
{
    size_t streams = rows->plan->merge.heap.count;
    return rows->paging.offset >= SKIP_BY_RANK_MIN * streams * streams && streams &&
           can_use_rank(rows);
}

static enum status skip_by_rank(struct rows *rows)
{
    struct merge *merge = &rows->plan->merge;
    while (is_worth_skipping(rows)) {
        struct stream *stream;
        enum status status = peek(rows, &stream);
        if (status != STATUS_OK) return status;
        rows->paging.offset -=
            merge_skip_early(merge, rows->floor, rows->paging.offset, rows->skipped);
    }
    return STATUS_OK;
}

static enum status end_at_limit(struct rows *rows)
{
    rows->limited = true;
    return STATUS_NOT_FOUND;
}

enum status rows_next(struct rows *rows, struct row *row)
{
    struct paging *paging = &rows->paging;
    if (!paging->limit && !rows->looks_beyond) return STATUS_NOT_FOUND;
    enum status status = paging->offset ? skip_by_rank(rows) : STATUS_OK;
    while (status == STATUS_OK) {
        status =
            rows->plan->method == METHOD_STREAM ? next_streamed(rows, row) : next_sorted(rows, row);
        if (status != STATUS_OK) break;
        struct slice position = row->position.bytes;
        if (paging->has_end && slice_compare(position, paging->end) > 0) return end_at_limit(rows);
        if (!paging->offset && !paging->limit) return end_at_limit(rows);
        pass(rows, position);
        if (!paging->offset) {
            paging->limit -= paging->limit != NO_LIMIT;
            break;
        }
        paging->offset--;
        if (slice_compare(position, buffer_slice(rows->skipped)) > 0)
            arena_hold(&rows->scope->arena, rows->skipped, position);
    }
    return status;
}

static enum status count_by_rank(struct rows *rows, uint64_t *count)
{
    struct paging *paging = &rows->paging;
    while (paging->limit) {
        struct stream *stream;
        enum status status = peek(rows, &stream);
        if (status != STATUS_OK) return status;
        uint64_t *wanted = paging->offset ? &paging->offset : &paging->limit;
        size_t passed = merge_skip_any(&rows->plan->merge, *wanted);
        if (!paging->offset) *count += passed;
        *wanted -= passed;
    }
    return STATUS_NOT_FOUND;
}

enum status rows_count(struct rows *rows, uint64_t *count)
{
    enum status status = can_use_rank(rows) ? count_by_rank(rows, count) : STATUS_OK;
    struct row row;
    while (status == STATUS_OK && (status = rows_next(rows, &row)) == STATUS_OK) ++*count;
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}
