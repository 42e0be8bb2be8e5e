#include "net/cli/export.h"

#include "core/entity/escape.h"
#include "core/entity/key.h"
#include "net/cli/output.h"
#include "net/cli/rawjson.h"
#include "net/cli/reply.h"
#include "net/cli/report.h"

struct export
{
    struct output *output; /* NULL: the lines go out as they are. */
    struct buffer kind;    /* Escaped. Empty: every kind. */
    uint64_t entity_count;
    struct buffer unfinished; /* The start of a line that the next chunk ends. */
    struct buffer text, key, row;
};

static bool is_of_kind(struct export *export, struct slice key)
{
    struct error error;
    buffer_clear(&export->text);
    buffer_clear(&export->key);
    rawjson_append_text(&export->text, key);
    export->key.failed = export->text.failed;
    return key_parse_relative(&export->key, buffer_slice(&export->text), &error) == STATUS_OK &&
           slice_equal(key_last(buffer_slice(&export->key)).kind, buffer_slice(&export->kind));
}

/* Passes an entity on as a query would show it, and drops every other line. */
static bool add_row(struct export *export, struct slice line)
{
    struct slice key = rawjson_member(line, "key");
    struct slice value = rawjson_member(line, "value");
    if (!value.size) value = rawjson_member(line, "json");
    if (!value.size) return true;

    if (export->kind.size && !is_of_kind(export, key))
        return !export->key.failed || report_no_memory();

    buffer_clear(&export->row);
    buffer_printf(&export->row, "{\"key\":%.*s,\"value\":", SLICE_PRINTF(key));
    rawjson_append_text(&export->row, value);
    buffer_append_byte(&export->row, '}');
    export->entity_count++;
    return export->row.failed ? report_no_memory()
                              : output_add(export->output, buffer_slice(&export->row));
}

static bool add_chunk(struct export *export, struct slice chunk)
{
    buffer_append(&export->unfinished, chunk);
    if (export->unfinished.failed || !export->unfinished.data) return report_no_memory();
    struct slice rest = buffer_slice(&export->unfinished);
    for (const char *end; (end = memchr(rest.data, '\n', rest.size));) {
        struct slice line = slice_head(rest, (size_t)(end - rest.data));
        if (!(export->output ? add_row(export, line) : output_line(line))) return false;
        rest = slice_skip(rest, line.size + 1);
    }
    buffer_drop_front(&export->unfinished, export->unfinished.size - rest.size);
    return true;
}

static bool download(struct export *export, struct client *client, const char *namespace)
{
    buffer_printf(client_requests(client), "export %s/\r\n", namespace);
    for (struct client_reply reply; reply_read_chunk(client, &reply);) {
        if (!reply.has_data) return !export->output || output_finish(export->output, "(0 rows)");
        if (!add_chunk(export, reply.data)) return false;
    }
    return false;
}

bool export_run(struct client *client, const struct options *options)
{
    struct export export = {0};
    if (options->format != FORMAT_AUTO && options->format != FORMAT_JSON) {
        export.output = output_new(options->format);
        if (!export.output) return false;
    }
    if (options->kind) escape_append(&export.kind, slice_from_string(options->kind));
    bool ok =
        export.kind.failed ? report_no_memory() : download(&export, client, options->namespace);
    if (ok && options->kind && !export.entity_count)
        report_note("warning: no entity is of kind %s", options->kind);
    output_free(export.output);
    buffer_free(&export.kind);
    buffer_free(&export.unfinished);
    buffer_free(&export.text);
    buffer_free(&export.key);
    buffer_free(&export.row);
    return ok;
}
