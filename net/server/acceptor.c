#include "net/server/acceptor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "net/server/log.h"

enum { ACCEPTS_IN_A_ROW = 64, PAUSE_MS = 100, LOG_FLUSH_PERIOD_MS = 1000 };

static void turn_away(struct server *server, const struct listener *listener, int fd)
{
    static const char reply[] = "ERROR Too many open connections\r\n";
    meters_add(&server->meters, METER_REJECTED_CONNECTIONS, 1);
    log_limited("turned a client away: all %u connections are in use; see -c",
                server->options->connections_max);
    if (!listener->uses_tls) (void)send(fd, reply, sizeof reply - 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(fd);
}

/* 0 or an errno. */
static int accept_one(struct server *server, const struct listener *listener)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    int fd = accept4(listener->fd, (struct sockaddr *)&address, &size, SOCK_CLOEXEC);
    if (fd < 0) return errno;
    if (server_connection_count(server) >= server->options->connections_max) {
        turn_away(server, listener, fd);
        return 0;
    }

    char peer[SOCKET_NAME_SIZE];
    struct arrival arrival = {.fd = fd, .peer = listener->name, .listener = listener->name};
    if (listener->is_tcp) {
        socket_name(peer, (struct sockaddr *)&address, size);
        arrival.peer = peer;
    }
    if (listener->uses_tls) arrival.tls = tls_new(server->tls, listener->verify);
    if (listener->uses_tls && !arrival.tls) {
        close(fd);
        return ENOMEM;
    }
    meters_add(&server->meters, METER_CONNECTIONS, 1);
    return server_admit(server, &arrival) ? 0 : ENOMEM;
}

/* False if something has run out. The listener then stays readable, and polling it would spin. */
static bool accept_waiting(struct server *server, const struct listener *listener)
{
    int error = 0;
    for (unsigned i = 0; i < ACCEPTS_IN_A_ROW && !error; i++) error = accept_one(server, listener);
    if (error != EMFILE && error != ENFILE && error != ENOBUFS && error != ENOMEM) return true;
    if (server->accepting) {
        meters_add(&server->meters, METER_LISTEN_PAUSES, 1);
        log_limited("cannot accept connections for now: %s", strerror(error));
    }
    return false;
}

/* False if one asks for a stop. */
static bool handle_signals(struct server *server, int signals)
{
    for (struct signalfd_siginfo received; read(signals, &received, sizeof received) > 0;) {
        if (received.ssi_signo != SIGHUP) return false;
        if (server->tls && server_load_tls(server)) log_line("reloaded the TLS certificates");
    }
    return true;
}

void acceptor_run(struct server *server, int signals)
{
    const struct listeners *listeners = &server->listeners;
    struct pollfd polled[1 + LISTENERS_MAX] = {{.fd = signals, .events = POLLIN}};
    for (size_t i = 0; i < listeners->count; i++)
        polled[1 + i] = (struct pollfd){.fd = listeners->all[i].fd, .events = POLLIN};

    for (uint64_t flush_ns = 0;;) {
        if (!server->accepting) {
            poll(polled, 1, PAUSE_MS);
            meters_add(&server->meters, METER_LISTEN_PAUSED_US, PAUSE_MS * 1000);
        }
        poll(polled, 1 + listeners->count, server->accepting ? LOG_FLUSH_PERIOD_MS : 0);
        if (polled[0].revents && !handle_signals(server, signals)) return;

        bool accepting = true;
        for (size_t i = 0; i < listeners->count && accepting; i++)
            if (polled[1 + i].revents) accepting = accept_waiting(server, &listeners->all[i]);
        server->accepting = accepting;

        if (clock_uptime_ns() < flush_ns) continue;
        log_flush();
        flush_ns = clock_uptime_ns() + (uint64_t)LOG_FLUSH_PERIOD_MS * NS_PER_MS;
    }
}
