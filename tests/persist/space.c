/* A disk that is full or slow, and how much of it is used. */
#include <stdio.h>
#include <sys/param.h>

#include "core/cache/cache.h"
#include "tests/persist/simulation.h"
#include "tests/support/suite.h"

enum { VALUE_SIZE = 1000 };

static struct simulation *simulation;

static void start(void)
{
    simulation = simulation_new(rng_for_test().state);
    simulation->disk.meanwhile = NULL;
    cr_assert(simulation_start(simulation, DURABILITY_SYNC));
}

static void stop(void)
{
    simulation_free(simulation);
}

SUITE(space, .init = start, .fini = stop);

static void ignore(struct receiver *receiver, const struct view *view)
{
    (void)receiver;
    (void)view;
}

static enum status run(enum verb verb, unsigned key, size_t size)
{
    static const char value[500000];
    struct caller *caller = simulation->workload.caller;
    struct operation operation = {.verb = verb, .value = {value, size}};
    char name[16];
    address_parse(&operation.address, (struct slice){name, (size_t)sprintf(name, "%u", key)},
                  caller->commons->hash_seed);
    enum status status = store_run(caller, NULL, &operation, &(struct receiver){ignore});
    store_end_turn(caller);
    return status;
}

/* Repeats it while it is held back, as a worker does. */
static enum status set(unsigned key, size_t size)
{
    enum status status;
    do {
        status = run(VERB_STORE, key, size);
        log_step(&simulation->keeper.log, simulation->now++);
        if (status == STATUS_BUSY) compactor_step(&simulation->keeper.compactor, simulation->now);
    } while (status == STATUS_BUSY);
    return status;
}

Test(space, a_slow_disk_holds_writers_back)
{
    unsigned stored = 0;
    while (stored < 1000 && run(VERB_STORE, stored, VALUE_SIZE) == STATUS_OK) stored++;
    cr_assert_leq(stored, TUNING_SIMULATED.backlog_max / VALUE_SIZE + 1);
    cr_assert_eq(run(VERB_STORE, stored, VALUE_SIZE), STATUS_BUSY);
    cr_assert_eq(run(VERB_GET, stored, 0), STATUS_NOT_FOUND);
    log_step(&simulation->keeper.log, simulation->now);
    cr_assert_eq(run(VERB_STORE, stored, VALUE_SIZE), STATUS_OK);
}

Test(space, a_full_disk_refuses_writes_until_there_is_room)
{
    simulation->disk.capacity = sim_disk_used(&simulation->disk);
    unsigned stored = 0;
    while (stored < 1000 && set(stored, VALUE_SIZE) == STATUS_OK) stored++;
    cr_assert_eq(set(stored, VALUE_SIZE), STATUS_NO_DISK);
    cr_assert_eq(simulation->keeper.log.synced, intake_position(&simulation->keeper.log.intake));
    cr_assert_eq(run(VERB_GET, stored, 0), STATUS_NOT_FOUND);
    cr_assert_eq(run(VERB_GET, stored - 1, 0), STATUS_OK);

    simulation->disk.capacity *= 10;
    simulation_rest(simulation);
    cr_assert_eq(run(VERB_STORE, stored, VALUE_SIZE), STATUS_OK);
}

static void run_compactor(void)
{
    while (compactor_step(&simulation->keeper.compactor, simulation->now) <= simulation->now + 1)
        log_step(&simulation->keeper.log, simulation->now++);
}

Test(space, a_flush_is_the_way_out_of_a_disk_that_the_data_has_filled)
{
    struct compactor *compactor = &simulation->keeper.compactor;
    struct caller *caller = simulation->workload.caller;
    simulation->disk.capacity = 2000 * VALUE_SIZE;
    unsigned stored = 0;
    while (compactor->failures < 40) {
        while (set(stored, VALUE_SIZE) == STATUS_OK) stored++;
        commons_record_clock(caller->commons, ++caller->now);
        simulation_rest(simulation);
        run_compactor();
        simulation_rest(simulation);
        cr_assert_not(simulation->keeper.log.stuck);
        compactor_request(compactor);
        run_compactor();
    }
    cr_assert_eq(set(stored, VALUE_SIZE), STATUS_NO_DISK);

    cr_assert_eq(cache_flush(store_cache(simulation->store), caller, 0), STATUS_OK);
    while (store_maintain(caller)) continue;
    simulation_rest(simulation);
    run_compactor();
    simulation_rest(simulation);
    cr_assert_eq(set(stored, VALUE_SIZE), STATUS_OK);
    cr_assert_lt(sim_disk_used(&simulation->disk), simulation->disk.capacity / 10);
}

Test(space, a_flush_may_use_the_margin)
{
    struct caller *caller = simulation->workload.caller;
    simulation->disk.capacity = sim_disk_used(&simulation->disk);
    for (unsigned stored = 0; set(stored, VALUE_SIZE) == STATUS_OK;) stored++;
    commons_record_clock(caller->commons, ++caller->now);
    simulation_rest(simulation);
    cr_assert_eq(cache_flush(store_cache(simulation->store), caller, 0), STATUS_OK);
    simulation_rest(simulation);
    cr_assert_eq(simulation->keeper.log.synced, intake_position(&simulation->keeper.log.intake));
}

static void tick_on_a_full_disk(enum durability durability, size_t seconds)
{
    simulation_stop(simulation, true);
    cr_assert(simulation_start(simulation, durability));
    struct caller *caller = simulation->workload.caller;
    simulation->disk.capacity = sim_disk_used(&simulation->disk);
    for (unsigned stored = 0; set(stored, VALUE_SIZE) == STATUS_OK;) stored++;
    for (size_t i = 0; i < seconds; i++) {
        uint64_t position = commons_record_clock(caller->commons, ++caller->now);
        simulation_rest(simulation);
        cr_assert_geq(simulation->keeper.log.written, position, "second %zu", i);
    }
}

static void expect_clock_after_power_loss(void)
{
    uint32_t clock = store_clock(simulation->store);
    simulation->disk.capacity = INT64_MAX;
    for (unsigned life = 0; life < 2; life++) {
        simulation_stop(simulation, false);
        sim_disk_restart(&simulation->disk, true);
        cr_assert(simulation_start(simulation, DURABILITY_SYNC));
        cr_assert_eq(store_clock(simulation->store), clock);
    }
}

Test(space, expiries_settle_for_ever_on_a_full_disk_and_stay)
{
    for (unsigned round = 0; round < 20; round++) {
        tick_on_a_full_disk(round % 2 ? DURABILITY_SYNC : DURABILITY_WRITE, 40);
        expect_clock_after_power_loss();
    }
}

Test(space, the_log_goes_on_from_the_clock_slots)
{
    tick_on_a_full_disk(DURABILITY_SYNC, 40);
    simulation->disk.capacity = INT64_MAX;
    simulation_rest(simulation);
    cr_assert_eq(set(9999, VALUE_SIZE), STATUS_OK);
    expect_clock_after_power_loss();
    cr_assert_eq(run(VERB_GET, 9999, 0), STATUS_OK);
}

Test(space, no_number_of_expiries_uses_up_the_margin)
{
    tick_on_a_full_disk(DURABILITY_SYNC, TUNING_SIMULATED.margin);
    struct caller *caller = simulation->workload.caller;
    cr_assert_eq(cache_flush(store_cache(simulation->store), caller, 0), STATUS_OK);
    cr_assert_eq(log_finish(&simulation->keeper.log), 0);
    expect_clock_after_power_loss();
    cr_assert_eq(run(VERB_GET, 0, 0), STATUS_NOT_FOUND);
}

Test(space, a_tear_in_the_next_clock_slot_loses_nothing)
{
    tick_on_a_full_disk(DURABILITY_SYNC, 40);
    struct log *log = &simulation->keeper.log;
    struct sim_inode *segment =
        sim_disk_find(&simulation->disk, file_name(FILE_LOG, log->segment).text);
    uint64_t next = clock_slot_offset(log->next_clock_slot);
    segment->stored.data[next] = segment->cache.data[next] ^= 1;
    expect_clock_after_power_loss();
}

Test(space, a_restart_leaves_the_headroom_alone)
{
    simulation->disk.capacity = sim_disk_used(&simulation->disk);
    for (unsigned life = 0, stored = 0; life < 2; life++) {
        while (set(stored, VALUE_SIZE) == STATUS_OK) stored++;
        simulation_stop(simulation, true);
        simulation->disk.capacity = sim_disk_used(&simulation->disk) + 3 * TUNING_SIMULATED.margin;
        cr_assert(simulation_start(simulation, DURABILITY_SYNC));
        cr_assert_eq(set(stored, VALUE_SIZE), STATUS_NO_DISK);
        cr_assert_eq(run(VERB_GET, 0, 0), STATUS_OK);
    }
}

Test(space, a_large_record_has_its_memory_before_it_is_admitted)
{
    static const char record[500000];
    struct log *log = &simulation->keeper.log;
    while (log->journal.admit(&log->journal, sizeof record) == STATUS_BUSY)
        log_step(log, simulation->now);
    const char *prepared = log->intake.spare.allocation;
    cr_assert_not_null(prepared);
    log->journal.append(&log->journal, JOURNAL_ALL_LANES, &(struct slice){record, sizeof record},
                        1);
    cr_assert_eq(log->intake.filling.allocation, prepared);
}

Test(space, a_record_larger_than_all_buffers_is_kept_if_it_fits_the_disk)
{
    simulation->disk.capacity = 400000;
    cr_assert_eq(set(1, 500000), STATUS_NO_DISK);
    cr_assert_eq(set(2, VALUE_SIZE), STATUS_OK);
    simulation->disk.capacity = INT64_MAX;
    simulation_rest(simulation);
    cr_assert_eq(set(3, 500000), STATUS_OK);
    simulation_stop(simulation, false);
    sim_disk_restart(&simulation->disk, true);
    cr_assert(simulation_start(simulation, DURABILITY_SYNC));
    cr_assert_eq(run(VERB_GET, 1, 0), STATUS_NOT_FOUND);
    cr_assert_eq(run(VERB_GET, 3, 0), STATUS_OK);
}

/* The compactor gets a step only when writers have been stopped, which is the worst case. */
static uint64_t peak_use_under_overwrites(void)
{
    uint64_t peak = 0;
    unsigned failures = 0;
    for (unsigned i = 0; i < 10000; i++) {
        if (i == 0) compactor_step(&simulation->keeper.compactor, simulation->now);
        failures += set(i % 500, VALUE_SIZE) != STATUS_OK;
        peak = MAX(peak, sim_disk_used(&simulation->disk));
    }
    cr_assert_eq(failures, 0);
    return peak;
}

Test(space, use_stays_within_the_stated_multiple_of_the_data)
{
    uint64_t peak = peak_use_under_overwrites();
    cr_assert_lt(peak, 13 * store_data_size(simulation->store) / 2 + 32 * TUNING_SIMULATED.margin);
    cr_assert_gt(simulation->keeper.compactor.succeeded, 3);
}

Test(space, a_small_disk_gets_snapshots_sooner)
{
    simulation->disk.capacity = 5 * 500 * VALUE_SIZE;
    peak_use_under_overwrites();
}
