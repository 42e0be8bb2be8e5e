
#include "tests/net/protocol/rig.h"

#include "tests/support/suite.h"

SUITE(auth);

Test(auth, a_password_file_names_its_first_bad_line)
{
    static const struct {
        const char *text;
        unsigned line;
    } bad[] = {{"", 0}, {"\n\n", 0}, {"ann", 1}, {"ann:x\n\n:y\nbob", 3}, {"ann:x\nbob:\r\n", 2}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        unsigned line = 99;
        cr_assert_null(passwords_parse(slice_from_string(bad[i].text), &line));
        cr_assert_eq(line, bad[i].line, "%s", bad[i].text);
    }
}

Test(auth, requests_pipelined_behind_the_password_run)
{
    struct rig rig;
    rig_open(&rig, "ann:x\r\nbob:a:b c");
    cr_assert_str_eq(rig_say(&rig, "get a b c\r\nset u 0 0 5\r\nbob x\r\nmn\r\n"
                                   "set u 0 0 9\r\nbob a:b c\r\nget u\r\n"),
                     "CLIENT_ERROR unauthenticated\r\nCLIENT_ERROR authentication failure\r\n"
                     "CLIENT_ERROR unauthenticated\r\nSTORED\r\nEND\r\n");
    rig_close(&rig);
}

Test(auth, a_stranger_makes_the_server_hold_only_a_few_kib)
{
    static const char *const heads[] = {"get ", "gql / ", "set k 0 0 900000\r\n",
                                        "ms @@/! 900000\r\n"};
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        struct rig rig;
        rig_open(&rig, "ann:x\n");
        rig_feed(&rig, slice_from_string(heads[i]));
        for (int n = 0; n < 5000; n++) rig_feed(&rig, SLICE("a b c d e f g h i j "));
        cr_assert_lt(rig.input_size_max, 4096, "%s", heads[i]);
        rig_close(&rig);
    }

    struct rig rig;
    rig_open(&rig, "ann:x\n");
    for (int n = 0; n < 5000; n++) buffer_append_byte(&rig.input, '\n');
    cr_assert_eq(rig_turn(&rig), SESSION_OUTPUT_FULL);
    cr_assert_lt(rig.output_size_max, 2048);
    rig_close(&rig);
}
