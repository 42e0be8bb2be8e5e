/* Indexes, and the rows that an entity has in them. Every index, built in or declared, has rows of
 *
 *     [ancestor]  value...  short key  [doubles]
 *
 *     ancestor    a key value, for each element of the entity's path, its own included
 *     value       one for each column, inverted if it descends; arrays give their cross product
 *     short key   core/entity/key.h
 *     doubles     a varint with a bit for each column that was written as a double, if any was
 *
 * The index of a kind has no columns, and the index of all keys has no kind either. An entity with
 * no value for some column has no rows. Row + ff lies after every row that starts with `row`.
 *
 * Locking: none inside. An index belongs to its namespace. */
#pragma once

#include "core/base/skiplist.h"
#include "core/base/varint.h"
#include "core/entity/fields.h"

enum { INDEX_COLUMNS_MAX = 32, ENTITY_ROWS_MAX = 20000, ENTITY_ROW_BYTES_MAX = 32 << 20 };

struct index_column {
    struct slice property;
    bool descending;
};

/* All that decides an index's rows. It need not exist. */
struct index_shape {
    struct slice kind;
    bool ancestor;
    size_t column_count;
    const struct index_column *columns;
};

struct index {
    struct index_shape shape;
    struct skiplist *rows;
    bool ready; /* False while it is being filled: do not read it. */
    bool unique;
    struct index *next; /* Of its kind's declared ones. */
};

/* Not ready. Copies the shape. NULL when out of memory. */
struct index *index_new(const struct index_shape *shape);
/* Accepts NULL. */
void index_free(struct index *index);
/* Accepts NULL. */
size_t index_memory(const struct index *index);
bool index_shape_equal(const struct index_shape *a, const struct index_shape *b);

/* The pieces of a row. They point into it. */
struct row_parts {
    struct slice ancestor;
    struct slice values[INDEX_COLUMNS_MAX]; /* Still inverted where they descend. */
    struct slice short_key;
    uint64_t doubles;
};

/* False if untrusted `row` is no row of this shape. */
bool index_split_row(const struct index_shape *shape, struct slice row, struct row_parts *parts);

struct row_load {
    size_t rows, bytes;
};

/* What an entity of the shape's kind would put in it, counting whole keys for short ones. Builds no
 * row, and stops counting above ENTITY_ROWS_MAX. */
struct row_load index_load(const struct index_shape *shape, struct slice key,
                           const struct fields *fields);

static inline bool row_load_fits(struct row_load load)
{
    return load.rows <= ENTITY_ROWS_MAX && load.bytes <= ENTITY_ROW_BYTES_MAX;
}

/* Appends what follows a row's values. */
static inline void index_end_row(struct buffer *row, struct slice short_key, uint64_t doubles)
{
    buffer_append(row, short_key);
    if (doubles) varint_append(row, doubles);
}

/* Takes that back. A short key ends in 00, and the varint of doubles has none. */
static inline struct slice index_short_key(struct slice ending)
{
    while (ending.data[ending.size - 1]) ending.size--;
    return ending;
}

/* Is lent a row. False stops the walk. */
typedef bool row_visit_fn(void *context, struct slice row);
/* Visits those rows in ascending order, building each in `scratch`. False if it was stopped, or if
 * `scratch` has failed. */
bool index_each_row(const struct index_shape *shape, struct slice key, const struct fields *fields,
                    struct buffer *scratch, row_visit_fn *visit, void *context);
