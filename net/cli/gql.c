#include "net/cli/gql.h"

#include <inttypes.h>

#include "net/cli/interrupt.h"
#include "net/cli/output.h"
#include "net/cli/rawjson.h"
#include "net/cli/reply.h"
#include "net/cli/report.h"
#include "net/cli/text.h"

struct run {
    struct client *client;
    struct slice namespace;
    struct output *output;
    uint64_t row_count;
    bool more;
    struct buffer cursor, text, warnings;
};

static bool ask(struct run *run, struct slice statement, struct slice *document)
{
    struct client_reply reply;
    client_queue_gql(run->client, run->namespace, statement);
    if (!reply_read(run->client, &reply)) return false;
    *document = reply.data;
    return reply.has_data || report_failure("unexpected reply: %.*s", SLICE_PRINTF(reply.line));
}

static bool take_page(struct run *run, struct slice document)
{
    struct slice name, value;
    /* The rows come first, so they need not be passed over to find them. */
    if (!text_take(&document, SLICE("{\"rows\":")))
        return report_failure("unexpected reply: %.*s", SLICE_PRINTF(report_excerpt(document)));
    for (; rawjson_next_element(&document, &value); run->row_count++)
        if (!output_add(run->output, value)) return false;
    text_take_any(&document, "]");

    bool more = false, limited = false;
    buffer_clear(&run->cursor);
    while (rawjson_next_member(&document, &name, &value)) {
        more |= text_is(name, "\"more\"") && text_is(value, "true");
        limited |= text_is(name, "\"limited\"") && text_is(value, "true");
        if (text_is(name, "\"cursor\"")) buffer_append(&run->cursor, value);
        if (text_is(name, "\"warnings\"") && !run->warnings.size)
            buffer_append(&run->warnings, value);
    }
    run->more = more && !limited;
    return true;
}

static bool take_pages(struct run *run, struct slice statement)
{
    struct slice document;
    if (!ask(run, statement, &document) || !take_page(run, document)) return false;
    while (run->more) {
        if (interrupt_pending()) return report_failure("interrupted");
        buffer_clear(&run->text);
        buffer_printf(&run->text, "CONTINUE AFTER %.*s COUNTING %" PRIu64 " %.*s",
                      SLICE_PRINTF(run->cursor), run->row_count, SLICE_PRINTF(statement));
        if (run->cursor.failed || run->text.failed) return report_no_memory();
        if (!ask(run, buffer_slice(&run->text), &document) || !take_page(run, document))
            return false;
    }
    return true;
}

static void show_warnings(struct run *run)
{
    for (struct slice rest = buffer_slice(&run->warnings), warning;
         rawjson_next_element(&rest, &warning);) {
        buffer_clear(&run->text);
        rawjson_append_text(&run->text, warning);
        report_note("warning: %.*s", SLICE_PRINTF(run->text));
    }
}

/* A statement travels as one line, so the server would take such a break for a space. */
static bool breaks_line_in_quotes(struct slice statement)
{
    char quote = 0;
    bool escaped = false;
    for (size_t i = 0; i < statement.size; i++) {
        char byte = statement.data[i];
        if (quote && (byte == '\n' || byte == '\r')) return true;
        if (!quote && (byte == '\'' || byte == '"' || byte == '`'))
            quote = byte;
        else if (byte == quote && !escaped)
            quote = 0;
        escaped = quote && byte == '\\' && !escaped;
    }
    return false;
}

bool gql_run(struct client *client, struct slice namespace, struct slice statement,
             enum format format)
{
    if (breaks_line_in_quotes(statement))
        return report_failure("a line ends inside quotes: close them, or write \\n");
    struct run run = {
        .client = client,
        .namespace = namespace,
        .output = output_new(format),
    };
    struct slice words = statement;
    bool changes_schema = text_is_among(text_take_word(&words), "CREATE ALTER DROP");
    bool ok = run.output && take_pages(&run, statement) &&
              output_finish(run.output, changes_schema ? "OK" : "(0 rows)");
    show_warnings(&run);
    output_free(run.output);
    buffer_free(&run.cursor);
    buffer_free(&run.text);
    buffer_free(&run.warnings);
    return ok;
}
