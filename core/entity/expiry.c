/* Times to live. What has expired is deleted by an ordinary commit, before any query can see it.
 * A lookup does not wait for that: it checks the entity that it finds. */
#include <endian.h>

#include "core/entity/changeset.h"
#include "core/entity/rules.h"

enum { SLICE_ENTITIES = 128, SLICE_BYTES = 64 << 10 };

void expiry_append_row(struct buffer *out, const struct entity *entity)
{
    uint32_t time = htobe32(entity->expires);
    buffer_append(out, (struct slice){(const char *)&time, sizeof time});
    buffer_append(out, entity_key(entity));
}

static uint32_t time_of(struct slice row)
{
    uint32_t time = EXPIRES_NEVER;
    if (row.size) memcpy(&time, row.data, sizeof time);
    return be32toh(time);
}

void expiry_find_next(struct namespace *namespace)
{
    struct skiplist_cursor first = skiplist_seek_rank(namespace->expiries->rows, 0);
    atomic_store_explicit(&namespace->next_expiry, time_of(skiplist_row(&first)),
                          memory_order_relaxed);
}

uint32_t expiry_now(const struct namespace *namespace, const struct caller *caller)
{
    uint32_t clock = atomic_load(&namespace->clock);
    return clock > caller->now ? clock : caller->now;
}

bool expiry_is_due(const struct namespace *namespace, const struct caller *caller)
{
    return has_expired(atomic_load_explicit(&namespace->next_expiry, memory_order_relaxed),
                       expiry_now(namespace, caller));
}

bool expiry_has_taken(struct namespace *namespace, struct caller *caller,
                      const struct entity *entity)
{
    if (!expiry_is_due(namespace, caller)) return false;
    uint32_t now = expiry_now(namespace, caller);
    while (!has_expired(entity->expires, now)) {
        struct slice parent = rules_owner(namespace, entity_key(entity), false);
        if (!parent.size || !(entity = namespace_stored(namespace, parent))) return false;
    }
    uint32_t clock = atomic_load(&namespace->clock);
    while (clock < now && !atomic_compare_exchange_weak(&namespace->clock, &clock, now)) continue;
    caller_depend(caller, commons_record_clock(namespace->commons, now));
    return true;
}

enum status expiry_run(struct namespace *namespace, struct caller *caller)
{
    if (!expiry_is_due(namespace, caller)) return STATUS_OK;
    uint32_t now = expiry_now(namespace, caller);
    struct changeset *changeset = changeset_begin(namespace, caller);
    struct skiplist_cursor cursor = skiplist_seek_rank(namespace->expiries->rows, 0);
    for (size_t count = 0, bytes = 0; count < SLICE_ENTITIES && bytes < SLICE_BYTES; count++) {
        struct slice row = skiplist_row(&cursor);
        if (!has_expired(time_of(row), now)) break;
        struct slice key = slice_skip(row, sizeof now);
        bytes += namespace_stored(namespace, key)->json_size;
        changeset_add(changeset, (struct edit){.key = key});
        skiplist_next(&cursor);
    }
    enum status status = changeset_commit(changeset, NULL, true);
    return status == STATUS_OK && expiry_is_due(namespace, caller) ? STATUS_AGAIN : status;
}
