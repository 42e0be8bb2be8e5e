/* Property values as bytes whose order is the order of values:
 *
 *     null < bool < number < time < string < bytes < key < geo
 *
 * No value is a prefix of another, so they can be strung into rows, and inverting every byte of one
 * reverses its order. None starts with 00 or ff, inverted or not. Nothing is truncated.
 *
 * Numbers have one exact order, so 1 and 1.0 are the same bytes. What tells them apart travels
 * beside the bytes: in struct value, or at the end of an index row.
 *
 * Errors: what appends to a buffer leaves running out of memory to its `failed`. */
#pragma once

#include "core/base/buffer.h"
#include "core/status.h"

/* Stored on disk, in rules: never renumber. */
enum value_type {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_INTEGER,
    VALUE_DOUBLE,
    VALUE_TIME,
    VALUE_STRING,
    VALUE_BYTES,
    VALUE_KEY,
    VALUE_GEO,
    VALUE_OBJECT, /* These two hold values, and have no bytes of their own. */
    VALUE_ARRAY,
    VALUE_TYPES,
};

struct value {
    struct slice bytes;
    enum value_type type;
};

/* In lower case: "integer". */
const char *value_type_name(enum value_type type);

void value_append_null(struct buffer *out);
void value_append_bool(struct buffer *out, bool truth);
void value_append_integer(struct buffer *out, int64_t integer);
/* Must be finite. */
void value_append_double(struct buffer *out, double number);
/* False, with nothing appended, unless `text` is RFC 3339 with at most six fraction digits. */
bool value_append_time(struct buffer *out, struct slice text);
void value_append_string(struct buffer *out, struct slice string);
/* Takes either alphabet, padded or not. False, with nothing appended, if `text` is not base64. */
bool value_append_base64(struct buffer *out, struct slice text);
void value_append_key(struct buffer *out, struct slice key);
void value_append_geo(struct buffer *out, double latitude, double longitude);

/* The size of the value that untrusted `bytes` start with, or 0. */
size_t value_size(struct slice bytes, bool inverted);
void value_invert(char *bytes, size_t size);

/* The calls below take whole values that are not inverted. */

/* A number is VALUE_DOUBLE if it was `written_as_double`, or if no int64_t holds it. */
struct value value_from_bytes(struct slice bytes, bool written_as_double);

/* The values that an inequality on `type` can match start with a byte in [low, high). */
struct value_span {
    unsigned char low, high;
};
struct value_span value_span(enum value_type type);

/* Of a VALUE_INTEGER. */
int64_t value_integer(struct slice bytes);
/* Of any number. */
double value_double(struct slice bytes);
/* Of a VALUE_KEY. Points into it. */
struct slice value_key(struct slice bytes);

/* Appends it as an entity would hold it. */
void value_write_json(struct buffer *out, struct value value);
