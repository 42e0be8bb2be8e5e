/* Byte strings that keep their order and end themselves: 00 becomes 01 01, 01 becomes 01 02, and a
 * 00 follows. A kind with neither byte, as every ordinary one, is its own escaped form. */
#pragma once

#include "core/base/buffer.h"

enum { ESCAPE = 1 };

static inline char *escape_write(char *to, unsigned char byte)
{
    if (__builtin_expect(byte <= ESCAPE, false)) {
        *to++ = ESCAPE;
        byte++;
    }
    *to = (char)byte;
    return to + 1;
}

/* Leaves the final 00 to the caller. */
static inline void escape_append(struct buffer *out, struct slice plain)
{
    char *to = buffer_reserve(out, 2 * plain.size);
    if (!to) return;
    for (size_t i = 0; i < plain.size; i++) {
        unsigned char byte = (unsigned char)plain.data[i];
        to = escape_write(to, byte);
    }
    buffer_end_at(out, to);
}

/* Takes the next plain byte from `*escaped`, which is not empty and has no final 00. */
static inline unsigned char escape_next(struct slice *escaped)
{
    unsigned char byte = (unsigned char)escaped->data[0];
    *escaped = slice_skip(*escaped, 1);
    /* As a branch, so that the next byte's place does not wait for this byte. */
    if (__builtin_expect(byte != ESCAPE || !escaped->size, true)) return byte;
    byte = (unsigned char)(escaped->data[0] - 1);
    *escaped = slice_skip(*escaped, 1);
    return byte;
}

static inline void escape_undo(struct buffer *out, struct slice escaped)
{
    char *to = buffer_reserve(out, escaped.size);
    if (!to) return;
    while (escaped.size) *to++ = (char)escape_next(&escaped);
    buffer_end_at(out, to);
}
