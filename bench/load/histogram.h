/* Latencies in buckets that are never wider than 1/64 of their value. All zero is empty. */
#pragma once

#include <stdint.h>

enum { HISTOGRAM_PRECISION_BITS = 6, HISTOGRAM_STEPS = 1 << HISTOGRAM_PRECISION_BITS };

struct histogram {
    uint64_t count, max;
    uint64_t buckets[64 * HISTOGRAM_STEPS];
};

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    unsigned shift = 63 - HISTOGRAM_PRECISION_BITS - __builtin_clzll(value | HISTOGRAM_STEPS);
    histogram->buckets[shift * HISTOGRAM_STEPS + (value >> shift)]++;
    histogram->count++;
    if (value > histogram->max) histogram->max = value;
}

/* The top of the first bucket by which `share` of the values have been counted. */
static inline uint64_t histogram_quantile(const struct histogram *histogram, double share)
{
    unsigned bucket = 0;
    uint64_t counted = histogram->buckets[0];
    while ((double)counted < share * (double)histogram->count)
        counted += histogram->buckets[++bucket];
    unsigned shift = bucket < HISTOGRAM_STEPS ? 0 : bucket / HISTOGRAM_STEPS - 1;
    uint64_t top = ((uint64_t)(bucket - shift * HISTOGRAM_STEPS + 1) << shift) - 1;
    return top < histogram->max ? top : histogram->max;
}
