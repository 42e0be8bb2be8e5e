#include "net/cli/cell.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <unictype.h>
#include <unistr.h>

#include "core/base/decimal.h"
#include "core/entity/json.h"
#include "net/cli/rawjson.h"
#include "net/cli/text.h"

enum {
    NUMBER_SIZE_MAX = 64,
    DOUBLE_EXACT_DIGITS = 15,
    FRACTION_DIGITS_MAX = 6,
    CENTURY_PIVOT = 69, /* As in POSIX: 68 is 2068, and 69 is 1969. */
};

/* Unasked, plain spaces may be those of a telephone number. */
static bool take_group_mark(struct slice *text, const char *mark, bool asked)
{
    return text->size && (text_take_any(text, mark) || (asked && text_take_any(text, " ")) ||
                          text_take(text, SLICE("\u00a0")) || text_take(text, SLICE("\u202f")));
}

static bool is_unit_or_space(ucs4_t character)
{
    return character == '%' || uc_is_property_currency_symbol(character) ||
           uc_is_property_white_space(character);
}

/* Removes a currency or percent sign from either end. */
static struct slice without_unit(struct slice text)
{
    const uint8_t *start = (const uint8_t *)text.data, *end = start + text.size;
    ucs4_t character;
    for (int size; start < end; start += size) {
        size = u8_mbtouc(&character, start, (size_t)(end - start));
        if (!is_unit_or_space(character)) break;
    }
    for (const uint8_t *last; (last = u8_prev(&character, end, start)); end = last)
        if (!is_unit_or_space(character)) break;
    return (struct slice){(const char *)start, (size_t)(end - start)};
}

/* Whether the number is negative. Accountants write (5) or 5-, which unasked could be anything. */
static bool take_sign(struct slice *text, bool asked)
{
    if (text_take_any(text, "-") || text_take(text, SLICE("\u2212"))) return true;
    if (!asked || !text->size || text_take_any(text, "+")) return false;
    char last = text->data[text->size - 1];
    bool negative = last == '-' || (last == ')' && text_take_any(text, "("));
    text->size -= negative;
    return negative;
}

/* Copies the digits before the decimal mark, without their grouping. NULL if they are malformed. */
static char *copy_whole_part(char *to, struct slice *text, const char *group_mark, bool asked)
{
    struct slice digits = text_take_digits(text);
    bool padded = digits.size > 1 && digits.data[0] == '0';
    if (padded && !asked) return NULL;
    bool may_group = digits.size && digits.size <= 3 && digits.data[0] != '0';
    while (digits.size > 1 && digits.data[0] == '0') digits = slice_skip(digits, 1);
    to = slice_copy(to, digits);
    while (may_group && take_group_mark(text, group_mark, asked)) {
        digits = text_take_digits(text);
        if (digits.size != 3) return NULL;
        to = slice_copy(to, digits);
    }
    return to;
}

/* Copies what follows the whole part, and a fraction even if there is none, so that the value is
 * a double. NULL if it is malformed. */
static char *copy_fraction(char *to, struct slice *text, const char *decimal_mark)
{
    struct slice digits = text_take_any(text, decimal_mark) ? text_take_digits(text) : SLICE("0");
    if (!digits.size) return NULL;
    to = slice_copy(slice_copy(to, SLICE(".")), digits);
    if (!text_take_any(text, "eE")) return to;
    *to++ = 'e';
    if (text_take_any(text, "+-") == '-') *to++ = '-';
    digits = text_take_digits(text);
    return digits.size ? slice_copy(to, digits) : NULL;
}

static bool fits_double(char *start, char *end)
{
    if (!memchr(start, 'e', (size_t)(end - start))) return true;
    *end = '\0';
    return isfinite(strtod(start, NULL));
}

static bool read_number(struct buffer *out, struct slice text, enum reading reading, bool asked)
{
    bool point = reading == READING_INTEGER_POINT || reading == READING_NUMBER_POINT;
    const char *decimal_mark = point ? "." : ",";
    if (text.size > NUMBER_SIZE_MAX) return false;

    char json[NUMBER_SIZE_MAX + sizeof "0.0"], *whole = json;
    if (asked) text = without_unit(text);
    if (take_sign(&text, asked)) *whole++ = '-';
    if (asked) text = without_unit(text); /* $-5 and -$5 are both written. */
    char *end = copy_whole_part(whole, &text, point ? "," : ".", asked);
    if (!end) return false;

    if (reading == READING_INTEGER_POINT || reading == READING_INTEGER_COMMA) {
        if (asked && text_take_any(&text, decimal_mark))
            while (text_take_any(&text, "0")) continue;
        int64_t number;
        if (!decimal_parse_signed((struct slice){json, (size_t)(end - json)}, &number))
            return false;
    } else {
        if (end == whole && !(text.size && text.data[0] == *decimal_mark)) return false;
        if (end - whole > DOUBLE_EXACT_DIGITS && !text.size && !asked) return false;
        if (end == whole) *end++ = '0';
        end = copy_fraction(end, &text, decimal_mark);
        if (!end || !fits_double(json, end)) return false;
    }
    if (text.size) return false;
    if (out) buffer_append(out, (struct slice){json, (size_t)(end - json)});
    return true;
}

static bool read_bool(struct buffer *out, struct slice text, bool asked)
{
    bool yes = text_is(text, "true") || (asked && text_is_among(text, "yes y t 1"));
    if (!yes && !text_is(text, "false") && !(asked && text_is_among(text, "no n f 0")))
        return false;
    if (out) buffer_append(out, yes ? SLICE("true") : SLICE("false"));
    return true;
}

struct moment {
    unsigned year, month, day, hour, minute, second;
    struct slice fraction;
    char offset_sign; /* 0 for UTC. */
    unsigned offset_hour, offset_minute;
};

static unsigned value_of(struct slice digits)
{
    uint64_t value = 0;
    return decimal_parse(digits, &value) ? (unsigned)value : 0;
}

static bool take_field(struct slice *text, size_t digits_min, unsigned max, unsigned *field)
{
    struct slice digits = slice_head(text_take_digits(&(struct slice){text->data, text->size}), 2);
    *text = slice_skip(*text, digits.size);
    *field = value_of(digits);
    return digits.size >= digits_min && *field <= max;
}

static bool date_exists(const struct moment *moment)
{
    static const unsigned days[] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    unsigned year = moment->year, month = moment->month;
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return year && month <= 12 && moment->day && moment->day <= days[month] + (month == 2 && leap);
}

/* From 1, or 0 if the text starts with no month in English, whole or in three letters. */
static unsigned take_month_name(struct slice *text)
{
    static const char *const names[] = {"January",   "February", "March",    "April",
                                        "May",       "June",     "July",     "August",
                                        "September", "October",  "November", "December"};
    struct slice word = {text->data, 0};
    while (word.size < text->size && isalpha((unsigned char)word.data[word.size])) word.size++;
    for (unsigned i = 0; word.size >= 3 && i < COUNT_OF(names); i++) {
        if (strncasecmp(names[i], word.data, word.size) != 0) continue;
        *text = slice_skip(*text, word.size);
        return i + 1;
    }
    return 0;
}

static bool set_year(struct moment *moment, struct slice digits, bool may_be_short)
{
    moment->year = value_of(digits);
    if (digits.size == 2) moment->year += moment->year < CENTURY_PIVOT ? 2000 : 1900;
    return digits.size == 4 || (digits.size == 2 && may_be_short);
}

/* 15 Jan 2023, 15-Jan-23 or January 15, 2023. Takes nothing if it is none of these. */
static bool take_spelled_date(struct slice *text, struct moment *moment)
{
    struct slice rest = *text;
    moment->month = take_month_name(&rest);
    if (moment->month && !text_take_any(&rest, " ")) return false;
    if (!take_field(&rest, 1, 31, &moment->day)) return false;
    if (!moment->month && text_take_any(&rest, " -")) moment->month = take_month_name(&rest);
    text_take_any(&rest, ",");
    if (!moment->month || !text_take_any(&rest, " -") ||
        !set_year(moment, text_take_digits(&rest), true) || !date_exists(moment))
        return false;
    *text = rest;
    return true;
}

static bool take_date(struct slice *text, bool day_first, bool asked, struct moment *moment)
{
    struct slice first = text_take_digits(text);
    const char separator[] = {text_take_any(text, "-/."), '\0'};
    struct slice second = text_take_digits(text);
    if (!text_take_any(text, separator)) return false;
    struct slice third = text_take_digits(text);

    struct slice year = first, month = second, day = third;
    if (first.size != 4) {
        year = third;
        month = day_first ? second : first;
        day = day_first ? first : second;
        if (*separator == '.' && !day_first && !asked) return false;
    }
    /* 1.2.10 is likelier a version, and 10-11-12 a code. */
    if (!set_year(moment, year, *separator == '/' || asked) || month.size > 2 || day.size > 2)
        return false;
    moment->month = value_of(month);
    moment->day = value_of(day);
    return date_exists(moment);
}

static bool take_time_of_day(struct slice *text, struct moment *moment)
{
    if (!take_field(text, 1, 23, &moment->hour) || !text_take_any(text, ":") ||
        !take_field(text, 2, 59, &moment->minute))
        return false;
    if (text_take_any(text, ":")) {
        if (!take_field(text, 2, 59, &moment->second)) return false;
        if (text_take_any(text, ".")) moment->fraction = text_take_digits(text);
    }
    *text = text_skip_spaces(*text);
    struct slice half = slice_head(*text, 2);
    if (half.size == 2 && (text_is(half, "am") || text_is(half, "pm"))) {
        if (moment->hour > 12) return false;
        moment->hour = moment->hour % 12 + (text_is(half, "pm") ? 12 : 0);
        *text = text_skip_spaces(slice_skip(*text, 2));
    }
    return true;
}

/* The server keeps microseconds. False if that loses something. */
static bool shorten_fraction(struct slice *fraction)
{
    struct slice kept = slice_head(*fraction, FRACTION_DIGITS_MAX);
    struct slice lost = slice_skip(*fraction, kept.size);
    *fraction = kept;
    while (text_take_any(&lost, "0")) continue;
    return !lost.size;
}

static bool parse_zone(struct slice text, struct moment *moment)
{
    if (!text.size || text_is(text, "Z") || text_is_among(text, "UTC GMT")) return true;
    moment->offset_sign = text_take_any(&text, "+-");
    if (!moment->offset_sign || !take_field(&text, 2, 23, &moment->offset_hour)) return false;
    if (!text.size) return true;
    text_take_any(&text, ":");
    return take_field(&text, 2, 59, &moment->offset_minute) && !text.size;
}

static bool parse_moment(struct slice text, bool day_first, bool asked, struct moment *moment)
{
    *moment = (struct moment){0};
    if (!take_spelled_date(&text, moment) && !take_date(&text, day_first, asked, moment))
        return false;
    return !text.size ||
           (text_take_any(&text, "T ") && take_time_of_day(&text, moment) &&
            (shorten_fraction(&moment->fraction) || asked) && parse_zone(text, moment));
}

/* Several times faster than printf, which would cost more than all the rest of a row. */
static char *write_field(char *to, unsigned field, const char *after)
{
    *to++ = (char)('0' + field / 10);
    *to++ = (char)('0' + field % 10);
    return stpcpy(to, after);
}

static bool read_time(struct buffer *out, struct slice text, bool day_first, bool asked)
{
    struct moment moment;
    if (!parse_moment(text, day_first, asked, &moment)) return false;
    if (!out) return true;

    char json[sizeof "{\"$time\":\"2026-01-02T03:04:05.123456+01:00\"}"];
    char *to = write_field(stpcpy(json, "{\"$time\":\""), moment.year / 100, "");
    to = write_field(to, moment.year % 100, "-");
    to = write_field(to, moment.month, "-");
    to = write_field(to, moment.day, "T");
    to = write_field(to, moment.hour, ":");
    to = write_field(to, moment.minute, ":");
    to = write_field(to, moment.second, moment.fraction.size ? "." : "");
    to = slice_copy(to, moment.fraction);
    *to++ = moment.offset_sign ? moment.offset_sign : 'Z';
    if (moment.offset_sign)
        to = write_field(write_field(to, moment.offset_hour, ":"), moment.offset_minute, "");
    to = stpcpy(to, "\"}");
    buffer_append(out, (struct slice){json, (size_t)(to - json)});
    return true;
}

bool cell_time_is_ambiguous(struct slice text)
{
    struct moment day_first = {0}, month_first = {0};
    return take_date(&(struct slice){text.data, text.size}, true, true, &day_first) &&
           take_date(&text, false, true, &month_first) && day_first.day != month_first.day;
}

static bool read_key(struct buffer *out, struct slice text)
{
    if (!slice_starts_with(text, SLICE("/")) || !text_contains(text, ':')) return false;
    if (!out) return true;
    buffer_append(out, SLICE("{\"$key\":"));
    json_write_string(out, text);
    buffer_append_byte(out, '}');
    return true;
}

static bool read_json(struct buffer *out, struct slice text)
{
    struct error unused;
    if (!rawjson_check(text, &unused)) return false;
    if (out) rawjson_append_compact(out, text);
    return true;
}

bool cell_read(struct buffer *out, struct slice text, enum reading reading, bool asked)
{
    switch (reading) {
    case READING_BOOL: return read_bool(out, text_trim(text), asked);
    case READING_TIME_DMY:
    case READING_TIME_MDY:
        return read_time(out, text_trim(text), reading == READING_TIME_DMY, asked);
    case READING_KEY: return read_key(out, text_trim(text));
    case READING_JSON: return read_json(out, text_trim(text));
    case READING_TEXT:
        if (out) json_write_string(out, text);
        return true;
    default: return read_number(out, text_trim(text), reading, asked);
    }
}

bool cell_is_number_or_time(struct slice text, bool asked)
{
    return cell_read(NULL, text, READING_NUMBER_POINT, asked) ||
           (asked && cell_read(NULL, text, READING_NUMBER_COMMA, true)) ||
           cell_read(NULL, text, READING_TIME_DMY, false) ||
           cell_read(NULL, text, READING_TIME_MDY, false);
}
