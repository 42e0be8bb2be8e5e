#include "net/cli/output.h"

#include <csv.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unictype.h>
#include <unistd.h>
#include <uniwidth.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "core/base/memory.h"
#include "core/base/utf8.h"
#include "core/entity/json.h"
#include "net/cli/interrupt.h"
#include "net/cli/rawjson.h"
#include "net/cli/report.h"
#include "net/cli/scratch.h"
#include "net/cli/text.h"

enum { PADDED_WIDTH_MAX = 60 }; /* A longer cell is shown whole, and pushes only its own row. */

struct output_column {
    UT_hash_handle hh;
    struct slice cell; /* JSON, in the row being written. Empty if the row lacks it. */
    size_t width;
    size_t name_size;
    char name[]; /* A JSON string. */
};

struct output {
    enum format format;
    FILE *rows; /* Compact, one a line. */
    uint64_t row_count;
    struct output_column *columns; /* In the order first seen. */
    struct buffer line, text, shown, name;
};

static bool to_terminal(void)
{
    static int known = -1;
    if (known < 0) known = isatty(STDOUT_FILENO);
    return known;
}

/* A reader that has had enough, such as `head`, needs no message. */
static bool fail_to_write(void)
{
    return errno != EPIPE && report_failure("cannot write the output: %s", strerror(errno));
}

bool output_line(struct slice line)
{
    struct buffer escaped = {0};
    if (to_terminal()) {
        report_escape(&escaped, line);
        line = buffer_slice(&escaped);
    }
    bool written = (!line.size || fwrite(line.data, line.size, 1, stdout)) && putchar('\n') != EOF;
    bool ok = escaped.failed ? report_no_memory() : written || fail_to_write();
    buffer_free(&escaped);
    return ok;
}

bool output_flush(void)
{
    return fflush(stdout) == 0 || fail_to_write();
}

struct output *output_new(enum format format)
{
    struct output *output = memory_alloc_zeroed(sizeof *output);
    if (!output) {
        report_no_memory();
        return NULL;
    }
    if (format == FORMAT_AUTO) format = to_terminal() ? FORMAT_TABLE : FORMAT_JSON;
    output->format = format;
    return output;
}

void output_free(struct output *output)
{
    if (!output) return;
    struct output_column *column = output->columns;
    HASH_CLEAR(hh, output->columns);
    for (struct output_column *next; column; column = next) {
        next = column->hh.next;
        memory_free(column);
    }
    if (output->rows) (void)fclose(output->rows);
    buffer_free(&output->line);
    buffer_free(&output->text);
    buffer_free(&output->shown);
    buffer_free(&output->name);
    memory_free(output);
}

static bool check_memory(const struct output *output)
{
    return !(output->line.failed || output->text.failed || output->shown.failed) ||
           report_no_memory();
}

/* A time, key or bytes value as its plain string; any other value unchanged. */
static struct slice unwrap(struct slice value)
{
    struct slice rest = value, name, inner;
    bool wrapped = slice_starts_with(value, SLICE("{\"$")) &&
                   rawjson_next_member(&rest, &name, &inner) && rest.size == 1 &&
                   text_is_among(name, "\"$time\" \"$key\" \"$bytes\"");
    return wrapped ? inner : value;
}

/* Valid until the next call. */
static struct slice cell_text(struct output *output, struct slice value)
{
    output->text.size = 0;
    rawjson_append_text(&output->text, unwrap(value));
    return buffer_slice(&output->text);
}

/* Leaves the cell in `shown`, as a table has it, and returns its width on screen. */
static size_t show(struct output *output, struct slice value)
{
    output->shown.size = 0;
    report_escape(&output->shown, cell_text(output, value));
    return (size_t)u8_width((const uint8_t *)output->shown.data, output->shown.size, "UTF-8");
}

static void widen(struct output *output, struct output_column *column, struct slice value)
{
    size_t width = output->format == FORMAT_TABLE ? show(output, value) : 0;
    if (width > PADDED_WIDTH_MAX) width = PADDED_WIDTH_MAX;
    if (width > column->width) column->width = width;
}

static struct output_column *add_column(struct output *output, struct slice name)
{
    struct output_column *column = memory_alloc_zeroed(sizeof *column + name.size);
    if (!column) return NULL;
    slice_copy(column->name, name);
    column->name_size = name.size;
    HASH_ADD(hh, output->columns, name[0], name.size, column);
    if (!column->hh.tbl) {
        memory_free(column);
        return NULL;
    }
    widen(output, column, name);
    return column;
}

static bool place_cell(struct output *output, struct slice name, struct slice value)
{
    struct output_column *column;
    HASH_FIND(hh, output->columns, name.data, name.size, column);
    if (!column) column = add_column(output, name);
    if (!column) return report_no_memory();
    column->cell = value;
    widen(output, column, value);
    return true;
}

/* One name may be escaped in several ways, and none may pose as the row's key. */
static bool place_property(struct output *output, struct slice name, struct slice value)
{
    if (text_contains(name, '\\')) {
        output->name.size = 0;
        json_write_string(&output->name, cell_text(output, name));
        if (output->name.failed) return report_no_memory();
        name = buffer_slice(&output->name);
    }
    if (slice_equal(name, SLICE("\"__key__\""))) name = SLICE("\"__key__ (property)\"");
    return place_cell(output, name, value);
}

static bool place_row(struct output *output, struct slice row)
{
    bool ok = true;
    for (struct slice name, value; ok && rawjson_next_member(&row, &name, &value);) {
        if (text_is(name, "\"value\"") && rawjson_is_object(unwrap(value))) {
            for (struct slice inner; ok && rawjson_next_member(&value, &name, &inner);)
                ok = place_property(output, name, inner);
        } else if (!text_is(name, "\"version\"")) {
            ok = place_cell(output, text_is(name, "\"key\"") ? SLICE("\"__key__\"") : name, value);
        }
    }
    return ok;
}

bool output_add(struct output *output, struct slice row)
{
    output->line.size = 0;
    rawjson_append_compact(&output->line, row);
    if (!check_memory(output)) return false;
    row = buffer_slice(&output->line);
    output->row_count++;
    if (output->format == FORMAT_JSON) return output_line(row);

    if (!output->rows && !(output->rows = scratch_open())) return false;
    (void)fwrite(row.data, 1, row.size, output->rows); /* scratch_rewind checks. */
    (void)putc('\n', output->rows);
    return place_row(output, row);
}

/* Spreadsheets skip what they cannot see, and some take full-width signs for the plain ones. */
static bool could_be_formula(struct slice text)
{
    while (text.size) {
        ucs4_t first;
        int size = u8_mbtouc(&first, (const uint8_t *)text.data, text.size);
        if (first == '\t' || first == '\r' || first == '\n') return true;
        if (u32_strchr(U"=+-@＝＋－＠", first) && first) return true;
        if (!uc_is_property_white_space(first) && !uc_is_general_category(first, UC_OTHER)) break;
        text = slice_skip(text, (size_t)size);
    }
    return false;
}

static void append_csv_cell(struct output *output, struct slice value)
{
    if (!value.size || text_is(value, "null")) return;
    if (!strchr("\"[{", value.data[0])) {
        buffer_append(&output->line, value);
        return;
    }
    struct slice text = cell_text(output, value);
    output->shown.size = 0;
    if (could_be_formula(text)) buffer_append_byte(&output->shown, '\'');
    buffer_append(&output->shown, text);

    size_t size_max = 2 * output->shown.size + 2;
    char *to = buffer_reserve(&output->line, size_max);
    if (to && !output->shown.failed)
        output->line.size += csv_write(to, size_max, output->shown.data, output->shown.size);
}

static void append_table_cell(struct output *output, const struct output_column *column)
{
    size_t width = show(output, column->cell);
    int padding = width < column->width ? (int)(column->width - width) : 0;
    bool number = column->cell.size && strchr("-0123456789", column->cell.data[0]);
    buffer_printf(&output->line, "%*s%.*s%*s", number ? padding : 0, "",
                  SLICE_PRINTF(output->shown), number || !column->hh.next ? 0 : padding, "");
}

/* Writes the cells that the columns hold, and empties them. */
static bool write_cells(struct output *output)
{
    static const char *const separators[] = {
        [FORMAT_TABLE] = " | ", [FORMAT_CSV] = ",", [FORMAT_TSV] = "\t"};
    output->line.size = 0;
    for (struct output_column *column = output->columns; column; column = column->hh.next) {
        if (column != output->columns)
            buffer_append(&output->line, slice_from_string(separators[output->format]));
        if (output->format == FORMAT_TABLE)
            append_table_cell(output, column);
        else
            append_csv_cell(output, column->cell);
        column->cell = (struct slice){0};
    }
    return check_memory(output) && output_line(buffer_slice(&output->line));
}

static bool write_rule(struct output *output)
{
    output->line.size = 0;
    for (struct output_column *column = output->columns; column; column = column->hh.next) {
        for (size_t i = 0; i < column->width; i++) buffer_append_byte(&output->line, '-');
        if (column->hh.next) buffer_append(&output->line, SLICE("-+-"));
    }
    return check_memory(output) && output_line(buffer_slice(&output->line));
}

static bool write_header(struct output *output)
{
    for (struct output_column *column = output->columns; column; column = column->hh.next)
        column->cell = (struct slice){column->name, column->name_size};
    return write_cells(output) && (output->format != FORMAT_TABLE || write_rule(output));
}

static bool write_rows(struct output *output)
{
    char *row = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (uint64_t i = 0; ok && i < output->row_count; i++) {
        ssize_t size = getline(&row, &capacity, output->rows);
        if (interrupt_pending())
            ok = report_failure("interrupted");
        else if (size < 0)
            ok = report_failure("cannot read a temporary file: %s", strerror(errno));
        else
            ok = place_row(output, (struct slice){row, (size_t)size}) && write_cells(output);
    }
    free(row);
    return ok;
}

bool output_finish(struct output *output, const char *if_empty)
{
    if (output->rows &&
        !(scratch_rewind(output->rows) && write_header(output) && write_rows(output)))
        return false;
    if (output->format == FORMAT_TABLE && !output->row_count)
        puts(if_empty);
    else if (output->format == FORMAT_TABLE)
        printf("(%" PRIu64 " %s)\n", output->row_count, plural(output->row_count, "row", "rows"));
    return output_flush();
}
