#include "core/commons.h"

#include "core/base/varint.h"

bool commons_has_room(const struct commons *commons, size_t size)
{
    size_t used = atomic_load_explicit(&commons->memory_pinned, memory_order_relaxed);
    if (!commons->evicts)
        used += atomic_load_explicit(&commons->memory_items, memory_order_relaxed);
    return used + size <= atomic_load_explicit(&commons->memory_limit, memory_order_relaxed);
}

bool commons_is_overdrawn(struct commons *commons)
{
    size_t limit = commons->memory_limit;
    return commons->memory_pinned + commons->memory_items > limit + limit / 32 &&
           commons_admit(commons, 1) == STATUS_NO_DISK;
}

static _Thread_local char this_thread;

bool commons_claim_large_changes(struct commons *commons)
{
    const char *holder = NULL;
    return atomic_compare_exchange_strong(&commons->large_changer, &holder, &this_thread) ||
           holder == &this_thread;
}

void commons_end_turn(struct commons *commons)
{
    if (commons->large_changer == &this_thread) commons->large_changer = NULL;
}

static uint64_t append_clock(struct journal *journal, uint32_t now)
{
    char record[1 + VARINT_SIZE_MAX] = {RECORD_CLOCK};
    struct slice part = {record, (size_t)(varint_write(record + 1, now) - record)};
    return journal->append(journal, JOURNAL_ALL_LANES, &part, 1);
}

uint64_t commons_record_clock(struct commons *commons, uint32_t now)
{
    spinlock_lock(&commons->clock_lock);
    if (now > commons->clock_recorded) {
        struct journal *journal = commons_journal(commons);
        commons->clock_recorded = now;
        if (journal) commons->clock_position = append_clock(journal, now);
    }
    uint64_t position = commons->clock_position;
    spinlock_unlock(&commons->clock_lock);
    return position;
}

void commons_scan_clock(struct commons *commons, struct journal *sink)
{
    spinlock_lock(&commons->clock_lock);
    append_clock(sink, commons->clock_recorded);
    spinlock_unlock(&commons->clock_lock);
}

bool commons_replay_clock(struct commons *commons, struct slice body)
{
    struct reader reader = {.rest = body};
    uint64_t now = reader_varint(&reader);
    if (reader.failed || now > UINT32_MAX) return false;
    if (now > commons->clock_recorded) commons->clock_recorded = (uint32_t)now;
    return true;
}
