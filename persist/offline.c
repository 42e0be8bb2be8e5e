#include "persist/offline.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "persist/recovery.h"

bool offline_check(struct directory *directory, struct caller *caller)
{
    struct recovery recovery = {.directory = directory, .caller = caller};
    bool diverged;
    if (!recovery_load_manifest(directory) || !recovery_replay(&recovery) ||
        !recovery_end(&recovery, &diverged))
        return false;
    if (directory->manifest.header.store_id)
        directory_report(directory,
                         "%s is sound: %" PRIu64 " records, in %" PRIu64
                         " bytes of snapshot and %" PRIu64 " of log",
                         directory->options->directory, recovery.records, recovery.snapshot_bytes,
                         recovery.log_bytes);
    else
        directory_report(directory, "%s holds no data", directory->options->directory);
    return true;
}

static bool run_tool(const struct persist_options *options, struct store *store,
                     struct persist_failure *failure,
                     bool (*tool)(struct directory *directory, struct caller *caller))
{
    struct disk *disk;
    if (!directory_open_disk(options, false, &disk, failure)) return false;
    struct directory directory;
    directory_init(&directory, disk, options, failure);
    struct caller *caller = store_join(store, 0);
    bool done =
        caller ? tool(&directory, caller) : directory_fail_io(&directory, "load", "", -ENOMEM);
    store_leave(caller);
    disk_close(disk);
    return done;
}

bool persist_check(const struct persist_options *options, struct store *store,
                   struct persist_failure *failure)
{
    return run_tool(options, store, failure, offline_check);
}

bool persist_salvage(const struct persist_options *options, struct store *store,
                     struct persist_failure *failure)
{
    return run_tool(options, store, failure, offline_salvage);
}

bool persist_restore(const struct persist_options *options, const char *backup_path,
                     struct persist_failure *failure)
{
    char absolute[PATH_MAX];
    if (!realpath(backup_path, absolute)) {
        snprintf(failure->message, sizeof failure->message, "cannot open the backup %s: %s",
                 backup_path, strerror(errno));
        return false;
    }
    struct disk *disk;
    if (!directory_open_disk(options, true, &disk, failure)) return false;
    struct directory directory;
    directory_init(&directory, disk, options, failure);
    bool done = offline_restore(&directory, absolute);
    disk_close(disk);
    return done;
}
