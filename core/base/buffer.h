/* A growable run of bytes. All zero is an empty buffer.
 *
 * Ownership: the buffer owns `data`, which moves when it grows.
 * Locking:   none inside.
 * Errors:    a write that finds no memory is dropped and sets `failed`, which stays set, so a
 *            writer checks once at the end. */
#pragma once

#include "core/base/slice.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Leaves an empty buffer. */
void buffer_free(struct buffer *buffer);
/* The slow half of buffer_reserve. */
char *buffer_grow(struct buffer *buffer, size_t size);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format,
                                                         ...);
/* Removes the first `size` bytes by moving the rest. */
void buffer_drop_front(struct buffer *buffer, size_t size);

/* Room for `size` more bytes, or NULL. Write there, then call buffer_end_at. */
static inline char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->capacity - buffer->size > size) return buffer->data + buffer->size;
    return buffer_grow(buffer, size);
}

static inline void buffer_end_at(struct buffer *buffer, const char *end)
{
    buffer->size = (size_t)(end - buffer->data);
}

static inline void buffer_append(struct buffer *buffer, struct slice bytes)
{
    char *to = buffer_reserve(buffer, bytes.size);
    if (to) buffer_end_at(buffer, slice_copy(to, bytes));
}

static inline void buffer_append_byte(struct buffer *buffer, unsigned char byte)
{
    buffer_append(buffer, (struct slice){(const char *)&byte, 1});
}

/* Valid until the next write. */
static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data, buffer->size};
}

/* Empties it and forgets a failure, but keeps the memory. */
static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}
