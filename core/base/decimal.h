/* Decimal integers on the request path, where slices have no terminator for strtoull and
 * snprintf would cost more than the lookup. */
#pragma once

#include "core/base/slice.h"

enum { DECIMAL_SIZE_MAX = 20 }; /* Of any 64-bit integer, sign included. */

/* Digits only. False if `text` is empty, holds anything else or overflows. */
static inline bool decimal_parse(struct slice text, uint64_t *number)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned char)text.data[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    *number = sum;
    return text.size > 0;
}

/* The same after an optional minus. */
static inline bool decimal_parse_signed(struct slice text, int64_t *number)
{
    bool negative = text.size && text.data[0] == '-';
    uint64_t magnitude;
    if (!decimal_parse(slice_skip(text, negative), &magnitude)) return false;
    if (magnitude > (uint64_t)INT64_MAX + negative) return false;
    *number = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

/* Writes the digits, with no terminator, and returns their end. */
static inline char *decimal_write(char *to, uint64_t number)
{
    char *end = to + 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10) end++;
    for (char *digit = end; digit > to; number /= 10) *--digit = (char)('0' + number % 10);
    return end;
}

static inline char *decimal_write_signed(char *to, int64_t number)
{
    if (number >= 0) return decimal_write(to, (uint64_t)number);
    *to = '-';
    return decimal_write(to + 1, 0 - (uint64_t)number);
}
