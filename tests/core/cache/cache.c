#include "core/cache/cache.h"

#include <pthread.h>
#include <stdio.h>

#include "core/base/varint.h"
#include "core/store.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

enum { START = 1800000000, MIB = 1 << 20 };

/* A journal that keeps its records, each as a string. */
struct tape {
    struct journal journal;
    struct buffer records;
};

static enum status tape_admit(struct journal *journal, size_t size)
{
    (void)journal, (void)size;
    return STATUS_OK;
}

static uint64_t tape_append(struct journal *journal, uint64_t lanes, const struct slice *parts,
                            size_t count)
{
    (void)lanes;
    struct buffer *records = &((struct tape *)journal)->records;
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += parts[i].size;
    varint_append(records, size);
    for (size_t i = 0; i < count; i++) buffer_append(records, parts[i]);
    return records->size;
}

static struct tape tape_new(void)
{
    return (struct tape){.journal = {tape_admit, tape_append}};
}

static void tape_play(const struct tape *tape, size_t from, struct caller *caller)
{
    struct reader reader = {.rest = slice_skip(buffer_slice(&tape->records), from)};
    while (reader.rest.size) {
        struct slice record = reader_string(&reader);
        size_t applied;
        if (store_replay(caller, &record, 1, &applied) != STATUS_OK) cr_assert_fail("replay");
    }
}

static struct caller *open_store(size_t memory_limit, bool evicts, uint32_t now)
{
    struct store_options options = {.memory_limit = memory_limit,
                                    .value_size_max = MIB,
                                    .evicts = evicts,
                                    .workers = 1,
                                    .hash_seed = now};
    return store_join(store_new(&options), now);
}

static void close_store(struct caller *caller)
{
    struct store *store = caller->store;
    store_leave(caller);
    store_free(store);
}

static struct seen {
    struct receiver receiver;
    struct view view;
    char value[MIB];
} seen;

static void receive(struct receiver *receiver, const struct view *view)
{
    (void)receiver;
    seen.view = *view;
    seen.view.value.data = seen.value;
    slice_copy(seen.value, view->value);
}

static enum status run(struct caller *caller, unsigned key, struct operation operation)
{
    char text[16];
    struct slice name = {text, (size_t)snprintf(text, sizeof text, "key%u", key)};
    address_parse(&operation.address, name, caller->commons->hash_seed);
    seen.receiver.receive = receive;
    return store_run(caller, NULL, &operation, &seen.receiver);
}

static bool has(struct caller *caller, unsigned key)
{
    return run(caller, key, (struct operation){.verb = VERB_GET}) == STATUS_OK;
}

/* A value is a run of this pattern, so the model needs only its start and size. */
static struct slice pattern(unsigned start, size_t size)
{
    static char bytes[MIB + 256];
    if (!bytes[1])
        for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (char)i;
    return (struct slice){bytes + start % 256, size};
}

static enum status set(struct caller *caller, unsigned key, size_t size, uint32_t expires)
{
    return run(
        caller, key,
        (struct operation){.verb = VERB_STORE, .value = pattern(key, size), .expires = expires});
}

static struct cache_stats stats_of(struct caller *caller)
{
    return cache_stats(store_cache(caller->store), caller);
}

enum { KEYS = 3000 };

static struct modelled {
    bool present;
    unsigned start, size;
    uint32_t flags, expires;
    uint64_t cas;
} model[KEYS];

static void check_key(struct caller *caller, unsigned key)
{
    const struct modelled *item = &model[key];
    bool wanted = item->present && !has_expired(item->expires, caller->now);
    if (has(caller, key) != wanted) cr_assert_fail("key %u: presence should be %d", key, wanted);
    if (wanted && (!slice_equal(seen.view.value, pattern(item->start, item->size)) ||
                   seen.view.flags != item->flags || seen.view.expires != item->expires ||
                   seen.view.cas != item->cas))
        cr_assert_fail("key %u differs from the model", key);
}

static void change_at_random(struct caller *caller, struct rng *rng)
{
    unsigned key = rng_below(rng, KEYS), choice = rng_below(rng, 10);
    struct modelled *item = &model[key];
    bool present = item->present && !has_expired(item->expires, caller->now);
    uint32_t expires = rng_one_in(rng, 3) ? caller->now + rng_below(rng, 20) : EXPIRES_NEVER;
    unsigned size = rng_one_in(rng, 100) ? rng_below(rng, 30000) : rng_below(rng, 4) * 50;
    struct operation operation = {.verb = VERB_STORE, .expires = expires};

    if (choice < 6) {
        *item = (struct modelled){true, rng_below(rng, 256), size, rng_below(rng, 3), expires, 0};
        operation.value = pattern(item->start, size);
        operation.flags = item->flags;
        present = true;
    } else if (choice == 6) {
        operation.mode = MODE_APPEND;
        operation.value = pattern(item->start + item->size, size);
        item->size += present ? size : 0;
    } else if (choice == 7) {
        operation.mode = MODE_PREPEND;
        operation.value = pattern(item->start -= size, size);
        item->size += present ? size : 0;
    } else if (choice == 8) {
        operation.verb = VERB_GET;
        operation.options = OPTION_EXPIRES;
        if (present) item->expires = expires;
    } else {
        operation.verb = VERB_DELETE;
        item->present = false;
    }
    if ((run(caller, key, operation) == STATUS_OK) != present) cr_assert_fail("key %u", key);
    if (present && operation.verb == VERB_STORE) item->cas = seen.view.cas;
}

SUITE(cache);

Test(cache, agrees_with_model_and_so_does_a_snapshot_taken_under_writes)
{
    enum { STEPS = 200000 };
    struct rng rng = rng_for_test();
    struct tape log = tape_new(), snapshot = tape_new();
    struct caller *caller = open_store(16 * MIB, true, START);
    store_attach(caller->store, &log.journal);

    struct store_scan *scan = NULL;
    size_t cut = 0;
    enum status scanning = STATUS_AGAIN;
    for (unsigned step = 0; step < STEPS || scanning == STATUS_AGAIN; step++) {
        change_at_random(caller, &rng);
        check_key(caller, rng_below(&rng, KEYS));
        if (step % 500 == 0) caller->now++, store_maintain(caller);
        if (step == STEPS / 2) {
            cr_assert_eq(cache_flush(store_cache(caller->store), caller, 0), STATUS_OK);
            memset(model, 0, sizeof model);
        }
        if (step == STEPS - 2000) scan = store_scan_new(caller), cut = log.records.size;
        if (scan && scanning == STATUS_AGAIN && step % 200 == 0)
            scanning = store_scan_step(scan, caller, &snapshot.journal);
    }
    store_scan_free(scan, caller);
    cr_assert_eq(stats_of(caller).evicted, 0, "overwrites alone must not fill memory");

    struct caller *restored = open_store(64 * MIB, true, caller->now);
    tape_play(&snapshot, 0, restored);
    tape_play(&log, cut, restored);
    bool diverged;
    cr_assert_eq(store_replay_end(restored, (struct store_replay_end){0}, &diverged), STATUS_OK);
    cr_assert_not(diverged);
    for (unsigned key = 0; key < KEYS; key++) check_key(restored, key);
    set(restored, 0, 1, EXPIRES_NEVER);
    for (unsigned key = 0; key < KEYS; key++)
        if (seen.view.cas <= model[key].cas) cr_assert_fail("a CAS value could be reissued");

    close_store(restored);
    close_store(caller);
    buffer_free(&log.records);
    buffer_free(&snapshot.records);
}

Test(cache, a_scan_does_not_evict_what_is_read_and_evictions_are_logged)
{
    enum { HOT = 5000, SCANNED = 200000, LIMIT = 8 * MIB };
    struct tape log = tape_new();
    struct caller *caller = open_store(LIMIT, true, START);
    store_attach(caller->store, &log.journal);
    for (unsigned key = 0; key < HOT; key++) set(caller, key, 200, EXPIRES_NEVER), has(caller, key);
    for (unsigned key = HOT; key < SCANNED; key++) set(caller, key, 200, EXPIRES_NEVER);
    cr_assert_leq(stats_of(caller).memory, LIMIT + LIMIT / 32);

    struct caller *roomier = open_store(256 * MIB, true, START);
    tape_play(&log, 0, roomier);
    for (unsigned key = 0; key < SCANNED; key++) {
        if (key < HOT && !has(caller, key)) cr_assert_fail("hot key %u was evicted", key);
        if (has(caller, key) != has(roomier, key)) cr_assert_fail("key %u differs", key);
    }
    close_store(roomier);
    close_store(caller);
    buffer_free(&log.records);
}

Test(cache, expired_items_go_unasked_and_never_push_out_lasting_ones_in_replay)
{
    enum { LASTING = 10000, ROUNDS = 20, FLEETING = 10000, LIMIT = 8 * MIB };
    struct tape log = tape_new();
    struct caller *caller = open_store(LIMIT, true, START);
    store_attach(caller->store, &log.journal);
    unsigned key = 0;
    while (key < LASTING) set(caller, key++, 200, EXPIRES_NEVER);
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; i < FLEETING; i++) set(caller, key++, 200, caller->now + 1);
        caller->now++;
        for (unsigned tick = 0; tick < 10; tick++)
            while (store_maintain(caller)) continue;
        cr_assert_eq(stats_of(caller).items, LASTING);
    }

    struct caller *restored = open_store(LIMIT, true, START);
    tape_play(&log, 0, restored);
    bool diverged;
    cr_assert_eq(store_replay_end(restored, (struct store_replay_end){0}, &diverged), STATUS_OK);
    for (unsigned i = 0; i < key; i++)
        if (has(restored, i) != (i < LASTING)) cr_assert_fail("key %u, clock set back", i);
    close_store(restored);
    close_store(caller);
    buffer_free(&log.records);
}

Test(cache, without_eviction_a_delete_makes_room_at_once)
{
    enum { LIMIT = 4 * MIB };
    struct caller *caller = open_store(LIMIT, false, START);
    unsigned count = 100000;
    while (set(caller, count, 100, EXPIRES_NEVER) == STATUS_OK) count++;
    cr_assert_eq(set(caller, count, 100, EXPIRES_NEVER), STATUS_NO_MEMORY);
    cr_assert_gt(count - 100000, LIMIT / 200);

    for (unsigned key = 100000; key < count; key += 2) {
        if (run(caller, key, (struct operation){.verb = VERB_DELETE}) != STATUS_OK ||
            set(caller, key, 100, EXPIRES_NEVER) != STATUS_OK)
            cr_assert_fail("key %u", key);
    }
    cr_assert_eq(stats_of(caller).items, count - 100000);
    cr_assert_leq(stats_of(caller).memory, LIMIT + LIMIT / 16);
    close_store(caller);
}

Test(cache, a_delayed_flush_takes_what_was_written_while_it_waited)
{
    struct caller *caller = open_store(4 * MIB, true, START);
    cr_assert_eq(cache_flush(store_cache(caller->store), caller, START + 5), STATUS_OK);
    set(caller, 1, 10, EXPIRES_NEVER);
    caller->now += 4;
    cr_assert(has(caller, 1));
    caller->now++;
    set(caller, 2, 10, EXPIRES_NEVER);
    cr_assert_not(has(caller, 1));
    cr_assert(has(caller, 2));
    close_store(caller);
}

Test(cache, maintenance_ends_in_the_last_second_of_time)
{
    struct caller *caller = open_store(64 * MIB, true, START);
    cr_assert_eq(set(caller, 1, 10, EXPIRES_NEVER), STATUS_OK);
    cr_assert_eq(set(caller, 2, 10, UINT32_MAX), STATUS_OK);
    caller->now = UINT32_MAX;
    for (unsigned slices = 0; store_maintain(caller); slices++) cr_assert_lt(slices, 10);
    cr_assert_eq(stats_of(caller).items, 1);
    close_store(caller);
}

static enum status admit_only_what_frees(struct journal *journal, size_t size)
{
    (void)journal;
    return size ? STATUS_NO_DISK : STATUS_OK;
}

Test(cache, a_write_without_a_value_leaves_the_logs_margin_to_a_flush)
{
    struct caller *caller = open_store(64 * MIB, true, START);
    struct tape tape = {.journal = {admit_only_what_frees, tape_append}};
    store_attach(caller->store, &tape.journal);
    cr_assert_eq(set(caller, 1, 0, EXPIRES_NEVER), STATUS_NO_DISK);
    cr_assert_eq(cache_flush(store_cache(caller->store), caller, 0), STATUS_OK);
    close_store(caller);
    buffer_free(&tape.records);
}

struct admission {
    struct commons *commons;
    size_t size;
    enum status status;
};

static void *ask_admission(void *argument)
{
    struct admission *admission = argument;
    admission->status = commons_admit(admission->commons, admission->size);
    return NULL;
}

static enum status admit_on_another_thread(struct commons *commons, size_t size)
{
    struct admission admission = {commons, size, STATUS_REFUSED};
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, ask_admission, &admission), 0);
    pthread_join(thread, NULL);
    return admission.status;
}

Test(cache, threads_take_turns_at_large_changes)
{
    struct caller *caller = open_store(64 * MIB, true, START);
    struct tape tape = tape_new();
    store_attach(caller->store, &tape.journal);
    for (int i = 0; i < 2; i++) cr_assert_eq(commons_admit(caller->commons, 8 * MIB), STATUS_OK);
    cr_assert_eq(admit_on_another_thread(caller->commons, 8 * MIB), STATUS_BUSY);
    cr_assert_eq(admit_on_another_thread(caller->commons, MIB), STATUS_OK);
    store_end_turn(caller);
    cr_assert_eq(admit_on_another_thread(caller->commons, 8 * MIB), STATUS_OK);
    close_store(caller);
}

Test(cache, ages_and_expiry_are_reported)
{
    struct caller *caller = open_store(8 * MIB, true, START);
    cr_assert_eq(set(caller, 0, 1000, START + 5), STATUS_OK);
    cr_assert_eq(set(caller, 1, 1000, START + 500), STATUS_OK);
    caller->now += 7;
    cr_assert_not(has(caller, 0));
    cr_assert_eq(stats_of(caller).expired_on_request, 1);
    cr_assert_eq(stats_of(caller).idle_seconds, 7);

    for (unsigned key = 2; key < 4000; key++) set(caller, key, 1000, EXPIRES_NEVER);
    caller->now += 3;
    for (unsigned key = 4000; key < 9000; key++) set(caller, key, 1000, EXPIRES_NEVER);
    cr_assert_eq(stats_of(caller).evicted_expiring, 1);
    cr_assert_eq(stats_of(caller).evicted_idle_seconds, 3);
    close_store(caller);
}

Test(cache, a_flush_is_skipped_only_when_it_would_change_nothing)
{
    struct caller *caller = open_store(64 * MIB, true, START);
    struct cache *cache = store_cache(caller->store);
    for (unsigned key = 0; key < 3; key++) {
        set(caller, key, 10, EXPIRES_NEVER);
        cr_assert_eq(cache_flush(cache, caller, 0), STATUS_OK);
        cr_assert_not(has(caller, key));
    }

    cache_flush(cache, caller, START + 5);
    cache_flush(cache, caller, 0); /* Which ends the pending one. */
    set(caller, 1, 10, EXPIRES_NEVER);
    caller->now += 5;
    cr_assert(has(caller, 1));
    close_store(caller);
}

Test(cache, eviction_resumes_after_other_data_left_it_nothing_to_evict)
{
    struct caller *caller = open_store(16 * MIB, true, START);
    for (unsigned key = 0; key < 1000; key++) set(caller, key, 1000, EXPIRES_NEVER);
    commons_pin(caller->commons, 16 * MIB);
    for (int turn = 0; turn < 10; turn++) store_end_turn(caller);
    cr_assert_eq(stats_of(caller).items, 0);

    commons_pin(caller->commons, -8 * MIB);
    for (unsigned key = 0; key < 20000; key++) set(caller, key, 1000, EXPIRES_NEVER);
    cr_assert(has(caller, 19999));
    cr_assert_leq(stats_of(caller).memory, 9 * MIB);
    close_store(caller);
}

Test(cache, maintenance_frees_all_that_flushes_leave)
{
    struct caller *caller = open_store(64 * MIB, true, START);
    for (int flushes = 0; flushes < 2; flushes++) {
        for (unsigned key = 0; key < 50000; key++) set(caller, key, 10, EXPIRES_NEVER);
        cache_flush(store_cache(caller->store), caller, 0);
    }
    cr_assert_gt(caller->commons->memory_items, 0);
    while (store_maintain(caller)) continue;
    cr_assert_eq(caller->commons->memory_items, 0);
    close_store(caller);
}
