#include <inttypes.h>

#include "tests/persist/simulation.h"
#include "tests/support/suite.h"

enum { SEEDS = 3000, SEEDS_TO_NOTICE = 30000 };

SUITE(crashes);

Test(crashes, keep_all_that_clients_were_told)
{
    struct crash_counts counts = {0};
    for (uint64_t first = rng_for_test().state, seed = first; seed < first + SEEDS; seed++) {
        const char *fault = simulate_crashes(seed, SYNC_NONE, &counts);
        if (fault) cr_assert_fail("KINDLING_SEED=%" PRIu64 ": %s", seed, fault);
    }
    cr_assert(counts.in_recovery && counts.in_snapshots && counts.in_rotations &&
              counts.in_index_builds && counts.failed_syncs && counts.writes_refused);
}

Test(crashes, show_when_any_one_sync_is_left_out)
{
    for (enum sync_site site = SYNC_NONE + 1; site < SYNC_SITE_COUNT; site++) {
        struct crash_counts counts = {0};
        uint64_t seed = 0;
        while (seed < SEEDS_TO_NOTICE && !simulate_crashes(seed, site, &counts)) seed++;
        cr_expect_lt(seed, SEEDS_TO_NOTICE, "nothing depends on sync %d", site);
    }
}

Test(crashes, replay_exactly)
{
    struct crash_counts first = {0}, second = {0};
    for (uint64_t seed = 0; seed < 20; seed++) {
        simulate_crashes(seed, SYNC_NONE, &first);
        simulate_crashes(seed, SYNC_NONE, &second);
    }
    cr_assert_arr_eq(&first, &second, sizeof first);
}
