/* All the data of one server: cache items, and namespaces of entities and counters.
 *
 * Locking: every call is thread-safe, given a caller per thread, unless it says otherwise. No lock
 *          is held between calls.
 * Errors:  a call that does not end in STATUS_OK has changed nothing, except as memcached does
 *          for items. */
#pragma once

#include "core/caller.h"
#include "core/commons.h"
#include "core/operation.h"

struct store_options {
    size_t memory_limit;
    size_t (*resident_size)(void); /* Of the process. If NULL, the limit is on the data alone. */
    size_t value_size_max;
    bool evicts;
    unsigned workers; /* A hint: how many threads will compete for locks. */
    uint64_t hash_seed;
};

/* NULL when out of memory. */
struct store *store_new(const struct store_options *options);
/* Every caller must have left. Accepts NULL. */
void store_free(struct store *store);

/* NULL when out of memory. */
struct caller *store_join(struct store *store, uint32_t now);
/* Ends its turn and frees it. Accepts NULL. */
void store_leave(struct caller *caller);

struct commons *store_commons(struct store *store);
struct cache *store_cache(struct store *store);     /* core/cache/cache.h */
struct catalog *store_catalog(struct store *store); /* core/entity/catalog.h */

/* Serving. Statements are in core/query/statement.h, transactions in core/transaction/. */

/* Starts loading what operations on these addresses will touch. Some 32 at a time work best. */
void store_prefetch(struct caller *caller, const struct address *const *addresses, size_t count);

struct transaction;

/* Runs an operation on any keyspace but statements. `transaction` is the client's open one, or
 * NULL; it takes the operations on its own namespace. */
enum status store_run(struct caller *caller, struct transaction *transaction,
                      const struct operation *operation, struct receiver *receiver);

/* Publishes what the caller has summed privately and lets go of what it has borrowed. Returns the
 * position that replies marked `depends_on_turn` wait for. */
uint64_t store_end_turn(struct caller *caller);

/* One slice of background work: expiry, compaction, freeing dropped data. Call it within a turn,
 * some ten times a second, and again soon while it returns true. */
bool store_maintain(struct caller *caller);

/* Keeping and restoring. See core/journal.h. */

/* From now on changes go to `journal`, which must outlive the callers. NULL stops that. */
void store_attach(struct store *store, struct journal *journal);

/* NULL when out of memory. */
struct store_scan *store_scan_new(struct caller *caller);
/* Appends the next records, a few hundred KiB at most unless one value is larger, to `sink`, under
 * the data's locks. STATUS_AGAIN, STATUS_OK at the end, or STATUS_NO_MEMORY. Writers never park. */
enum status store_scan_step(struct store_scan *scan, struct caller *caller, struct journal *sink);
void store_scan_free(struct store_scan *scan, struct caller *caller);

/* Applies untrusted records in order, before any other caller runs, and expires nothing. Give it
 * some 32 at a time, so that it can prefetch. On STATUS_REFUSED (malformed) or STATUS_NO_MEMORY,
 * `*applied` is the index of the record at fault. */
enum status store_replay(struct caller *caller, const struct slice *records, size_t count,
                         size_t *applied);

struct store_replay_end {
    bool drop_items; /* They could be stale. */
    bool skip_ahead; /* Clients may have seen CAS values, versions and ids that the log lost. */
};

/* Ends recovery: completes indexes and raises the caller's time to store_clock. STATUS_NO_MEMORY if
 * entities and counters exceed the limit. `*diverged` says that the store now differs from its
 * records (items were dropped, or numbers skipped), so take a snapshot before serving. */
enum status store_replay_end(struct caller *caller, struct store_replay_end how, bool *diverged);

/* The latest second at which anything was seen to expire. */
uint32_t store_clock(struct store *store);
/* About how many bytes a scan would produce. */
size_t store_data_size(struct store *store);
