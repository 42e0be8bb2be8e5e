
#include "net/cli/cell.h"
#include "net/cli/rawjson.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

SUITE(cell);

#define TIME(text) "{\"$time\":\"" text "\"}"

Test(cell, readings)
{
    static const struct {
        enum reading reading;
        const char *text, *json; /* NULL: it cannot be read so. */
    } cases[] = {
        {READING_INTEGER_POINT, "-9223372036854775808", "-9223372036854775808"},
        {READING_INTEGER_POINT, "9223372036854775808", NULL},
        {READING_INTEGER_POINT, "1,234,567", "1234567"},
        {READING_INTEGER_POINT, "12,34", NULL},
        {READING_INTEGER_POINT, "0,123", NULL},
        {READING_INTEGER_POINT, "02134", NULL},
        {READING_INTEGER_POINT, "-", NULL},
        {READING_NUMBER_POINT, "5", "5.0"},
        {READING_NUMBER_POINT, "-.5E-3", "-0.5e-3"},
        {READING_NUMBER_POINT, "1e999", NULL},
        {READING_NUMBER_POINT, "e5", NULL},
        {READING_NUMBER_POINT, "NaN", NULL},
        {READING_NUMBER_COMMA, "1.234,50", "1234.50"},
        {READING_NUMBER_COMMA, "1.5", NULL},
        {READING_NUMBER_COMMA, "\u22121\u00a0234,5", "-1234.5"},
        {READING_NUMBER_POINT, "(5)", NULL},
        {READING_TIME_DMY, "5-jan-23", TIME("2023-01-05T00:00:00Z")},
        {READING_TIME_DMY, "March 5, 2023 9:00", TIME("2023-03-05T09:00:00Z")},
        {READING_TIME_DMY, "5 Marches 2023", NULL},
        {READING_TIME_DMY, "2023-01-05 1:02:03.1234560", TIME("2023-01-05T01:02:03.123456Z")},
        {READING_TIME_DMY, "2023-01-05 1:02:03.1234567", NULL},
        {READING_BOOL, "True", "true"},
        {READING_BOOL, "no", NULL},
        {READING_TIME_DMY, "29.2.2024", TIME("2024-02-29T00:00:00Z")},
        {READING_TIME_DMY, "29.2.1900", NULL},
        {READING_TIME_DMY, "1.2.10", NULL},
        {READING_TIME_DMY, "2024-00-01", NULL},
        {READING_TIME_MDY, "12/31/99 12:30 am", TIME("1999-12-31T00:30:00Z")},
        {READING_TIME_MDY, "31/12/1999", NULL},
        {READING_TIME_MDY, "2026/1/2T03:04:05.678-08", TIME("2026-01-02T03:04:05.678-08:00")},
        {READING_TIME_MDY, "2026-01-02 24:00", NULL},
        {READING_TIME_MDY, "2026-01-02 03:04 CET", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer out = {0};
        bool read = cell_read(&out, slice_from_string(cases[i].text), cases[i].reading, false);
        cr_assert_eq(read, cases[i].json != NULL, "%s", cases[i].text);
        cr_assert(slice_equal(buffer_slice(&out), slice_from_string(read ? cases[i].json : "")),
                  "%s gave %.*s", cases[i].text, SLICE_PRINTF(out));
        buffer_free(&out);
    }
}

Test(cell, whatever_is_read_is_json)
{
    static const char *const pieces[] = {"0", "1", "12", "123", "2024", ",", ".",  "-",        "+",
                                         "/", ":", " ",  "e",   "T",    "Z", "\"", "1/2/2024 "};
    struct rng rng = rng_for_test();
    struct buffer text = {0}, json = {0};
    unsigned read_count = 0;
    for (unsigned round = 0; round < 200000; round++) {
        text.size = json.size = 0;
        for (unsigned i = 1 + rng_below(&rng, 6); i; i--)
            buffer_append(&text, slice_from_string(pieces[rng_below(&rng, COUNT_OF(pieces))]));
        enum reading reading = rng_below(&rng, READING_TEXT);
        if (!cell_read(&json, buffer_slice(&text), reading, rng_one_in(&rng, 2))) continue;
        struct error error;
        if (!rawjson_check(buffer_slice(&json), &error))
            cr_assert_fail("%.*s gave %.*s", SLICE_PRINTF(text), SLICE_PRINTF(json));
        read_count++;
    }
    cr_assert_gt(read_count, 1000);
    buffer_free(&text);
    buffer_free(&json);
}
