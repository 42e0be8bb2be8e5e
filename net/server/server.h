/* One running server: its store, log, listeners and workers.
 *
 * Locking: the calls are for the main thread, unless they say otherwise. Once clients are served,
 *          only atomic fields change, and those that say who guards them.
 * Errors:  a call that returns false has logged why. server_close cleans up after any of them. */
#pragma once

#include "net/server/listeners.h"
#include "net/server/worker.h"

/* Starts as all zero, but for `options`. */
struct server {
    const struct options *options;
    enum loop_kind loop_kind;
    struct clock clock;
    uint64_t started_ns;
    atomic_uint verbosity;

    struct passwords *passwords;
    struct tls_context *tls; /* The main thread's. */
    struct listeners listeners;

    struct store *store;
    struct persist *persist;
    struct service *service;
    struct worker **workers;
    unsigned worker_count;

    /* Off the lines above, which workers read every turn. */
    _Alignas(CACHE_LINE_SIZE) atomic_uint next_worker;
    atomic_bool accepting;
    struct meters meters;          /* The main thread's. */
    struct meters meters_at_reset; /* The sum over all threads at the last "stats reset". */
};

/* Does what may take root: reads passwords and keys, and claims the ports. */
bool server_claim(struct server *server);
/* Recovers the data, after restoring it if the options say so. */
bool server_recover(struct server *server);
/* Starts the workers and opens the ports. */
bool server_start(struct server *server);
/* Lets the workers send what they owe, syncs the log and frees everything. */
void server_close(struct server *server);

/* Runs --check or --salvage. */
bool server_inspect(struct server *server);

/* Reads the TLS certificates again. On failure those in use stay. */
bool server_load_tls(struct server *server);

/* From any thread, between start and close. */

unsigned server_connection_count(const struct server *server);
/* Gives a connection to the least busy worker. Takes its socket and TLS, even on failure. */
bool server_admit(struct server *server, const struct arrival *arrival);
/* A blocking socket, which the caller closes, to a new plain-text connection; or a negative errno.
 * `name` stands for the client in stats and log lines. A trusted one needs no password. */
int server_connect(struct server *server, const char *name, bool trusted);
