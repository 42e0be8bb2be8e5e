/* Whatever their lanes and threads, the records of a batch are the next ones in history. */
#include <pthread.h>

#include "persist/intake.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

enum { WRITERS = 3, RECORDS_EACH = 30000, LANE_SIZE = 256, START = 1000 };

struct stamp {
    uint64_t number;
    uint64_t lanes;
};

SUITE(intake);

static struct intake intake;
static pthread_mutex_t history_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t appended;
static uint64_t positions[WRITERS * RECORDS_EACH];

static void *write_records(void *context)
{
    static const char filler[2 * LANE_SIZE];
    struct rng *rng = context;
    for (unsigned i = 0; i < RECORDS_EACH; i++) {
        struct stamp stamp = {.lanes = journal_lane(rng_next(rng))};
        if (rng_one_in(rng, 20)) stamp.lanes |= rng_next(rng);
        size_t size = rng_below(rng, rng_one_in(rng, 20) ? sizeof filler : 20);
        struct slice parts[] = {{(const char *)&stamp, sizeof stamp}, {filler, size}};

        pthread_mutex_lock(&history_lock);
        stamp.number = appended++;
        positions[stamp.number] = intake_append(&intake, stamp.lanes, parts, COUNT_OF(parts));
        pthread_mutex_unlock(&history_lock);
    }
    return NULL;
}

/* Returns how many records it holds. */
static uint64_t check_batch(const struct batch *batch, uint64_t first, uint64_t position)
{
    uint64_t count = 0, end = first, lane_ends[JOURNAL_LANES] = {0};
    bool in_order = true, in_place = true;
    pthread_mutex_lock(&history_lock);
    for (struct reader reader = {.rest = {batch->records, batch->size}}; reader.rest.size;
         count++) {
        struct stamp stamp;
        memcpy(&stamp, reader_string(&reader).data, sizeof stamp);
        uint64_t told = positions[stamp.number];
        in_place &= stamp.number >= first && told > position && told <= position + batch->size;
        if (stamp.number >= end) end = stamp.number + 1;
        for (unsigned lane = 0; lane < JOURNAL_LANES; lane++) {
            if (!(stamp.lanes & journal_lane(lane))) continue;
            in_order &= stamp.number >= lane_ends[lane];
            lane_ends[lane] = stamp.number + 1;
        }
    }
    pthread_mutex_unlock(&history_lock);
    if (!in_order || !in_place || end != first + count)
        cr_assert_fail("%lu records from %lu to %lu; in order %d, in place %d", count, first, end,
                       in_order, in_place);
    return count;
}

Test(intake, cuts_history_into_batches_and_keeps_each_lane_in_order)
{
    cr_assert(intake_init(&intake, START, LANE_SIZE, LANE_SIZE));
    struct rng rng = rng_for_test(), rngs[WRITERS];
    pthread_t threads[WRITERS];
    for (unsigned i = 0; i < WRITERS; i++) {
        rngs[i].state = rng_next(&rng);
        cr_assert_eq(pthread_create(&threads[i], NULL, write_records, &rngs[i]), 0);
    }

    struct batch batch = {0};
    uint64_t taken = 0, position = START;
    while (taken < COUNT_OF(positions)) {
        while (!intake.has_records) sched_yield();
        intake_take(&intake, &batch);
        taken += check_batch(&batch, taken, position);
        position += batch.size;
        batch.size = 0;
    }
    for (unsigned i = 0; i < WRITERS; i++) pthread_join(threads[i], NULL);
    cr_assert_eq(intake_position(&intake), position);
    cr_assert_eq(intake.record_count, taken);
    batch_free(&batch);
    intake_free(&intake);
}
