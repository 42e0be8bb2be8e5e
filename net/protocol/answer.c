#include "net/protocol/answer.h"

#include <stdio.h>

#include "core/transaction/transaction.h"
#include "net/protocol/lost_write.h"

enum progress answer_line(struct session *session, const struct request *request, const char *line)
{
    if (!request->noreply) {
        buffer_append(session->output, slice_from_string(line));
        buffer_append(session->output, SLICE("\r\n"));
    }
    return PROGRESS_DONE;
}

enum progress answer_error(struct session *session, const struct request *request, const char *line)
{
    const char *space = strchr(line, ' ');
    const char *cause = space ? space + 1 : "unknown command, or wrong number of arguments";
    const struct address *address = &request->operation.address;
    if (request->noreply && address->keyspace != KEYSPACE_ITEM)
        lost_write_keep(session, address, cause);
    if (session->transaction) transaction_fail(session->transaction, session->desk->caller, cause);
    answer_line(session, request, line);
    return PROGRESS_FAILED;
}

static enum progress answer_refusal(struct session *session, const struct request *request)
{
    const struct error *error = &session->desk->caller->error;
    char line[ERROR_MESSAGE_SIZE + 64];
    (void)snprintf(line, sizeof line, "CLIENT_ERROR %s: %s", error_code_name(error->code),
                   error->message);
    return answer_error(session, request, line);
}

/* Clients match these texts, so they are memcached's to the letter. */
enum progress answer_trouble(struct session *session, const struct request *request,
                             enum status status)
{
    const struct operation *operation = &request->operation;
    bool stores = operation->verb == VERB_STORE;
    switch (status) {
    case STATUS_AGAIN: return PROGRESS_WORKING;
    case STATUS_BUSY: return PROGRESS_PARKED;
    case STATUS_REFUSED: return answer_refusal(session, request);
    case STATUS_NOT_NUMERIC:
        return answer_error(session, request,
                            "CLIENT_ERROR cannot increment or decrement non-numeric value");
    case STATUS_TOO_LARGE:
        desk_count(session->desk, TALLY_TOO_LARGE);
        return answer_error(session, request, "SERVER_ERROR object too large for cache");
    case STATUS_NO_MEMORY:
        if (stores) desk_count(session->desk, TALLY_NO_MEMORY);
        return answer_error(session, request,
                            stores && operation->address.keyspace == KEYSPACE_ITEM
                                ? "SERVER_ERROR out of memory storing object"
                                : "SERVER_ERROR out of memory");
    case STATUS_NO_DISK:
        return answer_error(session, request, "SERVER_ERROR out of disk space for the log");
    default: return answer_error(session, request, "SERVER_ERROR the data changed; try again");
    }
}

enum progress answer_status(struct session *session, const struct request *request,
                            enum status status)
{
    return status == STATUS_OK ? answer_line(session, request, "OK")
                               : answer_trouble(session, request, status);
}
