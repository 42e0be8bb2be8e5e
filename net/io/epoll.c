/* The epoll driver. It is level-triggered, so a stream gets one receive a turn, and sends at once.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/io/driver.h"

enum {
    EVENTS_MAX = 128,
    RECEIVE_SIZE_MAX = 64 * 1024,
    RECEIVE_SIZE_CROWDED = 8 * 1024,
    SHARED_SIZE = 1024 * 1024,
};

struct epoll_loop {
    struct loop loop;
    int fd;
    char *shared;
};

static struct epoll_loop *epoll_of(struct loop *loop)
{
    return (struct epoll_loop *)loop;
}

static int start(struct loop *loop)
{
    struct epoll_loop *epoll = epoll_of(loop);
    epoll->fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll->fd < 0) return -errno;

    /* Mapped, so that only the pages in use count. */
    void *shared =
        mmap(NULL, SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) return -errno;
    epoll->shared = shared;

    /* Each write is an edge, so the bell need never be read. */
    struct epoll_event bell = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(epoll->fd, EPOLL_CTL_ADD, loop->options.bell, &bell) ? -errno : 0;
}

static void stop(struct loop *loop)
{
    struct epoll_loop *epoll = epoll_of(loop);
    if (epoll->shared) munmap(epoll->shared, SHARED_SIZE);
    if (epoll->fd >= 0) close(epoll->fd);
}

static void update(struct stream *stream)
{
    uint32_t interest =
        (stream->intake != INTAKE_NONE ? EPOLLIN : 0) | (stream_unsent(stream).size ? EPOLLOUT : 0);
    if (interest == stream->epoll_interest) return;

    /* A hang-up is reported whatever the interest, so a stream that has none must leave the set. */
    int change = EPOLL_CTL_MOD;
    if (!interest) change = EPOLL_CTL_DEL;
    if (!stream->epoll_interest) change = EPOLL_CTL_ADD;
    struct epoll_event event = {.events = interest, .data.ptr = stream};
    if (epoll_ctl(epoll_of(stream->loop)->fd, change, stream->fd, &event))
        stream_break(stream, errno);
    else
        stream->epoll_interest = interest;
}

static bool would_block(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

static void send_unsent(struct stream *stream)
{
    for (struct slice rest; (rest = stream_unsent(stream)).size;) {
        ssize_t sent = send(stream->fd, rest.data, rest.size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (would_block(sent)) break;
        stream_did_send(stream, sent < 0 ? -errno : sent);
        if ((size_t)sent < rest.size) break;
    }
    stream_touch(stream);
}

/* Returns how much of `shared` it used. */
static size_t receive(struct stream *stream, char *shared, size_t size)
{
    bool direct = stream->intake == INTAKE_DIRECT;
    char *to = direct ? stream_room(stream, &size) : shared;
    ssize_t received = recv(stream->fd, to, size, MSG_DONTWAIT);
    if (would_block(received)) return 0;
    stream_did_receive(stream, direct ? NULL : to, received < 0 ? -errno : received);
    return direct || received < 0 ? 0 : (size_t)received;
}

static void wait_and_receive(struct loop *loop, int timeout_ms)
{
    struct epoll_loop *epoll = epoll_of(loop);
    struct epoll_event events[EVENTS_MAX];
    int count = epoll_wait(epoll->fd, events, EVENTS_MAX, timeout_ms);

    size_t used = 0, share_max = loop_is_crowded(loop) ? RECEIVE_SIZE_CROWDED : RECEIVE_SIZE_MAX;
    for (int i = 0; i < count; i++) {
        struct stream *stream = events[i].data.ptr;
        if (!stream) continue;
        if (events[i].events & ~(uint32_t)EPOLLIN) send_unsent(stream);
        if (events[i].events == EPOLLOUT || stream->intake == INTAKE_NONE) continue;

        size_t share = (SHARED_SIZE - used) / (size_t)(count - i);
        if (share > share_max) share = share_max;
        used += receive(stream, epoll->shared + used, share);
    }
}

static bool release(struct stream *stream)
{
    update(stream); /* Closing would not do, if the socket had another descriptor. */
    return true;
}

const struct driver epoll_driver = {
    .loop_size = sizeof(struct epoll_loop),
    .start = start,
    .stop = stop,
    .wait = wait_and_receive,
    .update = update,
    .send = send_unsent,
    .release = release,
};
