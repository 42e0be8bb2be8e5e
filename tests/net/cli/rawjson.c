#include <criterion/criterion.h>
#include <jansson.h>

#include "net/cli/rawjson.h"
#include "net/cli/text.h"
#include "tests/support/rng.h"

TestSuite(rawjson, .timeout = 60);

static const char sample[] =
    "{\"a\" : [1, -2.5e+3, true, false, null, {}, []], \"b\\n\":{\"c\":\"x \\\"\\u00e9\\\\\"}}";

Test(rawjson, every_proper_prefix_asks_for_more)
{
    size_t size;
    for (size_t cut = 0; cut < strlen(sample); cut++) {
        cr_assert_not_null(rawjson_measure((struct slice){sample, cut}, &size));
        cr_assert_eq(size, cut);
    }
    cr_assert_null(rawjson_measure(slice_from_string(sample), &size));
    cr_assert_eq(size, strlen(sample));
}

Test(rawjson, agrees_with_jansson_on_mutated_text)
{
    static const char alphabet[] = "{}[]\",:\\ \n01-+.etu";
    struct rng rng = rng_for_test();
    unsigned valid_count = 0;
    for (unsigned round = 0; round < 50000; round++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof sample);
        for (unsigned i = 1 + rng_below(&rng, 2); i; i--)
            text[rng_below(&rng, sizeof sample - 1)] = alphabet[rng_below(&rng, strlen(alphabet))];

        json_error_t error;
        json_t *tree = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
        bool wanted = tree || json_error_code(&error) == json_error_numeric_overflow;
        json_decref(tree);
        size_t size;
        struct slice whole = text_trim(slice_from_string(text));
        bool valid = !rawjson_measure(whole, &size) && size == whole.size;
        if (valid != wanted && json_error_code(&error) != json_error_numeric_overflow)
            cr_assert_fail("%s: valid is %d", text, valid);
        valid_count += valid;
    }
    cr_assert_gt(valid_count, 1000);
}

Test(rawjson, finds_members_and_keeps_their_spelling)
{
    struct slice object = slice_from_string(sample);
    struct buffer text = {0};
    rawjson_append_text(&text, rawjson_member(object, "a"));
    rawjson_append_text(&text, rawjson_member(rawjson_member(object, "b\n"), "c"));
    rawjson_append_text(&text, rawjson_member(object, "c"));
    cr_assert(slice_equal(buffer_slice(&text), SLICE("[1,-2.5e+3,true,false,null,{},[]]x \"é\\")));
    buffer_free(&text);
}
