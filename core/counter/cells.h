/* Where counters are kept: hash tables behind a lock each, and two ordered lists, of names and of
 * expiry times, which only creating, removing and retiming a counter touch. Private to this folder.
 *
 * A change has two steps, so that a commit can take the first for all its counters before the
 * second for any: counter_reserve, which may fail, then counter_assign or counter_cancel, which
 * cannot.
 *
 * Locking: hold a counter's partition for every call on it. */
#pragma once

#include "core/base/memory.h"
#include "core/base/table.h"
#include "core/base/varint.h"
#include "core/counter/counters.h"

enum {
    COUNTER_PARTITIONS = 16,
    COUNTER_PARTITIONS_ALL = (1U << COUNTER_PARTITIONS) - 1,
    COUNTER_BORROWERS_MAX = UINT8_MAX,
    COUNTER_HEAD_SIZE_MAX = 1 + VARINT_SIZE_MAX,
    COUNTER_ENCODED_SIZE_MAX = 3 * VARINT_SIZE_MAX, /* Besides its name. */
};

struct counter {
    int64_t total;
    uint64_t position; /* Of the record that the state, or its absence, depends on. */
    uint32_t expires;  /* It is on the expiry list exactly while this is set. */
    uint16_t name_size;
    uint8_t borrowers; /* Callers with a private sum for it. They keep an absent counter alive. */
    bool present;
    char name[];
};

struct counter_partition {
    _Alignas(CACHE_LINE_SIZE) struct spinlock lock;
    uint64_t changes;
    uint64_t gone_position; /* What the absence of any name depends on. */
    struct table table;
};

struct counters {
    struct commons *commons;
    uint64_t namespace_id;
    char head[COUNTER_HEAD_SIZE_MAX]; /* Of every RECORD_COUNTER. */
    uint8_t head_size;
    struct counter_moment *moments; /* Changes only with every partition locked. */

    /* Taken inside a partition's lock, so holding every partition holds this too. */
    _Alignas(CACHE_LINE_SIZE) struct spinlock lists_lock;
    struct skiplist *names;
    struct skiplist *expiries; /* Rows of struct expiry_row. */
    _Atomic uint32_t next_expiry;
    atomic_size_t count;
    atomic_size_t memory;

    struct counter_partition partitions[COUNTER_PARTITIONS];
    struct counter_cursor freeing;
};

static inline unsigned counter_partition_number(uint64_t hash)
{
    return (hash >> TABLE_SPARE_BITS_SHIFT) % COUNTER_PARTITIONS;
}

static inline struct counter_partition *counter_partition(struct counters *counters, uint64_t hash)
{
    return &counters->partitions[counter_partition_number(hash)];
}

/* Each partition has a lane, and none has the namespace's own. */
static inline uint64_t counter_lane(const struct counters *counters, uint64_t hash)
{
    return journal_lane(counters->namespace_id + 1 + counter_partition_number(hash));
}

/* Whether one has reached its time and is not yet freed. Needs no lock. */
static inline bool counters_are_due(const struct counters *counters, const struct caller *caller)
{
    return has_expired(atomic_load_explicit(&counters->next_expiry, memory_order_relaxed),
                       caller->now);
}

/* counters_stamp, with every partition locked. */
uint64_t counters_stamp_locked(const struct counters *counters);

/* One bit for each partition. */
void counters_lock(struct counters *counters, uint32_t partitions);
void counters_unlock(struct counters *counters, uint32_t partitions);

/* A name, and the counter that has it, if any. Valid while its partition stays locked. */
struct counter_cell {
    struct slice name;
    uint64_t hash;
    struct counter *counter;
};

static inline struct slice counter_name(const struct counter *counter)
{
    return (struct slice){counter->name, counter->name_size};
}

static inline struct counter_state counter_state_of(const struct counter *counter)
{
    if (!counter->present) return (struct counter_state){0};
    return (struct counter_state){counter->total, counter->expires, true};
}

struct counter_cell counter_find(struct counters *counters, struct slice name, uint64_t hash);
/* The state at the caller's time, on which the caller then depends. */
struct counter_state counter_observe(struct counters *counters, struct caller *caller,
                                     struct counter_cell cell);
/* Refuses a new counter for its name, or for the memory limit. */
enum status counter_admit(const struct counters *counters, struct counter_cell cell,
                          struct counter_state state, struct error *error);
/* False when out of memory. Needless if the counter exists and its expiry stays or ends. */
bool counter_reserve(struct counters *counters, struct counter_cell *cell,
                     struct counter_state state);
/* Both may free the counter. */
void counter_assign(struct counters *counters, struct counter_cell cell, struct counter_state state,
                    uint64_t position);
void counter_cancel(struct counters *counters, struct counter_cell cell,
                    struct counter_state state);

/* Shows the open moments a counter that is about to change. */
void counter_set_aside(struct counters *counters, const struct counter *counter);

/* Appends a counter as records hold it. */
void counter_encode(struct buffer *out, struct slice name, struct counter_state state);
/* Appends a RECORD_COUNTER to the store's journal, if any, and returns its position. */
uint64_t counter_log(struct counters *counters, struct counter_cell cell,
                     struct counter_state state);
