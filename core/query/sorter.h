/* Keeps the first rows of all that it is offered, in bounded memory. A reader that needs more than
 * fit makes another pass, for those that follow.
 *
 * Ownership: it copies positions, and borrows the rest. All zero but `wanted` is empty.
 * Errors:    through the scope's arena. */
#pragma once

#include "core/query/heap.h"
#include "core/query/match.h"
#include "core/query/scope.h"

struct row {
    struct position position;
    struct slice short_key;
    const struct entity *entity; /* NULL if it has not been fetched. */
};

struct sorter {
    size_t wanted;
    bool overflowed; /* Rows were left out. */

    struct buffer items;
    struct heap heap;
    size_t count, taken;
    size_t bytes;
};

/* False if it was left out, as all that lie further on will be. */
bool sorter_offer(struct sorter *sorter, struct scope *scope, const struct row *row);
/* Once all is offered: lends the next row until the next call. STATUS_OK, STATUS_NOT_FOUND or
 * STATUS_AGAIN. */
enum status sorter_take(struct sorter *sorter, struct scope *scope, const struct row **row);
/* Makes it empty, and frees all that it holds. */
void sorter_clear(struct sorter *sorter);
