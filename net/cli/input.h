/* A file to import, read through a window so that its size does not matter.
 *
 * Errors: each call reports its own failure and returns false. */
#pragma once

#include <sys/types.h>

#include "core/base/buffer.h"

enum { INPUT_ROW_SIZE_MAX = 64 << 20 };

struct input {
    const char *name;
    const char *activity; /* For the progress line. */
    int fd;
    off_t start; /* Negative if it cannot be read again. */
    off_t size, offset;
    struct buffer window; /* Followed by a zero byte. */
    size_t taken;
    bool ended;    /* Nothing follows the window. */
    uint64_t line; /* Of the first pending byte. The reader keeps it, knowing what ends a line. */
};

enum read_result { READ_ROW, READ_END, READ_FAILED };

/* "-" is standard input. Fills the window and drops a byte order mark. Close it either way. */
bool input_open(struct input *input, const char *path);
void input_close(struct input *input);

/* Valid until the next fill. */
static inline struct slice input_pending(const struct input *input)
{
    return slice_skip(buffer_slice(&input->window), input->taken);
}

/* Adds to what is pending, unless the input has ended. */
bool input_fill(struct input *input);
/* Lets a pipe be read again, by copying it to disk. Nothing may have been taken yet. */
bool input_keep(struct input *input);
bool input_rewind(struct input *input);

/* Reports a fault in the file, naming the line. */
__attribute__((format(printf, 3, 4))) bool input_fault(const struct input *input, uint64_t line,
                                                       const char *format, ...);
/* Whether `text`, which starts on `line`, is UTF-8. */
bool input_check_utf8(const struct input *input, uint64_t line, struct slice text);
uint64_t input_count_newlines(struct slice text);
