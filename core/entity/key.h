/* Entity keys. Outside this module a key is bytes whose order is the order of keys:
 *
 *     key     = element...                   root first, so a parent is a prefix of its children
 *     element = kind id | kind name
 *     kind    = escaped bytes, 00            see core/entity/escape.h
 *     id      = 01 + n, then n bytes         big-endian, n from 1 to 8
 *     name    = 0a, escaped bytes, 00
 *
 * An index row holds a key in a short form, which leaves out the index's own kind, sorts the same
 * way, and ends in 00 so that none is a prefix of another.
 *
 * No element starts with 00 or ff in either form. So a key's subtree is [key, key + ff), and a
 * short key's is [short key, the same with its final 00 made ff).
 *
 * Errors: what appends to a buffer leaves running out of memory to its `failed`. Keys that calls
 *         take must be well formed, unless the call says otherwise. */
#pragma once

#include "core/base/buffer.h"
#include "core/status.h"

enum { KEY_ELEMENTS_MAX = 100 };

struct key_element {
    struct slice
        kind; /* Escaped, without the 00. This is the form in which all calls take kinds. */
    struct slice name; /* The same. Empty if it has an id. */
    uint64_t id;
};

/* Appends the key that `path` names: "Person:13/Pet:Ernie", without a leading slash. Refuses with
 * ERROR_BAD_KEY or ERROR_TOO_LARGE, or ends in STATUS_NO_MEMORY. */
enum status key_parse(struct buffer *out, struct slice path, struct error *error);
/* The same for a key as JSON and GQL hold it, with its leading slash. */
enum status key_parse_relative(struct buffer *out, struct slice text, struct error *error);
/* The same for a path that ends in a kind, which it gives the id 1. */
enum status key_parse_incomplete(struct buffer *out, struct slice path, struct error *error);
bool key_is_incomplete(struct slice path);

/* Build a key element by element, from plain kinds and names, then ask key_check. */
void key_append_id(struct buffer *out, struct slice kind, uint64_t id);
void key_append_name(struct buffer *out, struct slice kind, struct slice name);
/* The same with a kind as struct key_element holds it. */
void key_append_escaped_id(struct buffer *out, struct slice kind, uint64_t id);
/* Whether untrusted bytes are a key within the limits. */
enum status key_check(struct slice key, struct error *error);
bool key_kind_valid(struct slice kind);

/* Appends the canonical text, "/Person:13". */
void key_write_text(struct buffer *out, struct slice key);
/* The same as a JSON string. */
void key_write_json(struct buffer *out, struct slice key);
/* The same into the room that key_json_size_max asks for. Returns the end. */
char *key_copy_json(char *to, struct slice key);

/* No byte takes more than three of text, be it percent-encoded or part of an id. */
static inline size_t key_json_size_max(struct slice key)
{
    return 3 * key.size + 2;
}

/* For a message: the start of the text, terminated. */
struct key_quote {
    char text[200];
};
struct key_quote key_quote(struct slice key);

/* Moves past the first element of `*rest`. False at the end, or if it is malformed. */
bool key_next(struct slice *rest, struct key_element *element);
struct key_element key_last(struct slice key);
/* Empty for a root. */
struct slice key_parent(struct slice key);

/* Appends the short form for an index of `kind`, which is empty for the index of all kinds. */
void key_shorten(struct buffer *out, struct slice kind, struct slice key);
/* Appends the key that a short one stands for. */
void key_expand(struct buffer *out, struct slice kind, struct slice short_key);
/* The size of the short key that untrusted `bytes` start with, or 0. */
size_t key_short_size(struct slice bytes);
/* The same for a whole key and a 00 after it, as a value holds them. */
size_t key_terminated_size(struct slice bytes, bool inverted);
