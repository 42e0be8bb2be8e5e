/* Restores namespaces from untrusted records. Until replay ends, entities are only in the table, so
 * one that was overwritten many times is parsed and indexed once. */
#include "core/counter/counters.h"
#include "core/entity/key.h"
#include "core/entity/loader.h"
#include "core/entity/records.h"

static enum status malformed(struct caller *caller)
{
    return refuse(&caller->error, ERROR_UNSUPPORTED, "malformed record of a namespace");
}

static bool is_whole(const struct reader *reader)
{
    return !reader->failed && !reader->rest.size;
}

static void raise_to(uint64_t *number, uint64_t least)
{
    if (*number < least) *number = least;
}

/* Versions, ids and namespace ids all stay far below this. */
static uint64_t read_serial(struct reader *reader)
{
    uint64_t number = reader_varint(reader);
    reader->failed |= number >= VERSION_END;
    return number;
}

static uint32_t read_32_bits(struct reader *reader)
{
    uint64_t number = reader_varint(reader);
    reader->failed |= number > UINT32_MAX;
    return (uint32_t)number;
}

static enum status replay_namespace(struct catalog *catalog, struct caller *caller, uint64_t id,
                                    struct namespace *namespace, struct reader *reader)
{
    uint64_t version = read_serial(reader);
    struct slice name = reader_string(reader);
    if (!is_whole(reader) || !address_namespace_valid(name)) return malformed(caller);
    if (!namespace && id > catalog->last_namespace_id) {
        HASH_FIND(hh, catalog->by_name, name.data, name.size, namespace);
        if (namespace) return malformed(caller);
        if (!(namespace = catalog_add(catalog, id, name))) return STATUS_NO_MEMORY;
        namespace->version = version;
    }
    if (namespace) raise_to(&namespace->version, version);
    return STATUS_OK;
}

static enum status replay_drop(struct catalog *catalog, struct caller *caller, uint64_t id,
                               struct namespace *namespace, struct reader *reader)
{
    uint64_t version = read_serial(reader);
    if (!is_whole(reader) || id == DEFAULT_NAMESPACE_ID) return malformed(caller);
    raise_to(&catalog->version_floor, version);
    if (namespace) catalog_remove(catalog, namespace);
    while (catalog_free_dropped(catalog)) continue;
    return STATUS_OK;
}

static enum status replay_catalog(struct catalog *catalog, struct caller *caller, uint64_t last_id,
                                  struct reader *reader)
{
    uint64_t version_floor = read_serial(reader);
    uint64_t id_floor = read_serial(reader);
    if (!is_whole(reader)) return malformed(caller);
    raise_to(&catalog->last_namespace_id, last_id);
    raise_to(&catalog->version_floor, version_floor);
    raise_to(&catalog->id_floor, id_floor);
    return STATUS_OK;
}

/* Takes over `entity`, which is NULL for a deletion. */
static bool put(struct namespace *namespace, struct slice key, struct entity *entity)
{
    uint64_t hash = namespace_hash(namespace, key);
    void **found = table_find(&namespace->entities, hash, key);
    struct entity *old = found ? *found : NULL;
    if (old && entity) *found = entity;
    if (old && !entity) table_remove(&namespace->entities, hash, old);
    bool stored = old || !entity || table_insert(&namespace->entities, hash, entity);
    entity_release(stored ? old : entity, namespace->commons);
    return stored;
}

static enum status replay_entity(struct namespace *namespace, struct caller *caller,
                                 struct reader *reader)
{
    struct slice key = reader_string(reader);
    uint64_t version = read_serial(reader);
    uint32_t flags = version ? read_32_bits(reader) : 0;
    uint32_t expires = version ? read_32_bits(reader) : 0;
    struct slice json = version ? reader_bytes(reader, read_32_bits(reader)) : (struct slice){0};
    if (reader->failed || key_check(key, &caller->error) != STATUS_OK) return malformed(caller);

    struct entity *entity = NULL;
    if (version) {
        if (!(entity = entity_new(key, json, flags, expires))) return STATUS_NO_MEMORY;
        entity->version = version;
        commons_pin(namespace->commons, (ptrdiff_t)entity_memory(entity));
        raise_to(&namespace->version, version);
    }
    return put(namespace, key, entity) ? STATUS_OK : STATUS_NO_MEMORY;
}

static enum status replay_commit(struct namespace *namespace, struct caller *caller,
                                 struct reader *reader)
{
    for (uint64_t count = reader_varint(reader); count; count--) {
        enum status status = replay_entity(namespace, caller, reader);
        if (status != STATUS_OK) return status;
    }
    if (reader->failed) return malformed(caller);
    return reader->rest.size ? counters_replay(namespace->counters, caller, reader->rest)
                             : STATUS_OK;
}

static enum status replay_ids(struct namespace *namespace, struct caller *caller,
                              struct reader *reader)
{
    struct slice name = reader_string(reader);
    uint64_t last_id = read_serial(reader);
    if (!is_whole(reader) || !key_kind_valid(name)) return malformed(caller);
    struct kind *kind = kind_obtain(namespace, name);
    if (!kind) return STATUS_NO_MEMORY;
    raise_to(&kind->last_id, last_id);
    kind->has_reserved = true;
    return STATUS_OK;
}

static enum status replay_schema(struct namespace *namespace, struct caller *caller,
                                 struct reader *reader)
{
    struct schema_change change;
    struct buffer columns = {0};
    record_read_schema(reader, &change, &columns);
    enum status status =
        is_whole(reader) ? schema_check(&change, &caller->error) : malformed(caller);
    struct schema_draft draft = {.change = &change};
    if (columns.failed) {
        status = STATUS_NO_MEMORY;
    } else if (status == STATUS_OK &&
               !(schema_begin(namespace, &draft) && schema_finish(namespace, &draft))) {
        schema_abandon(namespace, &draft);
        status = STATUS_NO_MEMORY;
    }
    buffer_free(&columns);
    return status;
}

enum status catalog_replay(struct catalog *catalog, struct caller *caller, struct slice record)
{
    unsigned type = record.size ? (unsigned char)record.data[0] : 0;
    struct reader reader = {.rest = slice_skip(record, record.size > 0)};
    uint64_t id = read_serial(&reader);
    if (reader.failed || type < RECORD_NAMESPACE || type > RECORD_CATALOG) return malformed(caller);
    struct namespace *namespace;
    HASH_FIND(by_id, catalog->by_id, &id, sizeof id, namespace);

    if (type == RECORD_CATALOG) return replay_catalog(catalog, caller, id, &reader);
    if (type == RECORD_NAMESPACE) return replay_namespace(catalog, caller, id, namespace, &reader);
    if (type == RECORD_NAMESPACE_DROP) return replay_drop(catalog, caller, id, namespace, &reader);
    if (!namespace) return STATUS_OK;
    if (type == RECORD_COMMIT) return replay_commit(namespace, caller, &reader);
    if (type == RECORD_COUNTER) return counters_replay(namespace->counters, caller, reader.rest);
    if (type == RECORD_IDS) return replay_ids(namespace, caller, &reader);
    return replay_schema(namespace, caller, &reader);
}

static void skip_numbers(struct catalog *catalog)
{
    catalog->version_floor += VERSIONS_SKIPPED;
    catalog->id_floor += IDS_SKIPPED;
    for (struct namespace *each = catalog->by_name; each; each = each->hh.next) {
        each->version += VERSIONS_SKIPPED;
        raise_to(&catalog->version_floor, each->version);
        for (struct kind *kind = each->kinds; kind; kind = kind->hh.next) {
            kind->last_id += IDS_SKIPPED;
            kind->has_reserved = true;
        }
    }
}

enum status catalog_replay_end(struct catalog *catalog, struct caller *caller, bool skip_ahead)
{
    for (struct namespace *each = catalog->by_name; each; each = each->hh.next) {
        enum status status = loader_run(each, caller);
        namespace_publish(each);
        if (status != STATUS_OK) return status;
    }
    if (skip_ahead) skip_numbers(catalog);
    return STATUS_OK;
}
