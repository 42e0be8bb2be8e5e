/* Fingerprints of recently evicted keys. A newer one may overwrite an older one, which is how they
 * age. All zero remembers nothing and holds no memory.
 *
 * Locking: none inside. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/prefetch.h"

struct ghosts {
    uint16_t *prints;
    size_t count;
};

/* Makes room for about `wanted` keys. A resize forgets all, so it follows only large changes. */
void ghosts_fit(struct ghosts *ghosts, size_t wanted);
void ghosts_free(struct ghosts *ghosts);

static inline size_t ghosts_memory(const struct ghosts *ghosts)
{
    return ghosts->count * sizeof *ghosts->prints;
}

static inline uint16_t *ghosts_slot(const struct ghosts *ghosts, uint64_t hash)
{
    return &ghosts->prints[(hash >> 36) * ghosts->count >> 28];
}

static inline uint16_t ghosts_print(uint64_t hash)
{
    return (uint16_t)(hash >> 20) | 1;
}

static inline void ghosts_add(struct ghosts *ghosts, uint64_t hash)
{
    if (ghosts->count) *ghosts_slot(ghosts, hash) = ghosts_print(hash);
}

static inline bool ghosts_has(const struct ghosts *ghosts, uint64_t hash)
{
    return ghosts->count && *ghosts_slot(ghosts, hash) == ghosts_print(hash);
}

static inline void ghosts_prefetch(const struct ghosts *ghosts, uint64_t hash)
{
    if (ghosts->count) prefetch(ghosts_slot(ghosts, hash));
}
