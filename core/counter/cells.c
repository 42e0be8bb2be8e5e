#include "core/counter/cells.h"

#include <endian.h>

#include "core/base/memory.h"
#include "core/base/skiplist.h"

enum {
    EXPIRE_SLICE_COUNTERS = 1024,
    FREE_SLICE_COUNTERS = 8 * 1024,
    OVERHEAD_USUAL = 32, /* A counter's share of a table or a list, besides its name. */
};

struct __attribute__((packed)) expiry_row {
    uint32_t expires; /* Big-endian. */
    uint64_t hash;    /* To find the lock before following the pointer. */
    struct counter *counter;
};

static struct slice key_of(const void *counter)
{
    return counter_name(counter);
}

static size_t lists_memory(const struct counters *counters)
{
    return skiplist_memory(counters->names) + skiplist_memory(counters->expiries);
}

static void account(struct counters *counters, size_t before, size_t after)
{
    if (before == after) return;
    atomic_fetch_add_explicit(&counters->memory, after - before, memory_order_relaxed);
    commons_pin(counters->commons, (ptrdiff_t)(after - before));
}

struct counters *counters_new(struct commons *commons, uint64_t namespace_id)
{
    struct counters *counters = memory_alloc_aligned(sizeof *counters, _Alignof(struct counters));
    if (!counters) return NULL;
    counters->commons = commons;
    counters->namespace_id = namespace_id;
    counters->head[0] = RECORD_COUNTER;
    counters->head_size =
        (uint8_t)(varint_write(counters->head + 1, namespace_id) - counters->head);
    for (unsigned i = 0; i < COUNTER_PARTITIONS; i++)
        table_init(&counters->partitions[i].table, key_of, commons->hash_seed);
    counters->names = skiplist_new();
    counters->expiries = skiplist_new();
    if (!counters->names || !counters->expiries) {
        counters_free(counters);
        return NULL;
    }
    account(counters, 0, memory_footprint(sizeof *counters) + lists_memory(counters));
    return counters;
}

static void free_counter(void *freed, void *counter)
{
    ++*(size_t *)freed;
    memory_free(counter);
}

static bool free_list(struct skiplist **list)
{
    if (*list && skiplist_free_some(*list)) *list = NULL;
    return !*list;
}

bool counters_free_some(struct counters *counters)
{
    struct counter_cursor *cursor = &counters->freeing;
    for (size_t freed = 0; cursor->partition < COUNTER_PARTITIONS;) {
        if (freed >= FREE_SLICE_COUNTERS) return false;
        struct table *table = &counters->partitions[cursor->partition].table;
        cursor->block = table_scan(table, cursor->block, free_counter, &freed);
        if (cursor->block) continue;
        table_clear(table);
        cursor->partition++;
    }
    if (!free_list(&counters->names) || !free_list(&counters->expiries)) return false;
    account(counters, counters->memory, 0);
    memory_free(counters);
    return true;
}

void counters_free(struct counters *counters)
{
    while (counters && !counters_free_some(counters)) continue;
}

struct counter_stats counters_stats(struct counters *counters)
{
    return (struct counter_stats){.count = counters->count, .bytes = counters->memory};
}

void counters_lock(struct counters *counters, uint32_t partitions)
{
    for (; partitions; partitions &= partitions - 1)
        spinlock_lock(&counters->partitions[__builtin_ctz(partitions)].lock);
}

void counters_unlock(struct counters *counters, uint32_t partitions)
{
    for (; partitions; partitions &= partitions - 1)
        spinlock_unlock(&counters->partitions[__builtin_ctz(partitions)].lock);
}

/* Zero if there is none. Hold the lists' lock. */
static struct expiry_row first_expiry(const struct counters *counters)
{
    struct expiry_row row = {0};
    struct skiplist_cursor first = skiplist_seek_rank(counters->expiries, 0);
    slice_copy((char *)&row, skiplist_row(&first));
    return row;
}

/* `edit` is skiplist_insert or skiplist_remove. */
static bool edit_list(struct counters *counters, struct skiplist *list,
                      int (*edit)(struct skiplist *, struct slice), struct slice row)
{
    spinlock_lock(&counters->lists_lock);
    size_t before = skiplist_memory(list);
    int err = edit(list, row);
    account(counters, before, skiplist_memory(list));
    if (list == counters->expiries)
        atomic_store_explicit(&counters->next_expiry, be32toh(first_expiry(counters).expires),
                              memory_order_relaxed);
    spinlock_unlock(&counters->lists_lock);
    return !err;
}

static bool edit_expiries(struct counters *counters, int (*edit)(struct skiplist *, struct slice),
                          struct counter_cell cell, uint32_t expires)
{
    struct expiry_row row = {htobe32(expires), cell.hash, cell.counter};
    return expires == EXPIRES_NEVER || edit_list(counters, counters->expiries, edit,
                                                 (struct slice){(const char *)&row, sizeof row});
}

/* Makes an absent counter. */
static bool create(struct counters *counters, struct counter_cell *cell)
{
    struct counter_partition *partition = counter_partition(counters, cell->hash);
    size_t size = sizeof(struct counter) + cell->name.size, before = partition->table.memory;
    struct counter *counter = memory_alloc(size);
    if (!counter) return false;
    *counter = (struct counter){.position = partition->gone_position,
                                .name_size = (uint16_t)cell->name.size};
    slice_copy(counter->name, cell->name);

    if (edit_list(counters, counters->names, skiplist_insert, cell->name)) {
        if (table_insert(&partition->table, cell->hash, counter))
            cell->counter = counter;
        else
            edit_list(counters, counters->names, skiplist_remove, cell->name);
    }
    if (!cell->counter) memory_free(counter);
    account(counters, before,
            partition->table.memory + (cell->counter ? memory_footprint(size) : 0));
    return cell->counter != NULL;
}

static void free_if_unused(struct counters *counters, struct counter_cell cell)
{
    struct counter *counter = cell.counter;
    if (counter->present || counter->borrowers || counter->expires) return;
    struct counter_partition *partition = counter_partition(counters, cell.hash);
    size_t size = sizeof *counter + counter->name_size;
    size_t before = partition->table.memory + memory_footprint(size);
    if (counter->position > partition->gone_position) partition->gone_position = counter->position;
    edit_list(counters, counters->names, skiplist_remove, counter_name(counter));
    table_remove(&partition->table, cell.hash, counter);
    memory_free_sized(counter, size);
    account(counters, before, partition->table.memory);
}

static void announce_change(struct counters *counters, struct counter_cell cell)
{
    counter_partition(counters, cell.hash)->changes++;
    if (counters->moments) counter_set_aside(counters, cell.counter);
}

uint64_t counters_stamp_locked(const struct counters *counters)
{
    uint64_t stamp = 1;
    for (unsigned i = 0; i < COUNTER_PARTITIONS; i++) stamp += counters->partitions[i].changes;
    return stamp;
}

static void set_present(struct counters *counters, struct counter *counter, bool present)
{
    if (counter->present == present) return;
    counter->present = present;
    atomic_fetch_add_explicit(&counters->count, present ? 1 : SIZE_MAX, memory_order_relaxed);
}

struct counter_cell counter_find(struct counters *counters, struct slice name, uint64_t hash)
{
    void **found = table_find(&counter_partition(counters, hash)->table, hash, name);
    return (struct counter_cell){name, hash, found ? *found : NULL};
}

struct counter_state counter_observe(struct counters *counters, struct caller *caller,
                                     struct counter_cell cell)
{
    struct counter *counter = cell.counter;
    if (!counter) {
        caller_depend(caller, counter_partition(counters, cell.hash)->gone_position);
        return (struct counter_state){0};
    }
    /* Marked, so that a caller whose clock is a moment behind cannot bring it back. */
    if (counter->present && has_expired(counter->expires, caller->now)) {
        uint64_t position = commons_record_clock(counters->commons, caller->now);
        if (position > counter->position) counter->position = position;
        announce_change(counters, cell);
        set_present(counters, counter, false);
    }
    caller_depend(caller, counter->position);
    return counter_state_of(counter);
}

enum status counter_admit(const struct counters *counters, struct counter_cell cell,
                          struct counter_state state, struct error *error)
{
    if (cell.counter || !state.present) return STATUS_OK;
    size_t size = sizeof(struct counter) + 2 * cell.name.size + OVERHEAD_USUAL;
    return commons_has_room(counters->commons, size) ? counter_check_name(cell.name, error)
                                                     : STATUS_NO_MEMORY;
}

bool counter_reserve(struct counters *counters, struct counter_cell *cell,
                     struct counter_state state)
{
    if (!state.present) return true;
    if (!cell->counter && !create(counters, cell)) return false;
    if (state.expires == cell->counter->expires ||
        edit_expiries(counters, skiplist_insert, *cell, state.expires))
        return true;
    free_if_unused(counters, *cell);
    return false;
}

void counter_assign(struct counters *counters, struct counter_cell cell, struct counter_state state,
                    uint64_t position)
{
    struct counter *counter = cell.counter;
    if (!counter) return;
    announce_change(counters, cell);
    if (counter->expires != state.expires)
        edit_expiries(counters, skiplist_remove, cell, counter->expires);
    counter->total = state.total;
    counter->expires = state.expires;
    counter->position = position;
    set_present(counters, counter, state.present);
    free_if_unused(counters, cell);
}

void counter_cancel(struct counters *counters, struct counter_cell cell, struct counter_state state)
{
    if (!cell.counter) return;
    if (state.expires != cell.counter->expires)
        edit_expiries(counters, skiplist_remove, cell, state.expires);
    free_if_unused(counters, cell);
}

static void expire_first(struct counters *counters, struct caller *caller)
{
    spinlock_lock(&counters->lists_lock);
    struct expiry_row row = first_expiry(counters);
    spinlock_unlock(&counters->lists_lock);

    struct counter_partition *partition = counter_partition(counters, row.hash);
    spinlock_lock(&partition->lock);
    /* Another caller may have freed or retimed it in between. */
    if (row.counter && table_find_entry(&partition->table, row.hash, row.counter) &&
        has_expired(row.counter->expires, caller->now)) {
        struct counter_cell cell = {counter_name(row.counter), row.hash, row.counter};
        struct counter_state absent = counter_observe(counters, caller, cell);
        counter_assign(counters, cell, absent, row.counter->position);
    }
    spinlock_unlock(&partition->lock);
}

bool counters_expire(struct counters *counters, struct caller *caller)
{
    for (unsigned done = 0; done < EXPIRE_SLICE_COUNTERS; done++) {
        if (!counters_are_due(counters, caller)) return false;
        expire_first(counters, caller);
    }
    return true;
}
