#include "core/transaction/transaction.h"

#include <stdio.h>

#include "core/entity/catalog.h"
#include "core/query/statement.h"
#include "core/store.h"
#include "core/transaction/export.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

static struct store *store;
static struct caller *caller;
static uint64_t records;

/* The linker sends the core's allocations here. Once the countdown ends, all of them fail. */
static size_t allocations_left = SIZE_MAX;

static bool may_allocate(void)
{
    return allocations_left && allocations_left--;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap sets these names. */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);

void *__wrap_malloc(size_t size)
{
    return may_allocate() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *block, size_t size)
{
    return may_allocate() ? __real_realloc(block, size) : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static enum status admit(struct journal *journal, size_t size)
{
    (void)journal, (void)size;
    return STATUS_OK;
}

static uint64_t append(struct journal *journal, uint64_t lanes, const struct slice *parts,
                       size_t count)
{
    (void)lanes;
    (void)journal, (void)parts, (void)count;
    return ++records;
}

static void set_up(void)
{
    static struct journal journal = {admit, append};
    store = store_new(&(struct store_options){
        .memory_limit = 256 << 20, .value_size_max = 1 << 20, .evicts = true, .workers = 1});
    store_attach(store, &journal);
    caller = store_join(store, 1000);
}

static void tear_down(void)
{
    store_leave(caller);
    store_free(store);
}

SUITE(transaction, .init = set_up, .fini = tear_down);

static void ignore(struct receiver *receiver, const struct view *view)
{
    (void)receiver, (void)view;
}

static enum status run(struct transaction *transaction, const char *key, struct operation operation)
{
    address_parse(&operation.address, slice_from_string(key), store_commons(store)->hash_seed);
    enum status status;
    do status = store_run(caller, transaction, &operation, &(struct receiver){ignore});
    while (status == STATUS_AGAIN);
    return status;
}

static enum status set(struct transaction *transaction, const char *key, const char *value)
{
    return run(transaction, key,
               (struct operation){.verb = VERB_STORE, .value = slice_from_string(value)});
}

static enum status finish(struct job *job, struct buffer *out)
{
    enum status status;
    do status = job->step(job, caller, out);
    while (status == STATUS_AGAIN);
    job->free(job, caller);
    return status;
}

static void gql(const char *text, struct buffer *out)
{
    struct job *job;
    struct statement_request request = {.namespace = SLICE(""), .text = slice_from_string(text)};
    struct buffer document = {0};
    enum status status = statement_start(caller, &request, &job);
    if (status == STATUS_OK) status = finish(job, &document);
    if (status != STATUS_OK) cr_assert_fail("%s: %s", text, caller->error.message);
    if (out) buffer_append(out, buffer_slice(&document));
    buffer_free(&document);
}

static struct buffer export_now(void)
{
    struct buffer out = {0};
    struct job *job;
    if (export_start(caller, SLICE(""), &job) != STATUS_OK || finish(job, &out) != STATUS_OK)
        cr_assert_fail("the export failed");
    return out;
}

/* Frees both. */
static bool same(struct buffer a, struct buffer b)
{
    bool equal = slice_equal(buffer_slice(&a), buffer_slice(&b));
    buffer_free(&a);
    buffer_free(&b);
    return equal;
}

static struct buffer all_that_shows(void)
{
    struct buffer out = export_now();
    gql("SELECT * FROM Account ORDER BY balance", &out);
    gql("SELECT tags FROM Account", &out);
    gql("SELECT __key__ FROM Account ORDER BY owner, balance", &out);
    gql("SELECT __key__ FROM Hold", &out);
    struct catalog_stats stats = catalog_stats(store_catalog(store));
    buffer_printf(&out, "%zu %zu %zu", (size_t)records, (size_t)stats.index_rows,
                  (size_t)stats.counters);
    return out;
}

static struct buffer prepare_wide_batch(void)
{
    gql("CREATE UNIQUE INDEX ON Account (owner, balance)", NULL);
    gql("ALTER KIND Hold INTERLEAVE IN PARENT Account ON DELETE CASCADE", NULL);
    cr_assert_eq(set(NULL, "@@/Account:1", "{\"owner\":\"a\",\"balance\":1,\"tags\":[1]}"),
                 STATUS_OK);
    cr_assert_eq(set(NULL, "@@/Account:2", "{\"owner\":\"b\",\"balance\":2}"), STATUS_OK);
    cr_assert_eq(set(NULL, "@@/Account:2/Hold:1", "{\"amount\":3}"), STATUS_OK);
    cr_assert_eq(set(NULL, "@@/#old", "5"), STATUS_OK);

    struct buffer batch = {0};
    buffer_printf(&batch,
                  "{\"write\":[{\"delete\":\"/Account:2\"},{\"incr\":\"/#old\"},"
                  "{\"incr\":\"/#new\",\"ttl\":9},{\"add\":\"/Fresh:1\",\"value\":{\"x\":1}}");
    for (unsigned id = 1; id < 40; id += 2)
        buffer_printf(&batch,
                      ",{\"set\":\"/Account:%u\",\"ttl\":60,"
                      "\"value\":{\"owner\":\"%0300u\",\"balance\":%u,\"tags\":[7,8,9]}}",
                      id, id, id);
    buffer_append(&batch, (struct slice){"]}", sizeof "]}"});
    return batch;
}

Test(transaction, a_commit_changes_nothing_whichever_allocation_fails)
{
    struct buffer batch = prepare_wide_batch();
    size_t failures = 0;
    for (;; failures++) {
        struct buffer before = all_that_shows();
        allocations_left = failures;
        enum status status = set(NULL, "@@/!", batch.data);
        allocations_left = SIZE_MAX;
        if (same(before, all_that_shows()) == (status == STATUS_OK))
            cr_assert_fail("status %d after %zu allocations", status, failures);
        if (status == STATUS_OK) break;
        if (status != STATUS_NO_MEMORY) cr_assert_fail("%d: %s", status, caller->error.message);
    }
    cr_assert_gt(failures, 100);
    buffer_free(&batch);
}

Test(transaction, a_commit_changes_nothing_wherever_it_meets_the_memory_limit)
{
    struct buffer batch = prepare_wide_batch();
    struct commons *commons = store_commons(store);
    size_t room = 0;
    for (;; room += 200) {
        struct buffer before = all_that_shows();
        commons->memory_limit = commons->memory_pinned + room;
        enum status status = set(NULL, "@@/!", batch.data);
        commons->memory_limit = 256 << 20;
        if (same(before, all_that_shows()) == (status == STATUS_OK))
            cr_assert_fail("status %d with %zu bytes of room", status, room);
        if (status == STATUS_OK) break;
        if (status != STATUS_NO_MEMORY) cr_assert_fail("%d: %s", status, caller->error.message);
    }
    cr_assert_gt(room, 5000);
    buffer_free(&batch);
}

Test(transaction, is_one_record_and_gives_back_its_memory)
{
    struct transaction *transaction;
    char key[32];
    size_t pinned = store_commons(store)->memory_pinned;
    for (unsigned commits = 0; commits < 2; commits++) {
        cr_assert_eq(transaction_begin(caller, SLICE(""), &transaction), STATUS_OK);
        for (unsigned id = 1; id <= 2000; id++) {
            (void)snprintf(key, sizeof key, id % 2 ? "@@/Row:%u" : "@@/#%u", id);
            if (set(transaction, key, id % 2 ? "{}" : "1") != STATUS_OK) cr_assert_fail("%s", key);
        }
        cr_assert_gt(store_commons(store)->memory_pinned, pinned + 100000);
        cr_assert_eq(records, 0);
        if (commits) cr_assert_eq(transaction_commit(transaction, caller), STATUS_OK);
        transaction_free(transaction, caller);
        if (!commits) cr_assert_eq(store_commons(store)->memory_pinned, pinned);
    }
    cr_assert_eq(records, 1);
}

Test(transaction, conflicts_with_the_expiry_of_what_it_read)
{
    struct transaction *transaction;
    struct operation brief = {.verb = VERB_STORE, .value = SLICE("{}"), .expires = caller->now + 1};
    cr_assert_eq(run(NULL, "@@/Lease:1", brief), STATUS_OK);
    cr_assert_eq(transaction_begin(caller, SLICE(""), &transaction), STATUS_OK);
    cr_assert_eq(run(transaction, "@@/Lease:1", (struct operation){.verb = VERB_GET}), STATUS_OK);
    caller->now++;
    cr_assert_eq(transaction_commit(transaction, caller), STATUS_EXISTS);
    transaction_free(transaction, caller);
}

Test(transaction, a_write_outdates_just_the_one_of_many_readers_that_it_concerns)
{
    enum { READERS = 2000 };
    static struct transaction *readers[READERS];
    char text[64];
    for (unsigned i = 0; i < READERS; i++) {
        struct job *job;
        struct buffer out = {0};
        (void)snprintf(text, sizeof text, "SELECT * FROM A WHERE p%u = %u", i % 7, i);
        struct statement_request request = {.namespace = SLICE(""),
                                            .text = slice_from_string(text)};
        if (transaction_begin(caller, SLICE(""), &request.transaction) != STATUS_OK ||
            statement_start(caller, &request, &job) != STATUS_OK || finish(job, &out) != STATUS_OK)
            cr_assert_fail("%s", text);
        readers[i] = request.transaction;
        buffer_free(&out);
    }
    for (unsigned i = 0; i < READERS; i += 3) {
        (void)snprintf(text, sizeof text, "{\"p%u\":%u}", i % 7, i);
        set(NULL, "@@/A:1", text);
    }
    for (unsigned i = 0; i < READERS; i++) {
        if (transaction_commit(readers[i], caller) != (i % 3 ? STATUS_OK : STATUS_EXISTS))
            cr_assert_fail("reader %u", i);
        transaction_free(readers[i], caller);
    }
}

Test(transaction, no_query_sees_a_large_deletion_half_done)
{
    char key[32];
    for (unsigned id = 1; id <= 11000; id++) {
        (void)snprintf(key, sizeof key, "@@/A:%u", id);
        set(NULL, key, "{}");
    }
    struct statement_request deletion = {.namespace = SLICE(""), .text = SLICE("DELETE FROM A")};
    struct statement_request count = {.namespace = SLICE(""),
                                      .text = SLICE("SELECT COUNT(*) AS n FROM A")};
    struct job *deleting, *counting;
    struct buffer out = {0};
    cr_assert_eq(statement_start(caller, &deletion, &deleting), STATUS_OK);
    while (deleting->step(deleting, caller, &out) == STATUS_AGAIN) {
        buffer_clear(&out);
        statement_start(caller, &count, &counting);
        if (finish(counting, &out) == STATUS_OK &&
            !memmem(out.data, out.size, "11000", strlen("11000")))
            cr_assert_fail("%.*s", SLICE_PRINTF(buffer_slice(&out)));
    }
    deleting->free(deleting, caller);
    gql("SELECT * FROM A", NULL);
    buffer_free(&out);
}

static enum status write_at_random(struct rng *rng)
{
    static const char *const forms[] = {"@@/A:%u", "@@/A:%u/B:x", "@@/C:n%u", "@@/#c%u"};
    char key[32], value[32];
    unsigned form = rng_below(rng, COUNT_OF(forms));
    (void)snprintf(key, sizeof key, forms[form], 1 + rng_below(rng, 4000));
    (void)snprintf(value, sizeof value, form == 3 ? "%u" : "{\"n\":%u}", rng_below(rng, 1000));
    struct operation operation = {.verb = rng_one_in(rng, 4) ? VERB_DELETE : VERB_STORE,
                                  .value = slice_from_string(value),
                                  .expires = rng_one_in(rng, 9) ? caller->now + 2 : 0};
    return run(NULL, key, operation);
}

Test(transaction, an_export_shows_its_first_moment_and_parks_no_writer)
{
    struct rng rng = rng_for_test();
    for (unsigned i = 0; i < 30000; i++) write_at_random(&rng);
    struct buffer before = export_now(), during = {0};
    struct job *job;
    cr_assert_eq(export_start(caller, SLICE(""), &job), STATUS_OK);
    unsigned steps = 0;
    for (; job->step(job, caller, &during) == STATUS_AGAIN; steps++) {
        for (unsigned i = 0; i < 2000; i++)
            if (write_at_random(&rng) == STATUS_BUSY) cr_assert_fail("parked");
        caller->now++;
    }
    job->free(job, caller);
    cr_assert_gt(steps, 6);
    cr_assert(same(before, during));
}

Test(transaction, an_abandoned_export_lets_go_of_everything)
{
    struct rng rng = rng_for_test();
    for (unsigned steps = 0; steps < 4; steps++) {
        struct buffer out = {0};
        struct job *job;
        for (unsigned i = 0; i < 3000; i++) write_at_random(&rng);
        cr_assert_eq(export_start(caller, SLICE(""), &job), STATUS_OK);
        for (unsigned i = 0; i < steps; i++) job->step(job, caller, &out);
        for (unsigned i = 0; i < 300; i++) write_at_random(&rng);
        job->free(job, caller);
        buffer_free(&out);
        cr_assert_eq(set(NULL, "@@/#free", steps % 2 ? "1" : "2"), STATUS_OK);
    }
}

Test(transaction, a_stalled_export_gives_way_to_writers)
{
    static const char *const forms[] = {"@@/Row:%u", "@@/#c%u"};
    struct commons *commons = store_commons(store);
    commons->memory_limit = commons->memory_pinned + (2500 << 10);
    for (unsigned form = 0; form < COUNT_OF(forms); form++) {
        struct buffer out = {0};
        struct job *job;
        cr_assert_eq(export_start(caller, SLICE(""), &job), STATUS_OK);
        cr_assert_eq(job->step(job, caller, &out), STATUS_AGAIN);
        for (unsigned id = 1; id < 200000; id++) {
            char key[32];
            (void)snprintf(key, sizeof key, forms[form], id);
            if (set(NULL, key, form ? "1" : "{}") != STATUS_OK) cr_assert_fail("%s", key);
            run(NULL, key, (struct operation){.verb = VERB_DELETE});
        }
        cr_assert_eq(finish(job, &out), STATUS_NO_MEMORY);
        buffer_free(&out);
    }
}

Test(transaction, an_export_has_its_documented_form_whatever_the_order_of_declaring)
{
    gql("CREATE QUERY every AS SELECT * FROM A", NULL);
    gql("CREATE INDEX ON B (x, y DESC)", NULL);
    gql("ALTER KIND A REQUIRE n INTEGER", NULL);
    gql("ALTER KIND A EXCLUDE (z, m)", NULL);
    cr_assert_eq(set(NULL, "@@/#b\"", "-5"), STATUS_OK);
    cr_assert_eq(set(NULL, "@@/B:x", "{\n}"), STATUS_OK);
    struct operation flagged = {
        .verb = VERB_STORE, .value = SLICE("{\"r\": 0.10}"), .flags = 5, .expires = 2000};
    cr_assert_eq(run(NULL, "@@/A:y", flagged), STATUS_OK);
    cr_assert_eq(run(NULL, "@@/C%20c", (struct operation){.verb = VERB_ADD_TO, .delta = 7}),
                 STATUS_OK);

    struct buffer out = export_now();
    buffer_append_byte(&out, 0);
    cr_assert_str_eq(out.data,
                     "{\"kindling\":1}\n"
                     "{\"gql\":\"ALTER KIND A EXCLUDE (m)\"}\n"
                     "{\"gql\":\"ALTER KIND A EXCLUDE (z)\"}\n"
                     "{\"key\":\"/A:y\",\"flags\":5,\"expires\":2000,\"value\":{\"r\": 0.10}}\n"
                     "{\"key\":\"/B:x\",\"json\":\"{\\u000a}\"}\n"
                     "{\"key\":\"/#b\\\"\",\"total\":-5}\n"
                     "{\"key\":\"/C%20c\",\"reserved\":7}\n"
                     "{\"gql\":\"ALTER KIND A REQUIRE n INTEGER\"}\n"
                     "{\"gql\":\"CREATE INDEX ON B (x, y DESC)\"}\n"
                     "{\"gql\":\"CREATE QUERY every AS SELECT * FROM A\"}\n"
                     "{\"end\":10}\n",
                     "%s", out.data);
    buffer_free(&out);
}
