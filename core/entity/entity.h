/* One version of one entity, in one allocation. It never changes once it is committed.
 *
 * Ownership: counted references. Its namespace holds one while it is current, and lends it under
 *            its lock; whoever needs it for longer retains it.
 * Locking:   every call is thread-safe. */
#pragma once

#include "core/commons.h"

struct entity {
    uint64_t version; /* 0 until it is committed. From then on its memory counts as pinned. */
    atomic_uint references;
    uint32_t flags;
    uint32_t expires;
    uint32_t json_size;
    uint16_t key_size;
    char bytes[]; /* The key, then the JSON as it was sent. */
};

/* Has one reference. NULL when out of memory. */
struct entity *entity_new(struct slice key, struct slice json, uint32_t flags, uint32_t expires);
/* Returns its argument. */
struct entity *entity_retain(const struct entity *entity);
/* Accepts NULL. */
void entity_release(struct entity *entity, struct commons *commons);
size_t entity_memory(const struct entity *entity);

static inline struct slice entity_key(const struct entity *entity)
{
    return (struct slice){entity->bytes, entity->key_size};
}

static inline struct slice entity_json(const struct entity *entity)
{
    return (struct slice){entity->bytes + entity->key_size, entity->json_size};
}
