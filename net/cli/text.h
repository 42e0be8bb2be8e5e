/* Reading typed text, a word at a time. */
#pragma once

#include <strings.h>

#include "core/base/slice.h"

static inline bool text_is_space(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static inline bool text_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline struct slice text_skip_spaces(struct slice text)
{
    while (text.size && text_is_space(text.data[0])) text = slice_skip(text, 1);
    return text;
}

static inline struct slice text_trim(struct slice text)
{
    while (text.size && text_is_space(text.data[text.size - 1])) text.size--;
    return text_skip_spaces(text);
}

/* Removes the first word, and the spaces around it. Empty when there is none. */
static inline struct slice text_take_word(struct slice *text)
{
    struct slice rest = text_skip_spaces(*text);
    size_t size = 0;
    while (size < rest.size && !text_is_space(rest.data[size])) size++;
    *text = text_skip_spaces(slice_skip(rest, size));
    return slice_head(rest, size);
}

/* Removes the first byte if it is one of `bytes` and returns it; otherwise returns 0. */
static inline char text_take_any(struct slice *text, const char *bytes)
{
    for (; text->size && *bytes; bytes++) {
        if (text->data[0] != *bytes) continue;
        *text = slice_skip(*text, 1);
        return *bytes;
    }
    return 0;
}

static inline bool text_take(struct slice *text, struct slice start)
{
    bool found = slice_starts_with(*text, start);
    if (found) *text = slice_skip(*text, start.size);
    return found;
}

static inline struct slice text_skip_byte_order_mark(struct slice text)
{
    while (text_take(&text, SLICE("\ufeff"))) continue;
    return text;
}

static inline struct slice text_take_digits(struct slice *text)
{
    struct slice digits = {text->data, 0};
    while (digits.size < text->size && text_is_digit(text->data[digits.size])) digits.size++;
    *text = slice_skip(*text, digits.size);
    return digits;
}

/* How many leading bytes are ASCII that a terminal shows as it is, one column each. */
static inline size_t text_printable_size(struct slice text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] >= ' ' && text.data[size] <= '~') size++;
    return size;
}

static inline bool text_contains(struct slice text, char byte)
{
    return text.size && memchr(text.data, byte, text.size);
}

/* Equal but for ASCII case. */
static inline bool text_alike(struct slice a, struct slice b)
{
    return a.size == b.size && (!a.size || !strncasecmp(a.data, b.data, a.size));
}

static inline bool text_is(struct slice text, const char *word)
{
    return text_alike(text, slice_from_string(word));
}

/* Whether `text` is one of the space-separated `words`, ignoring ASCII case. */
static inline bool text_is_among(struct slice text, const char *words)
{
    for (struct slice rest = slice_from_string(words); rest.size;)
        if (text_alike(text_take_word(&rest), text)) return true;
    return false;
}
