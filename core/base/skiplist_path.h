/* The way from the top of a list down to a row. Private to the skiplist. */
#pragma once

#include "core/base/memory.h"
#include "core/base/prefetch.h"
#include "core/base/skiplist.h"
#include "core/base/skiplist_search.h"

struct skiplist {
    struct skiplist_node *top; /* NULL when empty. No node is ever empty. */
    size_t count;
    size_t memory;
    uint64_t shape; /* Rises when nodes come or go, which voids every path. */
};

static inline struct skiplist_node *follow(const struct skiplist_node *node, unsigned slot)
{
    struct skiplist_node *next = node_link(node, slot)->node;
#pragma GCC unroll 16
    for (size_t offset = 0; offset < NODE_SIZE; offset += CACHE_LINE_SIZE)
        prefetch((const char *)next + offset);
    return next;
}

static inline size_t rows_before(const struct skiplist_node *node, unsigned slot)
{
    if (!node->level) return slot;
    size_t rows = 0;
    for (unsigned i = 0; i < slot; i++) rows += node_link(node, i)->rows;
    return rows;
}

/* Takes the path from its node on `level` to the one below. */
static inline void step_down(struct search *search, struct skiplist_path *path, unsigned level)
{
    path->slots[level] = search_links(search, path->nodes[level]);
    path->nodes[level - 1] = follow(path->nodes[level], path->slots[level]);
}

static inline void start_path(const struct skiplist *list, struct skiplist_path *path)
{
    path->top = list->top ? list->top->level : 0;
    path->nodes[path->top] = list->top;
    path->shape = list->shape;
}

/* Goes down to level 0, but does not read the node there, which may still be on its way. */
static inline void descend(const struct skiplist *list, struct search *search,
                           struct skiplist_path *path)
{
    start_path(list, path);
    for (unsigned level = path->top; level > 0; level--) step_down(search, path, level);
}
