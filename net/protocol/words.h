/* The words of a command line. Only spaces separate them. */
#pragma once

#include "core/base/slice.h"

static inline struct slice words_trim(struct slice words)
{
    while (words.size && words.data[0] == ' ') words = slice_skip(words, 1);
    return words;
}

/* `words` must not start with a space, and does not afterwards. Empty at the end. */
static inline struct slice words_next(struct slice *words)
{
    size_t size = 0;
    while (size < words->size && words->data[size] != ' ') size++;
    struct slice word = {words->data, size};
    *words = words_trim(slice_skip(*words, size));
    return word;
}

/* The same, and faster for a word of more than a few bytes. */
static inline struct slice words_next_long(struct slice *words)
{
    const char *space = memchr(words->data, ' ', words->size);
    struct slice word = {words->data, space ? (size_t)(space - words->data) : words->size};
    *words = words_trim(slice_skip(*words, word.size));
    return word;
}

/* Removes the last word if it is "noreply". */
static inline bool words_take_noreply(struct slice *words)
{
    const struct slice noreply = SLICE("noreply");
    size_t end = words->size;
    while (end && words->data[end - 1] == ' ') end--;
    if (end < noreply.size) return false;
    size_t start = end - noreply.size;
    if (memcmp(words->data + start, noreply.data, noreply.size) != 0) return false;
    if (start && words->data[start - 1] != ' ') return false;
    words->size = start;
    return true;
}
