/* A RECORD_COUNTER is the namespace's id and then any number of counters, each
 *
 *     | name | 0 |                             if it is absent
 *     | name | expires + 1 | folded total |    otherwise */
#include "core/base/hash.h"
#include "core/counter/cells.h"

enum { SCAN_RECORD_SIZE = 16 * 1024, SCAN_SLICE_SIZE = 128 * 1024 };

static char *write_state(char *to, struct counter_state state)
{
    if (!state.present) return varint_write(to, 0);
    return varint_write(varint_write(to, state.expires + 1ULL), counter_fold(state.total));
}

static char *write_counter(char *to, struct slice name, struct counter_state state)
{
    return write_state(slice_copy(varint_write(to, name.size), name), state);
}

void counter_encode(struct buffer *out, struct slice name, struct counter_state state)
{
    char *to = buffer_reserve(out, name.size + COUNTER_ENCODED_SIZE_MAX);
    if (to) buffer_end_at(out, write_counter(to, name, state));
}

uint64_t counter_log(struct counters *counters, struct counter_cell cell,
                     struct counter_state state)
{
    struct journal *journal = commons_journal(counters->commons);
    if (!journal) return 0;
    char record[COUNTER_HEAD_SIZE_MAX + ADDRESS_SIZE_MAX + COUNTER_ENCODED_SIZE_MAX];
    memcpy(record, counters->head, sizeof counters->head);
    char *end = write_counter(record + counters->head_size, cell.name, state);
    return journal->append(journal, counter_lane(counters, cell.hash),
                           &(struct slice){record, (size_t)(end - record)}, 1);
}

struct scan {
    struct counters *counters;
    struct journal *sink;
    size_t appended;
    size_t size;
    char states[SCAN_RECORD_SIZE + ADDRESS_SIZE_MAX + COUNTER_ENCODED_SIZE_MAX];
};

static void scan_flush(struct scan *scan)
{
    struct slice parts[] = {{scan->counters->head, scan->counters->head_size},
                            {scan->states, scan->size}};
    if (scan->size) scan->sink->append(scan->sink, JOURNAL_ALL_LANES, parts, COUNT_OF(parts));
    scan->appended += scan->size;
    scan->size = 0;
}

static void scan_counter(void *context, void *entry)
{
    struct scan *scan = context;
    const struct counter *counter = entry;
    if (!counter->present) return;
    char *end =
        write_counter(scan->states + scan->size, counter_name(counter), counter_state_of(counter));
    scan->size = (size_t)(end - scan->states);
    if (scan->size >= SCAN_RECORD_SIZE) scan_flush(scan);
}

bool counters_scan(struct counters *counters, struct counter_cursor *cursor, struct journal *sink)
{
    struct scan scan;
    scan.counters = counters;
    scan.sink = sink;
    scan.appended = scan.size = 0;
    while (cursor->partition < COUNTER_PARTITIONS && scan.appended < SCAN_SLICE_SIZE) {
        struct counter_partition *partition = &counters->partitions[cursor->partition];
        spinlock_lock(&partition->lock);
        cursor->block = table_scan(&partition->table, cursor->block, scan_counter, &scan);
        scan_flush(&scan);
        spinlock_unlock(&partition->lock);
        if (!cursor->block) cursor->partition++;
    }
    return cursor->partition < COUNTER_PARTITIONS;
}

static struct counter_state read_state(struct reader *reader)
{
    uint64_t mark = reader_varint(reader);
    if (!mark) return (struct counter_state){0};
    reader->failed |= mark - 1 > UINT32_MAX;
    return (struct counter_state){counter_unfold(reader_varint(reader)), (uint32_t)(mark - 1),
                                  true};
}

enum status counters_replay(struct counters *counters, struct caller *caller, struct slice states)
{
    for (struct reader reader = {.rest = states}; reader.rest.size;) {
        struct slice name = reader_string(&reader);
        struct counter_state state = read_state(&reader);
        if (reader.failed || !name.size || name.size > ADDRESS_SIZE_MAX)
            return refuse(&caller->error, ERROR_UNSUPPORTED, "malformed record of a counter");
        struct counter_cell cell =
            counter_find(counters, name, hash_bytes(name, counters->commons->hash_seed));
        if (!counter_reserve(counters, &cell, state)) return STATUS_NO_MEMORY;
        counter_assign(counters, cell, state, 0);
    }
    return STATUS_OK;
}
