/* The list is deterministic: a node gains a link on the level above when it splits, not by the toss
 * of a coin, and each level's links are packed into nodes as the rows are. So its shape is that of
 * a counted B+ tree, and a seek loads one node a level. */
#include "core/base/skiplist.h"

#include <assert.h>
#include <errno.h>

#include "core/base/memory.h"
#include "core/base/skiplist_path.h"

enum {
    CELL_SIZE_USUAL = 48, /* A node is full when one of these would take it past NODE_SIZE. */
    FREE_SLICE_CELLS = 32 * 1024,
};

void skiplist_approach(struct skiplist_target *targets, size_t count)
{
    assert(count <= SKIPLIST_TARGETS_MAX);
    struct search searches[SKIPLIST_TARGETS_MAX];
    unsigned top = 0;
    for (size_t i = 0; i < count; i++) {
        searches[i] = search_for(targets[i].row);
        start_path(targets[i].list, &targets[i].path);
        top = MAX(top, targets[i].path.top);
    }
    for (unsigned level = top; level > 0; level--)
        for (size_t i = 0; i < count; i++)
            if (level <= targets[i].path.top) step_down(&searches[i], &targets[i].path, level);
}

static struct link *link_to(const struct skiplist_path *path, unsigned level)
{
    return node_link(path->nodes[level + 1], path->slots[level + 1]);
}

/* Completes the path, and says whether the row is there. The list must not be empty. */
static bool arrive(struct skiplist_target *target)
{
    struct skiplist_path *path = &target->path;
    struct search search = search_for(target->row);
    if (path->shape != target->list->shape) descend(target->list, &search, path);
    /* A node of rows moves as it grows, with no change of shape. */
    path->nodes[0] = path->top ? link_to(path, 0)->node : target->list->top;
    path->slots[0] = search_rows(&search, path->nodes[0], 0);
    return search.found;
}

/* Puts `node` in the place of the path's node on its level. */
static void relink(struct skiplist *list, struct skiplist_path *path, struct skiplist_node *node)
{
    path->nodes[node->level] = node;
    if (node->level == path->top)
        list->top = node;
    else
        link_to(path, node->level)->node = node;
}

static void count_rows(struct skiplist *list, const struct skiplist_path *path, int change)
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
    struct slice before = cells[at - 1].row, first = cells[at].row;
    size_t shared = 0;
    while (shared < before.size && before.data[shared] == first.data[shared]) shared++;
    return node_cell_init(boundary, slice_head(first, shared + 1), &list->memory);
}

/* Links two halves in the place of the path's node on their level. */
static bool link_halves(struct skiplist *list, struct skiplist_path *path, struct link left,
                        struct cell right)
{
    unsigned level = left.node->level, above = level + 1;
    if (level == path->top) {
        assert(above < SKIPLIST_LEVELS_MAX);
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
static bool split(struct skiplist *list, struct skiplist_path *path, unsigned level)
{
    struct skiplist_node *node = path->nodes[level];
    struct cell cells[NODE_CELLS_MAX], right;
    unpack(node, cells);
    list->shape++;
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
static int make_room(struct skiplist_target *target)
{
    struct skiplist_path *path = &target->path;
    while (!arrive(target)) {
        if (!is_full(path->nodes[0])) return 0;
        unsigned level = 0;
        while (level < path->top && is_full(path->nodes[level + 1])) level++;
        if (!split(target->list, path, level)) return -ENOMEM;
    }
    return -EEXIST;
}

static int insert_first(struct skiplist *list, struct cell cell)
{
    list->top = node_new(0, &cell, 1, &list->memory);
    list->count = list->top != NULL;
    list->shape++;
    return list->top ? 0 : -ENOMEM;
}

static int insert_another(struct skiplist_target *target, struct cell cell)
{
    struct skiplist *list = target->list;
    struct skiplist_path *path = &target->path;
    int err = make_room(target);
    if (err) return err;
    struct skiplist_node *node = node_insert(path->nodes[0], path->slots[0], cell, &list->memory);
    if (!node) return -ENOMEM;
    relink(list, path, node);
    count_rows(list, path, 1);
    return 0;
}

int skiplist_insert_target(struct skiplist_target *target)
{
    struct skiplist *list = target->list;
    struct cell cell;
    if (!node_cell_init(&cell, target->row, &list->memory)) return -ENOMEM;
    int err = list->top ? insert_another(target, cell) : insert_first(list, cell);
    if (err) node_cell_release(cell, &list->memory);
    return err;
}

static void aim(struct skiplist_target *target, struct skiplist *list, struct slice row)
{
    target->list = list;
    target->row = row;
    skiplist_approach(target, 1);
}

int skiplist_insert(struct skiplist *list, struct slice row)
{
    struct skiplist_target target;
    aim(&target, list, row);
    return skiplist_insert_target(&target);
}

static bool is_at_end(const struct skiplist_path *path)
{
    for (unsigned level = 0; level <= path->top; level++)
        if (path->slots[level] + (level > 0) < path->nodes[level]->count) return false;
    return true;
}

/* Fills the last node with the first of `rows`, and returns how many it took. */
static size_t fill_last(struct skiplist *list, struct skiplist_path *path, const struct slice *rows,
                        size_t count)
{
    struct skiplist_node *node = path->nodes[0];
    struct cell cells[NODE_CELLS_MAX];
    unsigned taken = 0, held = node->count;
    unpack(node, cells);
    for (size_t size = node_size(node); taken < count && !fills_node(size, held + taken); taken++) {
        if (rows[taken].size > NODE_ROW_SIZE_MAX) break;
        cells[held + taken] = (struct cell){.row = rows[taken]};
        size += sizeof *node->bounds + rows[taken].size;
    }
    struct skiplist_node *filled = taken ? node_new(0, cells, held + taken, &list->memory) : NULL;
    if (!filled) return 0;
    node_free(node, &list->memory);
    relink(list, path, filled);
    count_rows(list, path, (int)taken);
    return taken;
}

int skiplist_insert_ascending(struct skiplist *list, const struct slice *rows, size_t count)
{
    for (size_t done = 0, taken; done < count; done += taken ? taken : 1) {
        struct skiplist_target target;
        aim(&target, list, rows[done]);
        bool appends = list->top && !make_room(&target) && is_at_end(&target.path);
        taken = appends ? fill_last(list, &target.path, rows + done, count - done) : 0;
        if (!taken && skiplist_insert_target(&target) == -ENOMEM) return -ENOMEM;
    }
    return 0;
}

static void erase(struct skiplist *list, struct skiplist_path *path, unsigned level, unsigned slot)
{
    node_cell_release(node_cell(path->nodes[level], slot), &list->memory);
    relink(list, path, node_erase(path->nodes[level], slot, &list->memory));
}

/* Frees the path's node on `level`, which is empty, and the link to it. */
static void drop(struct skiplist *list, struct skiplist_path *path, unsigned level)
{
    struct skiplist_node *parent = path->nodes[level + 1];
    unsigned slot = path->slots[level + 1];
    node_free(path->nodes[level], &list->memory);
    list->shape++;
    /* The first cell has no row, so it stays and takes over the second's link. */
    if (slot == 0 && parent->count > 1) {
        *node_link(parent, 0) = *node_link(parent, 1);
        slot = 1;
    }
    erase(list, path, level + 1, slot);
}

/* Joins the nodes behind the links at `slot` and before it, if that leaves room to spare. */
static bool merge(struct skiplist *list, struct skiplist_path *path, unsigned level, unsigned slot)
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

    list->shape++;
    node_free(left->node, &list->memory);
    node_free(right.link.node, &list->memory);
    *left = (struct link){joined, left->rows + right.link.rows};
    if (!level) node_cell_release(right, &list->memory);
    relink(list, path, node_erase(parent, slot, &list->memory));
    return true;
}

/* Does away with the path's node on `level` if it holds little. True if its parent lost a link. */
static bool tidy(struct skiplist *list, struct skiplist_path *path, unsigned level)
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
        list->shape++;
    }
}

int skiplist_remove_target(struct skiplist_target *target)
{
    struct skiplist *list = target->list;
    struct skiplist_path *path = &target->path;
    if (!list->top || !arrive(target)) return -ENOENT;
    count_rows(list, path, -1);
    erase(list, path, 0, path->slots[0]);
    for (unsigned level = 0; level < path->top && tidy(list, path, level);) level++;
    lower_top(list);
    return 0;
}

int skiplist_remove(struct skiplist *list, struct slice row)
{
    struct skiplist_target target;
    aim(&target, list, row);
    return skiplist_remove_target(&target);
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
