/* The command line.
 *
 * Ownership: strings point into `argv`, which parsing may cut up. */
#pragma once

#include "net/io/tls.h"
#include "persist/persist.h"

enum { ENDPOINTS_MAX = 64, HOST_SIZE_MAX = 256 };

enum io_choice { IO_AUTO, IO_URING, IO_EPOLL };

/* The prefix of a listen address. */
enum endpoint_tls {
    ENDPOINT_TLS_USUAL,  /* As -Z and ssl_verify_mode say. */
    ENDPOINT_TLS_NONE,   /* notls: */
    ENDPOINT_TLS_BASIC,  /* btls: asks for no certificate. */
    ENDPOINT_TLS_MUTUAL, /* mtls: requires one. */
};

struct endpoint {
    char host[HOST_SIZE_MAX]; /* A name or an address without brackets; "*" for all interfaces. */
    unsigned port;            /* For -l, 0 means that of -p. */
    enum endpoint_tls tls;
};

struct options {
    struct endpoint endpoints[ENDPOINTS_MAX]; /* None means loopback. */
    size_t endpoint_count;
    unsigned port;
    const char *socket_path;
    unsigned socket_mask;
    unsigned backlog;
    unsigned connections_max; /* 0 until process_fit_connections has chosen. */
    unsigned idle_timeout;    /* Seconds, or 0. */
    struct endpoint http;     /* Off if its port is 0. */

    unsigned threads;
    unsigned memory_mib;
    unsigned value_size_max;
    bool evictions_disabled;
    const char *directory; /* NULL for the default. */
    enum durability durability;
    enum io_choice io;

    bool flush_disabled;
    bool dump_disabled;
    bool shutdown_enabled;
    const char *passwords_path;
    bool tls_enabled;
    struct tls_options tls;
    enum tls_verify tls_verify;

    bool daemon;
    bool core_dumps;
    const char *user;
    const char *pid_path;
    unsigned verbosity;

    bool check;
    bool salvage;
    const char *restore_path;
    bool help;
    bool version;
};

/* Fills in the defaults too. False once it has logged what is wrong. */
bool options_parse(struct options *options, int argc, char **argv);
void options_print_help(void);

const char *durability_name(enum durability durability);
