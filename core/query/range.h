/* Ranges and bounds over encoded values and short keys, none of which is a prefix of another. */
#pragma once

#include "core/entity/value.h"
#include "core/query/arena.h"

#define PAST_ALL SLICE("\xff")

/* The values of one != or NOT IN, ascending. */
struct exclusion {
    const struct value *values;
    size_t count;
    const struct exclusion *next;
};

/* [low, high), less the exclusions. */
struct range {
    struct slice low, high;
    const struct exclusion *exclusions;
};

/* A place between rows: before all that start with `bytes`, or after them. Zero is the start. */
struct bound {
    struct slice bytes;
    bool after;
};

static inline bool bound_precedes(struct bound bound, struct slice row)
{
    int order = slice_compare(slice_head(row, bound.bytes.size), bound.bytes);
    return order > 0 || (order == 0 && !bound.after);
}

/* Makes the buffer's bytes the least that lie after all that start with them. */
static inline void bytes_increment(struct buffer *bytes)
{
    while (bytes->size && bytes->data[bytes->size - 1] == '\xff') bytes->size--;
    if (bytes->size)
        ((unsigned char *)bytes->data)[bytes->size - 1]++;
    else
        buffer_append(bytes, PAST_ALL);
}

/* The same, as a copy. */
static inline struct slice bytes_after(struct arena *arena, struct slice bytes)
{
    buffer_append(&arena->scratch, bytes);
    bytes_increment(&arena->scratch);
    return arena_keep_scratch(arena);
}

static inline void bytes_append(struct buffer *out, struct slice bytes, bool inverted)
{
    buffer_append(out, bytes);
    if (inverted && !out->failed) value_invert(out->data + out->size - bytes.size, bytes.size);
}

/* The index of the first of these ascending values that is at or after `from`. */
static inline size_t values_seek(const struct value *values, size_t count, struct slice from)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (slice_compare(values[middle].bytes, from) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static inline bool values_hold(const struct value *values, size_t count, struct slice bytes)
{
    size_t at = values_seek(values, count, bytes);
    return at < count && slice_equal(values[at].bytes, bytes);
}

/* The nearest excluded value above `bytes`, or below them. Empty if there is none. */
static inline struct slice range_next_gap(const struct range *range, struct slice bytes, bool below)
{
    struct slice nearest = {0};
    for (const struct exclusion *set = range->exclusions; set; set = set->next) {
        size_t at = values_seek(set->values, set->count, bytes);
        if (at == (below ? 0 : set->count)) continue;
        struct slice gap = set->values[at - below].bytes;
        if (!nearest.size || (slice_compare(gap, nearest) > 0) == below) nearest = gap;
    }
    return nearest;
}

static inline bool range_admits(const struct range *range, struct slice bytes)
{
    if (slice_compare(bytes, range->low) < 0 || slice_compare(bytes, range->high) >= 0)
        return false;
    for (const struct exclusion *set = range->exclusions; set; set = set->next)
        if (values_hold(set->values, set->count, bytes)) return false;
    return true;
}
