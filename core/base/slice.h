/* A borrowed run of bytes. Whoever returns a slice says how long it lives. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *data;
    size_t size;
};

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})
/* The two arguments of a "%.*s". */
#define SLICE_PRINTF(slice) (int)(slice).size, (slice).size ? (slice).data : ""
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline struct slice slice_from_string(const char *string)
{
    return (struct slice){string, strlen(string)};
}

/* The first `size` bytes, or all if there are fewer. */
static inline struct slice slice_head(struct slice slice, size_t size)
{
    return (struct slice){slice.data, size < slice.size ? size : slice.size};
}

/* What follows the first `size` bytes, which must exist. */
static inline struct slice slice_skip(struct slice slice, size_t size)
{
    return size ? (struct slice){slice.data + size, slice.size - size} : slice;
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_starts_with(struct slice slice, struct slice prefix)
{
    return slice_equal(slice_head(slice, prefix.size), prefix);
}

/* Orders by unsigned bytes; a prefix sorts first. */
static inline int slice_compare(struct slice a, struct slice b)
{
    size_t common = a.size < b.size ? a.size : b.size;
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Copies the bytes to `to` and returns their end. Unlike memcpy, accepts an empty slice. */
static inline char *slice_copy(char *to, struct slice slice)
{
    if (slice.size) memcpy(to, slice.data, slice.size);
    return to + slice.size;
}
