#include "core/counter/commit.h"

#include "core/base/hash.h"
#include "core/counter/cells.h"

static struct counter_cell cell_of(const struct counter_change *change)
{
    return (struct counter_cell){change->name, change->hash, change->counter};
}

static bool passes_check(const struct counter_change *change, struct counter_state now)
{
    if (change->check == COUNTER_CHECK_STATE) return counter_state_equal(now, change->seen);
    return change->check == COUNTER_CHECK_NOTHING || now.present == change->seen.present;
}

/* Finds the change's counter and its result. */
static enum status plan(struct counter_change *change, struct counters *counters,
                        struct caller *caller)
{
    change->counter = counter_find(counters, change->name, change->hash).counter;
    struct counter_state now = counter_observe(counters, caller, cell_of(change));
    if (!passes_check(change, now)) return STATUS_EXISTS;
    change->result = change->state;
    if (change->effect == COUNTER_ADD && !counter_change_add(change, now, &change->result))
        return counter_refuse_overflow(change->name, &caller->error);
    return STATUS_OK;
}

bool counter_change_add(const struct counter_change *change, struct counter_state before,
                        struct counter_state *after)
{
    after->present = true;
    after->expires = before.present && !change->touched ? before.expires : change->state.expires;
    return !__builtin_add_overflow(before.total, change->state.total, &after->total);
}

static void finish(struct counter_commit *commit)
{
    counters_unlock(commit->counters, commit->locked);
    commit->locked = 0;
    buffer_free(&commit->record);
}

static void cancel_first(struct counter_commit *commit, size_t count)
{
    for (struct counter_change *change = commit->changes; count--; change++)
        if (change->effect != COUNTER_KEEP)
            counter_cancel(commit->counters, cell_of(change), change->result);
    finish(commit);
}

static enum status reserve(struct counter_commit *commit, struct counter_change *change,
                           struct error *error)
{
    if (change->effect == COUNTER_KEEP) return STATUS_OK;
    struct counter_cell cell = cell_of(change);
    enum status status = counter_admit(commit->counters, cell, change->result, error);
    if (status != STATUS_OK) return status;
    counter_encode(&commit->record, change->name, change->result);
    if (commit->record.failed || !counter_reserve(commit->counters, &cell, change->result))
        return STATUS_NO_MEMORY;
    change->counter = cell.counter;
    commit->lanes |= counter_lane(commit->counters, cell.hash);
    return STATUS_OK;
}

enum status counter_commit_prepare(struct counter_commit *commit, struct counters *counters,
                                   struct caller *caller)
{
    commit->counters = counters;
    commit->locked = commit->stamp ? COUNTER_PARTITIONS_ALL : 0;
    commit->record = (struct buffer){0};
    commit->lanes = 0;
    if (!commit->count && !commit->stamp) return STATUS_OK;

    counter_shard_publish(caller);
    for (size_t i = 0; i < commit->count; i++) {
        struct counter_change *change = &commit->changes[i];
        change->hash = hash_bytes(change->name, counters->commons->hash_seed);
        commit->locked |= 1U << counter_partition_number(change->hash);
    }
    counters_lock(counters, commit->locked);
    if (commit->stamp &&
        (commit->stamp != counters_stamp_locked(counters) || counters_are_due(counters, caller))) {
        finish(commit);
        return STATUS_EXISTS;
    }
    for (size_t i = 0; i < commit->count; i++) {
        enum status status = plan(&commit->changes[i], counters, caller);
        if (status == STATUS_OK) status = reserve(commit, &commit->changes[i], &caller->error);
        if (status == STATUS_OK) continue;
        cancel_first(commit, i);
        return status;
    }
    return STATUS_OK;
}

void counter_commit_apply(struct counter_commit *commit, uint64_t position)
{
    for (size_t i = 0; i < commit->count; i++) {
        const struct counter_change *change = &commit->changes[i];
        if (change->effect != COUNTER_KEEP)
            counter_assign(commit->counters, cell_of(change), change->result, position);
    }
    finish(commit);
}
