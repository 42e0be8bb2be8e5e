/* Runs a plan: gives its rows in order, each once, after DISTINCT, cursors, OFFSET and LIMIT.
 *
 * Locking:   the plan's.
 * Ownership: a reader lives in the arena and is listed in its scope, for rows_close_all.
 * Errors:    through the scope's arena. */
#pragma once

#include "core/query/paging.h"
#include "core/query/plan.h"
#include "core/query/sorter.h"

struct rows {
    struct scope *scope;
    struct plan *plan;
    struct rows *next;

    struct paging paging;      /* Its counts are what is left to skip and to give. */
    bool looks_beyond;         /* Set it to have `limited` told. */
    bool limited;              /* The rows ended at a limit, and more match. */
    bool knows_rank, has_rank; /* What plan_has_rank says, once it has been asked. */
    struct bound floor;        /* Rows up to here are done with. */
    bool owes_pop;             /* So is the row that the merge is on. */
    struct buffer *skipped;    /* The position that the start cursor and the offset lead to. */
    struct buffer *floor_bytes, *plain;

    struct matcher matcher;
    const struct entity *parsed;
    struct fields *fields; /* Of `parsed`. */
    const struct entity **done;
    size_t checked_count;

    struct sorter sorter;
    bool draining;
    struct buffer *gathered; /* The merge's last position in a sorting pass. */
};

struct rows *rows_open(struct scope *scope, struct plan *plan, struct paging paging);
/* A hint that no more than `count` rows will be taken, so that a scan sorts no more. */
void rows_expect(struct rows *rows, uint64_t count);
void rows_close_all(struct scope *scope);
/* Tells the scope's transaction what all its readers have read. */
void rows_report_all(struct scope *scope);

/* STATUS_OK, STATUS_NOT_FOUND at the end, or STATUS_AGAIN. The position is valid until the next
 * call. */
enum status rows_next(struct rows *rows, struct row *row);
/* Adds the number of rows that are left to `*count`, by rank where it can. STATUS_OK or
 * STATUS_AGAIN. */
enum status rows_count(struct rows *rows, uint64_t *count);

/* Both are valid until the next call. */
struct subject rows_subject(struct rows *rows, struct row *row);
void rows_decode(struct rows *rows, struct slice position, struct slice values[ORDER_COLUMNS_MAX]);
