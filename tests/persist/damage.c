/* Damage to what was acknowledged: a refusal or the right data, never wrong data. */

#include "persist/offline.h"
#include "tests/persist/simulation.h"
#include "tests/support/suite.h"

SUITE(damage);

/* A directory whose last server went idle, and was then stopped or killed. */
static struct simulation *used_directory(uint64_t seed)
{
    struct simulation *simulation = simulation_new(seed);
    for (unsigned lives = 1 + seed % 2; lives; lives--) {
        if (!simulation_start(simulation, seed % 3 ? DURABILITY_SYNC : DURABILITY_WRITE)) abort();
        for (unsigned steps = 0; steps < 60; steps++) simulation_step(simulation);
        simulation_rest(simulation);
        simulation_stop(simulation, seed % 5 < 2);
    }
    return simulation;
}

static const char *any_file(struct simulation *simulation)
{
    struct sim_names *names = &simulation->disk.visible;
    return names->names[rng_below(&simulation->rng, names->count)].text;
}

/* Changes a byte that is not padding. */
static void flip_byte(struct simulation *simulation, struct sim_inode *inode)
{
    size_t at;
    do at = rng_below(&simulation->rng, inode->cache.size);
    while (!inode->cache.data[at]);
    inode->cache.data[at] ^= (char)(1 << rng_below(&simulation->rng, 7));
    if (at < inode->stored.size) inode->stored.data[at] = inode->cache.data[at];
}

static bool run_tool(struct simulation *simulation,
                     bool (*tool)(struct directory *directory, struct caller *caller))
{
    struct directory directory;
    directory_init(&directory, &simulation->disk.disk, &simulation->options, &simulation->failure);
    struct store *store = simulation_new_store(simulation);
    struct caller *caller = store_join(store, 0);
    bool done = tool(&directory, caller);
    store_leave(caller);
    store_free(store);
    return done;
}

/* Returns whether the server refused. */
static bool expect_refusal_or_right_data(struct simulation *simulation, const char *name)
{
    struct workload *workload = &simulation->workload;
    uint64_t modifications = simulation->disk.modifications;
    bool sound = run_tool(simulation, offline_check);
    if (simulation->disk.modifications != modifications) workload_fail(workload, "check wrote");
    if (simulation_start(simulation, DURABILITY_SYNC) != sound)
        workload_fail(workload, "check and the server disagree");
    if (simulation->store) {
        struct state seen = workload_observe(workload);
        if (workload_match(workload, &seen, workload_told(workload, UINT64_MAX), false) < 0)
            workload_fail(workload, "damage to %s went unnoticed", name);
        return false;
    }
    const char *message = simulation->failure.message;
    if (!strstr(message, name) || !strstr(message, "offset"))
        workload_fail(workload, "damage to %s is told as: %s", name, message);
    if (simulation->disk.modifications != modifications) workload_fail(workload, "refusal wrote");
    return true;
}

/* Whether it is some state of history, less the items that salvage knew to be stale. */
static bool is_prefix_less_items(const struct workload *workload, const struct state *seen)
{
    for (unsigned i = 0; i < workload->state_count; i++) {
        const struct state *then = &workload->states[i];
        struct state filled = *seen;
        for (unsigned key = 0; key < ITEM_KEYS; key++) {
            if (seen->values[key] || (then->expires[key] && then->expires[key] <= seen->clock))
                continue;
            filled.values[key] = then->values[key];
            filled.expires[key] = then->expires[key];
        }
        if (workload_match(workload, &filled, i, false) >= 0) return true;
    }
    return false;
}

static void expect_salvage(struct simulation *simulation, const char *name)
{
    struct workload *workload = &simulation->workload;
    bool has_snapshot = simulation->keeper.directory.manifest.snapshot;
    if (!run_tool(simulation, offline_salvage)) workload_fail(workload, "cannot salvage");
    sim_disk_restart(&simulation->disk, true);
    if (!simulation_start(simulation, DURABILITY_SYNC)) {
        workload_fail(workload, "after salvage of %s: %s", name, simulation->failure.message);
        return;
    }
    struct state seen = workload_observe(workload);
    bool kept =
        strcmp(name, MANIFEST_NAME) == 0
            ? workload_match(workload, &seen, workload_told(workload, UINT64_MAX), true) >= 0
            : has_snapshot || is_prefix_less_items(workload, &seen);
    if (!kept) workload_fail(workload, "salvage of %s kept no prefix of history", name);
}

static void try_damage(void (*damage)(struct simulation *simulation, const char *name))
{
    enum { SEEDS = 500 };
    unsigned refusals = 0;
    for (uint64_t first = rng_for_test().state, seed = first; seed < first + SEEDS; seed++) {
        struct simulation *simulation = used_directory(seed);
        char name[SIM_NAME_SIZE];
        memcpy(name, any_file(simulation), sizeof name);
        damage(simulation, name);
        if (expect_refusal_or_right_data(simulation, name)) {
            refusals++;
            expect_salvage(simulation, name);
        }
        if (simulation->workload.fault[0])
            cr_assert_fail("KINDLING_SEED=%u: %s", (unsigned)seed, simulation->workload.fault);
        simulation_free(simulation);
    }
    cr_assert_gt(refusals, SEEDS / 2);
}

static void flip(struct simulation *simulation, const char *name)
{
    flip_byte(simulation, sim_disk_find(&simulation->disk, name));
}

Test(damage, a_changed_bit_is_refused_and_salvaged)
{
    try_damage(flip);
}

static void lose(struct simulation *simulation, const char *name)
{
    simulation->disk.disk.remove(&simulation->disk.disk, name);
}

Test(damage, a_missing_file_is_refused_and_salvaged)
{
    try_damage(lose);
}

Test(damage, a_segment_cut_short_after_a_crash_is_refused)
{
    struct simulation *simulation = simulation_new(1);
    cr_assert(simulation_start(simulation, DURABILITY_SYNC));
    for (int i = 0; i < 20; i++) workload_request(&simulation->workload);
    simulation_rest(simulation);
    compactor_step(&simulation->keeper.compactor, simulation->now);
    simulation_stop(simulation, false);

    struct file_name name = file_name(FILE_LOG, 1);
    simulation->disk.disk.truncate(&simulation->disk.disk, name.text, sizeof(struct file_head));
    cr_assert(expect_refusal_or_right_data(simulation, name.text));
    cr_assert_str_empty(simulation->workload.fault);
    simulation_free(simulation);
}

Test(damage, a_newer_format_is_refused_even_by_salvage)
{
    struct simulation *simulation = used_directory(1);
    struct sim_inode *inode = sim_disk_find(&simulation->disk, MANIFEST_NAME);
    struct file_header *header = (struct file_header *)inode->cache.data;
    header->version++;
    format_seal(header, sizeof *header);
    uint64_t modifications = simulation->disk.modifications;

    cr_assert_not(simulation_start(simulation, DURABILITY_SYNC));
    cr_assert_str_eq(simulation->failure.message, "data/manifest at offset 8: it has format 2, and "
                                                  "needs a newer kindling than this (1)");
    cr_assert_not(run_tool(simulation, offline_salvage));
    cr_assert_eq(simulation->disk.modifications, modifications);
    simulation_free(simulation);
}

Test(damage, a_stray_segment_with_a_huge_number_is_salvaged)
{
    struct simulation *simulation = used_directory(1);
    struct disk *disk = &simulation->disk.disk;
    struct disk_file *stray;
    cr_assert_eq(disk->open(disk, "log-20270104120000", DISK_BUFFERED, &stray), 0);
    disk->close(stray);
    cr_assert(expect_refusal_or_right_data(simulation, MANIFEST_NAME));
    expect_salvage(simulation, MANIFEST_NAME);
    cr_assert_str_empty(simulation->workload.fault);
    simulation_free(simulation);
}

Test(damage, an_older_manifest_is_refused)
{
    struct simulation *simulation = simulation_new(1);
    struct manifest older;
    for (int life = 0; life < 2; life++) {
        older = simulation->keeper.directory.manifest;
        cr_assert(simulation_start(simulation, DURABILITY_SYNC));
        for (int i = 0; i < 20; i++) workload_request(&simulation->workload);
        simulation_stop(simulation, true);
    }
    memcpy(sim_disk_find(&simulation->disk, MANIFEST_NAME)->cache.data, &older, sizeof older);
    cr_assert(expect_refusal_or_right_data(simulation, MANIFEST_NAME));
    expect_salvage(simulation, MANIFEST_NAME);
    cr_assert_str_empty(simulation->workload.fault);
    simulation_free(simulation);
}
