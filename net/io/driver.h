/* Private to net/io: what the streams' common code and the two kernel interfaces share. */
#pragma once

#include <sys/types.h>

#include "net/io/loop.h"
#include "net/io/quota.h"

/* Where a stream wants its next bytes. */
enum intake {
    INTAKE_NONE,   /* It has enough for now, or for good. */
    INTAKE_SHARED, /* In the loop's memory. */
    INTAKE_DIRECT, /* In stream_room, which spares a large request one copy. */
};

struct stream {
    struct loop *loop;
    void *owner; /* NULL once closed. */
    struct tls *tls;
    int fd;
    int error;

    /* The input is `lent` or the unconsumed part of `kept`; one of them is empty. */
    struct slice lent;
    struct buffer kept;
    size_t consumed;
    size_t counted; /* In the loop's `kept_size`. */
    size_t expected;
    struct claim claim; /* For the large request at the front of the input. */
    enum intake intake;
    bool ended;
    bool room_in_use; /* By the kernel, so `kept` must not move. */

    struct buffer sending;
    size_t sent;

    bool touched; /* To be looked at before the next wait. */
    struct stream *next_touched;

    union {
        uint32_t epoll_interest;
        struct {
            enum { RECEIVE_IDLE, RECEIVE_QUEUED, RECEIVE_ONCE, RECEIVE_MULTISHOT } receive;
            bool send_in_flight;
            bool flooding; /* More is waiting than the stream would take. */
            bool shut_down;
            struct stream *prev, *next; /* While RECEIVE_QUEUED. */
        } uring;
    };
};

enum { SPARE_BUFFERS_MAX = 256 };

/* The first member of each driver's own state. */
struct loop {
    const struct driver *driver;
    struct loop_options options;
    bool notified;
    size_t streams;
    struct stream *touched;
    struct quota quota;
    size_t kept_size; /* What its streams hold of input, as of their last settling. */

    struct buffer spares[SPARE_BUFFERS_MAX];
    size_t spare_count;
    size_t spare_bytes;
};

struct driver {
    size_t loop_size;
    /* `stop` follows even a failed start. */
    int (*start)(struct loop *loop);
    void (*stop)(struct loop *loop);
    /* The memory lent during the previous wait is free again. */
    void (*wait)(struct loop *loop, int timeout_ms);
    /* Acts on the stream's `intake`. */
    void (*update)(struct stream *stream);
    /* Starts on stream_unsent, and goes on until that is empty. */
    void (*send)(struct stream *stream);
    /* Ends a closed stream's requests. True once the kernel has none; else touches it later. */
    bool (*release)(struct stream *stream);
};

extern const struct driver uring_driver, epoll_driver;

/* For the drivers. A `result` is a count of bytes or a negative errno. */

/* Input is piling up, so each stream should get little more than the request that it needs. */
static inline bool loop_is_crowded(const struct loop *loop)
{
    return loop->quota.waiting || (loop->quota.size && loop->kept_size > loop->quota.size);
}

void stream_touch(struct stream *stream);
/* `data` is NULL if the bytes went into stream_room. */
void stream_did_receive(struct stream *stream, const char *data, ssize_t result);
void stream_did_send(struct stream *stream, ssize_t result);

static inline char *stream_room(const struct stream *stream, size_t *size)
{
    *size = stream->kept.capacity - stream->kept.size;
    return stream->kept.data + stream->kept.size;
}

static inline struct slice stream_unsent(const struct stream *stream)
{
    if (stream->error) return (struct slice){0};
    return slice_skip(buffer_slice(&stream->sending), stream->sent);
}

/* For the loop. */

static inline struct stream *stream_of_claim(struct claim *claim)
{
    return (struct stream *)((char *)claim - offsetof(struct stream, claim));
}

/* Brings a touched stream in line with what happened to it. Frees it if it is closed and idle. */
void stream_settle(struct stream *stream);
