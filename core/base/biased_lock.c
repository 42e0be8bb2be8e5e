#include "core/base/biased_lock.h"

#include <sched.h>

/* So many that a writer's look at every seat costs little beside them. */
enum { READS_BEFORE_BIAS = 256 };

struct reader_seat *reader_seat_take(struct reader_seats *seats)
{
    for (unsigned i = 0; i < READER_SEATS_MAX; i++) {
        if (atomic_exchange(&seats->seats[i].taken, true)) continue;
        unsigned used = seats->used;
        while (used <= i && !atomic_compare_exchange_weak(&seats->used, &used, i + 1)) continue;
        return &seats->seats[i];
    }
    return NULL;
}

void reader_seat_leave(struct reader_seat *seat)
{
    if (seat) seat->taken = false;
}

void biased_lock_init(struct biased_lock *lock)
{
    *lock = (struct biased_lock){.plain = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
}

void biased_lock_destroy(struct biased_lock *lock)
{
    pthread_rwlock_destroy(&lock->plain);
}

static bool read_seated(struct biased_lock *lock, struct reader_seat *seat)
{
    if (!lock->biased || !seat || seat->reading) return false;
    /* Either a writer sees this store, or the load that follows sees the end of the bias. */
    seat->reading = lock;
    if (lock->biased) return true;
    seat->reading = NULL;
    return false;
}

/* With the plain lock held, so that no writer is inside. */
static void count_read(struct biased_lock *lock)
{
    /* Readers may lose each other's counts, which only delays the bias. */
    unsigned reads = atomic_load_explicit(&lock->reads, memory_order_relaxed);
    if (reads < READS_BEFORE_BIAS)
        atomic_store_explicit(&lock->reads, reads + 1, memory_order_relaxed);
    else
        lock->biased = true;
}

void biased_lock_read(struct biased_lock *lock, struct reader_seat *seat)
{
    if (read_seated(lock, seat)) return;
    pthread_rwlock_rdlock(&lock->plain);
    count_read(lock);
}

bool biased_lock_try_read(struct biased_lock *lock, struct reader_seat *seat)
{
    return read_seated(lock, seat) || pthread_rwlock_tryrdlock(&lock->plain) == 0;
}

void biased_lock_write(struct biased_lock *lock, const struct reader_seats *seats)
{
    pthread_rwlock_wrlock(&lock->plain);
    atomic_store_explicit(&lock->reads, 0, memory_order_relaxed);
    if (!lock->biased) return;
    lock->biased = false;
    for (unsigned i = 0; i < seats->used; i++)
        while (seats->seats[i].reading == lock) sched_yield();
}

void biased_lock_unlock(struct biased_lock *lock, struct reader_seat *seat)
{
    if (seat && seat->reading == lock)
        atomic_store_explicit(&seat->reading, NULL, memory_order_release);
    else
        pthread_rwlock_unlock(&lock->plain);
}
