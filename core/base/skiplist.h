/* An ordered set of rows with rank. A row is a non-empty byte string, encoded so that byte order
 * is query order; this module knows nothing of entities. Each node holds many rows, and each link
 * counts the rows that it passes.
 *
 * Ownership: the list copies what it is given and lends what it returns, until its next write.
 * Locking:   none inside. Calls that take a const list, and cursors, may run side by side.
 * Errors:    0 or a negative errno. A failed call changes nothing. */
#pragma once

#include "core/base/slice.h"

struct skiplist;

/* A place in a list: on a row, or past the last. Valid until the list's next write. */
struct skiplist_cursor {
    const struct skiplist *list;
    const struct skiplist_node *node;
    unsigned slot;
    size_t rank; /* Rows before this place. */
    struct slice row;
};

/* NULL when out of memory. An empty list is small: there is one per property. */
struct skiplist *skiplist_new(void);
/* Accepts NULL. */
void skiplist_free(struct skiplist *list);
/* Frees a bounded part; true once the list is gone. Nothing else may use it in between. */
bool skiplist_free_some(struct skiplist *list);

size_t skiplist_count(const struct skiplist *list);
size_t skiplist_memory(const struct skiplist *list);

/* Fails with -EEXIST or -ENOMEM. */
int skiplist_insert(struct skiplist *list, struct slice row);
/* Inserts strictly ascending rows, but for those that are there already. Fast where they follow all
 * others. After -ENOMEM, some may be in. */
int skiplist_insert_ascending(struct skiplist *list, const struct slice *rows, size_t count);
/* Fails only with -ENOENT, so an insert can always be undone. */
int skiplist_remove(struct skiplist *list, struct slice row);

enum {
    SKIPLIST_LEVELS_MAX = 24, /* Each takes at least eight times the inserts of the one below. */
    SKIPLIST_TARGETS_MAX = 16,
};

/* The node and slot that a search took on each level. Private. */
struct skiplist_path {
    uint64_t shape; /* The list's, at the time. */
    unsigned top;
    unsigned slots[SKIPLIST_LEVELS_MAX];
    struct skiplist_node *nodes[SKIPLIST_LEVELS_MAX];
};

/* A row to insert or remove. Set the first two fields. */
struct skiplist_target {
    struct skiplist *list;
    struct slice row;
    struct skiplist_path path;
};

/* Descends towards up to SKIPLIST_TARGETS_MAX rows interleaved, so that their cache misses overlap.
 */
void skiplist_approach(struct skiplist_target *targets, size_t count);
/* As skiplist_insert and skiplist_remove, for a target that has been approached. The list may have
 * been written to since. */
int skiplist_insert_target(struct skiplist_target *target);
int skiplist_remove_target(struct skiplist_target *target);

/* The first row at or after `from`. */
struct skiplist_cursor skiplist_seek(const struct skiplist *list, struct slice from);
/* The row that has `rank` rows before it, or the end. */
struct skiplist_cursor skiplist_seek_rank(const struct skiplist *list, size_t rank);
/* Moves to the first row at or after `from`, never back. Cheap when that row is near. */
void skiplist_advance(struct skiplist_cursor *cursor, struct slice from);
/* Must be on a row. */
void skiplist_next(struct skiplist_cursor *cursor);
/* Must have a rank above 0. */
void skiplist_previous(struct skiplist_cursor *cursor);
/* Empty at the end. */
static inline struct slice skiplist_row(const struct skiplist_cursor *cursor)
{
    return cursor->row;
}
