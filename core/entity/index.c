#include "core/entity/index.h"

#include "core/base/memory.h"
#include "core/base/varint.h"
#include "core/entity/key.h"

/* One allocation holds an index, its columns and their names. */
static size_t size_of(const struct index_shape *shape)
{
    size_t size = sizeof(struct index) + shape->kind.size;
    for (size_t i = 0; i < shape->column_count; i++)
        size += sizeof(struct index_column) + shape->columns[i].property.size;
    return size;
}

struct index *index_new(const struct index_shape *shape)
{
    struct index *index = memory_alloc(size_of(shape));
    if (!index) return NULL;
    *index = (struct index){.shape = *shape, .rows = skiplist_new()};
    struct index_column *columns = (struct index_column *)(index + 1);
    char *names = (char *)(columns + shape->column_count);
    index->shape.columns = columns;
    index->shape.kind.data = names;
    names = slice_copy(names, shape->kind);
    for (size_t i = 0; i < shape->column_count; i++) {
        columns[i] = shape->columns[i];
        columns[i].property.data = names;
        names = slice_copy(names, shape->columns[i].property);
    }
    if (index->rows) return index;
    memory_free(index);
    return NULL;
}

void index_free(struct index *index)
{
    if (!index) return;
    skiplist_free(index->rows);
    memory_free(index);
}

size_t index_memory(const struct index *index)
{
    return index ? size_of(&index->shape) + skiplist_memory(index->rows) : 0;
}

bool index_shape_equal(const struct index_shape *a, const struct index_shape *b)
{
    if (!slice_equal(a->kind, b->kind) || a->ancestor != b->ancestor ||
        a->column_count != b->column_count)
        return false;
    for (size_t i = 0; i < a->column_count; i++)
        if (a->columns[i].descending != b->columns[i].descending ||
            !slice_equal(a->columns[i].property, b->columns[i].property))
            return false;
    return true;
}

static bool take(struct slice *rest, size_t size, struct slice *taken)
{
    *taken = slice_head(*rest, size);
    *rest = slice_skip(*rest, size);
    return size > 0;
}

bool index_split_row(const struct index_shape *shape, struct slice row, struct row_parts *parts)
{
    parts->ancestor = (struct slice){0};
    if (shape->ancestor && !take(&row, value_size(row, false), &parts->ancestor)) return false;
    for (size_t i = 0; i < shape->column_count; i++)
        if (!take(&row, value_size(row, shape->columns[i].descending), &parts->values[i]))
            return false;
    if (!take(&row, key_short_size(row), &parts->short_key)) return false;
    struct reader reader = {.rest = row};
    parts->doubles = row.size ? reader_varint(&reader) : 0;
    return !reader.failed && !reader.rest.size;
}

struct row_load index_load(const struct index_shape *shape, struct slice key,
                           const struct fields *fields)
{
    struct row_load load = {!shape->ancestor, shape->ancestor ? 0 : key.size};
    struct slice rest = key;
    for (struct key_element element; shape->ancestor && key_next(&rest, &element); load.rows++)
        load.bytes += 2 * key.size - rest.size;
    for (size_t i = 0; i < shape->column_count; i++) {
        const struct field *field = fields_find(fields, shape->columns[i].property);
        if (!field || !field->count) return (struct row_load){0};
        if (load.rows > ENTITY_ROWS_MAX) continue;
        load.bytes *= field->count;
        for (size_t j = 0; j < field->count; j++)
            load.bytes += load.rows * field->values[j].bytes.size;
        load.rows *= field->count;
    }
    return load;
}

struct row_walk {
    const struct index_shape *shape;
    struct slice key;
    const struct field *fields[INDEX_COLUMNS_MAX];
    struct buffer *row;
    row_visit_fn *visit;
    void *context;
};

/* Visits the rows that start with what has been built so far. */
static bool walk_from(const struct row_walk *walk, size_t column, uint64_t doubles)
{
    struct buffer *row = walk->row;
    if (column == walk->shape->column_count) {
        key_shorten(row, walk->shape->kind, walk->key);
        if (doubles) varint_append(row, doubles);
        return !row->failed && walk->visit(walk->context, buffer_slice(row));
    }
    const struct field *field = walk->fields[column];
    bool descending = walk->shape->columns[column].descending;
    for (size_t i = 0, start = row->size; i < field->count; i++) {
        const struct value *value = &field->values[descending ? field->count - 1 - i : i];
        row->size = start;
        buffer_append(row, value->bytes);
        if (descending) value_invert(row->data + start, row->size - start);
        uint64_t is_double = value->type == VALUE_DOUBLE;
        if (!walk_from(walk, column + 1, doubles | is_double << column)) return false;
    }
    return true;
}

bool index_each_row(const struct index_shape *shape, struct slice key, const struct fields *fields,
                    struct buffer *scratch, row_visit_fn *visit, void *context)
{
    struct row_walk walk; /* Not zeroed: most of its columns go unused. */
    walk.shape = shape;
    walk.key = key;
    walk.row = scratch;
    walk.visit = visit;
    walk.context = context;
    for (size_t i = 0; i < shape->column_count; i++) {
        walk.fields[i] = fields_find(fields, shape->columns[i].property);
        if (!walk.fields[i] || !walk.fields[i]->count) return true;
    }
    buffer_clear(scratch);
    if (!shape->ancestor) return walk_from(&walk, 0, 0);

    struct slice rest = key;
    for (struct key_element element; key_next(&rest, &element);) {
        scratch->size = 0;
        value_append_key(scratch, slice_head(key, key.size - rest.size));
        if (!walk_from(&walk, 0, 0)) return false;
    }
    return true;
}
