/* All allocation. jemalloc serves it, except in sanitizer builds, which only watch libc.
 *
 * Locking: every call is thread-safe.
 * Errors:  allocation returns NULL when the system is out of memory. */
#pragma once

#include <stddef.h>

enum { CACHE_LINE_SIZE = 64 };

void *memory_alloc(size_t size);
void *memory_alloc_zeroed(size_t size);
/* Zeroed, at a multiple of `alignment`, which is a power of two. */
void *memory_alloc_aligned(size_t size, size_t alignment);
/* For blocks that one thread makes and any other frees: all come from one pool, so that whatever
 * is freed serves every thread. */
void *memory_alloc_shared(size_t size);
void memory_free_shared(void *block);
/* As realloc: accepts NULL, and on failure `block` stays valid. */
void *memory_resize(void *block, size_t size);
/* Accepts NULL. */
void memory_free(void *block);
/* Faster, for a block from memory_alloc or memory_alloc_zeroed of that `size`. */
void memory_free_sized(void *block, size_t size);

/* What a request for `size` bytes really takes. */
size_t memory_footprint(size_t size);

struct memory_usage {
    size_t allocated; /* Held by the program. */
    size_t active;    /* The pages that those bytes lie in. */
    size_t idle;      /* Freed pages that the allocator still keeps. */
    size_t resident;  /* Active and idle pages, and the allocator's own data. */
};

/* Takes tens of microseconds. All zero in sanitizer builds. */
struct memory_usage memory_usage(void);
/* Starts a thread that returns freed pages even when the process is idle. A fork ends it. */
void memory_purge_in_background(void);
/* Returns freed pages to the system now. */
void memory_purge(void);
