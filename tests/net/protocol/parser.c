/* However the input is cut, the replies are the same and what waits is bounded. */

#include "tests/net/protocol/rig.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

SUITE(parser);

static const struct {
    const char *request, *reply;
} script[] = {
    {"set a 5 0 3\r\nabc\r\n", "STORED\r\n"},
    {"  set   b 0 0 4  noreply \n\r\n\r\n\r\n", ""},
    {"get a  missing b a \r\n",
     "VALUE a 5 3\r\nabc\r\nVALUE b 0 4\r\n\r\n\r\n\r\nVALUE a 5 3\r\nabc\r\nEND\r\n"},
    {"gat 100 missing a\n", "VALUE a 5 3\r\nabc\r\nEND\r\n"},
    {"\r\n\nget\r\nGET a\r\n", "ERROR\r\nERROR\r\nERROR\r\nERROR\r\n"},
    {"set a x 0 7\r\nget a\r\n\r\n", "CLIENT_ERROR bad command line format\r\n"},
    {"set a 0 0 1\r\nabc\r\n", "CLIENT_ERROR bad data chunk\r\nERROR\r\n"},
    {"ms YSBi 1 b k Ox T50\r\n7\r\n", "HD kYSBi b Ox\r\n"},
    {"ma YSBi b v t\r\n", "VA 1 t50\r\n8\r\n"},
    {"ms a 4 !\r\nmn\r\n\r\n", "CLIENT_ERROR invalid flag\r\n"},
    {"mg missing v q\r\nmg a t v f\r\nmn\r\n", "VA 3 t100 f5\r\nabc\r\nMN\r\n"},
    {"get a @@! a\r\n",
     "VALUE a 5 3\r\nabc\r\nCLIENT_ERROR bad_key: in @@!, a slash must follow the "
     "namespace, as in @@acme/Person:13 or @@/Person:13\r\n"},
    {"delete a 0\r\nquit\r\nget b\r\n", "DELETED\r\n"},
};

static void expect_replies(struct slice stream, struct slice replies, size_t first, size_t later)
{
    struct rig rig;
    rig_open(&rig, NULL);
    for (size_t size = first; stream.size; size = later) {
        struct slice piece = slice_head(stream, size);
        rig_feed(&rig, piece);
        stream = slice_skip(stream, piece.size);
    }
    cr_assert(slice_equal(buffer_slice(&rig.replies), replies), "cut at %zu, then every %zu:\n%.*s",
              first, later, SLICE_PRINTF(slice_head(buffer_slice(&rig.replies), 2000)));
    rig_close(&rig);
}

Test(parser, a_script_may_be_cut_at_any_byte)
{
    struct buffer stream = {0}, replies = {0};
    for (size_t i = 0; i < COUNT_OF(script); i++) {
        buffer_append(&stream, slice_from_string(script[i].request));
        buffer_append(&replies, slice_from_string(script[i].reply));
    }
    for (size_t cut = 1; cut <= stream.size; cut++)
        expect_replies(buffer_slice(&stream), buffer_slice(&replies), cut, SIZE_MAX);
    for (size_t size = 1; size < 9; size++)
        expect_replies(buffer_slice(&stream), buffer_slice(&replies), size, size);
    buffer_free(&stream);
    buffer_free(&replies);
}

static void append_repeated(struct buffer *buffer, const char *text, size_t times)
{
    while (times--) buffer_append(buffer, slice_from_string(text));
}

static void append_jumbled_line(struct buffer *stream, struct rng *rng)
{
    static const char *const commands[] = {"get",  "gat",    "set",   "cas", "append",
                                           "incr", "delete", "touch", "mg",  "ms",
                                           "md",   "ma",     "mn",    "gql", ""};
    static const char *const words[] = {
        "a",  "b", "0", "1",  "2", "-1", "noreply", "v",     "k",      "q",    "YQ==",     "N0",
        "T9", "t", "I", "MA", "",  "\r", "/",       "@@/#c", "@@/K:1", "@@/?", "@@no/K:1", "{}"};
    append_repeated(stream, commands[rng_below(rng, COUNT_OF(commands))], 1);
    for (unsigned count = rng_below(rng, 6); count--;)
        buffer_printf(stream, " %s", words[rng_below(rng, COUNT_OF(words))]);
    if (rng_one_in(rng, 50)) append_repeated(stream, "k", 300);
    append_repeated(stream, rng_one_in(rng, 8) ? "\n" : "\r\n", 1);
    if (rng_one_in(rng, 3)) append_repeated(stream, rng_one_in(rng, 2) ? "7\r\n" : "{}\r\n", 1);
}

Test(parser, jumbled_requests_get_the_same_replies_whole_or_in_pieces)
{
    struct rng rng = rng_for_test();
    struct buffer stream = {0};
    for (int i = 0; i < 5000; i++) append_jumbled_line(&stream, &rng);
    struct rig whole;
    rig_open(&whole, NULL);
    rig_feed(&whole, buffer_slice(&stream));
    cr_assert_eq(whole.state, SESSION_WANTS_INPUT);

    /* A counter's first change in a turn takes another path, so cut coarsely too. */
    for (size_t size = 1; size < 5000; size = size * 3 + rng_below(&rng, 3))
        expect_replies(buffer_slice(&stream), buffer_slice(&whole.replies), size, size);
    rig_close(&whole);
    buffer_free(&stream);
}

static void feed_in_pieces(struct rig *rig, struct slice stream, size_t size)
{
    for (; stream.size; stream = slice_skip(stream, slice_head(stream, size).size))
        rig_feed(rig, slice_head(stream, size));
}

Test(parser, a_get_line_has_no_limit_but_costs_bounded_memory)
{
    enum { ROUNDS = 40000 };
    struct buffer stream = {0}, replies = {0};
    append_repeated(&stream, "gat 7", 1);
    for (int i = 0; i < ROUNDS; i++) buffer_printf(&stream, " %0200d  hit", i);
    append_repeated(&stream, " \r\nmg hit t\r\n", 1);
    append_repeated(&replies, "VALUE hit 0 1\r\nx\r\n", ROUNDS);
    append_repeated(&replies, "END\r\nHD t7\r\n", 1);

    struct rig rig;
    rig_open(&rig, NULL);
    rig_say(&rig, "set hit 0 0 1\r\nx\r\n");
    buffer_clear(&rig.replies);
    feed_in_pieces(&rig, slice_head(buffer_slice(&stream), 1 << 20), 1021);
    cr_assert_eq(rig.replies.size, 0, "a client that is still writing may not be reading");
    size_t tail = stream.size - 30;
    feed_in_pieces(&rig, slice_skip(slice_head(buffer_slice(&stream), tail), 1 << 20), 1021);
    feed_in_pieces(&rig, slice_skip(buffer_slice(&stream), tail), 1);
    cr_assert(slice_equal(buffer_slice(&rig.replies), buffer_slice(&replies)));
    cr_assert_lt(rig.input_size_max, stream.size / 3);
    rig_close(&rig);
    buffer_free(&stream);
    buffer_free(&replies);
}

Test(parser, oversized_requests_are_skipped_as_they_arrive)
{
    enum { SIZE = 8 << 20 };
    static const struct {
        const char *head, *reply;
    } cases[] = {
        {"set k 0 0 8388608\r\n", "SERVER_ERROR object too large for cache\r\n"},
        {"ms @@/K:1 8388608\r\n", "CLIENT_ERROR too_large: "},
        {"gql / ", "CLIENT_ERROR too_large: "},
        {"get ", "CLIENT_ERROR bad command line format\r\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer stream = {0};
        append_repeated(&stream, cases[i].head, 1);
        append_repeated(&stream, "0123456789abcdef", SIZE / 16);
        append_repeated(&stream, "\r\n", 1);
        struct rig rig;
        rig_open(&rig, NULL);
        feed_in_pieces(&rig, buffer_slice(&stream), 4099);
        struct slice replies = buffer_slice(&rig.replies);
        cr_assert(slice_starts_with(replies, slice_from_string(cases[i].reply)), "%s",
                  cases[i].head);
        cr_assert_eq(memchr(replies.data, '\n', replies.size), replies.data + replies.size - 1);
        cr_assert_lt(rig.input_size_max, SIZE / 3);
        cr_assert_str_eq(rig_say(&rig, "mn\r\n"), "MN\r\n");
        rig_close(&rig);
        buffer_free(&stream);
    }
}

Test(parser, other_endless_lines_close_the_connection)
{
    static const char *const heads[] = {"", "stats ", "set ", "mg @@/"};
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        struct rig rig;
        rig_open(&rig, NULL);
        rig_feed(&rig, slice_from_string(heads[i]));
        for (int n = 0; n < 2000; n++) rig_feed(&rig, SLICE("0123456789"));
        cr_assert_eq(rig.state, SESSION_CLOSING);
        cr_assert(slice_equal(buffer_slice(&rig.replies), SLICE("CLIENT_ERROR line too long\r\n")));
        rig_close(&rig);
    }
}

Test(parser, says_how_large_an_incomplete_store_is)
{
    struct rig rig;
    rig_open(&rig, NULL);
    rig_say(&rig, "mn\r\nset k 0 0 10");
    cr_assert_eq(session_input_wanted(rig.session), 0);
    rig_say(&rig, "00\r\nabc");
    cr_assert_eq(session_input_wanted(rig.session), strlen("set k 0 0 1000\r\n") + 1002);
    rig_close(&rig);
}
