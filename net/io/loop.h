/* An event loop and its byte streams, on io_uring or epoll, in plain text or TLS.
 *
 * A stream receives by itself, until its owner falls behind. What arrives is lent from the loop's
 * own memory, and only what the owner leaves unconsumed is copied, so an idle stream has no buffer.
 *
 * Ownership: a loop and its streams belong to the thread that made the loop.
 * Errors:    0 or a negative errno. Whatever goes wrong with one stream only breaks that stream. */
#pragma once

#include "core/base/buffer.h"

struct loop;
struct stream;
struct tls;

enum loop_kind { LOOP_URING, LOOP_EPOLL };

struct loop_options {
    enum loop_kind kind;
    /* An eventfd. A write to it, from any thread, ends the current or the next wait. */
    int bell;
    /* A stream has received, finished sending, ended or broken. Must not call the loop. */
    void (*notify)(void *owner);
    /* About how many bytes of input it holds before it rations them, or 0 for any number. */
    size_t intake_size;
};

const char *loop_kind_name(enum loop_kind kind);

int loop_new(const struct loop_options *options, struct loop **made);
/* Every stream must have been closed. Accepts NULL. */
void loop_free(struct loop *loop);

/* Sends what is queued, sleeps for up to `timeout_ms` if nothing has happened, then receives. */
void loop_wait(struct loop *loop, int timeout_ms);

/* An empty buffer for stream_send, with memory of an earlier one if there is any. */
struct buffer loop_spare_buffer(struct loop *loop);
/* Keeps the buffer's memory for that, or frees it. Leaves it empty. */
void loop_recycle(struct loop *loop, struct buffer *buffer);
/* Frees the memory so kept. */
void loop_trim(struct loop *loop);

/* Takes a connected, blocking socket and its `tls`, or NULL for plain text. Out of memory, it
 * returns NULL and takes neither. */
struct stream *stream_open(struct loop *loop, int fd, struct tls *tls, void *owner);
/* Drops what is unsent. The owner hears no more of the stream. */
void stream_close(struct stream *stream);

/* All that has arrived and is not consumed. Valid until the next wait. */
struct slice stream_input(const struct stream *stream);
/* Drops the first `size` bytes of the input. The stream goes on receiving until it holds at least
 * `expected` more, and otherwise stops at some tens of KiB. */
void stream_consume(struct stream *stream, size_t size, size_t expected);

/* Sends the first `size` bytes of `output` and leaves it the rest. Not while stream_sending. */
void stream_send(struct stream *stream, struct buffer *output, size_t size);
bool stream_sending(const struct stream *stream);

/* Gives it up, with an errno as the reason, unless it is already broken. */
void stream_break(struct stream *stream, int error);

/* No more input will come, but the peer may still be reading. */
bool stream_ended(const struct stream *stream);
/* Why nothing more can be sent or received, or 0. EPROTO is a failure of TLS. */
int stream_error(const struct stream *stream);
