/* Reading a skiplist. */
#include "core/base/skiplist_path.h"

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
    return (struct skiplist_cursor){list, node, (unsigned)rest, rank,
                                    node_row(node, (unsigned)rest)};
}

struct skiplist_cursor skiplist_seek(const struct skiplist *list, struct slice from)
{
    if (!list->top) return (struct skiplist_cursor){.list = list};
    struct skiplist_path path;
    struct search search = search_for(from);
    descend(list, &search, &path);
    size_t rank = 0;
    for (unsigned level = 1; level <= path.top; level++)
        rank += rows_before(path.nodes[level], path.slots[level]);
    rank += path.slots[0] = search_rows(&search, path.nodes[0], 0);
    if (path.slots[0] == path.nodes[0]->count) return skiplist_seek_rank(list, rank);
    return (struct skiplist_cursor){list, path.nodes[0], path.slots[0], rank,
                                    node_row(path.nodes[0], path.slots[0])};
}

void skiplist_advance(struct skiplist_cursor *cursor, struct slice from)
{
    const struct skiplist_node *node = cursor->node;
    if (!node) return;
    if (slice_compare(from, node_row(node, node->count - 1U)) > 0) {
        *cursor = skiplist_seek(cursor->list, from);
        return;
    }
    struct search search = search_for(from);
    unsigned slot = search_rows(&search, node, cursor->slot);
    cursor->rank += slot - cursor->slot;
    cursor->slot = slot;
    cursor->row = node_row(node, slot);
}

/* Nodes move as they grow, so neighbours do not point at each other. The way down to the next one
 * is in the cache, and is taken once in some forty rows. */
void skiplist_next(struct skiplist_cursor *cursor)
{
    cursor->rank++;
    if (++cursor->slot < cursor->node->count)
        cursor->row = node_row(cursor->node, cursor->slot);
    else
        *cursor = skiplist_seek_rank(cursor->list, cursor->rank);
}

void skiplist_previous(struct skiplist_cursor *cursor)
{
    cursor->rank--;
    if (cursor->slot)
        cursor->row = node_row(cursor->node, --cursor->slot);
    else
        *cursor = skiplist_seek_rank(cursor->list, cursor->rank);
}
