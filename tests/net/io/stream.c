/* Each test runs on epoll, and on io_uring where the kernel allows it. */
#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/io/loop.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

SUITE(stream);

enum { KIB = 1024, MIB = 1024 * KIB, FOREVER_MS = 3600 * 1000 };

#define ON_BOTH_DRIVERS(name)            \
    static void name(struct loop *loop); \
    Test(stream, name##_on_epoll)        \
    {                                    \
        with_loop(LOOP_EPOLL, name);     \
    }                                    \
    Test(stream, name##_on_uring)        \
    {                                    \
        with_loop(LOOP_URING, name);     \
    }                                    \
    static void name(struct loop *loop)

struct pair {
    struct stream *stream;
    int fd;   /* The stream's. */
    int peer; /* Does not block. */
    bool notified;
};

static int bell;

static void notify(void *owner)
{
    struct pair *pair = owner;
    pair->notified = true;
}

static void with_loop(enum loop_kind kind, void (*test)(struct loop *))
{
    struct loop *loop;
    bell = eventfd(0, 0);
    int err = loop_new(&(struct loop_options){.kind = kind, .bell = bell, .notify = notify}, &loop);
    if (err && kind == LOOP_URING) cr_skip_test("no io_uring: %s", strerror(-err));
    cr_assert_eq(err, 0);
    test(loop);
    loop_free(loop);
    close(bell);
}

static void pair_open(struct pair *pair, struct loop *loop)
{
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    *pair = (struct pair){stream_open(loop, ends[0], NULL, pair), ends[0], ends[1], false};
    cr_assert_not_null(pair->stream);
}

static void pair_close(struct pair *pair)
{
    stream_close(pair->stream);
    close(pair->peer);
}

static char byte_at(size_t offset)
{
    return (char)(offset * 2654435761U >> 13);
}

/* Writes what fits of the pattern from `offset` on, and returns how much that was. */
static size_t write_pattern(int fd, size_t offset, size_t size)
{
    static char bytes[256 * KIB];
    if (size > sizeof bytes) size = sizeof bytes;
    for (size_t i = 0; i < size; i++) bytes[i] = byte_at(offset + i);
    ssize_t written = write(fd, bytes, size);
    return written > 0 ? (size_t)written : 0;
}

static size_t read_pattern(int fd, size_t offset, size_t size)
{
    static char bytes[256 * KIB];
    ssize_t got = read(fd, bytes, size < sizeof bytes ? size : sizeof bytes);
    for (ssize_t i = 0; i < got; i++)
        if (bytes[i] != byte_at(offset + (size_t)i)) cr_assert_fail("byte %zu", offset + (size_t)i);
    return got > 0 ? (size_t)got : 0;
}

/* From one byte to a few hundred KiB, each order of magnitude about as often. */
static size_t any_size(struct rng *rng)
{
    return 1 + rng_below(rng, 1U << rng_below(rng, 19));
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

enum { ECHO_SIZE = 3 * MIB };

struct echo {
    struct pair pair;
    struct buffer output;
    size_t written, consumed, read;
    size_t request; /* The size of the next piece to echo. */
};

/* Does a random selection of what the peer and the stream's owner could do next. */
static void echo_step(struct echo *echo, struct rng *rng)
{
    struct stream *stream = echo->pair.stream;
    if (rng_below(rng, 2) && echo->written < ECHO_SIZE)
        echo->written += write_pattern(echo->pair.peer, echo->written,
                                       least(any_size(rng), ECHO_SIZE - echo->written));

    while (rng_below(rng, 4) && echo->request && stream_input(stream).size >= echo->request) {
        size_t size = echo->request;
        buffer_append(&echo->output, slice_head(stream_input(stream), size));
        echo->consumed += size;
        echo->request = least(any_size(rng), ECHO_SIZE - echo->consumed);
        stream_consume(stream, size, echo->request);
    }
    if (echo->output.size && !stream_sending(stream))
        stream_send(stream, &echo->output, least(any_size(rng), echo->output.size));
    if (rng_below(rng, 2)) echo->read += read_pattern(echo->pair.peer, echo->read, any_size(rng));
}

ON_BOTH_DRIVERS(echoes_bytes_however_they_are_split)
{
    struct rng rng = rng_for_test();
    struct echo echoes[8] = {0};
    for (size_t i = 0; i < COUNT_OF(echoes); i++) {
        pair_open(&echoes[i].pair, loop);
        echoes[i].request = 1;
    }
    for (size_t finished = 0; finished < COUNT_OF(echoes);) {
        loop_wait(loop, 0);
        finished = 0;
        for (size_t i = 0; i < COUNT_OF(echoes); i++) {
            echo_step(&echoes[i], &rng);
            finished += echoes[i].read == ECHO_SIZE;
        }
    }
    for (size_t i = 0; i < COUNT_OF(echoes); i++) {
        cr_assert_eq(stream_error(echoes[i].pair.stream), 0);
        buffer_free(&echoes[i].output);
        pair_close(&echoes[i].pair);
    }
}

ON_BOTH_DRIVERS(stops_receiving_until_more_is_expected)
{
    struct pair pair;
    pair_open(&pair, loop);
    size_t written = 0;
    for (unsigned turn = 0; turn < 200; turn++) {
        written += write_pattern(pair.peer, written, 32 * KIB);
        loop_wait(loop, 0);
    }
    cr_assert_lt(stream_input(pair.stream).size, 256 * KIB);

    stream_consume(pair.stream, 0, 4 * MIB);
    while (stream_input(pair.stream).size < 4 * MIB) {
        written += write_pattern(pair.peer, written, MIB);
        loop_wait(loop, FOREVER_MS);
    }
    struct slice input = stream_input(pair.stream);
    for (size_t i = 0; i < input.size; i++)
        if (input.data[i] != byte_at(i)) cr_assert_fail("byte %zu", i);
    pair_close(&pair);
}

ON_BOTH_DRIVERS(serves_more_streams_at_once_than_it_has_buffers)
{
    static struct pair pairs[400];
    for (size_t i = 0; i < COUNT_OF(pairs); i++) pair_open(&pairs[i], loop);
    for (unsigned round = 0; round < 3; round++) {
        for (size_t i = 0; i < COUNT_OF(pairs); i++) write_pattern(pairs[i].peer, i, 1);
        for (size_t served = 0; served < COUNT_OF(pairs);) {
            loop_wait(loop, FOREVER_MS);
            for (size_t i = 0; i < COUNT_OF(pairs); i++) {
                struct slice input = stream_input(pairs[i].stream);
                if (!input.size) continue;
                if (!pairs[i].notified || input.size != 1 || input.data[0] != byte_at(i))
                    cr_assert_fail("stream %zu", i);
                pairs[i].notified = false;
                stream_consume(pairs[i].stream, 1, 1);
                served++;
            }
        }
    }
    for (size_t i = 0; i < COUNT_OF(pairs); i++) pair_close(&pairs[i]);
}

static void send_pattern(struct stream *stream, size_t size)
{
    struct buffer output = {0};
    for (size_t i = 0; i < size; i++) buffer_append_byte(&output, (unsigned char)byte_at(i));
    stream_send(stream, &output, size);
}

ON_BOTH_DRIVERS(keeps_input_and_still_sends_after_the_peer_has_finished)
{
    struct pair pair;
    pair_open(&pair, loop);
    write_pattern(pair.peer, 0, 100);
    shutdown(pair.peer, SHUT_WR);
    while (!stream_ended(pair.stream)) loop_wait(loop, FOREVER_MS);
    cr_assert_eq(stream_input(pair.stream).size, 100);

    send_pattern(pair.stream, MIB);
    for (size_t got = 0; got < MIB; got += read_pattern(pair.peer, got, MIB)) loop_wait(loop, 0);
    cr_assert_eq(stream_error(pair.stream), 0);
    pair_close(&pair);
}

ON_BOTH_DRIVERS(breaks_when_the_peer_vanishes_during_a_send)
{
    struct pair pair;
    pair_open(&pair, loop);
    send_pattern(pair.stream, 2 * MIB);
    loop_wait(loop, 0);
    cr_assert(stream_sending(pair.stream));
    close(pair.peer);
    while (!stream_error(pair.stream)) loop_wait(loop, FOREVER_MS);
    cr_assert(pair.notified);
    stream_close(pair.stream);
}

ON_BOTH_DRIVERS(closes_its_socket_though_a_send_and_a_receive_are_stuck)
{
    struct pair pair;
    pair_open(&pair, loop);
    send_pattern(pair.stream, 2 * MIB);
    loop_wait(loop, 0);
    loop_wait(loop, 0);
    stream_close(pair.stream);
    pair.notified = false;
    while (fcntl(pair.fd, F_GETFD) >= 0) loop_wait(loop, 1);
    cr_assert_not(pair.notified);
    close(pair.peer);
}

ON_BOTH_DRIVERS(wakes_at_every_ring_of_the_bell)
{
    for (unsigned ring = 0; ring < 5; ring++) {
        cr_assert_eq(eventfd_write(bell, 1), 0);
        loop_wait(loop, FOREVER_MS);
    }
}
