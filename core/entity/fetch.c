#include "core/entity/fetch.h"

#include <assert.h>

#include "core/entity/key.h"
#include "core/entity/state.h"

void fetch_begin(struct fetch *fetch, const struct namespace *namespace, struct slice kind,
                 struct buffer *keys)
{
    fetch->namespace = namespace;
    fetch->kind = kind;
    fetch->keys = keys;
    fetch->count = fetch->hashed = fetch->starts[0] = 0;
    buffer_clear(keys);
}

static struct slice key_at(const struct fetch *fetch, size_t number)
{
    size_t start = fetch->starts[number];
    return (struct slice){fetch->keys->data + start, fetch->starts[number + 1] - start};
}

/* For all keys so far. */
static void load_buckets(struct fetch *fetch)
{
    for (; fetch->hashed < fetch->count; fetch->hashed++) {
        uint64_t hash = namespace_hash(fetch->namespace, key_at(fetch, fetch->hashed));
        table_prefetch_bucket(&fetch->namespace->entities, hash);
        fetch->hashes[fetch->hashed] = hash;
    }
}

/* Hashing lags by one key: reading bytes that were just written in other sizes stalls. */
void fetch_add(struct fetch *fetch, struct slice short_key)
{
    assert(fetch->count < FETCH_COUNT_MAX);
    if (!fetch->keys->failed) load_buckets(fetch);
    key_expand(fetch->keys, fetch->kind, short_key);
    fetch->starts[++fetch->count] = fetch->keys->size;
}

bool fetch_load(struct fetch *fetch)
{
    if (fetch->keys->failed) return false;
    load_buckets(fetch);
    for (size_t i = 0; i < fetch->count; i++)
        table_prefetch_entry(&fetch->namespace->entities, fetch->hashes[i]);
    return true;
}

const struct entity *fetch_entity(const struct fetch *fetch, size_t number)
{
    void **found =
        table_find(&fetch->namespace->entities, fetch->hashes[number], key_at(fetch, number));
    return found ? *found : NULL;
}

bool fetch_all(const struct namespace *namespace, struct caller *caller, struct slice kind,
               const struct slice *short_keys, size_t count, const struct entity **entities)
{
    struct fetch fetch;
    fetch_begin(&fetch, namespace, kind, &caller->visitor->fetched_keys);
    for (size_t i = 0; i < count; i++) fetch_add(&fetch, short_keys[i]);
    if (!fetch_load(&fetch)) return false;
    for (size_t i = 0; i < count; i++) entities[i] = fetch_entity(&fetch, i);
    return true;
}
