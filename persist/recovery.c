#include "persist/recovery.h"

#include <inttypes.h>

#include "persist/cursor.h"

enum { REPLAY_GROUP_SIZE = 32 };

static bool fail_for_memory(struct recovery *recovery)
{
    return directory_fail(recovery->directory,
                          "the data in %s does not fit in %zu MiB of memory; raise -m",
                          recovery->directory->options->directory,
                          atomic_load(&recovery->caller->commons->memory_limit) >> 20);
}

static bool replay_batch(struct recovery *recovery, struct batch_cursor *cursor,
                         const struct batch_header *header, struct slice records)
{
    struct reader reader = {.rest = records};
    while (reader.rest.size) {
        struct slice group[REPLAY_GROUP_SIZE];
        size_t count = 0, applied;
        while (reader.rest.size && !reader.failed && count < COUNT_OF(group))
            group[count++] = reader_string(&reader);
        if (reader.failed) return batch_cursor_fail(cursor, header->offset, "a record is cut off");

        enum status status = store_replay(recovery->caller, group, count, &applied);
        if (status == STATUS_NO_MEMORY) return fail_for_memory(recovery);
        if (status != STATUS_OK) {
            uint64_t within = (uint64_t)(group[applied].data - records.data);
            return batch_cursor_fail(cursor, header->offset + sizeof *header + within,
                                     "a record is malformed");
        }
        recovery->records += count;
    }
    return true;
}

/* True if salvage may go on past the refusal that was just made. */
static bool tolerate(struct recovery *recovery, uint64_t bytes_lost)
{
    if (!recovery->salvaging || !recovery->directory->damaged) return false;
    directory_report(recovery->directory, "%s", recovery->directory->failure->message);
    if (__builtin_add_overflow(recovery->snapshot_bytes_lost, bytes_lost,
                               &recovery->snapshot_bytes_lost))
        recovery->snapshot_bytes_lost = UINT64_MAX;
    return true;
}

static bool replay_snapshot_batches(struct recovery *recovery, struct batch_cursor *cursor)
{
    for (;;) {
        struct batch_header header;
        struct slice records;
        uint64_t offset = cursor->offset;
        if (!batch_cursor_next(cursor, &header, &records)) {
            batch_cursor_fail(cursor, offset, "the snapshot is damaged or cut short");
            if (!recovery->salvaging) return false;
            cursor->err = 0;
            if (!batch_cursor_search(cursor, &header)) return tolerate(recovery, UINT64_MAX);
            if (!tolerate(recovery, cursor->offset - offset)) return false;
        } else if (header.kind == BATCH_END) {
            recovery->snapshot_bytes = cursor->offset;
            return true;
        } else if (!replay_batch(recovery, cursor, &header, records) &&
                   !tolerate(recovery, header.size)) {
            return false;
        }
    }
}

static bool replay_snapshot(struct recovery *recovery, uint64_t number)
{
    struct file_name name = file_name(FILE_SNAPSHOT, number);
    struct batch_cursor cursor;
    bool sound =
        batch_cursor_open(&cursor, recovery->directory, name.text, FILE_SNAPSHOT, number, false)
            ? replay_snapshot_batches(recovery, &cursor)
            : tolerate(recovery, UINT64_MAX);
    batch_cursor_close(&cursor);
    return sound;
}

/* Whether a later batch says that the one at the cursor had been synced. */
static bool has_witness(struct batch_cursor *cursor)
{
    uint64_t suspect = cursor->offset;
    struct batch_header header;
    while (batch_cursor_search(cursor, &header))
        if (header.synced_to > suspect) return true;
    return false;
}

/* Replays no further than `limit`, and insists on reaching `required`. */
static bool replay_segment_batches(struct recovery *recovery, struct batch_cursor *cursor,
                                   uint64_t required, uint64_t limit)
{
    struct batch_header header;
    struct slice records;
    while (recovery->position < limit && batch_cursor_next(cursor, &header, &records)) {
        if (header.position < recovery->position || header.kind != BATCH_CHANGES)
            return batch_cursor_fail(cursor, header.offset, "the batch is out of sequence");
        if (!replay_batch(recovery, cursor, &header, records)) return false;
        recovery->position = header.position + header.size; /* Clock slots leave gaps. */
        recovery->offset = cursor->offset;
    }
    recovery->log_bytes += recovery->offset;
    if (recovery->position >= limit) return true;
    if (recovery->position < required || has_witness(cursor) || cursor->err)
        return batch_cursor_fail(cursor, recovery->offset,
                                 "writes that were acknowledged are damaged or cut off");
    return true;
}

/* A slot that is empty or torn has told nobody anything. */
static bool replay_clock_slots(struct recovery *recovery, struct batch_cursor *cursor)
{
    for (unsigned slot = 0; slot < CLOCK_SLOTS; slot++) {
        struct batch_header header;
        struct slice records;
        cursor->offset = clock_slot_offset(slot);
        if (batch_cursor_next(cursor, &header, &records) &&
            !replay_batch(recovery, cursor, &header, records))
            return false;
    }
    return true;
}

/* Where a segment begins, and whether it holds a batch. False if its header cannot be used. */
static bool peek_segment(struct directory *directory, uint64_t number, uint64_t *position,
                         bool *used)
{
    struct file_name name = file_name(FILE_LOG, number);
    struct batch_cursor cursor;
    struct batch_header header;
    struct slice records;
    bool sound = batch_cursor_open(&cursor, directory, name.text, FILE_LOG, number, false);
    if (sound && position) *position = cursor.header.position;
    if (sound && used) *used = batch_cursor_next(&cursor, &header, &records);
    batch_cursor_close(&cursor);
    return sound;
}

static bool replay_segment(struct recovery *recovery, uint64_t number)
{
    struct directory *directory = recovery->directory;
    const struct manifest *manifest = &directory->manifest;
    bool last = number == manifest->last_segment;
    uint64_t required = last ? manifest->position : 0, limit = UINT64_MAX;
    /* A successor that cannot be read is refused in its turn. */
    if (!last && peek_segment(directory, number + 1, &limit, NULL)) required = limit;

    struct file_name name = file_name(FILE_LOG, number);
    struct batch_cursor cursor;
    recovery->segment = number;
    recovery->offset = sizeof(struct file_head);
    /* After a process crash the page cache can hold batches that the disk lacks. */
    bool sound = batch_cursor_open(&cursor, directory, name.text, FILE_LOG, number, last);
    if (sound && number == manifest->snapshot) recovery->position = cursor.header.position;
    if (sound && cursor.header.position != recovery->position)
        sound = batch_cursor_fail(&cursor, 0, "it does not begin where the log before it ends");
    sound = sound && replay_segment_batches(recovery, &cursor, required, limit) &&
            replay_clock_slots(recovery, &cursor);
    batch_cursor_close(&cursor);
    return sound;
}

bool recovery_load_manifest(struct directory *directory)
{
    struct census census;
    if (!directory_load(directory) || !directory_census(directory, &census)) return false;
    /* A crash can leave one segment that the manifest does not name yet, with no batch in it. */
    uint64_t next = directory->manifest.last_segment + 1;
    bool used = false;
    if (census.highest == next) (void)peek_segment(directory, next, NULL, &used);
    return (census.highest <= next && !used) ||
           directory_fail_damage(directory, MANIFEST_NAME, 0, "it is older than the log");
}

bool recovery_replay(struct recovery *recovery)
{
    const struct manifest *manifest = &recovery->directory->manifest;
    if (manifest->snapshot && !replay_snapshot(recovery, manifest->snapshot)) return false;
    for (uint64_t n = manifest_first_segment(manifest); n <= manifest->last_segment; n++)
        if (!replay_segment(recovery, n)) return false;
    return true;
}

bool recovery_end(struct recovery *recovery, bool *diverged)
{
    struct directory *directory = recovery->directory;
    struct manifest *manifest = &directory->manifest;
    if (manifest->flags & MANIFEST_UNSYNCED &&
        (!manifest->boot_id || manifest->boot_id != directory->disk->boot_id))
        manifest->flags |= MANIFEST_DROP_ITEMS | MANIFEST_SKIP_AHEAD;
    struct store_replay_end how = {.drop_items = manifest->flags & MANIFEST_DROP_ITEMS,
                                   .skip_ahead = manifest->flags & MANIFEST_SKIP_AHEAD};
    enum status status = store_replay_end(recovery->caller, how, diverged);
    if (status == STATUS_NO_MEMORY) return fail_for_memory(recovery);
    return status == STATUS_OK ||
           directory_fail(directory, "cannot load %s: %s", directory->options->directory,
                          recovery->caller->error.message);
}
