/* The inside of a catalog and its namespaces, shared by the files of this folder only.
 *
 * Locking: a namespace, then the catalog or the counters, then the journal. */
#pragma once

#include <pthread.h>

#include "core/base/biased_lock.h"
#include "core/base/table.h"
#include "core/entity/schema.h"

enum { DEFAULT_NAMESPACE_ID = 1, RECENT_NAMESPACES = 256 };

struct stored_query {
    struct slice name, text;
    UT_hash_handle hh;
};

/* What a namespace takes up. */
enum usage {
    USAGE_ENTITIES,
    USAGE_ENTITY_BYTES,
    USAGE_INDEXES,
    USAGE_INDEX_ROWS,
    USAGE_INDEX_BYTES,
    USAGE_OTHER_BYTES, /* Kinds, properties, rules and stored queries. */
    USAGES,
};

struct namespace
{
    /* Fixed. */
    struct slice name;
    uint64_t id; /* Never reused, so that a record cannot reach a later namespace of this name. */
    struct catalog *catalog;
    struct commons *commons;
    struct counters *counters;
    uint64_t created_at; /* A journal position. */

    /* Under the catalog's lock. */
    UT_hash_handle hh, by_id;
    uint64_t dropped_in; /* The catalog's generation. */
    struct namespace *next_dropped;

    _Alignas(CACHE_LINE_SIZE) struct biased_lock lock;
    bool dropped;
    uint64_t position; /* Of its last record. */
    uint64_t version;  /* The last one given out. */
    struct table entities;
    struct index *keys;
    struct index *expiries; /* Rows are a big-endian time, then a key. */
    struct kind *kinds;
    struct rule *rules;
    size_t unique_count; /* Of indexes. */
    struct stored_query *queries;
    struct build *build;   /* The one schema change under way. */
    struct index *retired; /* Waiting to be freed in slices. */
    uint64_t free_cursor;
    size_t usage[USAGES];
    size_t pinned_bytes; /* What commons_pin has been told, apart from entities. */

    /* Need no lock. */
    atomic_size_t published_usage[USAGES];
    atomic_bool has_chores; /* A build, or retired indexes. */
    _Atomic uint32_t next_expiry;
    _Atomic uint32_t clock; /* Callers' clocks differ: what one saw expire, none may see again. */
    atomic_uint references;
    atomic_uint pins;
    atomic_bool pinned_to_write;
    atomic_bool unfinished; /* The holder of that pin has made only some of its commits. */
    _Atomic uint64_t writer_waits_until; /* Until then, a second, no new pin is granted. */

    pthread_mutex_t watchers_lock;
    struct watcher *watchers;
    struct read_topic *read_topics; /* reading.c */
    atomic_bool watched;
};

struct catalog {
    struct commons *commons;
    _Atomic uint64_t generation; /* Rises with each drop, which voids what visitors remember. */

    _Alignas(CACHE_LINE_SIZE) pthread_rwlock_t lock;
    struct namespace *by_name, *by_id;
    struct namespace *dropped;
    struct catalog_visitor *visitors;
    uint64_t position;
    uint64_t last_namespace_id;
    uint64_t version_floor; /* No dropped namespace gave out a higher one. */
    uint64_t id_floor;      /* Fixed after recovery: ids up to it may have been given out. */

    pthread_mutex_t maintenance_lock;
    struct namespace *next_to_maintain;
    bool round_left_work;
    struct namespace *being_freed;

    struct reader_seats seats; /* For the locks of all namespaces. */
};

/* One caller's own state. */
struct catalog_visitor {
    struct catalog *catalog;
    struct reader_seat *seat;
    /* The generation in which this turn first looked for a namespace, or 0. What was dropped later
     * may still be in its hands. */
    _Atomic uint64_t entered;
    uint64_t recent_generation;
    struct namespace *recent[RECENT_NAMESPACES];
    struct catalog_visitor *prev, *next;

    /* Working memory, kept so that a request allocates none. */
    struct buffer key, fetched_keys;
    struct fields_parser parser;
    struct changeset *changeset;
};

/* catalog.c */

/* Adds a namespace, with the catalog locked or not yet shared. NULL when out of memory. */
struct namespace *catalog_add(struct catalog *catalog, uint64_t id, struct slice name);
/* The same locking. Leaves it to be freed once nobody can hold it. */
void catalog_remove(struct catalog *catalog, struct namespace *namespace);
/* Frees a slice of what was removed. True if more can be freed now. */
bool catalog_free_dropped(struct catalog *catalog);
enum status catalog_refuse_missing(struct caller *caller, struct slice name);

/* namespace.c */

/* NULL when out of memory. */
struct namespace *namespace_new(struct catalog *catalog, uint64_t id, struct slice name);
/* Frees a bounded part; true once it is gone. */
bool namespace_free_some(struct namespace *namespace);

/* STATUS_BUSY while it is pinned by another, or ERROR_NO_NAMESPACE. */
enum status namespace_lock_to_write(struct namespace *namespace, struct caller *caller,
                                    bool holds_pin);
void namespace_unlock_written(struct namespace *namespace, struct caller *caller);
/* Makes `usage` known to the statistics and the memory budget. Unlocking does it too. */
void namespace_publish(struct namespace *namespace);
/* Whether it may grow by that, on top of what has not been published. It may always shrink. */
bool namespace_has_room(const struct namespace *namespace, ptrdiff_t growth);
void namespace_append(struct namespace *namespace, struct slice record);

/* Unlocks `watchers_lock`, after a change to what it guards. */
void namespace_unlock_watchers(struct namespace *namespace);

uint64_t namespace_hash(const struct namespace *namespace, struct slice key);
/* Whether or not it has expired. */
struct entity *namespace_stored(const struct namespace *namespace, struct slice key);

/* A counted index, or NULL when out of memory. */
struct index *namespace_new_index(struct namespace *namespace, const struct index_shape *shape);
/* Frees it, now or in slices. Accepts NULL. */
void namespace_retire_index(struct namespace *namespace, struct index *index);
/* True if more is waiting. */
bool namespace_free_retired(struct namespace *namespace);
/* As skiplist_insert_target and the like, but counted. */
int namespace_insert_row(struct namespace *namespace, struct skiplist_target *target);
void namespace_remove_row(struct namespace *namespace, struct skiplist_target *target);
int namespace_insert_ascending(struct namespace *namespace, struct skiplist *list,
                               const struct slice *rows, size_t count);

/* kind.c */

/* These two find or make it. NULL when out of memory. */
struct kind *kind_obtain(struct namespace *namespace, struct slice name);
struct property *kind_obtain_property(struct namespace *namespace, struct kind *kind,
                                      struct slice name);
/* These two free it if nothing uses it. They accept NULL. */
void kind_tidy(struct namespace *namespace, struct kind *kind);
void kind_tidy_property(struct namespace *namespace, struct kind *kind, struct property *property);
/* Frees one property, or else the kind, in use or not. */
void kind_free_some(struct namespace *namespace, struct kind *kind);
/* Gives each property the index that it should have, no more and no less. False when out of
 * memory, which cannot happen unless an INCLUDE is pending. */
bool kind_match_indexes(struct namespace *namespace, struct kind *kind);
/* Applies an EXCLUDE or INCLUDE to the declarations. False, with none changed, when out of memory.
 */
bool kind_declare_indexing(struct namespace *namespace, struct kind *kind,
                           const struct schema_change *change);
/* Refuses an entity whose index rows would be too many or too large. */
enum status kind_check_load(const struct namespace *namespace, const struct kind *kind,
                            struct slice key, const struct fields *fields, struct error *error);

/* ids.c */

/* Runs an incr on a path that ends in a kind. */
enum status ids_reserve(struct namespace *namespace, struct caller *caller,
                        const struct operation *operation, struct receiver *receiver);
/* An entity of the kind now has this id, or 0 for a name. */
void ids_note_use(struct kind *kind, uint64_t id);

/* expiry.c */

/* The caller's time, or a later one at which something here was seen to have expired. */
uint32_t expiry_now(const struct namespace *namespace, const struct caller *caller);
/* Whether anything stored has expired. Needs no lock. */
bool expiry_is_due(const struct namespace *namespace, const struct caller *caller);
/* Whether a stored entity is gone, by its own time or by that of a parent that cascades. */
bool expiry_has_taken(struct namespace *namespace, struct caller *caller,
                      const struct entity *entity);
/* With the lock to write: removes a slice of what has expired. STATUS_AGAIN if more is left. */
enum status expiry_run(struct namespace *namespace, struct caller *caller);
void expiry_append_row(struct buffer *out, const struct entity *entity);
/* Call it after changing `expiries`. */
void expiry_find_next(struct namespace *namespace);

/* build.c */

/* With the lock to write: does a slice of the change under way. STATUS_OK once it has ended, for
 * better or worse. */
enum status build_advance(struct namespace *namespace, struct caller *caller);
/* Ends the change under way as refused. */
void build_fail(struct namespace *namespace, const struct error *error);
/* Accepts NULL. */
void build_release(struct build *build);

/* schema.c. A change is begun, then its index or rule is filled and checked, then it is finished or
 * abandoned. */

struct schema_draft {
    const struct schema_change *change;
    struct kind *kind;
    struct index *index; /* What it adds, not yet ready. */
    struct rule *rule;
};

/* Refuses a change that no schema could take. */
enum status schema_check(const struct schema_change *change, struct error *error);
/* Refuses one that this schema cannot, or answers STATUS_EXISTS if it has nothing to do. */
enum status schema_check_state(const struct namespace *namespace,
                               const struct schema_change *change, struct error *error);
/* These two are false when out of memory: abandon the draft. */
bool schema_begin(struct namespace *namespace, struct schema_draft *draft);
bool schema_finish(struct namespace *namespace, struct schema_draft *draft);
void schema_abandon(struct namespace *namespace, struct schema_draft *draft);
/* Frees the rules and stored queries. */
void schema_clear(struct namespace *namespace);
struct schema_change schema_describe_rule(const struct rule *rule);

/* schema_text.c */

/* For a message: the start of a change's statement, terminated. */
struct schema_quote {
    char text[300];
};
struct schema_quote schema_quote(struct schema_change change);
