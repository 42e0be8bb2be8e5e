/* The delayed half of cache_flush. */
#pragma once

#include "core/cache/partition.h"

void cache_flush_due(struct cache *cache, const struct caller *caller);

/* Call it, holding no lock, before looking at any item. */
static inline void cache_flush_if_due(struct cache *cache, const struct caller *caller)
{
    if (has_expired(atomic_load_explicit(&cache->flush_at, memory_order_relaxed), caller->now))
        cache_flush_due(cache, caller);
}
