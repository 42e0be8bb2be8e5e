#include "persist/log.h"

#include <sys/param.h>

enum {
    SYNC_DELAY_MS = 500,    /* In write mode; leaves half a second for the sync itself. */
    WITNESS_DELAY_MS = 100, /* So that a busy log never spends a write on one. */
    RETRY_DELAY_MS = 100,
    WRITE_BACK_SIZE = 1 << 20,
    RESERVE_MARGINS_MAX = 16,
};

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

static size_t usual_capacity(const struct log *log)
{
    return log->tuning.backlog_max + log->tuning.margin + log->tuning.margin / 8;
}

static enum status admit(struct journal *journal, size_t size)
{
    struct log *log = (struct log *)journal;
    uint64_t appended = LOAD(log->intake.gathered);
    size_t kept = size ? log->tuning.margin : log->tuning.margin / 4;
    if (appended + size + kept > LOAD(log->room_until)) {
        if (size >= log->room_wanted) log->room_wanted = size + 1;
        return log->short_of_room ? STATUS_NO_DISK : STATUS_BUSY;
    }
    /* The size is left out, or small writes could keep a large one waiting for ever. */
    bool lagging = appended > LOAD(log->intake.taken) + log->tuning.backlog_max;
    if (lagging || LOAD(log->bytes) > LOAD(log->bytes_max)) return STATUS_BUSY;
    /* A large record gets its memory while its change can still be refused. */
    bool fits =
        size <= log->tuning.margin || intake_prepare(&log->intake, usual_capacity(log) + size);
    return fits ? STATUS_OK : STATUS_NO_MEMORY;
}

static uint64_t append(struct journal *journal, uint64_t lanes, const struct slice *parts,
                       size_t count)
{
    return intake_append(&((struct log *)journal)->intake, lanes, parts, count);
}

static void fail(struct log *log, const char *action, int err)
{
    directory_break(log->directory, action, file_name(FILE_LOG, log->segment).text, err);
}

/* Disk space. */

static uint64_t room_ahead(const struct log *log)
{
    return log->reserved_to > log->chain.offset ? log->reserved_to - log->chain.offset : 0;
}

/* For what has been appended, and the margin. */
static uint64_t room_owed(struct log *log)
{
    return LOAD(log->intake.gathered) - LOAD(log->written) + log->tuning.margin;
}

/* With enough beyond that to admit ordinary writes. */
static uint64_t room_needed(struct log *log)
{
    return room_owed(log) + log->tuning.margin / 4;
}

static void publish_room(struct log *log)
{
    uint64_t ahead = room_ahead(log);
    STORE(log->room_until, log->stuck ? 0 : LOAD(log->written) + ahead);
    STORE(log->bytes_reserved, ahead);
}

/* Reserves up to `needed` bytes ahead, and `extra` more if the disk can afford them, but leaves
 * `headroom` free. */
static bool reserve(struct log *log, uint64_t needed, uint64_t extra, uint64_t headroom)
{
    struct disk *disk = log->directory->disk;
    uint64_t ahead = room_ahead(log), room = disk->room(disk);
    room -= MIN(room, headroom);
    uint64_t missing = needed > ahead ? needed - ahead : 0;
    /* Asked first, since a reservation that fails can keep all the space that was left. */
    if (missing > room) return false;
    uint64_t size = missing + MIN(extra, (room - missing) / 4);
    if (!missing && size < log->tuning.margin / 4) return true;
    uint64_t from = log->chain.offset + ahead;
    if (disk->reserve(log->file, from, size) != 0)
        return extra && reserve(log, needed, 0, headroom);
    log->reserved_to = from + size;
    return true;
}

static void set_short_of_room(struct log *log, bool is_short, uint64_t now)
{
    if (is_short) log->retry_at = now + RETRY_DELAY_MS;
    if (is_short == log->short_of_room) return;
    log->short_of_room = is_short;
    directory_report(log->directory,
                     is_short ? "the disk of %s is full: writes are refused until there is room"
                              : "the disk of %s has room again",
                     log->directory->options->directory);
}

/* A segment reserves further the more it has been written to, so an idle server takes little. */
static bool reserve_for_writers(struct log *log)
{
    uint64_t margin = log->tuning.margin, needed = room_needed(log), headroom = log->headroom;
    uint64_t extra = MIN(MAX(log->chain.offset, 2 * margin), RESERVE_MARGINS_MAX * margin);
    uint64_t wanted = log->room_wanted ? atomic_exchange(&log->room_wanted, 0) : 0;
    if (room_ahead(log) < needed + extra / 2 && !reserve(log, needed, extra, headroom))
        return false;
    return room_ahead(log) >= needed + wanted || reserve(log, needed + wanted, extra, headroom);
}

static void keep_room(struct log *log, uint64_t now)
{
    bool tries = !log->short_of_room || now >= log->retry_at;
    bool enough = tries && reserve_for_writers(log);
    if (tries && !enough) (void)reserve(log, room_owed(log), 0, 0);
    publish_room(log);
    if (tries) set_short_of_room(log, !enough, now);
}

/* Segments. */

static int open_segment(struct log *log, uint64_t number, struct disk_file **file,
                        struct chain *chain)
{
    struct directory *directory = log->directory;
    struct disk *disk = directory->disk;
    int err = directory_create(directory, FILE_LOG, number, log->chain.position,
                               log->syncs_each_batch ? DISK_DURABLE : DISK_BUFFERED, file, chain);
    if (err) return err;
    chain->synced_to = chain->offset;
    return log->syncs_each_batch ? 0 : disk->sync(*file);
}

static int publish_segment(struct log *log, uint64_t number)
{
    struct manifest manifest = directory_edit(log->directory);
    manifest.last_segment = number;
    manifest.position = log->chain.position;
    manifest.boot_id = log->directory->disk->boot_id;
    manifest.flags &= ~(uint64_t)MANIFEST_UNSYNCED;
    if (!log->syncs_each_batch) manifest.flags |= MANIFEST_UNSYNCED;
    return directory_commit(log->directory, &manifest);
}

/* Gives back the space that was reserved beyond the last batch. */
static void close_segment(struct log *log)
{
    struct disk *disk = log->directory->disk;
    disk->close(log->file);
    log->file = NULL;
    (void)disk->truncate(disk, file_name(FILE_LOG, log->segment).text, log->chain.offset);
    log->reserved_to = 0;
}

/* All that was written must be synced. After an error the old segment goes on. */
static int rotate(struct log *log)
{
    struct disk *disk = log->directory->disk;
    uint64_t number = log->segment + 1;
    /* Writers may have been admitted on the strength of the old segment's space. */
    uint64_t promised = MIN(room_needed(log), room_ahead(log));
    if (promised > disk->room(disk)) return -ENOSPC;

    struct disk_file *file;
    struct chain chain;
    int err = open_segment(log, number, &file, &chain);
    if (!err && promised) err = disk->reserve(file, chain.offset, promised);
    if (!err) err = publish_segment(log, number);
    if (err) {
        directory_discard(log->directory, FILE_LOG, number, file);
        return err;
    }
    if (log->file) close_segment(log);
    log->file = file;
    log->segment = number;
    log->chain = chain;
    log->reserved_to = chain.offset + promised;
    log->written_back_to = 0;
    log->witness_at = STEP_WHEN_ASKED;
    log->segment_position = chain.position;
    log->bytes_before_segment = atomic_fetch_add(&log->bytes, chain.offset);
    return 0;
}

/* Batches. */

static bool has_unsynced(struct log *log)
{
    return LOAD(log->synced) < log->chain.position;
}

static void note_synced(struct log *log, uint64_t now)
{
    if (has_unsynced(log)) log->witness_at = now + WITNESS_DELAY_MS;
    log->chain.synced_to = log->chain.offset;
    log->synced = log->chain.position;
    STORE(log->syncs, LOAD(log->syncs) + 1);
}

static void sync_segment(struct log *log, uint64_t now)
{
    int err = log->directory->disk->sync(log->file);
    if (err)
        fail(log, "sync", err);
    else
        note_synced(log, now);
}

static void write_batch(struct log *log, bool ends_block, uint64_t now)
{
    uint64_t offset = log->chain.offset;
    if (!has_unsynced(log)) log->sync_at = now + SYNC_DELAY_MS;
    struct chain chain = log->chain;
    chain.position = LOAD(log->written); /* Past what the clock slots took. */
    int err = chain_write(&chain, &log->writing, BATCH_CHANGES,
                          ends_block ? DISK_BLOCK_SIZE : BATCH_ALIGNMENT, log->file);
    /* This is not a retry of a failed sync: every byte is written again. */
    log->stuck = disk_error_is_full(err);
    if (log->stuck)
        set_short_of_room(log, true, now);
    else if (err)
        fail(log, "write", err);
    if (err) return;

    log->chain = chain;
    log->witness_at = STEP_WHEN_ASKED;
    if (log->syncs_each_batch) note_synced(log, now);
    log->written = log->chain.position;
    log->bytes += log->chain.offset - offset;
    if (!log->syncs_each_batch && log->chain.offset >= log->written_back_to + WRITE_BACK_SIZE) {
        log->directory->disk->write_back(log->file);
        log->written_back_to = log->chain.offset;
    }
    if (log->writing.capacity > usual_capacity(log))
        (void)batch_set_capacity(&log->writing, usual_capacity(log));
}

/* Clock slots. Time passes on a full disk too, and a reply that shows an expiry waits for its
 * record. A block for each second would use up the margin, so of a batch that holds nothing else,
 * only the last goes to a slot. The chain's positions skip that batch. */

/* Empty unless the batch holds clock records alone. */
static struct slice last_clock_record(const struct batch *batch)
{
    struct slice record = {0};
    for (struct reader reader = {.rest = batch_records(batch)}; reader.rest.size;) {
        record = reader_string(&reader);
        if (!record.size || record.data[0] != RECORD_CLOCK) return (struct slice){0};
    }
    return record;
}

static int write_clock_slot(struct log *log, struct slice record)
{
    _Alignas(DISK_BLOCK_SIZE) char block[DISK_BLOCK_SIZE];
    struct batch batch = {.records = block + sizeof(struct batch_header),
                          .capacity = sizeof block - sizeof(struct batch_header)};
    batch_add(&batch, &record, 1);
    struct chain slot = {.salt = log->chain.salt,
                         .offset = clock_slot_offset(log->next_clock_slot)};
    return chain_write(&slot, &batch, BATCH_CLOCK, DISK_BLOCK_SIZE, log->file);
}

/* False if the batch must go to the chain after all. */
static bool skip_batch(struct log *log)
{
    struct slice record = last_clock_record(&log->writing);
    if (!record.size) return false;
    int err = write_clock_slot(log, record);
    if (disk_error_is_full(err)) return false;
    if (!err && !log->syncs_each_batch) err = log->directory->disk->sync(log->file);
    if (err) {
        fail(log, "record the time in", err);
        return true;
    }
    log->next_clock_slot = (log->next_clock_slot + 1) % CLOCK_SLOTS;
    log->written += log->writing.size;
    log->writing.size = 0;
    return true;
}

/* Steps. */

static void write_next(struct log *log, bool sync_due, uint64_t now)
{
    if (!log->writing.size) intake_take(&log->intake, &log->writing);
    if (log->writing.failed) {
        fail(log, "find memory for", -ENOMEM);
        return;
    }
    bool saves_room =
        log->short_of_room && !log->stuck && !has_unsynced(log) && log->sync_wanted <= log->synced;
    if (saves_room && skip_batch(log)) return;
    bool witness_due = now >= log->witness_at && !log->short_of_room;
    bool catches_up = log->chain.position < LOAD(log->written) && !saves_room;
    if (log->writing.size || sync_due || witness_due || catches_up || log->stuck)
        write_batch(log, log->syncs_each_batch || sync_due, now);
}

static bool sync_is_due(struct log *log, uint64_t now)
{
    return has_unsynced(log) &&
           (now >= log->sync_at || log->rotation_wanted || log->sync_wanted > log->synced);
}

/* Between syncs batches are packed. A sync waits for one that ends a block, so that no synced block
 * is ever written again, where a power loss could tear it. */
static void advance(struct log *log, uint64_t now)
{
    bool sync_due = sync_is_due(log, now);
    if (sync_due && log->chain.offset % DISK_BLOCK_SIZE == 0) {
        sync_segment(log, now);
    } else if (log->rotation_wanted && !has_unsynced(log)) {
        log->rotation_error = rotate(log);
        log->rotation_wanted = false;
    } else if (!log->stuck || now >= log->retry_at) {
        write_next(log, sync_due, now);
    }
}

bool log_has_work(struct log *log)
{
    if (log->stuck) return false;
    return log->intake.has_records || log->rotation_wanted || log->sync_wanted > log->synced ||
           (log->room_wanted && !log->short_of_room);
}

uint64_t log_step(struct log *log, uint64_t now)
{
    if (!log->directory->broken) advance(log, now);
    if (log->directory->broken) return STEP_WHEN_ASKED;
    keep_room(log, now);
    if (log->stuck) return log->retry_at;
    uint64_t next = log->short_of_room ? log->retry_at : log->witness_at;
    return has_unsynced(log) ? MIN(next, log->sync_at) : next;
}

int log_start(struct log *log, struct directory *directory, const struct tuning *tuning,
              uint64_t position, uint64_t bytes)
{
    *log = (struct log){.journal = {admit, append},
                        .directory = directory,
                        .tuning = *tuning,
                        .syncs_each_batch = directory->options->durability == DURABILITY_SYNC,
                        .synced = position,
                        .written = position,
                        .bytes = bytes,
                        .bytes_max = UINT64_MAX,
                        .segment = directory->manifest.last_segment,
                        .chain.position = position};
    if (!intake_init(&log->intake, position, usual_capacity(log), tuning->lane_size) ||
        !batch_set_capacity(&log->writing, usual_capacity(log)))
        return -ENOMEM;
    log->intake.has_one_writer = directory->options->watchers == 1;
    return rotate(log);
}

int log_finish(struct log *log)
{
    log->rotation_wanted = false;
    log->sync_wanted = intake_position(&log->intake);
    log->retry_at = 0;
    while (log->synced < log->sync_wanted) {
        advance(log, 0);
        if (log->directory->broken) return -EIO;
        if (log->stuck) return -ENOSPC;
    }
    close_segment(log);
    struct manifest manifest = directory_edit(log->directory);
    manifest.position = log->chain.position;
    manifest.flags &= ~(uint64_t)MANIFEST_UNSYNCED;
    return directory_commit(log->directory, &manifest);
}

void log_free(struct log *log)
{
    if (log->file) log->file->disk->close(log->file);
    intake_free(&log->intake);
    batch_free(&log->writing);
}
