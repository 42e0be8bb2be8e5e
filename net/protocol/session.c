/* A run parses some requests ahead, starts loading all that they will touch, so that their cache
 * misses overlap, and then executes them in order. */
#include "net/protocol/session.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "net/protocol/answer.h"
#include "net/protocol/commands.h"
#include "net/protocol/lost_write.h"
#include "net/protocol/namespace.h"
#include "net/protocol/work.h"

enum {
    RUN_NANOSECONDS_MAX = 500 * 1000,
    UNAUTHENTICATED_OUTPUT_SIZE_FULL = 1024,
    BINARY_REQUEST_MAGIC = 0x80,
    TLS_HANDSHAKE_RECORD = 0x16,
};

struct run {
    struct session *session;
    struct slice *input;
    uint64_t deadline; /* 0 until the clock is first read. */
    enum session_state state;
};

struct session *session_new(struct desk *desk, const char *peer)
{
    struct session *session = memory_alloc(sizeof *session);
    if (session)
        *session = (struct session){
            .desk = desk, .peer = peer, .authenticated = !desk->service->options.passwords};
    return session;
}

void session_free(struct session *session)
{
    if (!session) return;
    work_end(session);
    namespace_end_transaction(session);
    lost_writes_free(session);
    memory_free(session);
}

void session_trust(struct session *session)
{
    session->authenticated = true;
}

bool session_is_authenticated(const struct session *session)
{
    return session->authenticated;
}

void session_report(const struct session *session, const char *format, ...)
{
    char event[ERROR_MESSAGE_SIZE], message[ERROR_MESSAGE_SIZE + 128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(event, sizeof event, format, arguments);
    va_end(arguments);
    (void)snprintf(message, sizeof message, "client %s: %s", session->peer, event);
    const struct service_options *options = &session->desk->service->options;
    options->report(options->server, message);
}

size_t session_input_wanted(const struct session *session)
{
    return session->framing.expecting == EXPECT_LINE ? session->framing.wanted : 0;
}

static struct parser parser_for(struct session *session, struct slice input)
{
    struct desk *desk = session->desk;
    return (struct parser){input, session->framing, desk, session->authenticated, desk->decoded};
}

static bool touches_key(const struct request *request)
{
    return request->command->conclude && !request->fault;
}

static void load_awaited(struct desk *desk)
{
    const struct address *addresses[LOOKAHEAD_MAX];
    for (size_t i = 0; i < desk->awaited_count; i++) addresses[i] = &desk->awaited[i];
    store_prefetch(desk->caller, addresses, desk->awaited_count);
    desk->awaited_count = 0;
}

void session_prefetch(struct session *session, struct slice input)
{
    struct desk *desk = session->desk;
    if (!session->authenticated || session->job || session->framing.scanned) return;
    struct parser parser = parser_for(session, input);
    struct request request;
    if (!parser_next(&parser, &request) || !touches_key(&request)) return;

    const struct address *address = &request.operation.address;
    if (address->keyspace != KEYSPACE_ITEM) {
        store_prefetch(desk->caller, &address, 1);
        return;
    }
    /* An item's hash is all that it takes, so this can outlive the input and wait for others. */
    desk->awaited[desk->awaited_count++].hash = address->hash;
    if (desk->awaited_count == LOOKAHEAD_MAX) load_awaited(desk);
}

/* Returns how many requests it has put in desk->lookahead. */
static size_t look_ahead(struct session *session, struct parser *parser)
{
    struct desk *desk = session->desk;
    /* Authenticating changes how the rest parses, and a job is likely to go on. */
    size_t count_max = session->authenticated && !session->job ? LOOKAHEAD_MAX : 1;
    const struct address *addresses[LOOKAHEAD_MAX];
    size_t count = 0, address_count = 0;
    while (count < count_max && parser->decoded <= desk->decoded + KEY_LINE_SIZE_MAX) {
        struct lookahead *ahead = &desk->lookahead[count];
        if (!parser_next(parser, &ahead->request)) break;
        ahead->end = parser->input.data;
        ahead->framing = parser->framing;
        if (touches_key(&ahead->request))
            addresses[address_count++] = &ahead->request.operation.address;
        count++;
    }
    if (address_count > 1) store_prefetch(desk->caller, addresses, address_count);
    return count;
}

static bool stop(struct run *run, enum session_state state)
{
    run->state = state;
    return false;
}

/* The first call only starts the clock, so a short run never reads it. */
static bool has_time(struct run *run)
{
    if (!run->input->size) return true;
    uint64_t now = monotonic_ns();
    if (!run->deadline) run->deadline = now + RUN_NANOSECONDS_MAX;
    return now < run->deadline || stop(run, SESSION_WORKING);
}

/* Whether it can take so long that the clock is worth reading after it. */
static bool may_be_slow(const struct request *request)
{
    switch (request->operation.address.keyspace) {
    case KEYSPACE_ITEM: return !request->command->conclude;
    case KEYSPACE_COUNTER: return false;
    case KEYSPACE_ENTITY: return request->operation.verb != VERB_GET;
    default: return true;
    }
}

static bool output_is_full(const struct session *session)
{
    return session->output->size >=
           (session->authenticated ? SESSION_OUTPUT_SIZE_FULL : UNAUTHENTICATED_OUTPUT_SIZE_FULL);
}

static inline enum progress execute(struct session *session, const struct request *request)
{
    size_t output_size = session->output->size;
    enum progress progress;
    if (!session->authenticated)
        progress = auth_run(session, request);
    else if (request->fault)
        progress = answer_error(session, request, request->fault);
    else
        progress = request->command->run(session, request);
    if (!session->output->failed) return progress;

    /* What is left of a reply could read as a different one, such as a miss. */
    session->output->size = output_size;
    session_report(session, "closed: out of memory for its reply");
    return PROGRESS_CLOSE;
}

/* Moves the session past a request that is done. */
static inline void pass(struct run *run, const struct lookahead *ahead)
{
    struct session *session = run->session;
    run->input->size -= (size_t)(ahead->end - run->input->data);
    run->input->data = ahead->end;
    session->framing = ahead->framing;
    session->desk->requests++;
    if (session->product.data) work_end(session);
}

/* False if the run must stop. */
static bool execute_lookahead(struct run *run, size_t count)
{
    struct session *session = run->session;
    session->active_at = session->desk->caller->now;
    for (size_t i = 0; i < count; i++) {
        const struct lookahead *ahead = &session->desk->lookahead[i];
        if (output_is_full(session)) return stop(run, SESSION_OUTPUT_FULL);
        enum progress progress = execute(session, &ahead->request);
        if (progress == PROGRESS_WORKING)
            return stop(run, output_is_full(session) ? SESSION_OUTPUT_FULL : SESSION_WORKING);
        if (progress == PROGRESS_PARKED) return stop(run, SESSION_PARKED);
        pass(run, ahead);
        if (progress == PROGRESS_CLOSE) return stop(run, SESSION_CLOSING);
        if (progress == PROGRESS_FAILED && ahead->request.more_keys) {
            /* The error has taken the place of END. */
            session->framing.expecting = EXPECT_REFUSED_LINE;
            break;
        }
        if (may_be_slow(&ahead->request) && !has_time(run)) return false;
    }
    return has_time(run);
}

/* These clients send no LF, so they would wait for ever. */
static bool speaks_another_protocol(struct session *session, unsigned char first_byte)
{
    if (first_byte == BINARY_REQUEST_MAGIC)
        session_report(session, "closed: the binary protocol is not supported; set the client to "
                                "use the text or meta protocol");
    else if (first_byte == TLS_HANDSHAKE_RECORD)
        session_report(session, "closed: it began a TLS handshake on a port without TLS; see -Z");
    else
        return false;
    return true;
}

enum session_state session_run(struct session *session, struct slice *input, struct buffer *output)
{
    if (session->desk->awaited_count) load_awaited(session->desk);
    if (!session->has_spoken && input->size) {
        if (speaks_another_protocol(session, (unsigned char)input->data[0])) return SESSION_CLOSING;
        session->has_spoken = true;
    }
    session->output = output;
    struct run run = {.session = session, .input = input, .state = SESSION_WANTS_INPUT};
    while (input->size) {
        struct parser parser = parser_for(session, *input);
        size_t count = look_ahead(session, &parser);
        if (!count) {
            *input = parser.input;
            session->framing = parser.framing;
            break;
        }
        if (!execute_lookahead(&run, count)) break;
    }
    return run.state;
}
