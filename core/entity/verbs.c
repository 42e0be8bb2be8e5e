/* Lone operations on entities. */
#include "core/entity/commit.h"
#include "core/entity/key.h"
#include "core/entity/state.h"

enum { PREFETCH_COUNT_MAX = 32 };

/* A commit of at most one write. */
struct lone_commit {
    struct commit commit;
    const struct operation *operation;
    struct slice key;
    struct write write;
    uint32_t expires_before;
};

static void show(struct receiver *receiver, const struct entity *entity, uint32_t expires_before)
{
    struct view view = {.value = entity_json(entity),
                        .cas = entity->version,
                        .flags = entity->flags,
                        .expires = entity->expires,
                        .expires_before = expires_before};
    receiver->receive(receiver, &view);
}

static enum status run_get(struct namespace *namespace, struct caller *caller, struct slice key,
                           struct receiver *receiver)
{
    enum status status = namespace_lock_for_lookup(namespace, caller);
    if (status != STATUS_OK) return status;
    const struct entity *entity = namespace_lookup(namespace, caller, key);
    if (entity) show(receiver, entity, entity->expires);
    namespace_unlock(namespace, caller);
    return entity ? STATUS_OK : STATUS_NOT_FOUND;
}

static enum status validate_write(struct commit *commit, struct namespace *namespace,
                                  struct caller *caller)
{
    struct lone_commit *lone = (struct lone_commit *)commit;
    const struct entity *entity = namespace_lookup(namespace, caller, lone->key);
    lone->expires_before = entity ? entity->expires : EXPIRES_NEVER;
    return operation_check(lone->operation, entity, entity ? entity->version : 0);
}

/* An entity never changes, so a new time to live takes a copy. */
static enum status validate_touch(struct commit *commit, struct namespace *namespace,
                                  struct caller *caller)
{
    struct lone_commit *lone = (struct lone_commit *)commit;
    const struct entity *entity = namespace_lookup(namespace, caller, lone->key);
    if (!entity) return STATUS_NOT_FOUND;
    uint32_t expires = lone->operation->expires;
    lone->expires_before = entity->expires;
    lone->write.keeps_version = true;
    commit->write_count = expires != entity->expires;
    lone->write.entity = commit->write_count
                             ? entity_new(lone->key, entity_json(entity), entity->flags, expires)
                             : entity_retain(entity);
    return lone->write.entity ? STATUS_OK : STATUS_NO_MEMORY;
}

static enum status run_write(struct namespace *namespace, struct caller *caller, struct slice key,
                             const struct operation *operation, struct receiver *receiver)
{
    struct lone_commit lone = {
        .commit = {.writes = &lone.write,
                   .write_count = 1,
                   .validate = operation->verb == VERB_GET ? validate_touch : validate_write},
        .operation = operation,
        .key = key,
        .write = {.key = key}};
    enum status status = STATUS_OK;
    if (operation->verb == VERB_STORE)
        status = write_prepare(&lone.write, caller, key, operation->value, operation->flags,
                               operation->expires);
    if (status == STATUS_OK) status = commit_run(&lone.commit, namespace, caller);
    if (status == STATUS_OK && lone.write.entity)
        show(receiver, lone.write.entity, lone.expires_before);
    write_free(&lone.write, caller);
    return status;
}

enum status entities_check_operation(const struct operation *operation, struct error *error)
{
    if (operation->verb == VERB_ADD_TO)
        return refuse(error, ERROR_UNSUPPORTED,
                      "an entity is no number; incr takes a counter (@@/#views), or a path that "
                      "ends in a kind (@@/Person) to reserve ids");
    if (operation->verb == VERB_STORE &&
        (operation->mode == MODE_APPEND || operation->mode == MODE_PREPEND))
        return refuse(error, ERROR_UNSUPPORTED,
                      "append and prepend would break an entity's JSON; use gets and cas");
    if (operation->options &
        (OPTION_NEW_CAS | OPTION_CREATE | OPTION_RECACHE | OPTION_INVALIDATE | OPTION_KEEP_KEY))
        return refuse(error, ERROR_UNSUPPORTED,
                      "the meta flags E, I, N, R and x are for cache items, not entities");
    return STATUS_OK;
}

enum status entities_run(struct namespace *namespace, struct caller *caller,
                         const struct operation *operation, struct receiver *receiver)
{
    if (operation->verb == VERB_ADD_TO && key_is_incomplete(operation->address.name))
        return ids_reserve(namespace, caller, operation, receiver);
    struct buffer *key = &caller->visitor->key;
    buffer_clear(key);
    enum status status = key_parse(key, operation->address.name, &caller->error);
    if (status == STATUS_OK) status = entities_check_operation(operation, &caller->error);
    if (status != STATUS_OK) return status;
    if (operation->verb == VERB_GET && !(operation->options & OPTION_EXPIRES))
        return run_get(namespace, caller, buffer_slice(key), receiver);
    return run_write(namespace, caller, buffer_slice(key), operation, receiver);
}

static void prefetch_hashes(struct namespace *namespace, struct caller *caller,
                            const uint64_t *hashes, size_t count)
{
    /* A hint is not worth waiting for a writer. */
    if (!namespace || !biased_lock_try_read(&namespace->lock, caller->visitor->seat)) return;
    for (size_t i = 0; i < count; i++) table_prefetch_bucket(&namespace->entities, hashes[i]);
    for (size_t i = 0; i < count; i++) table_prefetch_entry(&namespace->entities, hashes[i]);
    namespace_unlock(namespace, caller);
}

void entities_prefetch(struct caller *caller, const struct address *const *addresses, size_t count)
{
    struct buffer *key = &caller->visitor->key;
    struct namespace *current = NULL;
    uint64_t hashes[PREFETCH_COUNT_MAX];
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        const struct address *address = addresses[i];
        if (address->keyspace != KEYSPACE_ENTITY) continue;
        if (!current || listed == PREFETCH_COUNT_MAX ||
            !slice_equal(current->name, address->namespace)) {
            prefetch_hashes(current, caller, hashes, listed);
            listed = 0;
            if (catalog_find(caller, address->namespace, &current) != STATUS_OK) continue;
        }
        buffer_clear(key);
        if (key_parse(key, address->name, &caller->error) == STATUS_OK)
            hashes[listed++] = namespace_hash(current, buffer_slice(key));
    }
    prefetch_hashes(current, caller, hashes, listed);
}
