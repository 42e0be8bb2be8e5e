/* The input is what two clients send, and control bytes direct it. It goes to one server whole and
 * to another in pieces: both must answer alike, and the log must give the same data again. */
#include "core/base/hash.h"
#include "net/protocol/session.h"
#include "tests/fuzz/fixture.h"
#include "tests/fuzz/scarcity.h"
#include "tests/support/rng.h"

enum control {
    FAIL_ALLOCATION = 0x1d, /* The next byte says which one, and its top bit that all later do. */
    SWITCH_CLIENTS = 0x1e,
    PASS_TIME = 0x1f,
};

enum { SECONDS_PASSED = 40, PIECE_SIZE_MAX = 24, STARVED_TURNS_MAX = 100 };

struct client {
    struct session *session;
    struct buffer unread;
    bool closed;
};

struct server {
    struct fixture fixture;
    struct persist *persist;
    struct service *service;
    struct desk *desk;
    struct client clients[2];
    struct buffer replies;
    struct scarcity scarcity; /* Applies only while the server runs. */
};

static void report(void *server, const char *message)
{
    (void)server;
    CHECK_SHOWING(!strpbrk(message, "\r\n"), slice_from_string(message));
}

static void put_stats(void *server, enum server_stats group, struct stat_sink *sink)
{
    (void)server;
    stat_put_number(sink, "group", group);
}

static void reset_stats(void *server)
{
    (void)server;
}

static void set_verbosity(void *server, unsigned level)
{
    (void)server;
    (void)level;
}

static void server_open(struct server *server, const struct passwords *passwords)
{
    *server = (struct server){0};
    struct fixture *fixture = &server->fixture;
    fixture_open(fixture, FIXTURE_START);
    struct persist_options options = {.durability = DURABILITY_OFF, .report = report};
    struct persist_failure failure;
    CHECK(persist_open(&options, fixture->store, FIXTURE_START, &server->persist, &failure));
    fixture_populate(fixture);
    server->service = service_new(&(struct service_options){.store = fixture->store,
                                                            .persist = server->persist,
                                                            .passwords = passwords,
                                                            .flush_allowed = true,
                                                            .dump_allowed = true,
                                                            .server = server,
                                                            .stats = put_stats,
                                                            .stats_reset = reset_stats,
                                                            .set_verbosity = set_verbosity,
                                                            .report = report});
    server->desk = desk_new(server->service, fixture->caller);
    for (size_t i = 0; i < COUNT_OF(server->clients); i++)
        server->clients[i].session = session_new(server->desk, "client");
    session_trust(server->clients[0].session); /* The other must log in. */
}

static void server_stop(struct server *server)
{
    for (size_t i = 0; i < COUNT_OF(server->clients); i++) {
        session_free(server->clients[i].session);
        buffer_free(&server->clients[i].unread);
    }
    service_free(server->service);
    store_end_turn(server->fixture.caller);
    persist_close(server->persist);
}

static enum session_state take_turn(struct server *server, struct client *client)
{
    char *copy = copy_exactly(buffer_slice(&client->unread));
    struct slice input = {copy, client->unread.size};
    struct buffer output = {0};
    scarcity_set(server->scarcity);
    session_prefetch(client->session, input);
    enum session_state state = session_run(client->session, &input, &output);
    store_end_turn(server->fixture.caller);
    server->scarcity = scarcity_set((struct scarcity){0});
    buffer_drop_front(&client->unread, client->unread.size - input.size);
    buffer_append(&server->replies, buffer_slice(&output));
    buffer_free(&output);
    free(copy);
    return state;
}

static void deliver(struct server *server, struct client *client, struct slice bytes)
{
    if (client->closed || !bytes.size) return;
    buffer_append(&client->unread, bytes);
    enum session_state state = SESSION_WORKING;
    for (unsigned turns = 0; state != SESSION_WANTS_INPUT && state != SESSION_CLOSING; turns++) {
        if (turns == STARVED_TURNS_MAX) server->scarcity.lasting = false; /* It may be waiting. */
        state = take_turn(server, client);
    }
    client->closed = state == SESSION_CLOSING;
}

static size_t size_before_control(struct slice script)
{
    size_t size = 0;
    while (size < script.size &&
           (script.data[size] < FAIL_ALLOCATION || script.data[size] > PASS_TIME))
        size++;
    return size;
}

/* Without `splitter`, bytes arrive as early as they can. */
static void play(struct server *server, struct slice script, struct rng *splitter)
{
    for (unsigned speaker = 0; script.size;) {
        struct slice piece =
            splitter ? slice_head(script, 1 + rng_below(splitter, PIECE_SIZE_MAX)) : script;
        piece.size = size_before_control(piece);
        deliver(server, &server->clients[speaker], piece);
        script = slice_skip(script, piece.size);
        if (piece.size) continue;
        enum control control = take_byte(&script);
        if (control == SWITCH_CLIENTS) {
            speaker ^= 1;
        } else if (control == FAIL_ALLOCATION) {
            unsigned which = take_byte(&script);
            server->scarcity = (struct scarcity){which & 0x7f, which & 0x80};
        } else {
            server->fixture.caller->now += SECONDS_PASSED;
            desk_tick(server->desk);
            store_end_turn(server->fixture.caller);
        }
    }
    server_stop(server);
}

static void check_same_replies(struct buffer *whole, const struct buffer *split)
{
    if (slice_equal(buffer_slice(whole), buffer_slice(split))) return;
    buffer_printf(whole, "-- but in pieces\n%.*s", SLICE_PRINTF(buffer_slice(split)));
    CHECK_SHOWING(false, buffer_slice(whole));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice script = fuzz_input(data, size);
    unsigned bad_line;
    struct passwords *passwords = passwords_parse(SLICE("u:p\n"), &bad_line);
    struct server whole, split;
    server_open(&whole, passwords);
    server_open(&split, passwords);
    play(&whole, script, NULL);
    play(&split, script, &(struct rng){hash_bytes(script, 0)});

    /* A backup is salted and takes the log's place; statistics count turns and memory. */
    bool backs_up = contains(script, SLICE("backup"));
    bool starves = memchr(data, FAIL_ALLOCATION, size);
    if (!backs_up && !starves && !contains(script, SLICE("stats")))
        check_same_replies(&whole.replies, &split.replies);
    if (!backs_up) check_replays_from(&whole.fixture, buffer_slice(&whole.fixture.log.records));

    buffer_free(&whole.replies);
    buffer_free(&split.replies);
    fixture_close(&whole.fixture);
    fixture_close(&split.fixture);
    passwords_free(passwords);
    return 0;
}
