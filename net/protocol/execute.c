/* The one execution of classic and meta commands, on every keyspace. */
#include <ctype.h>

#include "core/query/statement.h"
#include "core/transaction/transaction.h"
#include "net/protocol/answer.h"
#include "net/protocol/commands.h"
#include "net/protocol/lost_write.h"
#include "net/protocol/work.h"

enum { QUOTED_KEY_SIZE_MAX = 120 };

/* To a client that hears no NOT_STORED, a batch that changed nothing is a lost write. */
#define FAULT_BATCH_UNMET "CLIENT_ERROR NOT_STORED: an expectation, add or replace in it failed"

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* As browsers read a form: a '%' that starts no escape stands for itself. */
static struct slice form_decode(char *to, struct slice text)
{
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *at = text.data + i;
        if (*at == '%' && i + 2 < text.size && isxdigit((unsigned char)at[1]) &&
            isxdigit((unsigned char)at[2])) {
            to[size++] = (char)(hex_value(at[1]) * 16 + hex_value(at[2]));
            i += 2;
        } else {
            to[size++] = *at == '+' ? ' ' : *at;
        }
    }
    return (struct slice){to, size};
}

/* Some clients show an error line as a miss, so a refusal is the key's value too. */
static enum status get_statement(struct session *session, const struct address *address,
                                 struct receiver *receiver)
{
    struct caller *caller = session->desk->caller;
    char text[ADDRESS_SIZE_MAX];
    enum status status = lost_write_take(session, address->namespace);
    if (status == STATUS_OK)
        status =
            work_on_statement(session, address->namespace, form_decode(text, address->name), true);
    if (status == STATUS_REFUSED) {
        struct error error = caller->error;
        buffer_clear(&session->product);
        statement_write_error(&session->product, &error);
        if (session->transaction) transaction_fail(session->transaction, caller, error.message);
        status = session->product.failed ? STATUS_NO_MEMORY : STATUS_OK;
    }
    if (status == STATUS_OK)
        receiver->receive(receiver, &(struct view){.value = buffer_slice(&session->product)});
    return status;
}

static enum status set_statement(struct session *session, const struct operation *operation,
                                 struct receiver *receiver)
{
    if (operation->address.name.size)
        return refuse(&session->desk->caller->error, ERROR_BAD_KEY,
                      "to run a statement with set, end the key at its ? and send the statement as "
                      "the value");
    enum status status =
        work_on_statement(session, operation->address.namespace, operation->value, false);
    if (status == STATUS_OK) receiver->receive(receiver, &(struct view){.value = operation->value});
    return status;
}

static enum status refuse_oversized(struct session *session, const struct request *request)
{
    struct caller *caller = session->desk->caller;
    const struct operation *operation = &request->operation;
    const struct address *address = &operation->address;
    if (address->keyspace == KEYSPACE_INVALID) return address_refuse(address, &caller->error);
    if (address->keyspace != KEYSPACE_ITEM)
        return refuse(&caller->error, ERROR_TOO_LARGE,
                      "the value for %.*s has %zu bytes; the limit is %zu",
                      SLICE_PRINTF(slice_head(address->key, QUOTED_KEY_SIZE_MAX)),
                      operation->value.size, parser_value_size_max(session->desk, address));

    /* As in memcached, the value that a set or any ms meant to replace must not linger. */
    bool is_set = operation->mode == MODE_SET && !(operation->options & OPTION_COMPARE);
    if (!is_set && request->command->run != meta_run) return STATUS_TOO_LARGE;
    struct operation removal = {.address = *address, .verb = VERB_DELETE};
    enum status status =
        store_run(caller, NULL, &removal, &(struct receiver){classic_show_nothing});
    return status_is_outcome(status) ? STATUS_TOO_LARGE : status;
}

/* Whatever needs more than a call to the store. */
static enum status run_unusual(struct session *session, const struct request *request,
                               struct receiver *receiver)
{
    const struct operation *operation = &request->operation;
    const struct address *address = &operation->address;
    bool plain_statement = address->keyspace == KEYSPACE_STATEMENT &&
                           !(operation->options & ~(unsigned)(OPTION_CLAIM | OPTION_UNCOUNTED));
    if (plain_statement && operation->verb == VERB_GET)
        return get_statement(session, address, receiver);

    if (address->keyspace != KEYSPACE_ITEM && address->name.data && !request->noreply) {
        enum status status = lost_write_take(session, address->namespace);
        if (status != STATUS_OK) return status;
    }
    if (request->oversized) return refuse_oversized(session, request);
    if (plain_statement && operation->verb == VERB_STORE && operation->mode == MODE_SET)
        return set_statement(session, operation, receiver);
    return store_run(session->desk->caller, session->transaction, operation, receiver);
}

static inline unsigned tally_of(const struct operation *operation, enum status status)
{
    unsigned outcome = status == STATUS_OK       ? OUTCOME_HIT
                       : status == STATUS_EXISTS ? OUTCOME_MISMATCH
                                                 : OUTCOME_MISS;
    unsigned options = operation->options;
    switch (operation->verb) {
    case VERB_GET:
        if (options == OPTION_UNCOUNTED) return outcome + TALLY_INSPECT;
        return outcome + (options & OPTION_EXPIRES ? TALLY_TOUCH : TALLY_GET);
    case VERB_STORE: return outcome + (options & OPTION_COMPARE ? TALLY_CAS : TALLY_SET);
    case VERB_ADD_TO: return outcome + (options & OPTION_SUBTRACT ? TALLY_DECR : TALLY_INCR);
    default: return outcome + TALLY_DELETE;
    }
}

enum progress execute_operation(struct session *session, const struct request *request)
{
    const struct operation *operation = &request->operation;
    struct caller *caller = session->desk->caller;
    struct reply reply = {{request->command->show}, request, session->output, caller->now};
    bool unusual = operation->address.keyspace == KEYSPACE_STATEMENT || request->oversized ||
                   session->lost_writes;
    enum status status = unusual
                             ? run_unusual(session, request, &reply.receiver)
                             : store_run(caller, session->transaction, operation, &reply.receiver);
    if (!status_is_outcome(status)) return answer_trouble(session, request, status);
    if (status != STATUS_OK && request->noreply && operation->address.keyspace == KEYSPACE_BATCH)
        answer_error(session, request, FAULT_BATCH_UNMET);
    desk_count(session->desk, tally_of(operation, status));
    request->command->conclude(&reply, status);
    return PROGRESS_DONE;
}
