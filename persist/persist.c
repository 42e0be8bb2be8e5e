/* The threads that drive a keeper: one for its log, one for its compactor. */
#include "persist/persist.h"

#include <inttypes.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "persist/backup.h"
#include "persist/keeper.h"
#include "persist/scheduling.h"

enum { SLEEP_MAX_MS = 1000, OUTDATE_LOCK_WAIT_MS = 100 };

struct driver {
    pthread_t thread;
    bool started;
    sem_t bell;
    atomic_bool asleep;
};

struct watcher {
    _Alignas(CACHE_LINE_SIZE) _Atomic uint64_t position; /* 0 if it waits for none. */
};

struct persist {
    struct keeper keeper;
    struct persist_options options;
    struct store *store;
    struct disk *disk; /* NULL when nothing is kept. */
    struct watcher *watchers;
    struct tap tap;
    struct driver log_driver;
    struct driver compactor_driver;
    atomic_bool stopping;
    uint64_t log_bytes_at_start;
};

static void ring(struct driver *driver)
{
    if (driver->asleep && atomic_exchange(&driver->asleep, false)) sem_post(&driver->bell);
}

/* `has_work` is asked after `asleep` is set, so work is either seen here or followed by a ring. */
static void sleep_until(struct persist *persist, struct driver *driver, uint64_t time,
                        bool (*has_work)(struct keeper *keeper))
{
    driver->asleep = true;
    if (!persist->stopping && !has_work(&persist->keeper)) {
        struct timespec until = {(time_t)(time / 1000), (long)(time % 1000) * 1000000};
        sem_clockwait(&driver->bell, CLOCK_MONOTONIC, &until);
    }
    driver->asleep = false;
}

static void exit_if_broken(struct persist *persist)
{
    if (!persist->keeper.directory.broken) return;
    keeper_note_breakage(&persist->keeper);
    _exit(EXIT_FAILURE);
}

static void wake_watchers(struct persist *persist)
{
    uint64_t settled = persist_settled(persist);
    for (unsigned i = 0; i < persist->options.watchers; i++) {
        _Atomic uint64_t *watched = &persist->watchers[i].position;
        uint64_t position = *watched;
        if (position && position <= settled &&
            atomic_compare_exchange_strong(watched, &position, 0))
            persist->options.wake(persist->options.context, i);
    }
}

static bool log_driver_has_work(struct keeper *keeper)
{
    return log_has_work(&keeper->log);
}

static bool compactor_driver_has_work(struct keeper *keeper)
{
    struct compactor *compactor = &keeper->compactor;
    return compactor->ended == compactor->begun && (compactor->requested > compactor->begun ||
                                                    keeper->log.bytes >= compactor->log_bytes_due);
}

static void *drive_log(void *context)
{
    struct persist *persist = context;
    struct keeper *keeper = &persist->keeper;
    scheduling_ask_for_short_slices();
    while (!persist->stopping) {
        uint64_t now = monotonic_ms(), next = log_step(&keeper->log, now);
        exit_if_broken(persist);
        wake_watchers(persist);
        if (compactor_driver_has_work(keeper)) ring(&persist->compactor_driver);
        if (next > now && !log_has_work(&keeper->log))
            sleep_until(persist, &persist->log_driver, MIN(next, now + SLEEP_MAX_MS),
                        log_driver_has_work);
    }
    return NULL;
}

static void *drive_compactor(void *context)
{
    struct persist *persist = context;
    struct compactor *compactor = &persist->keeper.compactor;
    scheduling_ask_for_short_slices();
    while (!persist->stopping) {
        uint64_t now = monotonic_ms(), next = compactor_step(compactor, now);
        exit_if_broken(persist);
        persist_submit(persist);
        if (next > now)
            sleep_until(persist, &persist->compactor_driver, MIN(next, now + SLEEP_MAX_MS),
                        compactor_driver_has_work);
        else if (!compactor_is_behind(compactor))
            sched_yield(); /* A worker on the same core goes first. */
    }
    return NULL;
}

static int start_driver(struct persist *persist, struct driver *driver, void *(*drive)(void *),
                        const char *name)
{
    sem_init(&driver->bell, 0, 0);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int err = -pthread_create(&driver->thread, NULL, drive, persist);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    driver->started = !err;
    if (!err) pthread_setname_np(driver->thread, name);
    return err;
}

static void stop_driver(struct driver *driver)
{
    if (!driver->started) return;
    sem_post(&driver->bell);
    pthread_join(driver->thread, NULL);
}

static bool fail(struct persist_failure *failure, const char *what, int err)
{
    snprintf(failure->message, sizeof failure->message, "%s: %s", what, strerror(-err));
    return false;
}

/* A directory that is missing, or that is another user's or server's, is not this run's past. */
static bool outdate_directory(const struct persist_options *options,
                              struct persist_failure *failure)
{
    struct disk_options where = {.path = options->directory, .lock_wait_ms = OUTDATE_LOCK_WAIT_MS};
    struct disk *disk;
    if (!options->directory || disk_open(&where, &disk) != 0) return true;
    bool done = keeper_outdate(disk, options, failure);
    disk_close(disk);
    return done;
}

static bool start_keeping(struct persist *persist, uint32_t now, struct persist_failure *failure)
{
    struct keeper *keeper = &persist->keeper;
    uint64_t began = monotonic_ms();
    if (!directory_open_disk(&persist->options, true, &persist->disk, failure) ||
        !keeper_open(keeper, persist->disk, &persist->options, &TUNING_DEFAULT, persist->store, now,
                     failure))
        return false;
    if (keeper->records_replayed)
        directory_report(&keeper->directory, "recovered %" PRIu64 " records in %" PRIu64 " ms",
                         keeper->records_replayed, monotonic_ms() - began);
    persist->log_bytes_at_start = keeper->log.bytes;
    int err = start_driver(persist, &persist->log_driver, drive_log, "kindling-log");
    if (!err)
        err = start_driver(persist, &persist->compactor_driver, drive_compactor, "kindling-snap");
    return !err || fail(failure, "cannot start a thread", err);
}

bool persist_open(const struct persist_options *options, struct store *store, uint32_t now,
                  struct persist **opened, struct persist_failure *failure)
{
    struct persist *persist = memory_alloc_aligned(sizeof *persist, _Alignof(struct persist));
    if (!persist) return fail(failure, "cannot start", -ENOMEM);
    persist->options = *options;
    persist->store = store;
    persist->watchers =
        memory_alloc_aligned((options->watchers + 1) * sizeof(struct watcher), CACHE_LINE_SIZE);
    bool keeps = options->durability != DURABILITY_OFF;
    tap_init(&persist->tap, store, keeps ? &persist->keeper.log : NULL);

    bool started = persist->watchers || fail(failure, "cannot start", -ENOMEM);
    if (started)
        started =
            keeps ? start_keeping(persist, now, failure) : outdate_directory(options, failure);
    if (started)
        *opened = persist;
    else
        persist_close(persist);
    return started;
}

void persist_close(struct persist *persist)
{
    if (!persist) return;
    struct keeper *keeper = &persist->keeper;
    persist->stopping = true;
    stop_driver(&persist->compactor_driver);
    stop_driver(&persist->log_driver);
    if (persist->log_driver.started) {
        int err = log_finish(&keeper->log);
        exit_if_broken(persist);
        if (err)
            directory_report(&keeper->directory, "cannot record a clean stop in %s: %s",
                             persist->options.directory, strerror(-err));
    }
    keeper_free(keeper, persist->store);
    disk_close(persist->disk);
    memory_free(persist->watchers);
    memory_free(persist);
}

void persist_submit(struct persist *persist)
{
    if (persist->log_driver.asleep && log_has_work(&persist->keeper.log))
        ring(&persist->log_driver);
}

uint64_t persist_settled(const struct persist *persist)
{
    return persist->keeper.log.written;
}

bool persist_watch(struct persist *persist, unsigned watcher, uint64_t position)
{
    if (position <= persist_settled(persist)) return false;
    persist->watchers[watcher].position = position;
    persist_submit(persist);
    return position > persist_settled(persist);
}

struct snapshot_job {
    struct job job;
    struct compactor *compactor;
    uint64_t ticket;
};

static enum status snapshot_job_step(struct job *job, struct caller *caller, struct buffer *out)
{
    (void)caller;
    (void)out;
    struct snapshot_job *waiting = (struct snapshot_job *)job;
    switch (compactor_outcome(waiting->compactor, waiting->ticket)) {
    case 0: return STATUS_OK;
    case -EINPROGRESS: return STATUS_BUSY;
    case -ENOMEM: return STATUS_NO_MEMORY;
    default: return STATUS_NO_DISK;
    }
}

static void snapshot_job_free(struct job *job, struct caller *caller)
{
    (void)caller;
    memory_free(job);
}

enum status persist_snapshot_start(struct persist *persist, struct caller *caller, struct job **job)
{
    if (!persist->disk)
        return refuse(&caller->error, ERROR_UNSUPPORTED,
                      "this server runs with --durability off and keeps no files; take a backup");
    struct snapshot_job *waiting = memory_alloc(sizeof *waiting);
    if (!waiting) return STATUS_NO_MEMORY;
    struct compactor *compactor = &persist->keeper.compactor;
    *waiting = (struct snapshot_job){
        {snapshot_job_step, snapshot_job_free}, compactor, compactor_request(compactor)};
    ring(&persist->compactor_driver);
    *job = &waiting->job;
    return STATUS_OK;
}

enum status persist_backup_start(struct persist *persist, struct caller *caller, struct job **job)
{
    return backup_start(&persist->tap, caller, job);
}

struct persist_stats persist_stats(struct persist *persist)
{
    if (!persist->disk) return (struct persist_stats){0};
    struct log *log = &persist->keeper.log;
    struct compactor *compactor = &persist->keeper.compactor;
    /* Each is read before the figure that it is taken from, so no difference is negative. */
    uint64_t synced = log->synced, dropped = compactor->log_bytes_dropped;
    uint64_t first_segment = compactor->first_segment;
    uint64_t failures = compactor->failures, ended = compactor->ended;
    uint64_t appended = intake_position(&log->intake);
    return (struct persist_stats){.log_records = log->intake.record_count,
                                  .log_bytes = log->bytes - persist->log_bytes_at_start,
                                  .log_syncs = log->syncs,
                                  .log_lag_bytes = appended - synced,
                                  .log_segments = compactor->last_segment - first_segment + 1,
                                  .disk_bytes = log->bytes - dropped + log->bytes_reserved +
                                                compactor->snapshot_bytes + compactor->draft_bytes,
                                  .snapshots = ended - MIN(failures, ended),
                                  .snapshots_failed = failures,
                                  .snapshot_bytes = compactor->snapshot_bytes,
                                  .snapshot_running = compactor->begun > ended,
                                  .disk_full = log->short_of_room};
}
