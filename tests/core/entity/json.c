
#include "tests/support/json_model.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

SUITE(json);

static const char *const samples[] = {
    "{\"name\":\"Ann\", \"age\" : 19,\n\t\"tags\":[\"a\",true,false,null,{},[]],\"\":{\"b\":-0}}\r",
    "[0,-1,10.5,-0.25e+3,1E-400,1e308,9223372036854775807,-9223372036854775808]",
    "\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u0000\\u00e9\\ud7ff\\uE000\\ud83d\\ude00\\uDBFF\\uDFFF\"",
    "{\"\xc3\xa9\":\"\xe2\x82\xac\\n\xf0\x9f\x98\x80\x7f\",\"\\u00e8\":1,\"\\u0001\":2}",
    ("{\"m\":1,\"l\":1,\"k\":1,\"j\":1,\"i\":1,\"h\":1,\"g\":1,\"f\":1,\"e\":1,\"d\":1,\"c\":1,"
     "\"b\":1,\"ab\":1,\"a\":{\"b\":1,\"a\":2,\"c\":3}}"),
};

static void damage(struct buffer *text, struct rng *rng)
{
    static const char marks[] = "{}[]\",:\\ \n019abcdeEu.+-";
    size_t at = rng_below(rng, text->size);
    char byte = marks[rng_below(rng, sizeof marks)];
    if (rng_one_in(rng, 4)) byte = (char)rng_next(rng);
    switch (rng_below(rng, 8)) {
    case 0: text->size = at + 1; break;
    case 1:
        if (text->size > 1) memmove(text->data + at, text->data + at + 1, --text->size - at);
        break;
    case 2:
        buffer_append_byte(text, 0);
        memmove(text->data + at + 1, text->data + at, text->size - at - 1);
        text->data[at] = byte;
        break;
    default: text->data[at] = byte;
    }
}

Test(json, reads_what_jansson_reads_and_nothing_else)
{
    struct rng rng = rng_for_test();
    struct buffer text = {0};
    for (unsigned round = 0; round < 200000; round++) {
        buffer_clear(&text);
        buffer_append(&text, slice_from_string(samples[round % COUNT_OF(samples)]));
        for (unsigned faults = rng_below(&rng, 3); faults; faults--) damage(&text, &rng);
        if (!model_agrees_on(buffer_slice(&text)))
            cr_assert_fail("%.*s", SLICE_PRINTF(buffer_slice(&text)));
    }
    buffer_free(&text);
}

Test(json, keeps_the_text_of_each_value_and_says_where_a_fault_is)
{
    struct json_tree tree = {0};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        cr_assert_eq(json_tree_parse(&tree, slice_from_string(samples[i]), &error), STATUS_OK);
    cr_assert_eq(json_tree_parse(&tree, SLICE("{\"a\": { \"b\" : 1.50 } }"), &error), STATUS_OK);
    cr_assert(slice_equal(json_member(&tree.root, SLICE("a"))->text, SLICE("{ \"b\" : 1.50 }")));
    cr_assert_eq(json_tree_parse(&tree, SLICE("{\"a\":1 \"b\":2}"), &error), STATUS_REFUSED);
    cr_assert_str_eq(error.message, "expected ',' or '}' at byte 7, found \"b\":2}");
    json_tree_free(&tree);
}
