/* The log's writer. Appends fill one batch while the other is being written, so group commit needs
 * no timer. A new segment begins at each start and each snapshot.
 *
 * It has no thread or clock: a driver calls log_step, and passes the time in milliseconds.
 *
 * Locking: `journal`, `intake`, log_has_work and the atomic fields are for any thread; the rest is
 *          for the driver.
 * Errors:  a full disk refuses writers; any other error breaks the directory. */
#pragma once

#include "persist/directory.h"
#include "persist/intake.h"

/* Times at which a step wants to be repeated. */
#define STEP_AT_ONCE UINT64_C(0)
#define STEP_WHEN_ASKED UINT64_MAX

/* Sizes in bytes. Tests shrink them, to meet every limit within a few writes. */
struct tuning {
    size_t backlog_max; /* Writers wait while a batch that is not yet under way is this large. */
    size_t margin;      /* Kept free, in memory and on disk, for records that do not ask. */
    size_t lane_size;   /* Admission does not see what waits in lanes, so the margin covers them. */
    size_t log_size_min;   /* A smaller log is not worth a snapshot. */
    size_t snapshot_batch; /* A snapshot is written in pieces of this size. */
};

struct log {
    struct journal journal;
    struct directory *directory;
    struct tuning tuning;
    bool syncs_each_batch;

    /* Positions, in order, which change once a batch. */
    _Alignas(CACHE_LINE_SIZE) _Atomic uint64_t synced;
    _Atomic uint64_t written;    /* To the chain or a clock slot; which is to say, settled. */
    _Atomic uint64_t room_until; /* Disk space is reserved for records up to here. */
    _Atomic uint64_t headroom;   /* Free bytes of the disk that only the margin may draw on. */
    _Atomic uint64_t bytes;      /* Of all segments, since the oldest that recovery found. */
    _Atomic uint64_t bytes_max;  /* Writers wait beyond this, for a snapshot to catch up. */
    atomic_bool short_of_room;
    atomic_bool stuck; /* A batch did not fit on the disk, and will be tried again. */

    /* Requests to the driver. */
    _Atomic uint64_t room_wanted;
    _Atomic uint64_t sync_wanted; /* A position. */
    atomic_bool rotation_wanted;  /* Cleared when done; then the next three tell the outcome. */
    atomic_int rotation_error;
    _Atomic uint64_t bytes_before_segment;
    _Atomic uint64_t segment_position;

    _Atomic uint64_t syncs;
    _Atomic uint64_t bytes_reserved; /* But not yet written. */

    struct intake intake;

    /* The driver's own. */
    _Alignas(CACHE_LINE_SIZE) struct batch writing;
    struct disk_file *file;
    uint64_t segment;
    struct chain chain;
    unsigned next_clock_slot;
    uint64_t reserved_to; /* Offsets. */
    uint64_t written_back_to;
    uint64_t sync_at;    /* Times. */
    uint64_t witness_at; /* STEP_WHEN_ASKED if the last records have their witness. */
    uint64_t retry_at;
};

/* Begins a new segment at `position`, after `bytes` of older ones. Free it even after an error.
 * It admits nothing before its first step. */
int log_start(struct log *log, struct directory *directory, const struct tuning *tuning,
              uint64_t position, uint64_t bytes);
/* Accepts one that is all zero. */
void log_free(struct log *log);

/* Whether log_step has something to do at once. */
bool log_has_work(struct log *log);
/* Writes at most one batch. Returns when to call it again, should no new work come first. */
uint64_t log_step(struct log *log, uint64_t now);
/* Syncs all that was appended and records a clean stop. Nothing may append any more. */
int log_finish(struct log *log);
