/* One node of a skiplist: cells packed in order, in one allocation that grows and shrinks with
 * them, so a node is nearly full whatever the order of inserts. Private to the skiplist.
 *
 *     | header | bounds[count + 1] | free | cell 0 | cell 1 | ... | free | padding |
 *
 * A cell on level 0 is a row. A cell above is a link, then the least row that may lie behind it;
 * the first cell needs none. A long row is spilled: its cell holds a struct slice that points to
 * it.
 *
 * Ownership: a node does not own its spilled rows, so cells move between nodes freely. `memory` is
 *            the list's count of bytes, which every call that allocates or frees keeps true. */
#pragma once

#include "core/base/slice.h"

enum {
    NODE_SIZE = 1024,    /* What a node of short rows grows to: 16 cache lines, loaded at once. */
    NODE_CELLS_MIN = 16, /* A node of long rows grows past NODE_SIZE until it has this many. */
    NODE_CELLS_MAX = 128,
    NODE_ROW_SIZE_MAX = 256, /* A longer one is spilled. */
    NODE_BOUNDS_STEP = 8,    /* Room for bounds comes in steps, so that the cells seldom move. */
    NODE_PADDING = 8,        /* This much can be read from any place in a row, or from its end. */
    NODE_END_SPILLED = 0x8000,
};

struct skiplist_node {
    uint16_t count;
    uint16_t capacity;
    uint8_t level;
    bool spills;       /* It has, or once had, a spilled row. */
    uint16_t bounds[]; /* 0, then where each cell ends; and NODE_END_SPILLED. */
};

struct __attribute__((packed, may_alias)) link {
    struct skiplist_node *node;
    size_t rows; /* How many it passes. */
};

/* A cell outside a node. Unless it is spilled, it borrows its row. */
struct cell {
    struct link link;
    struct slice row;
    bool spilled;
};

/* Copies the row if it is long. False when out of memory. */
bool node_cell_init(struct cell *cell, struct slice row, size_t *memory);
/* Frees a spilled row. */
void node_cell_release(struct cell cell, size_t *memory);

/* NULL when out of memory. */
struct skiplist_node *node_new(unsigned level, const struct cell *cells, unsigned count,
                               size_t *memory);
/* Accepts NULL. */
void node_free(struct skiplist_node *node, size_t *memory);
/* Both return the node, which may have moved. Only the first can fail, with NULL. */
struct skiplist_node *node_insert(struct skiplist_node *node, unsigned slot, struct cell cell,
                                  size_t *memory);
struct skiplist_node *node_erase(struct skiplist_node *node, unsigned slot, size_t *memory);

static inline size_t node_link_size(unsigned level)
{
    return level ? sizeof(struct link) : 0;
}

static inline size_t node_offset(const struct skiplist_node *node, unsigned slot)
{
    return node->bounds[slot] & (NODE_END_SPILLED - 1U);
}

/* All that lies before the first of `count` cells. */
static inline size_t node_header_size(unsigned count)
{
    return sizeof(struct skiplist_node) + ((count | (NODE_BOUNDS_STEP - 1)) + 1) * sizeof(uint16_t);
}

/* Where a cell starts. `slot` may be the count. */
static inline char *node_at(const struct skiplist_node *node, unsigned slot)
{
    return (char *)node + node_header_size(node->count) + node_offset(node, slot);
}

static inline size_t node_size(const struct skiplist_node *node)
{
    return node_header_size(node->count) + node_offset(node, node->count) + NODE_PADDING;
}

static inline struct link *node_link(const struct skiplist_node *node, unsigned slot)
{
    return (struct link *)node_at(node, slot);
}

static inline struct slice node_row(const struct skiplist_node *node, unsigned slot)
{
    const char *start = node_at(node, slot) + node_link_size(node->level);
    struct slice row = {start, (size_t)(node_at(node, slot + 1) - start)};
    if (__builtin_expect(node->bounds[slot + 1] & NODE_END_SPILLED, 0))
        memcpy(&row, start, sizeof row);
    return row;
}

static inline struct cell node_cell(const struct skiplist_node *node, unsigned slot)
{
    return (struct cell){.link = node->level ? *node_link(node, slot) : (struct link){0},
                         .row = node_row(node, slot),
                         .spilled = node->bounds[slot + 1] & NODE_END_SPILLED};
}
