#include "core/query/arena.h"

#include "core/base/memory.h"

enum { BLOCK_SIZE = 32 * 1024, ARRAY_CAPACITY_MIN = 2 };

struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char bytes[];
};

struct arena_buffer {
    struct buffer buffer;
    struct arena_buffer *next;
};

void arena_init(struct arena *arena, char *first, size_t size, struct error *error)
{
    arena->next = first;
    arena->end = first + size;
    arena->blocks = NULL;
    arena->buffers = NULL;
    arena->scratch = (struct buffer){0};
    arena->error = error;
}

void arena_free(struct arena *arena)
{
    buffer_free(&arena->scratch);
    for (; arena->buffers; arena->buffers = arena->buffers->next)
        buffer_free(&arena->buffers->buffer);
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        memory_free(block);
    }
}

void arena_escape(struct arena *arena, enum status status)
{
    arena->status = status;
    longjmp(arena->escape, 1);
}

void arena_grow(struct arena *arena, size_t size)
{
    if (size < BLOCK_SIZE) size = BLOCK_SIZE;
    struct arena_block *block = memory_alloc(sizeof *block + size);
    if (!block) arena_escape(arena, STATUS_NO_MEMORY);
    block->next = arena->blocks;
    arena->blocks = block;
    arena->next = block->bytes;
    arena->end = block->bytes + size;
}

/* Capacities are powers of two, so the count alone says when an array is full. */
void *arena_extend(struct arena *arena, void *array, size_t count, size_t element_size)
{
    if (count == 0) return arena_alloc(arena, ARRAY_CAPACITY_MIN * element_size);
    if (count < ARRAY_CAPACITY_MIN || (count & (count - 1))) return array;
    return memcpy(arena_alloc(arena, 2 * count * element_size), array, count * element_size);
}

struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    char *copy = arena_alloc(arena, bytes.size);
    slice_copy(copy, bytes);
    return (struct slice){copy, bytes.size};
}

struct slice arena_keep_scratch(struct arena *arena)
{
    struct slice kept = arena_copy(arena, arena_read(arena, &arena->scratch));
    buffer_clear(&arena->scratch);
    return kept;
}

struct buffer *arena_buffer(struct arena *arena)
{
    struct arena_buffer *made = ARENA_NEW(arena, struct arena_buffer, 1);
    made->next = arena->buffers;
    arena->buffers = made;
    return &made->buffer;
}
