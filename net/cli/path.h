/* The key of an imported row, as text. */
#pragma once

#include "core/base/buffer.h"

/* All zero is ready for use. */
struct path {
    struct buffer key, text;
};

void path_free(struct path *path);

/* Yields /Kind:identifier, valid until the next call, or reports that memory ran out. Only an
 * `integer` can be an id: the text 13 is a name. */
bool path_build(struct path *path, const char *kind, struct slice identifier, bool integer,
                struct slice *text);
