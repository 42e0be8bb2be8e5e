/* Sorts a backup's batches into the two files that they stand for: its scan is a snapshot, and its
 * changes are the log that follows. */
#include "persist/cursor.h"
#include "persist/offline.h"

enum { FIRST_FILE = 1 };

struct output {
    struct disk_file *file;
    struct chain chain;
};

struct restore {
    struct directory *directory;
    struct batch_cursor backup;
    struct batch batch;
    struct output snapshot;
    struct output log;
};

static int copy_batch(struct restore *restore, enum batch_kind kind, struct slice records)
{
    struct batch *batch = &restore->batch;
    if (records.size >= batch->capacity && !batch_set_capacity(batch, records.size + 1))
        return -ENOMEM;
    slice_copy(batch->records, records);
    batch->size = records.size;
    struct output *output = kind == BATCH_CHANGES ? &restore->log : &restore->snapshot;
    return chain_write(&output->chain, batch, kind, BATCH_ALIGNMENT, output->file);
}

static int publish(struct restore *restore)
{
    struct disk *disk = restore->directory->disk;
    int err = disk->sync(restore->snapshot.file);
    if (!err) err = disk->sync(restore->log.file);
    if (err) return err;
    struct manifest manifest = directory_edit(restore->directory);
    manifest.snapshot = manifest.last_segment = FIRST_FILE;
    manifest.position = restore->log.chain.position;
    manifest.flags = MANIFEST_SKIP_AHEAD; /* The server went on after the backup was taken. */
    return directory_commit(restore->directory, &manifest);
}

static bool copy_backup(struct restore *restore)
{
    struct directory *directory = restore->directory;
    directory->manifest.header.store_id = directory->disk->random(directory->disk) | 1;
    int err = directory_create(directory, FILE_SNAPSHOT, FIRST_FILE, 0, DISK_BUFFERED,
                               &restore->snapshot.file, &restore->snapshot.chain);
    if (!err)
        err = directory_create(directory, FILE_LOG, FIRST_FILE, 0, DISK_BUFFERED,
                               &restore->log.file, &restore->log.chain);
    for (struct batch_header header = {0}; !err && header.kind != BATCH_END;) {
        struct slice records;
        if (!batch_cursor_next(&restore->backup, &header, &records))
            return batch_cursor_fail(&restore->backup, restore->backup.offset,
                                     "the backup is damaged or cut short");
        err = copy_batch(restore, header.kind, records);
    }
    if (!err) err = publish(restore);
    return !err || directory_fail_io(directory, "write to", "", err);
}

bool offline_restore(struct directory *directory, const char *backup)
{
    bool loaded = directory_load(directory);
    if (!loaded && !directory->damaged) return false;
    if (!loaded || directory->manifest.header.store_id)
        return directory_fail(directory,
                              "%s already holds data, which a restore never overwrites; choose an "
                              "empty --dir",
                              directory->options->directory);

    struct restore restore = {.directory = directory};
    bool done = batch_cursor_open(&restore.backup, directory, backup, FILE_BACKUP, 0, false) &&
                copy_backup(&restore);
    batch_cursor_close(&restore.backup);
    batch_free(&restore.batch);
    if (restore.snapshot.file) directory->disk->close(restore.snapshot.file);
    if (restore.log.file) directory->disk->close(restore.log.file);
    if (!done) directory_sweep(directory);
    return done;
}
