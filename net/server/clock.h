/* The time by which things expire. It follows the system's clock forward, but never back, and keeps
 * running while the system's clock is behind or the machine is suspended.
 *
 * Locking: every call is thread-safe. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#include "core/caller.h"

enum { NS_PER_US = 1000, NS_PER_MS = 1000 * 1000, NS_PER_SECOND = 1000 * 1000 * 1000 };

/* Starts as all zero; call clock_follow_system before reading it. */
struct clock {
    _Atomic int64_t boot_ns; /* When the machine started, in Unix time. Only rises. */
};

static inline int64_t clock_read_ns(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static inline uint64_t clock_uptime_ns(void)
{
    return (uint64_t)clock_read_ns(CLOCK_BOOTTIME);
}

/* In Unix seconds. */
static inline uint32_t clock_at(const struct clock *clock, uint64_t uptime_ns)
{
    return (uint32_t)((clock->boot_ns + (int64_t)uptime_ns) / NS_PER_SECOND);
}

/* Gives a caller the time for a turn that has just begun. */
static inline void clock_tell(const struct clock *clock, uint64_t uptime_ns, struct caller *caller)
{
    uint32_t now = clock_at(clock, uptime_ns);
    if (now > caller->now) caller->now = now;
    int64_t lead = caller->now - clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND;
    caller->clock_lead = lead > 0 ? lead : 0;
}

/* Moves the clock forward to this Unix time, if it is behind. */
static inline void clock_raise(struct clock *clock, int64_t unix_ns)
{
    int64_t boot_ns = unix_ns - (int64_t)clock_uptime_ns();
    for (int64_t seen = clock->boot_ns; seen < boot_ns;)
        if (atomic_compare_exchange_weak(&clock->boot_ns, &seen, boot_ns)) break;
}

static inline void clock_follow_system(struct clock *clock)
{
    clock_raise(clock, clock_read_ns(CLOCK_REALTIME));
}
