#include "net/protocol/work.h"

#include "core/counter/counters.h"
#include "core/query/statement.h"
#include "core/transaction/transaction.h"
#include "net/protocol/answer.h"

enum { SPARE_CAPACITY_MAX = 256 * 1024 };

static void free_job(struct session *session)
{
    if (session->job) session->job->free(session->job, session->desk->caller);
    session->job = NULL;
}

enum status work_step(struct session *session)
{
    struct desk *desk = session->desk;
    if (!session->product.data) {
        session->product = desk->spare_product;
        desk->spare_product = (struct buffer){0};
    }
    counter_shard_publish(desk->caller); /* The job must see this client's increments. */
    enum status status = session->job->step(session->job, desk->caller, &session->product);
    if (session->product.failed) status = STATUS_NO_MEMORY;
    if (!status_is_unfinished(status)) free_job(session);
    return status;
}

void work_end(struct session *session)
{
    struct buffer *spare = &session->desk->spare_product;
    free_job(session);
    if (spare->data || session->product.capacity > SPARE_CAPACITY_MAX) {
        buffer_free(&session->product);
        return;
    }
    *spare = session->product;
    buffer_clear(spare);
    session->product = (struct buffer){0};
}

void work_send_result(struct session *session)
{
    struct slice product = buffer_slice(&session->product);
    char *to =
        buffer_reserve(session->output, sizeof "RESULT \r\n\r\n" + DECIMAL_SIZE_MAX + product.size);
    buffer_clear(&session->product);
    if (!to) return;
    to = decimal_write(slice_copy(to, SLICE("RESULT ")), product.size);
    to = slice_copy(slice_copy(to, SLICE("\r\n")), product);
    buffer_end_at(session->output, slice_copy(to, SLICE("\r\n")));
}

enum progress work_stream(struct session *session, const struct request *request,
                          enum status started)
{
    enum status status = started == STATUS_OK ? work_step(session) : started;
    if (session->product.size && (status == STATUS_OK || status_is_unfinished(status)))
        work_send_result(session);
    return status == STATUS_OK ? answer_line(session, request, "END")
                               : answer_trouble(session, request, status);
}

enum status work_on_statement(struct session *session, struct slice namespace, struct slice text,
                              bool read_only)
{
    struct desk *desk = session->desk;
    enum status status = STATUS_OK;
    if (!session->job) {
        struct statement_request statement = {namespace, text, read_only, NULL};
        if (session->transaction &&
            slice_equal(namespace, transaction_namespace(session->transaction)))
            statement.transaction = session->transaction;
        status = statement_start(desk->caller, &statement, &session->job);
    }
    if (status == STATUS_OK) status = work_step(session);
    if (status_is_unfinished(status)) return status;
    desk_count(desk, TALLY_STATEMENT);
    if (status != STATUS_OK) desk_count(desk, TALLY_STATEMENT_FAILED);
    return status;
}
