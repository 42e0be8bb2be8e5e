/* Declarations: indexes, rules, ids and stored queries. Each is one statement of GQL.
 *
 * Locking: schema_start takes what it needs; the listings need the namespace's lock or pin. */
#pragma once

#include "core/entity/namespace.h"
#include "core/job.h"

/* Stored on disk: never renumber. */
enum schema_action {
    SCHEMA_CREATE_INDEX = 1, /* columns, ancestor, unique */
    SCHEMA_DROP_INDEX = 2,   /* columns, ancestor */
    SCHEMA_EXCLUDE = 3,      /* columns, or none for ALL */
    SCHEMA_INCLUDE = 4,      /* The same. */
    SCHEMA_REQUIRE = 5,      /* requirement, and a target for REFERENCES; replaces an earlier one */
    SCHEMA_INTERLEAVE = 6,   /* target, cascades; replaces an earlier one */
    SCHEMA_DROP_RULE = 7,    /* requirement.property, or none for PARENT */
    SCHEMA_IDS = 8,          /* scattered */
    SCHEMA_CREATE_QUERY = 9, /* name, text; no kind */
    SCHEMA_DROP_QUERY = 10,  /* name; no kind */
};

struct schema_change {
    enum schema_action action;
    struct slice kind;
    bool lenient; /* IF EXISTS, or IF NOT EXISTS. */
    const struct index_column *columns;
    size_t column_count;
    bool ancestor, unique, cascades, scattered;
    struct requirement requirement;
    struct slice target;
    struct slice name, text;
};

/* The job has no output, and ends once the change is whole and in the journal. A change that has
 * begun goes on in the background if its job is freed; one that a crash cuts short leaves no trace.
 * Either call may refuse: ERROR_CONSTRAINT names an entity in the way, and ERROR_BAD_GQL is for
 * what exists already, does not exist or makes no sense. */
enum status schema_start(struct namespace *namespace, struct caller *caller,
                         const struct schema_change *change, struct job **job);

/* The change that would create it. */
struct schema_change schema_describe_index(const struct index *index);
/* Is lent a declaration. */
typedef void schema_visit_fn(void *context, const struct schema_change *change);
/* Lists the finished declarations of a kind, in an order that would recreate them. */
void schema_list_kind(const struct namespace *namespace, const struct kind *kind,
                      schema_visit_fn *visit, void *context);
void schema_list_queries(const struct namespace *namespace, schema_visit_fn *visit, void *context);

/* Appends the statement that makes the change: "CREATE INDEX ON Person (city, age DESC)". */
void schema_write_gql(struct buffer *out, const struct schema_change *change);
/* Appends a kind, property or query's name, in backquotes if it needs them. */
void schema_write_name(struct buffer *out, struct slice name);
/* The same for a property, whose dots stay outside the backquotes where they can. */
void schema_write_property(struct buffer *out, struct slice name);
/* Appends an index as CREATE INDEX names it: "Person (city, age DESC)". */
void schema_write_shape(struct buffer *out, const struct index_shape *shape);
