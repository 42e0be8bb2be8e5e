/* What a client cannot arrange: the clock, the slices of a long statement, and forged cursors. */
#include <jansson.h>
#include <stdio.h>

#include "core/query/query.h"
#include "core/query/statement.h"
#include "core/store.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

enum { START = 1000, TEXT_SIZE = 1024 };

static struct store *store;
static struct caller *caller;
static struct buffer reply;
static unsigned steps;

static void set_up(void)
{
    store = store_new(
        &(struct store_options){.memory_limit = 1 << 30, .value_size_max = 1 << 20, .workers = 1});
    caller = store_join(store, START);
}

static void tear_down(void)
{
    buffer_free(&reply);
    store_leave(caller);
    store_free(store);
}

SUITE(statement, .init = set_up, .fini = tear_down);

static void ignore(struct receiver *receiver, const struct view *view)
{
    (void)receiver;
    (void)view;
}

static enum status put(unsigned id, const char *json, uint32_t expires)
{
    char key[TEXT_SIZE];
    (void)snprintf(key, sizeof key, "@@/N:%u", id);
    struct operation operation = {
        .verb = VERB_STORE, .value = slice_from_string(json), .expires = expires};
    address_parse(&operation.address, slice_from_string(key), 0);
    return store_run(caller, NULL, &operation, &(struct receiver){ignore});
}

/* Entity i has n = i, and down = -i. */
static void fill(unsigned count, uint32_t expires)
{
    for (unsigned id = 1; id <= count; id++) {
        char json[TEXT_SIZE];
        (void)snprintf(json, sizeof json, "{\"n\":%u,\"down\":-%u,\"odd\":%u}", id, id, id % 2);
        if (put(id, json, expires) != STATUS_OK) cr_assert_fail("entity %u", id);
    }
}

static struct job *start(struct slice text)
{
    struct job *job = NULL;
    if (statement_start(caller, &(struct statement_request){.text = text}, &job) != STATUS_OK)
        cr_assert_fail("%s", caller->error.message);
    buffer_clear(&reply);
    steps = 0;
    return job;
}

static enum status step(struct job *job)
{
    enum status status = job->step(job, caller, &reply);
    store_end_turn(caller);
    steps++;
    return status;
}

static enum status finish(struct job *job)
{
    enum status status;
    do status = step(job);
    while (status == STATUS_AGAIN || status == STATUS_BUSY);
    job->free(job, caller);
    buffer_append_byte(&reply, 0);
    return status;
}

static enum status run(const char *text)
{
    return finish(start(slice_from_string(text)));
}

static void expect_reply(const char *text, const char *part)
{
    cr_assert_eq(run(text), STATUS_OK, "%s: %s", text, caller->error.message);
    cr_assert_not_null(strstr(reply.data, part), "%s: %.300s", text, reply.data);
}

Test(statement, expired_entities_leave_queries_and_counts_at_once)
{
    fill(3000, START + 5);
    fill(2, EXPIRES_NEVER);
    caller->now = START + 4;
    expect_reply("SELECT COUNT(*) AS c, MAX(n) AS m FROM N", "{\"c\":3000,\"m\":3000}");
    caller->now = START + 5;
    expect_reply("SELECT COUNT(*) AS c, MAX(n) AS m FROM N", "{\"c\":2,\"m\":2}");
}

Test(statement, a_long_read_sees_one_moment_while_writers_wait)
{
    fill(20000, START + 5);
    struct job *job = start(SLICE("SELECT SUM(n) AS s, COUNT(*) AS c FROM N"));
    cr_assert_eq(step(job), STATUS_AGAIN);
    cr_assert_eq(put(20000, "{\"n\":0}", EXPIRES_NEVER), STATUS_BUSY);
    caller->now = START + 5;
    store_maintain(caller);
    cr_assert_eq(finish(job), STATUS_OK);
    cr_assert_not_null(strstr(reply.data, "{\"s\":200010000,\"c\":20000}"), "%s", reply.data);
}

Test(statement, one_that_is_given_up_lets_writers_go_on)
{
    static const char *const texts[] = {
        "SELECT * FROM N ORDER BY odd, n ALLOW SCAN",
        "SELECT SUM(n) FROM N WHERE odd = 1",
        "DELETE FROM N WHERE odd = 1 AND n < 0 ALLOW SCAN",
    };
    fill(5000, EXPIRES_NEVER);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct job *job = start(slice_from_string(texts[i]));
        cr_assert_eq(step(job), STATUS_AGAIN, "%s", texts[i]);
        job->free(job, caller);
        cr_assert_eq(put(1, "{}", EXPIRES_NEVER), STATUS_OK, "%s", texts[i]);
    }
}

Test(statement, counts_and_offsets_by_rank_take_one_slice)
{
    fill(30000, EXPIRES_NEVER);
    expect_reply("SELECT COUNT(*) AS c FROM N WHERE n > 100", "{\"c\":29900}");
    cr_assert_eq(steps, 1);
    expect_reply("SELECT __key__ FROM N ORDER BY odd DESC LIMIT 1 OFFSET 29000", "\"/N:28002\"");
    cr_assert_eq(steps, 1);
}

/* Entity `id` gets two arrays, each of the numbers below `count`. */
static void put_arrays(unsigned id, unsigned count)
{
    struct buffer json = {0};
    for (unsigned array = 0; array < 2; array++)
        for (unsigned i = 0; i < count; i++)
            buffer_printf(&json, "%s%u", i ? "," : array ? "],\"b\":[" : "{\"a\":[", i);
    buffer_append(&json, (struct slice){"]}", sizeof "]}"});
    cr_assert_eq(put(id, json.data, EXPIRES_NEVER), STATUS_OK);
    buffer_free(&json);
}

Test(statement, a_scan_sorts_more_rows_than_it_can_hold)
{
    put_arrays(1, 400);
    put_arrays(2, 400);
    expect_reply("SELECT a, b FROM N ORDER BY a, b DESC LIMIT 1 OFFSET 300001 ALLOW SCAN",
                 "{\"a\":375,\"b\":399}");
    cr_assert_not_null(strstr(reply.data, "\"/N:2\""));
    expect_reply("AGGREGATE COUNT(*) AS c OVER (SELECT a, b FROM N ORDER BY __key__)",
                 "{\"c\":320000}");
}

Test(statement, long_arrays_are_not_parsed_once_a_value)
{
    for (unsigned id = 1; id <= 4; id++) put_arrays(id, 5000);
    expect_reply("SELECT COUNT(*) AS c FROM N WHERE a >= 0", "{\"c\":4}");
    cr_assert_lt(steps, 200);
}

static void mutate(struct buffer *bytes, struct rng *rng, struct slice alphabet)
{
    for (unsigned edits = 1 + rng_below(rng, 3); edits && bytes->size; edits--) {
        size_t at = rng_below(rng, bytes->size);
        char byte = alphabet.data[rng_below(rng, alphabet.size)];
        switch (rng_below(rng, 6)) {
        case 0: bytes->size = at; break;
        case 1: buffer_append_byte(bytes, byte); break;
        case 2: memmove(bytes->data + at, bytes->data + at + 1, --bytes->size - at); break;
        case 3: bytes->data[at] = (char)rng_next(rng); break;
        default: bytes->data[at] = byte;
        }
    }
}

/* Counts the outcome, and fails unless it is a JSON document or a refusal. */
static void run_doubtful(struct slice text, unsigned *answered, unsigned *refused)
{
    enum status status = finish(start(text));
    json_t *document = status == STATUS_OK ? json_loads(reply.data, JSON_ALLOW_NUL, NULL) : NULL;
    if (!document && status != STATUS_REFUSED) cr_assert_fail("%.*s", SLICE_PRINTF(text));
    ++*(document ? answered : refused);
    json_decref(document);
}

Test(statement, damaged_text_is_answered_or_refused)
{
    static const char *const texts[] = {
        "SELECT DISTINCT ON (n) n, N.odd FROM N WHERE (n > 1.5e0 OR 'a\\'b' = `x y`) ORDER BY n "
        "DESC LIMIT 3 ALLOW SCAN",
        "SELECT * FROM N WHERE __key__ HAS ANCESTOR KEY(N, 1, 'K', 'a') AND n NOT IN ARRAY(NULL, "
        "BLOB('AA'))",
        "EXPLAIN AGGREGATE COUNT_UP_TO(@c) AS c, AVG(n) OVER (SELECT * FROM N WHERE n IN @l LIMIT "
        "FIRST(2, @z)) "
        "USING {\"c\":2,\"l\":[1,{\"$key\":\"/N:1\"}],\"z\":null}",
        "DELETE FROM N WHERE t <= DATETIME('2026-01-02T03:04:05.678+01:00')",
        "CREATE UNIQUE INDEX IF NOT EXISTS ON M ANCESTOR (a.b DESC, c)",
        "ALTER KIND M REQUIRE a ARRAY OF KEY NOT NULL REFERENCES M",
        "SHOW COUNTERS LIKE 'a%_\\\\' LIMIT 1 OFFSET 2",
    };
    struct rng rng = rng_for_test();
    struct buffer text = {0};
    unsigned answered = 0, refused = 0;
    fill(10, EXPIRES_NEVER);
    for (unsigned round = 0; round < 20000; round++) {
        buffer_clear(&text);
        buffer_append(&text, slice_from_string(texts[round % COUNT_OF(texts)]));
        mutate(&text, &rng, SLICE(" ()'\"`\\@,.*=<-+01en"));
        run_doubtful(buffer_slice(&text), &answered, &refused);
    }
    buffer_free(&text);
    cr_assert(answered > 500 && refused > 500, "%u answered, %u refused", answered, refused);
}

/* Appends a statement with a cursor whose checksum is right, and whose position is damaged. */
static void forge_in(struct scope *scope, struct buffer *text, const char *select, struct rng *rng)
{
    arena_require(&scope->arena, catalog_find(caller, SLICE(""), &scope->namespace));
    struct query *query = query_prepare(
        scope, &syntax_parse(&scope->arena, SLICE(""), slice_from_string(select))->select);
    query->question.allow_scan = true;
    struct plan *plan = plan_make(scope, &query->question);
    struct row row;
    struct paging paging = {.offset = rng_below(rng, 3), .limit = 1};
    if (rows_next(rows_open(scope, plan, paging), &row) != STATUS_OK) cr_assert_fail("%s", select);

    struct buffer *position = arena_buffer(&scope->arena);
    buffer_append(position, row.position.bytes);
    mutate(position, rng, SLICE("\x00\x01\x02\x0a\xfe\xff"));
    buffer_printf(text, "%s OFFSET @c ALLOW SCAN USING {\"c\":\"", select);
    paging_write_cursor(scope, text, buffer_slice(position), query_fingerprint(scope, query, plan));
    buffer_append(text, SLICE("\"}"));
}

static void forge(struct buffer *text, const char *select, struct rng *rng)
{
    struct scope scope = {.caller = caller, .budget = PTRDIFF_MAX};
    arena_init(&scope.arena, NULL, 0, &caller->error);
    if (setjmp(scope.arena.escape)) cr_assert_fail("%s", caller->error.message);
    forge_in(&scope, text, select, rng);
    rows_close_all(&scope);
    arena_free(&scope.arena);
}

Test(statement, a_forged_cursor_is_answered_or_refused)
{
    static const char *const selects[] = {
        "SELECT * FROM N ORDER BY n DESC",
        "SELECT * FROM N WHERE odd IN (0, 1) ORDER BY odd DESC, __key__ DESC",
        "SELECT n, down FROM N ORDER BY __key__ DESC",
        "SELECT DISTINCT n, down FROM N ORDER BY n DESC",
        "SELECT __key__",
    };
    struct rng rng = rng_for_test();
    struct buffer text = {0};
    unsigned answered = 0, refused = 0;
    fill(10, EXPIRES_NEVER);
    for (unsigned round = 0; round < 10000; round++) {
        buffer_clear(&text);
        forge(&text, selects[round % COUNT_OF(selects)], &rng);
        run_doubtful(buffer_slice(&text), &answered, &refused);
    }
    buffer_free(&text);
    cr_assert(answered > 100 && refused > 100, "%u answered, %u refused", answered, refused);
}
