/* The server's side of TLS, as a filter between bytes: it knows no sockets.
 *
 * Ownership: a connection's `tls` may outlive its context, and move to another thread.
 * Errors:    0, -ENOMEM, or -EPROTO, which tls_failure explains. */
#pragma once

#include "core/base/buffer.h"

/* The numbers are those of memcached's ssl_verify_mode. */
enum tls_verify { TLS_VERIFY_NONE, TLS_VERIFY_REQUEST, TLS_VERIFY_REQUIRE, TLS_VERIFY_ONCE };

struct tls_options {
    const char *chain_path;
    const char *key_path; /* NULL if the key is in the chain's file. */
    bool key_is_der;
    const char *authorities_path; /* Who may sign clients' certificates, or NULL. */
    const char *ciphers;          /* NULL for OpenSSL's choice. */
    unsigned minor_version_min;   /* 2 for TLS 1.2. */
    bool session_cache;
};

/* NULL on failure, with one line for the operator appended to `failure`. */
struct tls_context *tls_context_new(const struct tls_options *options, struct buffer *failure);
/* Accepts NULL. */
void tls_context_free(struct tls_context *context);

/* NULL when out of memory. */
struct tls *tls_new(struct tls_context *context, enum tls_verify verify);
/* Accepts NULL. */
void tls_free(struct tls *tls);

/* Takes all of `received` and appends what it holds to `plain`. Sets `*ended` at the peer's closing
 * notice. Like tls_encrypt, it may leave output. */
int tls_decrypt(struct tls *tls, struct slice received, struct buffer *plain, bool *ended);
int tls_encrypt(struct tls *tls, struct slice plain);

bool tls_has_output(const struct tls *tls);
/* Hands over the bytes to send, in exchange for an empty buffer. */
struct buffer tls_swap_output(struct tls *tls, struct buffer empty);
/* The last bytes to send before closing. They live as long as `tls`. */
struct slice tls_farewell(struct tls *tls);

const char *tls_failure(const struct tls *tls);
