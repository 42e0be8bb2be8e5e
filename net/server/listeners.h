/* The sockets that clients connect to.
 *
 * Errors: a call that returns false has logged why. */
#pragma once

#include <sys/socket.h>

#include "net/server/options.h"

enum { LISTENERS_MAX = 2 * ENDPOINTS_MAX, SOCKET_NAME_SIZE = 120 };

struct listener {
    int fd;
    bool is_tcp;
    bool uses_tls;
    enum tls_verify verify;
    char name[SOCKET_NAME_SIZE];
};

/* All zero is none. */
struct listeners {
    struct listener all[LISTENERS_MAX];
    size_t count;
    const char *socket_path; /* To be removed at the end. */
};

/* Claims the ports, which may take root, but leaves them refusing connections. */
bool listeners_bind(struct listeners *listeners, const struct options *options);
/* Makes the Unix socket, so that it belongs to the final user, and starts listening. */
bool listeners_open(struct listeners *listeners, const struct options *options);
/* Leaves the list readable, for the workers that have yet to stop. */
void listeners_close(const struct listeners *listeners);

/* As in memcached's stats: "tcp:127.0.0.1:11211", "tcp6:[::1]:11211". */
void socket_name(char name[SOCKET_NAME_SIZE], const struct sockaddr *address, socklen_t size);
