/* A store with a journal in memory, and ways to look into all of it. */
#pragma once

#include "core/entity/commit.h"
#include "core/entity/schema.h"
#include "core/store.h"

enum { START_TIME = 1000000 };

/* The allocation that fails next, counting from 1; 0 for none. */
extern unsigned allocations_until_failure;

struct recording {
    struct journal journal;
    struct buffer records; /* Each is a string of core/base/varint.h. */
    enum status admits;
};

struct fixture {
    struct store *store;
    struct caller *caller;
    struct namespace *namespace; /* The default one. */
    struct recording log;
};

void recording_init(struct recording *recording);

void fixture_open(struct fixture *fixture);
/* Opens one from records, at the given time. It needs closing whatever the answer. */
enum status fixture_restore(struct fixture *fixture, struct slice records, uint32_t now,
                            bool skip_ahead);
void fixture_close(struct fixture *fixture);

/* Runs an operation on a whole key, "@@/K:1". `*number` gets the version, or the id reserved. */
enum status fixture_run(struct fixture *fixture, const char *key, struct operation operation,
                        uint64_t *number);
enum status fixture_set(struct fixture *fixture, const char *key, const char *json,
                        uint32_t expires);
bool fixture_has(struct fixture *fixture, const char *key);
enum status fixture_declare(struct fixture *fixture, struct schema_change change);

/* Lists the default namespace: entities, declarations, counts, and every row of every finished
 * index. The listing does not depend on the order in which things were made. */
struct buffer fixture_dump(struct fixture *fixture);
/* Fails the test unless the records restore what the fixture holds. */
void fixture_assert_restores(struct fixture *fixture, struct slice records);
