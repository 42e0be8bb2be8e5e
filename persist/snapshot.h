/* Writes a scan of a store to a snapshot file, a piece at a time.
 *
 * Locking: none inside.
 * Errors:  a negative errno. */
#pragma once

#include "persist/log.h"

/* A journal that collects a scan's records. */
struct batch_sink {
    struct journal journal;
    struct batch batch;
};

/* Runs one step of a scan into `sink`, which may start all zero. */
enum status batch_sink_scan(struct batch_sink *sink, struct store_scan *scan,
                            struct caller *caller);

struct snapshot {
    struct batch_sink sink;
    struct directory *directory;
    struct tuning tuning;
    struct caller *caller;
    struct store_scan *scan;
    uint64_t number;
    struct disk_file *file;
    struct chain chain;
    uint64_t synced_to;
};

/* End it even after an error. */
int snapshot_begin(struct snapshot *snapshot, struct directory *directory,
                   const struct tuning *tuning, struct caller *caller, uint64_t number);
/* 1 while there is more, and 0 once the file is whole and synced. */
int snapshot_step(struct snapshot *snapshot);
/* Removes the file, unless the manifest names it by now. */
void snapshot_end(struct snapshot *snapshot);
