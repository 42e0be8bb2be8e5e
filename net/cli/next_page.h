/* Rewrites a statement so that it asks for its next page. */
#pragma once

#include "core/base/buffer.h"

struct next_page {
    struct slice statement; /* As the user wrote it. */
    struct slice stored;    /* For RUN, the stored query, whose LIMIT may apply. */
    struct slice cursor;    /* As JSON. */
    uint64_t row_count;     /* Of all pages so far, which count against LIMIT. */
};

/* Both append, and are false if the statement cannot be read or memory runs out. */
bool next_page_statement(struct buffer *out, const struct next_page *page);
/* Appends nothing unless the statement is a RUN. */
bool next_page_stored_name(struct buffer *out, struct slice statement);
