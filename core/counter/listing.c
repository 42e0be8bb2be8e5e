#include "core/counter/listing.h"

#include <utlist.h>

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/base/skiplist.h"
#include "core/counter/cells.h"

/* Guarded like the lists of struct counters. */
struct counter_moment {
    struct counters *counters;
    uint32_t now;
    struct buffer from; /* Names below it will not be read again. */
    /* Rows of | name | 00 | struct counter_state |. NULL once memory has run short. */
    struct skiplist *aside;
    struct buffer row; /* Scratch. */
    struct counter_moment *prev, *next;
};

static struct slice aside_name(struct slice row)
{
    return slice_head(row, row.size - sizeof(struct counter_state) - 1);
}

static struct counter_state aside_state(struct slice row)
{
    struct counter_state state;
    memcpy(&state, row.data + row.size - sizeof state, sizeof state);
    return state;
}

static void give_up(struct counter_moment *moment)
{
    if (!moment->aside) return;
    commons_pin(moment->counters->commons, -(ptrdiff_t)skiplist_memory(moment->aside));
    skiplist_free(moment->aside);
    moment->aside = NULL;
}

static bool set_aside(struct counter_moment *moment, const struct counter *counter)
{
    struct commons *commons = moment->counters->commons;
    struct skiplist_cursor cursor = skiplist_seek(moment->aside, counter_name(counter));
    struct slice earlier = skiplist_row(&cursor);
    if (earlier.size && slice_equal(aside_name(earlier), counter_name(counter))) return true;

    struct counter_state state = counter_state_of(counter);
    struct buffer *row = &moment->row;
    buffer_clear(row);
    buffer_append(row, counter_name(counter));
    buffer_append_byte(row, 0);
    buffer_append(row, (struct slice){(const char *)&state, sizeof state});
    size_t before = skiplist_memory(moment->aside);
    bool kept = !row->failed && !skiplist_insert(moment->aside, buffer_slice(row));
    commons_pin(commons, (ptrdiff_t)(skiplist_memory(moment->aside) - before));
    return kept && moment_may_hold(commons, skiplist_memory(moment->aside));
}

void counter_set_aside(struct counters *counters, const struct counter *counter)
{
    spinlock_lock(&counters->lists_lock);
    for (struct counter_moment *moment = counters->moments; moment; moment = moment->next)
        if (moment->aside &&
            slice_compare(counter_name(counter), buffer_slice(&moment->from)) >= 0 &&
            !set_aside(moment, counter))
            give_up(moment);
    spinlock_unlock(&counters->lists_lock);
}

static void lock_to_list(struct counters *counters, struct caller *caller)
{
    counter_shard_publish(caller);
    counters_lock(counters, COUNTER_PARTITIONS_ALL);
    for (unsigned i = 0; i < COUNTER_PARTITIONS; i++)
        caller_depend(caller, counters->partitions[i].gone_position);
}

static struct counter_cell find(struct counters *counters, struct slice name)
{
    return counter_find(counters, name, hash_bytes(name, counters->commons->hash_seed));
}

void counters_list(struct counters *counters, struct caller *caller, struct slice from,
                   counter_visit_fn *visit, void *context)
{
    lock_to_list(counters, caller);
    for (struct skiplist_cursor at = skiplist_seek(counters->names, from); skiplist_row(&at).size;
         skiplist_next(&at)) {
        struct slice name = skiplist_row(&at);
        if (!visit(context, name, counter_observe(counters, caller, find(counters, name)))) break;
    }
    counters_unlock(counters, COUNTER_PARTITIONS_ALL);
}

uint64_t counters_stamp(struct counters *counters, struct caller *caller)
{
    lock_to_list(counters, caller);
    uint64_t stamp = counters_stamp_locked(counters);
    counters_unlock(counters, COUNTER_PARTITIONS_ALL);
    return stamp;
}

struct counter_moment *counter_moment_new(struct counters *counters, struct caller *caller)
{
    struct counter_moment *moment = memory_alloc(sizeof *moment);
    if (!moment) return NULL;
    *moment = (struct counter_moment){counters, caller->now, .aside = skiplist_new()};
    if (moment->aside) commons_pin(counters->commons, (ptrdiff_t)skiplist_memory(moment->aside));
    lock_to_list(counters, caller);
    if (counters_are_due(counters, caller))
        caller_depend(caller, commons_record_clock(counters->commons, caller->now));
    DL_APPEND(counters->moments, moment);
    counters_unlock(counters, COUNTER_PARTITIONS_ALL);
    return moment;
}

void counter_moment_free(struct counter_moment *moment)
{
    if (!moment) return;
    counters_lock(moment->counters, COUNTER_PARTITIONS_ALL);
    DL_DELETE(moment->counters->moments, moment);
    counters_unlock(moment->counters, COUNTER_PARTITIONS_ALL);
    give_up(moment);
    buffer_free(&moment->from);
    buffer_free(&moment->row);
    memory_free(moment);
}

/* Walks the present names and those set aside together. The latter win. */
static void list_moment(struct counter_moment *moment, struct caller *caller,
                        counter_visit_fn *visit, void *context)
{
    struct counters *counters = moment->counters;
    struct skiplist_cursor names = skiplist_seek(counters->names, buffer_slice(&moment->from));
    struct skiplist_cursor aside = skiplist_seek(moment->aside, buffer_slice(&moment->from));
    for (;;) {
        struct slice name = skiplist_row(&names), old = skiplist_row(&aside);
        if (!name.size && !old.size) return;
        int order = !old.size ? -1 : !name.size ? 1 : slice_compare(name, aside_name(old));
        struct counter_state state = {0};
        if (order <= 0) {
            const struct counter *counter = find(counters, name).counter;
            caller_depend(caller, counter->position);
            state = counter_state_of(counter);
            skiplist_next(&names);
        }
        if (order >= 0) {
            name = aside_name(old);
            state = aside_state(old);
            skiplist_next(&aside);
        }
        if (has_expired(state.expires, moment->now)) state = (struct counter_state){0};
        if (!visit(context, name, state)) return;
    }
}

enum status counter_moment_list(struct counter_moment *moment, struct caller *caller,
                                struct slice from, counter_visit_fn *visit, void *context)
{
    lock_to_list(moment->counters, caller);
    buffer_clear(&moment->from);
    buffer_append(&moment->from, from);
    bool whole = moment->aside && !moment->from.failed;
    if (whole) list_moment(moment, caller, visit, context);
    counters_unlock(moment->counters, COUNTER_PARTITIONS_ALL);
    return whole ? STATUS_OK : STATUS_NO_MEMORY;
}
