/* The working state of a commit: the entities that change, and the index rows that follow.
 *
 * Whatever can fail comes first: changeset_plan, then changeset_insert, which only adds and so can
 * be undone. changeset_apply removes and replaces, and cannot fail.
 *
 * Ownership: each caller has one, and reuses its memory. It borrows what its edits are given.
 * Locking:   from changeset_begin to changeset_end, hold the namespace's lock to write. */
#pragma once

#include "core/entity/commit.h"
#include "core/entity/state.h"

#define VERSION_KEPT UINT64_MAX /* For an edit: whichever version `before` has. */

struct edit {
    struct slice key;
    struct entity *before, *after;
    const struct fields *fields_before, *fields_after;
    uint64_t version; /* That `after` will have. */

    uint64_t hash;
    struct kind *kind;
    struct fields *parsed_before, *parsed_after; /* Owned. */
};

/* Its bytes lie in the changeset. */
struct planned_row {
    struct index *index;
    uint32_t start, size;
};

struct changeset {
    struct namespace *namespace;
    struct caller *caller;
    struct buffer edits;          /* Of struct edit. */
    struct buffer added, removed; /* Of struct planned_row. */
    struct buffer tallies;        /* The properties whose counts change. */
    struct buffer row_bytes, scratch, record;
    struct buffer short_key; /* Of the edit that is being planned. */
    ptrdiff_t growth;        /* About how many bytes it will take, or give back. */
    size_t rows_inserted, edits_inserted;
    bool applied, emptied;
    /* It breaks an index or rule that is still being built, which therefore must fail. */
    bool spoils_build;
    struct error spoiled_by;
    struct skiplist_target targets[SKIPLIST_TARGETS_MAX];
};

/* NULL when out of memory. */
struct changeset *changeset_new(void);
void changeset_free(struct changeset *changeset);

struct changeset *changeset_begin(struct namespace *namespace, struct caller *caller);
/* Undoes what was inserted but not applied. */
void changeset_end(struct changeset *changeset);

/* Takes an edit's key, `after`, `fields_after` and version, and finds `before`. Deleting what is
 * absent adds nothing. Running out of memory shows in changeset_plan. */
void changeset_add(struct changeset *changeset, struct edit edit);
/* The same for an entity that is stored already but in no index, as after a replay. */
void changeset_add_unindexed(struct changeset *changeset, struct entity *entity);
/* Works out the rows. Refuses an entity that has too many, or ends in STATUS_NO_MEMORY. */
enum status changeset_plan(struct changeset *changeset);
/* Instead of edits: plans the rows that a stored entity has in the indexes that are not ready. */
enum status changeset_plan_filling(struct changeset *changeset, const struct kind *kind,
                                   struct slice key, const struct fields *fields);
/* False when out of memory. */
bool changeset_insert(struct changeset *changeset);
void changeset_apply(struct changeset *changeset);

/* Orders rows by index, then by their bytes. For qsort_r, with the changeset. */
int changeset_compare_rows(const void *left, const void *right, void *changeset);

static inline struct edit *changeset_edits(const struct changeset *changeset)
{
    return (struct edit *)changeset->edits.data;
}

static inline size_t changeset_edit_count(const struct changeset *changeset)
{
    return changeset->edits.size / sizeof(struct edit);
}

/* These two take `added` or `removed`. */
static inline struct planned_row *planned_rows(const struct buffer *rows)
{
    return (struct planned_row *)rows->data;
}

static inline size_t planned_count(const struct buffer *rows)
{
    return rows->size / sizeof(struct planned_row);
}

static inline struct slice changeset_row(const struct changeset *changeset,
                                         const struct planned_row *row)
{
    return (struct slice){changeset->row_bytes.data + row->start, row->size};
}

/* commit.c */

/* Plans, checks, records and applies the edits, and ends the changeset. Only a lack of memory stops
 * expiry.
 */
enum status changeset_commit(struct changeset *changeset, struct counter_commit *counters,
                             bool is_expiry);
