#include "net/console/console.h"

#include <fcntl.h>

#include "net/console/routes.h"
#include "net/server/log.h"

enum { CONNECTIONS_MAX = 64, IDLE_SECONDS_MAX = 60 };

static bool load(const char *path, gnutls_datum_t *pem)
{
    return !path || gnutls_load_file(path, pem) == 0 || log_failure("cannot read %s", path);
}

bool console_claim(struct console *console)
{
    const struct options *options = console->server->options;
    if (!options->http.port) return true;
    struct options own = *options;
    own.socket_path = NULL;
    own.endpoints[0] = options->http;
    own.endpoint_count = 1;
    if (!listeners_bind(&console->listeners, &own)) return false;

    const struct tls_options *tls = &options->tls;
    return !console->listeners.all[0].uses_tls ||
           (load(tls->chain_path, &console->chain) &&
            load(tls->key_path ? tls->key_path : tls->chain_path, &console->key) &&
            load(tls->authorities_path, &console->authorities));
}

static struct MHD_Daemon *serve(struct console *console, const struct listener *listener)
{
    bool only_tls13 = console->server->options->tls.minor_version_min > 2;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, console->chain.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, console->key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0,
         only_tls13 ? "NORMAL:-VERS-ALL:+VERS-TLS1.3" : "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {listener->verify ? MHD_OPTION_HTTPS_MEM_TRUST : MHD_OPTION_END, 0,
         console->authorities.data},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     (listener->uses_tls ? MHD_USE_TLS : 0);
    /* The daemon closes the socket that it is given. */
    int fd = fcntl(listener->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0 || listen(fd, CONNECTIONS_MAX)) return NULL;
    return MHD_start_daemon(flags, 0, NULL, NULL, routes_answer, console, MHD_OPTION_LISTEN_SOCKET,
                            fd, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
                            MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS_MAX,
                            MHD_OPTION_NOTIFY_COMPLETED, routes_finish, NULL, MHD_OPTION_ARRAY,
                            listener->uses_tls ? tls : &tls[COUNT_OF(tls) - 1], MHD_OPTION_END);
}

bool console_start(struct console *console)
{
    for (size_t i = 0; i < console->listeners.count; i++) {
        const struct listener *listener = &console->listeners.all[i];
        console->daemons[i] = serve(console, listener);
        if (!console->daemons[i])
            return log_failure("cannot serve the console on %s%s", listener->name,
                               listener->uses_tls ? "; it needs its key in PEM" : "");
        log_line("the console is at %s://%s/", listener->uses_tls ? "https" : "http",
                 strchr(listener->name, ':') + 1);
    }
    return true;
}

void console_close(struct console *console)
{
    for (size_t i = 0; i < console->listeners.count; i++)
        if (console->daemons[i]) MHD_stop_daemon(console->daemons[i]);
    listeners_close(&console->listeners);
    if (console->key.data) explicit_bzero(console->key.data, console->key.size);
    gnutls_free(console->key.data);
    gnutls_free(console->chain.data);
    gnutls_free(console->authorities.data);
}
