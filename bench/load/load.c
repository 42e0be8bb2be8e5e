#include "bench/load/load.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "bench/load/histogram.h"
#include "bench/load/link.h"
#include "bench/load/workload.h"
#include "bench/report.h"
#include "bench/support.h"

enum { EVENTS_MAX = 256, WAIT_MS = 100 };

struct client {
    struct link link;
    struct buffer partial; /* The start of a reply. */
    struct call *calls;    /* `depth` of them. */
    uint64_t *ids;
    size_t hearing;  /* The call whose replies come next; `depth` between batches. */
    uint64_t due_ns; /* Under --rate, when its next batch should go. */
};

struct load {
    const struct options *options;
    struct workload *workload;
    struct client *clients;
    SSL_CTX *tls;
    int epoll;
    struct buffer input; /* Shared, so that it stays in the cache. */
    uint64_t now_ns, end_ns, interval_ns;
    uint64_t unstarted, in_progress; /* Operations. */
    struct histogram latency;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int signal)
{
    (void)signal;
    interrupted = 1;
}

static void skip_finished_calls(const struct load *load, struct client *client)
{
    while (client->hearing < load->options->depth && !client->calls[client->hearing].action)
        client->hearing++;
}

/* Calls with a step left go on, and new ones take the other places. */
static void send_batch(struct load *load, struct client *client)
{
    bool due = client->due_ns <= load->now_ns;
    for (size_t i = 0; i < load->options->depth; i++) {
        struct call *call = &client->calls[i];
        if (!call->action) {
            if (!due || !load->unstarted) continue;
            load->unstarted--;
            load->in_progress++;
            workload_begin(load->workload, call);
            call->started_ns = load->interval_ns ? client->due_ns : load->now_ns;
        }
        workload_ask(load->workload, call, &client->link.output);
    }
    if (due) client->due_ns += load->interval_ns;
    client->hearing = 0;
    skip_finished_calls(load, client);
    link_flush(&client->link);
}

static bool is_waiting(const struct load *load, const struct client *client)
{
    return client->hearing < load->options->depth;
}

/* Returns what is left of `input`. */
static struct slice hear(struct load *load, struct client *client, struct slice input)
{
    while (is_waiting(load, client)) {
        struct call *call = &client->calls[client->hearing];
        if (!workload_hear(load->workload, call, &input)) return input;
        if (!call->action) {
            histogram_add(&load->latency, load->now_ns - call->started_ns);
            load->in_progress--;
        }
        client->hearing++;
        skip_finished_calls(load, client);
    }
    if (input.size) errx(EXIT_FAILURE, "the server sent more replies than there were requests");
    return input;
}

static bool receive(struct load *load, struct client *client)
{
    struct buffer *input = client->partial.size ? &client->partial : &load->input;
    bool more = link_read(&client->link, input);
    load->now_ns = now_ns();
    struct slice rest = hear(load, client, buffer_slice(input));
    if (input == &client->partial) {
        if (rest.size < input->size) buffer_drop_front(input, input->size - rest.size);
    } else {
        buffer_append(&client->partial, rest);
        if (client->partial.failed) must_have(NULL);
        buffer_clear(input);
    }
    return more;
}

static void handle(struct load *load, struct client *client, uint32_t events)
{
    link_flush(&client->link);
    if (events & EPOLLIN) {
        while (receive(load, client) && is_waiting(load, client)) continue;
        if (!is_waiting(load, client)) send_batch(load, client);
    }
    if (client->link.broken || events & (EPOLLRDHUP | EPOLLERR))
        errx(EXIT_FAILURE, "the server closed a connection");
}

static void start_due_batches(struct load *load)
{
    for (size_t i = 0; i < load->options->connections; i++) {
        struct client *client = &load->clients[i];
        if (is_waiting(load, client) || client->due_ns > load->now_ns) continue;
        load->now_ns = now_ns();
        send_batch(load, client);
    }
}

static void run(struct load *load)
{
    uint64_t heard_ns = load->now_ns;
    start_due_batches(load);
    while (load->unstarted || load->in_progress) {
        struct epoll_event events[EVENTS_MAX];
        /* A paced load polls, since waking from a sleep would add to what it measures. */
        int count = epoll_wait(load->epoll, events, EVENTS_MAX, load->interval_ns ? 0 : WAIT_MS);
        if (count < 0 && errno != EINTR) err(EXIT_FAILURE, "epoll_wait");
        load->now_ns = now_ns();
        if (load->now_ns >= load->end_ns || interrupted) load->unstarted = 0;
        if (count > 0 || !load->in_progress) heard_ns = load->now_ns;
        if ((double)(load->now_ns - heard_ns) > load->options->timeout * NS_PER_SECOND)
            errx(EXIT_FAILURE, "no reply for %g seconds", load->options->timeout);

        for (int i = 0; i < count; i++) handle(load, events[i].data.ptr, events[i].events);
        if (load->interval_ns) start_due_batches(load);
    }
}

static void open_client(struct load *load, struct client *client)
{
    size_t depth = load->options->depth, keys = load->workload->keys_max;
    link_connect(&client->link, load->options, load->tls, load->workload->protocol->greeting_size);
    link_watch(&client->link, load->epoll, client);
    client->calls = must_alloc(depth, sizeof *client->calls);
    client->ids = must_alloc(depth * keys, sizeof *client->ids);
    for (size_t i = 0; i < depth; i++) client->calls[i].ids = client->ids + i * keys;
    client->hearing = depth;
}

static struct load *load_new(const struct options *options)
{
    struct load *load = must_alloc(1, sizeof *load);
    load->options = options;
    load->workload = workload_new(options);
    load->tls = options->tls ? must_have(SSL_CTX_new(TLS_client_method())) : NULL;
    load->epoll = epoll_create1(0);
    if (load->epoll < 0) err(EXIT_FAILURE, "epoll_create1");
    load->clients = must_alloc(options->connections, sizeof *load->clients);
    for (size_t i = 0; i < options->connections; i++) open_client(load, &load->clients[i]);
    return load;
}

static void load_free(struct load *load)
{
    for (size_t i = 0; i < load->options->connections; i++) {
        struct client *client = &load->clients[i];
        link_close(&client->link);
        buffer_free(&client->partial);
        memory_free(client->calls);
        memory_free(client->ids);
    }
    memory_free(load->clients);
    close(load->epoll);
    SSL_CTX_free(load->tls);
    workload_free(load->workload);
    buffer_free(&load->input);
    memory_free(load);
}

static void schedule(struct load *load)
{
    const struct options *options = load->options;
    load->now_ns = now_ns();
    load->end_ns = load->now_ns + (uint64_t)(options->seconds * NS_PER_SECOND);
    load->unstarted = options->count ? options->count : UINT64_MAX;
    if (!options->rate) return;
    uint64_t gap_ns = options->depth * NS_PER_SECOND / options->rate;
    load->interval_ns = gap_ns * options->connections;
    for (size_t i = 0; i < options->connections; i++)
        load->clients[i].due_ns = load->now_ns + i * gap_ns;
}

struct clocks {
    double wall, own_cpu, server_cpu; /* Seconds. */
};

static struct clocks read_clocks(const struct options *options)
{
    clockid_t server = CLOCK_PROCESS_CPUTIME_ID;
    errno = options->pid ? clock_getcpuclockid((pid_t)options->pid, &server) : 0;
    if (errno) err(EXIT_FAILURE, "--pid");
    return (struct clocks){(double)now_ns() / NS_PER_SECOND,
                           (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_SECOND,
                           (double)clock_ns(server) / NS_PER_SECOND};
}

static void report(const struct load *load, struct clocks start, struct clocks end)
{
    const struct workload *workload = load->workload;
    const struct tally *tally = &workload->tally;
    double operations = (double)tally->operations, seconds = end.wall - start.wall;
    double server_cpu = end.server_cpu - start.server_cpu;
    struct figure figures[20] = {
        {"operations", operations},
        {"seconds", seconds},
        {"per_second", operations / seconds},
        {"p50_us", (double)histogram_quantile(&load->latency, 0.5) / 1000},
        {"p99_us", (double)histogram_quantile(&load->latency, 0.99) / 1000},
        {"p99.9_us", (double)histogram_quantile(&load->latency, 0.999) / 1000},
        {"max_us", (double)load->latency.max / 1000},
        {"hits", (double)tally->hits},
        {"misses", (double)tally->misses},
        {"refusals", (double)tally->refusals},
        {"conflicts", (double)tally->conflicts},
        {"payload_bytes", (double)tally->payload_bytes},
        {"own_cpu_share", (end.own_cpu - start.own_cpu) / seconds},
    };
    size_t count = 0;
    while (figures[count].name) count++;
    if (load->options->pid && server_cpu > 0) {
        figures[count++] = (struct figure){"server_cpu_share", server_cpu / seconds};
        figures[count++] = (struct figure){"per_server_cpu_second", operations / server_cpu};
    }
    if (workload->keys.seen)
        figures[count++] = (struct figure){"first_requests", (double)workload->keys.first_sights};
    report_print(figures, count, load->options->json);
}

void load_run(const struct options *options)
{
    struct load *load = load_new(options);
    /* A second SIGINT ends the program without waiting for replies. */
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND};
    if (sigaction(SIGINT, &action, NULL)) err(EXIT_FAILURE, "sigaction");
    warnx("connected to %s:%s", options->host, options->port);

    struct clocks start = read_clocks(options);
    schedule(load);
    run(load);
    report(load, start, read_clocks(options));
    load_free(load);
}
