#include "core/query/walk.h"

#include "core/base/varint.h"

enum { PROBE_STEPS = 4 }; /* Small groups are cheaper to step through than to seek over. */

struct level {
    size_t piece_end;
    bool backwards;
    struct slice group;            /* What the rows of the current group start with. */
    struct skiplist_cursor cursor; /* On the last of them, in this level's direction. */
};

static bool bit(uint64_t mask, size_t index)
{
    return mask >> index & 1;
}

static struct slice range_end(struct walk *walk, struct slice bytes, bool past_all_else)
{
    struct arena *arena = &walk->scope->arena;
    bool inverted = bit(walk->inverted, 0);
    buffer_append(&arena->scratch, walk->prefix);
    bytes_append(&arena->scratch, bytes, inverted);
    if (inverted || past_all_else) bytes_increment(&arena->scratch);
    return arena_keep_scratch(arena);
}

static void set_range(struct walk *walk, const struct range *range)
{
    if (!range) {
        walk->low = walk->prefix;
        walk->high = range_end(walk, SLICE(""), true);
        return;
    }
    bool inverted = bit(walk->inverted, 0);
    walk->low = range_end(walk, inverted ? range->high : range->low, false);
    walk->high = range_end(walk, inverted ? range->low : range->high, false);
}

void walk_init(struct walk *walk, struct scope *scope, const struct range *range)
{
    walk->scope = scope;
    size_t first_column = walk->shape->column_count + 1 - walk->piece_count;
    for (size_t i = 0; i + 1 < walk->piece_count; i++)
        walk->inverted |= (uint64_t)walk->shape->columns[first_column + i].descending << i;
    walk->flipped = walk->inverted ^ walk->descending;

    walk->levels = ARENA_NEW(&scope->arena, struct level, walk->piece_count);
    for (size_t i = 0; i < walk->piece_count; i++) {
        bool backwards = bit(walk->flipped, i);
        walk->level_count += i == 0 || backwards != bit(walk->flipped, i - 1);
        walk->levels[walk->level_count - 1].piece_end = i + 1;
        walk->levels[walk->level_count - 1].backwards = backwards;
    }
    walk->target = arena_buffer(&scope->arena);
    walk->edge = arena_buffer(&scope->arena);
    walk->rendered = arena_buffer(&scope->arena);
    set_range(walk, range);
}

static bool is_last(const struct walk *walk, const struct level *level)
{
    return level == &walk->levels[walk->level_count - 1];
}

/* What the groups of `level` all start with, in the current group of the level above. */
static struct slice parent_of(const struct walk *walk, const struct level *level)
{
    return level == walk->levels ? walk->prefix : level[-1].group;
}

/* Sets the level's group to that of the row under its cursor. */
static void find_group(struct walk *walk, struct level *level)
{
    struct slice row = skiplist_row(&level->cursor);
    size_t size = parent_of(walk, level).size;
    for (size_t i = level == walk->levels ? 0 : level[-1].piece_end; i < level->piece_end; i++) {
        if (i + 1 < walk->piece_count) {
            size += value_size(slice_skip(row, size), bit(walk->inverted, i));
        } else {
            walk->short_key = index_short_key(slice_skip(row, size));
            size += walk->short_key.size;
        }
    }
    level->group = slice_head(row, size);
}

/* `bytes`, or the least that lie after all that start with them. */
static struct slice edge_of(struct walk *walk, struct slice bytes, bool after)
{
    if (!after) return bytes;
    arena_hold(&walk->scope->arena, walk->edge, bytes);
    bytes_increment(walk->edge);
    return arena_read(&walk->scope->arena, walk->edge);
}

static struct skiplist_cursor seek_list(struct walk *walk, struct slice edge)
{
    scope_spend(walk->scope, COST_SEEK);
    return skiplist_seek(walk->list, edge);
}

/* Empty once it has left the list. */
static struct slice step(struct skiplist_cursor *cursor, bool backwards)
{
    if (backwards && cursor->rank == 0) return (struct slice){0};
    (backwards ? skiplist_previous : skiplist_next)(cursor);
    return skiplist_row(cursor);
}

/* Moves a level's cursor from any row of a group to the last. */
static void cross_group(struct walk *walk, struct level *level)
{
    find_group(walk, level);
    for (unsigned steps = 0; steps < PROBE_STEPS; steps++) {
        struct skiplist_cursor probe = level->cursor;
        if (!slice_starts_with(step(&probe, level->backwards), level->group)) return;
        level->cursor = probe;
    }
    level->cursor = seek_list(walk, edge_of(walk, level->group, !level->backwards));
    if (!level->backwards) skiplist_previous(&level->cursor);
}

/* Makes the row under the last level's cursor the current one. */
static void arrive(struct walk *walk, struct level *last)
{
    find_group(walk, last);
    walk->visited++;
    struct reader trailer = {slice_skip(skiplist_row(&last->cursor), last->group.size), false};
    size_t first_column = walk->shape->column_count + 1 - walk->piece_count;
    walk->doubles = trailer.rest.size ? reader_varint(&trailer) >> first_column : 0;

    walk->suffix = slice_skip(last->group, walk->prefix.size);
    if (!walk->flipped) return;
    walk->rendered->size = 0;
    for (const struct level *level = walk->levels; level <= last; level++)
        bytes_append(walk->rendered, slice_skip(level->group, parent_of(walk, level).size),
                     level->backwards);
    walk->suffix = arena_read(&walk->scope->arena, walk->rendered);
}

/* Goes to the first row of the group under a level's cursor. The next level runs the other way, so
 * it starts where this one ends. */
static bool enter(struct walk *walk, struct level *level)
{
    for (; !is_last(walk, level); level++) {
        cross_group(walk, level);
        level[1].cursor = level->cursor;
    }
    arrive(walk, level);
    return true;
}

/* Whether a row that a level has moved onto is still one of its own. */
static bool is_inside(const struct walk *walk, const struct level *level, struct slice row)
{
    if (!row.size) return false;
    if (level != walk->levels) return slice_starts_with(row, level[-1].group);
    return level->backwards ? slice_compare(row, walk->low) >= 0
                            : slice_compare(row, walk->high) < 0;
}

/* Goes on from the current group of the innermost of the first `count` levels. */
static bool leave(struct walk *walk, size_t count)
{
    while (count--) {
        struct level *level = &walk->levels[count];
        if (is_inside(walk, level, step(&level->cursor, level->backwards)))
            return enter(walk, level);
    }
    walk->ended = true;
    return false;
}

bool walk_next(struct walk *walk)
{
    return leave(walk, walk->level_count);
}

/* Moves the pieces of `level` from `*rest` to the target, as the index would hold them. */
static struct slice aim(struct walk *walk, const struct level *level, struct slice *rest)
{
    size_t size = 0;
    for (size_t i = level == walk->levels ? 0 : level[-1].piece_end;
         i < level->piece_end && size < rest->size; i++)
        size += i + 1 < walk->piece_count
                    ? value_size(slice_skip(*rest, size), bit(walk->descending, i))
                    : rest->size - size;
    bytes_append(walk->target, slice_head(*rest, size), level->backwards);
    *rest = slice_skip(*rest, size);
    return arena_read(&walk->scope->arena, walk->target);
}

static struct slice clamp(const struct walk *walk, struct slice edge)
{
    if (walk->levels->backwards) return slice_compare(edge, walk->high) > 0 ? walk->high : edge;
    return slice_compare(edge, walk->low) < 0 ? walk->low : edge;
}

/* Puts a level's cursor on the first row past `edge` in its direction, and returns that row. */
static struct slice land(struct walk *walk, struct level *level, struct slice edge)
{
    bool first = !walk->started;
    walk->started = true;
    if (level == walk->levels) edge = clamp(walk, edge);
    if (first && walk->scope->transaction) walk->origin = arena_copy(&walk->scope->arena, edge);
    if (!walk->list) return (struct slice){0};

    if (first || walk->flipped) {
        level->cursor = seek_list(walk, edge);
    } else {
        scope_spend(walk->scope, COST_STEP);
        skiplist_advance(&level->cursor, edge);
    }
    return level->backwards ? step(&level->cursor, true) : skiplist_row(&level->cursor);
}

bool walk_seek(struct walk *walk, struct bound bound)
{
    arena_hold(&walk->scope->arena, walk->target, walk->prefix);
    for (struct level *level = walk->levels;; level++) {
        struct slice target = aim(walk, level, &bound.bytes);
        bool after = bound.after && !bound.bytes.size;
        struct slice row = land(walk, level, edge_of(walk, target, after != level->backwards));
        if (!is_inside(walk, level, row)) return leave(walk, level - walk->levels);
        if (!bound.bytes.size || !slice_starts_with(row, target)) return enter(walk, level);
        cross_group(walk, level);
    }
}

static size_t rank_of(struct walk *walk, struct slice edge)
{
    return seek_list(walk, edge).rank;
}

size_t walk_size(struct walk *walk)
{
    if (!walk->list || slice_compare(walk->low, walk->high) >= 0) return 0;
    return rank_of(walk, walk->high) - rank_of(walk, walk->low);
}

/* The rank at which a level's direction leaves the group above it, or the range. */
static size_t exit_rank(struct walk *walk, const struct level *level)
{
    if (level == walk->levels) return rank_of(walk, level->backwards ? walk->low : walk->high);
    return rank_of(walk, edge_of(walk, level[-1].group, !level->backwards));
}

static size_t rows_after_group(const struct level *level, size_t exit)
{
    return level->backwards ? level->cursor.rank - exit : exit - level->cursor.rank - 1;
}

size_t walk_remaining(struct walk *walk)
{
    size_t remaining = 0;
    for (const struct level *level = walk->levels; level < walk->levels + walk->level_count;
         level++)
        remaining += rows_after_group(level, exit_rank(walk, level));
    return remaining;
}

size_t walk_rows_from(struct walk *walk, struct slice value)
{
    struct arena *arena = &walk->scope->arena;
    bool backwards = walk->levels->backwards;
    arena_hold(arena, walk->target, walk->prefix);
    bytes_append(walk->target, value, bit(walk->inverted, 0));
    size_t entry = rank_of(walk, edge_of(walk, arena_read(arena, walk->target), backwards));
    size_t exit = exit_rank(walk, walk->levels);
    size_t low = backwards ? exit : entry, high = backwards ? entry : exit;
    return high > low ? high - low : 0;
}

void walk_jump(struct walk *walk, size_t remaining)
{
    for (struct level *level = walk->levels;; level++) {
        size_t exit = exit_rank(walk, level);
        size_t rank = level->backwards ? exit + remaining : exit - remaining - 1;
        level->cursor = skiplist_seek_rank(walk->list, rank);
        if (is_last(walk, level)) {
            arrive(walk, level);
            return;
        }
        cross_group(walk, level);
        remaining -= rows_after_group(level, exit);
    }
}

struct range walk_covered(struct walk *walk)
{
    const struct level *first = walk->levels;
    if (first->backwards)
        return (struct range){walk->ended ? walk->low : first->group, walk->origin, NULL};
    return (struct range){walk->origin,
                          walk->ended ? walk->high : edge_of(walk, first->group, true), NULL};
}
