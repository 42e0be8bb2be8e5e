/* What libFuzzer asks of a target, and how a target tells it of a fault. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "core/base/slice.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);

#define CHECK(condition) CHECK_SHOWING(condition, SLICE(""))
#define CHECK_SHOWING(condition, evidence) \
    ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition, evidence))

static inline _Noreturn void fuzz_fail(const char *file, int line, const char *condition,
                                       struct slice evidence)
{
    fprintf(stderr, "%s:%d: failed: %s\n%.*s\n", file, line, condition, SLICE_PRINTF(evidence));
    abort();
}

static inline struct slice fuzz_input(const uint8_t *data, size_t size)
{
    return (struct slice){(const char *)data, size};
}

/* Zero once the input has run out. */
static inline unsigned take_byte(struct slice *input)
{
    unsigned byte = input->size ? (unsigned char)input->data[0] : 0;
    *input = slice_skip(*input, input->size > 0);
    return byte;
}

/* Moves past the next line, and returns it without its LF. */
static inline struct slice take_line(struct slice *input)
{
    const char *end = input->size ? memchr(input->data, '\n', input->size) : NULL;
    struct slice line = end ? slice_head(*input, (size_t)(end - input->data)) : *input;
    *input = slice_skip(*input, line.size + (end != NULL));
    return line;
}

static inline bool contains(struct slice text, struct slice part)
{
    return text.size && memmem(text.data, text.size, part.data, part.size);
}

/* A copy with no spare byte after it, so that the sanitizer sees a read past its end. Free it. */
static inline char *copy_exactly(struct slice bytes)
{
    char *copy = malloc(bytes.size ? bytes.size : 1);
    CHECK(copy && (bytes.data || !bytes.size));
    slice_copy(copy, bytes);
    return copy;
}
