/* A server inside the test, with no listeners. */
#include "net/server/server.h"

#include <unistd.h>

#include "tests/support/suite.h"

static struct options options = {
    .threads = 3, .memory_mib = 64, .value_size_max = 1024, .durability = DURABILITY_OFF};
static struct server running = {.options = &options};

static void set_up(void)
{
    unsigned bad_line;
    running.passwords = passwords_parse(SLICE("ann:secret\n"), &bad_line);
    cr_assert(server_recover(&running) && server_start(&running));
}

static void tear_down(void)
{
    server_close(&running);
}

SUITE(server, .init = set_up, .fini = tear_down);

static const char *answer_to_get(bool trusted)
{
    static char reply[100];
    int fd = server_connect(&running, "test", trusted);
    cr_assert_eq(write(fd, "get k\r\n", 7), 7);
    shutdown(fd, SHUT_WR);
    ssize_t size = recv(fd, reply, sizeof reply - 1, MSG_WAITALL);
    reply[size > 0 ? size : 0] = '\0';
    close(fd);
    return reply;
}

Test(server, asks_a_local_connection_for_a_password_unless_it_is_trusted)
{
    cr_assert_str_eq(answer_to_get(true), "END\r\n");
    cr_assert_str_eq(answer_to_get(false), "CLIENT_ERROR unauthenticated\r\n");
}

Test(server, evens_out_connections_after_one_worker_has_lost_its_own)
{
    int fds[12];
    for (size_t i = 0; i < COUNT_OF(fds); i++) fds[i] = server_connect(&running, "test", true);
    for (size_t i = 0; i < COUNT_OF(fds); i += 3) close(fds[i]);
    while (server_connection_count(&running) > 8) usleep(1000);
    for (size_t i = 0; i < COUNT_OF(fds); i += 3) fds[i] = server_connect(&running, "test", true);

    for (unsigned i = 0; i < 3; i++) cr_assert_eq(worker_connection_count(running.workers[i]), 4);
    for (size_t i = 0; i < COUNT_OF(fds); i++) close(fds[i]);
}
