/* A session's job. The request that starts one stays at the front of the input and is run again
 * each turn until the job ends, so its function reads: start unless `session->job`, then step. */
#pragma once

#include "net/protocol/state.h"

/* Does one slice, adding to `session->product`. Frees the job at its end, but not the product. */
enum status work_step(struct session *session);
/* Lets go of the job, if any, and of its product. */
void work_end(struct session *session);

/* Sends the product as a RESULT block and empties it. */
void work_send_result(struct session *session);
/* Does one slice of a job whose product is sent as it comes, in RESULT blocks and then END.
 * `started` is how starting the job went. */
enum progress work_stream(struct session *session, const struct request *request,
                          enum status started);

/* Starts the statement, or does its next slice. After STATUS_OK the product is its document. */
enum status work_on_statement(struct session *session, struct slice namespace, struct slice text,
                              bool read_only);

static inline bool status_is_unfinished(enum status status)
{
    return status == STATUS_AGAIN || status == STATUS_BUSY;
}
