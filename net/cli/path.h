/* The key of an imported or exported row, as text. */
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
/* False also if `text` is no key, or one of `path`'s buffers fails. */
bool path_is_of_kind(struct path *path, struct slice text, const char *kind);
