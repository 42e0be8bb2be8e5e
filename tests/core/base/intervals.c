#include "core/base/intervals.h"

#include "tests/support/rng.h"
#include "tests/support/suite.h"

enum { MEMBERS = 60, STEPS = 50000, POINTS = 200, WIDTH_MAX = 12 };

SUITE(intervals);

static struct member {
    struct interval interval;
    uint8_t low, high;
    bool inside;
} members[MEMBERS];

static bool holds(const struct member *member, uint8_t point)
{
    return member->inside && member->low <= point && point < member->high;
}

static void toggle(struct interval **set, struct member *member, struct rng *rng)
{
    member->inside = !member->inside;
    if (!member->inside) {
        intervals_remove(set, &member->interval);
        return;
    }
    member->low = (uint8_t)rng_below(rng, POINTS);
    member->high = (uint8_t)(member->low + rng_below(rng, WIDTH_MAX));
    member->interval.low = (struct slice){(const char *)&member->low, 1};
    member->interval.high = (struct slice){(const char *)&member->high, 1};
    intervals_insert(set, &member->interval);
}

Test(intervals, finds_one_exactly_when_a_list_would)
{
    struct rng rng = rng_for_test();
    struct interval *set = NULL;
    for (unsigned step = 0; step < STEPS; step++) {
        toggle(&set, &members[rng_below(&rng, MEMBERS)], &rng);
        uint8_t point = (uint8_t)rng_below(&rng, POINTS);
        bool held = false;
        for (unsigned i = 0; i < MEMBERS; i++) held |= holds(&members[i], point);
        struct interval *found = intervals_find(set, (struct slice){(const char *)&point, 1});
        if (found ? !holds((struct member *)found, point) : held) cr_assert_fail("step %u", step);
    }
}
