#include "core/entity/records.h"

/* Stored on disk: never renumber. */
enum schema_flag {
    FLAG_ANCESTOR = 1 << 0,
    FLAG_UNIQUE = 1 << 1,
    FLAG_CASCADES = 1 << 2,
    FLAG_SCATTERED = 1 << 3,
    FLAG_ARRAY = 1 << 4,
    FLAG_NOT_NULL = 1 << 5,
};

static char *write_small(char *to, enum record_type type, uint64_t first, uint64_t second)
{
    *to = (char)type;
    return varint_write(varint_write(to + 1, first), second);
}

struct slice record_namespace(char *to, const struct namespace *namespace)
{
    char *end = write_small(to, RECORD_NAMESPACE, namespace->id, namespace->version);
    end = slice_copy(varint_write(end, namespace->name.size), namespace->name);
    return (struct slice){to, (size_t)(end - to)};
}

struct slice record_namespace_drop(char *to, const struct namespace *namespace)
{
    char *end = write_small(to, RECORD_NAMESPACE_DROP, namespace->id, namespace->version);
    return (struct slice){to, (size_t)(end - to)};
}

struct slice record_catalog(char *to, const struct catalog *catalog)
{
    char *end = write_small(to, RECORD_CATALOG, catalog->last_namespace_id, catalog->version_floor);
    return (struct slice){to, (size_t)(varint_write(end, catalog->id_floor) - to)};
}

static void begin(struct buffer *out, enum record_type type, const struct namespace *namespace)
{
    buffer_append_byte(out, type);
    varint_append(out, namespace->id);
}

void record_begin_commit(struct buffer *out, const struct namespace *namespace, size_t count)
{
    begin(out, RECORD_COMMIT, namespace);
    varint_append(out, count);
}

void record_add_entity(struct buffer *out, struct slice key, const struct entity *entity,
                       uint64_t version)
{
    varint_append_string(out, key);
    varint_append(out, entity ? version : 0);
    if (!entity) return;
    varint_append(out, entity->flags);
    varint_append(out, entity->expires);
    varint_append_string(out, entity_json(entity));
}

void record_ids(struct buffer *out, const struct namespace *namespace, struct slice kind,
                uint64_t last_id)
{
    begin(out, RECORD_IDS, namespace);
    varint_append_string(out, kind);
    varint_append(out, last_id);
}

void record_schema(struct buffer *out, const struct namespace *namespace,
                   const struct schema_change *change)
{
    begin(out, change->action >= SCHEMA_CREATE_QUERY ? RECORD_STORED_QUERY : RECORD_SCHEMA,
          namespace);
    varint_append(out, change->action);
    varint_append(out, change->ancestor * FLAG_ANCESTOR | change->unique * FLAG_UNIQUE |
                           change->cascades * FLAG_CASCADES | change->scattered * FLAG_SCATTERED |
                           change->requirement.array * FLAG_ARRAY |
                           change->requirement.not_null * FLAG_NOT_NULL);
    varint_append(out, change->requirement.type);
    varint_append_string(out, change->kind);
    varint_append_string(out, change->requirement.property);
    varint_append_string(out, change->target);
    varint_append_string(out, change->name);
    varint_append_string(out, change->text);
    varint_append(out, change->column_count);
    for (size_t i = 0; i < change->column_count; i++) {
        varint_append(out, change->columns[i].descending);
        varint_append_string(out, change->columns[i].property);
    }
}

static unsigned read_below(struct reader *reader, unsigned end)
{
    uint64_t number = reader_varint(reader);
    reader->failed |= number >= end;
    return number < end ? (unsigned)number : 0;
}

void record_read_schema(struct reader *reader, struct schema_change *change, struct buffer *columns)
{
    *change = (struct schema_change){.action = read_below(reader, SCHEMA_DROP_QUERY + 1)};
    unsigned flags = read_below(reader, 2 * FLAG_NOT_NULL);
    change->ancestor = flags & FLAG_ANCESTOR;
    change->unique = flags & FLAG_UNIQUE;
    change->cascades = flags & FLAG_CASCADES;
    change->scattered = flags & FLAG_SCATTERED;
    change->requirement.array = flags & FLAG_ARRAY;
    change->requirement.not_null = flags & FLAG_NOT_NULL;
    change->requirement.type = read_below(reader, VALUE_TYPES);
    change->kind = reader_string(reader);
    change->requirement.property = reader_string(reader);
    change->target = reader_string(reader);
    change->name = reader_string(reader);
    change->text = reader_string(reader);
    for (uint64_t count = reader_varint(reader); count && !reader->failed; count--) {
        struct index_column column = {.descending = read_below(reader, 2)};
        column.property = reader_string(reader);
        buffer_append(columns, (struct slice){(const char *)&column, sizeof column});
    }
    change->columns = (const struct index_column *)columns->data;
    change->column_count = columns->size / sizeof *change->columns;
}
