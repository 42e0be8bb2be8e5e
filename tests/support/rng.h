/* Seeded random numbers (SplitMix64). Set KINDLING_SEED to explore, or to replay a failure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct rng {
    uint64_t state;
};

static inline struct rng rng_for_test(void)
{
    const char *seed = getenv("KINDLING_SEED");
    return (struct rng){seed ? strtoull(seed, NULL, 10) : 1};
}

static inline uint64_t rng_next(struct rng *rng)
{
    uint64_t mixed = rng->state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
}

static inline unsigned rng_below(struct rng *rng, uint64_t bound)
{
    return (unsigned)(rng_next(rng) % bound);
}

static inline bool rng_one_in(struct rng *rng, unsigned odds)
{
    return rng_below(rng, odds) == 0;
}
