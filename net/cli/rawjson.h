/* JSON as spans of its own text. A tree would respell numbers and spacing, and what is imported,
 * restored or shown must be the bytes as they were written. Results point into the arguments. */
#pragma once

#include "core/base/buffer.h"

/* Checks the syntax of the value that starts `text`. Returns NULL with its size, or else what was
 * expected, with the offset of the fault: text.size if more text could mend it. */
const char *rawjson_measure(struct slice text, size_t *size);

/* Step through an object or array. Start with `*rest` as the whole of it; it is consumed. `name`
 * keeps its quotes. */
bool rawjson_next_member(struct slice *rest, struct slice *name, struct slice *value);
bool rawjson_next_element(struct slice *rest, struct slice *value);
/* Empty if there is no such member, or `object` is no object. */
struct slice rawjson_member(struct slice object, const char *name);

static inline bool rawjson_is_object(struct slice value)
{
    return value.size && value.data[0] == '{';
}

static inline bool rawjson_is_string(struct slice value)
{
    return value.size > 1 && value.data[0] == '"';
}

/* Appends the value without the spaces between its tokens. */
void rawjson_append_compact(struct buffer *out, struct slice value);
/* Appends a string's contents, or any other value compactly. */
void rawjson_append_text(struct buffer *out, struct slice value);
