/* Bytes with ${placeholders}, compiled once so that a request costs only a few copies.
 *
 *   ${id}  ${digits WIDTH}  ${group SIZE}    the current key's number: plain, padded, divided
 *   ${random LOW HIGH}  ${letters COUNT}     new each time
 *   ${next}  ${first}                        make another of the request's keys the current one
 *   ${value}  ${size}                        the request's payload
 *   ${version}  ${balance}                   from an earlier reply on the current key
 *   ${packed_id}  ${packed_random LOW HIGH}  ${packed_size}    the same in MessagePack
 *
 * Ownership: a template copies its source.
 * Errors:    a bad template ends the program. */
#pragma once

#include "core/base/buffer.h"

/* A further placeholder, which stands for another template. */
struct template_macro {
    const char *name; /* NULL ends a list. */
    struct slice source;
};

struct template_input {
    uint64_t *random;
    const uint64_t *ids, *versions, *balances; /* One for each key. */
    struct slice value;
};

struct pattern {
    struct buffer text;  /* All the literal bytes. */
    struct buffer steps; /* An array. */
    size_t fields_size_max;
    unsigned values; /* How often the payload appears. */
    unsigned keys;
};

void template_compile(struct pattern *pattern, struct slice source,
                      const struct template_macro *macros);
void template_free(struct pattern *pattern);
void template_render(const struct pattern *pattern, const struct template_input *input,
                     struct buffer *output);
