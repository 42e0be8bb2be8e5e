#include <float.h>
#include <math.h>

#include "core/entity/index.h"
#include "core/entity/json.h"
#include "core/entity/key.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

SUITE(encoding);

static int sign(int order)
{
    return (order > 0) - (order < 0);
}

static struct buffer key_from(const char *text)
{
    struct buffer key = {0};
    struct error error;
    cr_assert_eq(key_parse_relative(&key, slice_from_string(text), &error), STATUS_OK, "%s", text);
    return key;
}

/* Canonical, and in ascending order. */
static const char *const keys[] = {
    "/%00:1",
    "/%01:1",
    "/%23:1",
    "/A:1",
    "/A:1/A:1",
    "/A:1/M:1",
    "/A:1/Z:1",
    "/A:255",
    "/A:256",
    "/AA:1",
    "/M:1",
    "/M:1/A:a",
    "/M:1/M:2",
    "/M:1/M:a",
    "/M:1/Z:1",
    "/M:65536",
    "/M:9223372036854775807",
    "/M:%00",
    "/M:%20%25%27%2F",
    "/M:0",
    "/M:'1'",
    "/M:a",
    "/M:a/M:1",
    "/M:a%00",
    "/M:猫",
    "/MM:1",
    "/Z:1/M:1",
};

Test(encoding, keys_keep_their_text_and_order_in_both_forms)
{
    struct buffer previous = {0}, previous_short = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct buffer key = key_from(keys[i]), short_key = {0}, expanded = {0};
        struct error error;
        cr_assert_eq(key_check(buffer_slice(&key), &error), STATUS_OK);
        cr_assert_str_eq(key_quote(buffer_slice(&key)).text, keys[i]);
        key_shorten(&short_key, SLICE("M"), buffer_slice(&key));
        cr_assert_eq(key_short_size(buffer_slice(&short_key)), short_key.size);
        key_expand(&expanded, SLICE("M"), buffer_slice(&short_key));
        cr_assert(slice_equal(buffer_slice(&expanded), buffer_slice(&key)), "%s", keys[i]);
        cr_assert_lt(slice_compare(buffer_slice(&previous), buffer_slice(&key)), 0, "%s", keys[i]);
        cr_assert_lt(slice_compare(buffer_slice(&previous_short), buffer_slice(&short_key)), 0);
        buffer_free(&expanded);
        buffer_free(&previous);
        buffer_free(&previous_short);
        previous = key;
        previous_short = short_key;
    }
    buffer_free(&previous);
    buffer_free(&previous_short);
}

/* As they are written back, and in ascending order. */
static const char *const values[] = {
    "null",
    "false",
    "true",
    "-1e+300",
    "-9223372036854775808",
    "-9223372036854775807",
    "-1.5",
    "-1",
    "-0.25",
    "0",
    "0.1",
    "1.0",
    "127",
    "128",
    "9007199254740992.0",
    "9007199254740993",
    "9223372036854775807",
    "9.223372036854776e+18",
    "{\"$time\":\"0001-01-01T00:00:00.000Z\"}",
    "{\"$time\":\"1969-12-31T23:59:59.999999Z\"}",
    "{\"$time\":\"2024-02-29T03:04:05.678Z\"}",
    "\"\"",
    "\"\\u0000\"",
    "\"\\u0000\\u0001\"",
    "\"\\u0001\"",
    "\"\\\"\\\\\"",
    "\"a\"",
    "\"é\"",
    "{\"$bytes\":\"\"}",
    "{\"$bytes\":\"AA==\"}",
    "{\"$bytes\":\"aGk=\"}",
    "{\"$bytes\":\"////\"}",
    "{\"$key\":\"/A:256\"}",
    "{\"$key\":\"/A:256/B:\\\"\"}",
    "{\"$key\":\"/A:a\"}",
    "{\"$geo\":[-1.5,180.0]}",
    "{\"$geo\":[0.0,-3.0]}",
    "{\"$geo\":[0.0,2.5]}",
};

static struct fields *fields_from(const char *value)
{
    struct buffer json = {0};
    buffer_printf(&json, "{\"v\":%s}", value);
    struct fields *fields;
    struct error error;
    struct fields_parser parser = {0};
    cr_assert_eq(fields_parse(&parser, buffer_slice(&json), &fields, &error), STATUS_OK, "%s",
                 value);
    fields_parser_free(&parser);
    buffer_free(&json);
    return fields;
}

static void assert_ends_itself(struct slice bytes)
{
    char copy[64] = {0};
    slice_copy(copy, bytes);
    for (int inverted = 0; inverted < 2; inverted++) {
        cr_assert_eq(value_size((struct slice){copy, sizeof copy}, inverted), bytes.size);
        size_t found = 0;
        for (size_t size = 0; size < bytes.size; size++)
            found += value_size((struct slice){copy, size}, inverted);
        cr_assert_eq(found, 0);
        value_invert(copy, bytes.size);
    }
}

Test(encoding, values_keep_their_json_and_order)
{
    struct fields *previous = NULL;
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        struct fields *fields = fields_from(values[i]);
        struct value value = fields->items[0].values[0];
        struct buffer json = {0};
        value_write_json(&json, value_from_bytes(value.bytes, value.type == VALUE_DOUBLE));
        cr_assert(slice_equal(buffer_slice(&json), slice_from_string(values[i])), "%s is %.*s",
                  values[i], SLICE_PRINTF(buffer_slice(&json)));
        assert_ends_itself(value.bytes);
        if (previous)
            cr_assert_lt(slice_compare(previous->items[0].values[0].bytes, value.bytes), 0, "%s",
                         values[i]);
        buffer_free(&json);
        fields_free(previous);
        previous = fields;
    }
    fields_free(previous);
}

Test(encoding, spellings_of_one_value_count_once)
{
    static const char *const arrays[] = {
        "[1.0, 1, 1e0]",
        "[0, -0.0]",
        "[{\"$bytes\":\"+/8=\"}, {\"$bytes\":\"-_8\"}]",
        "[{\"$time\":\"2026-01-01T00:30:00.5+01:00\"}, {\"$time\":\"2025-12-31t23:30:00.500z\"}]",
    };
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        struct fields *fields = fields_from(arrays[i]);
        cr_assert_eq(fields->items[0].count, 1, "%s", arrays[i]);
        cr_assert_neq(fields->items[0].values[0].type, VALUE_DOUBLE);
        fields_free(fields);
    }
}

/* A long double holds any int64_t or double exactly. */
static long double append_random_number(struct buffer *out, struct rng *rng, int64_t near)
{
    int64_t integer = (int64_t)((uint64_t)near + rng_below(rng, 3));
    if (rng_one_in(rng, 2)) {
        value_append_integer(out, integer);
        return value_integer(buffer_slice(out)) == integer ? (long double)integer : NAN;
    }
    double number = ldexp((double)integer, rng_one_in(rng, 2) ? 0 : (int)rng_below(rng, 80) - 70);
    value_append_double(out, number);
    return value_double(buffer_slice(out)) == number ? number : NAN;
}

Test(encoding, integers_and_doubles_have_one_exact_order)
{
    if (LDBL_MANT_DIG < 64) cr_skip_test("long double is too short to be the model");
    struct rng rng = rng_for_test();
    struct buffer a = {0}, b = {0};
    for (unsigned step = 0; step < 200000; step++) {
        int64_t near = (int64_t)rng_next(&rng) >> rng_below(&rng, 64);
        a.size = b.size = 0;
        long double x = append_random_number(&a, &rng, near);
        long double y = append_random_number(&b, &rng, near);
        if (isnan(x + y) ||
            sign(slice_compare(buffer_slice(&a), buffer_slice(&b))) != (x > y) - (x < y))
            cr_assert_fail("step %u: %La and %La", step, x, y);
    }
    buffer_free(&a);
    buffer_free(&b);
}

struct described_rows {
    const struct index_shape *shape;
    struct buffer text;
};

static bool describe_row(void *context, struct slice row)
{
    struct described_rows *rows = context;
    struct row_parts parts;
    cr_assert(index_split_row(rows->shape, row, &parts));
    buffer_printf(&rows->text, "%s ", key_quote(value_key(parts.ancestor)).text);
    char bytes[32];
    slice_copy(bytes, parts.values[0]);
    value_invert(bytes, parts.values[0].size);
    value_write_json(&rows->text, value_from_bytes((struct slice){bytes, parts.values[0].size},
                                                   parts.doubles & 1));
    buffer_append_byte(&rows->text, ';');
    return true;
}

Test(encoding, rows_come_in_order_for_each_ancestor_and_embedded_value)
{
    struct index_column column = {SLICE("v.w"), .descending = true};
    struct index_shape shape = {SLICE("B"), true, 1, &column};
    struct fields *fields = fields_from("[{\"w\":1}, {\"w\":[2.0, 1]}, {}]");
    struct buffer key = key_from("/A:1/B:2"), scratch = {0};
    struct described_rows rows = {.shape = &shape};
    cr_assert(index_each_row(&shape, buffer_slice(&key), fields, &scratch, describe_row, &rows));
    cr_assert(
        slice_equal(buffer_slice(&rows.text), SLICE("/A:1 2.0;/A:1 1;/A:1/B:2 2.0;/A:1/B:2 1;")));
    cr_assert_eq(index_load(&shape, buffer_slice(&key), fields).rows, 4);
    buffer_free(&rows.text);
    buffer_free(&scratch);
    buffer_free(&key);
    fields_free(fields);
}
