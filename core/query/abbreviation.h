/* Keeps cursors short. A long string or blob in a position is cut to a head that no other value of
 * its property starts with, and a note with its hash follows the position:
 *
 *     position  note...        note = the column's number, then the hash
 *
 * The property's built-in index gives the value back. Once no entity has it, the head stands in for
 * it: that is the same place among all values but those written since with that very head.
 *
 * Locking: the plan's.
 * Ownership and errors: the scope's arena. */
#pragma once

#include "core/query/plan.h"

struct slice abbreviation_make(struct scope *scope, const struct plan *plan, struct slice position);
/* Takes untrusted bytes, and refuses them unless they give a whole position or are empty. */
struct slice abbreviation_expand(struct scope *scope, const struct plan *plan, struct slice bytes);
