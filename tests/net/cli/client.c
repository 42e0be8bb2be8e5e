#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/cli/client.h"
#include "tests/support/suite.h"

SUITE(client);

static struct client *connect_pair(int *peer)
{
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    *peer = ends[1];
    return client_new(ends[0]);
}

static struct client *client_that_hears(const char *replies)
{
    int peer;
    struct client *client = connect_pair(&peer);
    cr_assert_eq(write(peer, replies, strlen(replies)), (ssize_t)strlen(replies));
    close(peer);
    return client;
}

Test(client, reads_blocks_by_their_size_and_refuses_a_torn_one)
{
    struct client *client =
        client_that_hears("VALUE k 0 5 9\r\nEND\r\n\r\nERROR\r\nRESULT 9\r\n{}");
    struct client_reply reply;
    cr_assert(client_read(client, &reply) && slice_equal(reply.data, SLICE("END\r\n")));
    cr_assert(client_read(client, &reply) && client_reply_is_error(&reply) && !reply.has_data);
    cr_assert_not(client_read(client, &reply));
    cr_assert_str_eq(client_error(client), "the server closed the connection");
    client_free(client);
}

Test(client, refuses_garbled_replies)
{
    static const char *const garbled[] = {"\n", "VA x\r\n", "VA 1\r\nabc\r\n", "VALUE k\r\n",
                                          "RESULT 18446744073709551615\r\n"};
    for (size_t i = 0; i < COUNT_OF(garbled); i++) {
        struct client *client = client_that_hears(garbled[i]);
        cr_assert_not(client_read(client, &(struct client_reply){0}));
        cr_assert_str_eq(client_error(client), "the reply is not in the memcached protocol");
        client_free(client);
    }
}

/* Like a server, it reads no more while its replies are unread. */
static void *echo(void *peer)
{
    char bytes[4096];
    for (ssize_t size; (size = read(*(int *)peer, bytes, sizeof bytes)) > 0;)
        if (write(*(int *)peer, bytes, (size_t)size) != size) break;
    return NULL;
}

Test(client, pipelines_more_than_the_socket_holds)
{
    enum { LINES = 500000 };
    int peer;
    struct client *client = connect_pair(&peer);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, echo, &peer), 0);
    for (int i = 0; i < LINES; i++) buffer_append(client_requests(client), SLICE("STORED\r\n"));

    int count = 0;
    struct client_reply reply;
    while (count < LINES && client_read(client, &reply) && slice_equal(reply.line, SLICE("STORED")))
        count++;
    cr_assert_eq(count, LINES);
    client_free(client);
    pthread_join(thread, NULL);
    close(peer);
}
