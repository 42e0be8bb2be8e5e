/* `WHERE age > 110 ORDER BY name` walks the names and filters by age, which costs the rows that it
 * rejects. Where rank shows that few entities are that old, it is cheaper to take those and sort.
 *
 * Locking, ownership and errors: the plan's. */
#pragma once

#include "core/query/plan.h"

/* Makes the plan read such a range instead, if it has one. Its rows and their order stay. */
void shortcut_take(struct scope *scope, struct plan *plan);
