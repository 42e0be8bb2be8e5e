/* A value is a tag, which gives its type, and then:
 *
 *     number          see append_number
 *     time            microseconds since the year 0, in 8 big-endian bytes
 *     string, bytes   escaped, 00
 *     key             the key, 00
 *     geo             two numbers, tags included */
#include "core/entity/value.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "core/base/decimal.h"
#include "core/entity/escape.h"
#include "core/entity/json.h"
#include "core/entity/key.h"

enum {
    SIZE_HUGE = 9, /* In place of a size: a magnitude of 2^63 or more. */

    TAG_NULL = 0x10,
    TAG_FALSE = 0x20,
    TAG_TRUE = 0x21,
    TAG_ZERO = 0x40, /* Other numbers lie within SIZE_HUGE of it. */
    TAG_TIME = 0x50,
    TAG_STRING = 0x60,
    TAG_BYTES = 0x70,
    TAG_KEY = 0x80,
    TAG_GEO = 0x90,

    MICROSECONDS = 1000000,
};

static const int64_t year_0 = -62167219200, year_10000 = 253402300800; /* In Unix seconds. */

static const struct {
    const char *name;
    struct value_span span;
} types[VALUE_TYPES] = {
    [VALUE_NULL] = {"null", {TAG_NULL, TAG_NULL + 1}},
    [VALUE_BOOL] = {"bool", {TAG_FALSE, TAG_TRUE + 1}},
    [VALUE_INTEGER] = {"integer", {TAG_ZERO - SIZE_HUGE, TAG_ZERO + SIZE_HUGE + 1}},
    [VALUE_DOUBLE] = {"double", {TAG_ZERO - SIZE_HUGE, TAG_ZERO + SIZE_HUGE + 1}},
    [VALUE_TIME] = {"time", {TAG_TIME, TAG_TIME + 1}},
    [VALUE_STRING] = {"string", {TAG_STRING, TAG_STRING + 1}},
    [VALUE_BYTES] = {"bytes", {TAG_BYTES, TAG_BYTES + 1}},
    [VALUE_KEY] = {"key", {TAG_KEY, TAG_KEY + 1}},
    [VALUE_GEO] = {"geo", {TAG_GEO, TAG_GEO + 1}},
    [VALUE_OBJECT] = {"object", {0, 0}},
    [VALUE_ARRAY] = {"array", {0, 0}},
};

const char *value_type_name(enum value_type type)
{
    return types[type].name;
}

struct value_span value_span(enum value_type type)
{
    return types[type].span;
}

/* VALUE_INTEGER for any number, and VALUE_OBJECT for what is no tag. */
static enum value_type type_of(unsigned char tag)
{
    static const enum value_type by_high_half[16] = {[TAG_NULL >> 4] = VALUE_NULL,
                                                     [TAG_FALSE >> 4] = VALUE_BOOL,
                                                     [(TAG_ZERO - 1) >> 4] = VALUE_INTEGER,
                                                     [TAG_ZERO >> 4] = VALUE_INTEGER,
                                                     [TAG_TIME >> 4] = VALUE_TIME,
                                                     [TAG_STRING >> 4] = VALUE_STRING,
                                                     [TAG_BYTES >> 4] = VALUE_BYTES,
                                                     [TAG_KEY >> 4] = VALUE_KEY,
                                                     [TAG_GEO >> 4] = VALUE_GEO};
    enum value_type type = by_high_half[tag >> 4];
    return tag >= types[type].span.low && tag < types[type].span.high ? type : VALUE_OBJECT;
}

void value_invert(char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) bytes[i] = (char)~bytes[i];
}

static char *write_big_endian(char *to, uint64_t number, unsigned size)
{
    while (size--) *to++ = (char)(number >> (8 * size));
    return to;
}

static uint64_t read_big_endian(const char *from, unsigned size, bool inverted)
{
    uint64_t number = 0;
    for (unsigned i = 0; i < size; i++)
        number = number << 8 | (unsigned char)(inverted ? ~from[i] : from[i]);
    return number;
}

/* Numbers. */

/* Its magnitude is whole + rest. `rest` is a fraction, unless it is all of a huge magnitude. */
struct number {
    bool negative;
    uint64_t whole;
    double rest;
};

union double_bits {
    double number;
    uint64_t bits; /* Rise with a positive number. */
};

/* The tag is TAG_ZERO plus or minus a size. That many bytes hold twice the whole part, plus one if
 * a fraction follows as 8 bytes of double. A negative number inverts all that follows its tag. */
static void append_number(struct buffer *out, struct number number)
{
    char *tag = buffer_reserve(out, 1 + 2 * sizeof(uint64_t));
    if (!tag) return;
    char *to = tag + 1;
    unsigned size = SIZE_HUGE;
    if (number.rest < 1) {
        uint64_t head = 2 * number.whole + (number.rest > 0);
        size = head ? 8 - (unsigned)__builtin_clzll(head) / 8 : 0;
        to = write_big_endian(to, head, size);
    }
    if (number.rest > 0) to = write_big_endian(to, (union double_bits){number.rest}.bits, 8);
    *tag = (char)(number.negative ? TAG_ZERO - size : TAG_ZERO + size);
    if (number.negative) value_invert(tag + 1, (size_t)(to - tag - 1));
    buffer_end_at(out, to);
}

/* The size of the number that untrusted `bytes` start with, or 0. */
static size_t number_size(struct slice bytes, bool inverted)
{
    int tag = bytes.size ? (int)read_big_endian(bytes.data, 1, inverted) : 0;
    size_t size = (size_t)abs(tag - TAG_ZERO);
    if (size > SIZE_HUGE || bytes.size <= MIN(size, 8)) return 0;
    if (size == SIZE_HUGE) return 1 + 8;
    bool has_fraction =
        size && read_big_endian(bytes.data + size, 1, inverted != (tag < TAG_ZERO)) % 2;
    size += has_fraction ? 1 + 8 : 1;
    return size <= bytes.size ? size : 0;
}

/* Takes a whole one that is not inverted. */
static struct number read_number(struct slice bytes)
{
    int tag = (unsigned char)bytes.data[0];
    struct number number = {.negative = tag < TAG_ZERO};
    unsigned size = (unsigned)abs(tag - TAG_ZERO);
    bool huge = size == SIZE_HUGE;
    if (huge) size = 0;
    uint64_t head = read_big_endian(bytes.data + 1, size, number.negative);
    number.whole = head / 2;
    if (!huge && head % 2 == 0) return number;
    uint64_t bits = read_big_endian(bytes.data + 1 + size, 8, number.negative);
    number.rest = (union double_bits){.bits = bits}.number;
    return number;
}

void value_append_double(struct buffer *out, double number)
{
    double magnitude = fabs(number);
    uint64_t whole = magnitude < 0x1p63 ? (uint64_t)magnitude : 0;
    append_number(out, (struct number){number < 0, whole, magnitude - (double)whole});
}

void value_append_integer(struct buffer *out, int64_t integer)
{
    if (integer == INT64_MIN)
        value_append_double(out, -0x1p63);
    else
        append_number(out, (struct number){integer < 0, integer < 0 ? -integer : integer, 0});
}

int64_t value_integer(struct slice bytes)
{
    struct number number = read_number(bytes);
    if (number.rest >= 1) return INT64_MIN;
    return number.negative ? -(int64_t)number.whole : (int64_t)number.whole;
}

double value_double(struct slice bytes)
{
    struct number number = read_number(bytes);
    double magnitude = (double)number.whole + number.rest;
    return number.negative ? -magnitude : magnitude;
}

/* Times. */

/* Moves past a number of `size` digits, or returns -1. */
static int take_digits(struct slice *text, size_t size)
{
    uint64_t number;
    if (text->size < size || !decimal_parse(slice_head(*text, size), &number)) return -1;
    *text = slice_skip(*text, size);
    return (int)number;
}

static bool take_one_of(struct slice *text, const char *marks)
{
    if (!text->size || !text->data[0] || !strchr(marks, text->data[0])) return false;
    *text = slice_skip(*text, 1);
    return true;
}

/* The same as take_digits for two of them, after a mark and up to `most`. */
static int take_part(struct slice *text, const char *marks, int most)
{
    int part = take_one_of(text, marks) ? take_digits(text, 2) : -1;
    return part <= most ? part : -1;
}

static bool take_date(struct slice *text, int64_t *seconds)
{
    int year = take_digits(text, 4);
    int month = take_part(text, "-", 12);
    int day = take_part(text, "-", 31);
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    date.tm_hour = take_part(text, "Tt ", 23);
    date.tm_min = take_part(text, ":", 59);
    date.tm_sec = take_part(text, ":", 59);
    if ((year | date.tm_mon | (day - 1) | date.tm_hour | date.tm_min | date.tm_sec) < 0)
        return false;
    *seconds = timegm(&date);
    return date.tm_mday == day; /* timegm moves February 30 into March. */
}

/* In microseconds, or -1. */
static int take_fraction(struct slice *text)
{
    if (!take_one_of(text, ".")) return 0;
    int fraction = 0, unit = MICROSECONDS;
    for (int digit; unit > 1 && (digit = take_digits(text, 1)) >= 0;) {
        unit /= 10;
        fraction += digit * unit;
    }
    return unit < MICROSECONDS ? fraction : -1;
}

static bool take_offset(struct slice *text, int64_t *seconds)
{
    if (take_one_of(text, "Zz")) return true;
    bool behind = slice_starts_with(*text, SLICE("-"));
    int hours = take_part(text, "+-", 23);
    int minutes = take_part(text, ":", 59);
    *seconds += (behind ? 60 : -60) * (60 * hours + minutes);
    return hours >= 0 && minutes >= 0;
}

bool value_append_time(struct buffer *out, struct slice text)
{
    int64_t seconds;
    if (!take_date(&text, &seconds)) return false;
    int fraction = take_fraction(&text);
    if (fraction < 0 || !take_offset(&text, &seconds) || text.size) return false;
    if (seconds < year_0 || seconds >= year_10000) return false;

    char bytes[1 + 8] = {TAG_TIME};
    write_big_endian(bytes + 1, (uint64_t)((seconds - year_0) * MICROSECONDS + fraction), 8);
    buffer_append(out, (struct slice){bytes, sizeof bytes});
    return true;
}

static void write_time(struct buffer *out, struct slice bytes)
{
    uint64_t microseconds = read_big_endian(bytes.data + 1, 8, false);
    time_t seconds = (time_t)(microseconds / MICROSECONDS) + year_0;
    int fraction = (int)(microseconds % MICROSECONDS);
    bool fine = fraction % 1000;
    struct tm date = {0};
    gmtime_r(&seconds, &date);
    buffer_printf(out, "{\"$time\":\"%04d-%02d-%02dT%02d:%02d:%02d.%0*dZ\"}", date.tm_year + 1900,
                  date.tm_mon + 1, date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec,
                  fine ? 6 : 3, fine ? fraction : fraction / 1000);
}

/* The other types. */

void value_append_null(struct buffer *out)
{
    buffer_append_byte(out, TAG_NULL);
}

void value_append_bool(struct buffer *out, bool truth)
{
    buffer_append_byte(out, truth ? TAG_TRUE : TAG_FALSE);
}

static void append_escaped(struct buffer *out, unsigned char tag, struct slice plain)
{
    buffer_append_byte(out, tag);
    escape_append(out, plain);
    buffer_append_byte(out, 0);
}

void value_append_string(struct buffer *out, struct slice string)
{
    append_escaped(out, TAG_STRING, string);
}

static void append_bytes(struct buffer *out, struct slice bytes)
{
    append_escaped(out, TAG_BYTES, bytes);
}

/* Copies unpadded base64 in the standard alphabet, and fills its last group with zero bits. */
static bool standardize_base64(unsigned char *to, struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        char c = (char)(text.data[i] == '-' ? '+' : text.data[i] == '_' ? '/' : text.data[i]);
        bool letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
        if (!letter && (c < '/' || c > '9') && c != '+') return false;
        to[i] = (unsigned char)c;
    }
    memset(to + text.size, 'A', -text.size % 4);
    return text.size % 4 != 1;
}

bool value_append_base64(struct buffer *out, struct slice text)
{
    if (text.size && text.size % 4 == 0 && text.data[text.size - 1] == '=')
        text.size -= text.data[text.size - 2] == '=' ? 2 : 1;
    size_t padded = text.size + -text.size % 4;
    struct buffer scratch = {0};
    unsigned char *standard = (unsigned char *)buffer_reserve(&scratch, 2 * padded);
    bool valid = !standard || standardize_base64(standard, text);
    if (standard && valid) {
        EVP_DecodeBlock(standard + padded, standard, (int)padded);
        append_bytes(out, (struct slice){scratch.data + padded, text.size * 3 / 4});
    }
    out->failed |= scratch.failed;
    buffer_free(&scratch);
    return valid;
}

static void write_base64(struct buffer *out, struct slice bytes)
{
    buffer_append(out, SLICE("{\"$bytes\":\""));
    char *to = buffer_reserve(out, (bytes.size + 2) / 3 * 4 + 1);
    if (to)
        out->size += (size_t)EVP_EncodeBlock((unsigned char *)to, (const unsigned char *)bytes.data,
                                             (int)bytes.size);
    buffer_append(out, SLICE("\"}"));
}

void value_append_key(struct buffer *out, struct slice key)
{
    buffer_append_byte(out, TAG_KEY);
    buffer_append(out, key);
    buffer_append_byte(out, 0);
}

/* What lies between the tag and the final 00. */
static struct slice body_of(struct slice bytes)
{
    return (struct slice){bytes.data + 1, bytes.size - 2};
}

struct slice value_key(struct slice bytes)
{
    return body_of(bytes);
}

void value_append_geo(struct buffer *out, double latitude, double longitude)
{
    buffer_append_byte(out, TAG_GEO);
    value_append_double(out, latitude);
    value_append_double(out, longitude);
}

/* Any value. */

/* The size of a tag and the two numbers after it, or 0. */
static size_t geo_size(struct slice bytes, bool inverted)
{
    size_t first = number_size(slice_skip(bytes, 1), inverted);
    size_t second = first ? number_size(slice_skip(bytes, 1 + first), inverted) : 0;
    return second ? 1 + first + second : 0;
}

static size_t size_with_tag(size_t size)
{
    return size ? 1 + size : 0;
}

size_t value_size(struct slice bytes, bool inverted)
{
    if (!bytes.size) return 0;
    switch (type_of((unsigned char)read_big_endian(bytes.data, 1, inverted))) {
    case VALUE_NULL:
    case VALUE_BOOL: return 1;
    case VALUE_INTEGER: return number_size(bytes, inverted);
    case VALUE_TIME: return bytes.size > 8 ? 1 + 8 : 0;
    case VALUE_STRING:
    case VALUE_BYTES: {
        const char *end = memchr(bytes.data, inverted ? 0xff : 0, bytes.size);
        return end ? (size_t)(end - bytes.data) + 1 : 0;
    }
    case VALUE_KEY: return size_with_tag(key_terminated_size(slice_skip(bytes, 1), inverted));
    case VALUE_GEO: return geo_size(bytes, inverted);
    default: return 0;
    }
}

struct value value_from_bytes(struct slice bytes, bool written_as_double)
{
    struct value value = {bytes, type_of((unsigned char)bytes.data[0])};
    if (value.type != VALUE_INTEGER) return value;
    struct number number = read_number(bytes);
    bool fits = number.rest == 0 || (number.negative && number.rest == 0x1p63);
    if (written_as_double || !fits) value.type = VALUE_DOUBLE;
    return value;
}

static void write_unescaped(struct buffer *out, struct slice escaped,
                            void (*write)(struct buffer *, struct slice))
{
    if (!memchr(escaped.data, ESCAPE, escaped.size)) {
        write(out, escaped);
        return;
    }
    struct buffer plain = {0};
    escape_undo(&plain, escaped);
    write(out, buffer_slice(&plain));
    out->failed |= plain.failed;
    buffer_free(&plain);
}

static void write_integer(struct buffer *out, struct slice bytes)
{
    char *to = buffer_reserve(out, DECIMAL_SIZE_MAX);
    if (to) buffer_end_at(out, decimal_write_signed(to, value_integer(bytes)));
}

static void write_key(struct buffer *out, struct slice bytes)
{
    buffer_append(out, SLICE("{\"$key\":"));
    key_write_json(out, value_key(bytes));
    buffer_append_byte(out, '}');
}

static void write_geo(struct buffer *out, struct slice bytes)
{
    struct slice numbers = slice_skip(bytes, 1);
    buffer_append(out, SLICE("{\"$geo\":["));
    json_write_double(out, value_double(numbers));
    buffer_append_byte(out, ',');
    json_write_double(out, value_double(slice_skip(numbers, value_size(numbers, false))));
    buffer_append(out, SLICE("]}"));
}

void value_write_json(struct buffer *out, struct value value)
{
    switch (value.type) {
    case VALUE_BOOL:
        buffer_append(out, value.bytes.data[0] == TAG_TRUE ? SLICE("true") : SLICE("false"));
        break;
    case VALUE_INTEGER: write_integer(out, value.bytes); break;
    case VALUE_DOUBLE: json_write_double(out, value_double(value.bytes)); break;
    case VALUE_TIME: write_time(out, value.bytes); break;
    case VALUE_STRING: write_unescaped(out, body_of(value.bytes), json_write_string); break;
    case VALUE_BYTES: write_unescaped(out, body_of(value.bytes), write_base64); break;
    case VALUE_KEY: write_key(out, value.bytes); break;
    case VALUE_GEO: write_geo(out, value.bytes); break;
    default: buffer_append(out, SLICE("null"));
    }
}
