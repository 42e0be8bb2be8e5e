#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "net/io/driver.h"
#include "net/io/tls.h"

enum {
    BACKLOG_SIZE_MAX = 64 * 1024, /* Input that the owner has not asked for. */
    DIRECT_SIZE_MIN = 32 * 1024,  /* A smaller request is not worth a receive of its own. */
    /* A peer gets room in proportion to what it has sent, not to what it announces. */
    ROOM_PER_BYTE_RECEIVED = 64,
    SLACK_MAX = 4096,
};

struct stream *stream_open(struct loop *loop, int fd, struct tls *tls, void *owner)
{
    struct stream *stream = memory_alloc_zeroed(sizeof *stream);
    if (!stream) return NULL;
    stream->loop = loop;
    stream->owner = owner;
    stream->tls = tls;
    stream->fd = fd;
    loop->streams++;
    stream_touch(stream);
    return stream;
}

void stream_close(struct stream *stream)
{
    if (stream->tls && !stream->sending.size) {
        /* The closing notice, or the alert that says what went wrong. Not worth waiting for. */
        struct slice farewell = tls_farewell(stream->tls);
        (void)send(stream->fd, farewell.data, farewell.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    stream->owner = NULL;
    stream_break(stream, ECANCELED);
    stream_touch(stream);
}

static void stream_free(struct stream *stream)
{
    stream->loop->streams--;
    stream->loop->kept_size -= stream->counted;
    close(stream->fd);
    tls_free(stream->tls);
    buffer_free(&stream->kept);
    buffer_free(&stream->sending);
    memory_free(stream);
}

void stream_touch(struct stream *stream)
{
    if (stream->touched) return;
    stream->touched = true;
    stream->next_touched = stream->loop->touched;
    stream->loop->touched = stream;
}

static void notify(struct stream *stream)
{
    if (!stream->owner) return;
    stream->loop->notified = true;
    stream->loop->options.notify(stream->owner);
}

void stream_break(struct stream *stream, int error)
{
    if (stream->error) return;
    stream->error = error;
    stream->intake = INTAKE_NONE;
    stream->lent = (struct slice){0};
    quota_release(&stream->loop->quota, &stream->claim);
    stream_touch(stream);
    notify(stream);
}

bool stream_ended(const struct stream *stream)
{
    return stream->ended;
}

int stream_error(const struct stream *stream)
{
    return stream->error;
}

/* Sending */

static void send_ciphertext(struct stream *stream)
{
    if (stream->sending.size || !tls_has_output(stream->tls)) return;
    stream->sending = tls_swap_output(stream->tls, (struct buffer){0});
    stream->loop->driver->send(stream);
}

static void encrypt_and_send(struct stream *stream, struct buffer *plain)
{
    if (!tls_has_output(stream->tls)) {
        struct buffer empty = tls_swap_output(stream->tls, loop_spare_buffer(stream->loop));
        buffer_free(&empty);
    }
    int error = tls_encrypt(stream->tls, buffer_slice(plain));
    loop_recycle(stream->loop, plain);
    if (error)
        stream_break(stream, -error);
    else
        send_ciphertext(stream);
}

void stream_send(struct stream *stream, struct buffer *output, size_t size)
{
    struct buffer front = *output;
    *output = (struct buffer){0};
    if (size < front.size) {
        *output = loop_spare_buffer(stream->loop);
        buffer_append(output, slice_skip(buffer_slice(&front), size));
        front.size = size;
    }
    if (output->failed) stream_break(stream, ENOMEM);

    if (stream->error || !size) {
        loop_recycle(stream->loop, &front);
    } else if (stream->tls) {
        encrypt_and_send(stream, &front);
    } else {
        stream->sending = front;
        stream->loop->driver->send(stream);
    }
}

bool stream_sending(const struct stream *stream)
{
    return stream->sending.size > 0;
}

void stream_did_send(struct stream *stream, ssize_t result)
{
    if (result < 0) {
        stream_break(stream, (int)-result);
        return;
    }
    stream->sent += (size_t)result;
    if (stream->sent < stream->sending.size) return;

    loop_recycle(stream->loop, &stream->sending);
    stream->sent = 0;
    if (stream->tls && tls_has_output(stream->tls))
        stream->sending = tls_swap_output(stream->tls, stream->sending);
    else
        notify(stream);
}

/* Receiving */

struct slice stream_input(const struct stream *stream)
{
    if (stream->lent.size) return stream->lent;
    return slice_skip(buffer_slice(&stream->kept), stream->consumed);
}

void stream_consume(struct stream *stream, size_t size, size_t expected)
{
    if (stream->lent.size)
        stream->lent = slice_skip(stream->lent, size);
    else
        stream->consumed += size;
    stream->expected = expected;
    if (size && stream->claim.state) quota_release(&stream->loop->quota, &stream->claim);
    stream_touch(stream);
}

static void receive_plaintext(struct stream *stream, struct slice bytes)
{
    if (!stream->lent.size && !stream->kept.size) {
        stream->lent = bytes;
    } else if (stream->lent.size && stream->lent.data + stream->lent.size == bytes.data) {
        stream->lent.size += bytes.size;
    } else {
        buffer_append(&stream->kept, stream->lent);
        buffer_append(&stream->kept, bytes);
        stream->lent = (struct slice){0};
        if (stream->kept.failed) stream_break(stream, ENOMEM);
    }
}

static void receive_ciphertext(struct stream *stream, struct slice bytes)
{
    int error = tls_decrypt(stream->tls, bytes, &stream->kept, &stream->ended);
    if (error)
        stream_break(stream, -error);
    else
        send_ciphertext(stream); /* The handshake's answers. */
}

void stream_did_receive(struct stream *stream, const char *data, ssize_t result)
{
    stream_touch(stream);
    if (stream->error || stream->ended) return;

    if (result < 0)
        stream_break(stream, (int)-result);
    else if (result == 0)
        stream->ended = true;
    else if (!data)
        stream->kept.size += (size_t)result;
    else if (stream->tls)
        receive_ciphertext(stream, (struct slice){data, (size_t)result});
    else
        receive_plaintext(stream, (struct slice){data, (size_t)result});
    notify(stream);
}

static enum intake choose_intake(const struct stream *stream, size_t held)
{
    if (stream->ended || stream->claim.state == CLAIM_WAITING) return INTAKE_NONE;
    size_t backlog_max = loop_is_crowded(stream->loop) ? SLACK_MAX : BACKLOG_SIZE_MAX;
    if (held >= stream->expected) return held < backlog_max ? INTAKE_SHARED : INTAKE_NONE;
    bool large = stream->expected >= DIRECT_SIZE_MIN && held >= SLACK_MAX;
    return large && !stream->tls ? INTAKE_DIRECT : INTAKE_SHARED;
}

/* Leaves the input at the front of `kept`, in at least `capacity` bytes and not many more. */
static void keep_input(struct stream *stream, struct slice input, size_t capacity)
{
    struct buffer *kept = &stream->kept;
    if (stream->lent.size || kept->capacity > 2 * capacity + SLACK_MAX) {
        struct buffer fitted = {0};
        if (buffer_reserve(&fitted, capacity)) buffer_append(&fitted, input);
        buffer_free(kept);
        *kept = fitted;
        stream->lent = (struct slice){0};
    } else {
        buffer_drop_front(kept, stream->consumed);
        buffer_reserve(kept, capacity - kept->size);
    }
    stream->consumed = 0;
    if (kept->failed) stream_break(stream, ENOMEM);
}

static void settle_input(struct stream *stream)
{
    struct slice input = stream_input(stream);
    quota_update(&stream->loop->quota, &stream->claim, stream->expected, input.size);
    stream->intake = choose_intake(stream, input.size);
    if (!input.size) {
        if (stream->kept.data) buffer_free(&stream->kept);
        stream->consumed = 0;
        return;
    }
    /* A backlog is worked off in place, or each step would move all the rest. */
    bool holds_old_request = stream->claim.state == CLAIM_WAITING && stream->consumed;
    if (stream->intake == INTAKE_NONE && !stream->lent.size && !holds_old_request) return;

    size_t capacity = input.size;
    if (stream->expected > capacity && stream->intake != INTAKE_NONE) {
        size_t earned = input.size * ROOM_PER_BYTE_RECEIVED;
        capacity = stream->expected < earned ? stream->expected : earned;
        /* Grow in a few big steps: only once half of the room is used. */
        bool roomy = stream->kept.capacity > 2 * input.size && stream->kept.capacity <= capacity;
        if (roomy) capacity = stream->kept.capacity - 1;
    }
    keep_input(stream, input, capacity);
}

void stream_settle(struct stream *stream)
{
    const struct driver *driver = stream->loop->driver;
    if (!stream->owner) {
        if (driver->release(stream)) stream_free(stream);
        return;
    }
    if (!stream->error && !stream->room_in_use) settle_input(stream);
    stream->loop->kept_size += stream->kept.capacity - stream->counted;
    stream->counted = stream->kept.capacity;
    driver->update(stream);
}
