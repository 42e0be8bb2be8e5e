/* Finds a row's slot in one node. Private to the skiplist.
 *
 * Half of a binary search's branches are mispredicted, which costs more than its comparisons. So
 * rows are compared as numbers, by a window of eight bytes after those that the whole node shares
 * with the wanted row, and only a tie takes a branch. */
#pragma once

#include <endian.h>
#include <sys/param.h>

#include "core/base/skiplist_node.h"

enum { WINDOW_SIZE = NODE_PADDING };

struct search {
    struct slice row;
    uint64_t head; /* Its first window. */
    bool found;    /* In the node that was searched last. */
};

static inline uint64_t window_at(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return be64toh(word);
}

/* Zeroes all but the first `size` bytes. */
static inline uint64_t window_cut(uint64_t window, size_t size)
{
    static const uint64_t masks[WINDOW_SIZE + 1] = {0,           ~0ULL << 56, ~0ULL << 48,
                                                    ~0ULL << 40, ~0ULL << 32, ~0ULL << 24,
                                                    ~0ULL << 16, ~0ULL << 8,  ~0ULL};
    return window & masks[MIN(size, WINDOW_SIZE)];
}

static inline uint64_t window_skip(uint64_t window, size_t size)
{
    return size < WINDOW_SIZE ? window << 8 * size : 0;
}

static inline struct search search_for(struct slice row)
{
    if (row.size >= WINDOW_SIZE) return (struct search){row, window_at(row.data), false};
    uint64_t head = 0;
    for (size_t i = 0; i < row.size; i++) head = head << 8 | (uint8_t)row.data[i];
    return (struct search){row, window_skip(head, WINDOW_SIZE - row.size), false};
}

/* The wanted row from `at` on, with zeros past its end. Unlike a node, it has no padding. */
static inline uint64_t search_window(const struct search *search, size_t at)
{
    if (search->row.size < WINDOW_SIZE) return window_skip(search->head, at);
    size_t start = MIN(at, search->row.size - WINDOW_SIZE);
    return window_skip(window_at(search->row.data + start), at - start);
}

/* How many leading bytes the wanted row shares with both of these, and so with all between. */
static inline size_t search_shared(const struct search *search, struct slice first,
                                   struct slice last)
{
    size_t size = MIN(search->row.size, MIN(first.size, last.size));
    for (uint64_t at = 0, wanted = search->head;; wanted = search_window(search, at)) {
        uint64_t difference =
            (wanted ^ window_at(first.data + at)) | (wanted ^ window_at(last.data + at));
        if (difference) return MIN(size, at + (size_t)__builtin_clzll(difference) / 8);
        if ((at += WINDOW_SIZE) >= size) return size;
    }
}

/* Whether a row is the wanted one or lies before it. */
__attribute__((noinline, unused)) static bool
search_passes(struct search *search, const struct skiplist_node *node, size_t slot)
{
    int order = slice_compare(node_row(node, (unsigned)slot), search->row);
    search->found |= order == 0;
    return order <= 0;
}

/* The first slot from `low` on whose row lies after the wanted one. */
__attribute__((always_inline)) static inline unsigned
search_past(struct search *search, const struct skiplist_node *node, size_t low, size_t link_size)
{
    size_t left = node->count - low;
    search->found = false;
    for (; node->spills && left; left /= 2)
        if (search_passes(search, node, low + left / 2)) low += left - left / 2;
    if (!left) return (unsigned)low;

    const uint16_t *bounds = node->bounds, *last = &bounds[node->count - 1];
    const char *rows = (const char *)node + node_header_size(node->count) + link_size;
    size_t shared = search_shared(
        search, (struct slice){rows + bounds[low], bounds[low + 1] - bounds[low] - link_size},
        (struct slice){rows + last[0], last[1] - last[0] - link_size});
    uint64_t wanted = search_window(search, shared);
    for (; left; left /= 2) {
        size_t middle = low + left / 2, start = bounds[middle] + shared;
        uint64_t window =
            window_cut(window_at(rows + start), bounds[middle + 1] - link_size - start);
        bool passed = window < wanted;
        if (__builtin_expect(window == wanted, false)) passed = search_passes(search, node, middle);
        low += (left - left / 2) & -(size_t)passed;
    }
    return (unsigned)low;
}

/* The first slot from `low` on whose row is at or after the wanted one. */
static inline unsigned search_rows(struct search *search, const struct skiplist_node *node,
                                   unsigned low)
{
    unsigned past = search_past(search, node, low, 0);
    return past - search->found;
}

/* The slot of the link behind which the wanted row belongs. */
static inline unsigned search_links(struct search *search, const struct skiplist_node *node)
{
    return search_past(search, node, 1, sizeof(struct link)) - 1;
}
