/* A lock for sections of well under a microsecond, at half the atomic operations of a mutex.
 * All zero is unlocked. Not recursive. */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

struct spinlock {
    atomic_bool held;
};

static inline bool spinlock_try(struct spinlock *lock)
{
    return !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

static inline void spinlock_lock(struct spinlock *lock)
{
    enum { SPINS_BEFORE_YIELD = 2000 }; /* By then the holder has probably lost its CPU. */
    while (!spinlock_try(lock))
        for (unsigned spins = 0; atomic_load_explicit(&lock->held, memory_order_relaxed); spins++)
            if (spins >= SPINS_BEFORE_YIELD) sched_yield();
}

static inline void spinlock_unlock(struct spinlock *lock)
{
    atomic_store_explicit(&lock->held, false, memory_order_release);
}
