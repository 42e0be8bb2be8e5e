/* A whole server but for its network, on a simulated disk and on one thread. One seed decides every
 * request, every step of the log and the compactor, every fault and every crash. */
#pragma once

#include "persist/keeper.h"
#include "tests/persist/sim_disk.h"
#include "tests/persist/workload.h"

struct simulation {
    struct keeper keeper;
    struct rng rng;
    struct sim_disk disk;
    struct workload workload;
    struct persist_options options;
    struct persist_failure failure;
    struct store *store; /* NULL between lives. */
    uint64_t now;
    uint64_t log_step_at;
    bool was_stuck; /* Then write mode could not sync in time. */
};

extern const struct tuning TUNING_SIMULATED;

struct simulation *simulation_new(uint64_t seed);
void simulation_free(struct simulation *simulation);
struct store *simulation_new_store(struct simulation *simulation);

/* Starts a server. If it refuses, `failure` says why and there is nothing to stop. */
bool simulation_start(struct simulation *simulation, enum durability durability);
/* One thing that some thread might do next. False once the server has died. */
bool simulation_step(struct simulation *simulation);
/* Lets the log catch up, and then be idle for a while. */
void simulation_rest(struct simulation *simulation);
/* Ends the process, after a proper shutdown or without one. */
void simulation_stop(struct simulation *simulation, bool cleanly);

struct crash_counts {
    uint64_t crashes;
    uint64_t power_losses;
    uint64_t in_recovery;
    uint64_t in_snapshots;
    uint64_t in_rotations;
    uint64_t in_index_builds;
    uint64_t failed_syncs;
    uint64_t other_faults; /* Short reads and writes, and ENOSPC. */
    uint64_t writes_refused;
    uint64_t replies;
    uint64_t snapshots;
};

/* Takes one directory through several lives, most ending in a crash, and checks each recovery.
 * Returns what went wrong, valid until the next call, or NULL. */
const char *simulate_crashes(uint64_t seed, enum sync_site ignored, struct crash_counts *counts);
