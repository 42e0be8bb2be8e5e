#include "net/server/worker.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "core/base/memory.h"
#include "net/io/tls.h"
#include "net/server/log.h"
#include "net/server/server.h"

enum {
    /* A turn ends at either limit, so that its replies are sent while they are still in cache. */
    TURN_CONNECTIONS_MAX = 256,
    TURN_OUTPUT_SIZE_MAX = 512 * 1024,

    PARK_NS = NS_PER_MS,
    MAINTENANCE_PERIOD_NS = 100 * NS_PER_MS,
    MAINTENANCE_PAUSE_NS = NS_PER_MS, /* Left to clients between two slices. */
    TICK_PERIOD_NS = NS_PER_SECOND,
    STOP_GRACE_NS = 2 * NS_PER_SECOND,
};

#define NOTHING_AWAITED UINT64_MAX

struct worker {
    struct server *server;
    unsigned index;
    int bell;
    pthread_t thread;
    sem_t started;
    int start_error;

    /* Other threads use these. */
    pthread_mutex_t lock; /* For `arrivals`, and for changes to `connections`. */
    struct connection *arrivals;
    struct connection *connections;
    atomic_bool has_arrivals;
    atomic_bool stop_requested;
    atomic_uint connection_count;

    _Alignas(CACHE_LINE_SIZE) struct turn turn;
    /* A queued connection is in `ready`, in `parked` or in the turn under way. */
    struct connection *ready;
    struct connection *parked;
    struct connection *held; /* These have replies that wait for the log. */
    uint64_t awaited;        /* At most the lowest position that one waits for. */
    uint64_t watched;
    bool maintenance_left;

    /* When things are due, by clock_uptime_ns. */
    uint64_t unpark_ns;
    uint64_t maintenance_ns;
    uint64_t tick_ns;
    uint64_t stop_ns; /* 0 until it is stopping. */
};

static void enqueue(struct connection **queue, struct connection *connection)
{
    if (connection->queued) return;
    connection->queued = true;
    DL_APPEND2(*queue, connection, prev_queued, next_queued);
}

static void make_ready(void *owner)
{
    struct connection *connection = owner;
    enqueue(&connection->worker->ready, connection);
}

static void set_held(struct worker *worker, struct connection *connection, bool held)
{
    if (held && !connection->held) DL_APPEND2(worker->held, connection, prev_held, next_held);
    if (!held && connection->held) DL_DELETE2(worker->held, connection, prev_held, next_held);
    connection->held = held;
}

static void report_end(struct worker *worker, const struct connection *connection)
{
    int error = connection->stream ? stream_error(connection->stream) : ENOMEM;
    unsigned verbosity = worker->server->verbosity;
    if (error == EPROTO && connection->tls) {
        meters_add(&worker->turn.meters, METER_TLS_FAILURES, 1);
        log_limited("client %s: TLS failed: %s", connection->peer, tls_failure(connection->tls));
    } else if (error == ENOMEM || (error && verbosity)) {
        log_limited("client %s: %s", connection->peer, strerror(error));
    } else if (verbosity > 1) {
        log_line("client %s: closed", connection->peer);
    }
}

static void close_connection(struct worker *worker, struct connection *connection)
{
    report_end(worker, connection);
    set_held(worker, connection, false);
    pthread_mutex_lock(&worker->lock);
    DL_DELETE(worker->connections, connection);
    pthread_mutex_unlock(&worker->lock);
    worker->connection_count--;
    connection_free(connection);
}

static struct connection *take_arrival(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    struct connection *connection = worker->arrivals;
    if (connection) {
        DL_DELETE(worker->arrivals, connection);
        DL_APPEND(worker->connections, connection);
    }
    worker->has_arrivals = worker->arrivals != NULL;
    pthread_mutex_unlock(&worker->lock);
    return connection;
}

static void start_arrivals(struct worker *worker)
{
    for (struct connection *connection;
         worker->has_arrivals && (connection = take_arrival(worker));)
        if (!connection_start(connection, &worker->turn)) close_connection(worker, connection);
}

static void wind_down(struct connection *connection)
{
    connection_wind_down(connection);
    make_ready(connection);
}

static void close_idle_connections(struct worker *worker, uint64_t timeout_ns)
{
    struct connection *connection;
    DL_FOREACH (worker->connections, connection) {
        if (connection->state != SESSION_WANTS_INPUT || connection->queued ||
            worker->turn.started_ns < connection->active_ns + timeout_ns)
            continue;
        meters_add(&worker->turn.meters, METER_IDLE_KICKS, 1);
        wind_down(connection);
    }
}

static void do_what_is_due(struct worker *worker)
{
    struct turn *turn = &worker->turn;
    if (worker->parked && turn->started_ns >= worker->unpark_ns) {
        DL_CONCAT2(worker->ready, worker->parked, prev_queued, next_queued);
        worker->parked = NULL;
    }
    if (turn->started_ns >= worker->tick_ns) {
        worker->tick_ns = turn->started_ns + TICK_PERIOD_NS;
        desk_tick(turn->desk);
        loop_trim(turn->loop);
        uint64_t idle_timeout = worker->server->options->idle_timeout;
        if (idle_timeout) close_idle_connections(worker, idle_timeout * NS_PER_SECOND);
    }
    if (worker->stop_requested && !worker->stop_ns) {
        worker->stop_ns = turn->started_ns + STOP_GRACE_NS;
        struct connection *connection;
        DL_FOREACH (worker->connections, connection) wind_down(connection);
    }
}

/* Runs connections from the front of the queue, moving them to `batch`. Returns how many. */
static size_t run_ready(struct worker *worker, struct connection **batch)
{
    struct connection *connection = worker->ready;
    for (size_t i = 0; connection && i < TURN_CONNECTIONS_MAX; i++) {
        connection_prefetch(connection);
        connection = connection->next_queued;
    }

    size_t count = 0, output_size = 0;
    while (worker->ready && count < TURN_CONNECTIONS_MAX && output_size < TURN_OUTPUT_SIZE_MAX) {
        connection = batch[count++] = worker->ready;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a lone element is its own prev. */
        DL_DELETE2(worker->ready, connection, prev_queued, next_queued);
        output_size += connection_run(connection, &worker->turn);
    }
    return count;
}

/* Background work gets every turn that clients leave empty, and a share of the others. */
static void maintain(struct worker *worker, bool idle)
{
    bool due = worker->turn.started_ns >= worker->maintenance_ns;
    if (!due && !(idle && worker->maintenance_left)) return;
    clock_follow_system(&worker->server->clock);
    worker->maintenance_left = store_maintain(worker->turn.caller);
    worker->maintenance_ns = clock_uptime_ns() + (worker->maintenance_left ? MAINTENANCE_PAUSE_NS
                                                                           : MAINTENANCE_PERIOD_NS);
}

/* Sends what the connection may send, and files it by what it needs next. */
static void advance(struct worker *worker, struct connection *connection)
{
    bool was_queued = connection->queued;
    connection->queued = true; /* A send that ends at once is no reason for another turn. */
    connection_release(connection, &worker->turn);
    connection->queued = was_queued;

    set_held(worker, connection, connection->hold_count > 0);
    if (connection->held && connection->holds[0].position < worker->awaited)
        worker->awaited = connection->holds[0].position;

    if (connection->queued) return;
    if (connection_is_done(connection)) {
        close_connection(worker, connection);
    } else if (connection_can_run(connection)) {
        bool parks = connection->state == SESSION_PARKED;
        if (parks && !worker->parked) worker->unpark_ns = worker->turn.started_ns + PARK_NS;
        enqueue(parks ? &worker->parked : &worker->ready, connection);
    }
}

static void advance_held(struct worker *worker)
{
    if (worker->turn.settled < worker->awaited) return;
    worker->awaited = NOTHING_AWAITED;
    struct connection *connection, *next;
    DL_FOREACH_SAFE2(worker->held, connection, next, next_held) advance(worker, connection);
}

static int sleep_allowed_ms(struct worker *worker)
{
    if (worker->held && worker->watched != worker->awaited) {
        if (!persist_watch(worker->server->persist, worker->index, worker->awaited)) return 0;
        worker->watched = worker->awaited;
    }
    if (worker->ready || worker->maintenance_left) return 0;

    uint64_t now = worker->turn.ended_ns, until = worker->maintenance_ns;
    if (worker->parked && worker->unpark_ns < until) until = worker->unpark_ns;
    return until > now ? (int)((until - now + NS_PER_MS - 1) / NS_PER_MS) : 0;
}

static void take_turn(struct worker *worker)
{
    struct server *server = worker->server;
    struct turn *turn = &worker->turn;
    struct connection *batch[TURN_CONNECTIONS_MAX];

    loop_wait(turn->loop, sleep_allowed_ms(worker));
    turn->started_ns = clock_uptime_ns();
    clock_tell(&server->clock, turn->started_ns, turn->caller);
    start_arrivals(worker);
    do_what_is_due(worker);

    size_t count = run_ready(worker, batch);
    maintain(worker, count == 0);
    turn->position = store_end_turn(turn->caller);
    persist_submit(server->persist);

    turn->settled = persist_settled(server->persist);
    turn->ended_ns = clock_uptime_ns();
    for (size_t i = 0; i < count; i++) {
        connection_hold(batch[i], turn);
        batch[i]->queued = false;
        advance(worker, batch[i]);
    }
    advance_held(worker);
}

static bool has_finished(const struct worker *worker)
{
    return worker->stop_ns && (!worker->connections || worker->turn.ended_ns >= worker->stop_ns);
}

/* The workers together take in large requests up to a small part of -m. */
static size_t intake_size(const struct options *options)
{
    enum { MEMORY_SHARE = 32 };
    return ((size_t)options->memory_mib << 20) / MEMORY_SHARE / options->threads + 1;
}

/* On the worker's own thread, which alone may use its io_uring. */
static int set_up(struct worker *worker)
{
    struct server *server = worker->server;
    struct turn *turn = &worker->turn;
    char name[16];
    (void)snprintf(name, sizeof name, "worker-%u", worker->index);
    pthread_setname_np(pthread_self(), name);

    turn->caller = store_join(server->store, clock_at(&server->clock, clock_uptime_ns()));
    turn->desk = turn->caller ? desk_new(server->service, turn->caller) : NULL;
    if (!turn->desk) return ENOMEM;

    struct loop_options options = {server->loop_kind, worker->bell, make_ready,
                                   intake_size(server->options)};
    int err = loop_new(&options, &turn->loop);
    if (err && options.kind == LOOP_URING && server->options->io == IO_AUTO) {
        log_line("%s uses epoll, as it gets no io_uring (%s); see ulimit -l", name, strerror(-err));
        options.kind = LOOP_EPOLL;
        err = loop_new(&options, &turn->loop);
    }
    return -err;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    int error = worker->start_error = set_up(worker);
    sem_post(&worker->started);

    while (!error && !has_finished(worker)) take_turn(worker);

    while (worker->connections) close_connection(worker, worker->connections);
    loop_free(worker->turn.loop);
    store_leave(worker->turn.caller);
    return NULL;
}

static int start_thread(struct worker *worker)
{
    worker->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->bell < 0) return errno;
    int error = pthread_create(&worker->thread, NULL, work, worker);
    if (error) return error;
    while (sem_wait(&worker->started)) continue;
    if (worker->start_error) worker_join(worker);
    return worker->start_error;
}

struct worker *worker_start(struct server *server, unsigned index)
{
    int error = ENOMEM;
    struct worker *worker = memory_alloc_aligned(sizeof *worker, CACHE_LINE_SIZE);
    if (worker) {
        worker->server = server;
        worker->index = index;
        worker->awaited = NOTHING_AWAITED;
        pthread_mutex_init(&worker->lock, NULL);
        sem_init(&worker->started, 0, 0);
        error = start_thread(worker);
        if (!error) return worker;
        worker_free(worker);
    }
    log_line("cannot start worker %u: %s", index, strerror(error));
    return NULL;
}

void worker_stop(struct worker *worker)
{
    worker->stop_requested = true;
    worker_wake(worker);
}

void worker_join(struct worker *worker)
{
    pthread_join(worker->thread, NULL);
}

void worker_free(struct worker *worker)
{
    struct connection *connection, *next;
    DL_FOREACH_SAFE (worker->arrivals, connection, next) connection_free(connection);
    if (worker->bell >= 0) close(worker->bell);
    sem_destroy(&worker->started);
    pthread_mutex_destroy(&worker->lock);
    memory_free(worker);
}

void worker_adopt(struct worker *worker, struct connection *connection)
{
    connection->worker = worker;
    worker->connection_count++;
    pthread_mutex_lock(&worker->lock);
    DL_APPEND(worker->arrivals, connection);
    worker->has_arrivals = true;
    pthread_mutex_unlock(&worker->lock);
    worker_wake(worker);
}

void worker_wake(struct worker *worker)
{
    eventfd_write(worker->bell, 1);
}

unsigned worker_connection_count(const struct worker *worker)
{
    return worker->connection_count;
}

const struct meters *worker_meters(const struct worker *worker)
{
    return &worker->turn.meters;
}

void worker_visit(struct worker *worker, void (*visit)(const struct connection *, void *context),
                  void *context)
{
    pthread_mutex_lock(&worker->lock);
    const struct connection *connection;
    DL_FOREACH (worker->connections, connection) visit(connection, context);
    pthread_mutex_unlock(&worker->lock);
}
