/* Random commits, expiry, schema changes and failed allocations, against a model of a few entities
 * that checks every rule from scratch. Indexes are compared with those that a replay builds. */
#include <stdio.h>

#include "core/entity/key.h"
#include "tests/core/entity/fixture.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

SUITE(model);

enum { NONE = -1, WRITES_MAX = 3, FILLERS = 300, STEPS = 20000 };

/* The entities of kind R lie on both sides of the fillers, which make builds take several slices.
 */
static const struct place {
    const char *path;
    char kind;
    int parent;
} places[] = {
    {"P:1", 'P', NONE},  {"P:2", 'P', NONE},      {"P:1/C:1", 'C', 0},     {"P:1/C:2", 'C', 0},
    {"P:2/C:1", 'C', 1}, {"P:1/C:1/G:1", 'G', 2}, {"P:2/C:1/G:1", 'G', 4}, {"R:1", 'R', NONE},
    {"R:2", 'R', NONE},  {"R:9000", 'R', NONE},   {"R:9001", 'R', NONE},
};
enum { PLACES = COUNT_OF(places), FIRST_C = 2, C_COUNT = 3 };

enum declaration { UNIQUE, REFERENCES, CASCADE, INTERLEAVE, COMPOSITE, INCLUDED, DECLARATIONS };

struct state {
    struct slot {
        bool present;
        uint32_t expires;
        int u, refers;
    } slots[PLACES];
    bool declared[DECLARATIONS];
};

struct world {
    struct rng rng;
    struct fixture fixture;
    struct state state;
    struct job *job;
    enum declaration toggled;
    unsigned step, refusals, failures, builds_refused;
};

static struct schema_change change_for(enum declaration declaration, bool on)
{
    static const struct index_column u[] = {{{"u", 1}, true}};
    static const struct index_column pair[] = {{{"o.tags", 6}, true}, {{"u", 1}, false}};
    static const struct index_column object[] = {{{"o", 1}, false}};
    struct schema_change change = {.action = on ? SCHEMA_CREATE_INDEX : SCHEMA_DROP_INDEX,
                                   .kind = SLICE("R"),
                                   .unique = declaration == UNIQUE,
                                   .ancestor = declaration == COMPOSITE,
                                   .columns = declaration == UNIQUE ? u : pair,
                                   .column_count = declaration == UNIQUE ? 1 : 2};
    if (declaration == INCLUDED)
        return (struct schema_change){.action = on ? SCHEMA_INCLUDE : SCHEMA_EXCLUDE,
                                      .kind = SLICE("R"),
                                      .columns = object,
                                      .column_count = 1};
    if (declaration == REFERENCES)
        return (struct schema_change){
            .action = on ? SCHEMA_REQUIRE : SCHEMA_DROP_RULE,
            .kind = SLICE("R"),
            .requirement = {.property = SLICE("refers"), .type = VALUE_KEY},
            .target = SLICE("C")};
    if (declaration == CASCADE || declaration == INTERLEAVE)
        return (struct schema_change){.action = on ? SCHEMA_INTERLEAVE : SCHEMA_DROP_RULE,
                                      .kind = declaration == CASCADE ? SLICE("C") : SLICE("G"),
                                      .target = declaration == CASCADE ? SLICE("P") : SLICE("C"),
                                      .cascades = declaration == CASCADE};
    return change;
}

static bool can_be_needed(const struct state *state, int child)
{
    return state->slots[child].present && !state->slots[child].expires &&
           !(state->declared[CASCADE] && state->slots[places[child].parent].expires);
}

static bool slot_is_sound(const struct state *state, int i)
{
    const struct slot *slot = &state->slots[i];
    if (places[i].kind == 'C')
        return !state->declared[CASCADE] || state->slots[places[i].parent].present;
    if (places[i].kind == 'G')
        return !state->declared[INTERLEAVE] || can_be_needed(state, places[i].parent);
    if (places[i].kind != 'R') return true;
    for (int j = 0; j < i && state->declared[UNIQUE] && slot->u != NONE; j++)
        if (places[j].kind == 'R' && state->slots[j].present && state->slots[j].u == slot->u)
            return false;
    return !state->declared[REFERENCES] || slot->refers == NONE ||
           can_be_needed(state, slot->refers);
}

static bool is_sound(const struct state *state)
{
    for (int i = 0; i < PLACES; i++)
        if (state->slots[i].present && !slot_is_sound(state, i)) return false;
    return true;
}

static void cascade(struct state *state, const bool *spared)
{
    for (int i = FIRST_C; i < FIRST_C + C_COUNT && state->declared[CASCADE]; i++)
        if (!spared[i] && !state->slots[places[i].parent].present)
            state->slots[i] = (struct slot){0};
}

static void pass_a_second(struct world *world)
{
    uint32_t now = ++world->fixture.caller->now;
    for (int i = 0; i < PLACES; i++)
        if (has_expired(world->state.slots[i].expires, now))
            world->state.slots[i] = (struct slot){0};
    cascade(&world->state, (bool[PLACES]){0});
}

static struct slot random_slot(struct world *world)
{
    struct rng *rng = &world->rng;
    if (rng_one_in(rng, 3)) return (struct slot){0};
    return (struct slot){
        true, rng_one_in(rng, 5) ? world->fixture.caller->now + 1 + rng_below(rng, 2) : 0,
        (int)rng_below(rng, 7) + NONE,
        rng_one_in(rng, 2) ? NONE : FIRST_C + (int)rng_below(rng, C_COUNT)};
}

static void prepare_write(struct world *world, struct write *write, struct slice key,
                          struct slot slot)
{
    *write = (struct write){.key = key};
    if (!slot.present) return;
    struct rng *rng = &world->rng;
    struct buffer json = {0};
    unsigned tag = rng_below(rng, 3);
    buffer_printf(&json, "{\"o\":{\"tags\":[%u,1.0,\"t\"],\"p%u\":true}", tag, rng_below(rng, 3));
    if (slot.u != NONE)
        buffer_printf(&json, rng_one_in(rng, 2) ? ",\"u\":%d" : ",\"u\":%d.0", slot.u);
    if (slot.u == NONE && rng_one_in(rng, 2)) buffer_printf(&json, ",\"u\":null");
    if (slot.refers != NONE)
        buffer_printf(&json, ",\"refers\":{\"$key\":\"/%s\"}", places[slot.refers].path);
    buffer_append_byte(&json, '}');
    if (write_prepare(write, world->fixture.caller, key, buffer_slice(&json), 0, slot.expires))
        cr_assert_fail("%s", world->fixture.caller->error.message);
    buffer_free(&json);
}

static void commit_at_random(struct world *world)
{
    struct caller *caller = world->fixture.caller;
    struct state after = world->state;
    struct write writes[WRITES_MAX];
    struct buffer keys[WRITES_MAX] = {0};
    bool written[PLACES] = {0};
    struct commit commit = {.writes = writes};
    for (unsigned tries = 1 + rng_below(&world->rng, WRITES_MAX); tries; tries--) {
        unsigned i = rng_below(&world->rng, PLACES);
        if (written[i]) continue;
        written[i] = true;
        after.slots[i] = random_slot(world);
        struct buffer *key = &keys[commit.write_count];
        key_parse(key, slice_from_string(places[i].path), &caller->error);
        prepare_write(world, &writes[commit.write_count++], buffer_slice(key), after.slots[i]);
    }
    cascade(&after, written);

    bool starved = rng_one_in(&world->rng, 4);
    allocations_until_failure = starved ? 1 + rng_below(&world->rng, 12) : 0;
    enum status status = commit_run(&commit, world->fixture.namespace, caller);
    allocations_until_failure = 0;
    if (!(starved && status == STATUS_NO_MEMORY) &&
        status != (is_sound(&after) ? STATUS_OK : STATUS_REFUSED))
        cr_assert_fail("step %u: status %d, %s", world->step, status, caller->error.message);
    if (status == STATUS_OK) world->state = after;
    world->refusals += status == STATUS_REFUSED;
    world->failures += status == STATUS_NO_MEMORY;
    for (size_t i = 0; i < commit.write_count; i++) {
        write_free(&writes[i], caller);
        buffer_free(&keys[i]);
    }
}

static void step_schema(struct world *world)
{
    struct caller *caller = world->fixture.caller;
    bool fresh = !world->job;
    if (fresh) {
        world->toggled = rng_below(&world->rng, DECLARATIONS);
        struct schema_change change =
            change_for(world->toggled, !world->state.declared[world->toggled]);
        schema_start(world->fixture.namespace, caller, &change, &world->job);
    }
    allocations_until_failure = rng_one_in(&world->rng, 8) ? 1 + rng_below(&world->rng, 20) : 0;
    enum status status = world->job->step(world->job, caller, NULL);
    allocations_until_failure = 0;
    if (status == STATUS_AGAIN) return;
    world->job->free(world->job, caller);
    world->job = NULL;

    struct state after = world->state;
    after.declared[world->toggled] ^= true;
    if (status == STATUS_OK) world->state = after;
    world->builds_refused += status == STATUS_REFUSED;
    /* A longer build may have been refused for what is gone again. */
    if (fresh && status == STATUS_REFUSED && is_sound(&after))
        cr_assert_fail("step %u: %s", world->step, caller->error.message);
}

static void compare(struct world *world)
{
    if (!is_sound(&world->state)) cr_assert_fail("step %u: a rule is broken", world->step);
    for (int i = 0; i < PLACES; i++) {
        char key[32];
        (void)snprintf(key, sizeof key, "@@/%s", places[i].path);
        if (fixture_has(&world->fixture, key) != world->state.slots[i].present)
            cr_assert_fail("step %u: %s", world->step, key);
    }
}

static void open_world(struct world *world)
{
    *world = (struct world){.rng = rng_for_test(), .state.declared[INCLUDED] = true};
    fixture_open(&world->fixture);
    for (unsigned id = 100; id < 100 + FILLERS; id++) {
        char key[32], json[64];
        (void)snprintf(key, sizeof key, "@@/R:%u", id);
        (void)snprintf(json, sizeof json, "{\"u\":%u,\"o\":{\"tags\":[1,2]}}", id);
        fixture_set(&world->fixture, key, json, EXPIRES_NEVER);
    }
}

static void take_steps(struct world *world, unsigned count)
{
    for (; count; count--, world->step++) {
        unsigned choice = rng_below(&world->rng, 20);
        if (choice == 0)
            pass_a_second(world);
        else if (choice < 4)
            step_schema(world);
        else
            commit_at_random(world);
        compare(world);
    }
}

static void close_world(struct world *world)
{
    if (world->job) world->job->free(world->job, world->fixture.caller);
    fixture_close(&world->fixture);
}

/* Scans between steps, and compares with the scan and the log from a little before it began. */
static void check_fuzzy_snapshot(struct world *world)
{
    struct fixture *fixture = &world->fixture;
    size_t from = fixture->log.records.size;
    take_steps(world, 10);
    struct recording snapshot;
    recording_init(&snapshot);
    struct store_scan *scan = store_scan_new(fixture->caller);
    while (store_scan_step(scan, fixture->caller, &snapshot.journal) == STATUS_AGAIN)
        take_steps(world, 3);
    store_scan_free(scan, fixture->caller);
    buffer_append(&snapshot.records, slice_skip(buffer_slice(&fixture->log.records), from));
    fixture_assert_restores(fixture, buffer_slice(&snapshot.records));
    buffer_free(&snapshot.records);
}

Test(model, rules_hold_and_snapshots_restore_whatever_happens)
{
    struct world world;
    open_world(&world);
    while (world.step < STEPS) {
        take_steps(&world, 100);
        check_fuzzy_snapshot(&world);
    }
    fixture_assert_restores(&world.fixture, buffer_slice(&world.fixture.log.records));
    cr_assert(world.refusals > 100 && world.failures > 100 && world.builds_refused > 20,
              "%u refusals, %u failures, %u builds refused", world.refusals, world.failures,
              world.builds_refused);
    close_world(&world);
}

Test(model, damaged_records_are_refused_or_harmless)
{
    struct world world = {.rng = rng_for_test(), .state.declared[INCLUDED] = true};
    fixture_open(&world.fixture);
    catalog_create(world.fixture.caller, SLICE("a"), false);
    fixture_run(&world.fixture, "@@a/K", (struct operation){.verb = VERB_ADD_TO, .delta = 1}, NULL);
    catalog_drop(world.fixture.caller, SLICE("a"), false);
    take_steps(&world, 60);
    struct buffer *records = &world.fixture.log.records;

    unsigned refused = 0, rounds = 3000;
    for (unsigned round = 0; round < rounds; round++) {
        char *byte = &records->data[rng_below(&world.rng, records->size)], sound = *byte;
        *byte =
            (char)(rng_one_in(&world.rng, 2) ? rng_below(&world.rng, 24) : rng_next(&world.rng));
        struct fixture restored;
        if (fixture_restore(&restored, buffer_slice(records), 2 * START_TIME, false) == STATUS_OK)
            while (catalog_maintain(store_catalog(restored.store), restored.caller)) continue;
        else
            refused++;
        fixture_close(&restored);
        *byte = sound;
    }
    cr_assert(refused > 0 && refused < rounds);
    close_world(&world);
}
