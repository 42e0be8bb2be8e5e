#include "core/base/skiplist_node.h"

#include "core/base/memory.h"

enum {
    ROW_SIZE_PACKED_MAX = 256,
    CAPACITY_STEP = 128, /* The allocator's own step, between half of NODE_SIZE and all of it. */
};

bool node_cell_init(struct cell *cell, struct slice row, size_t *memory)
{
    *cell = (struct cell){.row = row};
    if (row.size <= ROW_SIZE_PACKED_MAX) return true;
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
static void write_cell(struct skiplist_node *node, unsigned slot, const struct cell *cell)
{
    struct slice pointer = {(const char *)&cell->row, sizeof cell->row};
    if (node->level) *node_link(node, slot) = cell->link;
    slice_copy(node_at(node, slot) + node_link_size(node->level),
               cell->spilled ? pointer : cell->row);
    size_t end = node_offset(node, slot) + cell_size(cell, node->level);
    node->ends[slot] = (uint16_t)(end | (cell->spilled ? NODE_END_SPILLED : 0));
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
    size_t size = sizeof(struct skiplist_node) + count * sizeof(uint16_t);
    for (unsigned slot = 0; slot < count; slot++) size += cell_size(&cells[slot], level);
    struct skiplist_node *node = resize(NULL, size, memory);
    if (!node) return NULL;
    node->count = (uint16_t)count;
    node->level = (uint16_t)level;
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
    size_t size = node_size(node) + sizeof *node->ends + added;
    if (size > node->capacity) node = resize(node, size, memory);
    if (!node) return NULL;

    char *first = node_at(node, 0), *gap = node_at(node, slot), *end = node_at(node, node->count);
    memmove(gap + sizeof *node->ends + added, gap, (size_t)(end - gap));
    memmove(first + sizeof *node->ends, first, (size_t)(gap - first));
    for (unsigned i = node->count++; i > slot; i--)
        node->ends[i] = (uint16_t)(node->ends[i - 1] + added);
    write_cell(node, slot, &cell);
    return node;
}

struct skiplist_node *node_erase(struct skiplist_node *node, unsigned slot, size_t *memory)
{
    char *first = node_at(node, 0), *gap = node_at(node, slot), *end = node_at(node, node->count);
    size_t removed = (size_t)(node_at(node, slot + 1) - gap);
    node->count--;
    for (unsigned i = slot; i < node->count; i++)
        node->ends[i] = (uint16_t)(node->ends[i + 1] - removed);
    memmove(first - sizeof *node->ends, first, (size_t)(gap - first));
    memmove(gap - sizeof *node->ends, gap + removed, (size_t)(end - gap) - removed);

    size_t size = node_size(node);
    if (size + size / 4 + CAPACITY_STEP >= node->capacity) return node;
    struct skiplist_node *smaller = resize(node, size, memory);
    return smaller ? smaller : node;
}
