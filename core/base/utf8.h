/* UTF-8 validation, by libunistring. */
#pragma once

#include <unistr.h>

#include "core/base/slice.h"

/* How many leading bytes are valid UTF-8. */
static inline size_t utf8_valid_size(struct slice text)
{
    const uint8_t *start = (const uint8_t *)text.data;
    const uint8_t *invalid = text.size ? u8_check(start, text.size) : NULL;
    return invalid ? (size_t)(invalid - start) : text.size;
}

static inline bool utf8_valid(struct slice text)
{
    return utf8_valid_size(text) == text.size;
}
