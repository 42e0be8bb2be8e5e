#include "core/entity/kind.h"

#include "core/base/memory.h"
#include "core/entity/key.h"
#include "core/entity/state.h"

struct kind *namespace_kind(const struct namespace *namespace, struct slice name)
{
    struct kind *kind = NULL;
    if (name.size) HASH_FIND(hh, namespace->kinds, name.data, name.size, kind);
    return kind;
}

struct property *kind_property(const struct kind *kind, struct slice name)
{
    struct property *property = NULL;
    if (kind) HASH_FIND(hh, kind->properties, name.size ? name.data : "", name.size, property);
    return property;
}

/* Allocates a zeroed struct with a copy of `*name` behind it, and points `*name` there. */
static void *alloc_named(struct namespace *namespace, size_t size, struct slice *name)
{
    char *block = memory_alloc_zeroed(size + name->size);
    if (!block) return NULL;
    slice_copy(block + size, *name);
    name->data = block + size;
    namespace->usage[USAGE_OTHER_BYTES] += size + name->size;
    return block;
}

static void free_named(struct namespace *namespace, void *block, size_t size, struct slice name)
{
    namespace->usage[USAGE_OTHER_BYTES] -= size + name.size;
    memory_free(block);
}

static void free_kind(struct namespace *namespace, struct kind *kind)
{
    for (struct index *index; (index = kind->indexes);) {
        kind->indexes = index->next;
        namespace_retire_index(namespace, index);
    }
    namespace_retire_index(namespace, kind->keys);
    free_named(namespace, kind, sizeof *kind, kind->name);
}

struct kind *kind_obtain(struct namespace *namespace, struct slice name)
{
    struct kind *kind = namespace_kind(namespace, name);
    if (kind || !(kind = alloc_named(namespace, sizeof *kind, &name))) return kind;
    kind->name = name;
    kind->keys = namespace_new_index(namespace, &(struct index_shape){.kind = name});
    if (kind->keys) {
        kind->keys->ready = true;
        HASH_ADD_KEYPTR(hh, namespace->kinds, name.data, name.size, kind);
        if (HASH_ADDED(kind)) return kind;
    }
    free_kind(namespace, kind);
    return NULL;
}

void kind_tidy(struct namespace *namespace, struct kind *kind)
{
    if (kind && !kind->entity_bytes && !kind->properties && !kind->indexes && !kind->excludes_all &&
        !kind->scatters_ids && !kind->rule_count && !kind->has_reserved && !kind->pending)
        kind_free_some(namespace, kind);
}

/* Which properties have a built-in index. */

/* Cuts the last part off a dotted name. False if it has only one. */
static bool move_outward(struct slice *name)
{
    const char *dot = name->size ? memrchr(name->data, '.', name->size) : NULL;
    if (dot) name->size = (size_t)(dot - name->data);
    return dot;
}

bool kind_indexes(const struct kind *kind, struct slice name)
{
    do {
        const struct property *property = kind_property(kind, name);
        if (property && property->indexing) return property->indexing == INDEXING_INCLUDED;
    } while (move_outward(&name));
    return !kind || !kind->excludes_all;
}

/* Whether an EXCLUDE or INCLUDE names the property, or an object around it. */
static bool covers(const struct schema_change *change, struct slice name)
{
    for (size_t i = 0; i < change->column_count; i++) {
        struct slice named = change->columns[i].property;
        if (slice_starts_with(name, named) &&
            (name.size == named.size || name.data[named.size] == '.'))
            return true;
    }
    return !change->column_count;
}

static bool wants_index(const struct kind *kind, struct slice name)
{
    return kind_indexes(kind, name) || (kind->pending && kind->pending->action == SCHEMA_INCLUDE &&
                                        covers(kind->pending, name));
}

static bool match_index(struct namespace *namespace, struct kind *kind, struct property *property)
{
    if (!wants_index(kind, property->name)) {
        namespace_retire_index(namespace, property->index);
        property->index = NULL;
        return true;
    }
    struct index_column column = {.property = property->name};
    struct index_shape shape = {.kind = kind->name, .column_count = 1, .columns = &column};
    if (!property->index) property->index = namespace_new_index(namespace, &shape);
    if (property->index) property->index->ready = kind_indexes(kind, property->name);
    return property->index;
}

bool kind_match_indexes(struct namespace *namespace, struct kind *kind)
{
    struct property *property, *next;
    HASH_ITER (hh, kind->properties, property, next) {
        if (!property->entities && !property->indexing)
            kind_tidy_property(namespace, kind, property);
        else if (!match_index(namespace, kind, property))
            return false;
    }
    return true;
}

static int compare_properties(const struct property *a, const struct property *b)
{
    return slice_compare(a->name, b->name);
}

/* Whether the property would have an index if nothing were declared for it. */
static bool inherits_index(const struct kind *kind, struct slice name)
{
    return move_outward(&name) ? kind_indexes(kind, name) : !kind->excludes_all;
}

bool kind_declare_indexing(struct namespace *namespace, struct kind *kind,
                           const struct schema_change *change)
{
    for (size_t i = 0; i < change->column_count; i++)
        if (!kind_obtain_property(namespace, kind, change->columns[i].property)) return false;

    /* An object then comes before its parts, here and when the declarations are listed. */
    HASH_SORT(kind->properties, compare_properties);
    bool includes = change->action == SCHEMA_INCLUDE;
    if (!change->column_count) kind->excludes_all = !includes;
    for (struct property *property = kind->properties; property; property = property->hh.next) {
        if (!covers(change, property->name)) continue;
        property->indexing = includes ? INDEXING_INCLUDED : INDEXING_EXCLUDED;
        if (inherits_index(kind, property->name) == includes)
            property->indexing = INDEXING_INHERITED;
    }
    return true;
}

static void free_property(struct namespace *namespace, struct property *property)
{
    namespace_retire_index(namespace, property->index);
    free_named(namespace, property, sizeof *property, property->name);
}

struct property *kind_obtain_property(struct namespace *namespace, struct kind *kind,
                                      struct slice name)
{
    struct property *property = kind_property(kind, name);
    if (property || !(property = alloc_named(namespace, sizeof *property, &name))) return property;
    property->name = name;
    if (match_index(namespace, kind, property)) {
        HASH_ADD_KEYPTR(hh, kind->properties, name.data, name.size, property);
        if (HASH_ADDED(property)) return property;
    }
    free_property(namespace, property);
    return NULL;
}

static void remove_property(struct namespace *namespace, struct kind *kind,
                            struct property *property)
{
    HASH_DEL(kind->properties, property);
    free_property(namespace, property);
}

void kind_tidy_property(struct namespace *namespace, struct kind *kind, struct property *property)
{
    if (property && !property->entities && !property->indexing)
        remove_property(namespace, kind, property);
}

void kind_free_some(struct namespace *namespace, struct kind *kind)
{
    if (kind->properties) {
        remove_property(namespace, kind, kind->properties);
        return;
    }
    HASH_DEL(namespace->kinds, kind);
    free_kind(namespace, kind);
}

static void add_load(struct row_load *total, struct row_load load)
{
    total->rows += load.rows;
    total->bytes += load.bytes;
}

enum status kind_check_load(const struct namespace *namespace, const struct kind *kind,
                            struct slice key, const struct fields *fields, struct error *error)
{
    struct row_load load = {0};
    for (const struct index *index = kind->indexes; index; index = index->next)
        add_load(&load, index_load(&index->shape, key, fields));
    for (const struct rule *rule = namespace->rules; rule; rule = rule->next)
        if (rule->kind == kind && rule->references)
            load.bytes += index_load(&rule->references->shape, key, fields).bytes;

    /* Nearly every entity would fit even if nothing were excluded. */
    struct row_load most = load;
    for (size_t i = 0; i < fields->count; i++) most.rows += fields->items[i].count;
    most.bytes += fields->memory + most.rows * key.size;
    if (row_load_fits(most)) return STATUS_OK;

    for (size_t i = 0; i < fields->count; i++) {
        struct index_column column = {.property = fields->items[i].name};
        struct index_shape shape = {.column_count = 1, .columns = &column};
        if (wants_index(kind, column.property)) add_load(&load, index_load(&shape, key, fields));
    }
    if (row_load_fits(load)) return STATUS_OK;
    return refuse(error, ERROR_TOO_LARGE,
                  "%s would have more than %d index rows, or %d MiB of them; EXCLUDE its large "
                  "arrays and long strings, or keep them out of declared indexes",
                  key_quote(key).text, ENTITY_ROWS_MAX, ENTITY_ROW_BYTES_MAX >> 20);
}
