/* One-line answers, and the one path that every error takes: it fails an open transaction, and is
 * kept for later if `noreply` hides it from a client that wrote to an @@ key. */
#pragma once

#include "net/protocol/state.h"

/* Says nothing under noreply. */
enum progress answer_line(struct session *session, const struct request *request, const char *line);
enum progress answer_error(struct session *session, const struct request *request,
                           const char *line);
/* For an error status, STATUS_AGAIN or STATUS_BUSY. */
enum progress answer_trouble(struct session *session, const struct request *request,
                             enum status status);
/* OK, or the above. */
enum progress answer_status(struct session *session, const struct request *request,
                            enum status status);

/* Whether a status is an ordinary result, such as a miss. */
static inline bool status_is_outcome(enum status status)
{
    return status == STATUS_OK || status == STATUS_NOT_FOUND || status == STATUS_NOT_STORED ||
           status == STATUS_EXISTS;
}
