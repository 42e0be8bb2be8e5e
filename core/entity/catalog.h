/* The namespaces of a store, as the store sees them.
 *
 * Locking: every call is thread-safe, given a caller per thread. */
#pragma once

#include "core/commons.h"
#include "core/operation.h"

struct catalog;
struct namespace;

/* Holds the default namespace. NULL when out of memory. */
struct catalog *catalog_new(struct commons *commons);
/* Accepts NULL. */
void catalog_free(struct catalog *catalog);

/* Sets caller->visitor. False when out of memory. */
bool catalog_join(struct catalog *catalog, struct caller *caller);
void catalog_leave(struct caller *caller);
/* Lets go of the namespaces that the caller borrowed in this turn. */
void catalog_end_turn(struct caller *caller);

/* Lends a namespace until the end of the caller's turn, or refuses with ERROR_NO_NAMESPACE. Writes
 * no shared memory when the caller has used the namespace lately. */
enum status catalog_find(struct caller *caller, struct slice name, struct namespace **found);
/* Lives as long as the namespace. */
struct counters *namespace_counters(struct namespace *namespace);

/* CREATE NAMESPACE and DROP NAMESPACE. Unless `lenient`, they refuse one that exists already
 * (ERROR_BAD_GQL) or does not (ERROR_NO_NAMESPACE). Either may end in STATUS_BUSY. */
enum status catalog_create(struct caller *caller, struct slice name, bool lenient);
enum status catalog_drop(struct caller *caller, struct slice name, bool lenient);

struct namespace_summary {
    struct slice name;
    uint64_t entities;
    uint64_t counters;
    uint64_t bytes;
};

/* Lends each namespace's summary, oldest first, under the catalog's lock. */
void catalog_list(struct caller *caller,
                  void (*visit)(void *context, const struct namespace_summary *summary),
                  void *context);

/* Skips the addresses of other keyspaces. */
void entities_prefetch(struct caller *caller, const struct address *const *addresses, size_t count);
/* Refuses a verb, mode or option that has no meaning for an entity. */
enum status entities_check_operation(const struct operation *operation, struct error *error);
/* Runs a lone operation on KEYSPACE_ENTITY. */
enum status entities_run(struct namespace *namespace, struct caller *caller,
                         const struct operation *operation, struct receiver *receiver);

/* One slice of expiry and of freeing what was dropped. True if more is waiting. */
bool catalog_maintain(struct catalog *catalog, struct caller *caller);

struct catalog_stats {
    uint64_t namespaces;
    uint64_t entities;
    uint64_t entity_bytes;
    uint64_t indexes;
    uint64_t index_rows;
    uint64_t index_bytes;
    uint64_t counters;
    uint64_t counter_bytes;
};

struct catalog_stats catalog_stats(struct catalog *catalog);

/* Keeping and restoring, counters included, as described in core/store.h. */

struct catalog_scan *catalog_scan_new(struct catalog *catalog, struct caller *caller);
enum status catalog_scan_step(struct catalog_scan *scan, struct caller *caller,
                              struct journal *sink);
void catalog_scan_free(struct catalog_scan *scan, struct caller *caller);
enum status catalog_replay(struct catalog *catalog, struct caller *caller, struct slice record);
enum status catalog_replay_end(struct catalog *catalog, struct caller *caller, bool skip_ahead);
