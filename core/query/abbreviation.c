#include "core/query/abbreviation.h"

#include <endian.h>

#include "core/base/hash.h"
#include "core/query/paging.h"

enum {
    HEAD_SIZE_MIN = 32,
    NOTE_SIZE = 7,
    RIVALS_MAX = 1000, /* Newer values with the same head that are looked through. */
};

struct note {
    char bytes[NOTE_SIZE];
};

static struct note note_for(size_t column, struct slice value)
{
    uint64_t word = htole64(hash_bytes(value, 0) << 8 | column);
    struct note note;
    memcpy(note.bytes, &word, NOTE_SIZE);
    return note;
}

/* NULL unless the value can be cut, and an index can give it back. */
static const struct skiplist *list_for(struct scope *scope, const struct plan *plan, size_t column,
                                       struct slice value)
{
    if (column == plan->order.key || value.size <= HEAD_SIZE_MIN) return NULL;
    enum value_type type = value_from_bytes(value, false).type;
    if (type != VALUE_STRING && type != VALUE_BYTES) return NULL;
    const struct property *property =
        kind_property(plan_kind(scope, plan->kind), plan->order.columns[column].property);
    return property && property->index && property->index->ready ? property->index->rows : NULL;
}

static struct skiplist_cursor seek_past(struct arena *arena, const struct skiplist *list,
                                        struct slice value)
{
    buffer_append(&arena->scratch, value);
    bytes_increment(&arena->scratch);
    struct skiplist_cursor cursor = skiplist_seek(list, arena_read(arena, &arena->scratch));
    buffer_clear(&arena->scratch);
    return cursor;
}

/* The size, from `size` up, of a head of `value` that `row` does not start with. */
static size_t head_apart_from(struct slice row, struct slice value, size_t size)
{
    size_t shared = 0;
    while (shared < row.size && shared < value.size && row.data[shared] == value.data[shared])
        shared++;
    return shared < size ? size : shared + 1;
}

static size_t head_size(struct arena *arena, const struct skiplist *list, struct slice value)
{
    struct skiplist_cursor cursor = seek_past(arena, list, value);
    size_t size = head_apart_from(skiplist_row(&cursor), value, HEAD_SIZE_MIN);
    cursor = skiplist_seek(list, value);
    if (!cursor.rank) return size;
    skiplist_previous(&cursor);
    return head_apart_from(skiplist_row(&cursor), value, size);
}

static void append_column(struct buffer *out, const struct plan *plan, size_t column,
                          struct slice bytes)
{
    bytes_append(out, bytes, plan->order.columns[column].descending);
}

struct slice abbreviation_make(struct scope *scope, const struct plan *plan, struct slice position)
{
    if (position.size <= HEAD_SIZE_MIN + NOTE_SIZE) return position;
    struct arena *arena = &scope->arena;
    struct buffer *out = arena_buffer(arena), *notes = arena_buffer(arena);
    struct slice values[ORDER_COLUMNS_MAX];
    size_t count = order_decode(arena, &plan->order, position, arena_buffer(arena), values);
    for (size_t i = 0; i < count; i++) {
        const struct skiplist *list = list_for(scope, plan, i, values[i]);
        size_t size = list ? head_size(arena, list, values[i]) : values[i].size;
        if (size + 1 + NOTE_SIZE >= values[i].size) {
            append_column(out, plan, i, values[i]);
            continue;
        }
        append_column(out, plan, i, slice_head(values[i], size));
        append_column(out, plan, i, SLICE("\0"));
        struct note note = note_for(i, values[i]);
        buffer_append(notes, (struct slice){note.bytes, NOTE_SIZE});
    }
    buffer_append(out, arena_read(arena, notes));
    return arena_read(arena, out);
}

/* The value that `cut` and `note` were made from, or empty if no entity has it any more. */
static struct slice find_value(struct scope *scope, const struct plan *plan, size_t column,
                               struct slice cut, const char *note)
{
    const struct skiplist *list = list_for(scope, plan, column, cut);
    const struct kind *kind = plan_kind(scope, plan->kind);
    if (!list) {
        if (kind_property(kind, plan->order.columns[column].property)) paging_refuse_cursor(scope);
        return (struct slice){0};
    }
    struct slice head = slice_head(cut, cut.size - 1);
    struct skiplist_cursor cursor = skiplist_seek(list, head);
    for (size_t rivals = 0; slice_starts_with(skiplist_row(&cursor), head); rivals++) {
        if (rivals == RIVALS_MAX) paging_refuse_cursor(scope);
        struct slice row = skiplist_row(&cursor), value = slice_head(row, value_size(row, false));
        if (!memcmp(note_for(column, value).bytes, note, NOTE_SIZE)) return value;
        cursor = seek_past(&scope->arena, list, value);
    }
    return (struct slice){0};
}

struct slice abbreviation_expand(struct scope *scope, const struct plan *plan, struct slice bytes)
{
    if (!bytes.size) return bytes;
    struct arena *arena = &scope->arena;
    struct slice values[ORDER_COLUMNS_MAX];
    size_t count = order_decode(arena, &plan->order, bytes, arena_buffer(arena), values);
    if (count < plan->order.count) paging_refuse_cursor(scope);
    struct slice last = values[count - 1];
    struct slice notes = slice_skip(bytes, last.data + last.size - values[0].data);
    if (!notes.size) return bytes;

    struct buffer *out = arena_buffer(arena);
    for (size_t i = 0; i < count; i++) {
        struct slice whole = {0};
        if (notes.size >= NOTE_SIZE && (unsigned char)notes.data[0] == i) {
            whole = find_value(scope, plan, i, values[i], notes.data);
            notes = slice_skip(notes, NOTE_SIZE);
        }
        append_column(out, plan, i, whole.size ? whole : values[i]);
    }
    if (notes.size) paging_refuse_cursor(scope);
    return arena_read(arena, out);
}
