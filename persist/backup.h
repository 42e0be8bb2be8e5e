/* Streams one moment of a store: a scan, interleaved with the changes made while it runs.
 *
 * Changes wait in memory for the client to read them. Writers give way for a moment to a client
 * that is behind, and then go on. If too many changes pile up, the backup fails, since it is the
 * lesser loss.
 *
 * Locking: every call is thread-safe, except init. */
#pragma once

#include "persist/log.h"

/* Stands between the store and its log during a backup. It must outlive the store's callers. */
struct tap {
    struct journal journal;
    struct store *store;
    struct log *log; /* NULL when nothing is kept. */
    atomic_bool taken;

    struct spinlock lock;
    bool open;
    bool overrun;
    struct batch changes;
    uint64_t behind_since_ms;
};

void tap_init(struct tap *tap, struct store *store, struct log *log);

/* See persist_backup_start. Refuses while another backup runs. */
enum status backup_start(struct tap *tap, struct caller *caller, struct job **job);
