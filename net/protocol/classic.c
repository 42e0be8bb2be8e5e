/* The syntax of the classic commands on keys, and of their replies. */
#include "net/protocol/commands.h"
#include "net/protocol/parser.h"
#include "net/protocol/words.h"

/* A VALUE line but for its key, and the CRLF after the data. */
enum { VALUE_FRAME_SIZE_MAX = 16 + 3 * DECIMAL_SIZE_MAX };

/* Takes the key from the front of the line and noreply from its end. */
static void parse_key(struct parser *parser, struct request *request)
{
    parser_take_key(parser, request, words_next_long(&request->words));
    request->noreply = words_take_noreply(&request->words);
}

/* As in memcached, any one word may stand where noreply would. */
static void check_word_count(struct request *request, struct slice last_required)
{
    if (request->words.size && !request->noreply) words_next(&request->words);
    if (request->words.size || !last_required.size) request->fault = FAULT_COMMAND;
}

static void find_fault(struct request *request, bool sound, const char *fault)
{
    if (!sound && !request->fault) request->fault = fault;
}

/* get <key>... */
void classic_parse_get(struct parser *parser, struct request *request)
{
    (void)parser;
    find_fault(request, request->words.size, FAULT_COMMAND);
}

/* gat <exptime> <key>... */
void classic_parse_gat(struct parser *parser, struct request *request)
{
    struct slice exptime = words_next(&request->words);
    find_fault(request, request->words.size, FAULT_COMMAND);
    find_fault(request, parser_read_exptime(parser->desk, exptime, &request->operation.expires),
               FAULT_EXPTIME);
}

/* set <key> <flags> <exptime> <bytes> [noreply], and cas with <cas> after <bytes> */
void classic_parse_store(struct parser *parser, struct request *request)
{
    struct operation *operation = &request->operation;
    parse_key(parser, request);
    bool sound = parser_read_flags(words_next(&request->words), &operation->flags);
    sound &= parser_read_exptime(parser->desk, words_next(&request->words), &operation->expires);
    struct slice last = words_next(&request->words);
    sound &= parser_take_value_size(request, last);
    if (operation->options & OPTION_COMPARE) {
        last = words_next(&request->words);
        sound &= decimal_parse(last, &operation->compare);
    }
    check_word_count(request, last);
    find_fault(request, sound, FAULT_FORMAT);
}

/* incr <key> <delta> [noreply] */
void classic_parse_arithmetic(struct parser *parser, struct request *request)
{
    parse_key(parser, request);
    struct slice delta = words_next(&request->words);
    check_word_count(request, delta);
    find_fault(request, decimal_parse(delta, &request->operation.delta),
               "CLIENT_ERROR invalid numeric delta argument");
}

/* touch <key> <exptime> [noreply] */
void classic_parse_touch(struct parser *parser, struct request *request)
{
    parse_key(parser, request);
    struct slice exptime = words_next(&request->words);
    check_word_count(request, exptime);
    find_fault(request, parser_read_exptime(parser->desk, exptime, &request->operation.expires),
               FAULT_EXPTIME);
}

/* delete <key> [0] [noreply] */
void classic_parse_delete(struct parser *parser, struct request *request)
{
    parse_key(parser, request);
    struct slice delay = words_next(&request->words);
    struct slice surplus = words_next(&request->words);
    if (!request->operation.address.key.size || request->words.size) request->fault = FAULT_COMMAND;
    find_fault(request, !surplus.size && (!delay.size || slice_equal(delay, SLICE("0"))),
               FAULT_FORMAT ".  Usage: delete <key> [noreply]");
}

static inline void show_value(struct receiver *receiver, const struct view *view, bool with_cas)
{
    const struct reply *reply = (const struct reply *)receiver;
    struct slice key = reply->request->operation.address.key;
    char *to = buffer_reserve(reply->output, VALUE_FRAME_SIZE_MAX + key.size + view->value.size);
    if (!to) return;
    to = slice_copy(slice_copy(to, SLICE("VALUE ")), key);
    *to++ = ' ';
    to = decimal_write(to, view->flags);
    *to++ = ' ';
    to = decimal_write(to, view->value.size);
    if (with_cas) {
        *to++ = ' ';
        to = decimal_write(to, view->cas);
    }
    to = slice_copy(slice_copy(to, SLICE("\r\n")), view->value);
    buffer_end_at(reply->output, slice_copy(to, SLICE("\r\n")));
}

void classic_show_value(struct receiver *receiver, const struct view *view)
{
    show_value(receiver, view, false);
}

void classic_show_value_and_cas(struct receiver *receiver, const struct view *view)
{
    show_value(receiver, view, true);
}

void classic_show_number(struct receiver *receiver, const struct view *view)
{
    const struct reply *reply = (const struct reply *)receiver;
    if (reply->request->noreply) return;
    /* Clients and proxies cannot parse a counter's negative total here. */
    buffer_append(reply->output, view->value.data[0] == '-' ? SLICE("0") : view->value);
    buffer_append(reply->output, SLICE("\r\n"));
}

void classic_show_nothing(struct receiver *receiver, const struct view *view)
{
    (void)receiver;
    (void)view;
}

void classic_conclude_get(const struct reply *reply, enum status status)
{
    (void)status;
    if (!reply->request->more_keys) buffer_append(reply->output, SLICE("END\r\n"));
}

void classic_conclude(const struct reply *reply, enum status status)
{
    if (reply->request->noreply) return;
    struct buffer *output = reply->output;
    enum verb verb = reply->request->operation.verb;
    if (status == STATUS_NOT_FOUND)
        buffer_append(output, SLICE("NOT_FOUND\r\n"));
    else if (status == STATUS_NOT_STORED)
        buffer_append(output, SLICE("NOT_STORED\r\n"));
    else if (status == STATUS_EXISTS)
        buffer_append(output, SLICE("EXISTS\r\n"));
    else if (verb == VERB_STORE)
        buffer_append(output, SLICE("STORED\r\n"));
    else if (verb == VERB_DELETE)
        buffer_append(output, SLICE("DELETED\r\n"));
    else if (verb == VERB_GET)
        buffer_append(output, SLICE("TOUCHED\r\n"));
}
