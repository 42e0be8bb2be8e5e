/* JSON in and out. Jansson parses it; writing needs no tree.
 *
 * Locking: every call is thread-safe. */
#pragma once

#include "core/entity/json_tree.h"
#include "core/entity/value.h"

enum { JSON_DEPTH_MAX = 32 };

/* Parses one object, without repeated names or numbers beyond int64_t and double. The caller ends
 * with json_tree_free. Refuses with ERROR_BAD_JSON or ERROR_TOO_LARGE, or ends in STATUS_NO_MEMORY.
 */
enum status json_parse_object(struct slice text, struct json_tree *object, struct error *error);

/* Tells the type of `json`, and appends its value unless that is VALUE_OBJECT or VALUE_ARRAY.
 * Refuses a malformed {"$time": ...} or the like, saying that it lies in `where`. */
enum status json_encode_value(struct buffer *out, json_t *json, struct slice where,
                              enum value_type *type, struct error *error);

static inline struct slice json_string_slice(const json_t *string)
{
    return (struct slice){json_string_value(string), json_string_length(string)};
}

/* Appends `text` in quotes. Bytes that are not UTF-8 become U+FFFD. */
void json_write_string(struct buffer *out, struct slice text);
/* Appends digits that read back as the same double, with a point or exponent; null if not finite.
 */
void json_write_double(struct buffer *out, double number);
