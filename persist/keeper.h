/* A directory in service: recovery, then its log and its compactor, which the owner steps. With no
 * threads or clock of its own, it runs the same on a simulated disk as in the server. */
#pragma once

#include "persist/compactor.h"

struct keeper {
    struct log log;
    struct directory directory;
    struct compactor compactor;
    uint64_t records_replayed;
};

extern const struct tuning TUNING_DEFAULT;

/* Recovers into the empty `store` and attaches the log to it. Borrows `disk`, `options` and
 * `store`. Free it even after a failure. */
bool keeper_open(struct keeper *keeper, struct disk *disk, const struct persist_options *options,
                 const struct tuning *tuning, struct store *store, uint32_t now,
                 struct persist_failure *failure);
/* Call this, if possible, before giving up on a broken directory. */
void keeper_note_breakage(struct keeper *keeper);
/* Syncs nothing: see log_finish. */
void keeper_free(struct keeper *keeper, struct store *store);

/* For a run that keeps nothing: has the next one that does drop the directory's items. */
bool keeper_outdate(struct disk *disk, const struct persist_options *options,
                    struct persist_failure *failure);
