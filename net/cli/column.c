#include "net/cli/column.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/entity/json.h"
#include "net/cli/report.h"
#include "net/cli/text.h"

enum {
    INTEGERS = 1 << READING_INTEGER_POINT | 1 << READING_INTEGER_COMMA,
    DOUBLES = 1 << READING_NUMBER_POINT | 1 << READING_NUMBER_COMMA,
    WITH_POINT = 1 << READING_INTEGER_POINT | 1 << READING_NUMBER_POINT,
    WITH_COMMA = 1 << READING_INTEGER_COMMA | 1 << READING_NUMBER_COMMA,
    NUMBERS = INTEGERS | DOUBLES,
    TIMES = 1 << READING_TIME_DMY | 1 << READING_TIME_MDY,
    TEXT = 1 << READING_TEXT,
    INFERRED = NUMBERS | 1 << READING_BOOL | TIMES | TEXT,
    MIXED_SAMPLE_SIZE = 10,
    SHORT_INTEGER_DIGITS = 15,
};

static const struct type {
    const char *name, *synonyms;
    unsigned readings;
} types[] = {
    {"text", "string str", TEXT},
    {"integer", "int", INTEGERS},
    {"number", "double float", DOUBLES},
    {"bool", "boolean", 1 << READING_BOOL},
    {"time", "date datetime timestamp", TIMES},
    {"key", "", 1 << READING_KEY},
    {"json", "", 1 << READING_JSON},
};

static enum reading first_reading(unsigned readings)
{
    return (enum reading)__builtin_ctz(readings);
}

static const char *type_name(enum reading reading)
{
    const struct type *type = types;
    while (!(type->readings & 1U << reading)) type++;
    return type->name;
}

static unsigned allowed_readings(const struct options *options)
{
    unsigned ruled_out = 0;
    if (options->decimal_mark) ruled_out |= options->decimal_mark == '.' ? WITH_COMMA : WITH_POINT;
    if (options->date_order == DATE_ORDER_DMY) ruled_out |= 1 << READING_TIME_MDY;
    if (options->date_order == DATE_ORDER_MDY) ruled_out |= 1 << READING_TIME_DMY;
    return ~ruled_out;
}

bool column_init(struct column *column, struct slice name, const struct options *options)
{
    *column = (struct column){.readings = INFERRED & allowed_readings(options)};
    buffer_append(&column->name, name);
    json_write_string(&column->label, name);
    buffer_append_byte(&column->label, ':');
    return !(column->name.failed || column->label.failed) || report_no_memory();
}

void column_free(struct column *column)
{
    buffer_free(&column->name);
    buffer_free(&column->label);
}

bool column_set_type(struct column *column, const char *type, const struct options *options)
{
    struct slice name = slice_from_string(type);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (!text_is(name, types[i].name) && !text_is_among(name, types[i].synonyms)) continue;
        column->readings = types[i].readings & allowed_readings(options);
        column->asked = true;
        return true;
    }
    return report_failure(
        "\"%s\" is not a type: use text, integer, number, bool, time, key or json", type);
}

static void remember(struct witness *witness, struct slice cell, uint64_t line)
{
    if (witness->line) return;
    witness->line = line;
    (void)snprintf(witness->text, sizeof witness->text, "%.*s", SLICE_PRINTF(report_excerpt(cell)));
}

/* The commonest cell, which suits every reading of a number. */
static bool is_short_integer(struct slice cell)
{
    struct slice digits = text_take_digits(&cell);
    return !cell.size && digits.size && digits.size <= SHORT_INTEGER_DIGITS &&
           (digits.data[0] != '0' || digits.size == 1);
}

static unsigned suitable_readings(const struct column *column, struct slice cell)
{
    if (column->readings & NUMBERS && is_short_integer(cell))
        return column->readings & (NUMBERS | TEXT);
    unsigned suitable = 0;
    for (unsigned left = column->readings; left; left &= left - 1)
        if (cell_read(NULL, cell, first_reading(left), column->asked))
            suitable |= 1U << first_reading(left);
    return suitable;
}

bool column_observe(struct column *column, struct slice cell, const struct input *input,
                    uint64_t line)
{
    column->cell_count++;
    if (column->readings == TEXT) {
        if (column->cell_count <= MIXED_SAMPLE_SIZE && !column->mixed)
            column->mixed = cell_is_number_or_time(cell, true);
        return true;
    }

    unsigned suitable = suitable_readings(column, cell);
    if (!suitable)
        return input_fault(input, line, "\"%.*s\" in column \"%.*s\" is not of type %s",
                           SLICE_PRINTF(report_excerpt(cell)), SLICE_PRINTF(column->name),
                           type_name(first_reading(column->readings)));
    column->readings = suitable;
    if (suitable == TEXT) {
        remember(&column->misfit, cell, line);
        column->mixed = column->cell_count > 1;
    }
    if (suitable & NUMBERS && suitable & WITH_COMMA) {
        column->has_comma |= text_contains(cell, ',');
        if (column->has_comma || text_contains(cell, '.')) remember(&column->marked, cell, line);
    }
    if ((suitable & TIMES) == TIMES && cell_time_is_ambiguous(text_trim(cell)))
        remember(&column->unordered, cell, line);
    return true;
}

void column_show_habits(const struct column *column, struct habits *habits)
{
    unsigned numbers = column->readings & NUMBERS;
    habits->decimal_point |= numbers && !(numbers & WITH_COMMA);
    habits->decimal_comma |= numbers && !(numbers & WITH_POINT) && column->has_comma;
}

/* The readings of a number that are left where the delimiter and the other columns agree: those
 * who write decimal commas separate with semicolons. */
static unsigned habitual_numbers(struct habits habits)
{
    if (habits.decimal_point == habits.decimal_comma) return NUMBERS;
    if (habits.decimal_point) return habits.delimiter == ',' ? WITH_POINT : NUMBERS;
    return habits.delimiter == ';' ? WITH_COMMA : NUMBERS;
}

static bool decimal_mark_is_unclear(const struct column *column, struct habits habits)
{
    if (!column->marked.line || !(column->readings & WITH_COMMA)) return false;
    if (column->readings & WITH_POINT)
        return habitual_numbers(habits) == NUMBERS &&
               (column->has_comma || habits.delimiter == ';' || habits.decimal_comma);
    /* Or 1,2 may be a list, and 192.168.100.200 an address. */
    return !column->asked && (habits.delimiter == ',' || !column->has_comma);
}

bool column_decide(struct column *column, const struct input *input, const struct options *options,
                   struct habits habits)
{
    const struct buffer *name = &column->name;
    if (!options->decimal_mark && decimal_mark_is_unclear(column, habits))
        return input_fault(input, column->marked.line,
                           "the number \"%s\" in column \"%.*s\" is ambiguous. Pass --decimal "
                           "point, --decimal comma, or --type '%.*s=text'",
                           column->marked.text, SLICE_PRINTF(*name), SLICE_PRINTF(*name));
    if ((column->readings & TIMES) == TIMES && column->unordered.line)
        return input_fault(input, column->unordered.line,
                           "the date \"%s\" in column \"%.*s\" is ambiguous. Pass --date-order "
                           "dmy, --date-order mdy, or --type '%.*s=text'",
                           column->unordered.text, SLICE_PRINTF(*name), SLICE_PRINTF(*name));

    unsigned preferred = habitual_numbers(habits) == WITH_COMMA ? WITH_COMMA : WITH_POINT;
    if (column->readings & preferred) column->readings &= preferred;
    column->reading = first_reading(column->readings);
    return true;
}

void column_describe(const struct column *column, struct buffer *out)
{
    buffer_printf(out, "%.*s %s", SLICE_PRINTF(column->name),
                  column->cell_count ? type_name(column->reading) : "null");
    if (column->mixed && column->misfit.line)
        buffer_printf(out, " (as line %" PRIu64 " has \"%s\")", column->misfit.line,
                      column->misfit.text);
}
