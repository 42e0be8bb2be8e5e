/* A set of ranges of byte strings, which may overlap. Each call takes O(log n), as expected of a
 * treap, and allocates nothing. A set is a pointer to one of its members, or NULL if it is empty.
 *
 * Ownership: an interval and its bounds are the caller's, and stay in place while it is in a set.
 * Locking:   none inside. */
#pragma once

#include "core/base/slice.h"

struct interval {
    struct slice low, high; /* [low, high). Set them before inserting it. */

    struct interval *children[2];
    const struct slice *reach; /* The highest `high` of it and all below it. */
};

void intervals_insert(struct interval **set, struct interval *interval);
/* It must be in the set. */
void intervals_remove(struct interval **set, struct interval *interval);
/* Any that holds `point`, or NULL. */
struct interval *intervals_find(struct interval *set, struct slice point);
