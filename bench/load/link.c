#include "bench/load/link.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "bench/support.h"

enum { READ_SIZE_MIN = 64 * 1024, GREETING_SIZE_MAX = 256 };

static void set_option(int fd, int level, int name, const void *value, socklen_t size)
{
    if (setsockopt(fd, level, name, value, size)) err(EXIT_FAILURE, "setsockopt");
}

static int bind_and_listen(int fd, const struct sockaddr *address, socklen_t size)
{
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return bind(fd, address, size) || listen(fd, SOMAXCONN) || fcntl(fd, F_SETFL, O_NONBLOCK);
}

static int open_socket(const struct options *options, bool listens)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *addresses;
    int failure = getaddrinfo(options->host, options->port, &hints, &addresses);
    if (failure)
        errx(EXIT_FAILURE, "%s:%s: %s", options->host, options->port, gai_strerror(failure));

    struct timeval patience = {.tv_sec = (time_t)options->timeout + 1};
    for (struct addrinfo *address = addresses; address; address = address->ai_next) {
        int fd = socket(address->ai_family, SOCK_STREAM, 0);
        if (fd < 0) continue;
        /* An accepted socket inherits these. */
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        set_option(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        set_option(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        if (!(listens ? bind_and_listen(fd, address->ai_addr, address->ai_addrlen)
                      : connect(fd, address->ai_addr, address->ai_addrlen))) {
            freeaddrinfo(addresses);
            return fd;
        }
        close(fd);
    }
    err(EXIT_FAILURE, "cannot %s %s:%s", listens ? "listen on" : "connect to", options->host,
        options->port);
}

static SSL *shake_hands(int fd, SSL_CTX *context)
{
    SSL *tls = must_have(SSL_new(context));
    SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_set_read_ahead(tls, 1); /* Or each record costs two system calls. */
    if (!SSL_set_fd(tls, fd) || SSL_connect(tls) != 1)
        errx(EXIT_FAILURE, "the TLS handshake failed");
    return tls;
}

void link_connect(struct link *link, const struct options *options, SSL_CTX *tls,
                  size_t greeting_size)
{
    *link = (struct link){.fd = open_socket(options, false)};
    if (tls) link->tls = shake_hands(link->fd, tls);
    char greeting[GREETING_SIZE_MAX];
    if (greeting_size &&
        recv(link->fd, greeting, greeting_size, MSG_WAITALL) != (ssize_t)greeting_size)
        errx(EXIT_FAILURE, "the server sent no greeting");
    if (fcntl(link->fd, F_SETFL, O_NONBLOCK)) err(EXIT_FAILURE, "fcntl");
}

int link_listen(const struct options *options)
{
    return open_socket(options, true);
}

bool link_accept(struct link *link, int listener)
{
    *link = (struct link){.fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)};
    if (link->fd < 0 && errno != EAGAIN && errno != ECONNABORTED) err(EXIT_FAILURE, "accept");
    return link->fd >= 0;
}

void link_close(struct link *link)
{
    /* A reset leaves no port in TIME_WAIT, which runs of thousands of connections would use up. */
    struct linger reset = {.l_onoff = 1};
    set_option(link->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    SSL_free(link->tls);
    close(link->fd);
    buffer_free(&link->output);
}

void link_watch(const struct link *link, int epoll, void *owner)
{
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.ptr = owner}};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, link->fd, &event)) err(EXIT_FAILURE, "epoll_ctl");
}

static size_t plain_outcome(struct link *link, ssize_t result)
{
    if (result > 0) return (size_t)result;
    if (result == 0 || errno != EAGAIN) link->broken = true;
    return 0;
}

static void tls_failed(struct link *link)
{
    int reason = SSL_get_error(link->tls, 0);
    if (reason != SSL_ERROR_WANT_READ && reason != SSL_ERROR_WANT_WRITE) link->broken = true;
}

void link_flush(struct link *link)
{
    while (link->sent < link->output.size) {
        struct slice rest = slice_skip(buffer_slice(&link->output), link->sent);
        size_t size = 0;
        if (!link->tls)
            size = plain_outcome(link, send(link->fd, rest.data, rest.size, 0));
        else if (!SSL_write_ex(link->tls, rest.data, rest.size, &size))
            tls_failed(link);
        if (!size) return;
        link->sent += size;
    }
    link->output.size = link->sent = 0;
}

bool link_read(struct link *link, struct buffer *input)
{
    char *to = must_have(buffer_reserve(input, READ_SIZE_MIN));
    size_t room = input->capacity - input->size, size = 0;
    if (!link->tls)
        size = plain_outcome(link, recv(link->fd, to, room, 0));
    else if (!SSL_read_ex(link->tls, to, room, &size))
        tls_failed(link);
    input->size += size;
    return link->tls ? size > 0 : size == room;
}
