#include "core/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/base/memory.h"

enum { CAPACITY_MIN = 64 };

void buffer_free(struct buffer *buffer)
{
    memory_free(buffer->data);
    *buffer = (struct buffer){0};
}

char *buffer_grow(struct buffer *buffer, size_t size)
{
    char *data = NULL;
    size_t capacity = buffer->capacity + buffer->capacity / 2 + CAPACITY_MIN;
    if (size < PTRDIFF_MAX / 2) {
        if (capacity <= buffer->size + size) capacity = buffer->size + size + 1;
        capacity = memory_footprint(capacity);
        data = memory_resize(buffer->data, capacity);
    }
    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    size_t wanted = CAPACITY_MIN;
    for (char *to; (to = buffer_reserve(buffer, wanted));) {
        size_t room = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        wanted = (size_t)vsnprintf(to, room, format, arguments);
        va_end(arguments);
        if (wanted < room) {
            buffer->size += wanted;
            return;
        }
    }
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size && buffer->size) memmove(buffer->data, buffer->data + size, buffer->size);
}
