#include "persist/backup.h"

#include "core/base/clock.h"
#include "persist/snapshot.h"

enum {
    CHANGES_SIZE_BEHIND = 2 << 20,
    CHANGES_SIZE_MAX = 32 << 20,
    HOLD_MAX_MS = 50,
    BATCH_SIZE_MIN = 4096,
};

struct backup {
    struct job job;
    struct tap *tap;
    struct store_scan *scan;
    struct batch_sink sink;
    struct batch changes;
    struct chain chain;
};

static struct journal *journal_of(struct log *log)
{
    return log ? &log->journal : NULL;
}

/* Call it under the lock. Gives up on a client that has stalled. */
static bool holds_writers(struct tap *tap)
{
    if (!tap->open || tap->changes.size < CHANGES_SIZE_BEHIND) return false;
    uint64_t now = monotonic_ms();
    if (!tap->behind_since_ms) tap->behind_since_ms = now;
    if (now - tap->behind_since_ms < HOLD_MAX_MS) return true;
    if (tap->changes.size >= CHANGES_SIZE_MAX) {
        tap->open = false;
        tap->overrun = true;
        batch_free(&tap->changes);
    }
    return false;
}

static enum status admit(struct journal *journal, size_t size)
{
    struct tap *tap = (struct tap *)journal;
    spinlock_lock(&tap->lock);
    bool held = holds_writers(tap);
    spinlock_unlock(&tap->lock);
    if (held) return STATUS_BUSY;
    struct journal *log = journal_of(tap->log);
    return log ? log->admit(log, size) : STATUS_OK;
}

static uint64_t append(struct journal *journal, uint64_t lanes, const struct slice *parts,
                       size_t count)
{
    struct tap *tap = (struct tap *)journal;
    struct journal *log = journal_of(tap->log);
    uint64_t position = log ? log->append(log, lanes, parts, count) : 0;
    spinlock_lock(&tap->lock);
    (void)holds_writers(tap);
    if (tap->open) batch_add(&tap->changes, parts, count);
    spinlock_unlock(&tap->lock);
    return position;
}

void tap_init(struct tap *tap, struct store *store, struct log *log)
{
    *tap = (struct tap){.journal = {admit, append}, .store = store, .log = log};
}

/* Swaps the changes so far for an empty batch. False if some were lost. */
static bool take_changes(struct tap *tap, struct batch *batch, bool stay_open)
{
    spinlock_lock(&tap->lock);
    struct batch changes = tap->changes;
    tap->changes = *batch;
    tap->behind_since_ms = 0;
    bool whole = !tap->overrun;
    tap->open = stay_open && whole;
    spinlock_unlock(&tap->lock);
    *batch = changes;
    return whole;
}

static void emit(struct backup *backup, struct batch *batch, enum batch_kind kind,
                 struct buffer *out)
{
    struct slice sealed = chain_seal(&backup->chain, batch, kind, BATCH_ALIGNMENT);
    buffer_append(out, sealed);
    chain_advance(&backup->chain, batch, sealed);
}

static enum status step(struct job *job, struct caller *caller, struct buffer *out)
{
    struct backup *backup = (struct backup *)job;
    struct tap *tap = backup->tap;
    if (!backup->chain.offset) {
        struct file_head head = {.header = {.kind = FILE_BACKUP, .salt = monotonic_ms()}};
        backup->chain = chain_start(&head);
        buffer_append(out, (struct slice){(const char *)&head, sizeof head});
    }

    enum status status = batch_sink_scan(&backup->sink, backup->scan, caller);
    bool done = status == STATUS_OK;
    if (!take_changes(tap, &backup->changes, !done))
        return refuse(&caller->error, ERROR_TOO_LARGE,
                      "the backup was read too slowly to keep up with writes; take it again, "
                      "closer to the server or at a quieter time");
    if (status == STATUS_NO_MEMORY || backup->changes.failed) return STATUS_NO_MEMORY;
    if (done || backup->sink.batch.size >= BATCH_SIZE_MIN)
        emit(backup, &backup->sink.batch, BATCH_SCAN, out);
    if (backup->changes.size) emit(backup, &backup->changes, BATCH_CHANGES, out);
    if (done) {
        emit(backup, &backup->sink.batch, BATCH_END, out);
        /* Without its end a backup cannot be restored, so only that need wait for the log. */
        if (tap->log) caller_depend(caller, intake_position(&tap->log->intake));
    }
    return out->failed ? STATUS_NO_MEMORY : status;
}

static void free_backup(struct job *job, struct caller *caller)
{
    struct backup *backup = (struct backup *)job;
    struct tap *tap = backup->tap;
    store_attach(tap->store, journal_of(tap->log));
    store_scan_free(backup->scan, caller);
    batch_free(&backup->sink.batch);
    batch_free(&backup->changes);
    (void)take_changes(tap, &backup->changes, false);
    batch_free(&backup->changes);
    memory_free(backup);
    tap->taken = false;
}

enum status backup_start(struct tap *tap, struct caller *caller, struct job **job)
{
    if (atomic_exchange(&tap->taken, true))
        return refuse(&caller->error, ERROR_UNSUPPORTED,
                      "another backup is running; try again when it has ended");
    struct backup *backup = memory_alloc(sizeof *backup);
    if (!backup) {
        tap->taken = false;
        return STATUS_NO_MEMORY;
    }
    *backup = (struct backup){.job = {step, free_backup}, .tap = tap};
    spinlock_lock(&tap->lock);
    tap->open = true;
    tap->overrun = false;
    spinlock_unlock(&tap->lock);
    store_attach(tap->store, &tap->journal);

    backup->scan = store_scan_new(caller);
    if (!backup->scan || !batch_set_capacity(&backup->sink.batch, BATCH_SIZE_MIN)) {
        free_backup(&backup->job, caller);
        return STATUS_NO_MEMORY;
    }
    *job = &backup->job;
    return STATUS_OK;
}
