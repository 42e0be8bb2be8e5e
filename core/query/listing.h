/* The rows of SHOW and DESCRIBE, which are sorted and paged by name.
 *
 * Errors: adding a row never escapes, so it may be done under any lock. The rest go through the
 *         scope's arena. */
#pragma once

#include "core/query/paging.h"

struct listing {
    struct scope *scope;
    struct paging paging;
    uint64_t fingerprint;
    struct buffer *row;     /* The members of the row that is being made. */
    struct buffer *entries; /* A name and a row for each, as strings of core/base/varint.h. */
    size_t count;
    size_t row_bytes;
};

/* `subject` tells this statement's cursors from those of others of its type. */
struct listing *listing_new(struct scope *scope, const struct syntax *syntax, struct slice subject);

void listing_put_text(struct listing *listing, const char *member, struct slice text);
void listing_put_number(struct listing *listing, const char *member, int64_t number);
/* Adds the row that has been put together. Rows sort by `group`, then by `name`. */
void listing_add(struct listing *listing, char group, struct slice name);

/* Writes the whole document. */
void listing_write(struct listing *listing, struct buffer *out);

/* The statements. All but the first two need the namespace's lock. */

void show_namespaces(struct listing *listing);
/* Free it with show_counters_close. */
struct task *show_counters_open(struct scope *scope, const struct syntax *syntax);
void show_counters_close(struct task *task, struct scope *scope);

void show_kinds(struct listing *listing);
void show_indexes(struct listing *listing);
void show_queries(struct listing *listing);
void show_kind(struct listing *listing, struct slice name);
