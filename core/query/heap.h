/* A binary heap of pointers to structs that start with a slice, ordered by that slice.
 *
 * Ownership: the owner provides `items` and what they point to. */
#pragma once

#include "core/base/slice.h"

struct heap {
    struct slice **items; /* The top is first. */
    size_t count;
    bool greatest_on_top;
};

static inline bool heap_above(const struct heap *heap, const struct slice *a, const struct slice *b)
{
    int order = slice_compare(*a, *b);
    return heap->greatest_on_top ? order > 0 : order < 0;
}

/* There must be room. */
static inline void heap_push(struct heap *heap, struct slice *item)
{
    size_t at = heap->count++;
    for (; at && heap_above(heap, item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
}

/* Restores the order after the top has changed. */
static inline void heap_sink_top(struct heap *heap)
{
    struct slice *item = heap->items[0];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count)
            child += heap_above(heap, heap->items[child + 1], heap->items[child]);
        if (!heap_above(heap, heap->items[child], item)) break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = item;
}

/* Leaves the top just past the end of the heap, so popping everything sorts `items`. */
static inline struct slice *heap_pop(struct heap *heap)
{
    struct slice *top = heap->items[0];
    heap->items[0] = heap->items[--heap->count];
    heap_sink_top(heap);
    heap->items[heap->count] = top;
    return top;
}
