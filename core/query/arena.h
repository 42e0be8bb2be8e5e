/* The memory of one statement, and the way out when it fails. Nothing is freed until the end, so
 * a failure jumps straight to `escape` and leaks nothing.
 *
 * Ownership: the arena owns all that it returns, until arena_free.
 * Errors:    no call returns one. Set `escape` with setjmp first; `status` then says why. */
#pragma once

#include <setjmp.h>
#include <stdalign.h>

#include "core/base/buffer.h"
#include "core/status.h"

struct arena {
    char *next, *end;
    struct arena_block *blocks;
    struct arena_buffer *buffers;
    struct buffer scratch; /* For building one string at a time; see arena_keep_scratch. */
    struct error *error;
    enum status status;
    jmp_buf escape;
};

/* `first` is aligned memory of the owner's, used before any is allocated. */
void arena_init(struct arena *arena, char *first, size_t size, struct error *error);
void arena_free(struct arena *arena);

_Noreturn void arena_escape(struct arena *arena, enum status status);
#define arena_refuse(arena, ...) arena_escape(arena, refuse((arena)->error, __VA_ARGS__))

/* The slow half of arena_alloc. */
void arena_grow(struct arena *arena, size_t size);

/* Zeroed. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if ((size_t)(arena->end - arena->next) < size) arena_grow(arena, size);
    arena->next += size;
    return memset(arena->next - size, 0, size);
}

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

/* Returns an array with room for one more than `count` elements. It must have come from here. */
void *arena_extend(struct arena *arena, void *array, size_t count, size_t element_size);

/* Appends a zeroed element to an array that starts as NULL, and yields its address. */
#define ARENA_PUSH(arena, array, count) \
    ((array) = arena_extend(arena, array, count, sizeof *(array)), &(array)[(count)++])

struct slice arena_copy(struct arena *arena, struct slice bytes);
/* Copies what `scratch` holds, and empties it. */
struct slice arena_keep_scratch(struct arena *arena);

/* An empty buffer, which is freed with the arena. Read it with arena_read. */
struct buffer *arena_buffer(struct arena *arena);

/* As buffer_slice, but escapes if a write has failed. */
static inline struct slice arena_read(struct arena *arena, const struct buffer *buffer)
{
    if (buffer->failed) arena_escape(arena, STATUS_NO_MEMORY);
    return buffer->data ? buffer_slice(buffer) : SLICE("");
}

/* Replaces what the buffer holds, and returns the copy. */
static inline struct slice arena_hold(struct arena *arena, struct buffer *buffer,
                                      struct slice bytes)
{
    buffer->size = 0;
    buffer_append(buffer, bytes);
    return arena_read(arena, buffer);
}

/* Escapes unless `status` is STATUS_OK. */
static inline void arena_require(struct arena *arena, enum status status)
{
    if (status != STATUS_OK) arena_escape(arena, status);
}
