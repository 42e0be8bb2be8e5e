/* The integers and strings that records are made of. An integer is LEB128: seven bits a byte, low
 * bits first. A string is its size as an integer, then its bytes. */
#pragma once

#include "core/base/buffer.h"

enum { VARINT_SIZE_MAX = 10 };

/* Returns the end of what it wrote. */
static inline char *varint_write(char *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7) *to++ = (char)(number | 0x80);
    *to = (char)number;
    return to + 1;
}

static inline void varint_append(struct buffer *buffer, uint64_t number)
{
    char *to = buffer_reserve(buffer, VARINT_SIZE_MAX);
    if (to) buffer_end_at(buffer, varint_write(to, number));
}

static inline void varint_append_string(struct buffer *buffer, struct slice string)
{
    varint_append(buffer, string.size);
    buffer_append(buffer, string);
}

/* Reads untrusted bytes. Running off the end yields zeros and sets `failed`, so a decoder checks
 * once at the end. */
struct reader {
    struct slice rest;
    bool failed;
};

static inline uint64_t reader_varint(struct reader *reader)
{
    uint64_t number = 0;
    for (size_t i = 0; i < reader->rest.size && i < VARINT_SIZE_MAX; i++) {
        unsigned char byte = (unsigned char)reader->rest.data[i];
        number |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            reader->rest = slice_skip(reader->rest, i + 1);
            return number;
        }
    }
    reader->failed = true;
    return 0;
}

/* Points into the reader's bytes. */
static inline struct slice reader_bytes(struct reader *reader, uint64_t size)
{
    if (size > reader->rest.size) {
        reader->failed = true;
        size = 0;
    }
    struct slice bytes = slice_head(reader->rest, size);
    reader->rest = slice_skip(reader->rest, size);
    return bytes;
}

static inline struct slice reader_string(struct reader *reader)
{
    return reader_bytes(reader, reader_varint(reader));
}
