/* Key hashing. The seed is random per process, so no stored data depends on a hash. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/base/slice.h"

static inline uint64_t hash_bytes(struct slice bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}
