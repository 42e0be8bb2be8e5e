/* What a transaction or a batch will write, and the conditions on which it may. Private to this
 * folder.
 *
 * Ownership: a draft copies its keys and owns its writes.
 * Errors:    past a limit, calls refuse with ERROR_TOO_LARGE. A draft that has met any error is
 *            good only for draft_clear. */
#pragma once

#include "core/counter/commit.h"
#include "core/entity/commit.h"
#include "core/entity/reading.h"

enum { DRAFT_WRITES_MAX = 10000, DRAFT_KEYS_MAX = 100000, DRAFT_SIZE_MAX = 16 << 20 };

/* The versions that a key may have at the commit. An absent entity has version 0. */
struct versions {
    uint64_t least, most;
};

#define VERSIONS_ANY ((struct versions){0, UINT64_MAX})
#define VERSIONS_PRESENT ((struct versions){1, UINT64_MAX})
#define VERSIONS_ONLY(version) ((struct versions){version, version})

static inline bool versions_hold(struct versions versions, uint64_t version)
{
    return versions.least <= version && version <= versions.most;
}

static inline bool versions_are_any(struct versions versions)
{
    return versions.least == 0 && versions.most == UINT64_MAX;
}

struct draft_entity {
    struct versions allowed;
    /* A touch makes no new version, so a time to live that a reply may show is checked apart. */
    bool timed;
    uint32_t expires;
    bool written;
    uint32_t serial; /* Of its last write, within the draft. */
    struct write write;
    UT_hash_handle hh;
    char key[];
};

struct draft_counter {
    struct counter_change change;
    UT_hash_handle hh;
    char name[];
};

/* Set `namespace`, which must outlive it, and leave the rest zero. */
struct draft {
    struct namespace *namespace;
    struct draft *parent; /* The transaction around a batch, through which it reads counters. */
    struct draft_entity *entities;
    struct draft_counter *counters;
    uint64_t counters_stamp; /* From when it first listed the counters, or 0. */
    size_t writes;           /* Keys written. */
    uint32_t serial;
    size_t size;            /* Of keys and values, as the limit counts them. */
    size_t memory;          /* All that it holds. */
    struct reading reading; /* Of its queries. Outdated also by a counter that it saw change. */
};

void draft_clear(struct draft *draft, struct caller *caller);
/* Counts something more that it holds against the limits. */
enum status draft_grow(struct draft *draft, struct caller *caller, size_t size, size_t memory);

/* Finds or makes the entry for an encoded key. */
enum status draft_entity(struct draft *draft, struct caller *caller, struct slice key,
                         struct draft_entity **found);
/* Narrows what the key may hold before the draft's own writes. */
void draft_require(struct draft_entity *entry, struct versions versions);
/* Requires it to keep the time to live that it was seen with. */
void draft_require_expiry(struct draft_entity *entry, uint32_t expires);
/* Takes over a prepared write, or an empty one to delete. */
enum status draft_write(struct draft *draft, struct caller *caller, struct draft_entity *entry,
                        struct write *write);

/* What stands in for the version of a write until it is committed. */
uint64_t draft_version(const struct draft_entity *entry);
/* The entity as the draft sees it, retained, or NULL; and its version. Unless that is the draft's
 * own write, the commit will require it unchanged. */
enum status draft_lookup(struct draft *draft, struct caller *caller, struct draft_entity *entry,
                         struct entity **entity, uint64_t *version);

/* Runs an operation on the draft's view of a counter. `receiver` may be NULL. */
enum status draft_run_counter(struct draft *draft, struct caller *caller,
                              const struct operation *operation, struct receiver *receiver);
/* The state that a counter has before the draft's own changes, of which the commit will check
 * `check`. */
enum status draft_read_counter(struct draft *draft, struct caller *caller, struct slice name,
                               enum counter_check check, struct counter_state *state);
/* Follows the draft's changes to a counter with the effect of `next`. */
enum status draft_change_counter(struct draft *draft, struct caller *caller,
                                 const struct counter_change *next);

/* Moves the writes into the parent, or ends in STATUS_NOT_STORED with none moved if a condition
 * does not hold there. */
enum status draft_merge(struct draft *draft, struct caller *caller);
/* As commit_run; STATUS_NOT_STORED if an entity's condition fails, STATUS_EXISTS if a counter's
 * does or its reading is outdated. */
enum status draft_commit(struct draft *draft, struct caller *caller);

static inline struct slice draft_entity_key(const struct draft_entity *entry)
{
    return (struct slice){entry->key, entry->hh.keylen};
}
