#include "core/transaction/spans.h"

#include "core/base/decimal.h"
#include "core/entity/json.h"

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static void skip_space(struct slice *text)
{
    while (text->size && is_space(text->data[0])) *text = slice_skip(*text, 1);
}

static bool take_mark(struct slice *text, char mark)
{
    skip_space(text);
    if (!text->size || text->data[0] != mark) return false;
    *text = slice_skip(*text, 1);
    return true;
}

static bool take_value(struct slice *text, struct slice *value)
{
    skip_space(text);
    size_t size = 0, depth = 0;
    for (bool quoted = false; size < text->size; size++) {
        char c = text->data[size];
        if (c == '"') {
            quoted = !quoted;
        } else if (quoted) {
            size += c == '\\' && size + 1 < text->size;
        } else if (c == '{' || c == '[') {
            depth++;
        } else if (c == '}' || c == ']') {
            if (depth-- == 0) break;
        } else if (!depth && (c == ',' || c == ':' || is_space(c))) {
            break;
        }
    }
    *value = slice_head(*text, size);
    *text = slice_skip(*text, size);
    return size > 0;
}

struct spans spans_open(struct slice text, char opener)
{
    bool opens = take_mark(&text, opener);
    return (struct spans){.rest = text, .closer = opener == '{' ? '}' : ']', .failed = !opens};
}

bool spans_next(struct spans *spans, struct slice *name, struct slice *value)
{
    struct slice *rest = &spans->rest;
    if (spans->failed) return false;
    if (take_mark(rest, spans->closer)) {
        skip_space(rest);
        spans->failed = rest->size > 0;
        return false;
    }
    spans->failed = (spans->started && !take_mark(rest, ',')) ||
                    (name && !(take_value(rest, name) && take_mark(rest, ':'))) ||
                    !take_value(rest, value);
    spans->started = true;
    return !spans->failed;
}

static bool is_plain_string(struct slice span)
{
    if (span.size < 2 || span.data[0] != '"' || span.data[span.size - 1] != '"') return false;
    for (size_t i = 1; i < span.size - 1; i++) {
        unsigned char byte = (unsigned char)span.data[i];
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\') return false;
    }
    return true;
}

bool span_string(struct slice span, struct buffer *scratch, struct slice *string)
{
    if (is_plain_string(span)) {
        *string = (struct slice){span.data + 1, span.size - 2};
        return true;
    }
    if (!slice_starts_with(span, SLICE("\""))) return false;
    struct json_tree tree;
    enum status status = json_tree_parse(&tree, span, &(json_error_t){0});
    buffer_clear(scratch);
    scratch->failed = status == STATUS_NO_MEMORY;
    if (status != STATUS_OK) return false;
    buffer_append(scratch, json_string_slice(tree.root));
    json_tree_free(&tree);
    *string = buffer_slice(scratch);
    return !scratch->failed;
}

bool span_integer(struct slice span, int64_t *number)
{
    struct slice digits = slice_skip(span, slice_starts_with(span, SLICE("-")));
    bool padded = digits.size > 1 && digits.data[0] == '0';
    return !padded && decimal_parse_signed(span, number);
}
