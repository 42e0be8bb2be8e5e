/* What all sessions of one server share, and what they need from the server around them.
 *
 * Locking: every call is thread-safe, except new and free. Hooks run on any worker. */
#pragma once

#include "core/store.h"
#include "persist/persist.h"

/* Takes one "STAT name value" line. */
struct stat_sink {
    void (*put)(struct stat_sink *sink, const char *name, const char *value);
};

void stat_put_number(struct stat_sink *sink, const char *name, uint64_t number);

enum server_stats {
    SERVER_STATS_GENERAL,  /* The process, its connections and their bytes. */
    SERVER_STATS_SETTINGS, /* All of "stats settings". */
    SERVER_STATS_CONNS,    /* All of "stats conns". */
};

struct service_options {
    struct store *store;
    struct persist *persist;
    const struct passwords *passwords; /* NULL lets everyone in. */
    bool flush_allowed;
    bool shutdown_allowed;
    bool dump_allowed;

    void *server; /* The hooks' first argument. */
    void (*stats)(void *server, enum server_stats group, struct stat_sink *sink);
    void (*stats_reset)(void *server);
    void (*set_verbosity)(void *server, unsigned level);
    void (*shut_down)(void *server);
    /* One line for the operator. The server limits their rate. */
    void (*report)(void *server, const char *message);
};

/* NULL when out of memory. */
struct service *service_new(const struct service_options *options);
/* Frees its desks too; their sessions must be gone. Accepts NULL. */
void service_free(struct service *service);

/* Reads lines of "user:password". NULL, with the number of the bad line (0 if there is no user or
 * no memory), on failure. */
struct passwords *passwords_parse(struct slice text, unsigned *bad_line);
/* Accepts NULL. */
void passwords_free(struct passwords *passwords);
