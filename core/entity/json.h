/* Values from JSON, and JSON from values.
 *
 * Locking: every call is thread-safe. */
#pragma once

#include "core/entity/json_tree.h"

/* As json_tree_parse, but takes only an object. */
enum status json_parse_object(struct json_tree *tree, struct slice text, struct error *error);

/* Tells the type of `json`, and appends its value unless that is VALUE_OBJECT or VALUE_ARRAY.
 * Refuses a number out of range, or a malformed {"$time": ...} or the like, saying that it lies in
 * `where`. */
enum status json_encode_value(struct buffer *out, const struct json_node *json, struct slice where,
                              enum value_type *type, struct error *error);

/* Appends `text` in quotes. Bytes that are not UTF-8 become U+FFFD. */
void json_write_string(struct buffer *out, struct slice text);
/* Appends digits that read back as the same double, with a point or exponent; null if not finite.
 */
void json_write_double(struct buffer *out, double number);
