/* From walks to positions. A stream reads one branch: its walks leapfrog until they agree, which is
 * the zigzag merge. A merge takes the streams of all branches in order.
 *
 * Locking and errors: as for walks. */
#pragma once

#include "core/query/heap.h"
#include "core/query/order.h"
#include "core/query/walk.h"

struct stream {
    /* Up to the key. Until the stream is settled, only a place that no row of it lies before. */
    struct slice position;

    /* Set by the planner. */
    struct placement placement;
    struct walk *walks;
    size_t walk_count;
    size_t first_column; /* The first that is not constant, whose range the walks keep to. */
    uint64_t checked;    /* The columns whose range the walks do not keep to by themselves. */
    bool unchecked;      /* The branch has filters that only the entity can answer. */
    bool has_constants;

    struct walk *leader; /* The one that is furthest on. */
    size_t agreed;       /* How many are there, the leader and those after it. */
    bool settled;
    struct buffer *built;
    size_t remaining; /* While skipping: how many rows followed the one that it was on. */
};

struct merge {
    struct scope *scope;
    const struct order *order;
    struct stream *streams;
    size_t stream_count;
    struct heap heap;
    struct buffer *scratch;
};

/* Starts, or starts again, once the first four fields are set. */
void merge_rewind(struct merge *merge);

/* Finds the stream with the first position past `floor`, which holds whole columns up to the key at
 * most, and never goes back. STATUS_OK, STATUS_NOT_FOUND or STATUS_AGAIN. */
enum status merge_peek(struct merge *merge, struct bound floor, struct stream **first);
/* Moves that stream on. Others may be at the same position. */
void merge_pop(struct merge *merge);

/* These two take the place of merge_pop, and pass from 1 to `most` rows in O(log n) a stream. Each
 * stream must be one walk, checked in its first column at most, and share no row with another. */

/* Passes any rows, and returns how many. */
size_t merge_skip_any(struct merge *merge, size_t most);
/* Passes some of the first `most`, which is no less than the number of streams, and returns how
 * many. Raises `furthest` to the position of the last of them. */
size_t merge_skip_early(struct merge *merge, struct bound floor, size_t most,
                        struct buffer *furthest);

/* Of a settled stream: a bit for each column that was written as a double. */
uint64_t stream_doubles(const struct stream *stream, const struct order *order);
