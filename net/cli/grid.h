/* Rows as columns: a table, CSV or TSV. Any row may bring a new column, so the cells wait in a
 * temporary file until the last.
 *
 * Errors: each call reports its own failure and returns false or NULL. */
#pragma once

#include "net/cli/options.h"

struct grid *grid_new(enum format format);
/* Accepts NULL. */
void grid_free(struct grid *grid);

/* A row is a JSON object. Its "key" is the column __key__, an object in "value" is spread out, and
 * "version" is left out. */
bool grid_add(struct grid *grid, struct slice row);
/* Gives `write_line` the header and the rows, or nothing if there are no rows. */
bool grid_write(struct grid *grid, bool (*write_line)(struct slice line));
