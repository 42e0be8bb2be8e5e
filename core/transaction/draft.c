#include "core/transaction/draft.h"

#include "core/base/memory.h"

void draft_clear(struct draft *draft, struct caller *caller)
{
    struct draft_entity *entry = draft->entities;
    HASH_CLEAR(hh, draft->entities);
    for (struct draft_entity *next; entry; entry = next) {
        next = entry->hh.next;
        write_free(&entry->write, caller);
        memory_free(entry);
    }
    struct draft_counter *counter = draft->counters;
    HASH_CLEAR(hh, draft->counters);
    for (struct draft_counter *next; counter; counter = next) {
        next = counter->hh.next;
        memory_free(counter);
    }
    reading_clear(&draft->reading, draft->namespace);
    draft->writes = draft->size = draft->memory = 0;
}

enum status draft_grow(struct draft *draft, struct caller *caller, size_t size, size_t memory)
{
    draft->size += size;
    draft->memory += memory;
    if (draft->writes > DRAFT_WRITES_MAX)
        return refuse(&caller->error, ERROR_TOO_LARGE,
                      "a transaction or batch writes at most %d keys; split it", DRAFT_WRITES_MAX);
    if (HASH_COUNT(draft->entities) + HASH_COUNT(draft->counters) > DRAFT_KEYS_MAX)
        return refuse(&caller->error, ERROR_TOO_LARGE,
                      "a transaction or batch uses at most %d keys; split it", DRAFT_KEYS_MAX);
    if (draft->size > DRAFT_SIZE_MAX)
        return refuse(&caller->error, ERROR_TOO_LARGE,
                      "a transaction or batch holds at most %d MiB of keys and values; split it",
                      DRAFT_SIZE_MAX >> 20);
    return STATUS_OK;
}

enum status draft_entity(struct draft *draft, struct caller *caller, struct slice key,
                         struct draft_entity **found)
{
    HASH_FIND(hh, draft->entities, key.data, key.size, *found);
    if (*found) return STATUS_OK;
    struct draft_entity *entry = memory_alloc(sizeof *entry + key.size);
    if (!entry) return STATUS_NO_MEMORY;
    *entry = (struct draft_entity){.allowed = VERSIONS_ANY};
    slice_copy(entry->key, key);
    HASH_ADD_KEYPTR(hh, draft->entities, entry->key, key.size, entry);
    if (!HASH_ADDED(entry)) {
        memory_free(entry);
        return STATUS_NO_MEMORY;
    }
    *found = entry;
    return draft_grow(draft, caller, key.size, sizeof *entry + key.size);
}

void draft_require(struct draft_entity *entry, struct versions versions)
{
    if (versions.least > entry->allowed.least) entry->allowed.least = versions.least;
    if (versions.most < entry->allowed.most) entry->allowed.most = versions.most;
}

void draft_require_expiry(struct draft_entity *entry, uint32_t expires)
{
    if (entry->timed && entry->expires != expires)
        draft_require(entry, VERSIONS_ONLY(0)); /* Beside its version, that allows none. */
    entry->timed = true;
    entry->expires = expires;
}

static size_t write_size(const struct write *write)
{
    return write->entity ? write->entity->json_size : 0;
}

static size_t write_memory(const struct write *write)
{
    return (write->entity ? entity_memory(write->entity) : 0) +
           (write->fields ? write->fields->memory : 0);
}

enum status draft_write(struct draft *draft, struct caller *caller, struct draft_entity *entry,
                        struct write *write)
{
    draft->size -= write_size(&entry->write);
    draft->memory -= write_memory(&entry->write);
    draft->writes += !entry->written;
    write_free(&entry->write, caller);
    entry->written = true;
    entry->serial = draft->serial++;
    entry->write = write->entity ? *write : (struct write){.key = draft_entity_key(entry)};
    *write = (struct write){0};
    return draft_grow(draft, caller, write_size(&entry->write), write_memory(&entry->write));
}

uint64_t draft_version(const struct draft_entity *entry)
{
    if (entry->write.keeps_version) return entry->allowed.least;
    return (1ULL << 53) - 1 - entry->serial; /* Far above any real one. */
}

enum status draft_lookup(struct draft *draft, struct caller *caller, struct draft_entity *entry,
                         struct entity **entity, uint64_t *version)
{
    *entity = NULL;
    *version = 0;
    if (entry->written) {
        const struct entity *own = entry->write.entity;
        if (!own || has_expired(own->expires, caller->now)) return STATUS_OK;
        *entity = entity_retain(own);
        *version = draft_version(entry);
        return STATUS_OK;
    }
    enum status status = namespace_lock_for_lookup(draft->namespace, caller);
    if (status != STATUS_OK) return status;
    const struct entity *stored =
        namespace_lookup(draft->namespace, caller, draft_entity_key(entry));
    if (stored) {
        *entity = entity_retain(stored);
        *version = stored->version;
    }
    namespace_unlock(draft->namespace, caller);
    draft_require(entry, VERSIONS_ONLY(*version));
    return STATUS_OK;
}

/* Whether the parent's view meets the conditions, which the parent thereby reads. */
static enum status check_in_parent(struct draft *draft, struct caller *caller)
{
    for (struct draft_entity *entry = draft->entities; entry; entry = entry->hh.next) {
        if (versions_are_any(entry->allowed)) continue;
        struct draft_entity *outer;
        struct entity *entity;
        uint64_t version;
        enum status status = draft_entity(draft->parent, caller, draft_entity_key(entry), &outer);
        if (status == STATUS_OK)
            status = draft_lookup(draft->parent, caller, outer, &entity, &version);
        if (status != STATUS_OK) return status;
        entity_release(entity, caller->commons);
        if (!versions_hold(entry->allowed, version)) return STATUS_NOT_STORED;
    }
    return STATUS_OK;
}

enum status draft_merge(struct draft *draft, struct caller *caller)
{
    enum status status = check_in_parent(draft, caller);
    for (struct draft_entity *entry = draft->entities; entry && status == STATUS_OK;
         entry = entry->hh.next) {
        if (!entry->written) continue;
        struct draft_entity *outer;
        status = draft_entity(draft->parent, caller, draft_entity_key(entry), &outer);
        if (status == STATUS_OK) status = draft_write(draft->parent, caller, outer, &entry->write);
    }
    for (struct draft_counter *counter = draft->counters; counter && status == STATUS_OK;
         counter = counter->hh.next)
        status = draft_change_counter(draft->parent, caller, &counter->change);
    return status;
}

struct draft_commit {
    struct commit commit; /* First, so that validate can find the rest. */
    struct draft *draft;
};

static enum status validate(struct commit *commit, struct namespace *namespace,
                            struct caller *caller)
{
    const struct draft *draft = ((struct draft_commit *)commit)->draft;
    if (draft->reading.outdated) return STATUS_EXISTS;
    for (const struct draft_entity *entry = draft->entities; entry; entry = entry->hh.next) {
        if (versions_are_any(entry->allowed)) continue;
        const struct entity *entity = namespace_lookup(namespace, caller, draft_entity_key(entry));
        if (!versions_hold(entry->allowed, entity ? entity->version : 0)) return STATUS_NOT_STORED;
        if (entity && entry->timed && entity->expires != entry->expires) return STATUS_NOT_STORED;
    }
    return STATUS_OK;
}

static enum status commit_arrays(struct draft *draft, struct caller *caller, struct write *writes,
                                 struct counter_change *changes)
{
    struct counter_commit counters = {.changes = changes, .stamp = draft->counters_stamp};
    struct draft_commit running = {{.writes = writes, .validate = validate}, draft};
    for (const struct draft_entity *entry = draft->entities; entry; entry = entry->hh.next)
        if (entry->written) writes[running.commit.write_count++] = entry->write;
    for (const struct draft_counter *counter = draft->counters; counter; counter = counter->hh.next)
        changes[counters.count++] = counter->change;
    if (counters.count || counters.stamp) running.commit.counters = &counters;

    return commit_run(&running.commit, draft->namespace, caller);
}

enum status draft_commit(struct draft *draft, struct caller *caller)
{
    counter_shard_publish(caller); /* The log must keep a client's order. */
    struct write *writes = memory_alloc((draft->writes + 1) * sizeof *writes);
    struct counter_change *changes =
        memory_alloc((HASH_COUNT(draft->counters) + 1) * sizeof *changes);
    enum status status =
        writes && changes ? commit_arrays(draft, caller, writes, changes) : STATUS_NO_MEMORY;
    memory_free(writes);
    memory_free(changes);
    return status;
}
