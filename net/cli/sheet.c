#include "net/cli/sheet.h"

#include "net/cli/report.h"
#include "net/cli/text.h"

enum { SAMPLE_ROWS = 200 };

/* How one delimiter splits the first rows. The table starts at the first row with two cells. */
struct fit {
    size_t cells, filled; /* Of the row being read. */
    size_t rows_above, rows, width, rows_of_width;
};

static void fit_cell(void *text, size_t size, void *context)
{
    struct fit *fit = context;
    (void)text;
    fit->cells++;
    fit->filled += size > 0;
}

static void fit_row(int terminator, void *context)
{
    struct fit *fit = context;
    (void)terminator;
    if (!fit->width && fit->filled > 1) fit->width = fit->cells;
    if (fit->filled && !fit->width) {
        fit->rows_above++;
    } else if (fit->filled && fit->rows < SAMPLE_ROWS) {
        fit->rows++;
        fit->rows_of_width += fit->cells == fit->width;
    }
    fit->cells = fit->filled = 0;
}

/* More rows of one width score higher, then wider rows. 0 if it looks like one column. */
static size_t score_delimiter(const struct input *input, char delimiter)
{
    struct fit fit = {0};
    struct csv_parser parser;
    struct slice sample = input_pending(input);
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)delimiter);
    csv_parse(&parser, sample.data, sample.size, fit_cell, fit_row, &fit);
    if (input->ended || !fit.width) csv_fini(&parser, fit_cell, fit_row, &fit);
    csv_free(&parser);

    bool stray = fit.rows_above && (fit.rows_of_width < 2 || 2 * fit.rows_of_width <= fit.rows);
    return stray ? 0 : fit.rows_of_width * SHEET_COLUMNS_MAX + fit.width;
}

/* Excel names the delimiter in a first line such as sep=; */
static char take_declared_delimiter(struct input *input)
{
    struct slice start = input_pending(input);
    if (!text_is(slice_head(start, 4), "sep=") || start.size < 6 || !strchr("\r\n", start.data[5]))
        return 0;
    input->taken += 5;
    return start.data[4];
}

static void start_parser(struct sheet *sheet)
{
    csv_init(&sheet->parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&sheet->parser, (unsigned char)sheet->delimiter);
    csv_set_blk_size(&sheet->parser, 1 << 20); /* It grows by this much, not by a factor. */
}

bool sheet_open(struct sheet *sheet, struct input *input, char delimiter, char usual)
{
    sheet->input = input;
    if (!input_keep(input)) return false;
    char declared = take_declared_delimiter(input);
    const char given[] = {delimiter ? delimiter : declared, '\0'};

    /* A tie goes to the earlier, which is the less likely to be part of a value. */
    size_t best = 0;
    sheet->delimiter = given[0] ? given[0] : usual;
    for (const char *each = given[0] ? given : "\t;,|"; *each; each++) {
        size_t score = score_delimiter(input, *each);
        if (score <= best) continue;
        best = score;
        sheet->delimiter = *each;
    }
    sheet->several_columns = best > 0;
    start_parser(sheet);
    return buffer_reserve(&sheet->text, 1) || report_no_memory();
}

void sheet_close(struct sheet *sheet)
{
    csv_free(&sheet->parser);
    buffer_free(&sheet->text);
}

bool sheet_rewind(struct sheet *sheet)
{
    csv_free(&sheet->parser);
    start_parser(sheet);
    if (!input_rewind(sheet->input)) return false;
    take_declared_delimiter(sheet->input);
    return true;
}

static void add_cell(void *text, size_t size, void *context)
{
    struct sheet *sheet = context;
    buffer_append(&sheet->text, (struct slice){text, size});
    if (sheet->cell_count < SHEET_COLUMNS_MAX)
        sheet->ends[sheet->cell_count] = (uint32_t)sheet->text.size;
    sheet->cell_count++;
    sheet->filled_count += text_skip_spaces((struct slice){text, size}).size > 0;
}

static void end_row(int terminator, void *context)
{
    struct sheet *sheet = context;
    (void)terminator;
    sheet->row_ended = true;
}

static bool fail_quoting(const struct sheet *sheet)
{
    return input_fault(sheet->input, sheet->line,
                       "a cell starts with a quote but does not end with one. Close it, and double "
                       "any quote inside it");
}

/* Strict parsing catches the unclosed quote that would swallow later rows. It also refuses a quote
 * within an unquoted cell, as in 5" disk, which is harmless and is let through here. */
static bool parse(struct sheet *sheet, struct slice text)
{
    struct csv_parser *parser = &sheet->parser;
    for (;;) {
        text = slice_skip(text, csv_parse(parser, text.data, text.size, add_cell, end_row, sheet));
        if (!text.size) return true;
        if (csv_error(parser) != CSV_EPARSE) return report_no_memory();
        if (parser->quoted) return fail_quoting(sheet);
        csv_set_opts(parser, 0);
        text = slice_skip(text, csv_parse(parser, text.data, 1, add_cell, end_row, sheet));
        csv_set_opts(parser, CSV_STRICT | CSV_STRICT_FINI);
    }
}

/* Lines end in LF, CRLF or CR. */
static enum read_result take_line(struct input *input, struct slice *line)
{
    struct slice pending;
    for (;;) {
        pending = input_pending(input);
        *line = slice_head(pending, strcspn(pending.data, "\r\n"));
        if (input->ended || line->size + 1 < pending.size) break;
        if (!input_fill(input)) return READ_FAILED;
    }
    if (!pending.size) return READ_END;
    struct slice rest = slice_skip(pending, line->size);
    if (rest.size && !rest.data[0]) {
        input_fault(input, input->line, "a zero byte: this is not UTF-8 text, but may be UTF-16");
        return READ_FAILED;
    }
    if (!input_check_utf8(input, input->line, *line)) return READ_FAILED;
    text_take_any(&rest, "\r");
    text_take_any(&rest, "\n");
    input->taken += pending.size - rest.size;
    input->line++;
    return READ_ROW;
}

static bool check_row(const struct sheet *sheet)
{
    if (sheet->text.failed) return report_no_memory();
    return sheet->cell_count <= SHEET_COLUMNS_MAX ||
           input_fault(sheet->input, sheet->line, "more than %d cells", SHEET_COLUMNS_MAX);
}

/* A line may be blank, a row, or part of one. */
static enum read_result read_row(struct sheet *sheet)
{
    sheet->line = sheet->input->line;
    sheet->cell_count = sheet->filled_count = sheet->text.size = 0;
    sheet->row_ended = false;
    size_t size = 0;
    do {
        struct slice line;
        enum read_result result = take_line(sheet->input, &line);
        if (result == READ_FAILED || (result == READ_END && !size)) return result;
        if (result == READ_END || (size += line.size + 1) > INPUT_ROW_SIZE_MAX) {
            fail_quoting(sheet);
            return READ_FAILED;
        }
        if (!parse(sheet, line) || !parse(sheet, SLICE("\n"))) return READ_FAILED;
    } while (!sheet->row_ended && sheet->parser.quoted);
    return check_row(sheet) ? READ_ROW : READ_FAILED;
}

enum read_result sheet_next(struct sheet *sheet)
{
    sheet->after_blank = false;
    enum read_result result;
    while ((result = read_row(sheet)) == READ_ROW && !sheet->filled_count)
        sheet->after_blank = true;
    return result;
}
