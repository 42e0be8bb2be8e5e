#include "net/server/connection.h"

#include <errno.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "net/io/tls.h"

struct connection *connection_new(const struct arrival *arrival)
{
    struct slice peer = slice_from_string(arrival->peer);
    struct connection *connection = memory_alloc_zeroed(sizeof *connection + peer.size + 1);
    if (!connection) {
        tls_free(arrival->tls);
        close(arrival->fd);
        return NULL;
    }
    connection->fd = arrival->fd;
    connection->tls = arrival->tls;
    connection->listener = arrival->listener;
    connection->trusted = arrival->trusted;
    connection->input_needed = 1;
    connection->active_ns = clock_uptime_ns();
    slice_copy(connection->peer, peer);
    return connection;
}

static void set_state(struct connection *connection, enum session_state state)
{
    atomic_store_explicit(&connection->state, state, memory_order_relaxed);
}

static void note_activity(struct connection *connection, const struct turn *turn)
{
    atomic_store_explicit(&connection->active_ns, turn->started_ns, memory_order_relaxed);
}

bool connection_start(struct connection *connection, struct turn *turn)
{
    connection->session = session_new(turn->desk, connection->peer);
    if (!connection->session) return false;
    if (connection->trusted) session_trust(connection->session);
    connection->stream = stream_open(turn->loop, connection->fd, connection->tls, connection);
    return connection->stream != NULL;
}

void connection_free(struct connection *connection)
{
    session_free(connection->session);
    if (connection->stream) {
        stream_close(connection->stream);
    } else {
        tls_free(connection->tls);
        close(connection->fd);
    }
    buffer_free(&connection->output);
    memory_free(connection);
}

static bool has_work(const struct connection *connection)
{
    enum session_state state = connection->state;
    if (state != SESSION_WANTS_INPUT) return state != SESSION_CLOSING;
    return stream_input(connection->stream).size >= connection->input_needed;
}

bool connection_can_run(const struct connection *connection)
{
    bool full = connection->state == SESSION_OUTPUT_FULL
                    ? connection->output.size > 0
                    : connection->output.size >= SESSION_OUTPUT_SIZE_FULL;
    return !full && has_work(connection) && !stream_error(connection->stream);
}

bool connection_is_done(const struct connection *connection)
{
    const struct stream *stream = connection->stream;
    if (stream_error(stream)) return true;
    if (connection->state != SESSION_CLOSING && !stream_ended(stream)) return false;
    return !has_work(connection) && !connection->output.size && !stream_sending(stream);
}

void connection_wind_down(struct connection *connection)
{
    set_state(connection, SESSION_CLOSING);
}

void connection_prefetch(struct connection *connection)
{
    if (connection->state == SESSION_WANTS_INPUT && connection_can_run(connection))
        session_prefetch(connection->session, stream_input(connection->stream));
}

static enum session_state run_session(struct connection *connection, struct turn *turn,
                                      struct slice *input)
{
    struct caller *caller = turn->caller;
    caller->depends_on = connection->depends_on;
    caller->depends_on_turn = false;
    uint64_t requests_before = desk_requests(turn->desk);

    enum session_state state = session_run(connection->session, input, &connection->output);

    connection->requests += desk_requests(turn->desk) - requests_before;
    connection->depends_on_turn = caller->depends_on_turn;
    if (caller->depends_on > connection->depends_on) connection->depends_on = caller->depends_on;
    return state;
}

static void yield(struct connection *connection, struct turn *turn)
{
    meters_add(&turn->meters, METER_YIELDS, 1);
    /* A stranger who leaves a whole socket of errors unread may not pile up input as well. */
    if (stream_sending(connection->stream) && !session_is_authenticated(connection->session))
        stream_break(connection->stream, EACCES);
}

size_t connection_run(struct connection *connection, struct turn *turn)
{
    if (!connection_can_run(connection)) return 0;
    enum session_state state = connection->state;
    if (state != SESSION_WORKING && state != SESSION_PARKED)
        connection->arrived_ns = turn->started_ns;
    note_activity(connection, turn);
    if (!connection->output.data) connection->output = loop_spare_buffer(turn->loop);

    struct slice input = stream_input(connection->stream);
    size_t offered = input.size, output_before = connection->output.size;
    state = run_session(connection, turn, &input);
    set_state(connection, state);

    connection->input_needed = 0;
    if (state == SESSION_WANTS_INPUT) {
        size_t wanted = session_input_wanted(connection->session);
        connection->input_needed = wanted > input.size ? wanted : input.size + 1;
    }
    stream_consume(connection->stream, offered - input.size, connection->input_needed);
    meters_add(&turn->meters, METER_BYTES_READ, offered - input.size);
    if (state == SESSION_OUTPUT_FULL) yield(connection, turn);
    return connection->output.size - output_before;
}

void connection_hold(struct connection *connection, const struct turn *turn)
{
    if (connection->depends_on_turn && turn->position > connection->depends_on)
        connection->depends_on = turn->position;
    connection->depends_on_turn = false;

    unsigned count = connection->hold_count;
    size_t covered = count ? connection->holds[count - 1].end : connection->released;
    if (connection->output.size == covered && !connection->requests) return;

    if (count < HOLDS_MAX) {
        connection->holds[count] = (struct hold){.arrived_ns = connection->arrived_ns};
        connection->hold_count++;
    }
    struct hold *last = &connection->holds[connection->hold_count - 1];
    last->end = connection->output.size;
    last->position = connection->depends_on;
    last->requests += connection->requests;
    connection->requests = 0;
}

static void lift_settled_holds(struct connection *connection, struct turn *turn)
{
    struct hold *holds = connection->holds;
    while (connection->hold_count && holds[0].position <= turn->settled) {
        meters_add_latency(&turn->meters, turn->ended_ns - holds[0].arrived_ns, holds[0].requests);
        connection->released = holds[0].end;
        connection->hold_count--;
        for (unsigned i = 0; i < connection->hold_count; i++) holds[i] = holds[i + 1];
    }
}

void connection_release(struct connection *connection, struct turn *turn)
{
    /* Closing a socket with unread input resets it, and the client could lose its last replies. */
    if (connection->state == SESSION_CLOSING)
        stream_consume(connection->stream, stream_input(connection->stream).size, 0);

    lift_settled_holds(connection, turn);
    size_t size = connection->released;
    if (!connection->output.size && connection->output.data)
        loop_recycle(turn->loop, &connection->output);
    if (!size || stream_sending(connection->stream)) return;

    stream_send(connection->stream, &connection->output, size);
    connection->released = 0;
    for (unsigned i = 0; i < connection->hold_count; i++) connection->holds[i].end -= size;
    meters_add(&turn->meters, METER_BYTES_WRITTEN, size);
    note_activity(connection, turn);
}
