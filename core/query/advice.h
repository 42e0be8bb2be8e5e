/* What to tell a query that lacks an index. Without ALLOW SCAN each call refuses it, with
 * ERROR_NEEDS_INDEX and the statement that would help. With it, the first such statement is kept in
 * the scope, for EXPLAIN.
 *
 * Locking: the namespace's lock or pin.
 * Ownership and errors: the scope's arena. */
#pragma once

#include "core/query/plan.h"

/* Does nothing if the property has its built-in index. */
void advise_inclusion(struct scope *scope, const struct question *question, struct slice property);
void advise_index(struct scope *scope, const struct question *question,
                  const struct index_shape *shape);
