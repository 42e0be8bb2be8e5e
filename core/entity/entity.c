#include "core/entity/entity.h"

#include "core/base/memory.h"

/* The struct's padding is put to use. */
static size_t size_of(size_t key_size, size_t json_size)
{
    size_t size = offsetof(struct entity, bytes) + key_size + json_size;
    return size < sizeof(struct entity) ? sizeof(struct entity) : size;
}

struct entity *entity_new(struct slice key, struct slice json, uint32_t flags, uint32_t expires)
{
    struct entity *entity = memory_alloc(size_of(key.size, json.size));
    if (!entity) return NULL;
    *entity = (struct entity){.references = 1,
                              .flags = flags,
                              .expires = expires,
                              .json_size = (uint32_t)json.size,
                              .key_size = (uint16_t)key.size};
    slice_copy(slice_copy(entity->bytes, key), json);
    return entity;
}

struct entity *entity_retain(const struct entity *entity)
{
    struct entity *retained = (struct entity *)entity;
    atomic_fetch_add_explicit(&retained->references, 1, memory_order_relaxed);
    return retained;
}

void entity_release(struct entity *entity, struct commons *commons)
{
    if (!entity || atomic_fetch_sub_explicit(&entity->references, 1, memory_order_acq_rel) > 1)
        return;
    if (entity->version) commons_pin(commons, -(ptrdiff_t)entity_memory(entity));
    memory_free_sized(entity, size_of(entity->key_size, entity->json_size));
}

size_t entity_memory(const struct entity *entity)
{
    return memory_footprint(size_of(entity->key_size, entity->json_size));
}
