#include "net/cli/export.h"

#include "net/cli/output.h"
#include "net/cli/path.h"
#include "net/cli/rawjson.h"
#include "net/cli/reply.h"
#include "net/cli/report.h"

struct download {
    struct output *output; /* NULL: the lines go out as they are. */
    const char *kind;      /* NULL: every kind. */
    uint64_t entity_count;
    struct buffer unfinished; /* The start of a line that the next chunk ends. */
    struct buffer text, row;
    struct path path;
};

/* Passes an entity on as a query would show it, and drops every other line. */
static bool add_row(struct download *download, struct slice line)
{
    struct slice key = rawjson_member(line, "key");
    struct slice value = rawjson_member(line, "value");
    if (!value.size) value = rawjson_member(line, "json");
    if (!value.size) return true;

    buffer_clear(&download->text);
    rawjson_append_text(&download->text, key);
    if (download->kind &&
        !path_is_of_kind(&download->path, buffer_slice(&download->text), download->kind))
        return !(download->text.failed || download->path.key.failed ||
                 download->path.text.failed) ||
               report_no_memory();

    buffer_clear(&download->row);
    buffer_printf(&download->row, "{\"key\":%.*s,\"value\":", SLICE_PRINTF(key));
    rawjson_append_text(&download->row, value);
    buffer_append_byte(&download->row, '}');
    download->entity_count++;
    return download->row.failed ? report_no_memory()
                                : output_add(download->output, buffer_slice(&download->row));
}

static bool add_chunk(struct download *download, struct slice chunk)
{
    buffer_append(&download->unfinished, chunk);
    if (download->unfinished.failed || !download->unfinished.data) return report_no_memory();
    struct slice rest = buffer_slice(&download->unfinished);
    for (const char *end; (end = memchr(rest.data, '\n', rest.size));) {
        struct slice line = slice_head(rest, (size_t)(end - rest.data));
        if (!(download->output ? add_row(download, line) : output_line(line))) return false;
        rest = slice_skip(rest, line.size + 1);
    }
    buffer_drop_front(&download->unfinished, download->unfinished.size - rest.size);
    return true;
}

static bool receive(struct download *download, struct client *client, const char *namespace)
{
    buffer_printf(client_requests(client), "export %s/\r\n", namespace);
    for (struct client_reply reply; reply_read_chunk(client, &reply);) {
        if (!reply.has_data)
            return !download->output || output_finish(download->output, "(0 rows)");
        if (!add_chunk(download, reply.data)) return false;
    }
    return false;
}

bool export_run(struct client *client, const struct options *options)
{
    struct download download = {.kind = options->kind};
    if (options->format != FORMAT_AUTO && options->format != FORMAT_JSON) {
        download.output = output_new(options->format);
        if (!download.output) return false;
    }
    bool ok = receive(&download, client, options->namespace);
    if (ok && options->kind && !download.entity_count)
        report_note("warning: no entity is of kind %s", options->kind);
    output_free(download.output);
    buffer_free(&download.unfinished);
    buffer_free(&download.text);
    path_free(&download.path);
    buffer_free(&download.row);
    return ok;
}
