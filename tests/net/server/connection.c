/* Replies and the log. The test plays the worker, and decides when records settle. */
#include "net/server/connection.h"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/suite.h"

static void set_up(void);
static void tear_down(void);
SUITE(connection, .init = set_up, .fini = tear_down);

static struct store *store;
static struct service *service;
static struct turn turn;
static uint64_t appended;
static struct client {
    struct connection *connection;
    int fd;
} clients[2], *const writer = &clients[0], *const reader = &clients[1];

static enum status admit(struct journal *journal, size_t size)
{
    (void)journal, (void)size;
    return STATUS_OK;
}

static uint64_t append(struct journal *journal, uint64_t lanes, const struct slice *parts,
                       size_t count)
{
    (void)lanes;
    (void)journal, (void)parts, (void)count;
    return ++appended;
}

static void notify(void *owner)
{
    (void)owner;
}

static void set_up(void)
{
    static struct journal journal = {admit, append};
    store = store_new(&(struct store_options){
        .memory_limit = 64 << 20, .value_size_max = 1 << 20, .evicts = true, .workers = 1});
    store_attach(store, &journal);
    service = service_new(&(struct service_options){.store = store});
    turn.caller = store_join(store, 1700000000);
    turn.desk = desk_new(service, turn.caller);
    cr_assert_eq(loop_new(&(struct loop_options){LOOP_EPOLL, eventfd(0, 0), notify, 0}, &turn.loop),
                 0);

    for (struct client *client = clients; client < clients + COUNT_OF(clients); client++) {
        int ends[2];
        cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        client->fd = ends[0];
        client->connection = connection_new(&(struct arrival){.fd = ends[1], .peer = "test"});
        cr_assert(connection_start(client->connection, &turn));
    }
}

static void tear_down(void)
{
    connection_free(writer->connection);
    connection_free(reader->connection);
    loop_free(turn.loop);
    store_leave(turn.caller);
    service_free(service);
    store_free(store);
}

static void take_turn(void)
{
    loop_wait(turn.loop, 0);
    for (size_t i = 0; i < COUNT_OF(clients); i++) connection_run(clients[i].connection, &turn);
    turn.position = store_end_turn(turn.caller);
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        connection_hold(clients[i].connection, &turn);
        connection_release(clients[i].connection, &turn);
    }
}

/* Returns the log's position once the requests have run. */
static uint64_t say(const struct client *client, const char *requests)
{
    cr_assert_eq(write(client->fd, requests, strlen(requests)), (ssize_t)strlen(requests));
    do take_turn();
    while (connection_can_run(client->connection));
    return appended;
}

static void settle(uint64_t position)
{
    turn.settled = position;
    take_turn();
}

static const char *heard(const struct client *client)
{
    static char text[4096];
    ssize_t size = recv(client->fd, text, sizeof text - 1, MSG_DONTWAIT);
    text[size > 0 ? size : 0] = '\0';
    return text;
}

Test(connection, releases_replies_in_order_as_the_log_settles)
{
    uint64_t first = say(writer, "set a 0 0 1\r\n1\r\n");
    uint64_t second = say(writer, "set b 0 0 1\r\n2\r\nmn\r\n");
    cr_assert_lt(first, second, "requests run while earlier replies wait");
    cr_assert_str_empty(heard(writer));
    settle(first);
    cr_assert_str_eq(heard(writer), "STORED\r\n");
    settle(second);
    cr_assert_str_eq(heard(writer), "STORED\r\nMN\r\n");
}

Test(connection, never_releases_early_when_it_runs_out_of_holds)
{
    uint64_t positions[3 * HOLDS_MAX];
    for (size_t i = 0; i < COUNT_OF(positions); i++) positions[i] = say(writer, "ms a 1\r\nx\r\n");
    size_t replies = 0;
    for (size_t i = 0; i < COUNT_OF(positions); i++) {
        settle(positions[i]);
        replies += strlen(heard(writer)) / strlen("HD\r\n");
        cr_assert_leq(replies, i + 1);
    }
    cr_assert_eq(replies, COUNT_OF(positions));
}

Test(connection, holds_a_reader_only_for_what_is_unsettled)
{
    settle(say(writer, "set old 0 0 1\r\n1\r\n"));
    uint64_t position = say(writer, "set new 0 0 1\r\n2\r\n");
    say(reader, "get old\r\n");
    cr_assert_str_eq(heard(reader), "VALUE old 0 1\r\n1\r\nEND\r\n");
    say(reader, "get new\r\n");
    cr_assert_str_empty(heard(reader));
    settle(position);
    cr_assert_str_eq(heard(reader), "VALUE new 0 1\r\n2\r\nEND\r\n");
}

Test(connection, makes_any_later_reply_a_barrier_for_silent_writes)
{
    uint64_t position = say(writer, "set a 0 0 1 noreply\r\n1\r\n");
    say(writer, "mn\r\n");
    cr_assert_str_empty(heard(writer));
    settle(position);
    cr_assert_str_eq(heard(writer), "MN\r\n");
}

Test(connection, holds_increments_for_the_record_made_at_the_end_of_the_turn)
{
    for (unsigned round = 0; round < 3; round++) {
        uint64_t position = say(writer, "incr @@/#views 1\r\n");
        settle(position - 1);
        cr_assert_str_empty(heard(writer));
        settle(position);
        cr_assert_eq(heard(writer)[0], '1' + (int)round);
    }
}

Test(connection, outlives_quit_until_its_replies_are_sent)
{
    uint64_t position = say(writer, "set a 0 0 1\r\n1\r\nquit\r\n");
    cr_assert_not(connection_is_done(writer->connection));
    settle(position);
    cr_assert_str_eq(heard(writer), "STORED\r\n");
    cr_assert(connection_is_done(writer->connection));
}

Test(connection, counts_the_wait_for_the_log_as_latency)
{
    uint64_t position = say(writer, "set a 0 0 1\r\n1\r\nset b 0 0 1\r\n2\r\n");
    turn.ended_ns = 100 * NS_PER_US;
    settle(position);
    cr_assert_eq(meters_read(&turn.meters, METER_LATENCY_SUM_US), 200);
    cr_assert_eq(meters_read(&turn.meters, METER_LATENCY_BUCKETS + 3), 2, "from 64 to 128 us");
}
