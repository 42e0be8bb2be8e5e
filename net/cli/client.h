/* A blocking connection to a server. Requests are queued as bytes, so they may be pipelined to any
 * depth: a send that has to wait takes in replies meanwhile, and the two ends never deadlock.
 *
 * Ownership: what a read returns is lent until the next call on the client.
 * Locking:   none inside. A process that uses TLS must ignore SIGPIPE.
 * Errors:    false, with the reason in client_error. A failed client stays failed, though replies
 *            that had already arrived can still be read. */
#pragma once

#include "core/base/buffer.h"

struct client_target {
    const char *host;
    const char *port;
    const char *socket_path; /* If set, used in place of the port; TLS still checks `host`. */
    bool tls;
    const char *tls_ca;   /* Certificates to trust. NULL: the system's. */
    const char *tls_cert; /* The client's own certificate, or NULL. */
    const char *tls_key;  /* NULL: it is in `tls_cert`. */
};

/* One line of a reply and, after VALUE, VA or RESULT, its block. Neither includes its CRLF. */
struct client_reply {
    struct slice line;
    struct slice data;
    bool has_data;
};

/* NULL when out of memory. Takes over `fd`, a connected socket, even then; or pass -1 and call
 * client_connect. */
struct client *client_new(int fd);
/* Accepts NULL. */
void client_free(struct client *client);
/* NULL while all is well. */
const char *client_error(const struct client *client);

bool client_connect(struct client *client, const struct client_target *target);
bool client_login(struct client *client, struct slice user, struct slice password);

/* Append whole requests here. They leave at the next client_flush or client_read. */
struct buffer *client_requests(struct client *client);
/* Queues `set` or one of its kin. The key must hold no space or control byte. */
void client_queue_store(struct client *client, const char *verb, struct slice key, uint32_t flags,
                        int64_t exptime, struct slice value);
/* Queues `gql`. Line breaks in the statement become spaces, so it stays one request. */
void client_queue_gql(struct client *client, struct slice namespace, struct slice statement);
bool client_flush(struct client *client);

/* Waits for the next piece of a reply, having sent what is queued if it must wait. */
bool client_read(struct client *client, struct client_reply *reply);
/* Whether it is an ERROR, CLIENT_ERROR or SERVER_ERROR line. */
bool client_reply_is_error(const struct client_reply *reply);
