#include "core/base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef KINDLING_LIBC_MALLOC

void *memory_alloc_shared(size_t size)
{
    return malloc(size);
}

void memory_free_shared(void *block)
{
    free(block);
}

void memory_free_sized(void *block, size_t size)
{
    (void)size;
    free(block);
}

size_t memory_footprint(size_t size)
{
    return size;
}

struct memory_usage memory_usage(void)
{
    return (struct memory_usage){0};
}

void memory_purge_in_background(void)
{
}

void memory_purge(void)
{
}

#else

#include <jemalloc/jemalloc.h>

_Static_assert(MALLCTL_ARENAS_ALL == 4096, "the names below spell it out");

/* Huge pages spare random lookups most TLB misses. Few arenas, and free extents that may be split
 * at any ratio, keep the resident size near the allocated size. */
const char *malloc_conf = "thp:always,narenas:2,lg_extent_max_active_fit:63,dirty_decay_ms:2000";

void *memory_alloc_shared(size_t size)
{
    return mallocx(size, MALLOCX_ARENA(0) | MALLOCX_TCACHE_NONE);
}

void memory_free_shared(void *block)
{
    dallocx(block, MALLOCX_TCACHE_NONE);
}

void memory_free_sized(void *block, size_t size)
{
    if (block) sdallocx(block, size ? size : 1, 0);
}

size_t memory_footprint(size_t size)
{
    return nallocx(size ? size : 1, 0);
}

static size_t statistic(const char *name)
{
    size_t value = 0, size = sizeof value;
    mallctl(name, &value, &size, NULL, 0);
    return value;
}

struct memory_usage memory_usage(void)
{
    uint64_t epoch = 1; /* Statistics are a copy, which this write refreshes. */
    mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
    return (struct memory_usage){.allocated = statistic("stats.allocated"),
                                 .active = statistic("stats.active"),
                                 .idle = statistic("stats.arenas.4096.pdirty") *
                                         statistic("arenas.page"),
                                 .resident = statistic("stats.resident")};
}

void memory_purge_in_background(void)
{
    bool enabled = true;
    mallctl("background_thread", NULL, NULL, &enabled, sizeof enabled);
}

void memory_purge(void)
{
    mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
}

#endif

void *memory_alloc(size_t size)
{
    return malloc(size);
}

void *memory_alloc_zeroed(size_t size)
{
    return calloc(1, size);
}

void *memory_alloc_aligned(size_t size, size_t alignment)
{
    void *block;
    return posix_memalign(&block, alignment, size) ? NULL : memset(block, 0, size);
}

void *memory_resize(void *block, size_t size)
{
    return realloc(block, size);
}

void memory_free(void *block)
{
    free(block);
}
