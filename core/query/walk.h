/* Walks a range of one index, in any mix of directions.
 *
 * A row is a fixed prefix and then pieces: the other columns, and the key. Each piece is taken in
 * the index's direction or against it. Neighbours that go the same way form a level, and the rows
 * that agree up to the end of a level form a group, which is one run of the index. So ORDER BY age
 * DESC takes the groups of equal age backwards, and the keys inside each forwards.
 *
 * Locking: the namespace's lock or pin, without a break from the first seek on.
 * Errors:  through the scope's arena. */
#pragma once

#include "core/query/range.h"
#include "core/query/scope.h"

struct walk {
    /* Set by the planner. */
    const struct index_shape *shape;
    const struct skiplist *list; /* NULL while no entity has the kind or property. */
    struct slice prefix;
    size_t piece_count;
    uint64_t descending; /* A bit for each piece that is wanted so. */

    /* The current row. */
    struct slice suffix; /* Its pieces, inverted where they are wanted descending. */
    struct slice short_key;
    uint64_t doubles; /* A bit for each piece. */

    bool started, ended;
    uint64_t visited;

    struct scope *scope;
    struct slice low, high; /* Of the range, as the index holds it. */
    struct slice origin;    /* Where the first seek aimed. Kept only in a transaction. */
    uint64_t inverted;      /* The pieces that the index holds descending. */
    uint64_t flipped;       /* Those that are taken against it. */
    struct level *levels;
    size_t level_count;
    struct buffer *target, *edge, *rendered;
};

/* `range` bounds the first piece, and may be NULL. Its exclusions are the caller's business. */
void walk_init(struct walk *walk, struct scope *scope, const struct range *range);

/* Both return false at the end. A bound holds whole pieces, as `suffix` does. Once started, a walk
 * seeks only onwards. */
bool walk_seek(struct walk *walk, struct bound bound);
bool walk_next(struct walk *walk);

/* How many rows its whole range has. O(log n). */
size_t walk_size(struct walk *walk);
/* How many rows follow the current one. O(log n). */
size_t walk_remaining(struct walk *walk);
/* How many rows have `value`, or one that comes later, as their first piece. O(log n). */
size_t walk_rows_from(struct walk *walk, struct slice value);
/* Moves, either way, to the row that `remaining` rows follow. O(log n). */
void walk_jump(struct walk *walk, size_t remaining);

/* The part [low, high) of the index that a started walk's answers depend on. Valid until the next
 * call. Only in a transaction. */
struct range walk_covered(struct walk *walk);
