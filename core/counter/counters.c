/* Lone operations on counters, and each caller's private sums.
 *
 * A private sum takes effect when it is published, which is after its requests arrived and before
 * they are answered. Its replies start from a total read in the same turn, so they include every
 * change that was acknowledged before they were sent. */
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/counter/cells.h"

enum { SHARD_SETS = 256, SHARD_WAYS = 4, SHARD_SUMS_MAX = UINT8_MAX, PREFETCH_MAX = 64 };

/* Private sums stay far from overflow, so that an addition near it is judged on the true total. */
static const uint64_t PRIVATE_DELTA_MAX = UINT32_MAX;
static const uint64_t PRIVATE_FOLDED_TOTAL_MAX = UINT64_MAX / 2;

struct sum {
    struct counters *counters;
    struct counter_cell cell;  /* Borrowed; the name is the counter's own. */
    struct counter_state seen; /* As last read, with `delta` added. */
    int64_t delta;
    uint32_t first_expiry;
    struct sighting *sighting; /* NULL once it is published. */
};

/* A counter that the caller has added to lately. A wrong guess costs only time. */
struct sighting {
    uint32_t tag;
    uint16_t turn; /* The last in which it was seen. */
    uint8_t sum;   /* Its place among the sums, plus one. */
    bool hot;      /* It came twice in that turn. */
};

struct counter_shard {
    size_t sum_count;
    uint64_t position; /* Of the last sum published in this turn. */
    uint16_t turn;
    struct sum sums[SHARD_SUMS_MAX];
    struct sighting sightings[SHARD_SETS][SHARD_WAYS];
};

struct counter_shard *counter_shard_new(void)
{
    return memory_alloc_aligned(sizeof(struct counter_shard), CACHE_LINE_SIZE);
}

void counter_shard_free(struct counter_shard *shard)
{
    memory_free(shard);
}

static int64_t add_saturating(int64_t a, int64_t b)
{
    int64_t total;
    if (!__builtin_add_overflow(a, b, &total)) return total;
    return b < 0 ? INT64_MIN : INT64_MAX;
}

/* The counter may have been set, deleted or expired meanwhile; the sum then comes after that. */
static void publish(struct caller *caller, struct sum *sum)
{
    struct counters *counters = sum->counters;
    struct counter_cell cell = sum->cell;
    struct counter_partition *partition = counter_partition(counters, cell.hash);
    spinlock_lock(&partition->lock);
    struct counter_state state = counter_observe(counters, caller, cell);
    if (!state.present) state = (struct counter_state){0, sum->first_expiry, true};
    state.total = add_saturating(state.total, sum->delta);
    /* With no memory left to time it, the counter keeps the sum and does not expire. */
    if (!counter_reserve(counters, &cell, state)) state.expires = EXPIRES_NEVER;

    uint64_t position = counter_log(counters, cell, state);
    if (position > caller->shard->position) caller->shard->position = position;
    cell.counter->borrowers--;
    counter_assign(counters, cell, state, position);
    spinlock_unlock(&partition->lock);
    sum->sighting->sum = 0;
    sum->sighting = NULL;
}

void counter_shard_publish(struct caller *caller)
{
    struct counter_shard *shard = caller->shard;
    if (!shard->sum_count) return;
    for (size_t i = 0; i < shard->sum_count; i++)
        if (shard->sums[i].sighting) publish(caller, &shard->sums[i]);
    shard->sum_count = 0;
}

uint64_t counter_shard_end_turn(struct caller *caller)
{
    counter_shard_publish(caller);
    uint64_t position = caller->shard->position;
    caller->shard->position = 0;
    caller->shard->turn++;
    return position;
}

/* Counters of one name in several namespaces have one hash, but are sighted apart. */
static uint32_t tag_of(const struct counters *counters, const struct address *address)
{
    return (uint32_t)((address->hash + (uintptr_t)counters) * 0x9e3779b97f4a7c15 >> 32);
}

/* NULL if the caller has not added to it lately. */
static struct sighting *recall(struct counter_shard *shard, uint32_t tag)
{
    struct sighting *set = shard->sightings[tag % SHARD_SETS];
    for (unsigned way = 0; way < SHARD_WAYS; way++)
        if (set[way].tag == tag) return &set[way];
    return NULL;
}

/* Takes the place of any sighting that has no sum. */
static void remember(struct counter_shard *shard, uint32_t tag)
{
    for (unsigned i = 0; i < SHARD_WAYS; i++) {
        unsigned way = (tag / SHARD_SETS + shard->turn + i) % SHARD_WAYS;
        struct sighting *sighting = &shard->sightings[tag % SHARD_SETS][way];
        if (sighting->sum) continue;
        *sighting = (struct sighting){.tag = tag, .turn = shard->turn};
        return;
    }
}

/* Whether an addition changes nothing but the total, and that by little. */
static bool suits_sum(const struct sum *sum, const struct operation *operation)
{
    bool retimes = operation->options & OPTION_EXPIRES && operation->expires != sum->seen.expires;
    return !retimes && operation->delta <= PRIVATE_DELTA_MAX &&
           counter_fold(sum->seen.total) <= PRIVATE_FOLDED_TOTAL_MAX;
}

/* Starts a private sum, or returns NULL if the operation or the counter rules one out. */
static struct sum *borrow(struct counters *counters, struct caller *caller,
                          struct sighting *sighting, const struct operation *operation)
{
    struct counter_shard *shard = caller->shard;
    const struct address *address = &operation->address;
    if (shard->sum_count == SHARD_SUMS_MAX ||
        commons_admit(counters->commons, address->name.size) != STATUS_OK)
        return NULL;

    struct counter_partition *partition = counter_partition(counters, address->hash);
    struct sum *sum = &shard->sums[shard->sum_count];
    spinlock_lock(&partition->lock);
    struct counter_cell cell = counter_find(counters, address->name, address->hash);
    *sum = (struct sum){.counters = counters,
                        .cell = cell,
                        .seen = counter_observe(counters, caller, cell),
                        .sighting = sighting};
    bool borrowed = sum->seen.present && cell.counter->borrowers < COUNTER_BORROWERS_MAX &&
                    suits_sum(sum, operation);
    if (borrowed) {
        cell.counter->borrowers++;
        sum->cell.name = counter_name(cell.counter);
        sighting->sum = (uint8_t)++shard->sum_count;
    }
    spinlock_unlock(&partition->lock);
    return borrowed ? sum : NULL;
}

/* The private sum that takes this addition, or NULL if it must go straight to the total. */
static struct sum *sum_for(struct counters *counters, struct caller *caller,
                           const struct operation *operation)
{
    struct counter_shard *shard = caller->shard;
    uint32_t tag = tag_of(counters, &operation->address);
    struct sighting *sighting = recall(shard, tag);
    if (!sighting) {
        remember(shard, tag);
        return NULL;
    }
    bool was_hot = sighting->hot;
    sighting->hot = sighting->turn == shard->turn;
    sighting->turn = shard->turn;
    if (!sighting->sum)
        return was_hot || sighting->hot ? borrow(counters, caller, sighting, operation) : NULL;

    struct sum *sum = &shard->sums[sighting->sum - 1];
    if (sum->counters == counters && slice_equal(sum->cell.name, operation->address.name) &&
        suits_sum(sum, operation))
        return sum;
    publish(caller, sum);
    return NULL;
}

static void add_privately(struct sum *sum, struct caller *caller, const struct operation *operation,
                          struct receiver *receiver)
{
    int64_t delta = (int64_t)operation->delta * (operation->options & OPTION_SUBTRACT ? -1 : 1);
    sum->delta += delta;
    sum->seen.total += delta;
    sum->first_expiry = counter_first_expiry(operation);
    caller->depends_on_turn = true;
    counter_show(sum->seen, sum->seen, receiver);
}

static void publish_one(struct counters *counters, struct caller *caller,
                        const struct address *address)
{
    const struct sighting *sighting = recall(caller->shard, tag_of(counters, address));
    if (sighting && sighting->sum) publish(caller, &caller->shard->sums[sighting->sum - 1]);
}

static bool only_reads(const struct operation *operation)
{
    return operation->verb == VERB_GET && !(operation->options & OPTION_EXPIRES);
}

static enum status change(struct counters *counters, struct caller *caller,
                          struct counter_cell cell, struct counter_state state)
{
    enum status status = counter_admit(counters, cell, state, &caller->error);
    if (status != STATUS_OK) return status;
    if (!counter_reserve(counters, &cell, state)) return STATUS_NO_MEMORY;
    uint64_t position = counter_log(counters, cell, state);
    counter_assign(counters, cell, state, position);
    caller_depend(caller, position);
    return STATUS_OK;
}

static enum status run_on_total(struct counters *counters, struct caller *caller,
                                const struct operation *operation, struct receiver *receiver)
{
    const struct address *address = &operation->address;
    enum status status =
        only_reads(operation) ? STATUS_OK : commons_admit(counters->commons, address->name.size);
    if (status != STATUS_OK) return status;

    struct spinlock *lock = &counter_partition(counters, address->hash)->lock;
    spinlock_lock(lock);
    struct counter_cell cell = counter_find(counters, address->name, address->hash);
    struct counter_state before = counter_observe(counters, caller, cell), after = before;
    status = counter_operate(&after, operation, &caller->error);
    if (status == STATUS_OK && !counter_state_equal(before, after))
        status = change(counters, caller, cell, after);
    spinlock_unlock(lock);
    if (status == STATUS_OK && operation->verb != VERB_DELETE)
        counter_show(before, after, receiver);
    return status;
}

enum status counters_run(struct counters *counters, struct caller *caller,
                         const struct operation *operation, struct receiver *receiver)
{
    if (counter_only_adds(operation)) {
        struct sum *sum = sum_for(counters, caller, operation);
        if (sum) {
            add_privately(sum, caller, operation, receiver);
            return STATUS_OK;
        }
    } else if (only_reads(operation)) {
        publish_one(counters, caller, &operation->address);
    } else {
        counter_shard_publish(caller); /* The log must keep a client's order. */
    }
    return run_on_total(counters, caller, operation, receiver);
}

struct counter_state counters_read(struct counters *counters, struct caller *caller,
                                   struct slice name)
{
    counter_shard_publish(caller);
    uint64_t hash = hash_bytes(name, counters->commons->hash_seed);
    struct spinlock *lock = &counter_partition(counters, hash)->lock;
    spinlock_lock(lock);
    struct counter_state state =
        counter_observe(counters, caller, counter_find(counters, name, hash));
    spinlock_unlock(lock);
    return state;
}

static void prefetch_each(struct counters *counters, const uint64_t *hashes, size_t count,
                          bool entries)
{
    for (size_t i = 0; i < count; i++) {
        struct counter_partition *partition = counter_partition(counters, hashes[i]);
        if (!spinlock_try(&partition->lock)) continue; /* A hint is not worth a wait. */
        if (entries)
            table_prefetch_entry(&partition->table, hashes[i]);
        else
            table_prefetch_bucket(&partition->table, hashes[i]);
        spinlock_unlock(&partition->lock);
    }
}

void counters_prefetch(struct counters *counters, struct caller *caller,
                       const struct address *const *addresses, size_t count)
{
    uint64_t hashes[PREFETCH_MAX];
    size_t cold = 0;
    for (size_t i = 0; i < count && cold < PREFETCH_MAX; i++)
        if (!recall(caller->shard, tag_of(counters, addresses[i])))
            hashes[cold++] = addresses[i]->hash;
    prefetch_each(counters, hashes, cold, false);
    prefetch_each(counters, hashes, cold, true);
}
