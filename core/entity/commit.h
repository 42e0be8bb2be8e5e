/* The one way in which entities change: a lone write, a batch, a transaction, DELETE FROM, expiry.
 *
 * Locking: takes the namespace's lock, so do not hold it.
 * Errors:  all or nothing. After STATUS_AGAIN or STATUS_BUSY the same commit may be run again. */
#pragma once

#include "core/entity/namespace.h"

struct counter_commit;

/* All zero is empty. */
struct write {
    struct slice key;      /* Points into `entity`. For a delete, it is borrowed. */
    struct entity *entity; /* NULL deletes the key, whether or not it is there. */
    struct fields *fields; /* Of `entity`. If NULL, the commit parses them. */
    bool keeps_version;    /* Only the time to live changes. */
};

/* Checks and copies an entity to be stored. Needs no lock. Fails as fields_parse does, and then
 * leaves `write` empty. */
enum status write_prepare(struct write *write, struct caller *caller, struct slice key,
                          struct slice json, uint32_t flags, uint32_t expires);
/* Needed whether or not it was committed. Leaves it empty. */
void write_free(struct write *write, struct caller *caller);

struct commit {
    struct write *writes; /* No key twice. After STATUS_OK, each entity has its version. */
    size_t write_count;   /* May be 0. */
    struct counter_commit *counters; /* Or NULL. */
    /* Optional. Runs under the lock, before anything changes and once watchers have been told of
     * all that came before. It may read the namespace and fill in the fields above. Any status but
     * STATUS_OK ends the commit. */
    enum status (*validate)(struct commit *commit, struct namespace *namespace,
                            struct caller *caller);
    bool holds_pin;  /* The caller has PIN_TO_WRITE. */
    bool unfinished; /* Its statement has more commits: queries wait until that pin is gone. */
};

/* Besides what `validate` and the counters answer: ERROR_CONSTRAINT, ERROR_TOO_LARGE (index rows),
 * ERROR_NO_NAMESPACE, STATUS_NO_MEMORY, STATUS_NO_DISK, STATUS_AGAIN and STATUS_BUSY. */
enum status commit_run(struct commit *commit, struct namespace *namespace, struct caller *caller);
