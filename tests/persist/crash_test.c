/* usage: crash-test [CRASHES]    Simulates that many, from the seed in KINDLING_SEED on. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/persist/simulation.h"

static void print(const char *name, uint64_t count)
{
    printf("%12" PRIu64 "  %s\n", count, name);
}

int main(int argc, char **argv)
{
    uint64_t wanted = argc > 1 ? strtoull(argv[1], NULL, 10) : 1000000;
    uint64_t first_seed = rng_for_test().state, seed = first_seed, failures = 0;
    struct crash_counts counts = {0};
    for (; counts.crashes < wanted && failures < 10; seed++) {
        const char *fault = simulate_crashes(seed, SYNC_NONE, &counts);
        if (fault) printf("KINDLING_SEED=%" PRIu64 ": %s\n", seed, fault);
        failures += fault != NULL;
    }
    print("seeds", seed - first_seed);
    print("crashes", counts.crashes);
    print("  in recovery", counts.in_recovery);
    print("  in a snapshot", counts.in_snapshots);
    print("  in a change of segment", counts.in_rotations);
    print("  in an index build", counts.in_index_builds);
    print("power losses", counts.power_losses);
    print("failed syncs", counts.failed_syncs);
    print("short or refused disk calls", counts.other_faults);
    print("writes held back or refused", counts.writes_refused);
    print("snapshots taken", counts.snapshots);
    print("replies checked", counts.replies);
    print("seeds that failed", failures);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
