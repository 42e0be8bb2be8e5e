#include "net/cli/import.h"

#include <inttypes.h>

#include "net/cli/interrupt.h"
#include "net/cli/report.h"
#include "net/cli/restore.h"
#include "net/cli/text.h"

static enum format find_format(const struct input *input, const struct options *options)
{
    if (options->format != FORMAT_AUTO) return options->format;
    const char *dot = strrchr(input->name, '.');
    struct slice extension = slice_from_string(dot ? dot + 1 : "");
    if (text_is(extension, "csv")) return FORMAT_CSV;
    if (text_is_among(extension, "tsv tab")) return FORMAT_TSV;
    if (text_is_among(extension, "json jsonl ndjson")) return FORMAT_JSON;
    struct slice start = text_skip_spaces(input_pending(input));
    return text_take_any(&start, "{[") ? FORMAT_JSON : FORMAT_CSV;
}

static bool check_json_options(const struct options *options, bool restoring)
{
    if (options->type_count || options->null_text || options->delimiter || options->decimal_mark ||
        options->header_line || options->date_order)
        return report_failure("JSON has its own types and layout: only --kind, --key and --replace "
                              "apply to it");
    if (restoring && (options->kind || options->key))
        return report_failure("an export has its own kinds and keys: leave out --kind and --key");
    return restoring || options->kind ||
           report_failure("say which kind the rows are, as in --kind Person");
}

static struct source *open_source(struct input *input, const struct options *options,
                                  bool *restoring)
{
    enum format format = find_format(input, options);
    if (format != FORMAT_JSON)
        return csv_source_open(input, options, format == FORMAT_TSV ? '\t' : ',');
    *restoring = restore_recognizes(input_pending(input));
    return check_json_options(options, *restoring) ? json_source_open(input, options) : NULL;
}

static bool store_rows(struct loader *loader, struct source *source)
{
    loader_expect(loader, source->row_count);
    struct row row;
    enum read_result result;
    while ((result = source->next(source, &row)) == READ_ROW)
        if (!loader_store(loader, &row)) return false;
    return result == READ_END;
}

/* The line of an earlier row with the same key, or 0. Looking again on the one occasion that it
 * matters saves remembering every key's line. */
static uint64_t find_earlier_line(struct source *source, const struct duplicate *duplicate)
{
    struct row row;
    if (!source->rewind(source)) return 0;
    for (uint64_t left = duplicate->rows_before; left; left--) {
        if (source->next(source, &row) != READ_ROW) break;
        if (slice_equal(row.path, duplicate->path)) return row.line;
    }
    return 0;
}

static void report_duplicate(struct input *input, struct source *source,
                             const struct duplicate *row, bool restoring)
{
    input->activity = "Looking for the key on";
    bool unknown = !restoring && (input->start < 0 || interrupt_pending());
    uint64_t earlier = restoring || unknown ? 0 : find_earlier_line(source, row);
    if (earlier)
        input_fault(input, row->line, "duplicate key %.*s: line %" PRIu64 " has it too",
                    SLICE_PRINTF(row->path), earlier);
    else if (row->in_file)
        input_fault(input, row->line, "duplicate key %.*s: an earlier row has it too",
                    SLICE_PRINTF(row->path));
    else
        input_fault(input, row->line, "duplicate key %.*s: %s. Pass --replace to overwrite it",
                    SLICE_PRINTF(row->path),
                    unknown ? "an earlier row has it, or it existed before this import"
                            : "it already exists in the namespace");
}

static bool import(struct client *client, const struct options *options, struct input *input,
                   struct loader *loader)
{
    bool restoring = false;
    struct source *source = open_source(input, options, &restoring);
    if (!source) return false;
    bool ok = restoring ? restore_run(loader, source, input, options) : store_rows(loader, source);
    ok &= loader_drain(loader);
    if (client_error(client)) ok = report_failure("%s", client_error(client));
    const struct duplicate *duplicate = loader_duplicate(loader);
    if (duplicate) report_duplicate(input, source, duplicate, restoring);
    source->free(source);
    return ok;
}

bool import_run(struct client *client, const struct options *options)
{
    struct input input = {0};
    struct loader *loader = loader_new(client, options, &input);
    if (!loader) return false;
    interrupt_arm();
    bool ok = input_open(&input, options->words[0]) && import(client, options, &input, loader);
    loader_summarize(loader, ok);
    input_close(&input);
    loader_free(loader);
    return ok;
}
