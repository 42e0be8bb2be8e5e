/* One cache item, packed with no padding:
 *
 *     header (22 bytes) | key | client flags (4 bytes, if not zero) | value
 *
 * Locking: its partition's lock covers all of it. */
#pragma once

#include <assert.h>

#include "core/base/slice.h"

enum { ITEM_OFFSET_BITS = 19, ITEM_SIZE_BITS = 13, ITEM_USES_MAX = 3 };

struct __attribute__((packed)) item {
    uint64_t cas;
    uint32_t expires;
    uint32_t accessed;
    uint32_t offset : ITEM_OFFSET_BITS; /* Within its segment. */
    uint32_t size : ITEM_SIZE_BITS;     /* Header included; 0 if it has a segment to itself. */
    uint8_t key_size;
    uint8_t uses : 2; /* Reads that eviction has not yet spent. */
    bool live : 1;    /* The table points to it. */
    bool has_flags : 1;
    bool fetched : 1;
    bool stale : 1;
    bool claimed : 1; /* A reader has won the right to refresh it. */
    char bytes[];
};
static_assert(sizeof(struct item) == 22, "the layout above");

/* A run of items, written once from front to back. */
struct segment {
    struct segment *prev, *next;
    struct queue *queue;
    uint32_t capacity;
    uint32_t used;
    uint32_t live; /* Of the used bytes, those of live items. */
    char items[];
};

static inline struct segment *item_segment(const struct item *item)
{
    return (struct segment *)((const char *)item - item->offset - offsetof(struct segment, items));
}

static inline size_t item_size(const struct item *item)
{
    return item->size ? item->size : item_segment(item)->used;
}

static inline size_t item_size_for(size_t key_size, bool has_flags, size_t value_size)
{
    return sizeof(struct item) + key_size + (has_flags ? sizeof(uint32_t) : 0) + value_size;
}

static inline uint32_t item_idle_seconds(const struct item *item, uint32_t now)
{
    return now > item->accessed ? now - item->accessed : 0;
}

static inline struct slice item_key(const struct item *item)
{
    return (struct slice){item->bytes, item->key_size};
}

static inline uint32_t item_flags(const struct item *item)
{
    uint32_t flags = 0;
    if (item->has_flags) memcpy(&flags, item->bytes + item->key_size, sizeof flags);
    return flags;
}

static inline struct slice item_value(const struct item *item)
{
    size_t start = item_size_for(item->key_size, item->has_flags, 0);
    return (struct slice){(const char *)item + start, item_size(item) - start};
}
