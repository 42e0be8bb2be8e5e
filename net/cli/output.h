/* Standard output. On a terminal, no stored control character gets through.
 *
 * Errors: each call reports its own failure and returns false or NULL. */
#pragma once

#include "net/cli/options.h"

/* One result. FORMAT_AUTO is a table on a terminal and JSON elsewhere. */
struct output *output_new(enum format format);
/* Accepts NULL. */
void output_free(struct output *output);

/* A row is a JSON object. */
bool output_add(struct output *output, struct slice row);
/* Only now are columns written. A table with no rows shows `if_empty`. */
bool output_finish(struct output *output, const char *if_empty);

/* Adds the newline. */
bool output_line(struct slice line);
bool output_flush(void);
