#include "core/base/skiplist.h"

#include <endian.h>
#include <errno.h>

#include "tests/support/rng.h"
#include "tests/support/suite.h"

SUITE(skiplist);

enum { ROW_SIZE_MAX = 1 << 20 };

/* Row n is `prefix` equal bytes, n in big-endian, and up to `tail` more. */
struct shape {
    unsigned rows;
    size_t prefix;
    size_t tail;
};

/* Valid until the next call. */
static struct slice row_of(struct shape shape, unsigned n)
{
    static char bytes[ROW_SIZE_MAX];
    uint32_t number = htobe32(n);
    size_t tail = rng_below(&(struct rng){n}, shape.tail + 1);
    memset(bytes, 0xe9, shape.prefix);
    memcpy(bytes + shape.prefix, &number, sizeof number);
    memset(bytes + shape.prefix + sizeof number, (int)n, tail);
    return (struct slice){bytes, shape.prefix + sizeof number + tail};
}

static bool is_on(const struct skiplist_cursor *cursor, struct shape shape, unsigned n, size_t rank)
{
    struct slice want = n < shape.rows ? row_of(shape, n) : (struct slice){0};
    return cursor->rank == rank && slice_equal(skiplist_row(cursor), want);
}

/* Reaches every row in every way, and every gap by seeking. */
static void compare(const struct skiplist *list, struct shape shape, const bool *model)
{
    struct skiplist_cursor back = skiplist_seek_rank(list, SIZE_MAX);
    size_t rank = skiplist_count(list);
    cr_assert(is_on(&back, shape, shape.rows, rank));
    for (unsigned n = shape.rows, next = n; n-- > 0;) {
        if (model[n]) {
            skiplist_previous(&back);
            next = n;
            rank--;
        }
        struct skiplist_cursor whole = skiplist_seek(list, row_of(shape, n));
        struct skiplist_cursor part =
            skiplist_seek(list, slice_head(row_of(shape, n), shape.prefix + 4));
        struct skiplist_cursor ranked = skiplist_seek_rank(list, rank);
        if (!is_on(&back, shape, next, rank) || !is_on(&whole, shape, next, rank) ||
            !is_on(&part, shape, next, rank) || !is_on(&ranked, shape, next, rank))
            cr_assert_fail("row %u of rank %zu is not reached from %u", next, rank, n);
    }
    cr_assert_eq(rank, 0);

    struct skiplist_cursor walk = skiplist_seek(list, SLICE("")), hop = walk;
    for (unsigned n = 0; n < shape.rows; n++) {
        if (n % 7 == 0 || n % 100 < 3) {
            skiplist_advance(&hop, row_of(shape, n));
            skiplist_advance(&hop, row_of(shape, n / 2));
            if (hop.rank != rank) cr_assert_fail("advancing to %u gives rank %zu", n, hop.rank);
        }
        if (!model[n]) continue;
        if (!is_on(&walk, shape, n, rank++)) cr_assert_fail("the walk misses row %u", n);
        skiplist_next(&walk);
    }
    cr_assert(is_on(&walk, shape, shape.rows, rank));
}

static void set(struct skiplist *list, struct shape shape, bool *model, unsigned n, bool present)
{
    struct slice row = row_of(shape, n);
    int want = present ? (model[n] ? -EEXIST : 0) : (model[n] ? 0 : -ENOENT);
    int got = present ? skiplist_insert(list, row) : skiplist_remove(list, row);
    if (got != want) cr_assert_fail("row %u: got %d, want %d", n, got, want);
    model[n] = present;
}

/* Runs of neighbours, up or down, empty whole nodes beside full ones. */
static void fill_and_drain(struct shape shape)
{
    enum { ROUNDS = 8 };
    struct rng rng = rng_for_test();
    bool *model = calloc(shape.rows, sizeof *model);
    struct skiplist *list = skiplist_new();
    size_t memory_empty = skiplist_memory(list);
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned steps = 0; steps < shape.rows;) {
            unsigned n = rng_below(&rng, shape.rows);
            unsigned run = rng_one_in(&rng, 2000) ? rng_below(&rng, shape.rows / 8) : 1;
            unsigned stride = rng_one_in(&rng, 2) ? 1 : shape.rows - 1;
            bool present = rng_below(&rng, ROUNDS - 1) >= round;
            for (; run > 0; run--, steps++, n = (n + stride) % shape.rows)
                set(list, shape, model, n, present);
        }
        compare(list, shape, model);
    }
    for (unsigned n = 0; n < shape.rows; n++) set(list, shape, model, n, false);
    compare(list, shape, model);
    cr_assert_eq(skiplist_memory(list), memory_empty);
    skiplist_free(list);
    free(model);
}

Test(skiplist, agrees_with_model_on_short_rows)
{
    fill_and_drain((struct shape){.rows = 50000, .tail = 20});
}

Test(skiplist, agrees_with_model_on_packed_and_spilled_rows)
{
    fill_and_drain((struct shape){.rows = 15000, .prefix = 200, .tail = 100});
}

Test(skiplist, agrees_with_model_when_boundaries_spill)
{
    fill_and_drain((struct shape){.rows = 15000, .prefix = 300, .tail = 10});
}

Test(skiplist, agrees_with_model_on_huge_rows)
{
    fill_and_drain((struct shape){.rows = 40, .prefix = 100000, .tail = ROW_SIZE_MAX - 100004});
}

/* Neighbours are approached together, so that each write may void the paths of the next. */
Test(skiplist, targets_outlive_other_writes)
{
    enum { ROWS = 20000, ROUNDS = 30000, TARGETS = SKIPLIST_TARGETS_MAX, ROW_SIZE = 100 };
    const struct shape shape = {.rows = ROWS, .prefix = ROW_SIZE - 4};
    static bool model[ROWS];
    static char bytes[TARGETS][ROW_SIZE];
    struct rng rng = rng_for_test();
    struct skiplist *list = skiplist_new();
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct skiplist_target targets[TARGETS];
        unsigned numbers[TARGETS], first = rng_below(&rng, ROWS);
        for (unsigned i = 0; i < TARGETS; i++) {
            numbers[i] = (first + rng_below(&rng, 40)) % ROWS;
            slice_copy(bytes[i], row_of(shape, numbers[i]));
            targets[i] = (struct skiplist_target){.list = list, .row = {bytes[i], ROW_SIZE}};
        }
        skiplist_approach(targets, TARGETS);
        bool present = round / 5000 % 2 == 0;
        for (unsigned i = 0; i < TARGETS; i++) {
            int err = (present ? skiplist_insert_target : skiplist_remove_target)(&targets[i]);
            if (!err == (model[numbers[i]] == present)) cr_assert_fail("round %u", round);
            model[numbers[i]] = present;
        }
        if (round % 2500 == 0) compare(list, shape, model);
    }
    skiplist_free(list);
}

Test(skiplist, takes_ascending_runs_behind_and_among_its_rows)
{
    enum { ROWS = 6000, ROW_SIZE = 300 };
    const struct shape shape = {.rows = ROWS, .tail = ROW_SIZE - 4};
    static bool model[ROWS];
    static char bytes[ROWS][ROW_SIZE];
    static struct slice rows[ROWS];
    struct skiplist *list = skiplist_new();
    for (unsigned stride = 3; stride > 0; stride--) {
        size_t count = 0;
        for (unsigned n = 0; n < ROWS / stride; n += stride) {
            rows[count++] = (struct slice){bytes[n], row_of(shape, n).size};
            slice_copy(bytes[n], row_of(shape, n));
            model[n] = true;
        }
        cr_assert_eq(skiplist_insert_ascending(list, rows, count), 0);
        compare(list, shape, model);
    }
    skiplist_free(list);
}

/* Zeros pad what a search compares, so rows that differ only in trailing zeros must stay apart. */
Test(skiplist, orders_rows_that_start_one_another)
{
    enum { ROWS = 300 };
    static const char zeros[ROWS + 1];
    struct skiplist *list = skiplist_new();
    for (size_t n = 0; n < ROWS; n++)
        cr_assert_eq(skiplist_insert(list, (struct slice){zeros, 1 + n * 7 % ROWS}), 0);
    for (size_t n = 0; n < ROWS; n++) {
        struct skiplist_cursor cursor = skiplist_seek(list, (struct slice){zeros, n + 1});
        cr_assert(cursor.rank == n && skiplist_row(&cursor).size == n + 1, "%zu", n);
    }
    skiplist_free(list);
}

Test(skiplist, stays_dense_in_any_order_and_is_freed_in_slices)
{
    enum { ROWS = 100003, ROW_SIZE = 20 };
    const struct shape shape = {.rows = ROWS, .prefix = ROW_SIZE - 4};
    const size_t strides[] = {1, ROWS - 1, 61803};
    for (size_t i = 0; i < COUNT_OF(strides); i++) {
        struct skiplist *list = skiplist_new();
        for (size_t n = 0; n < ROWS; n++)
            (void)skiplist_insert(list, row_of(shape, n * strides[i] % ROWS));
        cr_assert_eq(skiplist_count(list), ROWS);
        cr_assert_lt(skiplist_memory(list), ROWS * ROW_SIZE * 3 / 2);

        for (unsigned n = 0; n < ROWS; n++)
            if (n % 50 && i == 0) (void)skiplist_remove(list, row_of(shape, n));
        cr_assert_lt(skiplist_memory(list), skiplist_count(list) * ROW_SIZE * 2);
        unsigned slices = 1;
        while (!skiplist_free_some(list)) slices++;
        cr_assert(i == 0 || slices > 1);
    }
}
