/* What a namespace knows of one kind: its properties, indexes, rules and ids. A kind or property
 * exists while an entity has it or something is declared for it.
 *
 * Locking: read these under the namespace's lock or pin. Only core/entity/ writes them. */
#pragma once

#include "core/entity/hash_map.h"
#include "core/entity/index.h"

enum indexing { INDEXING_INHERITED, INDEXING_INCLUDED, INDEXING_EXCLUDED };

struct property {
    struct index *index; /* Its built-in one, ascending; NULL if it is excluded. */
    struct slice name;
    enum indexing indexing;      /* As declared. See kind_indexes. */
    uint64_t entities;           /* How many have it, */
    uint64_t multi_valued;       /* how many of those have several values, */
    uint64_t types[VALUE_TYPES]; /* and how many have each type, in an array or not. */
    UT_hash_handle hh;
};

/* REQUIRE. An entity may lack the property, or hold null, unless `not_null` is set. */
struct requirement {
    struct slice property;
    enum value_type type; /* VALUE_DOUBLE stands for NUMBER, and admits integers. */
    bool array;
    bool not_null;
};

/* A REQUIRE, or with no property an INTERLEAVE. */
struct rule {
    struct kind *kind;
    struct requirement requirement;
    struct slice target; /* The kind that it REFERENCES, if any, or that of the parent. */
    bool cascades;
    bool ready;               /* False while the existing entities are being checked. */
    struct index *references; /* Finds who refers to a key. */
    struct rule *next;        /* Of its namespace's. */
};

struct kind {
    struct slice name;
    struct index *keys;          /* Its count of rows is the count of entities. */
    struct property *properties; /* A uthash table: follow hh.next. */
    struct index *indexes;       /* The declared ones. */
    bool excludes_all;
    bool scatters_ids;
    size_t rule_count;
    uint64_t last_id;      /* Ids are drawn from the numbers above it, scattered ones too. */
    bool has_reserved;     /* Then last_id must outlive the entities. */
    uint32_t reserving_at; /* A second, */
    uint64_t reserved;     /* and how many ids were reserved in it. */
    const struct schema_change *pending; /* The change that is being made to it, if any. */
    size_t entity_bytes;
    UT_hash_handle hh;
};

/* NULL if there is none. Accepts a NULL kind. */
struct property *kind_property(const struct kind *kind, struct slice name);
/* Whether a property, which need not exist, is declared to have a built-in index. It follows the
 * nearest declaration: its own, that of an object around it, then the kind's. */
bool kind_indexes(const struct kind *kind, struct slice name);
