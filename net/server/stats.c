#include "net/server/stats.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/decimal.h"
#include "net/server/server.h"

enum { NAME_SIZE = 64, VALUE_SIZE = 1024 };

__attribute__((format(printf, 3, 4))) static void
put_format(struct stat_sink *sink, const char *name, const char *format, ...)
{
    char value[VALUE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    /* A path may hold anything, but a value is one word. */
    for (char *byte = value; *byte; byte++)
        if ((unsigned char)*byte <= ' ') *byte = '?';
    sink->put(sink, name, value);
}

static void put_text(struct stat_sink *sink, const char *name, const char *text)
{
    put_format(sink, name, "%s", text ? text : "NULL");
}

static void put_yes_no(struct stat_sink *sink, const char *name, bool yes)
{
    sink->put(sink, name, yes ? "yes" : "no");
}

static uint64_t meter_total(const struct server *server, unsigned meter)
{
    uint64_t total = meters_read(&server->meters, meter);
    for (unsigned i = 0; i < server->worker_count; i++)
        total += meters_read(worker_meters(server->workers[i]), meter);
    return total;
}

static uint64_t meter_since_reset(const struct server *server, unsigned meter)
{
    uint64_t at_reset = server->meters_at_reset.counts[meter]; /* First, so the total is later. */
    return meter_total(server, meter) - at_reset;
}

void stats_reset(void *context)
{
    struct server *server = context;
    for (unsigned meter = 0; meter < METER_COUNT; meter++)
        server->meters_at_reset.counts[meter] = meter_total(server, meter);
}

static void report_process(const struct server *server, struct stat_sink *sink)
{
    uint64_t uptime_ns = clock_uptime_ns();
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    stat_put_number(sink, "pid", (uint64_t)getpid());
    stat_put_number(sink, "uptime", (uptime_ns - server->started_ns) / NS_PER_SECOND);
    stat_put_number(sink, "time", clock_at(&server->clock, uptime_ns));
    stat_put_number(sink, "pointer_size", 8 * sizeof(void *));
    put_format(sink, "rusage_user", "%ld.%06ld", (long)usage.ru_utime.tv_sec,
               (long)usage.ru_utime.tv_usec);
    put_format(sink, "rusage_system", "%ld.%06ld", (long)usage.ru_stime.tv_sec,
               (long)usage.ru_stime.tv_usec);
    stat_put_number(sink, "threads", server->worker_count);
    put_text(sink, "io_backend", loop_kind_name(server->loop_kind));
    put_text(sink, "durability", durability_name(server->options->durability));
}

static void report_traffic(const struct server *server, struct stat_sink *sink)
{
    static const char *const names[METER_LATENCY_SUM_US] = {
        [METER_CONNECTIONS] = "total_connections",
        [METER_REJECTED_CONNECTIONS] = "rejected_connections",
        [METER_LISTEN_PAUSES] = "listen_disabled_num",
        [METER_LISTEN_PAUSED_US] = "time_in_listen_disabled_us",
        [METER_IDLE_KICKS] = "idle_kicks",
        [METER_TLS_FAILURES] = "ssl_handshake_errors",
        [METER_YIELDS] = "conn_yields",
        [METER_BYTES_READ] = "bytes_read",
        [METER_BYTES_WRITTEN] = "bytes_written",
    };
    unsigned connections = server_connection_count(server);
    stat_put_number(sink, "max_connections", server->options->connections_max);
    stat_put_number(sink, "curr_connections", connections);
    stat_put_number(sink, "connection_structures", connections);
    stat_put_number(sink, "accepting_conns", server->accepting);
    for (unsigned meter = 0; meter < COUNT_OF(names); meter++)
        stat_put_number(sink, names[meter], meter_since_reset(server, meter));
}

/* Each bucket includes those below it, as Prometheus wants. */
static void report_latency(const struct server *server, struct stat_sink *sink)
{
    uint64_t requests = 0;
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        requests += meter_since_reset(server, METER_LATENCY_BUCKETS + bucket);
        char name[NAME_SIZE];
        char *bound = stpcpy(name, "latency_le_");
        stpcpy(decimal_write(bound, (uint64_t)LATENCY_BOUND_MIN_US << bucket), "_us");
        stat_put_number(sink, bucket < LATENCY_BUCKETS - 1 ? name : "latency_count", requests);
    }
    stat_put_number(sink, "latency_sum_us", meter_since_reset(server, METER_LATENCY_SUM_US));
}

static void report_addresses(const struct options *options, struct stat_sink *sink)
{
    struct buffer hosts = {0};
    for (size_t i = 0; i < options->endpoint_count; i++)
        buffer_printf(&hosts, "%s%s", i ? "," : "", options->endpoints[i].host);
    stat_put_number(sink, "tcpport", options->socket_path ? 0 : options->port);
    stat_put_number(sink, "udpport", 0);
    put_text(sink, "inter", hosts.size && !hosts.failed ? hosts.data : "localhost");
    put_text(sink, "domain_socket", options->socket_path);
    put_format(sink, "umask", "%o", options->socket_mask);
    stat_put_number(sink, "tcp_backlog", options->backlog);
    buffer_free(&hosts);
}

static void report_tls_settings(const struct options *options, struct stat_sink *sink)
{
    put_yes_no(sink, "ssl_enabled", options->tls_enabled);
    put_text(sink, "ssl_chain_cert", options->tls.chain_path);
    put_text(sink, "ssl_key", options->tls.key_path);
    stat_put_number(sink, "ssl_verify_mode", options->tls_verify);
    put_text(sink, "ssl_ciphers", options->tls.ciphers);
    put_text(sink, "ssl_ca_cert", options->tls.authorities_path);
    put_yes_no(sink, "ssl_session_cache", options->tls.session_cache);
    put_format(sink, "ssl_min_version", "tlsv1.%u", options->tls.minor_version_min);
}

static void report_settings(const struct server *server, struct stat_sink *sink)
{
    const struct options *options = server->options;
    stat_put_number(sink, "maxbytes", store_commons(server->store)->memory_limit);
    stat_put_number(sink, "maxconns", options->connections_max);
    report_addresses(options, sink);
    stat_put_number(sink, "verbosity", server->verbosity);
    put_text(sink, "evictions", options->evictions_disabled ? "off" : "on");
    stat_put_number(sink, "num_threads", options->threads);
    stat_put_number(sink, "item_size_max", options->value_size_max);
    stat_put_number(sink, "idle_timeout", options->idle_timeout);
    put_text(sink, "binding_protocol", "ascii");
    put_yes_no(sink, "cas_enabled", true);
    put_yes_no(sink, "maxconns_fast", true);
    put_yes_no(sink, "auth_enabled_sasl", false);
    put_yes_no(sink, "auth_enabled_ascii", options->passwords_path != NULL);
    put_yes_no(sink, "flush_enabled", !options->flush_disabled);
    put_yes_no(sink, "dump_enabled", !options->dump_disabled);
    put_yes_no(sink, "shutdown_command", options->shutdown_enabled);
    report_tls_settings(options, sink);
    put_text(sink, "io_backend", loop_kind_name(server->loop_kind));
    put_text(sink, "durability", durability_name(options->durability));
    put_text(sink, "dir", options->directory);
}

static void put_for_socket(struct stat_sink *sink, int fd, const char *field, const char *value)
{
    char name[NAME_SIZE];
    (void)snprintf(name, sizeof name, "%d:%s", fd, field);
    put_text(sink, name, value);
}

static void report_connection(const struct connection *connection, void *sink)
{
    /* The nearest of memcached's states. */
    static const char *const states[] = {
        [SESSION_WANTS_INPUT] = "conn_waiting", [SESSION_OUTPUT_FULL] = "conn_mwrite",
        [SESSION_WORKING] = "conn_parse_cmd",   [SESSION_PARKED] = "conn_io_queue",
        [SESSION_CLOSING] = "conn_closing",
    };
    uint64_t active_ns = connection->active_ns;
    char idle[NAME_SIZE];
    (void)snprintf(idle, sizeof idle, "%" PRIu64, (clock_uptime_ns() - active_ns) / NS_PER_SECOND);
    put_for_socket(sink, connection->fd, "addr", connection->peer);
    put_for_socket(sink, connection->fd, "listen_addr", connection->listener);
    put_for_socket(sink, connection->fd, "state", states[connection->state]);
    put_for_socket(sink, connection->fd, "secs_since_last_cmd", idle);
}

static void report_connections(const struct server *server, struct stat_sink *sink)
{
    for (size_t i = 0; i < server->listeners.count; i++) {
        const struct listener *listener = &server->listeners.all[i];
        put_for_socket(sink, listener->fd, "addr", listener->name);
        put_for_socket(sink, listener->fd, "state", "conn_listening");
    }
    for (unsigned i = 0; i < server->worker_count; i++)
        worker_visit(server->workers[i], report_connection, sink);
}

void stats_report(void *context, enum server_stats group, struct stat_sink *sink)
{
    const struct server *server = context;
    switch (group) {
    case SERVER_STATS_GENERAL:
        report_process(server, sink);
        report_traffic(server, sink);
        report_latency(server, sink);
        break;
    case SERVER_STATS_SETTINGS: report_settings(server, sink); break;
    case SERVER_STATS_CONNS: report_connections(server, sink); break;
    }
}
