#include "core/base/biased_lock.h"

#include <sched.h>

#include "tests/support/suite.h"

enum { READERS = 3, WRITES = 200 };

SUITE(biased_lock);

static struct reader_seats seats;
static struct biased_lock lock;
static atomic_uint writes, seated_reads, torn_reads;

static void *keep_reading(void *context)
{
    struct reader_seat *seat = context;
    while (writes < WRITES) {
        biased_lock_read(&lock, seat);
        unsigned before = writes;
        if (seat && seat->reading) {
            seated_reads++;
            sched_yield();
        }
        torn_reads += writes != before;
        biased_lock_unlock(&lock, seat);
    }
    return NULL;
}

Test(biased_lock, a_writer_waits_for_seated_readers)
{
    biased_lock_init(&lock);
    pthread_t threads[READERS];
    for (unsigned i = 0; i < READERS; i++)
        pthread_create(&threads[i], NULL, keep_reading, i ? reader_seat_take(&seats) : NULL);
    while (writes < WRITES) {
        for (unsigned seen = seated_reads; seated_reads == seen;) sched_yield();
        biased_lock_write(&lock, &seats);
        writes++;
        biased_lock_unlock(&lock, NULL);
    }
    for (unsigned i = 0; i < READERS; i++) pthread_join(threads[i], NULL);
    cr_assert_eq(torn_reads, 0);
    biased_lock_destroy(&lock);
}

Test(biased_lock, seats_run_out_and_come_back)
{
    for (unsigned i = 0; i < READER_SEATS_MAX; i++) cr_assert_not_null(reader_seat_take(&seats));
    cr_assert_null(reader_seat_take(&seats));
    reader_seat_leave(&seats.seats[7]);
    cr_assert_eq(reader_seat_take(&seats), &seats.seats[7]);
}
