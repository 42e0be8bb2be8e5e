/* Keeps the log short: decides when a snapshot is due, takes it, and drops what it replaces.
 *
 * A snapshot scans a store that is being written to, so it is right only together with the log from
 * before the scan began to after it ended. Hence the order: begin a segment, scan, wait until the
 * log is synced to the scan's end, name both in the manifest, and only then remove older files.
 *
 * Between snapshots it notes in the manifest how far the log is synced.
 *
 * It has no thread or clock: a driver calls compactor_step, and passes the time in milliseconds.
 *
 * Locking: compactor_request, compactor_outcome and the atomic fields are for any thread. */
#pragma once

#include "persist/snapshot.h"

enum compactor_phase { PHASE_IDLE, PHASE_ROTATING, PHASE_SCANNING, PHASE_AWAITING_LOG };

struct compactor {
    struct log *log;
    struct caller *caller;

    /* Attempts are numbered from 1. */
    _Atomic uint64_t requested;
    _Atomic uint64_t begun;
    _Atomic uint64_t ended;
    _Atomic uint64_t succeeded;
    atomic_int error; /* Of the last one that failed. */
    _Atomic uint64_t failures;

    _Atomic uint64_t snapshot_bytes;
    _Atomic uint64_t draft_bytes;
    _Atomic uint64_t log_bytes_dropped;
    _Atomic uint64_t log_bytes_due; /* Step it when the log's `bytes` get here. */
    _Atomic uint64_t first_segment;
    _Atomic uint64_t last_segment;

    enum compactor_phase phase;
    struct snapshot snapshot;
    uint64_t data_size;       /* When the latest attempt began. */
    uint64_t allowance;       /* How much the log may grow during it... */
    uint64_t log_bytes_begun; /* ...from here. */
    uint64_t scan_end;        /* A position. */
    uint64_t testify_at;      /* Times. */
    uint64_t retry_at;
    unsigned retry_delay;
};

/* False when out of memory. Free it either way. */
bool compactor_init(struct compactor *compactor, struct log *log, struct store *store,
                    uint64_t snapshot_bytes);
/* Abandons a snapshot that is under way. Accepts one that is all zero. */
void compactor_free(struct compactor *compactor);

/* Returns when to call it again. It may leave work for the log's driver. */
uint64_t compactor_step(struct compactor *compactor, uint64_t now);
/* Whether writers are close to having to wait for the snapshot under way. */
bool compactor_is_behind(struct compactor *compactor);

/* Asks for a snapshot that begins after this call, and returns a ticket. */
uint64_t compactor_request(struct compactor *compactor);
/* 0 once it is durable, -EINPROGRESS until then, or why it failed. */
int compactor_outcome(struct compactor *compactor, uint64_t ticket);
