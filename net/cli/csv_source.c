#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/base/decimal.h"
#include "core/base/memory.h"
#include "core/base/skiplist.h"
#include "net/cli/column.h"
#include "net/cli/path.h"
#include "net/cli/report.h"
#include "net/cli/sheet.h"
#include "net/cli/source.h"
#include "net/cli/text.h"

#define LABELS_NAME SLICE("row_label")

struct csv_source {
    struct source source;
    struct input *input;
    const struct options *options;
    struct sheet sheet;

    uint64_t header_line;
    struct column *columns;
    size_t column_count;
    size_t named_count;       /* Up to the last that has a name. The rest must stay empty. */
    bool corner_is_empty;     /* The first column is LABELS_NAME, as long as it may hold cells. */
    const struct column *key; /* NULL: rows get new ids. */
    bool key_is_path;         /* The __key__ column that export writes. It is not a property. */
    struct slice null_text;
    struct path path;
    struct buffer identifier, value;
};

static bool read_header_at(struct csv_source *csv, uint64_t line)
{
    enum read_result result;
    do result = sheet_next(&csv->sheet);
    while (result == READ_ROW && csv->sheet.line < line);
    if (result == READ_FAILED) return false;
    return (result == READ_ROW && csv->sheet.line == line) ||
           input_fault(csv->input, line, "no row starts here to be the header");
}

/* A title is a lone first cell, or any row that a blank row parts from a fuller one. */
static bool find_header_line(struct csv_source *csv)
{
    struct sheet *sheet = &csv->sheet;
    size_t header_filled = 0;
    uint64_t first_line = 0;
    enum read_result result;
    while ((result = sheet_next(sheet)) == READ_ROW) {
        if (!first_line) first_line = sheet->line;
        bool lone = sheet->several_columns && sheet->filled_count == 1 && sheet_cell(sheet, 0).size;
        if (csv->header_line && sheet->filled_count > header_filled && !sheet->after_blank) break;
        if (csv->header_line && sheet->filled_count <= header_filled) break;
        if (lone) continue;
        csv->header_line = sheet->line;
        header_filled = sheet->filled_count;
    }
    if (result == READ_FAILED) return false;
    if (!csv->header_line) return report_failure("%s has no header row", csv->input->name);
    if (csv->header_line != first_line)
        report_note("The header is on line %" PRIu64 "; what is above it is left out.",
                    csv->header_line);
    return true;
}

static bool rewind_source(struct source *source)
{
    struct csv_source *csv = (struct csv_source *)source;
    return sheet_rewind(&csv->sheet) && read_header_at(csv, csv->header_line);
}

static struct column *find_column(const struct csv_source *csv, struct slice name)
{
    for (size_t i = 0; i < csv->column_count; i++)
        if (slice_equal(buffer_slice(&csv->columns[i].name), name)) return &csv->columns[i];
    return NULL;
}

/* Numbers do not name columns, except for a series of years. */
static bool looks_like_data(const struct sheet *sheet)
{
    size_t values = 0, years = 0;
    for (size_t i = 0; i < sheet->cell_count; i++) {
        uint64_t number = 0;
        values += cell_is_number_or_time(sheet_cell(sheet, i), false);
        years += decimal_parse(sheet_cell(sheet, i), &number) && number >= 1900 && number <= 2100;
    }
    return values > (years > 1 ? years : 0);
}

static bool add_column(struct csv_source *csv, struct skiplist *names, struct slice name)
{
    int err = name.size ? skiplist_insert(names, name) : 0;
    if (err == -EEXIST)
        return input_fault(csv->input, csv->header_line, "two columns are named \"%.*s\"",
                           SLICE_PRINTF(report_excerpt(name)));
    if (err) return report_no_memory();
    return column_init(&csv->columns[csv->column_count++], name, csv->options);
}

static bool make_columns(struct csv_source *csv)
{
    const struct sheet *sheet = &csv->sheet;
    if (!csv->options->header_line && looks_like_data(sheet))
        return input_fault(csv->input, sheet->line,
                           "this should be the header, but it holds a number or date. Add a row of "
                           "column names, or pass --header-line %" PRIu64 " if this is one",
                           sheet->line);
    csv->columns = memory_alloc_zeroed(sheet->cell_count * sizeof *csv->columns);
    struct skiplist *names = skiplist_new();
    bool ok = (csv->columns && names) || report_no_memory();
    /* pandas and R write their rows' labels under no name. */
    csv->corner_is_empty = !text_trim(sheet_cell(sheet, 0)).size;
    for (size_t i = 0; ok && i < sheet->cell_count; i++) {
        struct slice name = text_trim(sheet_cell(sheet, i));
        ok = add_column(csv, names, i == 0 && csv->corner_is_empty ? LABELS_NAME : name);
        if (name.size) csv->named_count = i + 1;
    }
    skiplist_free(names);
    return ok;
}

static struct column *require_column(const struct csv_source *csv, struct slice name)
{
    struct column *column = name.size ? find_column(csv, name) : NULL;
    for (size_t i = 0; name.size && !column && i < csv->named_count; i++)
        if (text_alike(buffer_slice(&csv->columns[i].name), name)) column = &csv->columns[i];
    if (column) return column;
    struct buffer names = {0};
    for (size_t i = 0; i < csv->named_count; i++)
        buffer_printf(&names, "%s\"%.*s\"", i ? ", " : "", SLICE_PRINTF(csv->columns[i].name));
    input_fault(csv->input, csv->header_line, "no column is named \"%.*s\". The header has %.*s",
                SLICE_PRINTF(name), SLICE_PRINTF(names));
    buffer_free(&names);
    return NULL;
}

static bool apply_types(struct csv_source *csv)
{
    for (size_t i = 0; i < csv->options->type_count; i++) {
        const char *pair = csv->options->types[i], *equals = strrchr(pair, '=');
        struct column *column = require_column(csv, (struct slice){pair, (size_t)(equals - pair)});
        if (!column || !column_set_type(column, equals + 1, csv->options)) return false;
    }
    return true;
}

static bool choose_key(struct csv_source *csv)
{
    const struct options *options = csv->options;
    struct column *paths = find_column(csv, SLICE("__key__"));
    csv->key = options->key ? require_column(csv, slice_from_string(options->key)) : paths;
    if (options->key && !csv->key) return false;
    csv->key_is_path = paths && csv->key == paths;
    if (csv->key_is_path) return column_set_type(paths, "key", options);
    return options->kind || report_failure("say which kind the rows are, as in --kind Person");
}

static bool is_null(const struct csv_source *csv, struct slice cell)
{
    return !text_skip_spaces(cell).size || slice_equal(cell, csv->null_text);
}

static struct slice key_cell(const struct csv_source *csv)
{
    return sheet_cell(&csv->sheet, (size_t)(csv->key - csv->columns));
}

static bool check_shape(const struct csv_source *csv)
{
    const struct sheet *sheet = &csv->sheet;
    bool too_many = false;
    for (size_t i = csv->column_count; i < sheet->cell_count; i++)
        too_many |= sheet_cell(sheet, i).size > 0;
    if (too_many || sheet->cell_count < csv->named_count)
        return input_fault(csv->input, sheet->line,
                           "%zu %s, but the header on line %" PRIu64 " has %zu. %s, or pass "
                           "--header-line or --delimiter if the header is misread",
                           sheet->cell_count, plural(sheet->cell_count, "cell", "cells"),
                           csv->header_line, too_many ? csv->column_count : csv->named_count,
                           too_many ? "Quote cells that hold the delimiter"
                                    : "Complete or remove the row");
    if (csv->key && is_null(csv, key_cell(csv)))
        return input_fault(csv->input, sheet->line, "the key \"%.*s\" is empty",
                           SLICE_PRINTF(csv->key->name));
    return true;
}

/* Files that were joined, and printed reports, repeat their header. */
static bool repeats_header(const struct csv_source *csv)
{
    for (size_t i = 0; i < csv->named_count; i++) {
        struct slice cell = text_trim(text_skip_byte_order_mark(sheet_cell(&csv->sheet, i)));
        bool corner = i == 0 && csv->corner_is_empty;
        if (!slice_equal(cell, corner ? SLICE("") : buffer_slice(&csv->columns[i].name)))
            return false;
    }
    return csv->named_count > 1;
}

static enum read_result read_data_row(struct csv_source *csv)
{
    struct sheet *sheet = &csv->sheet;
    enum read_result result;
    do result = sheet_next(sheet);
    while (result == READ_ROW && repeats_header(csv));
    return result == READ_ROW && !check_shape(csv) ? READ_FAILED : result;
}

/* A path names its own kind, so --kind cannot redirect it. */
static bool check_kind(struct csv_source *csv)
{
    const char *kind = csv->options->kind;
    if (!csv->key_is_path || !kind) return true;
    struct slice text = text_trim(key_cell(csv));
    return path_is_of_kind(&csv->path, text, kind) ||
           input_fault(csv->input, csv->sheet.line,
                       "the key %.*s is not of kind %s. Leave out --kind, or remove the __key__ "
                       "column",
                       SLICE_PRINTF(report_excerpt(text)), kind);
}

static bool observe_row(struct csv_source *csv)
{
    uint64_t line = csv->sheet.line;
    for (size_t i = 0; i < csv->column_count; i++) {
        struct slice cell = sheet_cell(&csv->sheet, i);
        if (is_null(csv, cell)) continue;
        if (!csv->columns[i].name.size)
            return input_fault(csv->input, line,
                               "column %zu holds \"%.*s\", but the header on line %" PRIu64
                               " gives it no name. Name it, or pass --header-line",
                               i + 1, SLICE_PRINTF(report_excerpt(cell)), csv->header_line);
        if (!column_observe(&csv->columns[i], cell, csv->input, line)) return false;
    }
    csv->source.row_count++;
    return check_kind(csv);
}

static bool observe_rows(struct csv_source *csv)
{
    enum read_result result;
    uint64_t totals_line = 0;
    while ((result = read_data_row(csv)) == READ_ROW) {
        if (!observe_row(csv)) return false;
        struct slice label = sheet_cell(&csv->sheet, 0);
        bool totals =
            text_is_among(label, "Total Totals Total: Sum") || text_is(label, "Grand Total");
        totals_line = totals ? csv->sheet.line : 0;
    }
    if (result == READ_FAILED) return false;
    if (csv->corner_is_empty && !csv->columns[0].cell_count) buffer_clear(&csv->columns[0].name);
    return !totals_line || csv->columns[0].asked ||
           input_fault(
               csv->input, totals_line,
               "the last row looks like totals. Remove it, or pass --type '%.*s=text' to import it",
               SLICE_PRINTF(csv->columns[0].name));
}

/* 1.0 and 1.00 are one number but would be two keys. */
static bool check_key_type(const struct csv_source *csv)
{
    const struct column *key = csv->key;
    if (!key || (key->reading != READING_NUMBER_POINT && key->reading != READING_NUMBER_COMMA))
        return true;
    return input_fault(csv->input, csv->header_line,
                       "the key \"%.*s\" holds decimals. Pass --type '%.*s=integer', or =text",
                       SLICE_PRINTF(key->name), SLICE_PRINTF(key->name));
}

static bool decide_types(struct csv_source *csv)
{
    struct habits habits = {.delimiter = csv->sheet.delimiter};
    for (size_t i = 0; i < csv->column_count; i++) column_show_habits(&csv->columns[i], &habits);

    struct buffer summary = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < csv->column_count; i++) {
        struct column *column = &csv->columns[i];
        if (!column->name.size) continue;
        ok = column_decide(column, csv->input, csv->options, habits);
        if (summary.size) buffer_append(&summary, SLICE(", "));
        column_describe(column, &summary);
    }
    if (ok) report_note("Columns: %.*s.", SLICE_PRINTF(summary));
    buffer_free(&summary);
    return ok;
}

static bool build_value(struct csv_source *csv)
{
    struct buffer *value = &csv->value;
    buffer_clear(value);
    buffer_append_byte(value, '{');
    for (size_t i = 0; i < csv->named_count; i++) {
        const struct column *column = &csv->columns[i];
        struct slice cell = sheet_cell(&csv->sheet, i);
        if (!column->name.size || (column == csv->key && csv->key_is_path)) continue;
        if (value->size > 1) buffer_append_byte(value, ',');
        buffer_append(value, buffer_slice(&column->label));
        if (is_null(csv, cell))
            buffer_append(value, SLICE("null"));
        else if (!cell_read(value, cell, column->reading, column->asked))
            return input_fault(csv->input, csv->sheet.line, "the file changed during the import");
    }
    buffer_append_byte(value, '}');
    return !value->failed || report_no_memory();
}

static bool build_path(struct csv_source *csv, struct slice *path)
{
    struct slice cell = key_cell(csv);
    if (csv->key_is_path) {
        *path = text_trim(cell);
        return true;
    }
    enum reading reading = csv->key->reading;
    bool integer = reading == READING_INTEGER_POINT || reading == READING_INTEGER_COMMA;
    if (integer) {
        buffer_clear(&csv->identifier);
        cell_read(&csv->identifier, cell, reading, csv->key->asked);
        cell = buffer_slice(&csv->identifier);
    }
    if (csv->identifier.failed) return report_no_memory();
    return path_build(&csv->path, csv->options->kind, cell, integer, path);
}

static enum read_result next_row(struct source *source, struct row *row)
{
    struct csv_source *csv = (struct csv_source *)source;
    enum read_result result = read_data_row(csv);
    if (result != READ_ROW) return result;
    if (!build_value(csv)) return READ_FAILED;
    *row = (struct row){.line = csv->sheet.line, .value = buffer_slice(&csv->value)};
    return !csv->key || build_path(csv, &row->path) ? READ_ROW : READ_FAILED;
}

static void free_source(struct source *source)
{
    struct csv_source *csv = (struct csv_source *)source;
    for (size_t i = 0; i < csv->column_count; i++) column_free(&csv->columns[i]);
    memory_free(csv->columns);
    sheet_close(&csv->sheet);
    path_free(&csv->path);
    buffer_free(&csv->identifier);
    buffer_free(&csv->value);
    memory_free(csv);
}

static bool survey(struct csv_source *csv)
{
    const char *activity = csv->input->activity;
    csv->input->activity = "Checking";
    bool ok = (csv->header_line || find_header_line(csv)) && rewind_source(&csv->source) &&
              make_columns(csv) && apply_types(csv) && choose_key(csv) && observe_rows(csv) &&
              decide_types(csv) && check_key_type(csv);
    csv->input->activity = activity;
    return ok && rewind_source(&csv->source);
}

struct source *csv_source_open(struct input *input, const struct options *options, char delimiter)
{
    struct csv_source *csv = memory_alloc_zeroed(sizeof *csv);
    if (!csv) {
        report_no_memory();
        return NULL;
    }
    csv->source = (struct source){.next = next_row, .rewind = rewind_source, .free = free_source};
    csv->input = input;
    csv->options = options;
    csv->header_line = options->header_line;
    if (options->null_text) csv->null_text = slice_from_string(options->null_text);
    if (sheet_open(&csv->sheet, input, options->delimiter, delimiter) && survey(csv))
        return &csv->source;
    free_source(&csv->source);
    return NULL;
}
