/* Lists all namespaces as records, for a snapshot, while they are being written to. */
#include "core/base/memory.h"
#include "core/counter/counters.h"
#include "core/entity/records.h"

enum { RECORD_SIZE_WANTED = 64 << 10, STEP_SIZE_WANTED = 256 << 10 };

enum stage { STAGE_SCHEMA, STAGE_ENTITIES, STAGE_COUNTERS };

struct catalog_scan {
    /* As the scan began. Whatever is made later is in the records that follow it. */
    char catalog_bytes[SMALL_RECORD_SIZE_MAX];
    struct slice catalog_record;

    struct journal *sink;
    struct buffer record;
    size_t step_size;

    enum stage stage;
    uint64_t table_cursor;
    struct counter_cursor counters;
    struct buffer held; /* Retained entities of one block, which may be too large for one step. */
    size_t held_written;

    size_t done, count;
    struct namespace *namespaces[]; /* Retained, in the order of their ids. */
};

struct catalog_scan *catalog_scan_new(struct catalog *catalog, struct caller *caller)
{
    pthread_rwlock_rdlock(&catalog->lock);
    caller_depend(caller, catalog->position);
    struct catalog_scan *scan =
        memory_alloc_zeroed(sizeof *scan + HASH_COUNT(catalog->by_name) * sizeof *scan->namespaces);
    if (scan) {
        scan->catalog_record = record_catalog(scan->catalog_bytes, catalog);
        for (struct namespace *each = catalog->by_name; each; each = each->hh.next)
            namespace_retain(scan->namespaces[scan->count++] = each);
    }
    pthread_rwlock_unlock(&catalog->lock);
    return scan;
}

static struct entity **held_entities(const struct catalog_scan *scan, size_t *count)
{
    *count = scan->held.size / sizeof(struct entity *);
    return (struct entity **)scan->held.data;
}

void catalog_scan_free(struct catalog_scan *scan, struct caller *caller)
{
    if (!scan) return;
    size_t count;
    struct entity **held = held_entities(scan, &count);
    for (size_t i = scan->held_written; i < count; i++) entity_release(held[i], caller->commons);
    for (size_t i = scan->done; i < scan->count; i++) namespace_release(scan->namespaces[i]);
    buffer_free(&scan->held);
    buffer_free(&scan->record);
    memory_free(scan);
}

static void emit(struct catalog_scan *scan, struct slice record)
{
    scan->sink->append(scan->sink, JOURNAL_ALL_LANES, &record, 1);
    scan->step_size += record.size;
}

static void emit_record(struct catalog_scan *scan)
{
    if (!scan->record.failed) emit(scan, buffer_slice(&scan->record));
    scan->record.size = 0;
}

static void emit_declaration(void *context, const struct schema_change *change)
{
    struct catalog_scan *scan = context;
    record_schema(&scan->record, scan->namespaces[scan->done], change);
    emit_record(scan);
}

static void emit_schema(struct catalog_scan *scan, const struct namespace *namespace)
{
    char bytes[SMALL_RECORD_SIZE_MAX];
    emit(scan, record_namespace(bytes, namespace));
    for (const struct kind *kind = namespace->kinds; kind; kind = kind->hh.next) {
        schema_list_kind(namespace, kind, emit_declaration, scan);
        if (!kind->has_reserved) continue;
        record_ids(&scan->record, namespace, kind->name, kind->last_id);
        emit_record(scan);
    }
    schema_list_queries(namespace, emit_declaration, scan);
}

static void hold_entity(void *context, void *entity)
{
    struct buffer *held = context;
    if (!buffer_reserve(held, sizeof entity)) return;
    entity_retain(entity);
    buffer_append(held, (struct slice){(const char *)&entity, sizeof entity});
}

/* Writes one record's worth of the held entities, which need no lock. */
static void emit_held(struct catalog_scan *scan, const struct namespace *namespace)
{
    size_t count, end = scan->held_written;
    struct entity **held = held_entities(scan, &count);
    for (size_t size = 0; end < count && size < RECORD_SIZE_WANTED; end++)
        size += held[end]->key_size + held[end]->json_size;

    record_begin_commit(&scan->record, namespace, end - scan->held_written);
    for (; scan->held_written < end; scan->held_written++) {
        struct entity *entity = held[scan->held_written];
        record_add_entity(&scan->record, entity_key(entity), entity, entity->version);
        entity_release(entity, namespace->commons);
    }
    emit_record(scan);
    if (end == count) scan->held.size = scan->held_written = 0;
}

/* A namespace that is dropped meanwhile is listed like any other: the drop follows in the log. */
static void read_namespace(struct catalog_scan *scan, struct namespace *namespace,
                           struct caller *caller)
{
    biased_lock_read(&namespace->lock, caller->visitor->seat);
    caller_depend(caller, namespace->position);
    if (scan->stage == STAGE_SCHEMA) emit_schema(scan, namespace);
    scan->table_cursor =
        namespace_each_entity(namespace, scan->table_cursor, hold_entity, &scan->held);
    scan->stage = scan->table_cursor ? STAGE_ENTITIES : STAGE_COUNTERS;
    namespace_unlock(namespace, caller);
}

/* True if the step may go on. */
static bool advance(struct catalog_scan *scan, struct caller *caller)
{
    struct namespace *namespace = scan->namespaces[scan->done];
    if (scan->held.size) {
        emit_held(scan, namespace);
    } else if (scan->stage != STAGE_COUNTERS) {
        read_namespace(scan, namespace, caller);
    } else {
        if (!counters_scan(namespace->counters, &scan->counters, scan->sink)) {
            namespace_release(namespace);
            scan->done++;
            scan->stage = STAGE_SCHEMA;
            scan->counters = (struct counter_cursor){0};
        }
        return false;
    }
    return scan->step_size < STEP_SIZE_WANTED;
}

enum status catalog_scan_step(struct catalog_scan *scan, struct caller *caller,
                              struct journal *sink)
{
    scan->sink = sink;
    scan->step_size = 0;
    if (scan->done == scan->count) {
        emit(scan, scan->catalog_record); /* Last, or replay would take the others for dropped. */
        return STATUS_OK;
    }
    while (advance(scan, caller)) continue;
    return scan->record.failed || scan->held.failed ? STATUS_NO_MEMORY : STATUS_AGAIN;
}
