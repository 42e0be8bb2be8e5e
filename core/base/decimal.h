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

static inline unsigned decimal_size(uint64_t number)
{
    unsigned size = 1;
    for (; number >= 10000; number /= 10000) size += 4;
    return size + (number >= 10) + (number >= 100) + (number >= 1000);
}

/* Writes the digits, with no terminator, and returns their end. */
static inline char *decimal_write(char *to, uint64_t number)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    char *end = to + decimal_size(number), *written = end;
    for (; number >= 10; number /= 100) memcpy(written -= 2, &pairs[number % 100 * 2], 2);
    if (written > to) *to = (char)('0' + number);
    return end;
}

static inline char *decimal_write_signed(char *to, int64_t number)
{
    if (number >= 0) return decimal_write(to, (uint64_t)number);
    *to = '-';
    return decimal_write(to + 1, 0 - (uint64_t)number);
}
