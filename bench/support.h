/* What every part of kindling-bench needs. A measurement that meets an error is worthless, so
 * errors end the program with a message, through glibc's err and errx. */
#pragma once

#include <endian.h>
#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/memory.h"

enum { NS_PER_SECOND = 1000000000 };

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec time;
    if (clock_gettime(clock, &time)) err(EXIT_FAILURE, "cannot read a clock");
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline void *must_have(void *allocated)
{
    if (!allocated) errx(EXIT_FAILURE, "out of memory");
    return allocated;
}

static inline void *must_alloc(size_t count, size_t size)
{
    return must_have(memory_alloc_zeroed(count * size));
}

/* Spreads neighbouring numbers over all 64 bits. */
static inline uint64_t scramble(uint64_t number)
{
    __uint128_t product = (__uint128_t)number * (number ^ 0xd6e8feb86659fd93);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t random_next(uint64_t *state)
{
    return scramble(*state += 0x9e3779b97f4a7c15);
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return (uint64_t)((__uint128_t)random_next(state) * bound >> 64);
}

/* The eight digits of a number below 10^8, the last in the top byte. Each line splits all the
 * groups of digits in two at once. */
static inline uint64_t eight_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000f;
    return tens | (pairs - tens * 10) << 8 | 0x3030303030303030;
}

/* Fills `width` bytes with the last digits of `number`, and returns their end. */
static inline char *digits_write(char *to, size_t width, uint64_t number)
{
    size_t left = width;
    for (; left >= 8; left -= 8, number /= 100000000)
        memcpy(to + left - 8, &(uint64_t){htole64(eight_digits(number % 100000000))}, 8);
    for (; left; number /= 10) to[--left] = (char)('0' + number % 10);
    return to + width;
}
