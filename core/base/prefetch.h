/* Hints that start loading a cache line. Any address will do, valid or not.
 *
 * GCC takes a function that only prefetches for one without effect, and drops calls to it. The
 * empty assembly is an effect. */
#pragma once

static inline void prefetch(const void *address)
{
    __builtin_prefetch(address);
    __asm__ volatile("");
}

static inline void prefetch_to_write(const void *address)
{
    __builtin_prefetch(address, 1);
    __asm__ volatile("");
}
