#include "core/entity/json.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/decimal.h"
#include "core/base/utf8.h"
#include "core/entity/key.h"

enum { QUOTED_SIZE_MAX = 120 };

enum status json_parse_object(struct json_tree *tree, struct slice text, struct error *error)
{
    enum status status = json_tree_parse(tree, text, error);
    if (status != STATUS_OK || tree->root.type == VALUE_OBJECT) return status;
    return refuse(error, ERROR_BAD_JSON, "expected a JSON object, such as {\"name\":\"Ann\"}");
}

/* Not finite unless it is a number in range. strtod wants a terminator, so this borrows the room
 * behind what `out` holds. */
static double read_double(struct buffer *out, const struct json_node *json)
{
    if (json->type != VALUE_INTEGER && json->type != VALUE_DOUBLE) return NAN;
    char *terminated = buffer_reserve(out, json->text.size + 1);
    if (!terminated) return 0;
    *slice_copy(terminated, json->text) = '\0';
    return strtod(terminated, NULL);
}

static bool encode_number(struct buffer *out, const struct json_node *json)
{
    if (json->type == VALUE_INTEGER) {
        int64_t integer;
        if (!decimal_parse_signed(json->text, &integer)) return false;
        value_append_integer(out, integer);
        return true;
    }
    double number = read_double(out, json);
    if (isfinite(number)) value_append_double(out, number);
    return isfinite(number);
}

static bool encode_time(struct buffer *out, const struct json_node *json)
{
    return json->type == VALUE_STRING && value_append_time(out, json->string);
}

static bool encode_bytes(struct buffer *out, const struct json_node *json)
{
    return json->type == VALUE_STRING && value_append_base64(out, json->string);
}

static bool encode_key(struct buffer *out, const struct json_node *json)
{
    if (json->type != VALUE_STRING) return false;
    struct buffer key = {0};
    struct error unused;
    enum status status = key_parse_relative(&key, json->string, &unused);
    if (status == STATUS_OK) value_append_key(out, buffer_slice(&key));
    out->failed |= key.failed;
    buffer_free(&key);
    return status != STATUS_REFUSED;
}

static bool encode_geo(struct buffer *out, const struct json_node *json)
{
    if (json->type != VALUE_ARRAY || json->count != 2) return false;
    double latitude = read_double(out, &json->items[0]);
    double longitude = read_double(out, &json->items[1]);
    bool valid = fabs(latitude) <= 90 && fabs(longitude) <= 180;
    if (valid) value_append_geo(out, latitude, longitude);
    return valid;
}

static const struct tagged_form {
    const char *tag;
    enum value_type type;
    bool (*encode)(struct buffer *out, const struct json_node *json);
    const char *wanted;
} tagged_forms[] = {
    {"$time", VALUE_TIME, encode_time,
     "an RFC 3339 time with at most six fraction digits, such as \"2026-01-02T03:04:05.678Z\""},
    {"$key", VALUE_KEY, encode_key,
     "an entity's key, percent-encoded and within the limits, such as \"/Person:13\""},
    {"$bytes", VALUE_BYTES, encode_bytes, "base64, such as \"aGk=\""},
    {"$geo", VALUE_GEO, encode_geo, "[latitude, longitude], within 90 and 180 degrees"},
};

static const struct tagged_form *find_form(struct slice name)
{
    for (size_t i = 0; slice_starts_with(name, SLICE("$")) && i < COUNT_OF(tagged_forms); i++)
        if (slice_equal(name, slice_from_string(tagged_forms[i].tag))) return &tagged_forms[i];
    return NULL;
}

static enum status encode_object(struct buffer *out, const struct json_node *object,
                                 struct slice where, enum value_type *type, struct error *error)
{
    for (size_t i = 0; i < object->count; i++) {
        const struct tagged_form *form = find_form(object->items[i].name);
        if (!form) continue;
        *type = form->type;
        if (object->count == 1 && form->encode(out, &object->items[i])) break;
        return refuse(error, ERROR_BAD_JSON, "in %.*s, %s stands alone in its object and takes %s",
                      SLICE_PRINTF(slice_head(where, QUOTED_SIZE_MAX)), form->tag, form->wanted);
    }
    return STATUS_OK;
}

enum status json_encode_value(struct buffer *out, const struct json_node *json, struct slice where,
                              enum value_type *type, struct error *error)
{
    switch (*type = json->type) {
    case VALUE_OBJECT: return encode_object(out, json, where, type, error);
    case VALUE_NULL: value_append_null(out); break;
    case VALUE_BOOL: value_append_bool(out, *json->text.data == 't'); break;
    case VALUE_STRING: value_append_string(out, json->string); break;
    case VALUE_INTEGER:
    case VALUE_DOUBLE:
        if (encode_number(out, json)) break;
        return refuse(error, ERROR_BAD_JSON,
                      "in %.*s, %.*s is too big: integers have 64 signed bits, and other numbers "
                      "are doubles",
                      SLICE_PRINTF(slice_head(where, QUOTED_SIZE_MAX)),
                      SLICE_PRINTF(slice_head(json->text, QUOTED_SIZE_MAX)));
    default: break;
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
