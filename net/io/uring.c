/* The io_uring driver. One system call a turn submits all sends and collects all receives.
 *
 * A stream has at most one send and one receive in flight. The receive is normally multishot, into
 * a ring of shared buffers. That would drain a socket whether or not the stream wants more, so a
 * stream that is flooded, or in the middle of a large request, receives one piece at a time. */
#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <utlist.h>

#include "net/io/driver.h"

enum {
    SUBMISSIONS = 256,
    COMPLETIONS = 2048,
    BUFFER_COUNT = 128,
    BUFFER_COUNT_RATIONED = 8,
    BUFFER_SIZE = 16 * 1024,
    BUFFER_GROUP = 0,
    BUFFER_RING_SIZE = 4096,
    MAPPING_SIZE = BUFFER_RING_SIZE + BUFFER_COUNT * BUFFER_SIZE,
    TRANSFER_SIZE_MAX = 1 << 30, /* A completion's result is an int. */
};

_Static_assert(BUFFER_COUNT * sizeof(struct io_uring_buf) <= BUFFER_RING_SIZE, "the ring fits");

/* The low bits of a request's user data. The rest is its stream. */
enum request { REQUEST_CANCEL, REQUEST_BELL, REQUEST_RECEIVE, REQUEST_SEND, REQUEST_MASK = 3 };

struct uring_loop {
    struct loop loop;
    struct io_uring ring;
    bool has_ring;
    bool lacks_multishot;
    bool bell_armed;
    struct io_uring_buf_ring *buffer_ring; /* The buffers follow it. */
    uint16_t lent[BUFFER_COUNT];
    unsigned lent_count;
    struct stream *queued; /* Waiting to start a receive, oldest first. */
};

static struct uring_loop *uring_of(struct loop *loop)
{
    return (struct uring_loop *)loop;
}

static char *buffer_at(const struct uring_loop *uring, uint16_t id)
{
    return (char *)uring->buffer_ring + BUFFER_RING_SIZE + (size_t)id * BUFFER_SIZE;
}

/* While large requests queue up, the ring is kept short, or a multishot receive would take in a
 * whole one before its stream could be told to wait. */
static void return_buffers(struct uring_loop *uring)
{
    unsigned withheld = uring->loop.quota.waiting ? BUFFER_COUNT - BUFFER_COUNT_RATIONED : 0;
    if (uring->lent_count <= withheld) return;
    int count = 0;
    for (unsigned i = withheld; i < uring->lent_count; i++) {
        uint16_t id = uring->lent[i];
        io_uring_buf_ring_add(uring->buffer_ring, buffer_at(uring, id), BUFFER_SIZE, id,
                              io_uring_buf_ring_mask(BUFFER_COUNT), count++);
    }
    io_uring_buf_ring_advance(uring->buffer_ring, count);
    uring->lent_count = withheld;
}

static int start_ring(struct uring_loop *uring)
{
    static const unsigned best_first[] = {
        IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN,
        IORING_SETUP_COOP_TASKRUN,
    };
    int err = -EINVAL;
    for (size_t i = 0; i < COUNT_OF(best_first) && err == -EINVAL; i++) {
        struct io_uring_params params = {
            .flags = best_first[i] | IORING_SETUP_CQSIZE | IORING_SETUP_SUBMIT_ALL,
            .cq_entries = COMPLETIONS,
        };
        err = io_uring_queue_init_params(SUBMISSIONS, &uring->ring, &params);
    }
    uring->has_ring = !err;
    return err;
}

static int start(struct loop *loop)
{
    struct uring_loop *uring = uring_of(loop);
    int err = start_ring(uring);
    if (err) return err;

    void *mapping =
        mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return -errno;
    uring->buffer_ring = mapping;
    struct io_uring_buf_reg registration = {
        .ring_addr = (uintptr_t)mapping, .ring_entries = BUFFER_COUNT, .bgid = BUFFER_GROUP};
    err = io_uring_register_buf_ring(&uring->ring, &registration, 0);

    for (unsigned id = 0; id < BUFFER_COUNT; id++) uring->lent[uring->lent_count++] = (uint16_t)id;
    return err;
}

static void stop(struct loop *loop)
{
    struct uring_loop *uring = uring_of(loop);
    if (uring->has_ring) io_uring_queue_exit(&uring->ring);
    if (uring->buffer_ring) munmap(uring->buffer_ring, MAPPING_SIZE);
}

/* Any other failure means a lost request or completion, from which there is no way back. */
static void check_enter(int result)
{
    if (result >= 0 || result == -EINTR || result == -ETIME || result == -EBUSY ||
        result == -EAGAIN || result == -ENOMEM)
        return;
    (void)fprintf(stderr, "kindling: io_uring_enter: %s\n", strerror(-result));
    abort();
}

static struct io_uring_sqe *next_entry(struct uring_loop *uring)
{
    struct io_uring_sqe *entry;
    while (!(entry = io_uring_get_sqe(&uring->ring))) check_enter(io_uring_submit(&uring->ring));
    return entry;
}

static uint64_t tag(const struct stream *stream, enum request request)
{
    return (uintptr_t)stream | request;
}

static size_t transfer_size(size_t size)
{
    return size < TRANSFER_SIZE_MAX ? size : TRANSFER_SIZE_MAX;
}

static void send_unsent(struct stream *stream)
{
    struct slice rest = stream_unsent(stream);
    if (!rest.size) return;
    struct io_uring_sqe *entry = next_entry(uring_of(stream->loop));
    io_uring_prep_send(entry, stream->fd, rest.data, transfer_size(rest.size), MSG_NOSIGNAL);
    io_uring_sqe_set_data64(entry, tag(stream, REQUEST_SEND));
    stream->uring.send_in_flight = true;
}

static void start_receive(struct uring_loop *uring, struct stream *stream)
{
    struct io_uring_sqe *entry = next_entry(uring);
    stream->uring.receive = RECEIVE_ONCE;
    if (stream->intake == INTAKE_DIRECT) {
        size_t size;
        char *room = stream_room(stream, &size);
        io_uring_prep_recv(entry, stream->fd, room, transfer_size(size), 0);
        stream->room_in_use = true;
    } else {
        io_uring_prep_recv(entry, stream->fd, NULL, 0, 0);
        entry->flags |= IOSQE_BUFFER_SELECT;
        entry->buf_group = BUFFER_GROUP;
        if (!stream->uring.flooding && !uring->lacks_multishot && !loop_is_crowded(&uring->loop)) {
            entry->ioprio |= IORING_RECV_MULTISHOT;
            stream->uring.receive = RECEIVE_MULTISHOT;
        }
    }
    io_uring_sqe_set_data64(entry, tag(stream, REQUEST_RECEIVE));
}

static void dequeue(struct uring_loop *uring, struct stream *stream)
{
    DL_DELETE2(uring->queued, stream, uring.prev, uring.next);
    stream->uring.receive = RECEIVE_IDLE;
}

static void update(struct stream *stream)
{
    struct uring_loop *uring = uring_of(stream->loop);
    if (stream->intake != INTAKE_SHARED) stream->uring.flooding = true;

    if (stream->uring.receive == RECEIVE_IDLE && stream->intake != INTAKE_NONE) {
        DL_APPEND2(uring->queued, stream, uring.prev, uring.next);
        stream->uring.receive = RECEIVE_QUEUED;
    } else if (stream->uring.receive == RECEIVE_QUEUED && stream->intake == INTAKE_NONE) {
        dequeue(uring, stream);
    } else if (stream->uring.receive == RECEIVE_MULTISHOT && stream->intake != INTAKE_SHARED) {
        struct io_uring_sqe *entry = next_entry(uring);
        io_uring_prep_cancel64(entry, tag(stream, REQUEST_RECEIVE), 0);
        io_uring_sqe_set_data64(entry, tag(NULL, REQUEST_CANCEL));
    }
}

static bool release(struct stream *stream)
{
    if (stream->uring.receive == RECEIVE_QUEUED) dequeue(uring_of(stream->loop), stream);
    if (stream->uring.receive == RECEIVE_IDLE && !stream->uring.send_in_flight) return true;
    /* Closing a socket leaves its requests waiting. This ends them, submitted yet or not. */
    if (!stream->uring.shut_down) shutdown(stream->fd, SHUT_RDWR);
    stream->uring.shut_down = true;
    return false;
}

static void complete_receive(struct uring_loop *uring, struct stream *stream,
                             const struct io_uring_cqe *completion)
{
    const char *data = NULL;
    if (completion->flags & IORING_CQE_F_BUFFER) {
        uint16_t id = (uint16_t)(completion->flags >> IORING_CQE_BUFFER_SHIFT);
        uring->lent[uring->lent_count++] = id;
        data = buffer_at(uring, id);
        if (completion->res < BUFFER_SIZE) stream->uring.flooding = false;
    }

    int result = completion->res;
    bool refused = result == -EINVAL && stream->uring.receive == RECEIVE_MULTISHOT;
    if (refused) uring->lacks_multishot = true;
    if (!(completion->flags & IORING_CQE_F_MORE)) {
        stream->uring.receive = RECEIVE_IDLE;
        stream->room_in_use = false;
    }
    if (refused || result == -ENOBUFS || result == -ECANCELED || result == -EINTR)
        stream_touch(stream); /* Which starts another receive. */
    else
        stream_did_receive(stream, data, result);
}

static void complete_send(struct stream *stream, int result)
{
    stream->uring.send_in_flight = false;
    if (result != -EINTR) stream_did_send(stream, result);
    send_unsent(stream);
    if (!stream->owner) stream_touch(stream);
}

static void complete(struct uring_loop *uring, const struct io_uring_cqe *completion)
{
    struct stream *stream = (void *)(uintptr_t)(completion->user_data & ~(uint64_t)REQUEST_MASK);
    switch (completion->user_data & REQUEST_MASK) {
    case REQUEST_RECEIVE: complete_receive(uring, stream, completion); break;
    case REQUEST_SEND: complete_send(stream, completion->res); break;
    case REQUEST_BELL: uring->bell_armed = completion->flags & IORING_CQE_F_MORE; break;
    default: break;
    }
}

/* Each write completes the poll once more, so the bell need never be read. */
static void arm_bell(struct uring_loop *uring)
{
    struct io_uring_sqe *entry = next_entry(uring);
    io_uring_prep_poll_multishot(entry, uring->loop.options.bell, POLLIN);
    io_uring_sqe_set_data64(entry, tag(NULL, REQUEST_BELL));
    uring->bell_armed = true;
}

static void enter(struct uring_loop *uring, int timeout_ms)
{
    if (!timeout_ms) {
        check_enter(io_uring_submit_and_get_events(&uring->ring));
        return;
    }
    struct __kernel_timespec timeout = {.tv_sec = timeout_ms / 1000,
                                        .tv_nsec = timeout_ms % 1000 * 1000000LL};
    struct io_uring_cqe *first;
    check_enter(io_uring_submit_and_wait_timeout(&uring->ring, &first, 1, &timeout, NULL));
}

static void wait_and_receive(struct loop *loop, int timeout_ms)
{
    struct uring_loop *uring = uring_of(loop);
    return_buffers(uring);
    if (!uring->bell_armed) arm_bell(uring);
    /* Starting more receives than there are buffers would only have the rest fail again. */
    for (unsigned i = uring->lent_count; i < BUFFER_COUNT && uring->queued; i++) {
        struct stream *stream = uring->queued;
        dequeue(uring, stream);
        start_receive(uring, stream);
    }
    enter(uring, uring->queued ? 0 : timeout_ms);

    /* Counted first: handling one can submit, and so add more. */
    struct io_uring_cqe *completion;
    for (unsigned left = io_uring_cq_ready(&uring->ring);
         left && !io_uring_peek_cqe(&uring->ring, &completion); left--) {
        struct io_uring_cqe copy = *completion;
        io_uring_cqe_seen(&uring->ring, completion);
        complete(uring, &copy);
    }
}

const struct driver uring_driver = {
    .loop_size = sizeof(struct uring_loop),
    .start = start,
    .stop = stop,
    .wait = wait_and_receive,
    .update = update,
    .send = send_unsent,
    .release = release,
};
