/* Cuts JSON into the texts of its members and elements, which a tree would forget: a batch stores
 * each entity byte for byte as it was sent. It checks only the punctuation between them, so
 * whoever takes a span must parse it.
 *
 * Ownership: spans point into the text. */
#pragma once

#include "core/base/buffer.h"

struct spans {
    struct slice rest;
    char closer;
    bool started;
    bool failed; /* Then `rest` starts at the fault. */
};

/* `opener` is '{' or '['. Anything else in `text`, but for space around it, is a fault. */
struct spans spans_open(struct slice text, char opener);
/* False at the end, or at a fault. `name` keeps its quotes, and is NULL for an array. */
bool spans_next(struct spans *spans, struct slice *name, struct slice *value);

/* The bytes of a JSON string, in the span itself or else in `scratch`. False if it is no string,
 * or if `scratch` has failed. */
bool span_string(struct slice span, struct buffer *scratch, struct slice *string);
/* False unless it is a JSON integer of 64 signed bits. */
bool span_integer(struct slice span, int64_t *number);
