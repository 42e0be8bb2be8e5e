/* What depends on the clock, the journal or a client's pace. */

#include "core/transaction/transaction.h"
#include "tests/net/protocol/rig.h"
#include "tests/support/suite.h"

static struct rig rig;

static void open_rig(void)
{
    rig_open(&rig, NULL);
}

static void close_rig(void)
{
    rig_close(&rig);
}

SUITE(session, .init = open_rig, .fini = close_rig);

#define EXPECT(requests, replies) cr_assert_str_eq(rig_say(&rig, requests), replies)
#define EXPECT_PART(requests, part) \
    cr_assert_not_null(strstr(rig_say(&rig, requests), part), "%s", rig.replies.data)

Test(session, a_large_multi_get_stops_when_the_output_is_full_and_resumes)
{
    enum { KEYS = 5000, VALUE_SIZE = 50000 };
    buffer_printf(&rig.input, "set k 0 0 %d\r\n%0*d\r\nget", VALUE_SIZE, VALUE_SIZE, 0);
    for (int i = 0; i < KEYS; i++) buffer_append(&rig.input, SLICE(" k"));
    buffer_append(&rig.input, SLICE("\r\n"));

    size_t total = 0;
    do {
        buffer_clear(&rig.replies);
        rig_turn(&rig);
        total += rig.replies.size;
    } while (rig.state == SESSION_OUTPUT_FULL || rig.state == SESSION_WORKING);
    size_t each = strlen("VALUE k 0 50000\r\n\r\n") + VALUE_SIZE;
    cr_assert_eq(total, strlen("STORED\r\nEND\r\n") + KEYS * each);
    cr_assert_leq(rig.output_size_max, SESSION_OUTPUT_SIZE_FULL + each + strlen("END\r\n"));
    cr_assert_eq(desk_requests(rig.desk), 1 + KEYS);
}

Test(session, a_long_silent_pipeline_gives_up_its_turn)
{
    for (int i = 0; i < 200000; i++) buffer_append(&rig.input, SLICE("incr n 1 noreply\r\n"));
    cr_assert_eq(rig_turn(&rig), SESSION_WORKING);
    cr_assert_gt(rig.input.size, 0);
}

struct gate {
    struct journal journal;
    enum status verdict;
};

static enum status gate_admit(struct journal *journal, size_t size)
{
    (void)size;
    return ((struct gate *)journal)->verdict;
}

static uint64_t gate_append(struct journal *journal, uint64_t lanes, const struct slice *parts,
                            size_t count)
{
    (void)lanes;
    (void)journal, (void)parts, (void)count;
    return 0;
}

Test(session, a_write_waits_for_a_slow_disk_and_runs_once)
{
    static struct gate gate = {{gate_admit, gate_append}, STATUS_OK};
    store_attach(rig.store, &gate.journal);
    EXPECT("set n 0 0 1\r\n1\r\n", "STORED\r\n");
    gate.verdict = STATUS_BUSY;
    EXPECT("get n\r\nincr n 1\r\nmn\r\n", "VALUE n 0 1\r\n1\r\nEND\r\n");
    EXPECT("", "");
    cr_assert_eq(rig.state, SESSION_PARKED);
    gate.verdict = STATUS_OK;
    EXPECT("", "2\r\nMN\r\n");
    gate.verdict = STATUS_NO_DISK;
    EXPECT("incr n 1\r\nmg n v\r\n", "SERVER_ERROR out of disk space for the log\r\nVA 1\r\n2\r\n");
    store_attach(rig.store, NULL);
}

Test(session, absolute_times_follow_the_wall_clock_when_it_is_set_back)
{
    rig.caller->clock_lead = 1000;
    EXPECT("set k 0 1799999100 1\r\nx\r\nmg k t\r\n", "STORED\r\nHD t100\r\n");
    EXPECT_PART("lru_crawler metadump all\r\n", "key=k exp=1799999100 la=1799999000 ");
    EXPECT("touch k 2592000\r\nmg k t\r\n", "TOUCHED\r\nHD t2592000\r\n");
    EXPECT("touch k 2592001\r\nmg k t\r\n", "TOUCHED\r\nEN\r\n");
}

Test(session, times_past_2038_and_past_32_bits_do_not_wrap)
{
    EXPECT("set k 0 2200000000 1\r\nx\r\nmg k t\r\n", "STORED\r\nHD t400000000\r\n");
    EXPECT("touch k 9223372036854775807\r\nmg k t\r\n", "TOUCHED\r\nHD t2494967295\r\n");
}

Test(session, a_delayed_flush_takes_what_was_written_meanwhile)
{
    EXPECT("flush_all 10\r\nset k 0 0 1\r\nx\r\n", "OK\r\nSTORED\r\n");
    rig.caller->now += 9;
    EXPECT("mg k l\r\n", "HD l9\r\n");
    rig.caller->now += 1;
    EXPECT("mg k\r\n", "EN\r\n");
}

Test(session, an_idle_transaction_is_discarded_and_its_later_writes_go_nowhere)
{
    EXPECT("begin /\r\nset @@/K:1 0 0 2\r\n{}\r\n", "OK\r\nSTORED\r\n");
    for (int i = 0; i < 2; i++) {
        rig.caller->now += TRANSACTION_IDLE_SECONDS_MAX - 1;
        desk_tick(rig.desk);
        EXPECT("mg @@/K:1\r\n", "HD\r\n");
    }
    rig.caller->now += TRANSACTION_IDLE_SECONDS_MAX + 1;
    desk_tick(rig.desk);
    EXPECT_PART("set @@/K:2 0 0 2\r\n{}\r\n", "idle");
    EXPECT_PART("commit\r\n", "idle");
    EXPECT("get @@/K:1 @@/K:2\r\n", "END\r\n");
}

Test(session, refused_noreply_writes_to_many_namespaces_are_all_accounted_for)
{
    for (int i = 0; i < 1000; i++) buffer_printf(&rig.input, "incr @@n%d/#c 1 noreply\r\n", i);
    EXPECT("", "");
    EXPECT_PART("get @@n0/#c\r\n", "earlier_write: a noreply write to @@n0/#c was refused");
    EXPECT_PART("get @@n999/#c\r\n", "(and 991 more after it)");
    EXPECT_PART("get @@n999/#c\r\n", "CLIENT_ERROR no_namespace");
}

Test(session, a_client_that_leaves_in_the_middle_of_a_job_leaks_nothing)
{
    for (int i = 0; i < 20000; i++) buffer_printf(&rig.input, "ms %d 1 q\r\nx\r\n", i);
    EXPECT("", "");
    buffer_append(&rig.input, SLICE("lru_crawler metadump all\r\n"));
    cr_assert_neq(rig_turn(&rig), SESSION_WANTS_INPUT);
}
