/* A real store, with its log in memory. Any call aborts if the store misbehaves. */
#pragma once

#include "core/base/buffer.h"
#include "core/job.h"
#include "core/store.h"
#include "tests/fuzz/fuzz.h"

enum { FIXTURE_START = 1800000000, FIXTURE_VALUE_SIZE_MAX = 2048 };

/* Holds records as a batch on disk does: each is its size, then its bytes. */
struct tape {
    struct journal journal;
    struct buffer records;
};

struct fixture {
    struct store *store;
    struct caller *caller;
    struct tape log;
    struct buffer reply; /* To the latest operation or statement. */
};

/* An empty store that has yet to be replayed into. */
void fixture_open(struct fixture *fixture, uint32_t now);
void fixture_close(struct fixture *fixture);
/* Gives an empty store items, counters, and entities under indexes and rules. */
void fixture_populate(struct fixture *fixture);

/* A populated store that inputs share for as long as none changes it. */
struct fixture *fixture_borrow(void);
/* If it was changed, checks that it recovers and discards it. */
void fixture_return(struct fixture *fixture);

/* These check that a failure changed nothing, and that a statement's reply is JSON. */
enum status fixture_run(struct fixture *fixture, enum verb verb, struct slice key,
                        struct slice value);
enum status fixture_gql(struct fixture *fixture, struct slice text, bool read_only);
/* Steps a job to its end, with its output in `reply`, and frees it. */
enum status fixture_finish(struct fixture *fixture, struct job *job);
/* Does all the background work that is due. */
void fixture_maintain(struct fixture *fixture);

/* Replays the records of a tape, ends recovery and starts the log. */
enum status fixture_replay(struct fixture *fixture, struct slice records);
/* The records of a snapshot. The caller frees them. */
struct buffer fixture_scan(struct fixture *fixture);

/* Checks that clients could not tell the two apart. */
void check_same_data(struct fixture *a, struct fixture *b);
/* Checks that these records, or for the second a snapshot, give the same store again. */
void check_replays_from(struct fixture *fixture, struct slice records);
void check_replays_from_scan(struct fixture *fixture);
/* Checks that a refusal is one line of UTF-8. */
void check_message(const struct error *error);
