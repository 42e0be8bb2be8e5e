#include "persist/keeper.h"

#include "persist/recovery.h"

const struct tuning TUNING_DEFAULT = {.backlog_max = 2 << 20,
                                      .margin = 1 << 20,
                                      .lane_size = 4 << 10,
                                      .log_size_min = 32 << 20,
                                      .snapshot_batch = 512 << 10};

static int add_flags(struct directory *directory, uint64_t flags)
{
    struct manifest manifest = directory_edit(directory);
    manifest.flags |= flags;
    return directory_commit(directory, &manifest);
}

/* Clears away what the last run left, which also makes room to start on a full disk. */
static int tidy(struct directory *directory, const struct recovery *recovery)
{
    struct disk *disk = directory->disk;
    if (!directory->manifest.header.store_id) {
        /* The manifest comes first, so that a log without one is always a loss. */
        struct manifest manifest = directory_edit(directory);
        manifest.header.store_id = disk->random(disk) | 1;
        return directory_commit(directory, &manifest);
    }
    /* After a process crash, the manifest that was read may not be on the disk yet. */
    int err = disk->sync_directory(disk);
    if (err) return err;
    directory_sweep(directory);
    directory->manifest.flags &= ~(uint64_t)MANIFEST_SALVAGED;
    if (recovery->segment)
        (void)disk->truncate(disk, file_name(FILE_LOG, recovery->segment).text, recovery->offset);
    return 0;
}

static int snapshot_now(struct keeper *keeper)
{
    uint64_t ticket = compactor_request(&keeper->compactor);
    int err;
    while ((err = compactor_outcome(&keeper->compactor, ticket)) == -EINPROGRESS) {
        if (keeper->directory.broken) return -EIO;
        if (keeper->log.stuck) return -ENOSPC;
        compactor_step(&keeper->compactor, 0);
        if (log_has_work(&keeper->log)) log_step(&keeper->log, 0);
    }
    return err;
}

static bool start(struct keeper *keeper, struct recovery *recovery, const struct tuning *tuning)
{
    struct directory *directory = &keeper->directory;
    struct store *store = recovery->caller->store;
    bool diverged = false;
    if (!recovery_load_manifest(directory) || !recovery_replay(recovery) ||
        !recovery_end(recovery, &diverged))
        return false;
    keeper->records_replayed = recovery->records;
    uint64_t owed = directory->manifest.flags & (MANIFEST_DROP_ITEMS | MANIFEST_SKIP_AHEAD);
    if (owed & MANIFEST_DROP_ITEMS)
        directory_report(directory, "cache items were dropped: after a power loss with "
                                    "--durability write, or a run with off, they could be stale");

    int err = tidy(directory, recovery);
    if (!err)
        err = log_start(&keeper->log, directory, tuning, recovery->position, recovery->log_bytes);
    if (!err && !compactor_init(&keeper->compactor, &keeper->log, store, recovery->snapshot_bytes))
        err = -ENOMEM;
    if (err) return directory_fail_io(directory, "write to", "", err);
    log_step(&keeper->log, 0); /* Reserves room, now that the compactor has set the headroom. */
    store_attach(store, &keeper->log.journal);
    err = diverged || owed ? snapshot_now(keeper) : 0;
    return !err || directory_fail_io(directory, "write a snapshot to", "", err);
}

bool keeper_open(struct keeper *keeper, struct disk *disk, const struct persist_options *options,
                 const struct tuning *tuning, struct store *store, uint32_t now,
                 struct persist_failure *failure)
{
    *keeper = (struct keeper){0};
    struct directory *directory = &keeper->directory;
    directory_init(directory, disk, options, failure);
    struct recovery recovery = {.directory = directory, .caller = store_join(store, now)};
    if (!recovery.caller) return directory_fail_io(directory, "load", "", -ENOMEM);
    bool started = start(keeper, &recovery, tuning);
    store_leave(recovery.caller);
    if (directory->broken) keeper_note_breakage(keeper);
    if (directory->damaged && !started) {
        size_t size = strlen(failure->message);
        strncat(failure->message,
                ". Nothing was changed; restore a backup, or run kindling --salvage to keep what "
                "is sound",
                sizeof failure->message - size - 1);
    }
    directory->failure = NULL;
    return started;
}

void keeper_note_breakage(struct keeper *keeper)
{
    /* A failed sync loses acknowledged writes as a power loss does, but the boot id stays. */
    if (directory_manifest(&keeper->directory).flags & MANIFEST_UNSYNCED)
        (void)add_flags(&keeper->directory, MANIFEST_DROP_ITEMS | MANIFEST_SKIP_AHEAD);
}

void keeper_free(struct keeper *keeper, struct store *store)
{
    compactor_free(&keeper->compactor);
    store_attach(store, NULL);
    log_free(&keeper->log);
}

bool keeper_outdate(struct disk *disk, const struct persist_options *options,
                    struct persist_failure *failure)
{
    struct directory directory;
    directory_init(&directory, disk, options, failure);
    /* Salvage drops the items of a directory whose manifest is damaged. */
    if (!directory_load(&directory)) return directory.damaged;
    if (!directory.manifest.header.store_id) return true;
    int err = add_flags(&directory, MANIFEST_DROP_ITEMS | MANIFEST_SKIP_AHEAD);
    if (err) return directory_fail_io(&directory, "mark as out of date the items in", "", err);
    directory_report(&directory, "%s is not used, and its cache items will be dropped as stale",
                     options->directory);
    return true;
}
