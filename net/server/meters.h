/* What one thread has counted. Only that thread adds, so no count costs a locked instruction; any
 * thread may read. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "net/server/clock.h"

/* Bucket n counts latencies up to LATENCY_BOUND_MIN_US << n, and the last one all the rest. */
enum { LATENCY_BOUND_MIN_US = 16, LATENCY_BUCKETS = 21 };

enum meter {
    METER_CONNECTIONS,
    METER_REJECTED_CONNECTIONS,
    METER_LISTEN_PAUSES,
    METER_LISTEN_PAUSED_US,
    METER_IDLE_KICKS,
    METER_TLS_FAILURES,
    METER_YIELDS,
    METER_BYTES_READ,
    METER_BYTES_WRITTEN,
    METER_LATENCY_SUM_US,
    METER_LATENCY_BUCKETS,
    METER_COUNT = METER_LATENCY_BUCKETS + LATENCY_BUCKETS,
};

struct meters {
    _Atomic uint64_t counts[METER_COUNT];
};

static inline uint64_t meters_read(const struct meters *meters, unsigned meter)
{
    return atomic_load_explicit(&meters->counts[meter], memory_order_relaxed);
}

static inline void meters_add(struct meters *meters, unsigned meter, uint64_t amount)
{
    atomic_store_explicit(&meters->counts[meter], meters_read(meters, meter) + amount,
                          memory_order_relaxed);
}

static inline void meters_add_latency(struct meters *meters, uint64_t ns, uint64_t requests)
{
    uint64_t steps = ns / (LATENCY_BOUND_MIN_US * NS_PER_US);
    unsigned bucket = steps ? 64 - (unsigned)__builtin_clzll(steps) : 0;
    if (bucket >= LATENCY_BUCKETS) bucket = LATENCY_BUCKETS - 1;
    meters_add(meters, METER_LATENCY_BUCKETS + bucket, requests);
    meters_add(meters, METER_LATENCY_SUM_US, ns * requests / NS_PER_US);
}
