#include "tests/fuzz/fixture.h"

#include <inttypes.h>
#include <jansson.h>

#include "core/base/hash.h"
#include "core/base/utf8.h"
#include "core/base/varint.h"
#include "core/cache/records.h"
#include "core/entity/catalog.h"
#include "core/query/statement.h"
#include "core/transaction/export.h"
#include "tests/fuzz/scarcity.h"

enum { HASH_SEED = 1 };

static enum status tape_admit(struct journal *journal, size_t size)
{
    (void)journal;
    (void)size;
    return STATUS_OK;
}

static uint64_t tape_append(struct journal *journal, uint64_t lanes, const struct slice *parts,
                            size_t count)
{
    (void)lanes;
    struct buffer *records = &((struct tape *)journal)->records;
    struct scarcity scarcity = scarcity_set((struct scarcity){0}); /* Appending cannot fail. */
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += parts[i].size;
    varint_append(records, size);
    for (size_t i = 0; i < count; i++) buffer_append(records, parts[i]);
    scarcity_set(scarcity);
    return records->size;
}

#define TAPE_EMPTY ((struct tape){.journal = {tape_admit, tape_append}})

void fixture_open(struct fixture *fixture, uint32_t now)
{
    struct store_options options = {.memory_limit = 64 << 20,
                                    .value_size_max = FIXTURE_VALUE_SIZE_MAX,
                                    .evicts = true,
                                    .workers = 1,
                                    .hash_seed = HASH_SEED};
    *fixture = (struct fixture){.store = store_new(&options), .log = TAPE_EMPTY};
    CHECK(fixture->store);
    fixture->caller = store_join(fixture->store, now);
    CHECK(fixture->caller);
}

void fixture_close(struct fixture *fixture)
{
    store_leave(fixture->caller);
    store_free(fixture->store);
    buffer_free(&fixture->log.records);
    buffer_free(&fixture->reply);
    *fixture = (struct fixture){0};
}

/* Requests. */

void check_message(const struct error *error)
{
    struct slice message = slice_from_string(error->message);
    CHECK_SHOWING(message.size && utf8_valid(message) && !strpbrk(error->message, "\r\n"), message);
}

struct mark {
    size_t log_size;
    struct catalog_stats stats;
};

static struct mark mark_now(struct fixture *fixture)
{
    return (struct mark){fixture->log.records.size, catalog_stats(store_catalog(fixture->store))};
}

static void check_unchanged(struct fixture *fixture, struct mark before)
{
    struct mark after = mark_now(fixture);
    CHECK(after.log_size == before.log_size);
    CHECK(after.stats.entities == before.stats.entities);
    CHECK(after.stats.index_rows == before.stats.index_rows);
    CHECK(after.stats.counters == before.stats.counters);
}

static bool is_unfinished(enum status status)
{
    return status == STATUS_AGAIN || status == STATUS_BUSY;
}

struct reply_receiver {
    struct receiver receiver;
    struct buffer *reply; /* NULL if the view has no value. */
};

static void receive(struct receiver *receiver, const struct view *view)
{
    struct buffer *reply = ((struct reply_receiver *)receiver)->reply;
    if (reply) buffer_append(reply, view->value);
}

enum status fixture_run(struct fixture *fixture, enum verb verb, struct slice key,
                        struct slice value)
{
    struct operation operation = {.verb = verb, .value = value, .delta = 1};
    address_parse(&operation.address, key, HASH_SEED);
    struct reply_receiver receiver = {{receive}, verb == VERB_STORE ? NULL : &fixture->reply};
    struct mark before = mark_now(fixture);
    buffer_clear(&fixture->reply);
    enum status status;
    do {
        status = store_run(fixture->caller, NULL, &operation, &receiver.receiver);
        store_end_turn(fixture->caller);
    } while (is_unfinished(status));

    if (status == STATUS_REFUSED) check_message(&fixture->caller->error);
    if (status != STATUS_OK) check_unchanged(fixture, before);
    return status;
}

enum status fixture_finish(struct fixture *fixture, struct job *job)
{
    buffer_clear(&fixture->reply);
    enum status status;
    do {
        status = job->step(job, fixture->caller, &fixture->reply);
        store_end_turn(fixture->caller);
    } while (is_unfinished(status));
    job->free(job, fixture->caller);
    store_end_turn(fixture->caller);
    return status;
}

static void check_document(struct slice text)
{
    json_t *document = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    CHECK_SHOWING(json_is_array(json_object_get(document, "rows")), text);
    json_decref(document);
}

static enum status run_statement(struct fixture *fixture, const struct statement_request *request)
{
    struct job *job;
    enum status status = statement_start(fixture->caller, request, &job);
    return status == STATUS_OK ? fixture_finish(fixture, job) : status;
}

enum status fixture_gql(struct fixture *fixture, struct slice text, bool read_only)
{
    struct mark before = mark_now(fixture);
    enum status status =
        run_statement(fixture, &(struct statement_request){.text = text, .read_only = read_only});
    CHECK(status == STATUS_OK || status == STATUS_REFUSED);
    if (status == STATUS_OK) check_document(buffer_slice(&fixture->reply));
    if (status == STATUS_REFUSED) check_message(&fixture->caller->error);
    if (status != STATUS_OK || read_only) check_unchanged(fixture, before);
    return status;
}

void fixture_maintain(struct fixture *fixture)
{
    for (bool more = true; more; store_end_turn(fixture->caller))
        more = store_maintain(fixture->caller);
}

/* Recovery. */

enum status fixture_replay(struct fixture *fixture, struct slice records)
{
    enum status status = STATUS_OK;
    for (struct reader reader = {.rest = records}; status == STATUS_OK && reader.rest.size;) {
        struct slice record = reader_string(&reader);
        if (reader.failed) return refuse(&fixture->caller->error, ERROR_UNSUPPORTED, "cut off");
        char *copy = copy_exactly(record);
        size_t applied;
        status = store_replay(fixture->caller, &(struct slice){copy, record.size}, 1, &applied);
        free(copy);
    }
    bool diverged;
    if (status == STATUS_OK)
        status = store_replay_end(fixture->caller, (struct store_replay_end){0}, &diverged);
    store_end_turn(fixture->caller);
    store_attach(fixture->store, &fixture->log.journal);
    return status;
}

struct buffer fixture_scan(struct fixture *fixture)
{
    struct tape tape = TAPE_EMPTY;
    struct store_scan *scan = store_scan_new(fixture->caller);
    CHECK(scan);
    enum status status;
    do status = store_scan_step(scan, fixture->caller, &tape.journal);
    while (status == STATUS_AGAIN);
    CHECK(status == STATUS_OK);
    store_scan_free(scan, fixture->caller);
    store_end_turn(fixture->caller);
    return tape.records;
}

static void describe_items(struct fixture *fixture, struct buffer *out)
{
    struct buffer records = fixture_scan(fixture);
    for (struct reader reader = {.rest = buffer_slice(&records)}; reader.rest.size;) {
        struct item_record record;
        const struct item_content *item = &record.content;
        if (!item_record_parse(reader_string(&reader), &record) || record.type != RECORD_ITEM ||
            has_expired(item->expires, fixture->caller->now))
            continue;
        buffer_printf(out, "item %.*s %" PRIu64 " %u %u %d %" PRIx64 "\n", SLICE_PRINTF(item->key),
                      item->cas, item->expires, item->flags, record.stale,
                      hash_bytes(item->value[0], 0));
    }
    buffer_free(&records);
}

static void list_namespace(void *names, const struct namespace_summary *summary)
{
    buffer_printf(names, "%.*s\n", SLICE_PRINTF(summary->name));
}

static void describe_namespace(struct fixture *fixture, struct slice name, struct buffer *out)
{
    buffer_printf(out, "namespace %.*s\n", SLICE_PRINTF(name));
    struct statement_request versions = {.namespace = name, .text = SLICE("SELECT __key__")};
    CHECK(run_statement(fixture, &versions) == STATUS_OK);
    buffer_printf(out, "%.*s\n", SLICE_PRINTF(buffer_slice(&fixture->reply)));
    struct job *export;
    CHECK(export_start(fixture->caller, name, &export) == STATUS_OK);
    CHECK(fixture_finish(fixture, export) == STATUS_OK);
    /* Replay may forget an id that a client chose itself and then deleted. */
    for (struct slice rest = buffer_slice(&fixture->reply); rest.size;) {
        struct slice line = take_line(&rest);
        if (contains(line, SLICE(",\"reserved\":")) || slice_starts_with(line, SLICE("{\"end\":")))
            continue;
        buffer_printf(out, "%.*s\n", SLICE_PRINTF(line));
    }
}

/* Lines, in no fixed order. */
static struct buffer describe(struct fixture *fixture)
{
    struct buffer text = {0}, names = {0};
    fixture_maintain(fixture);
    describe_items(fixture, &text);
    catalog_list(fixture->caller, list_namespace, &names);
    for (struct slice rest = buffer_slice(&names); rest.size;)
        describe_namespace(fixture, take_line(&rest), &text);
    buffer_free(&names);
    return text;
}

static uint64_t sum_lines(struct slice text)
{
    uint64_t sum = 0;
    while (text.size) sum += hash_bytes(take_line(&text), 0);
    return sum;
}

static void show_difference(char sign, struct slice text, struct slice other)
{
    while (text.size) {
        struct slice line = take_line(&text);
        if (!contains(other, line)) fprintf(stderr, "%c %.*s\n", sign, SLICE_PRINTF(line));
    }
}

void check_same_data(struct fixture *a, struct fixture *b)
{
    struct buffer first = describe(a), second = describe(b);
    bool same_data = sum_lines(buffer_slice(&first)) == sum_lines(buffer_slice(&second));
    if (!same_data) {
        show_difference('-', buffer_slice(&first), buffer_slice(&second));
        show_difference('+', buffer_slice(&second), buffer_slice(&first));
    }
    CHECK(same_data);
    CHECK(mark_now(a).stats.index_rows == mark_now(b).stats.index_rows);
    buffer_free(&first);
    buffer_free(&second);
}

void check_replays_from(struct fixture *fixture, struct slice records)
{
    struct fixture copy;
    fixture_open(&copy, fixture->caller->now);
    CHECK_SHOWING(fixture_replay(&copy, records) == STATUS_OK,
                  slice_from_string(copy.caller->error.message));
    check_same_data(fixture, &copy);
    fixture_close(&copy);
}

void check_replays_from_scan(struct fixture *fixture)
{
    struct buffer records = fixture_scan(fixture);
    check_replays_from(fixture, buffer_slice(&records));
    buffer_free(&records);
}
