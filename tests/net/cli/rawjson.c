
#include "net/cli/rawjson.h"
#include "net/cli/text.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

SUITE(rawjson);

static const char sample[] =
    "{\"a\" : [1, -2.5e+3, true, false, null, {}, []], \"b\\n\":{\"c\":\"x \\\"\\u00e9\\\\\"}}";

Test(rawjson, no_proper_prefix_has_a_size)
{
    for (size_t cut = 0; cut < strlen(sample); cut++)
        cr_assert_eq(rawjson_size((struct slice){sample, cut}), 0);
    cr_assert_eq(rawjson_size((struct slice){sample, sizeof sample}), strlen(sample));
}

Test(rawjson, finds_the_end_of_whatever_the_parser_takes)
{
    static const char alphabet[] = "{}[]\",:\\ \n01-+.etu";
    struct rng rng = rng_for_test();
    unsigned valid_count = 0;
    for (unsigned round = 0; round < 50000; round++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof sample);
        for (unsigned i = 1 + rng_below(&rng, 2); i; i--)
            text[rng_below(&rng, sizeof sample - 1)] = alphabet[rng_below(&rng, strlen(alphabet))];

        struct error error;
        struct slice whole = text_trim(slice_from_string(text));
        size_t size = rawjson_size(whole);
        bool valid = rawjson_check(whole, &error);
        if (valid ? size != whole.size : size > whole.size) cr_assert_fail("%s: %zu", text, size);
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
