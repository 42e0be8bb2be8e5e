/* Steps through JSON in the order of its text, and finds where a value ends in a stream. It
 * follows only quotes and brackets: any text is safe, but only what the server sent or
 * rawjson_check passed makes sense. Results point into the arguments. */
#pragma once

#include "core/base/buffer.h"
#include "core/status.h"

/* The size of the value that starts `text`, or 0 if it does not end there. */
size_t rawjson_size(struct slice text);
/* Whether the server's parser takes `text` for one value. */
bool rawjson_check(struct slice text, struct error *error);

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
