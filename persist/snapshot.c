#include "persist/snapshot.h"

/* Where writes pass through the page cache, one sync at the end would stall the log's. */
enum { SYNC_INTERVAL = 32 << 20 };

static enum status admit(struct journal *journal, size_t size)
{
    (void)journal;
    (void)size;
    return STATUS_OK;
}

static uint64_t append(struct journal *journal, uint64_t lanes, const struct slice *parts,
                       size_t count)
{
    (void)lanes;
    batch_add(&((struct batch_sink *)journal)->batch, parts, count);
    return 0;
}

enum status batch_sink_scan(struct batch_sink *sink, struct store_scan *scan, struct caller *caller)
{
    sink->journal = (struct journal){admit, append};
    enum status status = store_scan_step(scan, caller, &sink->journal);
    return sink->batch.failed ? STATUS_NO_MEMORY : status;
}

int snapshot_begin(struct snapshot *snapshot, struct directory *directory,
                   const struct tuning *tuning, struct caller *caller, uint64_t number)
{
    *snapshot = (struct snapshot){.directory = directory,
                                  .tuning = *tuning,
                                  .caller = caller,
                                  .scan = store_scan_new(caller),
                                  .number = number};
    store_end_turn(caller);
    if (!snapshot->scan || !batch_set_capacity(&snapshot->sink.batch, 2 * tuning->snapshot_batch))
        return -ENOMEM;
    return directory_create(directory, FILE_SNAPSHOT, number, 0, DISK_DIRECT, &snapshot->file,
                            &snapshot->chain);
}

static int write_batch(struct snapshot *snapshot, enum batch_kind kind)
{
    struct disk *disk = snapshot->directory->disk;
    struct batch *batch = &snapshot->sink.batch;
    /* The last of the disk is the log's. */
    if (disk->room(disk) < batch->size + snapshot->tuning.margin / 2) return -ENOSPC;
    int err = chain_write(&snapshot->chain, batch, kind, DISK_BLOCK_SIZE, snapshot->file);
    if (err || (kind != BATCH_END && snapshot->chain.offset < snapshot->synced_to + SYNC_INTERVAL))
        return err;
    snapshot->synced_to = snapshot->chain.offset;
    return disk->sync(snapshot->file);
}

int snapshot_step(struct snapshot *snapshot)
{
    struct caller *caller = snapshot->caller;
    /* Not the wall clock: only what is on record as expired may be left out. */
    uint32_t clock = store_clock(caller->store);
    if (caller->now < clock) caller->now = clock;
    enum status status = batch_sink_scan(&snapshot->sink, snapshot->scan, caller);
    store_end_turn(caller);

    if (status == STATUS_NO_MEMORY) return -ENOMEM;
    bool done = status == STATUS_OK;
    int err = 0;
    if (done || snapshot->sink.batch.size >= snapshot->tuning.snapshot_batch)
        err = write_batch(snapshot, BATCH_SCAN);
    if (!err && done) err = write_batch(snapshot, BATCH_END);
    return err ? err : !done;
}

void snapshot_end(struct snapshot *snapshot)
{
    struct directory *directory = snapshot->directory;
    store_scan_free(snapshot->scan, snapshot->caller);
    store_end_turn(snapshot->caller);
    batch_free(&snapshot->sink.batch);
    if (snapshot->file) directory->disk->close(snapshot->file);
    if (directory_manifest(directory).snapshot != snapshot->number)
        directory_discard(directory, FILE_SNAPSHOT, snapshot->number, NULL);
}
