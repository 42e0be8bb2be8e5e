/* The entities of a namespace as they were at one moment, read in key order while writers go on.
 * Before a writer changes a key that the reader has yet to reach, the old entity is set aside, so
 * memory follows the changes made meanwhile, not the data. If it runs short, the reader fails.
 * Private to this folder.
 *
 * Ownership: keep the namespace retained until moment_free.
 * Locking:   hold the namespace's lock, except for moment_free. */
#pragma once

#include "core/entity/namespace.h"

/* NULL when out of memory. */
struct moment *moment_new(struct namespace *namespace, struct caller *caller);
/* Accepts NULL. */
void moment_free(struct moment *moment);

/* Is lent an entity. False asks for a pause. */
typedef bool moment_visit_fn(void *context, const struct entity *entity);
/* Visits the next entities. STATUS_AGAIN, STATUS_OK at the end, or STATUS_NO_MEMORY. */
enum status moment_read(struct moment *moment, struct caller *caller, moment_visit_fn *visit,
                        void *context);
