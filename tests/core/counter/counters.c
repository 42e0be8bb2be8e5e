#include "core/counter/counters.h"

#include <pthread.h>
#include <stdio.h>

#include "core/base/decimal.h"
#include "core/base/varint.h"
#include "core/counter/commit.h"
#include "core/counter/listing.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

enum { NAMES = 3000, START = 1000, HEAD_SIZE = 2 };

/* Keeps the bodies of counter records end to end, which is a body too. */
struct tape {
    struct journal journal;
    struct spinlock lock;
    struct buffer states;
    uint64_t records;
};

static struct commons commons;
static struct tape tape;
static struct counters *counters;
static struct caller first, second;

static enum status admit(struct journal *journal, size_t size)
{
    (void)journal, (void)size;
    return STATUS_OK;
}

static uint64_t append(struct journal *journal, uint64_t lanes, const struct slice *parts,
                       size_t count)
{
    (void)lanes;
    struct tape *to = (struct tape *)journal;
    spinlock_lock(&to->lock);
    for (size_t i = 0; i < count && parts[0].data[0] == RECORD_COUNTER; i++)
        buffer_append(&to->states, slice_skip(parts[i], i ? 0 : HEAD_SIZE));
    uint64_t position = ++to->records;
    spinlock_unlock(&to->lock);
    return position;
}

static void set_up(void)
{
    tape.journal = (struct journal){admit, append};
    commons.memory_limit = SIZE_MAX / 2;
    commons.journal = &tape.journal;
    counters = counters_new(&commons, 1);
    first = (struct caller){.commons = &commons, .now = START, .shard = counter_shard_new()};
    second = (struct caller){.commons = &commons, .now = START, .shard = counter_shard_new()};
}

static void tear_down(void)
{
    counters_free(counters);
    counter_shard_free(first.shard);
    counter_shard_free(second.shard);
    buffer_free(&tape.states);
    if (commons.memory_pinned) abort(); /* Assertions do not count here. */
}

SUITE(counters, .init = set_up, .fini = tear_down);

struct answer {
    struct receiver receiver;
    enum status status;
    int64_t total;
};

static void receive(struct receiver *receiver, const struct view *view)
{
    decimal_parse_signed(view->value, &((struct answer *)receiver)->total);
}

static struct answer run(struct caller *caller, const char *name, struct operation operation)
{
    struct answer answer = {.receiver.receive = receive};
    address_parse(&operation.address, slice_from_string(name), commons.hash_seed);
    answer.status = counters_run(counters, caller, &operation, &answer.receiver);
    return answer;
}

static struct answer add(struct caller *caller, const char *name, uint64_t delta)
{
    return run(caller, name, (struct operation){.verb = VERB_ADD_TO, .delta = delta});
}

static int64_t total_of(struct caller *caller, const char *name)
{
    return counters_read(counters, caller, slice_from_string(name)).total;
}

struct name {
    char text[16];
};

static struct name name_of(unsigned n)
{
    struct name name;
    (void)snprintf(name.text, sizeof name.text, "c%05u", n);
    return name;
}

static struct counter_state model[NAMES];

static bool tick_off(void *context, struct slice name, struct counter_state state)
{
    unsigned *next = context;
    if (!state.present) return true;
    while (*next < NAMES && !model[*next].present) ++*next;
    if (*next == NAMES || !slice_equal(name, slice_from_string(name_of(*next).text)) ||
        !counter_state_equal(state, model[*next]))
        cr_assert_fail("%.*s is listed wrongly", SLICE_PRINTF(name));
    ++*next;
    return true;
}

static void compare(struct counters *listed)
{
    unsigned next = 0, count = 0;
    counters_list(listed, &first, SLICE(""), tick_off, &next);
    for (unsigned n = 0; n < NAMES; n++) {
        count += model[n].present;
        if (n >= next && model[n].present) cr_assert_fail("counter %u is not listed", n);
    }
    cr_assert_eq(counters_stats(listed).count, count);
}

static void random_step(struct rng *rng)
{
    unsigned n = rng_below(rng, rng_one_in(rng, 2) ? 8 : NAMES), amount = rng_below(rng, 100);
    uint32_t expires = rng_one_in(rng, 2) ? first.now + 1 + rng_below(rng, 5) : EXPIRES_NEVER;
    struct counter_state *want = &model[n];
    struct operation operation = {.verb = VERB_GET, .expires = expires};
    bool found = want->present;
    switch (rng_below(rng, 12)) {
    case 0: break;
    case 1:
        operation.options = OPTION_EXPIRES;
        if (found) want->expires = expires;
        break;
    case 2:
        operation.verb = VERB_DELETE;
        *want = (struct counter_state){0};
        break;
    case 3:
        operation =
            (struct operation){.verb = VERB_STORE, .value = SLICE("-7"), .expires = expires};
        *want = (struct counter_state){-7, expires, found = true};
        break;
    default:
        operation =
            (struct operation){.verb = VERB_ADD_TO,
                               .options = OPTION_CREATE | (amount % 2 ? OPTION_SUBTRACT : 0),
                               .delta = amount,
                               .create_expires = expires};
        if (!found) *want = (struct counter_state){0, expires, found = true};
        want->total += amount % 2 ? -(int64_t)amount : amount;
    }
    struct answer got = run(&first, name_of(n).text, operation);
    if (got.status != (found ? STATUS_OK : STATUS_NOT_FOUND) || got.total != want->total)
        cr_assert_fail("counter %u: status %d, total %ld", n, got.status, (long)got.total);
}

static void run_one_second(struct rng *rng)
{
    for (unsigned step = 0; step < 4000; step++) {
        random_step(rng);
        if (rng_one_in(rng, 100)) counter_shard_end_turn(&first);
    }
    counter_shard_end_turn(&first);
    first.now++;
    for (unsigned n = 0; n < NAMES; n++)
        if (has_expired(model[n].expires, first.now)) model[n] = (struct counter_state){0};
    if (rng_one_in(rng, 3)) counters_expire(counters, &first);
}

Test(counters, agree_with_model_and_are_restored_from_a_scan_and_the_log)
{
    struct rng rng = rng_for_test();
    for (unsigned i = 0; i < 20; i++) {
        run_one_second(&rng);
        compare(counters);
    }
    struct tape snapshot = {.journal = {admit, append}};
    buffer_clear(&tape.states);
    run_one_second(&rng);
    for (struct counter_cursor cursor = {0}; counters_scan(counters, &cursor, &snapshot.journal);)
        run_one_second(&rng);
    run_one_second(&rng);

    struct counters *restored = counters_new(&commons, 1);
    cr_assert_eq(counters_replay(restored, &first, buffer_slice(&snapshot.states)), STATUS_OK);
    cr_assert_eq(counters_replay(restored, &first, buffer_slice(&tape.states)), STATUS_OK);
    compare(restored);
    cr_assert_eq(counters_replay(restored, &first, SLICE("\5ab")), STATUS_REFUSED);
    counters_free(restored);
    buffer_free(&snapshot.states);
}

Test(counters, expiry_frees_them_and_a_slower_clock_cannot_revive_one)
{
    size_t bytes = counters_stats(counters).bytes;
    struct operation store = {.verb = VERB_STORE, .value = SLICE("1"), .expires = START + 1};
    for (unsigned n = 0; n < NAMES; n++) run(&first, name_of(n).text, store);
    size_t grown = counters_stats(counters).bytes - bytes;
    first.now++;
    cr_assert_eq(total_of(&first, "c00001"), 0);
    cr_assert_eq(total_of(&second, "c00001"), 0);
    cr_assert_eq(second.depends_on, tape.records, "it waits for the clock's record");
    while (counters_expire(counters, &first)) continue;
    cr_assert_eq(counters_stats(counters).count, 0);
    cr_assert_lt(counters_stats(counters).bytes - bytes, grown / 20);
}

Test(counters, a_hot_one_costs_two_records_a_turn_and_replies_wait_for_the_last)
{
    for (int64_t i = 1; i <= 1000; i++)
        if (add(&first, "hot", 1).total != i) cr_assert_fail("reply %ld", (long)i);
    cr_assert(first.depends_on_turn);
    cr_assert_eq(total_of(&second, "hot"), 1);
    cr_assert_eq(counter_shard_end_turn(&first), 2);
    cr_assert_eq(total_of(&second, "hot"), 1000);
    cr_assert_eq(second.depends_on, 2);
}

Test(counters, a_private_sum_outlives_a_delete)
{
    for (unsigned i = 0; i < 5; i++) add(&first, "hot", 1);
    cr_assert_eq(run(&second, "hot", (struct operation){.verb = VERB_DELETE}).status, STATUS_OK);
    counter_shard_end_turn(&first);
    cr_assert_eq(total_of(&second, "hot"), 4);
}

Test(counters, overflow_is_refused_even_when_hot)
{
    add(&first, "big", INT64_MAX - 3);
    for (unsigned i = 0; i < 3; i++) cr_assert_eq(add(&first, "big", 1).status, STATUS_OK);
    cr_assert_eq(add(&first, "big", 1).status, STATUS_REFUSED);
    cr_assert_eq(add(&first, "other", UINT64_MAX).status, STATUS_REFUSED);
    cr_assert_eq(total_of(&first, "big"), INT64_MAX);
}

Test(counters, a_moment_keeps_its_totals_while_writers_go_on)
{
    for (unsigned n = 0; n < NAMES; n += 2) {
        add(&first, name_of(n).text, n);
        model[n] = (struct counter_state){.total = n, .present = true};
    }
    struct counter_moment *moment = counter_moment_new(counters, &second);
    struct rng rng = rng_for_test();
    for (unsigned i = 0; i < 2 * NAMES; i++) {
        struct operation operation = {.verb = rng_one_in(&rng, 3) ? VERB_DELETE : VERB_ADD_TO,
                                      .delta = 1};
        if (run(&first, name_of(rng_below(&rng, NAMES)).text, operation).status == STATUS_BUSY)
            cr_assert_fail("parked");
    }
    counter_shard_end_turn(&first);
    unsigned next = 0;
    cr_assert_eq(counter_moment_list(moment, &second, SLICE(""), tick_off, &next), STATUS_OK);
    cr_assert_eq(next, NAMES - 1);
    counter_moment_free(moment);
}

Test(counters, a_full_store_refuses_new_ones_only)
{
    add(&first, "old", 1);
    commons.memory_limit = 0;
    cr_assert_eq(add(&first, "new", 1).status, STATUS_NO_MEMORY);
    cr_assert_eq(add(&first, "old", 1).total, 2);
    counter_shard_end_turn(&first);
}

Test(counters, a_commit_that_fails_leaves_nothing)
{
    add(&first, "read", 1);
    struct counter_change changes[] = {
        {.name = SLICE("new"), .effect = COUNTER_ADD, .state = {5, START + 9, true}},
        {.name = SLICE("read"), .check = COUNTER_CHECK_STATE, .seen = {2, EXPIRES_NEVER, true}},
    };
    struct counter_commit commit = {.changes = changes, .count = COUNT_OF(changes)};
    cr_assert_eq(counter_commit_prepare(&commit, counters, &first), STATUS_EXISTS);
    cr_assert_eq(counters_stats(counters).count, 1);
    add(&first, "read", 1);
    cr_assert_eq(counter_commit_prepare(&commit, counters, &first), STATUS_OK);
    counter_commit_apply(&commit, 99);
    cr_assert_eq(total_of(&second, "new"), 5);
    cr_assert_eq(second.depends_on, 99);
}

enum { THREAD_ADDITIONS = 200000 };

static void *add_many(void *caller)
{
    for (unsigned i = 1; i <= THREAD_ADDITIONS; i++) {
        add(caller, "hot", 1);
        if (i % 50 == 0) counter_shard_end_turn(caller);
    }
    return NULL;
}

Test(counters, taking_the_total_with_cas_loses_no_addition_of_other_threads)
{
    struct caller taker = {.commons = &commons, .now = START, .shard = counter_shard_new()};
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, add_many, &first);
    pthread_create(&threads[1], NULL, add_many, &second);
    int64_t taken = 0;
    for (unsigned i = 0; i < THREAD_ADDITIONS / 4; i++) {
        int64_t total = total_of(&taker, "hot");
        struct operation take = {
            .verb = VERB_DELETE, .options = OPTION_COMPARE, .compare = counter_version(total)};
        if (run(&taker, "hot", take).status == STATUS_OK) taken += total;
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    cr_assert_eq(taken + total_of(&taker, "hot"), 2 * THREAD_ADDITIONS);
    counter_shard_free(taker.shard);
}
