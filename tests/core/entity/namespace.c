#include <pthread.h>
#include <stdio.h>

#include "tests/core/entity/fixture.h"
#include "tests/support/suite.h"

static struct fixture fixture;

static void set_up(void)
{
    fixture_open(&fixture);
}

static void tear_down(void)
{
    fixture_close(&fixture);
}

SUITE(namespace, .init = set_up, .fini = tear_down);

static void fill(const char *namespace, unsigned count, uint32_t expires)
{
    for (unsigned id = 1; id <= count; id++) {
        char key[32], json[32];
        (void)snprintf(key, sizeof key, "@@%s/K:%u", namespace, id);
        (void)snprintf(json, sizeof json, "{\"n\":%u}", id);
        if (fixture_set(&fixture, key, json, expires) != STATUS_OK) cr_assert_fail("%s", key);
    }
}

static unsigned maintain(struct caller *caller)
{
    unsigned slices = 0;
    for (store_end_turn(caller); store_maintain(caller); store_end_turn(caller)) slices++;
    return slices;
}

static size_t pinned(void)
{
    return store_commons(fixture.store)->memory_pinned;
}

static bool try_pin(enum pin pin)
{
    cr_assert_eq(namespace_lock(fixture.namespace, fixture.caller), STATUS_OK);
    bool granted = namespace_pin(fixture.namespace, fixture.caller, pin);
    namespace_unlock(fixture.namespace, fixture.caller);
    return granted;
}

Test(namespace, a_pin_parks_writers_and_does_not_starve_them)
{
    cr_assert(try_pin(PIN_TO_READ));
    cr_assert_eq(fixture_set(&fixture, "@@/K:1", "{}", 0), STATUS_BUSY);
    cr_assert_not(try_pin(PIN_TO_READ));
    namespace_unpin(fixture.namespace, PIN_TO_READ);
    cr_assert_not(try_pin(PIN_TO_READ));
    cr_assert_eq(fixture_set(&fixture, "@@/K:1", "{}", 0), STATUS_OK);

    cr_assert(try_pin(PIN_TO_WRITE));
    cr_assert_not(try_pin(PIN_TO_WRITE));
    struct commit commit = {.holds_pin = true};
    cr_assert_eq(commit_run(&commit, fixture.namespace, fixture.caller), STATUS_OK);
    cr_assert_eq(fixture_set(&fixture, "@@/K:1", "{}", 0), STATUS_BUSY);
    namespace_unpin(fixture.namespace, PIN_TO_WRITE);
    fixture.caller->now += 2; /* That writer never comes back. */
    cr_assert(try_pin(PIN_TO_READ));
    namespace_unpin(fixture.namespace, PIN_TO_READ);
}

Test(namespace, mass_expiry_is_sliced_and_holds_up_no_lookup_or_write)
{
    fill("", 5000, START_TIME + 1);
    struct caller *ahead = fixture.caller;
    ahead->now++;
    cr_assert_not(fixture_has(&fixture, "@@/K:5000"));
    fixture.caller = store_join(fixture.store, START_TIME);
    cr_assert_not(fixture_has(&fixture, "@@/K:5000"), "a slower clock revived it");
    store_leave(ahead);

    cr_assert_eq(fixture_set(&fixture, "@@/K:5000", "{}", 0), STATUS_OK);
    cr_assert_eq(namespace_lock(fixture.namespace, fixture.caller), STATUS_AGAIN);
    cr_assert_gt(maintain(fixture.caller), 10);
    struct catalog_stats stats = catalog_stats(store_catalog(fixture.store));
    cr_assert(stats.entities == 1 && stats.index_rows == 2 && stats.indexes == 1);
}

Test(namespace, what_expired_on_a_full_disk_stays_gone)
{
    fill("", 3, START_TIME + 1);
    fixture.log.admits = STATUS_NO_DISK;
    cr_assert_eq(fixture_set(&fixture, "@@/K:9", "{}", 0), STATUS_NO_DISK);
    fixture.caller->now++;
    maintain(fixture.caller);
    cr_assert_eq(catalog_stats(store_catalog(fixture.store)).entities, 0);

    struct fixture restored;
    fixture_restore(&restored, buffer_slice(&fixture.log.records), START_TIME, false);
    cr_assert_not(fixture_has(&restored, "@@/K:1"));
    fixture_close(&restored);
}

Test(namespace, a_dropped_one_is_freed_in_slices_once_nobody_holds_it)
{
    size_t before = pinned();
    cr_assert_eq(catalog_create(fixture.caller, SLICE("a"), false), STATUS_OK);
    fill("a", 10000, EXPIRES_NEVER);
    struct caller *other = store_join(fixture.store, START_TIME);
    struct namespace *borrowed;
    cr_assert_eq(catalog_find(other, SLICE("a"), &borrowed), STATUS_OK);

    cr_assert_eq(catalog_drop(fixture.caller, SLICE("a"), false), STATUS_OK);
    cr_assert_eq(maintain(fixture.caller), 0);
    cr_assert_eq(namespace_lock(borrowed, other), STATUS_REFUSED);
    cr_assert_eq(other->depends_on, fixture.log.records.size);
    store_leave(other);
    cr_assert_gt(maintain(fixture.caller), 5);
    cr_assert_eq(pinned(), before);
}

Test(namespace, a_build_outlives_its_job_but_not_a_crash)
{
    fill("", 1000, EXPIRES_NEVER);
    struct index_column column = {SLICE("n"), true};
    struct schema_change change = {
        .action = SCHEMA_CREATE_INDEX, .kind = SLICE("K"), .columns = &column, .column_count = 1};
    struct job *job;
    cr_assert_eq(schema_start(fixture.namespace, fixture.caller, &change, &job), STATUS_OK);
    cr_assert_eq(job->step(job, fixture.caller, NULL), STATUS_AGAIN);
    job->free(job, fixture.caller);
    const struct index *index = namespace_kind(fixture.namespace, SLICE("K"))->indexes;
    cr_assert_not(index->ready);
    fixture_assert_restores(&fixture, buffer_slice(&fixture.log.records));

    maintain(fixture.caller);
    cr_assert(index->ready && skiplist_count(index->rows) == 1000);
    cr_assert_eq(fixture_declare(&fixture, change), STATUS_REFUSED);
    fixture_assert_restores(&fixture, buffer_slice(&fixture.log.records));
}

static uint64_t reserve(struct fixture *in, const char *path, uint64_t count)
{
    uint64_t last;
    struct operation incr = {.verb = VERB_ADD_TO, .delta = count};
    cr_assert_eq(fixture_run(in, path, incr, &last), STATUS_OK);
    return last;
}

Test(namespace, reserved_ids_step_over_large_ids_in_use)
{
    fixture_set(&fixture, "@@/K:140737488355327", "{}", 0); /* The last that moves the sequence. */
    uint64_t mark = reserve(&fixture, "@@/K", 0);
    fixture_set(&fixture, "@@/K:140737488355330", "{}", 0);
    fixture_set(&fixture, "@@/K:9223372036854775807", "{}", 0);
    cr_assert_eq(reserve(&fixture, "@@/K", 1), mark + 1);
    cr_assert_eq(reserve(&fixture, "@@/K", 2), mark + 5);
}

Test(namespace, a_second_reserves_fewer_ids_than_recovery_skips)
{
    const uint64_t most = (uint64_t)1 << 32;
    struct operation two = {.verb = VERB_ADD_TO, .delta = 2};
    cr_assert_eq(reserve(&fixture, "@@/K", most - 1), most - 1);
    cr_assert_eq(fixture_run(&fixture, "@@/K", two, NULL), STATUS_REFUSED);
    cr_assert_eq(fixture.caller->error.code, ERROR_TOO_LARGE);
    cr_assert_eq(reserve(&fixture, "@@/K", 1), most);
    fixture.caller->now++;
    cr_assert_eq(reserve(&fixture, "@@/K", 2), most + 2);
}

Test(namespace, numbers_that_a_lost_log_held_are_skipped)
{
    fill("", 1, EXPIRES_NEVER);
    size_t kept = fixture.log.records.size;
    fill("", 100, EXPIRES_NEVER);
    uint64_t known = reserve(&fixture, "@@/K", 1000), unknown = reserve(&fixture, "@@/L", 1000);

    struct fixture restored;
    fixture_restore(&restored, slice_head(buffer_slice(&fixture.log.records), kept), START_TIME,
                    true);
    cr_assert_gt(reserve(&restored, "@@/K", 1), known);
    cr_assert_gt(reserve(&restored, "@@/L", 1), unknown);
    uint64_t version;
    fixture_run(&restored, "@@/K:2", (struct operation){.verb = VERB_STORE, .value = SLICE("{}")},
                &version);
    cr_assert_gt(version, 101);
    fixture_close(&restored);
}

Test(namespace, a_snapshot_survives_older_records_of_a_name_that_was_reused)
{
    for (int round = 0; round < 2; round++) {
        catalog_drop(fixture.caller, SLICE("a"), true);
        catalog_create(fixture.caller, SLICE("a"), false);
        fixture_set(&fixture, round ? "@@a/K:2" : "@@a/K:1", "{}", 0);
    }
    struct recording snapshot;
    recording_init(&snapshot);
    struct store_scan *scan = store_scan_new(fixture.caller);
    while (store_scan_step(scan, fixture.caller, &snapshot.journal) == STATUS_AGAIN) continue;
    store_scan_free(scan, fixture.caller);
    buffer_append(&snapshot.records, buffer_slice(&fixture.log.records));

    struct fixture restored;
    cr_assert_eq(fixture_restore(&restored, buffer_slice(&snapshot.records), START_TIME, false),
                 STATUS_OK);
    cr_assert(fixture_has(&restored, "@@a/K:2") && !fixture_has(&restored, "@@a/K:1"));
    fixture_close(&restored);
    buffer_free(&snapshot.records);
}

static void *churn(void *unused)
{
    struct fixture own = {.caller = store_join(fixture.store, START_TIME)};
    for (unsigned step = 0; step < 3000; step++) {
        catalog_create(own.caller, SLICE("a"), true);
        fixture_set(&own, "@@a/K:1", "{\"n\":1}", step % 2 ? EXPIRES_AT_ONCE : EXPIRES_NEVER);
        fixture_has(&own, "@@a/K:1");
        if (step % 3 == 0) catalog_drop(own.caller, SLICE("a"), true);
        store_maintain(own.caller);
        store_end_turn(own.caller);
    }
    store_leave(own.caller);
    return unused;
}

Test(namespace, threads_create_use_and_drop_one_name)
{
    size_t before = pinned();
    store_attach(fixture.store, NULL); /* The recording is for one thread. */
    store_end_turn(fixture.caller);
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_create(&threads[i], NULL, churn, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    catalog_drop(fixture.caller, SLICE("a"), true);
    maintain(fixture.caller);
    cr_assert_eq(pinned(), before);
}
