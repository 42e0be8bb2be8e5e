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

static inline struct slice text_skip_byte_order_mark(struct slice text)
{
    const struct slice mark = SLICE("\xef\xbb\xbf");
    while (slice_starts_with(text, mark)) text = slice_skip(text, mark.size);
    return text;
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

static inline struct slice text_take_digits(struct slice *text)
{
    struct slice digits = {text->data, 0};
    while (digits.size < text->size && text_is_digit(text->data[digits.size])) digits.size++;
    *text = slice_skip(*text, digits.size);
    return digits;
}

static inline bool text_contains(struct slice text, char byte)
{
    return text.size && memchr(text.data, byte, text.size);
}

/* Ignores ASCII case. */
static inline bool text_is(struct slice text, const char *word)
{
    return text.size == strlen(word) && (!text.size || !strncasecmp(text.data, word, text.size));
}

/* Whether `text` is one of the space-separated `words`, ignoring ASCII case. */
static inline bool text_is_among(struct slice text, const char *words)
{
    for (struct slice rest = slice_from_string(words); rest.size;) {
        struct slice word = text_take_word(&rest);
        if (word.size == text.size && !strncasecmp(word.data, text.data, word.size)) return true;
    }
    return false;
}
