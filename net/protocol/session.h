/* One client's conversation: bytes in, requests run, bytes out. Knows no sockets.
 *
 * A worker's turn: receive from all clients; session_prefetch for each; session_run for each;
 * store_end_turn; persist_submit; send each client's output once the log has settled up to what its
 * run left in caller->depends_on (and the turn's position, if caller->depends_on_turn).
 *
 * Ownership: a session belongs to one desk, and a desk to one thread. */
#pragma once

#include "core/base/buffer.h"
#include "net/protocol/service.h"

/* One worker's share of the protocol: its statistics and scratch space. The service owns it. */
struct desk *desk_new(struct service *service, struct caller *caller);

/* NULL when out of memory. `peer` names the client in log lines and must outlive the session. */
struct session *session_new(struct desk *desk, const char *peer);
/* Accepts NULL. Rolls back an open transaction and abandons a running statement. */
void session_free(struct session *session);

/* Lets a session in without a password, for a client that the server has vouched for. */
void session_trust(struct session *session);
/* True from the start on a service without passwords. */
bool session_is_authenticated(const struct session *session);

enum session_state {
    SESSION_WANTS_INPUT, /* What is left of the input is an incomplete request. */
    SESSION_OUTPUT_FULL, /* Run it again once the output has been sent. */
    SESSION_WORKING,     /* Run it again next turn, without sleeping. */
    SESSION_PARKED,      /* Run it again within a millisecond or so. */
    SESSION_CLOSING,     /* Send the output, then close. */
};

/* A run stops once the output has grown to this. One value or page may take it further. */
enum { SESSION_OUTPUT_SIZE_FULL = 128 * 1024 };

/* Starts loading what the first request in `input` will touch. Optional. */
void session_prefetch(struct session *session, struct slice input);

/* Runs the requests in `*input`, moves it past those that are done, and appends the replies. The
 * next call must be given the remaining bytes again, at any address, followed by any new ones. The
 * session bounds what can remain: an oversized request is swallowed, or closes the connection. */
enum session_state session_run(struct session *session, struct slice *input, struct buffer *output);

/* After SESSION_WANTS_INPUT: the size of the whole request if it is known, else 0. */
size_t session_input_wanted(const struct session *session);

/* Call it about once a second, within a turn. Discards the desk's idle transactions. */
void desk_tick(struct desk *desk);
/* How many requests the desk has finished, each key of a multi-get being one. For its own thread.
 */
uint64_t desk_requests(const struct desk *desk);
