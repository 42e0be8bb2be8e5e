/* LIMIT, OFFSET and cursors. A cursor is URL-safe base64 of a checksum and a position. The checksum
 * is seeded with a fingerprint of the query, so the server keeps nothing and still knows a cursor
 * of another query. It is no secret: a position is untrusted bytes.
 *
 * Errors: through the scope's arena. */
#pragma once

#include "core/query/scope.h"
#include "core/query/syntax.h"

#define NO_LIMIT UINT64_MAX

struct paging {
    uint64_t offset, limit;
    struct slice start, end; /* Positions. An empty one lies before all rows. */
    bool has_end;
};

#define PAGING_ALL ((struct paging){.limit = NO_LIMIT})

struct paging paging_bind(struct scope *scope, const struct select *select, uint64_t fingerprint);
/* A literal or bound count. */
uint64_t paging_count(struct scope *scope, const struct operand *operand);
_Noreturn void paging_refuse_cursor(struct scope *scope);

/* Appends a cursor, without quotes. */
void paging_write_cursor(struct scope *scope, struct buffer *out, struct slice position,
                         uint64_t fingerprint);

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}
