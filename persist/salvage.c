/* Replays what is sound into a store, and writes that store as the directory's new beginning. The
 * old files stay as they were, under other names. */
#include <inttypes.h>
#include <sys/param.h>

#include "core/cache/cache.h"
#include "persist/cursor.h"
#include "persist/keeper.h"
#include "persist/offline.h"
#include "persist/recovery.h"

/* Any snapshot but the oldest may be unfinished, and so may that while the whole log is there. With
 * neither, it names one that is missing, so that replay reports the loss. */
static uint64_t guess_snapshot(const struct census *census)
{
    if (census->lowest_segment == 1 && census->lowest_snapshot != 1) return 0;
    return census->lowest_snapshot ? census->lowest_snapshot : census->lowest_segment;
}

static void guess_manifest(struct directory *directory, const struct census *census)
{
    directory_report(directory, "%s", directory->failure->message);
    directory_report(directory, "lost: the cache items, which may be stale without the manifest");
    directory->manifest = (struct manifest){.snapshot = guess_snapshot(census),
                                            .last_segment = census->highest,
                                            .flags = MANIFEST_DROP_ITEMS};
}

/* A cache must not serve an item that a lost write is known to have changed. */
static void forget_items_changed_by(struct caller *caller, struct slice record)
{
    struct slice key = cache_record_key(record);
    size_t applied;
    if (key.size && key.size <= ITEM_KEY_SIZE_MAX) {
        char deletion[1 + VARINT_SIZE_MAX + ITEM_KEY_SIZE_MAX] = {RECORD_ITEM_DELETE};
        char *end = slice_copy(varint_write(deletion + 1, key.size), key);
        (void)store_replay(caller, &(struct slice){deletion, (size_t)(end - deletion)}, 1,
                           &applied);
    } else if (record.size && record.data[0] == RECORD_ITEM_FLUSH) {
        (void)store_replay(caller, &record, 1, &applied);
    }
}

/* Goes through the records that can still be read from `offset` on, and counts them. */
static uint64_t give_up_segment(const struct recovery *recovery, uint64_t segment, uint64_t offset)
{
    struct file_name name = file_name(FILE_LOG, segment);
    struct batch_cursor cursor;
    struct batch_header header;
    uint64_t count = 0;
    bool more =
        batch_cursor_open(&cursor, recovery->directory, name.text, FILE_LOG, segment, false);
    cursor.offset = offset;
    for (; more; more = batch_cursor_search(&cursor, &header))
        for (struct reader reader = {0}; batch_cursor_next(&cursor, &header, &reader.rest);)
            for (; reader.rest.size && !reader.failed; count++)
                forget_items_changed_by(recovery->caller, reader_string(&reader));
    batch_cursor_close(&cursor);
    return count;
}

struct stranded {
    const struct recovery *recovery;
    uint64_t records;
};

static void give_up_if_unreplayed(void *context, const char *name)
{
    struct stranded *stranded = context;
    const struct recovery *recovery = stranded->recovery;
    uint64_t segment = file_number(name, FILE_LOG);
    if (segment && segment >= recovery->segment)
        stranded->records += give_up_segment(
            recovery, segment,
            segment == recovery->segment ? recovery->offset : sizeof(struct file_head));
}

/* Goes by the files that are there: a stray one can have any number, so counting up may not end. */
static bool give_up_rest_of_log(const struct recovery *recovery)
{
    struct directory *directory = recovery->directory;
    directory_report(directory, "%s", directory->failure->message);
    struct stranded stranded = {recovery, 0};
    int err = directory->disk->list(directory->disk, give_up_if_unreplayed, &stranded);
    if (err) return directory_fail_io(directory, "list", "", err);
    directory_report(directory,
                     "lost: every write from there on, which is what was damaged and %" PRIu64
                     " later records. Cache items that those records changed are dropped. One that "
                     "only the damaged part changed is stale: flush_all if that matters",
                     stranded.records);
    if (directory->manifest.snapshot == recovery->segment &&
        recovery->position < directory->manifest.position)
        directory_report(directory, "the snapshot may hold parts of those writes");
    return true;
}

static void report_lost_snapshot(const struct recovery *recovery)
{
    if (recovery->snapshot_bytes_lost == UINT64_MAX)
        directory_report(recovery->directory,
                         "lost: all that the snapshot held from there on, unless written since");
    else
        directory_report(recovery->directory,
                         "lost: all that %" PRIu64
                         " bytes of the snapshot held, unless written since",
                         recovery->snapshot_bytes_lost);
}

static int write_empty_segment(struct directory *directory, uint64_t number)
{
    struct disk_file *file;
    struct chain chain;
    int err = directory_create(directory, FILE_LOG, number, 0, DISK_DURABLE, &file, &chain);
    if (!err) directory->disk->close(file);
    return err;
}

static int begin_anew(struct directory *directory, struct caller *caller, uint64_t number)
{
    if (!directory->manifest.header.store_id)
        directory->manifest.header.store_id = directory->disk->random(directory->disk) | 1;
    struct snapshot snapshot;
    int err = snapshot_begin(&snapshot, directory, &TUNING_DEFAULT, caller, number);
    if (!err)
        while ((err = snapshot_step(&snapshot)) > 0) continue;
    if (!err) err = write_empty_segment(directory, number);
    if (!err) {
        struct manifest manifest = directory_edit(directory);
        manifest.snapshot = manifest.last_segment = number;
        manifest.position = 0;
        manifest.flags = MANIFEST_SALVAGED;
        err = directory_commit(directory, &manifest);
    }
    snapshot_end(&snapshot);
    if (!err) directory_sweep(directory);
    return err;
}

bool offline_salvage(struct directory *directory, struct caller *caller)
{
    struct census census;
    if (!directory_census(directory, &census)) return false;
    bool manifest_sound = recovery_load_manifest(directory);
    if (!manifest_sound && !directory->damaged) return false;
    if (!manifest_sound) guess_manifest(directory, &census);
    uint64_t highest = MAX(census.highest, directory->manifest.last_segment);

    struct recovery recovery = {.directory = directory, .caller = caller, .salvaging = true};
    bool log_sound = recovery_replay(&recovery);
    if (!log_sound && !directory->damaged) return false;
    if (recovery.snapshot_bytes_lost) report_lost_snapshot(&recovery);
    if (!log_sound && !give_up_rest_of_log(&recovery)) return false;
    if (manifest_sound && log_sound && !recovery.snapshot_bytes_lost) {
        directory_report(directory, "%s is sound; nothing was changed",
                         directory->options->directory);
        return true;
    }

    bool diverged;
    directory->manifest.flags |= MANIFEST_SKIP_AHEAD;
    if (!recovery_end(&recovery, &diverged)) return false;
    int err = begin_anew(directory, caller, highest + 1);
    if (err) return directory_fail_io(directory, "write to", "", err);
    directory_report(directory, "kept %" PRIu64 " records; a server can start on %s again",
                     recovery.records, directory->options->directory);
    return true;
}
