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

/* A column's value, no longer inverted. Valid until the scratch is next used. */
static struct slice plain_column(struct merge *merge, size_t column, struct slice bytes)
{
    merge->scratch->size = 0;
    bytes_append(merge->scratch, bytes, merge->order->columns[column].descending);
    return arena_read(&merge->scope->arena, merge->scratch);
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

static bool advance(struct merge *merge, struct stream *stream)
{
    return walk_next(stream->leader) && follow(merge, stream, stream->leader);
}

static bool seek(struct merge *merge, struct stream *stream, struct bound bound)
{
    struct walk *leader = stream->leader;
    if (leader->started && slice_equal(bound.bytes, stream->position))
        return advance(merge, stream);
    return walk_seek(leader, without_constants(merge, stream, bound)) &&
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
    struct slice rest = stream->position;
    if (stream->checked) scope_spend(merge->scope, stream->placement.branch->term_count);
    for (size_t i = 0; stream->checked >> i; i++) {
        struct slice bytes = take_column(merge->order, i, &rest);
        if (!(stream->checked >> i & 1)) continue;
        if (range_admits(stream->placement.slots[i].range, plain_column(merge, i, bytes))) {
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

static bool is_behind(const struct stream *stream, struct bound floor)
{
    return !stream->leader->started || !bound_precedes(floor, stream->position);
}

/* Takes one step towards being settled past `floor`. */
static bool approach(struct merge *merge, struct stream *stream, struct bound floor, bool behind)
{
    scope_spend(merge->scope, COST_STEP);
    if (behind) return seek(merge, stream, floor);
    return stream->agreed < stream->walk_count ? leapfrog(merge, stream) : check(merge, stream);
}

enum status merge_peek(struct merge *merge, struct bound floor, struct stream **first)
{
    while (merge->heap.count) {
        struct stream *stream = *first = top(merge);
        bool behind = is_behind(stream, floor);
        if (scope_spent(merge->scope)) return STATUS_AGAIN;
        if (!behind && stream->settled) return STATUS_OK;
        reorder(merge, approach(merge, stream, floor, behind));
    }
    return STATUS_NOT_FOUND;
}

void merge_pop(struct merge *merge)
{
    struct stream *stream = top(merge);
    scope_spend(merge->scope, COST_STEP);
    reorder(merge, advance(merge, stream));
}

/* Skipping by rank. */

static void jump(struct merge *merge, struct stream *stream, size_t remaining)
{
    walk_jump(stream->walks, remaining);
    follow(merge, stream, stream->walks);
}

/* How many rows of a settled stream's walk lie at or beyond the next value that is excluded. */
static size_t rows_from_gap(struct merge *merge, const struct stream *stream)
{
    if (!stream->checked) return 0;
    size_t column = stream->first_column;
    struct slice rest = stream->walks->suffix;
    struct slice value = plain_column(merge, column, take_column(merge->order, column, &rest));
    struct slice gap = range_next_gap(stream->placement.slots[column].range, value,
                                      merge->order->columns[column].descending);
    return gap.size ? walk_rows_from(stream->walks, gap) : 0;
}

/* Moves a settled stream to the last of its next `most` rows, stopping before an excluded value.
 * Returns how many that is, counting the one that it was on and the one that it is on. */
static size_t stride(struct merge *merge, struct stream *stream, size_t most)
{
    stream->remaining = walk_remaining(stream->walks);
    size_t count = stream->remaining + 1 - rows_from_gap(merge, stream);
    if (count > most) count = most;
    jump(merge, stream, stream->remaining + 1 - count);
    return count;
}

size_t merge_skip_any(struct merge *merge, size_t most)
{
    size_t count = stride(merge, top(merge), most);
    merge_pop(merge);
    return count;
}

static bool settle(struct merge *merge, struct stream *stream, struct bound floor)
{
    for (bool behind; (behind = is_behind(stream, floor)) || !stream->settled;)
        if (!approach(merge, stream, floor, behind)) return false;
    return true;
}

/* Every stream strides an equal share of `most`. No more than `most` rows can then lie up to the
 * earliest place that one has reached, so that stream keeps its stride and the others go back. */
size_t merge_skip_early(struct merge *merge, struct bound floor, size_t most,
                        struct buffer *furthest)
{
    struct heap *heap = &merge->heap;
    size_t stream_count = heap->count, count = 0;
    heap->count = 0;
    for (size_t i = 0; i < stream_count; i++) {
        struct stream *stream = (struct stream *)heap->items[i];
        if (!settle(merge, stream, floor)) continue;
        size_t strode = stride(merge, stream, most / stream_count);
        heap_push(heap, &stream->position);
        if (top(merge) == stream) count = strode;
    }
    struct stream *earliest = top(merge);
    if (slice_compare(earliest->position, buffer_slice(furthest)) > 0)
        arena_hold(&merge->scope->arena, furthest, earliest->position);

    stream_count = heap->count;
    heap->count = 0;
    for (size_t i = 0; i < stream_count; i++) {
        struct stream *stream = (struct stream *)heap->items[i];
        if (stream != earliest) jump(merge, stream, stream->remaining);
        if (stream != earliest || advance(merge, stream)) heap_push(heap, &stream->position);
    }
    return count;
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
