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
    size_t resident;  /* Those, the allocator's own data, and freed pages that it still keeps. */
};

/* Takes tens of microseconds. All zero in sanitizer builds. */
struct memory_usage memory_usage(void);
/* Returns freed pages to the system now. */
void memory_purge(void);
