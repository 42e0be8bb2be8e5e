/* A reader-writer lock whose readers write no shared memory while writers are rare.
 *
 * After a run of reads with no write, the lock becomes biased: a reader then only names it in a
 * seat of its own. A writer ends the bias and waits for those seats to empty. This is the scheme of
 * BRAVO, by Dice and Kogan.
 *
 * Locking: waiting writers go first, so a thread must not take one lock twice. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "core/base/memory.h"

enum { READER_SEATS_MAX = 256 };

/* One thread's. Calls accept NULL, or a seat that is in use, and then take the slower way. */
struct reader_seat {
    _Alignas(CACHE_LINE_SIZE) const struct biased_lock *_Atomic reading;
    atomic_bool taken;
};

/* Shared by any number of locks. All zero is empty. */
struct reader_seats {
    struct reader_seat seats[READER_SEATS_MAX];
    atomic_uint used; /* No later seat was ever taken. */
};

/* NULL if there is none left. */
struct reader_seat *reader_seat_take(struct reader_seats *seats);
void reader_seat_leave(struct reader_seat *seat);

struct biased_lock {
    pthread_rwlock_t plain;
    atomic_uint reads; /* Since the last write, until it is biased. */
    atomic_bool biased;
};

void biased_lock_init(struct biased_lock *lock);
void biased_lock_destroy(struct biased_lock *lock);

void biased_lock_read(struct biased_lock *lock, struct reader_seat *seat);
/* False if it would have to wait. */
bool biased_lock_try_read(struct biased_lock *lock, struct reader_seat *seat);
/* `seats` are those of all its readers. */
void biased_lock_write(struct biased_lock *lock, const struct reader_seats *seats);
/* After either kind of lock. */
void biased_lock_unlock(struct biased_lock *lock, struct reader_seat *seat);
