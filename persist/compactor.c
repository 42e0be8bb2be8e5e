#include "persist/compactor.h"

#include <sys/param.h>

enum {
    IDLE_DELAY_MS = 1000,
    POLL_DELAY_MS = 1,
    RETRY_DELAY_MIN_MS = 1000,
    RETRY_DELAY_MAX_MS = 32000,
    TESTIFY_DELAY_MS = 5000,
    HEADROOM_MARGINS_MIN = 3, /* For a new segment and a small snapshot. */
    HEADROOM_MARGINS_MAX = 256,
    SEGMENTS_MAX = 32, /* Each start leaves one. */
};

static uint64_t log_bytes_held(struct compactor *compactor)
{
    return compactor->log->bytes - compactor->log_bytes_dropped;
}

/* A log that took the whole disk could never be replaced by a snapshot, however little data is
 * left. */
static void set_headroom(struct compactor *compactor)
{
    uint64_t margin = compactor->log->tuning.margin;
    uint64_t share = (log_bytes_held(compactor) + compactor->snapshot_bytes) / 16;
    compactor->log->headroom =
        MIN(MAX(share, HEADROOM_MARGINS_MIN * margin), HEADROOM_MARGINS_MAX * margin);
}

bool compactor_init(struct compactor *compactor, struct log *log, struct store *store,
                    uint64_t snapshot_bytes)
{
    *compactor =
        (struct compactor){.log = log,
                           .caller = store_join(store, store_clock(store)),
                           .snapshot_bytes = snapshot_bytes,
                           .first_segment = manifest_first_segment(&log->directory->manifest),
                           .last_segment = log->segment,
                           .data_size = snapshot_bytes};
    set_headroom(compactor);
    return compactor->caller;
}

void compactor_free(struct compactor *compactor)
{
    if (compactor->phase >= PHASE_SCANNING) snapshot_end(&compactor->snapshot);
    store_leave(compactor->caller);
}

uint64_t compactor_request(struct compactor *compactor)
{
    uint64_t ticket = compactor->begun + 1, requested = compactor->requested;
    while (requested < ticket &&
           !atomic_compare_exchange_weak(&compactor->requested, &requested, ticket)) {
    }
    return ticket;
}

int compactor_outcome(struct compactor *compactor, uint64_t ticket)
{
    if (compactor->ended < ticket) return -EINPROGRESS;
    return compactor->succeeded >= ticket ? 0 : compactor->error;
}

/* Twice the data, so that snapshots add half to what is written; less on a disk too small for it.
 */
static uint64_t log_size_worth_a_snapshot(struct compactor *compactor, uint64_t data_size)
{
    struct log *log = compactor->log;
    struct disk *disk = log->directory->disk;
    uint64_t space = disk->room(disk) + log_bytes_held(compactor);
    uint64_t affordable = (space - MIN(space, data_size + log->headroom)) / 4;
    uint64_t size = MIN(MAX(2 * data_size, log->tuning.log_size_min), affordable);
    return MAX(size, MAX(data_size / 4, log->tuning.margin));
}

/* Lets the log grow in step with the scan, so that writers are slowed, never stopped for long. */
static void pace_writers(struct compactor *compactor, uint64_t scanned)
{
    double progress = MIN(1.0, (double)scanned / (double)(compactor->data_size + 1));
    compactor->log->bytes_max = compactor->log_bytes_begun +
                                (uint64_t)((double)compactor->allowance * (0.25 + 0.75 * progress));
}

bool compactor_is_behind(struct compactor *compactor)
{
    return compactor->log->bytes + compactor->allowance / 8 > compactor->log->bytes_max;
}

static uint64_t end_attempt(struct compactor *compactor, int err, uint64_t now)
{
    if (compactor->phase >= PHASE_SCANNING) snapshot_end(&compactor->snapshot);
    compactor->phase = PHASE_IDLE;
    compactor->draft_bytes = 0;
    if (err) {
        directory_report(compactor->log->directory, "cannot write a snapshot to %s: %s",
                         compactor->log->directory->options->directory, strerror(-err));
        compactor->error = err;
        compactor->failures++;
        compactor->retry_delay =
            MIN(MAX(2 * compactor->retry_delay, RETRY_DELAY_MIN_MS), RETRY_DELAY_MAX_MS);
        compactor->log->bytes_max = UINT64_MAX; /* Waiting would not help. */
    } else {
        compactor->succeeded = compactor->begun;
        compactor->retry_delay = 0;
    }
    compactor->retry_at = now + compactor->retry_delay;
    compactor->ended = compactor->begun;
    return STEP_AT_ONCE;
}

/* A segment that has lost its whole end holds no witness to that, so the manifest keeps one. */
static void testify(struct compactor *compactor, uint64_t now)
{
    struct log *log = compactor->log;
    if (now < compactor->testify_at || log->short_of_room ||
        log->synced <= directory_manifest(log->directory).position)
        return;
    compactor->testify_at = now + TESTIFY_DELAY_MS;
    struct manifest manifest = directory_edit(log->directory);
    manifest.position = log->synced;
    (void)directory_commit(log->directory, &manifest); /* The log is as safe without it. */
}

static uint64_t begin_attempt(struct compactor *compactor, uint64_t data_size, uint64_t allowance)
{
    struct log *log = compactor->log;
    compactor->begun++;
    compactor->phase = PHASE_ROTATING;
    compactor->data_size = data_size;
    compactor->allowance = allowance;
    compactor->log_bytes_begun = log->bytes;
    pace_writers(compactor, 0);
    struct manifest manifest = directory_manifest(log->directory);
    /* On a full disk, what the clock slots took must not cost each attempt a new segment. */
    uint64_t position = log->short_of_room ? log->synced : intake_position(&log->intake);
    bool segment_is_fresh =
        manifest.last_segment != manifest.snapshot && log->segment_position == position;
    log->rotation_error = 0;
    if (!segment_is_fresh) log->rotation_wanted = true;
    return STEP_AT_ONCE;
}

static uint64_t begin_if_due(struct compactor *compactor, uint64_t now)
{
    struct log *log = compactor->log;
    set_headroom(compactor);
    uint64_t data_size = store_data_size(compactor->caller->store);
    uint64_t worthwhile = log_size_worth_a_snapshot(compactor, data_size);
    uint64_t due = compactor->log_bytes_dropped + worthwhile;
    bool data_shrank = data_size < compactor->data_size / 2;
    bool wanted = log->bytes >= due ||
                  (data_shrank && compactor->snapshot_bytes > log->tuning.log_size_min) ||
                  compactor->last_segment - compactor->first_segment >= SEGMENTS_MAX;
    bool resting = now < compactor->retry_at && !data_shrank; /* After a failure. */

    compactor->log_bytes_due = UINT64_MAX;
    if (compactor->requested > compactor->begun || (wanted && !resting))
        return begin_attempt(compactor, data_size, worthwhile);
    if (!resting) {
        log->bytes_max = due + worthwhile / 4;
        compactor->log_bytes_due = due;
    }
    testify(compactor, now);
    return now + IDLE_DELAY_MS;
}

static uint64_t begin_scan(struct compactor *compactor, uint64_t now)
{
    struct log *log = compactor->log;
    /* A request cannot be withdrawn, so a full disk is waited out. */
    if (log->rotation_wanted) return now + POLL_DELAY_MS;
    if (log->rotation_error) return end_attempt(compactor, log->rotation_error, now);
    compactor->last_segment = directory_manifest(log->directory).last_segment;
    compactor->phase = PHASE_SCANNING;
    int err = snapshot_begin(&compactor->snapshot, log->directory, &log->tuning, compactor->caller,
                             compactor->last_segment);
    return err ? end_attempt(compactor, err, now) : STEP_AT_ONCE;
}

static uint64_t scan(struct compactor *compactor, uint64_t now)
{
    int more = snapshot_step(&compactor->snapshot);
    if (more < 0) return end_attempt(compactor, more, now);
    compactor->draft_bytes = compactor->snapshot.chain.offset;
    pace_writers(compactor, more ? compactor->snapshot.chain.offset : UINT64_MAX);
    if (!more) {
        compactor->scan_end = intake_position(&compactor->log->intake);
        compactor->log->sync_wanted = compactor->scan_end;
        compactor->phase = PHASE_AWAITING_LOG;
    }
    return STEP_AT_ONCE;
}

static uint64_t publish(struct compactor *compactor, uint64_t now)
{
    struct log *log = compactor->log;
    struct directory *directory = log->directory;
    if (log->synced < compactor->scan_end)
        return log->stuck ? end_attempt(compactor, -ENOSPC, now) : now + POLL_DELAY_MS;

    struct manifest manifest = directory_edit(directory);
    uint64_t old_snapshot = manifest.snapshot;
    manifest.snapshot = compactor->snapshot.number;
    manifest.position = compactor->scan_end;
    manifest.flags &= MANIFEST_UNSYNCED; /* The snapshot holds what the others asked for. */
    int err = directory_commit(directory, &manifest);
    if (err) return end_attempt(compactor, err, now);

    if (old_snapshot) directory_discard(directory, FILE_SNAPSHOT, old_snapshot, NULL);
    for (; compactor->first_segment < manifest.snapshot; compactor->first_segment++)
        directory_discard(directory, FILE_LOG, compactor->first_segment, NULL);
    compactor->log_bytes_dropped = log->bytes_before_segment;
    compactor->snapshot_bytes = compactor->snapshot.chain.offset;
    return end_attempt(compactor, 0, now);
}

uint64_t compactor_step(struct compactor *compactor, uint64_t now)
{
    if (compactor->log->directory->broken) return STEP_WHEN_ASKED;
    switch (compactor->phase) {
    case PHASE_IDLE: return begin_if_due(compactor, now);
    case PHASE_ROTATING: return begin_scan(compactor, now);
    case PHASE_SCANNING: return scan(compactor, now);
    case PHASE_AWAITING_LOG: return publish(compactor, now);
    }
    return STEP_WHEN_ASKED;
}
