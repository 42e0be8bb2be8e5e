#include "core/entity/key.h"

#include <assert.h>

#include "core/address.h"
#include "core/base/decimal.h"
#include "core/base/utf8.h"
#include "core/entity/escape.h"

enum {
    /* In a short key, an element of the index's own kind starts with its identifier. */
    TAG_LESSER_KIND = 0x01,
    TAG_ID = 0x01, /* Plus the size of the id. */
    TAG_NAME = 0x0a,
    TAG_GREATER_KIND = 0x0b,

    /* No element is more than two bytes longer than its text. */
    KEY_SIZE_MAX = ADDRESS_SIZE_MAX + 2 * KEY_ELEMENTS_MAX,
    QUOTED_SIZE_MAX = 120,
};

static void append_id(struct buffer *out, uint64_t id)
{
    unsigned size = id ? 8 - (unsigned)__builtin_clzll(id) / 8 : 1;
    char *to = buffer_reserve(out, 1 + size);
    if (!to) return;
    *to++ = (char)(TAG_ID + size);
    while (size--) *to++ = (char)(id >> (8 * size));
    buffer_end_at(out, to);
}

static void append_string(struct buffer *out, struct slice plain)
{
    escape_append(out, plain);
    buffer_append_byte(out, 0);
}

void key_append_id(struct buffer *out, struct slice kind, uint64_t id)
{
    append_string(out, kind);
    append_id(out, id);
}

void key_append_escaped_id(struct buffer *out, struct slice kind, uint64_t id)
{
    buffer_append(out, kind);
    buffer_append_byte(out, 0);
    append_id(out, id);
}

void key_append_name(struct buffer *out, struct slice kind, struct slice name)
{
    append_string(out, kind);
    buffer_append_byte(out, TAG_NAME);
    append_string(out, name);
}

/* Moves past the next `end` byte, or to the end and then returns false. That byte is so near that
 * a call to memchr would cost more than the loop. */
static inline bool take_until(struct slice *rest, char end, struct slice *taken)
{
    size_t size = 0;
    while (size < rest->size && rest->data[size] != end) size++;
    bool found = size < rest->size;
    *taken = slice_head(*rest, size);
    *rest = slice_skip(*rest, size + found);
    return found;
}

static inline bool take_identifier(struct slice *rest, struct key_element *element)
{
    if (!rest->size) return false;
    size_t size = (size_t)(unsigned char)rest->data[0] - TAG_ID;
    *rest = slice_skip(*rest, 1);
    element->id = 0;
    element->name = (struct slice){0};
    if (size == TAG_NAME - TAG_ID) return take_until(rest, 0, &element->name) && element->name.size;
    if (size == 0 || size > sizeof element->id || size > rest->size || !rest->data[0]) return false;
    for (size_t i = 0; i < size; i++) element->id = element->id << 8 | (unsigned char)rest->data[i];
    *rest = slice_skip(*rest, size);
    return element->id <= INT64_MAX;
}

__attribute__((always_inline)) static inline bool take_element(struct slice *rest,
                                                               struct key_element *element)
{
    return take_until(rest, 0, &element->kind) && element->kind.size &&
           take_identifier(rest, element);
}

bool key_next(struct slice *rest, struct key_element *element)
{
    return take_element(rest, element);
}

struct key_element key_last(struct slice key)
{
    struct key_element element = {0};
    while (key.size && key_next(&key, &element)) continue;
    return element;
}

struct slice key_parent(struct slice key)
{
    return slice_head(key, (size_t)(key_last(key).kind.data - key.data));
}

static bool is_escaped_text(struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == ESCAPE &&
            (++i == text.size || (unsigned char)text.data[i] > ESCAPE + 1))
            return false;
    return utf8_valid(text);
}

bool key_kind_valid(struct slice kind)
{
    return kind.size && kind.size <= KEY_SIZE_MAX && !memchr(kind.data, 0, kind.size) &&
           is_escaped_text(kind);
}

enum status key_check(struct slice key, struct error *error)
{
    if (key.size > KEY_SIZE_MAX)
        return refuse(error, ERROR_TOO_LARGE, "a key has at most %d bytes", ADDRESS_SIZE_MAX);
    size_t count = 0;
    do {
        struct key_element element;
        if (!key_next(&key, &element) || !is_escaped_text(element.kind) ||
            !is_escaped_text(element.name))
            return refuse(error, ERROR_BAD_KEY,
                          "kinds and names are UTF-8 and not empty, and ids are from 1 to 2^63-1");
        if (++count > KEY_ELEMENTS_MAX)
            return refuse(error, ERROR_TOO_LARGE, "a key has at most %d elements",
                          KEY_ELEMENTS_MAX);
    } while (key.size);
    return STATUS_OK;
}

/* Text. */

static inline bool is_letter(unsigned char byte)
{
    return (unsigned)(byte | 0x20) - 'a' < 26;
}

static inline bool is_reserved(unsigned char byte, bool starts_kind)
{
    if (starts_kind && (byte == '#' || byte == '?' || byte == '!')) return true;
    return byte <= ' ' || byte == 0x7f || byte == '/' || byte == ':' || byte == '%' || byte == '\'';
}

static bool reads_as_id(struct slice text, uint64_t *id)
{
    return decimal_parse(text, id) && text.data[0] != '0' && *id <= INT64_MAX;
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9') return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* These three return what is wrong, or NULL. */
static const char *parse_string(struct buffer *out, struct slice text, bool is_kind)
{
    if (!text.size) return is_kind ? "a kind is empty" : "an identifier is empty";
    char *start = buffer_reserve(out, text.size + 1), *to = start;
    if (!to) return NULL;
    unsigned bits = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (is_letter(byte)) {
            *to++ = (char)byte;
            continue;
        }
        if (byte == '%') {
            if (text.size - i < 3 ||
                (hex_digit(text.data[i + 1]) | hex_digit(text.data[i + 2])) < 0)
                return "two hex digits must follow each %; write % itself as %25";
            byte = (unsigned char)(hex_digit(text.data[i + 1]) * 16 + hex_digit(text.data[i + 2]));
            i += 2;
        } else if (is_reserved(byte, is_kind && i == 0)) {
            return "percent-encode spaces, control bytes, : and ', and a kind's leading # ? or !";
        }
        to = escape_write(to, byte);
        bits |= byte;
    }
    if (bits >= 0x80 && !utf8_valid((struct slice){start, (size_t)(to - start)}))
        return "kinds and names must be UTF-8";
    *to++ = 0;
    buffer_end_at(out, to);
    return NULL;
}

static const char *parse_identifier(struct buffer *out, struct slice text)
{
    uint64_t id;
    if (reads_as_id(text, &id)) {
        append_id(out, id);
        return NULL;
    }
    if (text.size >= 2 && text.data[0] == '\'' && text.data[text.size - 1] == '\'')
        text = (struct slice){text.data + 1, text.size - 2};
    buffer_append_byte(out, TAG_NAME);
    return parse_string(out, text, false);
}

static const char *parse_element(struct buffer *out, struct slice text, bool incomplete)
{
    struct slice kind;
    if (!take_until(&text, ':', &kind) && !incomplete)
        return "each element of a path is Kind:identifier, as in Person:13/Pet:Ernie";
    const char *fault = parse_string(out, kind, true);
    return fault ? fault : parse_identifier(out, incomplete ? SLICE("1") : text);
}

static enum status parse_path(struct buffer *out, struct slice path, bool incomplete,
                              struct error *error)
{
    struct slice quoted = slice_head(path, QUOTED_SIZE_MAX);
    if (path.size > ADDRESS_SIZE_MAX)
        return refuse(error, ERROR_TOO_LARGE, "the key /%.*s... has %zu bytes; the limit is %d",
                      SLICE_PRINTF(quoted), path.size, ADDRESS_SIZE_MAX);
    bool more = true;
    for (size_t count = 0; more; count++) {
        if (count == KEY_ELEMENTS_MAX)
            return refuse(error, ERROR_TOO_LARGE, "the key /%.*s... has more than %d elements",
                          SLICE_PRINTF(quoted), KEY_ELEMENTS_MAX);
        struct slice element;
        more = take_until(&path, '/', &element);
        const char *fault = parse_element(out, element, incomplete && !more);
        if (fault) return refuse(error, ERROR_BAD_KEY, "in /%.*s, %s", SLICE_PRINTF(quoted), fault);
    }
    return out->failed ? STATUS_NO_MEMORY : STATUS_OK;
}

enum status key_parse(struct buffer *out, struct slice path, struct error *error)
{
    return parse_path(out, path, false, error);
}

enum status key_parse_relative(struct buffer *out, struct slice text, struct error *error)
{
    if (slice_starts_with(text, SLICE("/"))) return key_parse(out, slice_skip(text, 1), error);
    return refuse(error, ERROR_BAD_KEY,
                  "the key \"%.*s\" must start with a slash, as in /Person:13",
                  SLICE_PRINTF(slice_head(text, QUOTED_SIZE_MAX)));
}

bool key_is_incomplete(struct slice path)
{
    while (path.size && path.data[path.size - 1] != '/')
        if (path.data[--path.size] == ':') return false;
    return true;
}

enum status key_parse_incomplete(struct buffer *out, struct slice path, struct error *error)
{
    assert(key_is_incomplete(path));
    return parse_path(out, path, true, error);
}

static inline char *write_string(char *to, struct slice escaped, bool is_kind, bool in_json)
{
    for (bool first = true; escaped.size; first = false) {
        unsigned char byte = escape_next(&escaped);
        if (is_letter(byte)) {
            *to++ = (char)byte;
            continue;
        }
        if (is_reserved(byte, is_kind && first)) {
            *to++ = '%';
            *to++ = "0123456789ABCDEF"[byte >> 4];
            *to++ = "0123456789ABCDEF"[byte & 15];
            continue;
        }
        if (in_json && (byte == '"' || byte == '\\')) *to++ = '\\';
        *to++ = (char)byte;
    }
    return to;
}

static inline char *write_text(char *to, struct slice key, bool in_json)
{
    for (struct key_element element; key.size && take_element(&key, &element);) {
        *to++ = '/';
        to = write_string(to, element.kind, true, in_json);
        *to++ = ':';
        if (element.id) {
            to = decimal_write(to, element.id);
            continue;
        }
        bool quoted = reads_as_id(element.name, &element.id);
        if (quoted) *to++ = '\'';
        to = write_string(to, element.name, false, in_json);
        if (quoted) *to++ = '\'';
    }
    return to;
}

void key_write_text(struct buffer *out, struct slice key)
{
    char *to = buffer_reserve(out, key_json_size_max(key));
    if (to) buffer_end_at(out, write_text(to, key, false));
}

char *key_copy_json(char *to, struct slice key)
{
    *to = '"';
    to = write_text(to + 1, key, true);
    *to = '"';
    return to + 1;
}

void key_write_json(struct buffer *out, struct slice key)
{
    char *to = buffer_reserve(out, key_json_size_max(key));
    if (to) buffer_end_at(out, key_copy_json(to, key));
}

struct key_quote key_quote(struct slice key)
{
    struct key_quote quote = {0};
    struct buffer text = {0};
    key_write_text(&text, key);
    if (!text.data) return quote;
    struct slice head = slice_head(buffer_slice(&text), sizeof quote.text - sizeof "...");
    char *end = slice_copy(quote.text, head);
    if (head.size < text.size) slice_copy(end, SLICE("..."));
    buffer_free(&text);
    return quote;
}

/* The short form. */

void key_shorten(struct buffer *out, struct slice kind, struct slice key)
{
    char *to = buffer_reserve(out, 2 * key.size + 1);
    if (!to) return;
    for (struct key_element element; key_next(&key, &element);) {
        int order = slice_compare(element.kind, kind);
        const char *kept = element.kind.data + (order ? 0 : kind.size + 1);
        if (order) *to++ = order < 0 ? TAG_LESSER_KIND : TAG_GREATER_KIND;
        to = slice_copy(to, (struct slice){kept, (size_t)(key.data - kept)});
    }
    *to++ = 0;
    buffer_end_at(out, to);
}

/* Moves past an element of a short key, leaving `kind` empty if it is the index's own. */
static inline bool take_short(struct slice *rest, struct key_element *element)
{
    element->kind = (struct slice){0};
    if (rest->data[0] != TAG_LESSER_KIND && rest->data[0] != TAG_GREATER_KIND)
        return take_identifier(rest, element);
    *rest = slice_skip(*rest, 1);
    return key_next(rest, element);
}

void key_expand(struct buffer *out, struct slice kind, struct slice short_key)
{
    while (short_key.size && short_key.data[0]) {
        const char *start = short_key.data;
        struct key_element element;
        char *to = buffer_reserve(out, kind.size + 1 + short_key.size);
        if (!to || !take_short(&short_key, &element)) return;
        if (element.kind.size) {
            start = element.kind.data;
        } else {
            to = slice_copy(to, kind);
            *to++ = 0;
        }
        buffer_end_at(out, slice_copy(to, (struct slice){start, (size_t)(short_key.data - start)}));
    }
}

size_t key_short_size(struct slice bytes)
{
    struct slice rest = bytes;
    struct key_element element;
    while (rest.size && take_short(&rest, &element))
        if (rest.size && !rest.data[0]) return bytes.size - rest.size + 1;
    return 0;
}

size_t key_terminated_size(struct slice bytes, bool inverted)
{
    const char end = (char)(inverted ? 0xff : 0);
    struct slice rest = bytes, skipped;
    while (take_until(&rest, end, &skipped)) {
        if (!skipped.size) return bytes.size - rest.size > 1 ? bytes.size - rest.size : 0;
        unsigned tag = rest.size ? (unsigned char)(rest.data[0] ^ end) : 0;
        if (tag == TAG_NAME)
            take_until(&rest, end, &skipped);
        else if (tag > TAG_ID && tag < TAG_NAME && tag - TAG_ID < rest.size)
            rest = slice_skip(rest, 1 + tag - TAG_ID);
        else
            break;
    }
    return 0;
}
