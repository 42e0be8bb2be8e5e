#include "core/base/skiplist_node.h"

#include "core/base/memory.h"

/* The allocator's own step, between half of NODE_SIZE and all of it. */
enum { CAPACITY_STEP = 128 };

bool node_cell_init(struct cell *cell, struct slice row, size_t *memory)
{
    *cell = (struct cell){.row = row};
    if (row.size <= NODE_ROW_SIZE_MAX) return true;
    char *copy = memory_alloc(row.size);
    if (!copy) return false;
    slice_copy(copy, row);
    *cell = (struct cell){.row = {copy, row.size}, .spilled = true};
    *memory += memory_footprint(row.size);
    return true;
}

void node_cell_release(struct cell cell, size_t *memory)
{
    if (!cell.spilled) return;
    *memory -= memory_footprint(cell.row.size);
    memory_free((char *)cell.row.data);
}

static size_t cell_size(const struct cell *cell, unsigned level)
{
    return node_link_size(level) + (cell->spilled ? sizeof cell->row : cell->row.size);
}

/* Fills a slot whose predecessors are in place. */
static inline void write_cell(struct skiplist_node *node, unsigned slot, const struct cell *cell)
{
    struct slice pointer = {(const char *)&cell->row, sizeof cell->row};
    char *start = node_at(node, slot);
    size_t end = node_offset(node, slot) + cell_size(cell, node->level);
    node->bounds[slot + 1] = (uint16_t)(end | (cell->spilled ? NODE_END_SPILLED : 0));
    node->spills |= cell->spilled;
    if (node->level) *(struct link *)start = cell->link;
    slice_copy(start + node_link_size(node->level), cell->spilled ? pointer : cell->row);
}

/* Adds to the bounds after `slot`. It goes by whole steps, which compile to vector instructions. */
static void move_bounds(struct skiplist_node *node, uint16_t slot, uint16_t distance)
{
    for (size_t first = slot & -NODE_BOUNDS_STEP; first <= node->count; first += NODE_BOUNDS_STEP) {
        uint16_t *bounds = &node->bounds[first];
        for (size_t i = 0; i < NODE_BOUNDS_STEP; i++)
            bounds[i] += (int16_t)i > (int16_t)(slot - first) ? distance : 0;
    }
}

/* Makes a node if given NULL. */
static struct skiplist_node *resize(struct skiplist_node *node, size_t size, size_t *memory)
{
    size_t before = node ? node->capacity : 0;
    size_t capacity = memory_footprint((size + CAPACITY_STEP - 1) / CAPACITY_STEP * CAPACITY_STEP);
    node = memory_resize(node, capacity);
    if (!node) return NULL;
    node->capacity = (uint16_t)capacity;
    *memory += capacity - before;
    return node;
}

struct skiplist_node *node_new(unsigned level, const struct cell *cells, unsigned count,
                               size_t *memory)
{
    size_t size = node_header_size(count) + NODE_PADDING;
    for (unsigned slot = 0; slot < count; slot++) size += cell_size(&cells[slot], level);
    struct skiplist_node *node = resize(NULL, size, memory);
    if (!node) return NULL;
    node->count = (uint16_t)count;
    node->level = (uint8_t)level;
    node->spills = false;
    memset(node->bounds, 0, node_header_size(count) - sizeof *node);
    for (unsigned slot = 0; slot < count; slot++) write_cell(node, slot, &cells[slot]);
    return node;
}

void node_free(struct skiplist_node *node, size_t *memory)
{
    if (node) *memory -= node->capacity;
    memory_free(node);
}

struct skiplist_node *node_insert(struct skiplist_node *node, unsigned slot, struct cell cell,
                                  size_t *memory)
{
    size_t added = cell_size(&cell, node->level);
    size_t shift = node_header_size(node->count + 1U) - node_header_size(node->count);
    size_t size = node_size(node) + shift + added;
    if (size > node->capacity) node = resize(node, size, memory);
    if (!node) return NULL;

    char *first = node_at(node, 0), *gap = node_at(node, slot), *end = node_at(node, node->count);
    memmove(gap + shift + added, gap, (size_t)(end - gap));
    if (shift) memmove(first + shift, first, (size_t)(gap - first));
    memmove(&node->bounds[slot + 1], &node->bounds[slot],
            (++node->count - slot) * sizeof *node->bounds);
    move_bounds(node, (uint16_t)slot, (uint16_t)added);
    write_cell(node, slot, &cell);
    return node;
}

struct skiplist_node *node_erase(struct skiplist_node *node, unsigned slot, size_t *memory)
{
    char *first = node_at(node, 0), *gap = node_at(node, slot), *end = node_at(node, node->count);
    size_t removed = (size_t)(node_at(node, slot + 1) - gap);
    size_t shift = node_header_size(node->count) - node_header_size(node->count - 1U);
    memmove(&node->bounds[slot + 1], &node->bounds[slot + 2],
            (--node->count - slot) * sizeof *node->bounds);
    move_bounds(node, (uint16_t)slot, (uint16_t)-removed);
    if (shift) memmove(first - shift, first, (size_t)(gap - first));
    memmove(gap - shift, gap + removed, (size_t)(end - gap) - removed);

    size_t size = node_size(node);
    if (size + size / 4 + CAPACITY_STEP >= node->capacity) return node;
    struct skiplist_node *smaller = resize(node, size, memory);
    return smaller ? smaller : node;
}
