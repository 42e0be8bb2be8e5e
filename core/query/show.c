/* SHOW NAMESPACES, KINDS, INDEXES and QUERIES, and DESCRIBE. */
#include <endian.h>

#include "core/entity/escape.h"
#include "core/query/document.h"
#include "core/query/listing.h"

enum group { GROUP_NAMES, GROUP_DECLARATIONS };

static void add_namespace(void *context, const struct namespace_summary *summary)
{
    struct listing *listing = context;
    listing_put_text(listing, "name", summary->name);
    listing_put_number(listing, "entities", (int64_t)summary->entities);
    listing_put_number(listing, "counters", (int64_t)summary->counters);
    listing_put_number(listing, "bytes", (int64_t)summary->bytes);
    listing_add(listing, GROUP_NAMES, summary->name);
}

void show_namespaces(struct listing *listing)
{
    catalog_list(listing->scope->caller, add_namespace, listing);
}

static size_t kind_memory(const struct kind *kind)
{
    size_t bytes = kind->entity_bytes + index_memory(kind->keys);
    for (const struct property *property = kind->properties; property; property = property->hh.next)
        bytes += index_memory(property->index);
    for (const struct index *index = kind->indexes; index; index = index->next)
        bytes += index_memory(index);
    return bytes;
}

static void put_kind(struct listing *listing, const char *member, const struct kind *kind)
{
    struct arena *arena = &listing->scope->arena;
    escape_undo(&arena->scratch, kind->name);
    listing_put_text(listing, member, arena_keep_scratch(arena));
}

void show_kinds(struct listing *listing)
{
    for (const struct kind *kind = namespace_kinds(listing->scope->namespace); kind;
         kind = kind->hh.next) {
        size_t entities = skiplist_count(kind->keys->rows);
        if (!entities) continue;
        put_kind(listing, "name", kind);
        listing_put_number(listing, "entities", (int64_t)entities);
        listing_put_number(listing, "bytes", (int64_t)kind_memory(kind));
        listing_add(listing, GROUP_NAMES, kind->name);
    }
}

static struct slice statement_of(struct listing *listing, const struct schema_change *change)
{
    schema_write_gql(&listing->scope->arena.scratch, change);
    return arena_keep_scratch(&listing->scope->arena);
}

static void add_index(struct listing *listing, const struct kind *kind, const struct index *index)
{
    struct schema_change change = schema_describe_index(index);
    struct slice statement = statement_of(listing, &change);
    put_kind(listing, "kind", kind);
    listing_put_text(listing, "statement", statement);
    listing_put_text(listing, "state", index->ready ? SLICE("ready") : SLICE("building"));
    listing_put_number(listing, "rows", (int64_t)skiplist_count(index->rows));
    listing_put_number(listing, "bytes", (int64_t)index_memory(index));
    listing_add(listing, GROUP_NAMES, statement);
}

void show_indexes(struct listing *listing)
{
    for (const struct kind *kind = namespace_kinds(listing->scope->namespace); kind;
         kind = kind->hh.next)
        for (const struct index *index = kind->indexes; index; index = index->next)
            add_index(listing, kind, index);
}

static void add_query(void *context, const struct schema_change *change)
{
    listing_put_text(context, "name", change->name);
    listing_put_text(context, "statement", change->text);
    listing_add(context, GROUP_NAMES, change->name);
}

void show_queries(struct listing *listing)
{
    schema_list_queries(listing->scope->namespace, add_query, listing);
}

static void add_property(struct listing *listing, const struct property *property)
{
    listing_put_text(listing, "property", property->name);
    listing_put_number(listing, "entities", (int64_t)property->entities);
    buffer_append(listing->row, SLICE(",\"types\":{"));
    for (enum value_type type = VALUE_NULL; type < VALUE_TYPES; type++)
        if (property->types[type])
            listing_put_number(listing, value_type_name(type), (int64_t)property->types[type]);
    bool indexed = property->index && property->index->ready;
    buffer_append(listing->row,
                  indexed ? SLICE("},\"indexed\":true") : SLICE("},\"indexed\":false"));
    listing_put_number(listing, "bytes", (int64_t)index_memory(property->index));
    listing_add(listing, GROUP_NAMES, property->name);
}

struct declarations {
    struct listing *listing;
    uint32_t count;
};

/* They are numbered, since only their own order recreates them. */
static void add_declaration(void *context, const struct schema_change *change)
{
    struct declarations *declarations = context;
    struct listing *listing = declarations->listing;
    listing_put_text(listing, change->action == SCHEMA_CREATE_INDEX ? "index" : "rule",
                     statement_of(listing, change));
    uint32_t number = htobe32(declarations->count++);
    listing_add(listing, GROUP_DECLARATIONS, (struct slice){(const char *)&number, sizeof number});
}

void show_kind(struct listing *listing, struct slice name)
{
    struct namespace *namespace = listing->scope->namespace;
    const struct kind *kind = namespace_kind(namespace, name);
    if (!kind || !skiplist_count(kind->keys->rows))
        document_warn(listing->scope, "no entity has the kind %.*s", SLICE_PRINTF(name));
    if (!kind) return;
    for (const struct property *property = kind->properties; property; property = property->hh.next)
        add_property(listing, property);
    schema_list_kind(namespace, kind, add_declaration, &(struct declarations){listing, 0});
}
