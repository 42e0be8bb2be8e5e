#include "net/server/listeners.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "net/server/log.h"

enum { BIND_TRIES = 50, BIND_PAUSE_US = 20 * 1000, SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC };

void socket_name(char name[SOCKET_NAME_SIZE], const struct sockaddr *address, socklen_t size)
{
    char host[64] = "?", port[8] = "?";
    getnameinfo(address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    (void)snprintf(name, SOCKET_NAME_SIZE,
                   address->sa_family == AF_INET6 ? "tcp6:[%s]:%s" : "tcp:%s:%s", host, port);
}

static bool cannot_listen(const char *name, int error)
{
    return log_failure("cannot listen on %s: %s", name, strerror(error));
}

static void turn_on(int fd, int level, int option)
{
    setsockopt(fd, level, option, &(int){1}, sizeof(int));
}

/* The socket, or a negative errno. Accepted sockets inherit its options. */
static int bind_tcp(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (fd < 0) return -errno;
    turn_on(fd, SOL_SOCKET, SO_REUSEADDR);
    turn_on(fd, SOL_SOCKET, SO_KEEPALIVE);
    turn_on(fd, IPPROTO_TCP, TCP_NODELAY);
    if (address->ai_family == AF_INET6) turn_on(fd, IPPROTO_IPV6, IPV6_V6ONLY);

    /* A port can outlive a killed server by some milliseconds. */
    for (unsigned tries = 1; bind(fd, address->ai_addr, address->ai_addrlen); tries++) {
        int error = errno;
        if (error != EADDRINUSE || tries == BIND_TRIES) {
            close(fd);
            return -error;
        }
        usleep(BIND_PAUSE_US);
    }
    return fd;
}

static bool has_listener(const struct listeners *listeners, const struct listener *wanted)
{
    for (size_t i = 0; i < listeners->count; i++) {
        const struct listener *listener = &listeners->all[i];
        if (!strcmp(listener->name, wanted->name) && listener->uses_tls == wanted->uses_tls &&
            listener->verify == wanted->verify)
            return true;
    }
    return false;
}

/* A name may stand for addresses that this machine lacks, such as IPv6 ones. One must work. */
static bool bind_addresses(struct listeners *listeners, const struct addrinfo *address,
                           struct listener listener)
{
    bool bound = false;
    for (; address; address = address->ai_next) {
        socket_name(listener.name, address->ai_addr, address->ai_addrlen);
        if (has_listener(listeners, &listener)) {
            bound = true;
            continue;
        }
        if (listeners->count == LISTENERS_MAX) return cannot_listen(listener.name, EMFILE);
        listener.fd = bind_tcp(address);
        if (listener.fd == -EAFNOSUPPORT || listener.fd == -EADDRNOTAVAIL) continue;
        if (listener.fd < 0) return cannot_listen(listener.name, -listener.fd);
        listeners->all[listeners->count++] = listener;
        bound = true;
    }
    return bound || cannot_listen(listener.name, -listener.fd);
}

/* An empty host is loopback. */
static bool bind_endpoint(struct listeners *listeners, const struct endpoint *endpoint,
                          const struct options *options)
{
    unsigned number = endpoint->port ? endpoint->port : options->port;
    if (!number) return true;
    char port[12];
    (void)snprintf(port, sizeof port, "%u", number);

    bool everywhere = !strcmp(endpoint->host, "*");
    const char *host = everywhere || !endpoint->host[0] ? NULL : endpoint->host;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = everywhere ? AI_PASSIVE : 0};
    struct addrinfo *addresses;
    int error = getaddrinfo(host, port, &hints, &addresses);
    if (error) return log_failure("cannot listen on %s: %s", endpoint->host, gai_strerror(error));

    struct listener listener = {
        .is_tcp = true,
        .uses_tls = options->tls_enabled && endpoint->tls != ENDPOINT_TLS_NONE,
        .verify = options->tls_verify,
    };
    if (endpoint->tls == ENDPOINT_TLS_BASIC) listener.verify = TLS_VERIFY_NONE;
    if (endpoint->tls == ENDPOINT_TLS_MUTUAL) listener.verify = TLS_VERIFY_REQUIRE;
    bool bound = bind_addresses(listeners, addresses, listener);
    freeaddrinfo(addresses);
    return bound;
}

bool listeners_bind(struct listeners *listeners, const struct options *options)
{
    static const struct endpoint loopback;
    if (options->socket_path) return true;
    if (!options->endpoint_count && !bind_endpoint(listeners, &loopback, options)) return false;
    for (size_t i = 0; i < options->endpoint_count; i++)
        if (!bind_endpoint(listeners, &options->endpoints[i], options)) return false;
    return listeners->count || log_failure("-p 0 leaves nothing to listen on; give a port or -s");
}

/* Only a socket that nobody answers on is a leftover. */
static void remove_leftover(const struct sockaddr_un *address)
{
    struct stat status;
    if (lstat(address->sun_path, &status) || !S_ISSOCK(status.st_mode)) return;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (probe < 0) return;
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) && errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(probe);
}

static bool bind_unix(struct listeners *listeners, const char *path, unsigned mask)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) return cannot_listen(path, ENAMETOOLONG);
    slice_copy(address.sun_path, slice_from_string(path));
    remove_leftover(&address);

    struct listener *listener = &listeners->all[listeners->count++];
    (void)snprintf(listener->name, sizeof listener->name, "unix:%s", address.sun_path);
    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (listener->fd < 0 || bind(listener->fd, (struct sockaddr *)&address, sizeof address))
        return cannot_listen(listener->name, errno);
    listeners->socket_path = path;
    /* Nobody can connect before listen, so the mode is right in time. */
    return !chmod(path, mask) || cannot_listen(listener->name, errno);
}

bool listeners_open(struct listeners *listeners, const struct options *options)
{
    if (options->socket_path && !bind_unix(listeners, options->socket_path, options->socket_mask))
        return false;
    for (size_t i = 0; i < listeners->count; i++)
        if (listen(listeners->all[i].fd, (int)options->backlog))
            return cannot_listen(listeners->all[i].name, errno);
    return true;
}

void listeners_close(const struct listeners *listeners)
{
    for (size_t i = 0; i < listeners->count; i++)
        if (listeners->all[i].fd >= 0) close(listeners->all[i].fd);
    if (listeners->socket_path) unlink(listeners->socket_path);
}
