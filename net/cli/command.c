#include "net/cli/command.h"

#include <ctype.h>
#include <openssl/evp.h>

#include "core/base/decimal.h"
#include "core/base/utf8.h"
#include "core/entity/json.h"
#include "net/cli/output.h"
#include "net/cli/reply.h"
#include "net/cli/report.h"
#include "net/cli/text.h"

#define STORING_COMMANDS "set add replace append prepend cas"
#define META_COMMANDS "mg ms md ma mn me"

const char command_names[] =
    STORING_COMMANDS " " META_COMMANDS " get gets gat gats delete touch incr decr begin commit "
                     "rollback stats version snapshot flush_all verbosity cache_memlimit shutdown";

static bool is_number(struct slice word)
{
    text_take_any(&word, "-");
    return text_take_digits(&word).size && !word.size;
}

static void queue_verb(struct buffer *requests, struct slice verb)
{
    for (size_t i = 0; i < verb.size; i++)
        buffer_append_byte(requests, tolower((unsigned char)verb.data[i]));
}

static void queue_word(struct buffer *requests, struct slice word)
{
    buffer_append_byte(requests, ' ');
    buffer_append(requests, word);
}

static void queue_value(struct buffer *requests, struct slice value)
{
    buffer_append(requests, SLICE("\r\n"));
    buffer_append(requests, value);
}

/* KEY [FLAGS EXPTIME] VALUE, with a VERSION before the value for cas. */
static bool queue_store(struct buffer *requests, struct slice verb, struct slice rest)
{
    bool cas = text_is(verb, "cas");
    struct slice key = text_take_word(&rest), after = rest;
    struct slice flags = text_take_word(&after), exptime = text_take_word(&after);
    struct slice version = cas ? text_take_word(&after) : SLICE("0");
    if (!is_number(flags) || !is_number(exptime) || !is_number(version) || !after.size) {
        flags = exptime = SLICE("0");
        after = rest;
        if (cas) version = text_take_word(&after);
    }
    if (!is_number(version) || !after.size)
        return report_failure("usage: %.*s KEY [FLAGS EXPTIME] %sVALUE", SLICE_PRINTF(verb),
                              cas ? "VERSION " : "");
    /* A server that cannot read the line would take the value for a command. */
    uint64_t number;
    int64_t signed_number;
    if (!decimal_parse(flags, &number) || number > UINT32_MAX || !decimal_parse(version, &number) ||
        !decimal_parse_signed(exptime, &signed_number))
        return report_failure("FLAGS, EXPTIME or VERSION is out of range");

    queue_verb(requests, verb);
    queue_word(requests, key);
    buffer_printf(requests, " %.*s %.*s %zu", SLICE_PRINTF(flags), SLICE_PRINTF(exptime),
                  after.size);
    if (cas) queue_word(requests, version);
    queue_value(requests, after);
    return true;
}

/* The shell waits for a reply, so it drops the words that would suppress one. */
static void queue_arguments(struct buffer *requests, struct slice arguments, const char *quiet)
{
    while (arguments.size) {
        struct slice word = text_take_word(&arguments);
        if (!slice_equal(word, slice_from_string(quiet))) queue_word(requests, word);
    }
}

/* KEY [FLAG]... VALUE. The value is the last word, or starts at a brace. */
static bool queue_meta_store(struct buffer *requests, struct slice rest)
{
    struct slice key = text_take_word(&rest), value = rest;
    for (struct slice after = rest; after.size && after.data[0] != '{';) {
        text_take_word(&after);
        if (after.size) value = after;
    }
    if (!value.size) return report_failure("usage: ms KEY [FLAG]... VALUE");
    buffer_printf(requests, "ms %.*s %zu", SLICE_PRINTF(key), value.size);
    queue_arguments(requests, slice_head(rest, rest.size - value.size), "q");
    queue_value(requests, value);
    return true;
}

static bool queue_request(struct buffer *requests, struct slice line)
{
    struct slice verb = text_take_word(&line);
    if (text_is_among(verb, STORING_COMMANDS)) return queue_store(requests, verb, line);
    if (text_is(verb, "ms")) return queue_meta_store(requests, line);

    queue_verb(requests, verb);
    bool meta = text_is_among(verb, META_COMMANDS);
    if (line.size && (meta || text_is_among(verb, "delete touch incr decr")))
        queue_word(requests, text_take_word(&line));
    bool only_keys = text_is_among(verb, "get gets gat gats");
    queue_arguments(requests, line, only_keys ? "" : meta ? "q" : "noreply");
    return true;
}

static void append_bytes(struct buffer *row, struct slice bytes)
{
    if (utf8_valid(bytes)) {
        json_write_string(row, bytes);
        return;
    }
    buffer_append(row, SLICE("{\"$bytes\":\""));
    char *to = buffer_reserve(row, (bytes.size + 2) / 3 * 4 + 1);
    if (to)
        row->size += (size_t)EVP_EncodeBlock((unsigned char *)to, (const unsigned char *)bytes.data,
                                             (int)bytes.size);
    buffer_append(row, SLICE("\"}"));
}

/* Entities, counters and query results are JSON already. */
static void append_item(struct buffer *row, struct slice header, struct slice data)
{
    struct slice key = text_take_word(&header), flags = text_take_word(&header);
    text_take_word(&header);
    buffer_append(row, SLICE("\"key\":"));
    append_bytes(row, key);
    if (!text_is(flags, "0")) buffer_printf(row, ",\"flags\":%.*s", SLICE_PRINTF(flags));
    if (header.size) buffer_printf(row, ",\"cas\":%.*s", SLICE_PRINTF(header));
    buffer_append(row, SLICE(",\"value\":"));
    if (slice_starts_with(key, SLICE("@@")))
        buffer_append(row, data);
    else
        append_bytes(row, data);
}

static bool add_row(struct output *output, const struct client_reply *reply)
{
    struct buffer row = {0};
    struct slice rest = reply->line, word = text_take_word(&rest);
    buffer_append_byte(&row, '{');
    if (text_is(word, "VALUE")) {
        append_item(&row, rest, reply->data);
    } else {
        bool stat = text_is(word, "STAT");
        buffer_append(&row, stat ? SLICE("\"name\":") : SLICE("\"reply\":"));
        append_bytes(&row, stat ? text_take_word(&rest) : reply->line);
        if (stat || reply->has_data) {
            buffer_append(&row, SLICE(",\"value\":"));
            append_bytes(&row, stat ? rest : reply->data);
        }
    }
    buffer_append_byte(&row, '}');
    bool ok = row.failed ? report_no_memory() : output_add(output, buffer_slice(&row));
    buffer_free(&row);
    return ok;
}

/* With no `output`, shows the reply as it came, or for a `bare` one just the value. */
static bool show(struct output *output, const struct client_reply *reply, bool bare)
{
    if (output) return add_row(output, reply);
    return (bare || output_line(reply->line)) && (!reply->has_data || output_line(reply->data));
}

static bool show_replies(struct client *client, struct output *output, bool bare)
{
    bool ok = true, found = false;
    for (struct client_reply reply; reply_read(client, &reply); found = true) {
        struct slice rest = reply.line, word = text_take_word(&rest);
        if (text_is(word, "END")) {
            if (bare && !found) report_note("(not found)");
            return ok;
        }
        if (text_is_among(word, "NOT_STORED EXISTS NS EX"))
            return report_failure("%.*s", SLICE_PRINTF(reply.line));
        ok = ok && show(output, &reply, bare);
        if (!text_is_among(word, "VALUE STAT ITEM")) return ok;
    }
    return false;
}

bool command_run(struct client *client, struct slice line, enum format format)
{
    struct slice rest = line;
    bool bare = text_is(text_take_word(&rest), "get") && text_take_word(&rest).size && !rest.size;
    struct output *output = NULL;
    if (format != FORMAT_AUTO && !(output = output_new(format))) return false;
    bool ok = queue_request(client_requests(client), line);
    if (ok) buffer_append(client_requests(client), SLICE("\r\n"));
    ok = ok && show_replies(client, output, bare) && (!output || output_finish(output, "(0 rows)"));
    output_free(output);
    return ok;
}
