/* Gathers the records of all threads into the log's next batch.
 *
 * One lock for every record would be one cache line that all workers write. So a record waits in
 * its lane (see core/journal.h), and a lane joins the batch when it is full. Taking the batch
 * empties all lanes at one moment, and a batch is recovered whole or not at all, so the order in
 * which lanes join it does not matter.
 *
 * Locking: every call is thread-safe, except init and free. Lanes are locked in ascending order,
 *          and the batch after them. */
#pragma once

#include "core/base/memory.h"
#include "core/base/spinlock.h"
#include "core/journal.h"
#include "persist/format.h"

struct lane {
    _Alignas(CACHE_LINE_SIZE) struct spinlock lock;
    struct batch waiting; /* Never grows. */
    size_t record_count;
};

struct intake {
    struct lane lanes[JOURNAL_LANES];
    char *lane_memory;
    bool has_one_writer; /* Then all records may share a lane, which stays in the CPU's cache. */

    /* These change once a batch, with all lanes locked or, to set `has_records`, one. */
    _Alignas(
        CACHE_LINE_SIZE) _Atomic uint64_t taken; /* The position where the next batch begins. */
    atomic_bool has_records;

    /* These leave out what waits in lanes. */
    _Alignas(CACHE_LINE_SIZE) _Atomic uint64_t gathered; /* A position. */
    _Atomic uint64_t record_count;

    _Alignas(CACHE_LINE_SIZE) struct spinlock lock;
    struct batch filling;
    struct batch spare; /* Empty. Stands by for a large record. */
};

/* False when out of memory; free it even then. */
bool intake_init(struct intake *intake, uint64_t position, size_t batch_capacity,
                 size_t lane_capacity);
/* Accepts one that is all zero. */
void intake_free(struct intake *intake);

/* Finds the memory for a batch this large ahead of time. False if there is none. */
bool intake_prepare(struct intake *intake, size_t batch_capacity);
/* Returns a position that the log passes with the batch that holds the record, and not before. */
uint64_t intake_append(struct intake *intake, uint64_t lanes, const struct slice *parts,
                       size_t count);
/* The position after all that has been appended. */
uint64_t intake_position(struct intake *intake);
/* Swaps all that has been appended for an empty batch. */
void intake_take(struct intake *intake, struct batch *batch);
