#include <errno.h>

#include "core/base/memory.h"
#include "net/io/driver.h"

enum {
    SPARE_SIZE_MAX = 256 * 1024, /* Beside copying more than this, an allocation costs nothing. */
    SPARE_BYTES_MAX = 2 * 1024 * 1024,
    RELEASE_WAIT_MS = 10,
};

const char *loop_kind_name(enum loop_kind kind)
{
    return kind == LOOP_URING ? "uring" : "epoll";
}

int loop_new(const struct loop_options *options, struct loop **made)
{
    const struct driver *driver = options->kind == LOOP_URING ? &uring_driver : &epoll_driver;
    struct loop *loop = memory_alloc_zeroed(driver->loop_size);
    if (!loop) return -ENOMEM;
    loop->driver = driver;
    loop->options = *options;
    loop->quota.size = options->intake_size;

    int err = driver->start(loop);
    if (err)
        loop_free(loop);
    else
        *made = loop;
    return err;
}

static void settle_touched(struct loop *loop)
{
    for (struct stream *stream; (stream = loop->touched);) {
        loop->touched = stream->next_touched;
        stream->touched = false;
        stream_settle(stream);
    }
}

void loop_free(struct loop *loop)
{
    if (!loop) return;
    for (settle_touched(loop); loop->streams; settle_touched(loop))
        loop->driver->wait(loop, RELEASE_WAIT_MS);
    loop->driver->stop(loop);
    loop_trim(loop);
    memory_free(loop);
}

void loop_wait(struct loop *loop, int timeout_ms)
{
    loop->notified = false;
    settle_touched(loop);
    for (struct claim *claim; (claim = quota_grant_next(&loop->quota));)
        stream_touch(stream_of_claim(claim));
    settle_touched(loop);
    if (loop->quota.waiting && timeout_ms > QUOTA_PATIENCE_MS) timeout_ms = QUOTA_PATIENCE_MS;
    loop->driver->wait(loop, loop->notified ? 0 : timeout_ms);
}

struct buffer loop_spare_buffer(struct loop *loop)
{
    if (!loop->spare_count) return (struct buffer){0};
    struct buffer spare = loop->spares[--loop->spare_count];
    loop->spare_bytes -= spare.capacity;
    return spare;
}

void loop_recycle(struct loop *loop, struct buffer *buffer)
{
    if (!buffer->capacity || buffer->capacity > SPARE_SIZE_MAX ||
        loop->spare_count == SPARE_BUFFERS_MAX ||
        loop->spare_bytes + buffer->capacity > SPARE_BYTES_MAX) {
        buffer_free(buffer);
        return;
    }
    buffer_clear(buffer);
    loop->spare_bytes += buffer->capacity;
    loop->spares[loop->spare_count++] = *buffer;
    *buffer = (struct buffer){0};
}

void loop_trim(struct loop *loop)
{
    while (loop->spare_count) buffer_free(&loop->spares[--loop->spare_count]);
    loop->spare_bytes = 0;
}
