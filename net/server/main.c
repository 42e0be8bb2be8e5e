/* The kindling server. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>
#include <unistd.h>

#include "net/console/console.h"
#include "net/server/acceptor.h"
#include "net/server/log.h"
#include "net/server/process.h"

static bool recover(struct server *server, struct console *console, struct options *options)
{
    if (options->daemon && !process_daemonize()) return false;
    if (!process_prepare(options)) return false;
    bool recovered = process_fit_connections(options) && server_claim(server) &&
                     console_claim(console) && process_settle_in(options) && server_recover(server);
    process_defer_stops();
    return recovered;
}

static bool serve(struct server *server, struct console *console)
{
    int signals = process_open_signals();
    if (signals < 0) return log_failure("cannot watch for signals: %s", strerror(errno));
    bool started = server_start(server) && console_start(console);
    if (started) {
        process_announce_ready(server->options);
        acceptor_run(server, signals);
        process_announce_stopping();
    }
    close(signals);
    return started;
}

int main(int argc, char **argv)
{
    static struct options options;
    static struct server server = {.options = &options};
    static struct console console = {.server = &server};

    if (!options_parse(&options, argc, argv)) return EX_USAGE;
    if (options.help) options_print_help();
    if (options.version) puts("kindling " PACKAGE_VERSION);
    if (options.help || options.version) return EXIT_SUCCESS;

    bool succeeded = options.check || options.salvage
                         ? process_settle_in(&options) && server_inspect(&server)
                         : recover(&server, &console, &options) && serve(&server, &console);
    console_close(&console);
    server_close(&server);
    log_flush();
    process_finish();
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
