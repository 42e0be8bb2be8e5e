/* Fills a namespace's indexes after a replay. It holds rows back and inserts them in order, which
 * misses the cache less and leaves nodes full.
 *
 * Locking: nothing else may use the namespace. */
#pragma once

#include "core/entity/state.h"

/* Indexes every stored entity. Refuses one whose JSON is bad, or ends in STATUS_NO_MEMORY; the
 * namespace is then fit only to be freed. */
enum status loader_run(struct namespace *namespace, struct caller *caller);
