/* The list is deterministic: a node gains a link on the level above when it splits, not by the toss
 * of a coin, and each level's links are packed into nodes as the rows are. So its shape is that of
 * a counted B+ tree, and a seek loads one node a level. */
#include "core/base/skiplist.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>

#include "core/base/memory.h"
#include "core/base/prefetch.h"
#include "core/base/skiplist_node.h"

enum {
    LEVELS_MAX = 24,      /* Each takes at least eight times the inserts of the one below. */
    CELL_SIZE_USUAL = 48, /* A node is full when one of these would take it past NODE_SIZE. */
    PREFETCH_WAYS = 16,
    FREE_SLICE_CELLS = 32 * 1024,
};

struct skiplist {
    struct skiplist_node *top; /* NULL when empty. No node is ever empty. */
    size_t count;
    size_t memory;
};

/* A search on its way down. All rows still in question lie between two that it has compared, so it
 * need not look again at the bytes that both share with its own. */
struct search {
    struct slice row;
    size_t shared_below, shared_above;
    bool found;
};

/* The node and slot that a search took on each level. */
struct path {
    struct skiplist_node *nodes[LEVELS_MAX];
    unsigned slots[LEVELS_MAX];
    unsigned top;
};

static uint64_t word_at(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

/* How many leading bytes two rows share, given that they share `known`. */
static inline size_t shared_size(struct slice a, struct slice b, size_t known)
{
    const size_t word = sizeof(uint64_t), size = a.size < b.size ? a.size : b.size;
    if (size < word) {
        while (known < size && a.data[known] == b.data[known]) known++;
        return known;
    }
    for (; known < size; known += word) {
        size_t at = known < size - word ? known : size - word;
        uint64_t difference = word_at(a.data + at) ^ word_at(b.data + at);
        if (difference) return at + (size_t)__builtin_ctzll(difference) / 8;
    }
    return size;
}

/* The first slot from `low` on whose row is at or after the search's. */
static unsigned search_node(struct search *search, const struct skiplist_node *node, unsigned low)
{
    const struct slice wanted = search->row;
    size_t below = search->shared_below, above = search->shared_above;
    bool found = false;
    for (unsigned high = node->count; low < high;) {
        unsigned middle = (low + high) / 2;
        struct slice row = node_row(node, middle);
        size_t shared = shared_size(wanted, row, below < above ? below : above);
        if (shared == row.size ||
            (shared < wanted.size && (uint8_t)row.data[shared] < (uint8_t)wanted.data[shared])) {
            found = shared == wanted.size;
            below = shared;
            low = middle + 1;
        } else {
            above = shared;
            high = middle;
        }
    }
    *search = (struct search){wanted, below, above, found};
    return low - found;
}

/* The slot of the link behind which the search's row belongs. */
static unsigned search_links(struct search *search, const struct skiplist_node *node)
{
    unsigned slot = search_node(search, node, 1);
    return search->found ? slot : slot - 1;
}

static struct skiplist_node *follow(const struct skiplist_node *node, unsigned slot)
{
    struct skiplist_node *next = node_link(node, slot)->node;
#pragma GCC unroll 16
    for (size_t offset = 0; offset < NODE_SIZE; offset += CACHE_LINE_SIZE)
        prefetch((const char *)next + offset);
    return next;
}

static size_t rows_before(const struct skiplist_node *node, unsigned slot)
{
    if (!node->level) return slot;
    size_t rows = 0;
    for (unsigned i = 0; i < slot; i++) rows += node_link(node, i)->rows;
    return rows;
}

/* Whether the row is there. The list must not be empty. */
static bool descend(const struct skiplist *list, struct slice row, struct path *path)
{
    struct search search = {.row = row};
    struct skiplist_node *node = list->top;
    path->top = node->level;
    for (unsigned level = path->top; level > 0; level--) {
        path->nodes[level] = node;
        path->slots[level] = search_links(&search, node);
        node = follow(node, path->slots[level]);
    }
    path->nodes[0] = node;
    path->slots[0] = search_node(&search, node, 0);
    return search.found;
}

static struct link *link_to(const struct path *path, unsigned level)
{
    return node_link(path->nodes[level + 1], path->slots[level + 1]);
}

/* Puts `node` in the place of the path's node on its level. */
static void relink(struct skiplist *list, struct path *path, struct skiplist_node *node)
{
    path->nodes[node->level] = node;
    if (node->level == path->top)
        list->top = node;
    else
        link_to(path, node->level)->node = node;
}

static void count_rows(struct skiplist *list, const struct path *path, int change)
{
    for (unsigned level = 0; level < path->top; level++)
        link_to(path, level)->rows += (size_t)change;
    list->count += (size_t)change;
}

static bool fills_node(size_t size, unsigned cells)
{
    return cells >= NODE_CELLS_MAX ||
           (cells >= NODE_CELLS_MIN && size + CELL_SIZE_USUAL > NODE_SIZE);
}

static bool is_full(const struct skiplist_node *node)
{
    return fills_node(node_size(node), node->count);
}

static void unpack(const struct skiplist_node *node, struct cell *cells)
{
    for (unsigned slot = 0; slot < node->count; slot++) cells[slot] = node_cell(node, slot);
}

/* Makes the cell that will link to `cells[at]` and those after it. */
static bool make_boundary(struct skiplist *list, unsigned level, struct cell *cells, unsigned at,
                          struct cell *boundary)
{
    if (level) {
        *boundary = cells[at];
        cells[at] = (struct cell){.link = boundary->link};
        return true;
    }
    size_t telling = shared_size(cells[at - 1].row, cells[at].row, 0) + 1;
    return node_cell_init(boundary, slice_head(cells[at].row, telling), &list->memory);
}

/* Links two halves in the place of the path's node on their level. */
static bool link_halves(struct skiplist *list, struct path *path, struct link left,
                        struct cell right)
{
    unsigned level = left.node->level, above = level + 1;
    if (level == path->top) {
        assert(above < LEVELS_MAX);
        struct cell halves[] = {{.link = left}, right};
        struct skiplist_node *top = node_new(above, halves, 2, &list->memory);
        if (top) list->top = top;
        return top != NULL;
    }
    struct skiplist_node *parent =
        node_insert(path->nodes[above], path->slots[above] + 1, right, &list->memory);
    if (!parent) return false;
    relink(list, path, parent);
    *link_to(path, level) = left;
    return true;
}

/* Splits the path's node on `level`, whose parent has room. */
static bool split(struct skiplist *list, struct path *path, unsigned level)
{
    struct skiplist_node *node = path->nodes[level];
    struct cell cells[NODE_CELLS_MAX], right;
    unpack(node, cells);
    /* Rows that arrive in order will not come back to the left half, so leave it full. */
    unsigned count = node->count, at = path->slots[level] >= count - 1 ? count - 1 : count / 2;
    if (!make_boundary(list, level, cells, at, &right)) return false;

    struct link left = {node_new(level, cells, at, &list->memory), rows_before(node, at)};
    right.link.node = node_new(level, cells + at, count - at, &list->memory);
    right.link.rows = rows_before(node, count) - left.rows;
    if (left.node && right.link.node && link_halves(list, path, left, right)) {
        node_free(node, &list->memory);
        return true;
    }
    node_free(left.node, &list->memory);
    node_free(right.link.node, &list->memory);
    if (!level) node_cell_release(right, &list->memory);
    return false;
}

/* Finds a place with room for the row. Splits change no content, so a failure undoes none. */
static int make_room(struct skiplist *list, struct slice row, struct path *path)
{
    while (!descend(list, row, path)) {
        if (!is_full(path->nodes[0])) return 0;
        unsigned level = 0;
        while (level < path->top && is_full(path->nodes[level + 1])) level++;
        if (!split(list, path, level)) return -ENOMEM;
    }
    return -EEXIST;
}

static int insert_first(struct skiplist *list, struct cell cell)
{
    list->top = node_new(0, &cell, 1, &list->memory);
    list->count = list->top != NULL;
    return list->top ? 0 : -ENOMEM;
}

static int insert_another(struct skiplist *list, struct cell cell)
{
    struct path path;
    int err = make_room(list, cell.row, &path);
    if (err) return err;
    struct skiplist_node *node = node_insert(path.nodes[0], path.slots[0], cell, &list->memory);
    if (!node) return -ENOMEM;
    relink(list, &path, node);
    count_rows(list, &path, 1);
    return 0;
}

int skiplist_insert(struct skiplist *list, struct slice row)
{
    struct cell cell;
    if (!node_cell_init(&cell, row, &list->memory)) return -ENOMEM;
    int err = list->top ? insert_another(list, cell) : insert_first(list, cell);
    if (err) node_cell_release(cell, &list->memory);
    return err;
}

static void erase(struct skiplist *list, struct path *path, unsigned level, unsigned slot)
{
    node_cell_release(node_cell(path->nodes[level], slot), &list->memory);
    relink(list, path, node_erase(path->nodes[level], slot, &list->memory));
}

/* Frees the path's node on `level`, which is empty, and the link to it. */
static void drop(struct skiplist *list, struct path *path, unsigned level)
{
    struct skiplist_node *parent = path->nodes[level + 1];
    unsigned slot = path->slots[level + 1];
    node_free(path->nodes[level], &list->memory);
    /* The first cell has no row, so it stays and takes over the second's link. */
    if (slot == 0 && parent->count > 1) {
        *node_link(parent, 0) = *node_link(parent, 1);
        slot = 1;
    }
    erase(list, path, level + 1, slot);
}

/* Joins the nodes behind the links at `slot` and before it, if that leaves room to spare. */
static bool merge(struct skiplist *list, struct path *path, unsigned level, unsigned slot)
{
    struct skiplist_node *parent = path->nodes[level + 1];
    if (slot == 0 || slot == parent->count) return false;
    struct link *left = node_link(parent, slot - 1);
    struct cell right = node_cell(parent, slot), cells[NODE_CELLS_MAX];
    assert(right.link.node);
    unsigned at = left->node->count, count = at + right.link.node->count;
    size_t size = node_size(left->node) + node_size(right.link.node);
    if (fills_node(size + size / 8, count + count / 8)) return false;

    unpack(left->node, cells);
    unpack(right.link.node, cells + at);
    if (level) cells[at] = (struct cell){cells[at].link, right.row, right.spilled};
    struct skiplist_node *joined = node_new(level, cells, count, &list->memory);
    if (!joined) return false; /* Staying apart is harmless. */

    node_free(left->node, &list->memory);
    node_free(right.link.node, &list->memory);
    *left = (struct link){joined, left->rows + right.link.rows};
    if (!level) node_cell_release(right, &list->memory);
    relink(list, path, node_erase(parent, slot, &list->memory));
    return true;
}

/* Does away with the path's node on `level` if it holds little. True if its parent lost a link. */
static bool tidy(struct skiplist *list, struct path *path, unsigned level)
{
    const struct skiplist_node *node = path->nodes[level];
    if (!node->count) {
        drop(list, path, level);
        return true;
    }
    if (fills_node(3 * node_size(node), 3 * node->count)) return false;
    unsigned slot = path->slots[level + 1];
    return merge(list, path, level, slot) || merge(list, path, level, slot + 1);
}

static void lower_top(struct skiplist *list)
{
    while (list->top && list->top->count <= (list->top->level ? 1 : 0)) {
        struct skiplist_node *top = list->top;
        list->top = top->count ? node_link(top, 0)->node : NULL;
        node_free(top, &list->memory);
    }
}

int skiplist_remove(struct skiplist *list, struct slice row)
{
    struct path path;
    if (!list->top || !descend(list, row, &path)) return -ENOENT;
    count_rows(list, &path, -1);
    erase(list, &path, 0, path.slots[0]);
    for (unsigned level = 0; level < path.top && tidy(list, &path, level);) level++;
    lower_top(list);
    return 0;
}

struct skiplist *skiplist_new(void)
{
    struct skiplist *list = memory_alloc(sizeof *list);
    if (list) *list = (struct skiplist){.memory = memory_footprint(sizeof *list)};
    return list;
}

/* Frees from the back while the budget lasts. True once the node is gone. */
static bool free_node(struct skiplist *list, struct skiplist_node *node, ptrdiff_t *budget)
{
    for (unsigned slot = node->count; slot-- > 0; --*budget) {
        struct cell cell = node_cell(node, slot);
        if (node->level) {
            if (!cell.link.node) continue;
            if (*budget <= 0 || !free_node(list, cell.link.node, budget)) return false;
            node_link(node, slot)->node = NULL;
        }
        if (cell.spilled) *budget -= NODE_CELLS_MIN;
        node_cell_release(cell, &list->memory);
    }
    node_free(node, &list->memory);
    return true;
}

bool skiplist_free_some(struct skiplist *list)
{
    ptrdiff_t budget = FREE_SLICE_CELLS;
    if (list->top && !free_node(list, list->top, &budget)) return false;
    memory_free(list);
    return true;
}

void skiplist_free(struct skiplist *list)
{
    while (list && !skiplist_free_some(list)) continue;
}

size_t skiplist_count(const struct skiplist *list)
{
    return list->count;
}

size_t skiplist_memory(const struct skiplist *list)
{
    return list->memory;
}

static void prefetch_together(const struct skiplist_target *targets, size_t count)
{
    struct search searches[PREFETCH_WAYS];
    const struct skiplist_node *nodes[PREFETCH_WAYS];
    for (size_t i = 0; i < count; i++) {
        searches[i] = (struct search){.row = targets[i].row};
        nodes[i] = targets[i].list->top;
    }
    for (bool descending = true; descending;) {
        descending = false;
        for (size_t i = 0; i < count; i++) {
            const struct skiplist_node *node = nodes[i];
            if (!node || !node->level) continue;
            const struct skiplist_node *next = follow(node, search_links(&searches[i], node));
            nodes[i] = node->level > 1 ? next : NULL; /* Reading a last node would wait for it. */
            descending = true;
        }
    }
}

void skiplist_prefetch(const struct skiplist_target *targets, size_t count)
{
    for (size_t done = 0; done < count; done += PREFETCH_WAYS)
        prefetch_together(targets + done,
                          count - done < PREFETCH_WAYS ? count - done : PREFETCH_WAYS);
}

struct skiplist_cursor skiplist_seek_rank(const struct skiplist *list, size_t rank)
{
    if (rank >= list->count) return (struct skiplist_cursor){.list = list, .rank = list->count};
    const struct skiplist_node *node = list->top;
    size_t rest = rank;
    while (node->level) {
        unsigned slot = 0;
        while (rest >= node_link(node, slot)->rows) rest -= node_link(node, slot++)->rows;
        node = follow(node, slot);
    }
    return (struct skiplist_cursor){list, node, (unsigned)rest, rank};
}

struct skiplist_cursor skiplist_seek(const struct skiplist *list, struct slice from)
{
    if (!list->top) return (struct skiplist_cursor){.list = list};
    struct path path;
    descend(list, from, &path);
    size_t rank = 0;
    for (unsigned level = 0; level <= path.top; level++)
        rank += rows_before(path.nodes[level], path.slots[level]);
    if (path.slots[0] == path.nodes[0]->count) return skiplist_seek_rank(list, rank);
    return (struct skiplist_cursor){list, path.nodes[0], path.slots[0], rank};
}

void skiplist_advance(struct skiplist_cursor *cursor, struct slice from)
{
    const struct skiplist_node *node = cursor->node;
    if (!node) return;
    if (slice_compare(from, node_row(node, node->count - 1U)) > 0) {
        *cursor = skiplist_seek(cursor->list, from);
        return;
    }
    unsigned slot = search_node(&(struct search){.row = from}, node, cursor->slot);
    cursor->rank += slot - cursor->slot;
    cursor->slot = slot;
}

/* Nodes move as they grow, so neighbours do not point at each other. The way down to the next one
 * is in the cache, and is taken once in some forty rows. */
void skiplist_next(struct skiplist_cursor *cursor)
{
    cursor->rank++;
    if (++cursor->slot == cursor->node->count)
        *cursor = skiplist_seek_rank(cursor->list, cursor->rank);
}

void skiplist_previous(struct skiplist_cursor *cursor)
{
    cursor->rank--;
    if (cursor->slot)
        cursor->slot--;
    else
        *cursor = skiplist_seek_rank(cursor->list, cursor->rank);
}

struct slice skiplist_row(const struct skiplist_cursor *cursor)
{
    return cursor->node ? node_row(cursor->node, cursor->slot) : (struct slice){0};
}
