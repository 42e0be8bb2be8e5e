#include "persist/intake.h"

bool intake_init(struct intake *intake, uint64_t position, size_t batch_capacity,
                 size_t lane_capacity)
{
    *intake = (struct intake){.lane_memory = memory_alloc(JOURNAL_LANES * lane_capacity),
                              .taken = position,
                              .gathered = position};
    if (!intake->lane_memory) return false;
    for (size_t i = 0; i < JOURNAL_LANES; i++)
        intake->lanes[i].waiting = (struct batch){
            .records = intake->lane_memory + i * lane_capacity, .capacity = lane_capacity};
    return batch_set_capacity(&intake->filling, batch_capacity);
}

void intake_free(struct intake *intake)
{
    memory_free(intake->lane_memory);
    batch_free(&intake->filling);
    batch_free(&intake->spare);
}

bool intake_prepare(struct intake *intake, size_t batch_capacity)
{
    spinlock_lock(&intake->lock);
    bool ready = intake->spare.capacity >= batch_capacity ||
                 batch_set_capacity(&intake->spare, batch_capacity);
    spinlock_unlock(&intake->lock);
    return ready;
}

/* Locks the batch, for about `size` more bytes. */
static struct batch *open_batch(struct intake *intake, size_t size)
{
    spinlock_lock(&intake->lock);
    size_t needed = intake->filling.size + size;
    if (needed > intake->filling.capacity && needed <= intake->spare.capacity)
        batch_move_into(&intake->filling, &intake->spare);
    return &intake->filling;
}

static void close_batch(struct intake *intake, size_t records_added)
{
    /* A batch that lost a record is never written, so its end must lie beyond its start. */
    uint64_t end = intake->taken + intake->filling.size + intake->filling.failed;
    atomic_store_explicit(&intake->gathered, end, memory_order_relaxed);
    atomic_store_explicit(&intake->record_count, intake->record_count + records_added,
                          memory_order_relaxed);
    spinlock_unlock(&intake->lock);
}

static void drain(struct intake *intake, struct lane *lane)
{
    struct slice records = batch_records(&lane->waiting);
    if (!records.size) return;
    struct batch *batch = open_batch(intake, records.size);
    if (batch_reserve(batch, records.size)) {
        slice_copy(batch->records + batch->size, records);
        batch->size += records.size;
    }
    close_batch(intake, lane->record_count);
    lane->waiting.size = lane->record_count = 0;
}

static struct lane *first_lane(struct intake *intake, uint64_t lanes)
{
    return &intake->lanes[__builtin_ctzll(lanes)];
}

static void lock_and_drain(struct intake *intake, uint64_t lanes)
{
    for (; lanes; lanes &= lanes - 1) {
        spinlock_lock(&first_lane(intake, lanes)->lock);
        drain(intake, first_lane(intake, lanes));
    }
}

static void unlock(struct intake *intake, uint64_t lanes)
{
    for (; lanes; lanes &= lanes - 1) spinlock_unlock(&first_lane(intake, lanes)->lock);
}

uint64_t intake_append(struct intake *intake, uint64_t lanes, const struct slice *parts,
                       size_t count)
{
    if (intake->has_one_writer) lanes = journal_lane(0);
    struct lane *lane = first_lane(intake, lanes);
    size_t size = VARINT_SIZE_MAX + record_size(parts, count);
    bool has_one_lane = !(lanes & (lanes - 1));
    if (has_one_lane && size <= lane->waiting.capacity / 2) {
        spinlock_lock(&lane->lock);
        if (lane->waiting.size + size > lane->waiting.capacity) drain(intake, lane);
        batch_add(&lane->waiting, parts, count);
        lane->record_count++;
    } else {
        lock_and_drain(intake, lanes);
        batch_add(open_batch(intake, size), parts, count);
        close_batch(intake, 1);
    }
    if (!intake->has_records) intake->has_records = true;
    uint64_t position = intake->taken + 1;
    unlock(intake, lanes);
    return position;
}

uint64_t intake_position(struct intake *intake)
{
    lock_and_drain(intake, JOURNAL_ALL_LANES);
    uint64_t position = intake->gathered;
    unlock(intake, JOURNAL_ALL_LANES);
    return position;
}

void intake_take(struct intake *intake, struct batch *batch)
{
    lock_and_drain(intake, JOURNAL_ALL_LANES);
    struct batch full = intake->filling;
    intake->filling = *batch;
    *batch = full;
    intake->taken = intake->gathered;
    intake->has_records = false;
    unlock(intake, JOURNAL_ALL_LANES);
}
