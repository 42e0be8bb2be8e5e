/* The rows of a file, whatever its format.
 *
 * Errors: each call reports its own failure. */
#pragma once

#include "net/cli/loader.h"

struct source {
    /* The row's slices are valid until the next call. */
    enum read_result (*next)(struct source *source, struct row *row);
    /* Only for an input that can be read again. */
    bool (*rewind)(struct source *source);
    void (*free)(struct source *source);
    uint64_t row_count; /* 0 if unknown. */
};

/* JSON Lines, an array of objects, or objects one after another in any layout. */
struct source *json_source_open(struct input *input, const struct options *options);
/* CSV or TSV. Reads the whole file once to check it and to give each column its type. */
struct source *csv_source_open(struct input *input, const struct options *options, char delimiter);
