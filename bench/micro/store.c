/* The store and its log, driven as a worker drives them, but with no protocol and no sockets. */
#include <ftw.h>
#include <liburing.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

#include "bench/micro/micro.h"
#include "bench/support.h"
#include "core/base/decimal.h"
#include "persist/persist.h"

/* A turn is what a worker finds waiting on 32 connections that are each 32 deep. */
enum { THREADS = 2, VALUE_SIZE = 100, BATCHES_PER_TURN = 32, HASH_SEED = 1 };
/* Few enough to stay in the CPU's cache, so that the cost of sharing shows. */
enum { ENTITIES = 1000, ENTITY_KEY_SIZE_MAX = sizeof "@@/K:" + DECIMAL_SIZE_MAX };

struct worker {
    _Alignas(2 * CACHE_LINE_SIZE) struct receiver receiver;
    struct rig *rig;
    struct caller *caller;
    uint64_t random, batches, increments;
    char received[VALUE_SIZE + 1];
};

struct rig {
    struct worker workers[THREADS];
    const struct options *options;
    struct store *store;
    struct persist *persist;
    char directory[PATH_MAX];
};

static const char value[VALUE_SIZE];

static void copy_value(struct receiver *receiver, const struct view *view)
{
    struct worker *worker = (struct worker *)receiver;
    *slice_copy(worker->received, slice_head(view->value, VALUE_SIZE)) = '\0';
}

static void ignore_value(struct receiver *receiver, const struct view *view)
{
    (void)receiver, (void)view;
}

static void end_turn(struct worker *worker)
{
    store_end_turn(worker->caller);
    if (worker->rig->persist) persist_submit(worker->rig->persist);
}

static void end_batch(struct worker *worker)
{
    if (++worker->batches % BATCHES_PER_TURN == 0) end_turn(worker);
}

static void run(struct worker *worker, const struct operation *operation)
{
    struct receiver *receiver =
        operation->verb == VERB_STORE ? &(struct receiver){ignore_value} : &worker->receiver;
    enum status status;
    while ((status = store_run(worker->caller, NULL, operation, receiver)) == STATUS_BUSY) {
        end_turn(worker);
        sched_yield();
    }
    if (status != STATUS_OK) errx(EXIT_FAILURE, "an operation ended in status %d", status);
}

static void prepare(struct operation *operation, enum verb verb, char *key, uint64_t number)
{
    *operation = (struct operation){.verb = verb, .value = {value, VALUE_SIZE}};
    digits_write(key, MICRO_KEY_SIZE, number);
    address_parse(&operation->address, (struct slice){key, MICRO_KEY_SIZE}, HASH_SEED);
}

static void run_batch(struct worker *worker, enum verb verb)
{
    char keys[MICRO_BATCH][MICRO_KEY_SIZE];
    struct operation operations[MICRO_BATCH];
    const struct address *addresses[MICRO_BATCH];
    for (size_t i = 0; i < MICRO_BATCH; i++) {
        prepare(&operations[i], verb, keys[i],
                random_below(&worker->random, worker->rig->options->keys));
        addresses[i] = &operations[i].address;
    }
    store_prefetch(worker->caller, addresses, MICRO_BATCH);
    for (size_t i = 0; i < MICRO_BATCH; i++) run(worker, &operations[i]);
    end_batch(worker);
}

static void read_batch(void *worker)
{
    run_batch(worker, VERB_GET);
}

static void write_batch(void *worker)
{
    run_batch(worker, VERB_STORE);
}

static void fill(struct rig *rig)
{
    for (uint64_t i = 0; i < rig->options->keys; i++) {
        char key[MICRO_KEY_SIZE];
        struct operation operation;
        prepare(&operation, VERB_STORE, key, i);
        run(rig->workers, &operation);
        if (i % MICRO_BATCH == 0) end_batch(rig->workers);
    }
    end_turn(rig->workers);
}

static struct operation on_entity(enum verb verb, char *key, uint64_t number)
{
    struct operation operation = {.verb = verb, .value = SLICE("{\"n\":1}")};
    char *end = decimal_write(slice_copy(key, SLICE("@@/K:")), number + 1);
    address_parse(&operation.address, (struct slice){key, (size_t)(end - key)}, HASH_SEED);
    return operation;
}

static void look_up_batch(void *context)
{
    struct worker *worker = context;
    for (size_t i = 0; i < MICRO_BATCH; i++) {
        char key[ENTITY_KEY_SIZE_MAX];
        struct operation operation =
            on_entity(VERB_GET, key, random_below(&worker->random, ENTITIES));
        run(worker, &operation);
    }
    end_batch(worker);
}

static void fill_with_entities(struct rig *rig)
{
    for (uint64_t i = 0; i < ENTITIES; i++) {
        char key[ENTITY_KEY_SIZE_MAX];
        struct operation operation = on_entity(VERB_STORE, key, i);
        run(rig->workers, &operation);
    }
    end_turn(rig->workers);
}

static void ignore_wake(void *context, unsigned watcher)
{
    (void)context, (void)watcher;
}

static void ignore_report(void *context, const char *message)
{
    (void)context, (void)message;
}

static bool uring_allowed(void)
{
    struct io_uring ring;
    if (io_uring_queue_init(1, &ring, 0)) return false;
    io_uring_queue_exit(&ring);
    return true;
}

static void open_log(struct rig *rig)
{
    (void)snprintf(rig->directory, sizeof rig->directory, "%s/kindling-bench-XXXXXX",
                   rig->options->directory);
    if (!mkdtemp(rig->directory))
        err(EXIT_FAILURE, "cannot make a directory in %s", rig->options->directory);
    struct persist_options options = {.directory = rig->directory,
                                      .durability = DURABILITY_SYNC,
                                      .use_uring = uring_allowed(),
                                      .watchers = THREADS,
                                      .wake = ignore_wake,
                                      .report = ignore_report};
    struct persist_failure failure;
    if (!persist_open(&options, rig->store, (uint32_t)time(NULL), &rig->persist, &failure))
        errx(EXIT_FAILURE, "%s", failure.message);
}

static void rig_open(struct rig *rig, const struct options *options, bool logged)
{
    struct store_options store_options = {.memory_limit = (size_t)1 << 40,
                                          .value_size_max = 1 << 20,
                                          .workers = THREADS,
                                          .hash_seed = HASH_SEED};
    *rig = (struct rig){.options = options, .store = must_have(store_new(&store_options))};
    if (logged) open_log(rig);
    for (unsigned i = 0; i < THREADS; i++)
        rig->workers[i] = (struct worker){{copy_value},
                                          rig,
                                          must_have(store_join(rig->store, (uint32_t)time(NULL))),
                                          .random = scramble(options->seed + i)};
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void rig_close(struct rig *rig)
{
    for (unsigned i = 0; i < THREADS; i++) store_leave(rig->workers[i].caller);
    persist_close(rig->persist);
    store_free(rig->store);
    if (rig->directory[0] && nftw(rig->directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS))
        warn("cannot remove %s", rig->directory);
}

static void time_workers(struct micro *micro, struct rig *rig, const char *name,
                         micro_batch_fn *batch, unsigned threads)
{
    micro_time(micro, name, batch, (void *[]){&rig->workers[0], &rig->workers[1]}, threads);
    for (unsigned i = 0; i < threads; i++) end_turn(&rig->workers[i]);
}

void micro_scaling(struct micro *micro)
{
    struct rig rig;
    rig_open(&rig, micro->options, false);
    fill(&rig);
    time_workers(micro, &rig, "read_1_thread", read_batch, 1);
    time_workers(micro, &rig, "read_2_threads", read_batch, 2);
    time_workers(micro, &rig, "write_1_thread", write_batch, 1);
    time_workers(micro, &rig, "write_2_threads", write_batch, 2);
    fill_with_entities(&rig);
    time_workers(micro, &rig, "lookup_1_thread", look_up_batch, 1);
    time_workers(micro, &rig, "lookup_2_threads", look_up_batch, 2);
    rig_close(&rig);

    rig_open(&rig, micro->options, true);
    fill(&rig);
    time_workers(micro, &rig, "logged_write_1_thread", write_batch, 1);
    time_workers(micro, &rig, "logged_write_2_threads", write_batch, 2);
    rig_close(&rig);
}

static void await_log(struct worker *worker, uint64_t position)
{
    end_turn(worker);
    while (persist_settled(worker->rig->persist) < position) sched_yield();
}

/* Appends to the journal directly. Nothing reads these records back. */
static uint64_t append_record(struct worker *worker)
{
    struct journal *journal = store_commons(worker->rig->store)->journal;
    struct slice parts[] = {{(char[1 + MICRO_KEY_SIZE]){RECORD_ITEM}, 1 + MICRO_KEY_SIZE},
                            {value, VALUE_SIZE}};
    enum status status;
    while ((status = journal->admit(journal, parts[0].size + parts[1].size)) == STATUS_BUSY) {
        end_turn(worker);
        sched_yield();
    }
    if (status != STATUS_OK) errx(EXIT_FAILURE, "the log has no room");
    return journal->append(journal, journal_lane(random_below(&worker->random, JOURNAL_LANES)),
                           parts, COUNT_OF(parts));
}

static void append_batch(void *worker)
{
    for (size_t i = 0; i < MICRO_BATCH; i++) append_record(worker);
    end_batch(worker);
}

void micro_log(struct micro *micro)
{
    struct rig rig;
    rig_open(&rig, micro->options, true);
    uint64_t start_ns = now_ns(), commits = 0;
    do {
        await_log(rig.workers, append_record(rig.workers));
        commits++;
    } while ((double)(now_ns() - start_ns) < micro->options->seconds * NS_PER_SECOND);
    micro_record(micro, "log_lone_commit", commits, start_ns);
    time_workers(micro, &rig, "log_append", append_batch, 1);
    rig_close(&rig);
}

static struct operation on_hot_counter(enum verb verb)
{
    struct operation operation = {.verb = verb, .delta = 1};
    address_parse(&operation.address, SLICE("@@/#hot"), HASH_SEED);
    return operation;
}

static void increment_batch(void *context)
{
    struct worker *worker = context;
    struct operation operation = on_hot_counter(VERB_ADD_TO);
    for (size_t i = 0; i < MICRO_BATCH; i++) run(worker, &operation);
    worker->increments += MICRO_BATCH;
    end_batch(worker);
}

static void increment_atomic(void *shared)
{
    for (size_t i = 0; i < MICRO_BATCH; i++) atomic_fetch_add((atomic_uint_fast64_t *)shared, 1);
}

void micro_counter(struct micro *micro)
{
    struct rig rig;
    rig_open(&rig, micro->options, false);
    time_workers(micro, &rig, "counter_1_thread", increment_batch, 1);
    time_workers(micro, &rig, "counter_2_threads", increment_batch, 2);
    struct operation read = on_hot_counter(VERB_GET);
    run(rig.workers, &read);
    if (strtoull(rig.workers[0].received, NULL, 10) !=
        rig.workers[0].increments + rig.workers[1].increments)
        errx(EXIT_FAILURE, "the counter lost increments");
    rig_close(&rig);

    _Alignas(CACHE_LINE_SIZE) atomic_uint_fast64_t shared = 0;
    micro_time(micro, "atomic_1_thread", increment_atomic, (void *[]){&shared}, 1);
    micro_time(micro, "atomic_2_threads", increment_atomic, (void *[]){&shared, &shared}, 2);
}
