#include "core/query/merge.h"

void merge_rewind(struct merge *merge)
{
    struct arena *arena = &merge->scope->arena;
    if (!merge->scratch) {
        merge->scratch = arena_buffer(arena);
        merge->heap.items = ARENA_NEW(arena, struct slice *, merge->stream_count);
    }
    merge->heap.count = merge->stream_count;
    for (size_t i = 0; i < merge->stream_count; i++) {
        struct stream *stream = &merge->streams[i];
        stream->position = (struct slice){0};
        stream->leader = stream->walks;
        stream->settled = false;
        if (stream->has_constants && !stream->built) stream->built = arena_buffer(arena);
        for (size_t w = 0; w < stream->walk_count; w++)
            stream->walks[w].started = stream->walks[w].ended = false;
        merge->heap.items[i] = &stream->position;
    }
}

/* Takes a column's bytes from the front of `*rest`, which ends no later than the key. */
static struct slice take_column(const struct order *order, size_t column, struct slice *rest)
{
    size_t size =
        column == order->key ? rest->size : value_size(*rest, order->columns[column].descending);
    struct slice bytes = slice_head(*rest, size);
    *rest = slice_skip(*rest, size);
    return bytes;
}

/* Makes a walk that has just moved the leader. */
static bool follow(struct merge *merge, struct stream *stream, struct walk *walk)
{
    stream->leader = walk;
    stream->agreed = 1;
    stream->settled = stream->walk_count == 1 && !stream->checked;
    stream->position = walk->suffix;
    if (!stream->has_constants) return true;

    const struct order *order = merge->order;
    struct slice rest = walk->suffix;
    stream->built->size = 0;
    for (size_t i = 0; i <= order->key; i++) {
        struct slice constant = stream->placement.slots[i].constant;
        if (constant.size)
            bytes_append(stream->built, constant, order->columns[i].descending);
        else
            buffer_append(stream->built, take_column(order, i, &rest));
    }
    stream->position = arena_read(&merge->scope->arena, stream->built);
    return true;
}

/* The same place among the suffixes of a stream's walks, which lack its constants. */
static struct bound without_constants(struct merge *merge, const struct stream *stream,
                                      struct bound bound)
{
    if (!stream->has_constants) return bound;
    struct arena *arena = &merge->scope->arena;
    struct buffer *kept = merge->scratch;
    kept->size = 0;
    for (size_t i = 0; bound.bytes.size; i++) {
        struct slice bytes = take_column(merge->order, i, &bound.bytes);
        struct slice constant = stream->placement.slots[i].constant;
        if (!constant.size) {
            buffer_append(kept, bytes);
            continue;
        }
        size_t size = kept->size;
        bytes_append(kept, constant, merge->order->columns[i].descending);
        int order = slice_compare(slice_skip(arena_read(arena, kept), size), bytes);
        kept->size = size;
        if (order) return (struct bound){buffer_slice(kept), order < 0};
    }
    return (struct bound){arena_read(arena, kept), bound.after};
}

/* The calls that move a stream return false at its end. */

static bool seek(struct merge *merge, struct stream *stream, struct bound bound)
{
    struct walk *leader = stream->leader;
    bool adjacent = leader->started && slice_equal(bound.bytes, stream->position);
    return (adjacent ? walk_next(leader)
                     : walk_seek(leader, without_constants(merge, stream, bound))) &&
           follow(merge, stream, leader);
}

static bool leapfrog(struct merge *merge, struct stream *stream)
{
    struct slice goal = stream->leader->suffix;
    size_t turn = (stream->leader - stream->walks + stream->agreed) % stream->walk_count;
    struct walk *walk = &stream->walks[turn];
    if (!walk_seek(walk, (struct bound){goal, false})) return false;
    if (!slice_equal(walk->suffix, goal)) return follow(merge, stream, walk);
    stream->agreed++;
    return true;
}

/* Settles the stream, or skips all rows that share a value which is out of its range. */
static bool check(struct merge *merge, struct stream *stream)
{
    struct arena *arena = &merge->scope->arena;
    struct slice rest = stream->position;
    if (stream->checked) scope_spend(merge->scope, stream->placement.branch->term_count);
    for (size_t i = 0; stream->checked >> i; i++) {
        struct slice bytes = take_column(merge->order, i, &rest);
        if (!(stream->checked >> i & 1)) continue;
        merge->scratch->size = 0;
        bytes_append(merge->scratch, bytes, merge->order->columns[i].descending);
        if (range_admits(stream->placement.slots[i].range, arena_read(arena, merge->scratch))) {
            if (i == merge->order->key) break;
            continue;
        }
        struct slice passed = slice_head(stream->position, stream->position.size - rest.size);
        return seek(merge, stream, (struct bound){passed, true});
    }
    stream->settled = true;
    return true;
}

static void reorder(struct merge *merge, bool alive)
{
    if (!alive)
        heap_pop(&merge->heap);
    else if (merge->heap.count > 1)
        heap_sink_top(&merge->heap);
}

static struct stream *top(const struct merge *merge)
{
    return (struct stream *)merge->heap.items[0];
}

enum status merge_peek(struct merge *merge, struct bound floor, struct stream **first)
{
    while (merge->heap.count) {
        struct stream *stream = *first = top(merge);
        bool behind = !stream->leader->started || !bound_precedes(floor, stream->position);
        if (scope_spent(merge->scope)) return STATUS_AGAIN;
        if (!behind && stream->settled) return STATUS_OK;
        scope_spend(merge->scope, COST_STEP);
        reorder(merge, behind                                ? seek(merge, stream, floor)
                       : stream->agreed < stream->walk_count ? leapfrog(merge, stream)
                                                             : check(merge, stream));
    }
    return STATUS_NOT_FOUND;
}

void merge_pop(struct merge *merge)
{
    struct stream *stream = top(merge);
    scope_spend(merge->scope, COST_STEP);
    reorder(merge, walk_next(stream->leader) && follow(merge, stream, stream->leader));
}

void merge_jump(struct merge *merge, size_t remaining)
{
    walk_jump(merge->streams->walks, remaining);
    follow(merge, merge->streams, merge->streams->walks);
}

uint64_t stream_doubles(const struct stream *stream, const struct order *order)
{
    uint64_t pieces = stream->leader->doubles, columns = 0;
    for (size_t i = 0; pieces && i < order->key; i++) {
        if (stream->placement.slots[i].constant.size) continue;
        columns |= (pieces & 1) << i;
        pieces >>= 1;
    }
    return columns;
}
