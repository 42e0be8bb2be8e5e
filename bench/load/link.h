/* A TCP connection that never blocks once it is open, with or without TLS.
 *
 * Errors: failing to connect or listen ends the program. */
#pragma once

#include <openssl/ssl.h>

#include "bench/options.h"
#include "core/base/buffer.h"

struct link {
    int fd;
    SSL *tls;
    bool broken; /* The peer has closed it, or it has failed. */
    struct buffer output;
    size_t sent; /* Of `output`. */
};

/* Connects, shakes hands if there is a `tls` context, and discards the server's greeting. */
void link_connect(struct link *link, const struct options *options, SSL_CTX *tls,
                  size_t greeting_size);
int link_listen(const struct options *options);
/* False if nobody is waiting. */
bool link_accept(struct link *link, int listener);
void link_close(struct link *link);

/* Reports edges in both directions, with `owner` as the event's pointer. */
void link_watch(const struct link *link, int epoll, void *owner);
/* Sends as much of `output` as the kernel takes, and empties it once that is all. */
void link_flush(struct link *link);
/* Appends to `input`. False if it is certain that nothing more is waiting. */
bool link_read(struct link *link, struct buffer *input);
