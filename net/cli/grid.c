#include "net/cli/grid.h"

#include <csv.h>
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <unictype.h>
#include <uniwidth.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "core/base/memory.h"
#include "core/base/utf8.h"
#include "core/base/varint.h"
#include "core/entity/json.h"
#include "net/cli/interrupt.h"
#include "net/cli/rawjson.h"
#include "net/cli/report.h"
#include "net/cli/scratch.h"
#include "net/cli/text.h"

enum { PADDED_WIDTH_MAX = 60 }; /* A longer cell is shown whole, and pushes only its own row. */

/* As it will be written, but for a table's padding. */
struct cell {
    struct slice text;
    size_t width; /* On screen. Only a table needs it. */
    bool is_number;
};

struct grid_column {
    UT_hash_handle hh;
    size_t number;
    size_t width;
    char name[]; /* A JSON string. */
};

struct grid {
    enum format format;
    struct grid_column *columns;  /* In the order first seen. */
    struct grid_column *expected; /* Rows tend to have the same properties in the same order. */
    /* Each row is its size as a size_t, then for each cell its column's number, its width, whether
     * it is a number, and its text, as in core/base/varint.h. */
    FILE *rows;
    uint64_t row_count;
    struct buffer header, row;
    struct buffer text, rendered, name, line; /* Scratch. */
};

struct grid *grid_new(enum format format)
{
    struct grid *grid = memory_alloc_zeroed(sizeof *grid);
    if (grid)
        grid->format = format;
    else
        report_no_memory();
    return grid;
}

void grid_free(struct grid *grid)
{
    if (!grid) return;
    struct grid_column *column = grid->columns;
    HASH_CLEAR(hh, grid->columns);
    for (struct grid_column *next; column; column = next) {
        next = column->hh.next;
        memory_free(column);
    }
    if (grid->rows) (void)fclose(grid->rows);
    buffer_free(&grid->header);
    buffer_free(&grid->row);
    buffer_free(&grid->text);
    buffer_free(&grid->rendered);
    buffer_free(&grid->name);
    buffer_free(&grid->line);
    memory_free(grid);
}

/* Cells. */

/* A time, key or bytes value as its plain string; any other value unchanged. */
static struct slice unwrap(struct slice value)
{
    struct slice rest = value, name, inner;
    bool wrapped = rawjson_is_object(value) && rawjson_next_member(&rest, &name, &inner) &&
                   name.data[1] == '$' && text_skip_spaces(rest).size == 1 &&
                   text_is_among(name, "\"$time\" \"$key\" \"$bytes\"");
    return wrapped ? inner : value;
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

static struct slice quote_for_csv(struct grid *grid, struct slice value)
{
    rawjson_append_text(&grid->text, unwrap(value));
    if (could_be_formula(buffer_slice(&grid->text))) {
        grid->text.size = 0;
        buffer_append_byte(&grid->text, '\'');
        rawjson_append_text(&grid->text, unwrap(value));
    }
    size_t size_max = 2 * grid->text.size + 2;
    char *to = buffer_reserve(&grid->rendered, size_max);
    if (to) grid->rendered.size = csv_write(to, size_max, grid->text.data, grid->text.size);
    return buffer_slice(&grid->rendered);
}

/* Valid until the next call. */
static struct cell render(struct grid *grid, struct slice value)
{
    char first = value.data[0];
    if (first == 'n' && grid->format != FORMAT_TABLE) return (struct cell){0};
    if (first != '"' && first != '[' && first != '{')
        return (struct cell){value, value.size, first == '-' || text_is_digit(first)};

    grid->text.size = grid->rendered.size = 0;
    if (grid->format != FORMAT_TABLE) return (struct cell){.text = quote_for_csv(grid, value)};
    rawjson_append_text(&grid->text, unwrap(value));
    struct slice text = buffer_slice(&grid->text);
    if (text_printable_size(text) == text.size) return (struct cell){text, text.size, false};
    report_escape(&grid->rendered, text);
    text = buffer_slice(&grid->rendered);
    return (struct cell){text, (size_t)u8_width((const uint8_t *)text.data, text.size, "UTF-8"),
                         false};
}

/* Adding rows. */

static void add_cell(struct grid *grid, struct buffer *row, struct grid_column *column,
                     struct slice value)
{
    struct cell cell = render(grid, value);
    column->width = MAX(column->width, MIN(cell.width, PADDED_WIDTH_MAX));
    varint_append(row, column->number);
    varint_append(row, cell.width);
    varint_append(row, cell.is_number);
    varint_append_string(row, cell.text);
}

/* NULL when out of memory. */
static struct grid_column *obtain_column(struct grid *grid, struct slice name)
{
    struct grid_column *column = grid->expected;
    if (column && slice_equal((struct slice){column->name, column->hh.keylen}, name)) return column;
    HASH_FIND(hh, grid->columns, name.data, name.size, column);
    if (column || !(column = memory_alloc_zeroed(sizeof *column + name.size))) return column;

    column->number = HASH_COUNT(grid->columns);
    slice_copy(column->name, name);
    HASH_ADD(hh, grid->columns, name[0], name.size, column);
    if (!column->hh.tbl) {
        memory_free(column);
        return NULL;
    }
    add_cell(grid, &grid->header, column, name);
    return column;
}

static bool add_member(struct grid *grid, struct slice name, struct slice value)
{
    struct grid_column *column = obtain_column(grid, name);
    if (!column) return false;
    grid->expected = column->hh.next;
    add_cell(grid, &grid->row, column, value);
    return true;
}

/* One name may be escaped in several ways, and none may pose as the row's key. */
static bool add_property(struct grid *grid, struct slice name, struct slice value)
{
    if (text_contains(name, '\\')) {
        grid->text.size = grid->name.size = 0;
        rawjson_append_text(&grid->text, name);
        json_write_string(&grid->name, buffer_slice(&grid->text));
        if (grid->name.failed) return false;
        name = buffer_slice(&grid->name);
    }
    if (slice_equal(name, SLICE("\"__key__\""))) name = SLICE("\"__key__ (property)\"");
    return add_member(grid, name, value);
}

/* False when out of memory. */
static bool add_members(struct grid *grid, struct slice row)
{
    bool ok = true;
    grid->row.size = 0;
    grid->expected = grid->columns;
    for (struct slice name, value; ok && rawjson_next_member(&row, &name, &value);) {
        if (text_is(name, "\"value\"") && rawjson_is_object(unwrap(value))) {
            for (struct slice inner; ok && rawjson_next_member(&value, &name, &inner);)
                ok = add_property(grid, name, inner);
        } else if (!text_is(name, "\"version\"")) {
            ok = add_member(grid, text_is(name, "\"key\"") ? SLICE("\"__key__\"") : name, value);
        }
    }
    return ok && !grid->header.failed && !grid->row.failed && !grid->text.failed &&
           !grid->rendered.failed;
}

bool grid_add(struct grid *grid, struct slice row)
{
    if (!grid->rows && !(grid->rows = scratch_open())) return false;
    if (!add_members(grid, row)) return report_no_memory();
    /* scratch_rewind checks these. */
    (void)fwrite(&grid->row.size, sizeof grid->row.size, 1, grid->rows);
    if (grid->row.size) (void)fwrite(grid->row.data, grid->row.size, 1, grid->rows);
    grid->row_count++;
    return true;
}

/* Writing them. */

static void append_run(struct buffer *out, char byte, size_t count)
{
    char *to = buffer_reserve(out, count);
    if (to) buffer_end_at(out, (char *)memset(to, byte, count) + count);
}

/* Spreads a row over `cells`, which are empty, and are so again afterwards. */
static void lay_out(struct grid *grid, struct slice row, struct cell *cells)
{
    for (struct reader reader = {.rest = row}; reader.rest.size;) {
        struct cell *cell = &cells[reader_varint(&reader)];
        cell->width = reader_varint(&reader);
        cell->is_number = reader_varint(&reader);
        cell->text = reader_string(&reader);
    }
    struct slice separator = grid->format == FORMAT_TABLE ? SLICE(" | ")
                             : grid->format == FORMAT_CSV ? SLICE(",")
                                                          : SLICE("\t");
    for (const struct grid_column *column = grid->columns; column; column = column->hh.next) {
        struct cell cell = cells[column->number];
        cells[column->number] = (struct cell){0};
        size_t padding = grid->format == FORMAT_TABLE && cell.width < column->width
                             ? column->width - cell.width
                             : 0;
        if (cell.is_number) append_run(&grid->line, ' ', padding);
        buffer_append(&grid->line, cell.text);
        if (!column->hh.next) break;
        if (!cell.is_number) append_run(&grid->line, ' ', padding);
        buffer_append(&grid->line, separator);
    }
}

static void lay_out_rule(struct grid *grid)
{
    for (const struct grid_column *column = grid->columns; column; column = column->hh.next) {
        append_run(&grid->line, '-', column->width);
        if (column->hh.next) buffer_append(&grid->line, SLICE("-+-"));
    }
}

static bool end_line(struct grid *grid, bool (*write_line)(struct slice line))
{
    bool written = grid->line.failed ? report_no_memory() : write_line(buffer_slice(&grid->line));
    grid->line.size = 0;
    return written;
}

/* The buffer has held every row, so it has room for each. */
static bool read_row(struct grid *grid)
{
    struct buffer *row = &grid->row;
    if (interrupt_pending()) return report_failure("interrupted");
    return (fread(&row->size, sizeof row->size, 1, grid->rows) &&
            (!row->size || fread(row->data, row->size, 1, grid->rows))) ||
           report_failure("cannot read a temporary file: %s", strerror(errno));
}

static bool write_lines(struct grid *grid, struct cell *cells,
                        bool (*write_line)(struct slice line))
{
    lay_out(grid, buffer_slice(&grid->header), cells);
    if (!end_line(grid, write_line)) return false;
    if (grid->format == FORMAT_TABLE) {
        lay_out_rule(grid);
        if (!end_line(grid, write_line)) return false;
    }
    for (uint64_t i = 0; i < grid->row_count; i++) {
        if (!read_row(grid)) return false;
        lay_out(grid, buffer_slice(&grid->row), cells);
        if (!end_line(grid, write_line)) return false;
    }
    return true;
}

bool grid_write(struct grid *grid, bool (*write_line)(struct slice line))
{
    if (!grid->rows) return true;
    struct cell *cells = memory_alloc_zeroed((HASH_COUNT(grid->columns) + 1) * sizeof *cells);
    if (!cells) return report_no_memory();
    bool ok = scratch_rewind(grid->rows) && write_lines(grid, cells, write_line);
    memory_free(cells);
    return ok;
}
