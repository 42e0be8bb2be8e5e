#include "core/entity/json.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "core/base/utf8.h"
#include "core/entity/key.h"

enum { QUOTED_SIZE_MAX = 120 };

static enum status refuse_syntax(const json_error_t *fault, struct error *error)
{
    switch (json_error_code(fault)) {
    case json_error_stack_overflow:
        return refuse(error, ERROR_TOO_LARGE, "JSON nests at most %d deep", JSON_DEPTH_MAX);
    case json_error_numeric_overflow:
        return refuse(error, ERROR_BAD_JSON,
                      "%s at byte %d; integers have 64 signed bits, and other numbers are doubles",
                      fault->text, fault->position);
    default: return refuse(error, ERROR_BAD_JSON, "%s at byte %d", fault->text, fault->position);
    }
}

enum status json_parse_object(struct slice text, struct json_tree *object, struct error *error)
{
    json_error_t fault;
    enum status status = json_tree_parse(object, text, &fault);
    if (status != STATUS_OK)
        return status == STATUS_REFUSED ? refuse_syntax(&fault, error) : status;
    /* Jansson can take a NUL byte after a number or keyword for the end of that token. */
    bool sound = !memchr(text.data, 0, text.size);
    if (sound && json_is_object(object->root)) return STATUS_OK;
    json_tree_free(object);
    return refuse(error, ERROR_BAD_JSON,
                  sound ? "expected a JSON object, such as {\"name\":\"Ann\"}"
                        : "the JSON holds a NUL byte; in a string, write \\u0000");
}

static bool encode_time(struct buffer *out, const json_t *json)
{
    return json_is_string(json) && value_append_time(out, json_string_slice(json));
}

static bool encode_bytes(struct buffer *out, const json_t *json)
{
    return json_is_string(json) && value_append_base64(out, json_string_slice(json));
}

static bool encode_key(struct buffer *out, const json_t *json)
{
    if (!json_is_string(json)) return false;
    struct buffer key = {0};
    struct error unused;
    enum status status = key_parse_relative(&key, json_string_slice(json), &unused);
    if (status == STATUS_OK) value_append_key(out, buffer_slice(&key));
    out->failed |= key.failed;
    buffer_free(&key);
    return status != STATUS_REFUSED;
}

static bool encode_geo(struct buffer *out, const json_t *json)
{
    json_t *latitude = json_array_get(json, 0), *longitude = json_array_get(json, 1);
    if (json_array_size(json) != 2 || !json_is_number(latitude) || !json_is_number(longitude) ||
        fabs(json_number_value(latitude)) > 90 || fabs(json_number_value(longitude)) > 180)
        return false;
    value_append_geo(out, json_number_value(latitude), json_number_value(longitude));
    return true;
}

static const struct tagged_form {
    const char *tag;
    enum value_type type;
    bool (*encode)(struct buffer *out, const json_t *json);
    const char *wanted;
} tagged_forms[] = {
    {"$time", VALUE_TIME, encode_time,
     "an RFC 3339 time with at most six fraction digits, such as \"2026-01-02T03:04:05.678Z\""},
    {"$key", VALUE_KEY, encode_key,
     "an entity's key, percent-encoded and within the limits, such as \"/Person:13\""},
    {"$bytes", VALUE_BYTES, encode_bytes, "base64, such as \"aGk=\""},
    {"$geo", VALUE_GEO, encode_geo, "[latitude, longitude], within 90 and 180 degrees"},
};

static const struct tagged_form *find_form(const char *name)
{
    for (size_t i = 0; name[0] == '$' && i < COUNT_OF(tagged_forms); i++)
        if (strcmp(name, tagged_forms[i].tag) == 0) return &tagged_forms[i];
    return NULL;
}

static enum status encode_object(struct buffer *out, json_t *object, struct slice where,
                                 enum value_type *type, struct error *error)
{
    *type = VALUE_OBJECT;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const struct tagged_form *form = find_form(json_object_iter_key(at));
        if (!form) continue;
        *type = form->type;
        if (json_object_size(object) == 1 && form->encode(out, json_object_iter_value(at))) break;
        return refuse(error, ERROR_BAD_JSON, "in %.*s, %s stands alone in its object and takes %s",
                      SLICE_PRINTF(slice_head(where, QUOTED_SIZE_MAX)), form->tag, form->wanted);
    }
    return STATUS_OK;
}

enum status json_encode_value(struct buffer *out, json_t *json, struct slice where,
                              enum value_type *type, struct error *error)
{
    switch (json_typeof(json)) {
    case JSON_OBJECT: return encode_object(out, json, where, type, error);
    case JSON_ARRAY: *type = VALUE_ARRAY; break;
    case JSON_STRING:
        *type = VALUE_STRING;
        value_append_string(out, json_string_slice(json));
        break;
    case JSON_INTEGER:
        *type = VALUE_INTEGER;
        value_append_integer(out, json_integer_value(json));
        break;
    case JSON_REAL:
        *type = VALUE_DOUBLE;
        value_append_double(out, json_real_value(json));
        break;
    case JSON_TRUE:
    case JSON_FALSE:
        *type = VALUE_BOOL;
        value_append_bool(out, json_is_true(json));
        break;
    default: *type = VALUE_NULL; value_append_null(out);
    }
    return STATUS_OK;
}

static void write_characters(struct buffer *out, struct slice text)
{
    size_t written = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        buffer_append(out, slice_skip(slice_head(text, i), written));
        buffer_printf(out, byte < ' ' ? "\\u%04x" : "\\%c", byte);
        written = i + 1;
    }
    buffer_append(out, slice_skip(text, written));
}

void json_write_string(struct buffer *out, struct slice text)
{
    buffer_append_byte(out, '"');
    for (size_t valid; (valid = utf8_valid_size(text)) < text.size;) {
        write_characters(out, slice_head(text, valid));
        buffer_append(out, SLICE("\\ufffd"));
        text = slice_skip(text, valid + 1);
    }
    write_characters(out, text);
    buffer_append_byte(out, '"');
}

void json_write_double(struct buffer *out, double number)
{
    if (!isfinite(number)) {
        buffer_append(out, SLICE("null"));
        return;
    }
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number) break;
    }
    buffer_append(out, slice_from_string(text));
    if (!strpbrk(text, ".e")) buffer_append(out, SLICE(".0"));
}
