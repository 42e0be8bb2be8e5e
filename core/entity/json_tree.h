/* Parses JSON, strictly, into a tree whose nodes remember their text: a batch stores each entity
 * byte for byte as it was sent.
 *
 * Every write of an entity parses it and the version before, so this is on the request path. It
 * converts no numbers, copies only strings with escapes, and allocates nothing when it is reused.
 *
 * Ownership: nodes belong to the tree, until its next parse, and point into the text.
 * Locking:   none inside. */
#pragma once

#include "core/entity/value.h"

enum { JSON_DEPTH_MAX = 32 }; /* Of an entity. The parser leaves room for a batch around one. */

struct json_node {
    enum value_type type; /* Null, bool, integer, double, string, object or array. */
    struct slice name;    /* Of an object's member, without quotes or escapes. */
    struct slice text;    /* As it was written. */
    union {
        struct slice string; /* Without quotes or escapes. */
        struct {
            union {
                const struct json_node *items; /* Members lie in the byte order of their names. */
                size_t first_item;             /* Only while nodes may still move. */
            };
            size_t count;
        };
    };
};

/* All zero is an empty one. */
struct json_tree {
    struct json_node root;
    struct buffer open;   /* The items so far of each object and array that is being read. */
    struct buffer closed; /* Those of the finished ones. */
    struct buffer strings;
};

/* Takes any one value without repeated names. Refuses with ERROR_BAD_JSON or ERROR_TOO_LARGE, or
 * ends in STATUS_NO_MEMORY. Either way the tree must be freed. */
enum status json_tree_parse(struct json_tree *tree, struct slice text, struct error *error);

/* Bounds the tree of a text that may be large. */
struct json_outline {
    unsigned depth;     /* Objects and arrays inside this many others get no items. */
    size_t items_max;   /* In all. */
    const char *excess; /* The message that refuses more. */
};

/* The same, but names are checked for repeats only where items are kept. */
enum status json_tree_parse_outline(struct json_tree *tree, struct slice text,
                                    struct json_outline outline, struct error *error);
/* Leaves it empty. */
void json_tree_free(struct json_tree *tree);

/* NULL if there is none, or `object` is no object. */
const struct json_node *json_member(const struct json_node *object, struct slice name);
