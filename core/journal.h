/* Where the core reports its changes, as records. The log is a journal, and so is a snapshot.
 *
 * A record is a type byte and a body that only its own module reads (see core/base/varint.h). It
 * states a result, never a command: an absolute value, total or expiry time. So a scan of a store
 * that is being written to, followed by every record since the scan began, gives that store
 * exactly. Replay therefore accepts a record whose effect, or a later one, is already there, and
 * one for something that is already gone.
 *
 * Locking: both calls are thread-safe. A change is appended under the lock that orders it, before
 *          any other caller can see it, so a journal must not call back into the store. */
#pragma once

#include "core/base/slice.h"
#include "core/status.h"

/* Stored on disk: never renumber. */
enum record_type {
    RECORD_CLOCK = 1, /* Time has reached this second; what expired by then stays expired. */

    RECORD_ITEM = 2,
    RECORD_ITEM_STATE = 3, /* All of an item but its value and flags. */
    RECORD_ITEM_DELETE = 4,
    RECORD_ITEM_FLUSH = 5,
    RECORD_ITEM_HORIZON = 6, /* The highest CAS value issued, and the pending flush. */

    /* From here on records belong to a namespace, and catalog_replay takes them. */
    RECORD_NAMESPACE = 16,
    RECORD_NAMESPACE_DROP = 17,
    RECORD_COMMIT = 18, /* Entities and counters that changed together. */
    RECORD_COUNTER = 19,
    RECORD_IDS = 20,
    RECORD_SCHEMA = 21,
    RECORD_STORED_QUERY = 22,
    RECORD_CATALOG = 23, /* What outlives namespaces: the numbers that they have used up. */
};

/* A record names its lanes, one bit each, and is replayed in order with all that share one. Records
 * on which order has no bearing should differ in lanes, so that their writers need share no lock.
 */
enum { JOURNAL_LANES = 64 };
#define JOURNAL_ALL_LANES UINT64_MAX

static inline uint64_t journal_lane(uint64_t number)
{
    return UINT64_C(1) << number % JOURNAL_LANES;
}

struct journal {
    /* Asked before a change of about `size` bytes is applied. STATUS_OK, STATUS_BUSY while the disk
     * lags, STATUS_NO_DISK or STATUS_NO_MEMORY. It reserves nothing: the journal keeps a margin for
     * the changes in flight, and for the small records (a write's evictions, the clock, private
     * sums) that never ask. A change that frees data wholesale gives a size of 0, and may use that
     * margin, since it is the way out of a full disk. */
    enum status (*admit)(struct journal *journal, size_t size);
    /* Copies one record, given in parts, and returns its position. Cannot fail. Positions never
     * fall, and what a crash keeps is a prefix of all appends, whatever their lanes. A position of
     * 0 means that there is nothing to wait for. */
    uint64_t (*append)(struct journal *journal, uint64_t lanes, const struct slice *parts,
                       size_t count);
};
