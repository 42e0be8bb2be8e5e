/* Replays a directory into an empty store: the snapshot, then each segment. It writes nothing.
 *
 * A batch that is not intact ends the log. That is a torn tail, which a crash leaves and nobody was
 * told of, unless something testifies that more was durable: a later batch, the next segment's
 * first position, or the manifest. Then it is damage.
 *
 * Errors: told through the directory's `failure`. */
#pragma once

#include "persist/directory.h"

struct recovery {
    struct directory *directory; /* Loaded. */
    struct caller *caller;
    bool salvaging; /* Step over damage in the snapshot, and report it. */

    uint64_t records;
    uint64_t snapshot_bytes;
    uint64_t snapshot_bytes_lost; /* UINT64_MAX for an unknown number. */
    uint64_t log_bytes;
    /* How far it got. */
    uint64_t position;
    uint64_t segment;
    uint64_t offset;
};

/* As directory_load, and refuses a manifest that the other files have outgrown. */
bool recovery_load_manifest(struct directory *directory);
/* After a refusal for damage to the log, the store holds all that came before it. */
bool recovery_replay(struct recovery *recovery);
/* Does what the manifest's flags ask. See store_replay_end. */
bool recovery_end(struct recovery *recovery, bool *diverged);
