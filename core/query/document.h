/* The JSON document that answers a statement:
 *
 *     {"rows":[...],"more":false,"cursor":"...","warnings":[]} */
#pragma once

#include "core/query/scope.h"

enum { PAGE_SIZE_MAX = 1 << 20 }; /* Of the rows, unless there is only one. */

struct page_end {
    bool more;
    bool limited; /* It was LIMIT that left rows out. */
    struct slice position;
    uint64_t fingerprint;
};

static inline void document_open(struct buffer *out)
{
    buffer_append(out, SLICE("{\"rows\":["));
}

/* `end` is NULL for a reply that has no pages. */
void document_close(struct scope *scope, struct buffer *out, const struct page_end *end);

/* Appends `"name":`, after a comma unless it is an object's first. */
void document_write_name(struct buffer *out, struct slice name);

/* Adds a warning, unless it is there already or there are plenty. */
__attribute__((format(printf, 2, 3))) void document_warn(struct scope *scope, const char *format,
                                                         ...);
