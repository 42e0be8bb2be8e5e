/* Finds a row's slot in one node. Private to the skiplist.
 *
 * Half of a binary search's branches are mispredicted, which costs more than its comparisons. So
 * rows are compared as numbers, by the eight bytes after those that the whole node shares with the
 * wanted row, and only a tie takes a branch. */
#pragma once

#include <endian.h>
#include <sys/param.h>

#include "core/base/skiplist_node.h"

enum { WINDOW_SIZE = sizeof(uint64_t) };

struct search {
    struct slice row;
    uint64_t head; /* Its first window. */
    bool found;    /* In the node that was searched last. */
};

/* In two steps, since a shift by all 64 bits is undefined. */
static inline uint64_t shift_out(uint64_t window, size_t bytes)
{
    return window << 4 * bytes << 4 * bytes;
}

/* The bytes from `at` on, with zeros past the end. It reads back from there, so a row shorter than
 * a window must lie in a node, behind the header. */
static inline uint64_t window_at(struct slice row, size_t at)
{
    size_t end = MIN(at + WINDOW_SIZE, row.size);
    uint64_t word;
    memcpy(&word, row.data + end - WINDOW_SIZE, WINDOW_SIZE);
    return shift_out(be64toh(word), at + WINDOW_SIZE - end);
}

static inline struct search search_for(struct slice row)
{
    if (row.size >= WINDOW_SIZE) return (struct search){row, window_at(row, 0), false};
    uint64_t head = 0;
    for (size_t i = 0; i < row.size; i++) head = head << 8 | (uint8_t)row.data[i];
    return (struct search){row, shift_out(head, WINDOW_SIZE - row.size), false};
}

static inline uint64_t search_window(const struct search *search, size_t at)
{
    return search->row.size < WINDOW_SIZE ? shift_out(search->head, at)
                                          : window_at(search->row, at);
}

/* How many leading bytes the search's row shares with both of these, and so with all between. */
static inline size_t search_shared(const struct search *search, struct slice first,
                                   struct slice last)
{
    size_t size = MIN(search->row.size, MIN(first.size, last.size));
    for (size_t at = 0; at < size; at += WINDOW_SIZE) {
        uint64_t wanted = search_window(search, at);
        uint64_t difference = (wanted ^ window_at(first, at)) | (wanted ^ window_at(last, at));
        if (difference) return MIN(size, at + (size_t)__builtin_clzll(difference) / 8);
    }
    return size;
}

/* The first slot from `low` on whose row lies after the search's. */
static inline unsigned search_past(struct search *search, const struct skiplist_node *node,
                                   unsigned low)
{
    search->found = false;
    if (low == node->count) return low;
    size_t shared = search_shared(search, node_row(node, low), node_row(node, node->count - 1U));
    uint64_t wanted = search_window(search, shared);
    for (unsigned left = node->count - low; left; left /= 2) {
        unsigned step = left - left / 2;
        struct slice row = node_row(node, low + left / 2);
        uint64_t window = window_at(row, shared);
        bool passed = window < wanted;
        if (__builtin_expect(window == wanted, false)) {
            int order = slice_compare(slice_skip(row, shared), slice_skip(search->row, shared));
            search->found |= order == 0;
            passed = order <= 0;
        }
        low += step & -(unsigned)passed;
    }
    return low;
}

/* The first slot from `low` on whose row is at or after the search's. */
static inline unsigned search_rows(struct search *search, const struct skiplist_node *node,
                                   unsigned low)
{
    unsigned past = search_past(search, node, low);
    return past - search->found;
}

/* The slot of the link behind which the search's row belongs. */
static inline unsigned search_links(struct search *search, const struct skiplist_node *node)
{
    return search_past(search, node, 1) - 1;
}
