/* Keeps a store on disk: recovery, the log and snapshots. docs/durability.md has the format.
 *
 * Locking: every call is thread-safe, except open, close and the offline tools. The log and
 *          snapshots are written by threads of this module's own.
 * Errors:  a call that returns false has put one line for the operator into `failure`. A failed
 *          sync cannot be retried, so it ends the process. */
#pragma once

#include "core/job.h"
#include "core/store.h"

struct persist;

enum durability { DURABILITY_SYNC, DURABILITY_WRITE, DURABILITY_OFF };

struct persist_options {
    const char *directory; /* Created if missing, unless durability is off. */
    enum durability durability;
    bool use_uring;
    unsigned watchers;
    /* Called from another thread; see persist_watch. Must not block. */
    void (*wake)(void *context, unsigned watcher);
    /* One line for the operator, from any thread. */
    void (*report)(void *context, const char *message);
    void *context;
};

struct persist_failure {
    char message[1024];
};

/* Locks the directory, recovers into the empty `store` and attaches the log to it. */
bool persist_open(const struct persist_options *options, struct store *store, uint32_t now,
                  struct persist **opened, struct persist_failure *failure);
/* Syncs all that was appended. No caller may be running. Accepts NULL. */
void persist_close(struct persist *persist);

/* Starts writing what has been appended, unless a write is in flight. Call it after each turn. */
void persist_submit(struct persist *persist);
/* Records up to this position are as safe as the durability mode promises. */
uint64_t persist_settled(const struct persist *persist);
/* Asks for one call of `wake` once `position` has settled, replacing the watcher's earlier request.
 * False, and perhaps no call, if it already has. */
bool persist_watch(struct persist *persist, unsigned watcher, uint64_t position);

/* A job with no output that ends once a snapshot begun after this call is durable. */
enum status persist_snapshot_start(struct persist *persist, struct caller *caller,
                                   struct job **job);
/* A job whose output, which may be sent as it comes, is a file for persist_restore: one moment of
 * the whole store. Works in every durability mode. */
enum status persist_backup_start(struct persist *persist, struct caller *caller, struct job **job);

struct persist_stats {
    uint64_t log_records;
    uint64_t log_bytes;
    uint64_t log_syncs;
    uint64_t log_lag_bytes; /* Appended, but not yet synced. */
    uint64_t log_segments;
    uint64_t disk_bytes;
    uint64_t snapshots;
    uint64_t snapshots_failed;
    uint64_t snapshot_bytes;
    bool snapshot_running;
    bool disk_full;
};

struct persist_stats persist_stats(struct persist *persist);

/* Offline tools. They tell what they find through `report`; `store` is an empty one to work in. */

/* Changes nothing. False if a server would refuse the directory. */
bool persist_check(const struct persist_options *options, struct store *store,
                   struct persist_failure *failure);
/* Keeps the sound prefix of history, sets the rest aside and says what was lost. */
bool persist_salvage(const struct persist_options *options, struct store *store,
                     struct persist_failure *failure);
/* Makes a data directory from a backup. Refuses one that already holds data. */
bool persist_restore(const struct persist_options *options, const char *backup_path,
                     struct persist_failure *failure);
