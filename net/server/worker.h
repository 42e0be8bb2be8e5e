/* A thread with an event loop, which serves its own connections in turns.
 *
 * Locking: every call is thread-safe, except start, join and free. */
#pragma once

#include "net/server/connection.h"

struct server;

/* Returns once it is serving. NULL once it has logged why not. */
struct worker *worker_start(struct server *server, unsigned index);
/* It runs no more requests, sends what it owes within a short time, and ends. */
void worker_stop(struct worker *worker);
void worker_join(struct worker *worker);
/* After that, and once nothing can wake it. */
void worker_free(struct worker *worker);

/* Takes the connection. */
void worker_adopt(struct worker *worker, struct connection *connection);
/* Starts a turn, if none is under way. */
void worker_wake(struct worker *worker);

unsigned worker_connection_count(const struct worker *worker);
const struct meters *worker_meters(const struct worker *worker);
/* Until it returns, the worker can neither add nor close a connection. */
void worker_visit(struct worker *worker, void (*visit)(const struct connection *, void *context),
                  void *context);
