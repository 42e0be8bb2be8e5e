/* Jansson's tree for a text, in memory that is released all at once.
 *
 * Jansson's lexer takes no notice of a failed allocation: it drops bytes, and may then abort. So
 * the core parses only through this module, which never lets Jansson see one.
 *
 * Ownership: the tree owns every node. Change none, and leave their reference counts alone.
 * Locking:   every call is thread-safe. */
#pragma once

#include <jansson.h>

#include "core/base/slice.h"
#include "core/status.h"

/* All zero is an empty one. */
struct json_tree {
    json_t *root;
    struct json_block *blocks;
};

/* Takes any JSON value without repeated names. STATUS_REFUSED, with the cause in `fault`, and
 * STATUS_NO_MEMORY leave the tree empty. */
enum status json_tree_parse(struct json_tree *tree, struct slice text, json_error_t *fault);
/* Leaves it empty. */
void json_tree_free(struct json_tree *tree);
