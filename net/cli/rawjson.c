#include "net/cli/rawjson.h"

#include <limits.h>

#include "core/entity/json_tree.h"
#include "net/cli/text.h"

/* Of a string, an object or an array. Quotes and brackets lie too close together for a branch on
 * each to be predicted. */
static size_t enclosed_size(struct slice text)
{
    static const signed char nesting[UCHAR_MAX + 1] = {
        ['{'] = 1, ['['] = 1, ['}'] = -1, [']'] = -1};
    ptrdiff_t depth = 0, quoted = 0; /* All bits, or none. */
    for (size_t at = 0; at < text.size; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        if (byte == '\\') {
            at++;
            continue;
        }
        quoted ^= -(ptrdiff_t)(byte == '"');
        depth += nesting[byte] & ~quoted;
        if (!(depth | quoted)) return at + 1;
    }
    return 0;
}

static bool ends_word(char byte)
{
    return byte == ',' || byte == '}' || byte == ']' || text_is_space(byte);
}

size_t rawjson_size(struct slice text)
{
    if (!text.size) return 0;
    if (text.data[0] == '"' || text.data[0] == '{' || text.data[0] == '[')
        return enclosed_size(text);
    size_t size = 0;
    while (size < text.size && !ends_word(text.data[size])) size++;
    return size;
}

bool rawjson_check(struct slice text, struct error *error)
{
    struct json_tree tree = {0};
    enum status status = json_tree_parse_outline(&tree, text, (struct json_outline){0}, error);
    json_tree_free(&tree);
    if (status == STATUS_NO_MEMORY) refuse(error, ERROR_TOO_LARGE, "out of memory");
    return status == STATUS_OK;
}

static inline bool take_value_after(struct slice *rest, char opener, char separator,
                                    struct slice *value)
{
    struct slice text = text_skip_spaces(*rest);
    if (!text.size || (text.data[0] != opener && text.data[0] != separator)) return false;
    text = text_skip_spaces(slice_skip(text, 1));
    *value = slice_head(text, rawjson_size(text));
    *rest = slice_skip(text, value->size);
    return value->size;
}

bool rawjson_next_member(struct slice *rest, struct slice *name, struct slice *value)
{
    return take_value_after(rest, '{', ',', name) && take_value_after(rest, ':', ':', value);
}

bool rawjson_next_element(struct slice *rest, struct slice *value)
{
    return take_value_after(rest, '[', ',', value);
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
        struct json_tree tree = {0};
        struct error unused;
        if (json_tree_parse(&tree, value, &unused) == STATUS_OK)
            buffer_append(out, tree.root.string);
        else
            out->failed = true;
        json_tree_free(&tree);
    }
}
