#include <unistd.h>

#include "persist/backup.h"
#include "persist/offline.h"
#include "tests/persist/simulation.h"
#include "tests/support/suite.h"

SUITE(backup);

static struct buffer back_up_under_writes(struct simulation *simulation, struct tap *tap)
{
    struct caller *caller = store_join(simulation->store, store_clock(simulation->store));
    struct buffer out = {0};
    struct job *job;
    enum status status = backup_start(tap, caller, &job);
    if (status != STATUS_OK) abort();
    do {
        while (!rng_one_in(&simulation->rng, 20)) simulation_step(simulation);
        status = job->step(job, caller, &out);
        store_end_turn(caller);
    } while (status == STATUS_AGAIN);
    if (status != STATUS_OK) workload_fail(&simulation->workload, "backup ended in %d", status);
    job->free(job, caller);
    store_leave(caller);
    return out;
}

/* Onto a new disk. */
static bool restore(struct simulation *simulation, struct slice backup)
{
    struct disk *disk = &simulation->disk.disk;
    sim_disk_free(&simulation->disk);
    sim_disk_init(&simulation->disk, &simulation->rng);
    struct disk_file *file;
    if (disk->open(disk, "/backup", DISK_BUFFERED, &file) != 0) abort();
    if (disk_write_all(file, backup.data, backup.size, 0) != 0) abort();
    disk->close(file);
    struct directory directory;
    directory_init(&directory, disk, &simulation->options, &simulation->failure);
    return offline_restore(&directory, "/backup");
}

/* Appends as writers would, and returns whether they are asked to wait. */
static bool holds_writers_after(struct tap *tap, unsigned mebibytes)
{
    static const char record[1 << 20];
    while (mebibytes--)
        tap->journal.append(&tap->journal, JOURNAL_ALL_LANES,
                            &(struct slice){record, sizeof record}, 1);
    return tap->journal.admit(&tap->journal, 1) == STATUS_BUSY;
}

Test(backup, outlasts_a_pause_of_its_reader_but_not_an_endless_one)
{
    enum { LONGER_THAN_A_HOLD_US = 100000 };
    struct simulation *simulation = simulation_new(1);
    struct store *store = simulation_new_store(simulation);
    struct caller *caller = store_join(store, 0);
    struct tap tap;
    struct job *job;
    struct buffer out = {0};
    tap_init(&tap, store, NULL);
    cr_assert_eq(backup_start(&tap, caller, &job), STATUS_OK);

    (void)holds_writers_after(&tap, 3);
    usleep(LONGER_THAN_A_HOLD_US);
    cr_assert_not(holds_writers_after(&tap, 10));
    cr_assert_eq(job->step(job, caller, &out), STATUS_AGAIN);
    cr_assert_gt(out.size, 13 << 20);

    (void)holds_writers_after(&tap, 3);
    usleep(LONGER_THAN_A_HOLD_US);
    cr_assert_not(holds_writers_after(&tap, 40));
    cr_assert_null(tap.changes.allocation);
    cr_assert_eq(job->step(job, caller, &out), STATUS_REFUSED);

    job->free(job, caller);
    buffer_free(&out);
    store_leave(caller);
    store_free(store);
    simulation_free(simulation);
}

Test(backup, restores_the_moment_at_which_it_ended)
{
    for (uint64_t first = rng_for_test().state, seed = first; seed < first + 500; seed++) {
        struct simulation *simulation = simulation_new(seed);
        struct workload *workload = &simulation->workload;
        if (!simulation_start(simulation, DURABILITY_SYNC)) abort();
        for (unsigned steps = 0; steps < 60; steps++) simulation_step(simulation);
        struct tap tap;
        tap_init(&tap, simulation->store, &simulation->keeper.log);
        struct buffer backup = back_up_under_writes(simulation, &tap);
        unsigned moment = workload->state_count - 1;
        simulation_stop(simulation, false);

        size_t cut = rng_below(&simulation->rng, backup.size);
        if (restore(simulation, slice_head(buffer_slice(&backup), cut)) ||
            simulation->disk.visible.count != 1)
            workload_fail(workload, "a backup that was cut short left files");
        bool restored = restore(simulation, buffer_slice(&backup));
        sim_disk_restart(&simulation->disk, true);
        if (restored && simulation_start(simulation, DURABILITY_SYNC)) {
            struct state seen = workload_observe(workload);
            if (workload_match(workload, &seen, moment, false) < 0)
                workload_fail(workload, "restored another moment");
        } else {
            workload_fail(workload, "%s", simulation->failure.message);
        }
        if (workload->fault[0])
            cr_assert_fail("KINDLING_SEED=%u: %s", (unsigned)seed, workload->fault);
        buffer_free(&backup);
        simulation_free(simulation);
    }
}
