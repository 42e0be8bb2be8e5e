#include "tests/core/entity/fixture.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <inttypes.h>

#include "core/base/decimal.h"
#include "core/base/hash.h"
#include "core/base/varint.h"
#include "core/entity/key.h"

unsigned allocations_until_failure;

static bool may_allocate(void)
{
    return !allocations_until_failure || --allocations_until_failure;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's names. */
#define WRAP(name, parameters, arguments)                       \
    void *__real_##name parameters;                             \
    void *__wrap_##name parameters;                             \
    void *__wrap_##name parameters                              \
    {                                                           \
        return may_allocate() ? __real_##name arguments : NULL; \
    }
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *block, size_t size), (block, size))

int __real_posix_memalign(void **block, size_t alignment, size_t size);
int __wrap_posix_memalign(void **block, size_t alignment, size_t size);
int __wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
    return may_allocate() ? __real_posix_memalign(block, alignment, size) : ENOMEM;
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static enum status admit(struct journal *journal, size_t size)
{
    (void)size;
    return ((struct recording *)journal)->admits;
}

static uint64_t append(struct journal *journal, uint64_t lanes, const struct slice *parts,
                       size_t count)
{
    (void)lanes;
    unsigned until_failure = allocations_until_failure;
    allocations_until_failure = 0;
    struct buffer *records = &((struct recording *)journal)->records;
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += parts[i].size;
    varint_append(records, size);
    for (size_t i = 0; i < count; i++) buffer_append(records, parts[i]);
    allocations_until_failure = until_failure;
    return records->size;
}

void recording_init(struct recording *recording)
{
    *recording = (struct recording){.journal = {admit, append}};
}

enum status fixture_restore(struct fixture *fixture, struct slice records, uint32_t now,
                            bool skip_ahead)
{
    struct store_options options = {
        .memory_limit = 1 << 30, .value_size_max = 1 << 20, .workers = 1};
    fixture->store = store_new(&options);
    fixture->caller = store_join(fixture->store, now);
    recording_init(&fixture->log);

    enum status status = STATUS_OK;
    for (struct reader reader = {.rest = records}; status == STATUS_OK && reader.rest.size;) {
        struct slice record = reader_string(&reader);
        size_t applied;
        status =
            reader.failed ? STATUS_REFUSED : store_replay(fixture->caller, &record, 1, &applied);
    }
    bool diverged;
    struct store_replay_end how = {.skip_ahead = skip_ahead};
    if (status == STATUS_OK) status = store_replay_end(fixture->caller, how, &diverged);
    store_attach(fixture->store, &fixture->log.journal);
    catalog_find(fixture->caller, SLICE(""), &fixture->namespace);
    return status;
}

void fixture_open(struct fixture *fixture)
{
    cr_assert_eq(fixture_restore(fixture, (struct slice){0}, START_TIME, false), STATUS_OK);
}

void fixture_close(struct fixture *fixture)
{
    store_leave(fixture->caller);
    store_free(fixture->store);
    buffer_free(&fixture->log.records);
}

struct number_receiver {
    struct receiver receiver;
    uint64_t number;
};

static void receive(struct receiver *receiver, const struct view *view)
{
    uint64_t *number = &((struct number_receiver *)receiver)->number;
    if (!decimal_parse(view->value, number)) *number = view->cas;
}

enum status fixture_run(struct fixture *fixture, const char *key, struct operation operation,
                        uint64_t *number)
{
    struct number_receiver receiver = {.receiver = {receive}};
    address_parse(&operation.address, slice_from_string(key), 0);
    enum status status = store_run(fixture->caller, NULL, &operation, &receiver.receiver);
    if (number) *number = receiver.number;
    return status;
}

enum status fixture_set(struct fixture *fixture, const char *key, const char *json,
                        uint32_t expires)
{
    struct operation set = {
        .verb = VERB_STORE, .value = slice_from_string(json), .expires = expires};
    return fixture_run(fixture, key, set, NULL);
}

bool fixture_has(struct fixture *fixture, const char *key)
{
    return fixture_run(fixture, key, (struct operation){.verb = VERB_GET}, NULL) == STATUS_OK;
}

enum status fixture_declare(struct fixture *fixture, struct schema_change change)
{
    struct job *job;
    enum status status = schema_start(fixture->namespace, fixture->caller, &change, &job);
    if (status != STATUS_OK) return status;
    while ((status = job->step(job, fixture->caller, NULL)) == STATUS_AGAIN) continue;
    job->free(job, fixture->caller);
    return status;
}

/* The dump is lines, which are sorted at the end. */

static void dump_declaration(void *out, const struct schema_change *change)
{
    schema_write_gql(out, change);
    buffer_append_byte(out, '\n');
}

static void dump_entity(void *out, void *stored)
{
    const struct entity *entity = stored;
    buffer_printf(out, "%s v%" PRIu64 " x%u %.*s\n", key_quote(entity_key(entity)).text,
                  entity->version, entity->expires, SLICE_PRINTF(entity_json(entity)));
}

static void dump_index(struct buffer *out, const struct index *index)
{
    if (!index || !index->ready) return;
    uint64_t hash = 0;
    struct skiplist_cursor cursor = skiplist_seek_rank(index->rows, 0);
    for (; skiplist_row(&cursor).size; skiplist_next(&cursor))
        hash = hash_bytes(skiplist_row(&cursor), hash);
    buffer_printf(out, " index of %zu rows, %" PRIx64, skiplist_count(index->rows), hash);
}

static void dump_kind(struct buffer *out, const struct namespace *namespace,
                      const struct kind *kind)
{
    schema_list_kind(namespace, kind, dump_declaration, out);
    if (!skiplist_count(kind->keys->rows)) return;
    buffer_printf(out, "%.*s has %zu bytes", SLICE_PRINTF(kind->name), kind->entity_bytes);
    dump_index(out, kind->keys);
    for (const struct index *index = kind->indexes; index; index = index->next) {
        if (!index->ready) continue;
        buffer_append_byte(out, '\n');
        dump_index(out, index);
    }
    for (const struct property *each = kind->properties; each; each = each->hh.next) {
        buffer_printf(out,
                      "\n%.*s.%.*s in %" PRIu64 ", %" PRIu64 " arrays:", SLICE_PRINTF(kind->name),
                      SLICE_PRINTF(each->name), each->entities, each->multi_valued);
        for (size_t type = 0; type < VALUE_TYPES; type++)
            buffer_printf(out, " %" PRIu64, each->types[type]);
        dump_index(out, each->index);
    }
    buffer_append_byte(out, '\n');
}

static int compare_lines(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}

static struct buffer sort_lines(struct slice text)
{
    struct buffer list = {0}, sorted = {0};
    while (text.data && text.size) {
        const char *end = memchr(text.data, '\n', text.size);
        struct slice line = slice_head(text, (size_t)(end - text.data) + 1);
        buffer_append(&list, (struct slice){(const char *)&line, sizeof line});
        text = slice_skip(text, line.size);
    }
    struct slice *lines = (struct slice *)list.data;
    size_t count = list.size / sizeof *lines;
    if (count) qsort(lines, count, sizeof *lines, compare_lines);
    for (size_t i = 0; i < count; i++) buffer_append(&sorted, lines[i]);
    buffer_free(&list);
    return sorted;
}

struct buffer fixture_dump(struct fixture *fixture)
{
    struct namespace *namespace = fixture->namespace;
    enum status status;
    while ((status = namespace_lock(namespace, fixture->caller)) == STATUS_AGAIN) continue;
    cr_assert_eq(status, STATUS_OK);
    struct buffer out = {0};
    for (uint64_t cursor = 0;
         (cursor = namespace_each_entity(namespace, cursor, dump_entity, &out));)
        continue;
    for (const struct kind *kind = namespace_kinds(namespace); kind; kind = kind->hh.next)
        dump_kind(&out, namespace, kind);
    schema_list_queries(namespace, dump_declaration, &out);
    dump_index(&out, namespace_keys(namespace));
    buffer_append_byte(&out, '\n');
    namespace_unlock(namespace, fixture->caller);
    struct buffer sorted = sort_lines(buffer_slice(&out));
    buffer_free(&out);
    return sorted;
}

void fixture_assert_restores(struct fixture *fixture, struct slice records)
{
    struct fixture restored;
    cr_assert_eq(fixture_restore(&restored, records, fixture->caller->now, false), STATUS_OK);
    struct buffer live = fixture_dump(fixture), copy = fixture_dump(&restored);
    size_t same = 0;
    while (same < live.size && same < copy.size && live.data[same] == copy.data[same]) same++;
    size_t shown = same > 60 ? same - 60 : 0;
    cr_assert(same == live.size && same == copy.size, "live:\n%.*s\nrestored:\n%.*s",
              SLICE_PRINTF(slice_head(slice_skip(buffer_slice(&live), shown), 200)),
              SLICE_PRINTF(slice_head(slice_skip(buffer_slice(&copy), shown), 200)));
    buffer_free(&live);
    buffer_free(&copy);
    fixture_close(&restored);
}
