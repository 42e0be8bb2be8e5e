/* Rows of cells from CSV or TSV, as people and spreadsheets save them.
 *
 * Errors: each call reports its own failure. */
#pragma once

#include <csv.h>

#include "net/cli/input.h"

enum { SHEET_COLUMNS_MAX = 16384 }; /* As many as a spreadsheet holds. */

struct sheet {
    struct input *input;
    struct csv_parser parser;
    char delimiter;
    bool several_columns; /* Judging by the first rows. */

    /* The row last read. */
    uint64_t line;
    bool after_blank;
    size_t cell_count, filled_count;
    struct buffer text;
    uint32_t ends[SHEET_COLUMNS_MAX];
    bool row_ended;
};

/* With no `delimiter`, takes the one that splits the first rows most evenly, or else `usual`. Close
 * the sheet either way. */
bool sheet_open(struct sheet *sheet, struct input *input, char delimiter, char usual);
void sheet_close(struct sheet *sheet);
bool sheet_rewind(struct sheet *sheet);

/* Skips blank rows. A line break inside a cell becomes LF. */
enum read_result sheet_next(struct sheet *sheet);

/* Empty past the row's end. Valid until the next row. */
static inline struct slice sheet_cell(const struct sheet *sheet, size_t index)
{
    if (index >= sheet->cell_count) return (struct slice){0};
    size_t start = index ? sheet->ends[index - 1] : 0;
    return (struct slice){sheet->text.data + start, sheet->ends[index] - start};
}
