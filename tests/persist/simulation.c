#include "tests/persist/simulation.h"

#include <stdio.h>
#include <sys/param.h>

enum { LIVES = 8, STEPS_MAX = 120, PROMISED_SYNC_MS = 1000, TICK_MAX_MS = 250 };

const struct tuning TUNING_SIMULATED = {.backlog_max = 4 << 10,
                                        .margin = 16 << 10,
                                        .lane_size = 160,
                                        .log_size_min = 24 << 10,
                                        .snapshot_batch = 200};

static void work_meanwhile(void *context)
{
    struct simulation *simulation = context;
    if (!simulation->workload.caller) return;
    while (rng_one_in(&simulation->rng, 3)) workload_request(&simulation->workload);
    workload_reply(&simulation->workload, simulation->keeper.log.written, simulation->now);
}

struct simulation *simulation_new(uint64_t seed)
{
    struct simulation *simulation =
        memory_alloc_aligned(sizeof *simulation, _Alignof(struct simulation));
    simulation->rng = (struct rng){seed};
    simulation->options.directory = "data";
    simulation->now = PROMISED_SYNC_MS;
    sim_disk_init(&simulation->disk, &simulation->rng);
    simulation->disk.meanwhile = work_meanwhile;
    simulation->disk.context = simulation;
    workload_init(&simulation->workload, &simulation->rng);
    return simulation;
}

void simulation_free(struct simulation *simulation)
{
    if (simulation->store) simulation_stop(simulation, false);
    sim_disk_free(&simulation->disk);
    memory_free(simulation);
}

struct store *simulation_new_store(struct simulation *simulation)
{
    return store_new(&(struct store_options){.memory_limit = 8 << 20,
                                             .value_size_max = 1 << 20,
                                             .evicts = true,
                                             .workers = 1,
                                             .hash_seed = rng_next(&simulation->rng)});
}

bool simulation_start(struct simulation *simulation, enum durability durability)
{
    simulation->options.durability = durability;
    simulation->store = simulation_new_store(simulation);
    simulation->log_step_at = STEP_AT_ONCE;
    simulation->was_stuck = false;
    if (!keeper_open(&simulation->keeper, &simulation->disk.disk, &simulation->options,
                     &TUNING_SIMULATED, simulation->store, EPOCH, &simulation->failure)) {
        simulation_stop(simulation, false);
        return false;
    }
    workload_join(&simulation->workload, simulation->store);
    return true;
}

static void step_log(struct simulation *simulation)
{
    simulation->log_step_at = log_step(&simulation->keeper.log, simulation->now);
    simulation->was_stuck |= simulation->keeper.log.stuck;
}

static bool is_alive(struct simulation *simulation)
{
    return !simulation->disk.dead && !simulation->keeper.directory.broken;
}

/* As its driver would: only when it has work, or at the time that it asked for. */
static bool log_is_due(struct simulation *simulation)
{
    return log_has_work(&simulation->keeper.log) || simulation->log_step_at <= simulation->now;
}

bool simulation_step(struct simulation *simulation)
{
    unsigned choice = rng_below(&simulation->rng, 100);
    if (choice < 35) {
        workload_request(&simulation->workload);
    } else if (choice < 55) {
        if (log_is_due(simulation)) step_log(simulation);
    } else if (choice < 85) {
        compactor_step(&simulation->keeper.compactor, simulation->now);
    } else if (choice < 88) {
        compactor_request(&simulation->keeper.compactor);
    } else if (simulation->log_step_at > simulation->now) {
        simulation->now += rng_below(&simulation->rng, TICK_MAX_MS);
    }
    if (!is_alive(simulation)) return false;
    workload_reply(&simulation->workload, simulation->keeper.log.written, simulation->now);
    return true;
}

void simulation_rest(struct simulation *simulation)
{
    simulation->disk.meanwhile = NULL;
    for (uint64_t end = simulation->now + PROMISED_SYNC_MS; simulation->now < end;) {
        if (log_is_due(simulation))
            step_log(simulation);
        else
            simulation->now += TICK_MAX_MS / 2;
    }
    workload_reply(&simulation->workload, simulation->keeper.log.written, simulation->now);
    simulation->disk.meanwhile = work_meanwhile;
}

void simulation_stop(struct simulation *simulation, bool cleanly)
{
    struct keeper *keeper = &simulation->keeper;
    bool served = simulation->workload.caller, was_dead = simulation->disk.dead;
    workload_leave(&simulation->workload);
    if (cleanly && log_finish(&keeper->log) == 0) /* As good as a reply to all, long ago. */
        workload_reply(&simulation->workload, UINT64_MAX, 0);
    if (served && keeper->directory.broken) keeper_note_breakage(keeper);
    was_dead |= simulation->disk.dead;
    if (served && !cleanly) simulation->disk.dead = true;
    keeper_free(keeper, simulation->store);
    simulation->disk.dead = was_dead;
    store_free(simulation->store);
    simulation->store = NULL;
}

/* What the next recovery owes. */
struct promise {
    unsigned told;     /* No state before this one, */
    unsigned synced;   /* or before this one, and no items, */
    bool unsynced;     /* if writes were acknowledged before their sync */
    bool lost_cache;   /* and the page cache was lost since. */
    bool may_be_stale; /* A run with durability off began... */
    bool is_stale;     /* ...and got as far as serving. */
};

static void check_recovery(struct simulation *simulation, const struct promise *promise)
{
    struct workload *workload = &simulation->workload;
    struct state seen = workload_observe(workload);
    bool lossy = promise->unsynced && promise->lost_cache;
    bool whole = workload_match(workload, &seen, promise->told, promise->is_stale) >= 0;
    if (!whole && (lossy || promise->may_be_stale))
        whole = workload_match(workload, &seen, lossy ? promise->synced : promise->told, true) >= 0;
    if (!whole)
        workload_fail(workload, "recovered state %d of %u, but clients were told of state %u",
                      workload_match(workload, &seen, 0, false), workload->state_count,
                      promise->told);
    workload_rebase(workload, &seen);
}

static void plan_faults(struct simulation *simulation, enum sync_site ignored)
{
    struct rng *rng = &simulation->rng;
    struct sim_disk *disk = &simulation->disk;
    disk->faults = (struct sim_faults){.ignored = ignored};
    disk->capacity = INT64_MAX;
    switch (rng_below(rng, 10)) {
    case 0: disk->faults.short_writes = 3; break;
    case 1: disk->faults.full_writes = 12; break;
    case 2: disk->faults.failed_syncs = 12; break;
    case 3: disk->capacity = sim_disk_used(disk) + rng_below(rng, 100 << 10); break;
    default: break;
    }
    switch (rng_below(rng, 5)) {
    case 0: disk->calls_left = 1 + rng_below(rng, 16); break;
    case 1: disk->directory_syncs_left = 1 + rng_below(rng, 12); break;
    case 2: break;
    default: disk->calls_left = 1 + rng_below(rng, 100);
    }
}

static void serve(struct simulation *simulation, struct promise *promise,
                  struct crash_counts *counts)
{
    struct workload *workload = &simulation->workload;
    struct compactor *compactor = &simulation->keeper.compactor;
    check_recovery(simulation, promise);
    bool alive = true;
    for (unsigned steps = rng_below(&simulation->rng, STEPS_MAX); steps && alive; steps--)
        alive = simulation_step(simulation);

    bool cleanly = alive && rng_one_in(&simulation->rng, 6);
    counts->snapshots += compactor->ended - compactor->failures;
    if (!cleanly) {
        counts->in_rotations += compactor->phase == PHASE_ROTATING;
        counts->in_snapshots += compactor->phase > PHASE_ROTATING;
        counts->in_index_builds += workload->index_job && workload->index_wanted;
    }
    simulation_stop(simulation, cleanly);
    counts->crashes += !cleanly || simulation->disk.dead;
    counts->replies += workload->replies_sent;
    bool timely = !simulation->was_stuck;
    *promise = (struct promise){
        .told = workload_told(workload, UINT64_MAX),
        .synced = workload_told(workload, timely ? simulation->now - PROMISED_SYNC_MS : 0),
        .unsynced = simulation->options.durability == DURABILITY_WRITE};
}

static void live(struct simulation *simulation, struct promise *promise,
                 struct crash_counts *counts)
{
    struct sim_disk *disk = &simulation->disk;
    unsigned mode = rng_below(&simulation->rng, 30);
    uint64_t faults_before = disk->faults_injected;
    if (mode == 0) {
        promise->may_be_stale = true;
        promise->is_stale |=
            keeper_outdate(&disk->disk, &simulation->options, &simulation->failure);
    } else if (simulation_start(simulation, mode % 3 ? DURABILITY_SYNC : DURABILITY_WRITE)) {
        serve(simulation, promise, counts);
    } else {
        bool excused =
            disk->dead || disk->faults_injected > faults_before || disk->capacity != INT64_MAX;
        if (simulation->keeper.directory.damaged || !excused)
            workload_fail(&simulation->workload, "refused: %s", simulation->failure.message);
        /* It may have got as far as saying that it runs in write mode. */
        promise->may_be_stale |= simulation->options.durability == DURABILITY_WRITE;
        counts->crashes += disk->dead;
        counts->in_recovery += disk->dead;
    }
}

const char *simulate_crashes(uint64_t seed, enum sync_site ignored, struct crash_counts *counts)
{
    struct simulation *simulation = simulation_new(seed);
    struct sim_disk *disk = &simulation->disk;
    struct promise promise = {0};
    for (unsigned life = 0; life < LIVES && !simulation->workload.fault[0]; life++) {
        plan_faults(simulation, ignored);
        live(simulation, &promise, counts);
        bool power_loss = rng_one_in(&simulation->rng, 2);
        promise.lost_cache |= power_loss || disk->sync_failed;
        counts->power_losses += power_loss;
        counts->failed_syncs += disk->sync_failed;
        counts->other_faults -= disk->sync_failed;
        sim_disk_restart(disk, power_loss);
    }
    disk->faults = (struct sim_faults){.ignored = ignored};
    disk->capacity = INT64_MAX;
    if (simulation_start(simulation, DURABILITY_SYNC))
        check_recovery(simulation, &promise);
    else
        workload_fail(&simulation->workload, "refused: %s", simulation->failure.message);

    counts->other_faults += disk->faults_injected;
    counts->writes_refused += simulation->workload.refused;
    static char fault[sizeof simulation->workload.fault];
    memcpy(fault, simulation->workload.fault, sizeof fault);
    simulation_free(simulation);
    return fault[0] ? fault : NULL;
}
