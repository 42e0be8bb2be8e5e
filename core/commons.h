/* What every part of one store shares: the memory budget, the journal and the hash seed.
 *
 * Locking: every call is thread-safe. */
#pragma once

#include <stdatomic.h>

#include "core/base/memory.h"
#include "core/base/spinlock.h"
#include "core/caller.h"
#include "core/journal.h"

struct commons {
    uint64_t hash_seed;
    size_t value_size_max;
    bool evicts; /* Whether items give way when memory is full. */
    atomic_size_t memory_limit;
    size_t (*resident_size)(void);     /* See struct store_options. */
    struct journal *_Atomic journal;   /* NULL during recovery, and when nothing is kept. */
    const char *_Atomic large_changer; /* Stands for the thread that may make large changes. */

    /* Written often, so kept off the line above. Owners add to these in batches. */
    _Alignas(CACHE_LINE_SIZE)
        atomic_size_t memory_pinned; /* Entities, indexes, counters, transactions. */
    atomic_size_t memory_items;

    struct spinlock clock_lock;
    uint32_t clock_recorded;
    uint64_t clock_position;
};

/* Whether `size` more bytes of data that cannot be evicted would fit. */
bool commons_has_room(const struct commons *commons, size_t size);

/* Whether the data is well over the limit, and a full disk keeps items from being evicted. */
bool commons_is_overdrawn(struct commons *commons);

/* Counts a change in data that cannot be evicted. The store evicts items to make up for growth. */
static inline void commons_pin(struct commons *commons, ptrdiff_t change)
{
    if (change)
        atomic_fetch_add_explicit(&commons->memory_pinned, (size_t)change, memory_order_relaxed);
}

/* Load it under the lock that orders the change, so that a scan misses nothing. May be NULL. */
static inline struct journal *commons_journal(const struct commons *commons)
{
    return atomic_load_explicit(&commons->journal, memory_order_acquire);
}

/* For this thread, until commons_end_turn. False if another has them. */
bool commons_claim_large_changes(struct commons *commons);
void commons_end_turn(struct commons *commons);

/* As struct journal's admit. That reserves nothing, so two large changes could count on the same
 * memory: while one thread's turn has one, other threads' are STATUS_BUSY. */
static inline enum status commons_admit(struct commons *commons, size_t size)
{
    enum { SMALL_SIZE_MAX = 1 << 20 };
    struct journal *journal = commons_journal(commons);
    if (!journal) return STATUS_OK;
    if (size > SMALL_SIZE_MAX && !commons_claim_large_changes(commons)) return STATUS_BUSY;
    return journal->admit(journal, size);
}

/* Call this instead of logging a deletion for something that has expired by `now`.
 * Returns the position that a reply which shows it gone depends on. */
uint64_t commons_record_clock(struct commons *commons, uint32_t now);
/* Appends that record to another journal, for a scan. */
void commons_scan_clock(struct commons *commons, struct journal *sink);
/* Takes the body of a RECORD_CLOCK. False if it is malformed. */
bool commons_replay_clock(struct commons *commons, struct slice body);
