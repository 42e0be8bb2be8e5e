/* The index ranges that a reader has seen, and whether a commit has since changed an entity that
 * has a row in one of them, before or after. A namespace keeps the ranges of all its readers in
 * search trees, so the cost to a write follows its own rows, however many readers there are.
 *
 * Ownership: keep the namespace retained until reading_clear.
 * Locking:   a reading belongs to one thread, but any writer may set `outdated`. */
#pragma once

#include "core/entity/namespace.h"

/* All zero is empty. */
struct reading {
    struct read_range *ranges;
    atomic_bool outdated;
};

/* Adds the rows in [low, high) of an index, which need not exist. Hold the lock or pin that they
 * were read under. Copies its arguments, and returns about how many bytes that took, or 0 when out
 * of memory. */
size_t reading_add(struct reading *reading, struct namespace *namespace,
                   const struct index_shape *shape, struct slice low, struct slice high);
/* Needs no lock. */
void reading_clear(struct reading *reading, struct namespace *namespace);

/* For the commit, which holds the watchers' lock. */
void readings_notice(struct namespace *namespace, const struct change *change);
