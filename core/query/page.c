/* SELECT: one page of rows. Their entities are fetched in batches, so that the cache misses
 * overlap, and an entity's JSON is copied as it was stored. */
#include "core/base/decimal.h"
#include "core/entity/fetch.h"
#include "core/entity/key.h"
#include "core/query/abbreviation.h"
#include "core/query/document.h"
#include "core/query/query.h"

enum { BYTES_PER_COST = 32, ROW_SIZE_MIN = sizeof "{\"key\":\"/K:1\",\"version\":1}" };

struct page {
    struct task task;
    const struct select *select;
    struct rows *rows;
    struct page_end end;
    size_t size; /* Of the rows so far. */
    bool opened, full;
    struct buffer *positions, *keys, *last;
};

struct batch {
    struct fetch fetch;
    struct position positions[FETCH_COUNT_MAX];
};

/* Returns the status of the call that ended the batch. */
static enum status fill_batch(struct page *page, struct scope *scope, struct batch *batch)
{
    enum status status = STATUS_OK;
    struct row row;
    page->positions->size = 0;
    fetch_begin(&batch->fetch, scope->namespace, page->rows->plan->kind, page->keys);
    while (batch->fetch.count < FETCH_COUNT_MAX &&
           (status = rows_next(page->rows, &row)) == STATUS_OK) {
        buffer_append(page->positions, row.position.bytes);
        batch->positions[batch->fetch.count] = row.position;
        fetch_add(&batch->fetch, row.short_key);
    }
    if (!fetch_load(&batch->fetch)) arena_escape(&scope->arena, STATUS_NO_MEMORY);
    const char *copy = arena_read(&scope->arena, page->positions).data;
    for (size_t i = 0; i < batch->fetch.count; copy += batch->positions[i++].bytes.size)
        batch->positions[i].bytes.data = copy;
    return status;
}

static void write_projection(struct page *page, struct buffer *out, struct position position)
{
    const struct order *order = &page->rows->plan->order;
    struct slice values[ORDER_COLUMNS_MAX];
    rows_decode(page->rows, position.bytes, values);
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < page->select->projected.count; i++) {
        struct slice name = page->select->projected.items[i];
        size_t column = order_find(order, name);
        if (column == order->key) continue;
        document_write_name(out, name);
        value_write_json(out, value_from_bytes(values[column], position.doubles >> column & 1));
    }
    buffer_append_byte(out, '}');
}

static void write_row(struct page *page, struct buffer *out, const struct entity *entity,
                      struct position position)
{
    enum shape shape = page->select->shape;
    struct slice key = entity_key(entity);
    struct slice json = shape == SHAPE_ENTITIES ? entity_json(entity) : SLICE("");
    char *to =
        buffer_reserve(out, sizeof ",{\"key\":,\"version\":,\"value\":" + key_json_size_max(key) +
                                DECIMAL_SIZE_MAX + json.size);
    if (!to) return;
    if (page->size) *to++ = ',';
    to = key_copy_json(slice_copy(to, SLICE("{\"key\":")), key);
    to = decimal_write(slice_copy(to, SLICE(",\"version\":")), entity->version);
    if (shape != SHAPE_KEYS) to = slice_copy(to, SLICE(",\"value\":"));
    buffer_end_at(out, slice_copy(to, json));
    if (shape == SHAPE_PROJECTION) write_projection(page, out, position);
    buffer_append_byte(out, '}');
}

static void write_batch(struct page *page, struct scope *scope, struct buffer *out,
                        const struct batch *batch)
{
    size_t written = 0;
    for (; written < batch->fetch.count; written++) {
        size_t start = out->size;
        write_row(page, out, fetch_entity(&batch->fetch, written), batch->positions[written]);
        size_t size = arena_read(&scope->arena, out).size - start;
        page->full = page->size && page->size + size > PAGE_SIZE_MAX;
        if (page->full) {
            out->size = start;
            break;
        }
        page->size += size;
        scope_spend(scope, COST_ROW + size / BYTES_PER_COST);
    }
    if (written)
        page->end.position =
            arena_hold(&scope->arena, page->last, batch->positions[written - 1].bytes);
}

static enum status page_step(struct task *task, struct scope *scope, struct buffer *out)
{
    struct page *page = (struct page *)task;
    if (!page->opened) document_open(out);
    page->opened = true;

    enum status status;
    do {
        struct batch batch;
        status = fill_batch(page, scope, &batch);
        write_batch(page, scope, out, &batch);
    } while (status == STATUS_OK && !page->full);
    if (status == STATUS_AGAIN && !page->full) return status;

    if (!page->size) page->end.position = arena_read(&scope->arena, page->rows->skipped);
    page->end.position = abbreviation_make(scope, page->rows->plan, page->end.position);
    page->end.limited = page->rows->limited && !page->full;
    page->end.more = page->rows->limited || page->full;
    document_close(scope, out, &page->end);
    return STATUS_OK;
}

struct task *page_open(struct scope *scope, const struct query *query)
{
    struct plan *plan = plan_make(scope, &query->question);
    struct page *page = ARENA_NEW(&scope->arena, struct page, 1);
    page->task.step = page_step;
    page->select = query->select;
    page->end.fingerprint = query_fingerprint(scope, query, plan);
    page->rows = rows_open(scope, plan, query_paging(scope, query, plan, page->end.fingerprint));
    page->rows->looks_beyond = true;
    rows_expect(page->rows, PAGE_SIZE_MAX / ROW_SIZE_MIN);
    page->positions = arena_buffer(&scope->arena);
    page->keys = arena_buffer(&scope->arena);
    page->last = arena_buffer(&scope->arena);
    return &page->task;
}
