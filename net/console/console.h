/* The HTTP side of a server: the console's page, /api, /metrics and /health.
 *
 * It is a client like any other. /api passes its body to a worker as protocol requests and streams
 * the replies back, so passwords, durability and limits hold as they do on the main port.
 *
 * Locking: the calls are for the main thread. Requests are served on threads of its own.
 * Errors:  a call that returns false has logged why. console_close cleans up after any of them. */
#pragma once

#include <gnutls/gnutls.h>

#include "net/server/server.h"

/* Starts as all zero, but for `server`. Without --http it does nothing. */
struct console {
    struct server *server;
    struct listeners listeners;
    struct MHD_Daemon *daemons[LISTENERS_MAX];
    gnutls_datum_t chain, key, authorities; /* In PEM, for the TLS library of libmicrohttpd. */
};

/* Does what may take root: claims the port and reads the keys. */
bool console_claim(struct console *console);
/* Starts serving, once the workers run, and logs the URL. */
bool console_start(struct console *console);
/* Waits for the requests in progress, so the workers must still run. */
void console_close(struct console *console);
