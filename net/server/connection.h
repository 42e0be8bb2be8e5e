/* One client: a stream, a session, and the replies that wait between them for the log.
 *
 * Ownership: any thread may make one. From connection_start on it belongs to one worker.
 * Locking:   other threads may read the fields above `stream` while the worker lists it. */
#pragma once

#include "net/io/loop.h"
#include "net/protocol/session.h"
#include "net/server/meters.h"

/* Where a connection comes from. */
struct arrival {
    int fd;
    struct tls *tls; /* NULL for plain text. */
    const char *peer;
    const char *listener; /* Must outlive the connection. */
    bool trusted;         /* It needs no password. */
};

/* What connections use of their worker. */
struct turn {
    struct loop *loop;
    struct desk *desk;
    struct caller *caller;
    uint64_t started_ns;
    uint64_t ended_ns;
    uint64_t position; /* From store_end_turn. */
    uint64_t settled;
    struct meters meters;
};

/* The output up to `end` may go once the log has settled up to `position`. */
struct hold {
    size_t end;
    uint64_t position;
    uint64_t arrived_ns;
    uint64_t requests;
};

/* A write is in the log's batch in flight or in the next, so a few holds are as good as many. Past
 * them, the last one grows. */
enum { HOLDS_MAX = 4 };

struct connection {
    int fd;
    bool trusted;
    const char *listener;
    _Atomic uint64_t active_ns; /* When it last ran or sent. */
    _Atomic enum session_state state;

    struct stream *stream;
    struct tls *tls;
    struct session *session;
    size_t input_needed; /* Before it is worth running again. */
    uint64_t arrived_ns; /* Of the requests being run. */
    uint64_t requests;   /* Finished, but not yet under a hold. */
    uint64_t depends_on; /* All that it has written or seen, with or without a reply. */
    bool depends_on_turn;

    struct buffer output;
    size_t released; /* How much of the output may be sent. */
    unsigned hold_count;
    struct hold holds[HOLDS_MAX];

    /* The worker's. */
    struct worker *worker;
    bool queued, held;
    struct connection *prev, *next, *prev_queued, *next_queued, *prev_held, *next_held;

    char peer[];
};

/* Takes the socket and its TLS, and closes them if it runs out of memory and returns NULL. */
struct connection *connection_new(const struct arrival *arrival);
/* False when out of memory. */
bool connection_start(struct connection *connection, struct turn *turn);
void connection_free(struct connection *connection);

/* The steps of a turn, in order. Each may be called in any state. */
void connection_prefetch(struct connection *connection);
/* Returns how much output it made. */
size_t connection_run(struct connection *connection, struct turn *turn);
/* Holds this turn's replies until the log has what they show. */
void connection_hold(struct connection *connection, const struct turn *turn);
/* Sends the replies that need wait no longer. */
void connection_release(struct connection *connection, struct turn *turn);

bool connection_can_run(const struct connection *connection);
/* Whether it is broken, or has nothing more to run or send. */
bool connection_is_done(const struct connection *connection);
/* From now on it runs nothing, but it still sends what it owes. */
void connection_wind_down(struct connection *connection);
