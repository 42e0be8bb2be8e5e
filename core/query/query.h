/* The statements that read entities. Each is prepared without a lock, and then opened as a task.
 *
 * Locking:   the namespace's lock or pin, without a break from opening to the task's last step.
 * Ownership and errors: the scope's arena. */
#pragma once

#include "core/query/rows.h"

struct query {
    const struct select *select;
    struct question question;
};

struct query *query_prepare(struct scope *scope, const struct select *select);

/* Tells cursors of this query from those of others. */
uint64_t query_fingerprint(struct scope *scope, const struct query *query, const struct plan *plan);
/* The query's LIMIT and OFFSET, with the positions that their cursors stand for. */
struct paging query_paging(struct scope *scope, const struct query *query, const struct plan *plan,
                           uint64_t fingerprint);
/* Warns of a kind or property that no entity has, and of comparing values of mixed types. */
void query_warn(struct scope *scope, const struct query *query);

struct task *page_open(struct scope *scope, const struct query *query);
struct task *aggregate_open(struct scope *scope, const struct query *query);
/* Runs `explained`, and answers with what it read in place of its rows. */
struct task *explain_open(struct scope *scope, struct task *explained);
/* Needs a pin and no lock: PIN_TO_READ in a transaction, else PIN_TO_WRITE. */
struct task *delete_open(struct scope *scope, const struct query *query);
