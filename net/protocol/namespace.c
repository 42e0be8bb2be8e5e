/* The commands addressed to a namespace: gql, export and transactions. */
#include "net/protocol/namespace.h"

#include <utlist.h>

#include "core/query/statement.h"
#include "core/transaction/export.h"
#include "core/transaction/transaction.h"
#include "net/protocol/answer.h"
#include "net/protocol/commands.h"
#include "net/protocol/lost_write.h"
#include "net/protocol/words.h"
#include "net/protocol/work.h"

/* <command> <namespace>/ ... */
void namespace_parse(struct parser *parser, struct request *request)
{
    (void)parser;
    struct slice word = words_next(&request->words);
    struct slice name = slice_head(word, word.size - 1);
    request->operation.address.namespace = name;
    if (!word.size || word.data[name.size] != '/' || !address_namespace_valid(name))
        request->fault = "CLIENT_ERROR bad_key: the command must be followed by a namespace and a "
                         "slash, as in acme/, or by a lone / for the default namespace";
    else if (request->words.size && request->command->shape == SHAPE_WORDS)
        request->fault = FAULT_FORMAT;
}

enum progress namespace_gql(struct session *session, const struct request *request)
{
    struct slice namespace = request->operation.address.namespace;
    enum status status = lost_write_take(session, namespace);
    if (status == STATUS_OK && request->oversized)
        status = refuse(&session->desk->caller->error, ERROR_TOO_LARGE,
                        "a statement has at most %d bytes", STATEMENT_SIZE_MAX);
    if (status == STATUS_OK) status = work_on_statement(session, namespace, request->words, false);
    if (status != STATUS_OK) return answer_trouble(session, request, status);
    work_send_result(session);
    return PROGRESS_DONE;
}

enum progress namespace_export(struct session *session, const struct request *request)
{
    struct caller *caller = session->desk->caller;
    struct slice namespace = request->operation.address.namespace;
    enum status status = lost_write_take(session, namespace);
    if (status == STATUS_OK && !session->job)
        status = export_start(caller, namespace, &session->job);
    return work_stream(session, request, status);
}

static enum status begin(struct session *session, struct slice namespace)
{
    struct desk *desk = session->desk;
    if (session->transaction)
        return refuse(&desk->caller->error, ERROR_UNSUPPORTED,
                      "transactions do not nest; end the open one with rollback");
    enum status status = lost_write_take(session, namespace);
    if (status != STATUS_OK) return status;
    struct transaction *transaction;
    status = transaction_begin(desk->caller, namespace, &transaction);
    if (status != STATUS_OK) return status;
    session->transaction = transaction;
    DL_APPEND(desk->transacting, session);
    return STATUS_OK;
}

enum progress namespace_begin(struct session *session, const struct request *request)
{
    return answer_status(session, request, begin(session, request->operation.address.namespace));
}

void namespace_end_transaction(struct session *session)
{
    if (!session->transaction) return;
    transaction_free(session->transaction, session->desk->caller);
    session->transaction = NULL;
    DL_DELETE(session->desk->transacting, session);
}

static enum progress answer_no_transaction(struct session *session, const struct request *request)
{
    return answer_trouble(session, request,
                          refuse(&session->desk->caller->error, ERROR_UNSUPPORTED,
                                 "no transaction is open; start one with begin <namespace>/"));
}

enum progress namespace_commit(struct session *session, const struct request *request)
{
    struct desk *desk = session->desk;
    if (request->words.size) return answer_error(session, request, FAULT_FORMAT);
    if (!session->transaction) return answer_no_transaction(session, request);
    enum status status = lost_write_take(session, transaction_namespace(session->transaction));
    if (status == STATUS_OK) status = transaction_commit(session->transaction, desk->caller);
    if (status_is_unfinished(status)) return answer_trouble(session, request, status);

    namespace_end_transaction(session);
    if (status == STATUS_OK) desk_count(desk, TALLY_COMMIT);
    if (status != STATUS_EXISTS) return answer_status(session, request, status);
    desk_count(desk, TALLY_CONFLICT);
    return answer_line(session, request, "EXISTS");
}

enum progress namespace_rollback(struct session *session, const struct request *request)
{
    if (request->words.size) return answer_error(session, request, FAULT_FORMAT);
    if (!session->transaction) return answer_no_transaction(session, request);
    enum status status = lost_write_take(session, transaction_namespace(session->transaction));
    namespace_end_transaction(session);
    return answer_status(session, request, status);
}

void desk_tick(struct desk *desk)
{
    struct session *session;
    DL_FOREACH (desk->transacting, session) {
        if (session->job || desk->caller->now - session->active_at <= TRANSACTION_IDLE_SECONDS_MAX)
            continue;
        /* It stays the session's, or the client's next writes would run outside it. */
        transaction_fail(session->transaction, desk->caller, "it was idle for over 60 seconds");
    }
}
