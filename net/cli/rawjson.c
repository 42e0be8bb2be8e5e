#include "net/cli/rawjson.h"

#include <ctype.h>
#include <jansson.h>

#include "net/cli/text.h"

enum { DEPTH_MAX = 128 }; /* Guards the stack. The server has its own, lower limit. */

/* Each skip_ function consumes what it names and returns NULL, or stops at a fault and returns
 * what it expected there. */
static const char *skip_value(struct slice *text, unsigned depth);

static bool take_token(struct slice *text, const char *token)
{
    *text = text_skip_spaces(*text);
    return text_take_any(text, token);
}

static void skip_plain_characters(struct slice *text)
{
    const char *at = text->data, *end = at + text->size;
    while (at < end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ') at++;
    *text = (struct slice){at, (size_t)(end - at)};
}

static const char *skip_escape(struct slice *text)
{
    if (text_take_any(text, "\"\\/bfnrt")) return NULL;
    if (!text_take_any(text, "u")) return "an escape such as \\\\ or \\n after the backslash";
    for (int i = 0; i < 4; i++, *text = slice_skip(*text, 1))
        if (!text->size || !isxdigit((unsigned char)text->data[0]))
            return "four hex digits after \\u";
    return NULL;
}

static const char *skip_string(struct slice *text)
{
    if (!take_token(text, "\"")) return "a name in double quotes";
    for (;;) {
        skip_plain_characters(text);
        if (text_take_any(text, "\"")) return NULL;
        if (!text_take_any(text, "\\")) return "a closing quote, or an escape such as \\n or \\t";
        const char *expected = skip_escape(text);
        if (expected) return expected;
    }
}

static const char *skip_number(struct slice *text)
{
    text_take_any(text, "-");
    if (!text_take_any(text, "0") && !text_take_digits(text).size) return "a value";
    if (text_take_any(text, ".") && !text_take_digits(text).size) return "a digit";
    if (!text_take_any(text, "eE")) return NULL;
    text_take_any(text, "+-");
    return text_take_digits(text).size ? NULL : "a digit";
}

static const char *skip_literal(struct slice *text, const char *literal)
{
    for (const char *next = literal; *next; next++, *text = slice_skip(*text, 1))
        if (!text->size || text->data[0] != *next) return literal;
    return NULL;
}

static const char *skip_container(struct slice *text, unsigned depth)
{
    if (depth == DEPTH_MAX) return "less nesting";
    bool object = text_take_any(text, "{[") == '{';
    const char *closer = object ? "}" : "]";
    if (take_token(text, closer)) return NULL;
    do {
        const char *expected = object ? skip_string(text) : NULL;
        if (!expected && object && !take_token(text, ":")) expected = "a colon";
        if (!expected) expected = skip_value(text, depth + 1);
        if (expected) return expected;
    } while (take_token(text, ","));
    if (take_token(text, closer)) return NULL;
    return object ? "a comma or }" : "a comma or ]";
}

static const char *skip_value(struct slice *text, unsigned depth)
{
    *text = text_skip_spaces(*text);
    switch (text->size ? text->data[0] : 0) {
    case '{':
    case '[': return skip_container(text, depth);
    case '"': return skip_string(text);
    case 't': return skip_literal(text, "true");
    case 'f': return skip_literal(text, "false");
    case 'n': return skip_literal(text, "null");
    default: return skip_number(text);
    }
}

const char *rawjson_measure(struct slice text, size_t *size)
{
    struct slice rest = text;
    const char *expected = skip_value(&rest, 0);
    *size = text.size - rest.size;
    return expected;
}

static bool take_value_after(struct slice *rest, const char *separators, struct slice *value)
{
    if (!take_token(rest, separators)) return false;
    *value = *rest = text_skip_spaces(*rest);
    if (skip_value(rest, 0)) return false;
    value->size -= rest->size;
    return true;
}

bool rawjson_next_member(struct slice *rest, struct slice *name, struct slice *value)
{
    return take_value_after(rest, "{,", name) && take_value_after(rest, ":", value);
}

bool rawjson_next_element(struct slice *rest, struct slice *value)
{
    return take_value_after(rest, "[,", value);
}

static struct slice inside_quotes(struct slice string)
{
    return (struct slice){string.data + 1, string.size - 2};
}

static bool string_equals(struct slice string, struct slice text)
{
    if (!rawjson_is_string(string)) return false;
    if (!text_contains(string, '\\')) return slice_equal(inside_quotes(string), text);
    struct buffer decoded = {0};
    rawjson_append_text(&decoded, string);
    bool equal = slice_equal(buffer_slice(&decoded), text);
    buffer_free(&decoded);
    return equal;
}

struct slice rawjson_member(struct slice object, const char *name)
{
    for (struct slice each, value; rawjson_next_member(&object, &each, &value);)
        if (string_equals(each, slice_from_string(name))) return value;
    return (struct slice){0};
}

void rawjson_append_compact(struct buffer *out, struct slice value)
{
    char *to = buffer_reserve(out, value.size);
    if (!to) return;
    bool quoted = false;
    for (const char *at = value.data, *end = at + value.size; at < end; at++) {
        if (*at == '\\' && at + 1 < end)
            *to++ = *at++;
        else
            quoted ^= *at == '"';
        *to = *at;
        to += quoted || (unsigned char)*at > ' ';
    }
    buffer_end_at(out, to);
}

void rawjson_append_text(struct buffer *out, struct slice value)
{
    if (!rawjson_is_string(value)) {
        rawjson_append_compact(out, value);
    } else if (!text_contains(value, '\\')) {
        buffer_append(out, inside_quotes(value));
    } else {
        json_t *string = json_loadb(value.data, value.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        buffer_append(out, (struct slice){json_string_value(string), json_string_length(string)});
        out->failed |= !string;
        json_decref(string);
    }
}
