/* Finds the entities of several rows of an index, overlapping their cache misses with each other
 * and with the caller's work: add each short key, call fetch_load, then take the entities.
 *
 * Locking: the namespace's lock or pin, which also lends the entities. */
#pragma once

#include "core/entity/namespace.h"

enum { FETCH_COUNT_MAX = 32 };

struct fetch {
    const struct namespace *namespace;
    struct slice kind;
    struct buffer *keys;
    size_t count, hashed;
    size_t starts[FETCH_COUNT_MAX + 1];
    uint64_t hashes[FETCH_COUNT_MAX];
};

/* `kind` is the index's. `keys` is working memory, lent for as long as the fetch is used. */
void fetch_begin(struct fetch *fetch, const struct namespace *namespace, struct slice kind,
                 struct buffer *keys);
void fetch_add(struct fetch *fetch, struct slice short_key);
/* False if it has run out of memory. */
bool fetch_load(struct fetch *fetch);
/* In the order of adding. NULL if it is absent. */
const struct entity *fetch_entity(const struct fetch *fetch, size_t number);

/* All of that at once. False when out of memory. */
bool fetch_all(const struct namespace *namespace, struct caller *caller, struct slice kind,
               const struct slice *short_keys, size_t count, const struct entity **entities);
