#include "tests/persist/workload.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "core/cache/cache.h"
#include "core/query/statement.h"

enum { FIRST_ENTITY = ITEM_KEYS, FIRST_COUNTER = ITEM_KEYS + ENTITY_KEYS, VALUE_SIZE_MAX = 6000 };

static const char *const KEYS[KEY_COUNT] = {"a",      "b",      "c",      "d",      "e",
                                            "f",      "@@/K:1", "@@/K:2", "@@/K:3", "@@/K:4",
                                            "@@/K:5", "@@/#x",  "@@n/#y"};

void workload_init(struct workload *workload, struct rng *rng)
{
    memset(workload, 0, offsetof(struct workload, states[1]));
    workload->rng = rng;
    workload->state_count = 1;
    workload->reply_count = workload->replies_sent = 0;
    workload->fault[0] = '\0';
}

void workload_fail(struct workload *workload, const char *format, ...)
{
    if (workload->fault[0]) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(workload->fault, sizeof workload->fault, format, arguments);
    va_end(arguments);
}

void workload_join(struct workload *workload, struct store *store)
{
    workload->caller = store_join(store, MAX(EPOCH, store_clock(store)));
}

void workload_leave(struct workload *workload)
{
    if (workload->index_job) workload->index_job->free(workload->index_job, workload->caller);
    store_leave(workload->caller);
    workload->index_job = NULL;
    workload->caller = NULL;
}

/* Values. Each carries a number, from which all its other bytes follow. */

static struct slice value_for(unsigned key, uint32_t number, char text[VALUE_SIZE_MAX])
{
    int size = key < FIRST_ENTITY
                   ? sprintf(text, "%u ", number)
                   : sprintf(text, key < FIRST_COUNTER ? "{\"n\":%u,\"g\":1}" : "%u", number);
    size_t filler = key >= FIRST_ENTITY ? 0 : number % 7 ? number % 50 : number * 131 % 5900;
    memset(text + size, 'a' + (int)(number % 26), filler);
    return (struct slice){text, (size_t)size + filler};
}

struct answer {
    struct receiver receiver;
    unsigned key;
    bool reads;
    bool garbled;
    bool no_namespace;
    uint32_t number;
    uint32_t expires;
    uint64_t version;
};

static void receive(struct receiver *receiver, const struct view *view)
{
    struct answer *answer = (struct answer *)receiver;
    answer->version = view->cas;
    answer->expires = view->expires;
    if (!answer->reads) return;
    char text[VALUE_SIZE_MAX];
    *slice_copy(text, slice_head(view->value, 20)) = '\0';
    answer->number = (uint32_t)strtoul(text + strcspn(text, "0123456789"), NULL, 10);
    answer->garbled = !slice_equal(view->value, value_for(answer->key, answer->number, text));
}

static enum status run(struct workload *workload, const char *key, struct operation operation,
                       struct answer *answer)
{
    struct caller *caller = workload->caller;
    address_parse(&operation.address, slice_from_string(key), caller->commons->hash_seed);
    answer->receiver.receive = receive;
    answer->reads = operation.verb == VERB_GET;
    enum status status = store_run(caller, NULL, &operation, &answer->receiver);
    if (answer->garbled) workload_fail(workload, "the value of %s is garbled", key);
    answer->no_namespace = status == STATUS_REFUSED && caller->error.code == ERROR_NO_NAMESPACE;
    if (answer->no_namespace) return STATUS_NOT_FOUND;
    if (status == STATUS_REFUSED) workload_fail(workload, "%s: %s", key, caller->error.message);
    return status;
}

/* Statements. */

static enum status start_statement(struct workload *workload, const char *text, struct job **job)
{
    struct statement_request request = {.namespace = SLICE(""), .text = slice_from_string(text)};
    return statement_start(workload->caller, &request, job);
}

static enum status run_statement(struct workload *workload, const char *text, struct buffer *out)
{
    struct job *job;
    enum status status = start_statement(workload, text, &job);
    if (status != STATUS_OK) return status;
    while ((status = job->step(job, workload->caller, out)) == STATUS_AGAIN) continue;
    job->free(job, workload->caller);
    return status;
}

/* Builds and drops an index, a step at a time, so that crashes fall in between. */
static void step_index_job(struct workload *workload)
{
    struct job **job = &workload->index_job;
    if (!*job) {
        workload->index_wanted = !rng_one_in(workload->rng, 3);
        const char *text = workload->index_wanted ? "CREATE INDEX IF NOT EXISTS ON K (g, n DESC)"
                                                  : "DROP INDEX IF EXISTS ON K (g, n DESC)";
        if (start_statement(workload, text, job) != STATUS_OK) *job = NULL;
        if (!*job) return;
    }
    struct buffer out = {0};
    enum status status = (*job)->step(*job, workload->caller, &out);
    buffer_free(&out);
    if (status == STATUS_AGAIN || status == STATUS_BUSY) return;
    if (status == STATUS_REFUSED) workload_fail(workload, "%s", workload->caller->error.message);
    (*job)->free(*job, workload->caller);
    *job = NULL;
}

/* The rows must be the entities, by falling number. The index may be absent, but not wrong. */
static void check_query(struct workload *workload, const struct state *state, const char *text)
{
    struct buffer out = {0};
    enum status status = run_statement(workload, text, &out);
    buffer_append_byte(&out, '\0');
    unsigned missing = 0;
    for (unsigned key = FIRST_ENTITY; key < FIRST_COUNTER; key++) missing += !!state->values[key];
    uint32_t previous = UINT32_MAX;
    bool right = true;
    for (const char *row = out.data; right && (row = strstr(row, "\"/K:")); row++, missing--) {
        uint32_t number = state->values[FIRST_ENTITY + row[4] - '1'];
        right = number && number < previous;
        previous = number;
    }
    if (status == STATUS_OK ? !right || missing : workload->caller->error.code != ERROR_NEEDS_INDEX)
        workload_fail(workload, "%s gives status %d and %s", text, status, out.data);
    buffer_free(&out);
}

/* History. */

static struct state *latest(struct workload *workload)
{
    return &workload->states[workload->state_count - 1];
}

static uint32_t visible(const struct state *state, unsigned key, uint32_t now)
{
    return has_expired(state->expires[key], now) ? 0 : state->values[key];
}

/* The first of the latest states in all of which `key` looks as it does now. */
static unsigned unchanged_since(struct workload *workload, unsigned key)
{
    unsigned first = workload->state_count - 1;
    uint32_t value = visible(latest(workload), key, latest(workload)->clock);
    for (; first; first--) {
        const struct state *before = &workload->states[first - 1];
        if (visible(before, key, before->clock) != value) break;
    }
    return first;
}

static enum status write_key(struct workload *workload, unsigned key, struct state *next,
                             struct answer *answer)
{
    struct rng *rng = workload->rng;
    uint32_t now = workload->caller->now, old = visible(next, key, now);
    struct operation operation = {.verb = VERB_STORE};
    char text[VALUE_SIZE_MAX];
    if (rng_one_in(rng, 5)) {
        operation.verb = VERB_DELETE;
        next->values[key] = next->expires[key] = 0;
    } else if (key >= FIRST_COUNTER) {
        operation = (struct operation){.verb = VERB_ADD_TO, .delta = 1 + rng_below(rng, 9)};
        next->values[key] = old + (uint32_t)operation.delta;
    } else if (old && rng_one_in(rng, 5)) {
        operation = (struct operation){.verb = VERB_GET, .options = OPTION_EXPIRES};
        operation.expires = next->expires[key] = rng_one_in(rng, 2) ? now + 1 : EXPIRES_NEVER;
    } else {
        next->values[key] = ++workload->last_value;
        operation.value = value_for(key, next->values[key], text);
        operation.expires = next->expires[key] = rng_one_in(rng, 4) ? now + 2 : EXPIRES_NEVER;
    }
    enum status status = run(workload, KEYS[key], operation, answer);
    if (operation.verb != VERB_STORE) answer->version = 0;
    return status;
}

/* Two entities and a counter, which no crash may part. */
static enum status write_batch(struct workload *workload, struct state *next)
{
    unsigned first = rng_below(workload->rng, ENTITY_KEYS - 1);
    for (unsigned key = FIRST_ENTITY + first; key < FIRST_ENTITY + first + 2; key++) {
        next->values[key] = ++workload->last_value;
        next->expires[key] = EXPIRES_NEVER;
    }
    next->values[FIRST_COUNTER]++;
    char text[200];
    sprintf(text,
            "{\"write\":[{\"set\":\"/K:%u\",\"value\":{\"n\":%u,\"g\":1}},"
            "{\"set\":\"/K:%u\",\"value\":{\"n\":%u,\"g\":1}},{\"incr\":\"/#x\",\"by\":1}]}",
            first + 1, workload->last_value - 1, first + 2, workload->last_value);
    struct operation operation = {.verb = VERB_STORE, .value = slice_from_string(text)};
    return run(workload, "@@/!", operation, &(struct answer){0});
}

static enum status flush(struct workload *workload, struct state *next)
{
    for (unsigned key = 0; key < ITEM_KEYS; key++) next->values[key] = next->expires[key] = 0;
    struct caller *caller = workload->caller;
    return cache_flush(store_cache(caller->store), caller, caller->now);
}

static enum status toggle_namespace(struct workload *workload, struct state *next)
{
    next->has_namespace = !next->has_namespace;
    next->values[KEY_COUNT - 1] = 0;
    struct buffer out = {0};
    enum status status = run_statement(
        workload, next->has_namespace ? "CREATE NAMESPACE n" : "DROP NAMESPACE n", &out);
    buffer_free(&out);
    if (status == STATUS_REFUSED) workload_fail(workload, "%s", workload->caller->error.message);
    return status;
}

static enum status read_key(struct workload *workload, unsigned key, const struct state *state)
{
    struct answer answer = {.key = key};
    enum status status = run(workload, KEYS[key], (struct operation){.verb = VERB_GET}, &answer);
    if (status != STATUS_BUSY && answer.number != visible(state, key, workload->caller->now))
        workload_fail(workload, "%s reads %u", KEYS[key], answer.number);
    return status;
}

/* Entities that no query here finds, and so many that an index build takes several steps. */
static void add_ballast(struct workload *workload)
{
    struct buffer text = {0};
    for (unsigned id = 100; id < 230; id++)
        buffer_printf(&text, "%s{\"set\":\"/K:%u\",\"value\":{}}", text.size ? "," : "{\"write\":[",
                      id);
    buffer_append(&text, SLICE("]}"));
    struct operation operation = {.verb = VERB_STORE, .value = buffer_slice(&text)};
    run(workload, "@@/!", operation, &(struct answer){0});
    buffer_free(&text);
}

static enum status do_background_work(struct workload *workload)
{
    if (rng_one_in(workload->rng, 40)) add_ballast(workload);
    switch (rng_below(workload->rng, 3)) {
    case 0: workload->caller->now++; break;
    case 1: store_maintain(workload->caller); break;
    default: step_index_job(workload);
    }
    return STATUS_AGAIN;
}

/* Whether the store would show that entity again if its clock were set back. */
static bool is_still_stored(struct workload *workload, unsigned key, uint32_t number)
{
    uint32_t now = workload->caller->now;
    uint64_t depends_on = workload->caller->depends_on;
    struct answer answer = {.key = key};
    workload->caller->now = EPOCH;
    run(workload, KEYS[key], (struct operation){.verb = VERB_GET}, &answer);
    store_end_turn(workload->caller);
    workload->caller->now = now;
    workload->caller->depends_on = depends_on;
    return answer.number == number;
}

/* Before a request's own change, the store may have recorded the time or deleted what expired. */
static void note_expiries(struct workload *workload, struct state *next)
{
    struct state state = *latest(workload);
    state.clock = next->clock = store_clock(workload->caller->store);
    for (unsigned key = FIRST_ENTITY; key < FIRST_COUNTER; key++) {
        if (!visible(&state, key, state.clock) || visible(&state, key, workload->caller->now) ||
            is_still_stored(workload, key, state.values[key]))
            continue;
        if (next->values[key] == state.values[key]) next->values[key] = next->expires[key] = 0;
        state.values[key] = state.expires[key] = 0;
    }
    if (memcmp(&state, latest(workload), sizeof state) != 0)
        workload->states[workload->state_count++] = state;
}

void workload_request(struct workload *workload)
{
    if (workload->reply_count == REQUESTS_MAX || workload->state_count >= 2 * REQUESTS_MAX) return;
    struct caller *caller = workload->caller;
    struct state next = *latest(workload);
    unsigned key = rng_below(workload->rng, KEY_COUNT), choice = rng_below(workload->rng, 100);
    struct answer answer = {.key = key};
    bool reads = choice < 20;
    caller->depends_on = 0;
    caller->depends_on_turn = false;
    enum status status = reads         ? read_key(workload, key, &next)
                         : choice < 72 ? write_key(workload, key, &next, &answer)
                         : choice < 78 ? toggle_namespace(workload, &next)
                         : choice < 83 ? write_batch(workload, &next)
                         : choice < 85 ? flush(workload, &next)
                                       : do_background_work(workload);
    uint64_t turn = store_end_turn(caller);

    note_expiries(workload, &next);
    workload->refused += status == STATUS_BUSY || status == STATUS_NO_DISK;
    if (status != STATUS_OK && status != STATUS_NOT_FOUND) return;
    bool changed = status == STATUS_OK && memcmp(&next, latest(workload), sizeof next) != 0;
    if (changed) workload->states[workload->state_count++] = next;

    struct reply *reply = &workload->replies[workload->reply_count++];
    *reply = (struct reply){.position = MAX(caller->depends_on, caller->depends_on_turn ? turn : 0),
                            .state = changed ? workload->state_count - 1
                                             : unchanged_since(workload, key)};
    if (!answer.version) return;
    reply->versions[key >= FIRST_ENTITY] = answer.version;
    if (answer.version <= workload->versions_told[key >= FIRST_ENTITY])
        workload_fail(workload, "%s gets a version from before the restart", KEYS[key]);
}

void workload_reply(struct workload *workload, uint64_t settled, uint64_t now)
{
    /* Each is on a connection of its own, so one that waits holds back no other. */
    for (unsigned i = workload->replies_sent; i < workload->reply_count; i++) {
        struct reply reply = workload->replies[i];
        if (reply.position > settled) continue;
        reply.sent_at = now;
        workload->replies[i] = workload->replies[workload->replies_sent];
        workload->replies[workload->replies_sent++] = reply;
    }
}

unsigned workload_told(const struct workload *workload, uint64_t time)
{
    unsigned state = 0;
    for (unsigned i = 0; i < workload->replies_sent; i++)
        if (workload->replies[i].sent_at <= time) state = MAX(state, workload->replies[i].state);
    return state;
}

struct state workload_observe(struct workload *workload)
{
    struct state seen = {.clock = store_clock(workload->caller->store)};
    for (unsigned key = 0; key < KEY_COUNT; key++) {
        struct answer answer = {.key = key};
        run(workload, KEYS[key], (struct operation){.verb = VERB_GET}, &answer);
        seen.values[key] = answer.number;
        seen.expires[key] = answer.expires;
        seen.has_namespace = !answer.no_namespace;
    }
    check_query(workload, &seen, "SELECT __key__ FROM K ORDER BY n DESC");
    check_query(workload, &seen, "SELECT __key__ FROM K WHERE g = 1 ORDER BY n DESC");
    store_end_turn(workload->caller);
    return seen;
}

static bool looks_like(const struct state *state, const struct state *seen, bool without_items)
{
    for (unsigned key = 0; key < KEY_COUNT; key++) {
        uint32_t value = without_items && key < ITEM_KEYS ? 0 : visible(state, key, seen->clock);
        if (seen->values[key] != value || (value && seen->expires[key] != state->expires[key]))
            return false;
    }
    return state->clock <= seen->clock && state->has_namespace == seen->has_namespace;
}

int workload_match(const struct workload *workload, const struct state *seen, unsigned first,
                   bool without_items)
{
    for (int i = (int)workload->state_count - 1; i >= (int)first; i--)
        if (looks_like(&workload->states[i], seen, without_items)) return i;
    return -1;
}

void workload_rebase(struct workload *workload, const struct state *seen)
{
    for (unsigned i = 0; i < workload->replies_sent; i++)
        for (unsigned kind = 0; kind < COUNT_OF(workload->versions_told); kind++)
            workload->versions_told[kind] =
                MAX(workload->versions_told[kind], workload->replies[i].versions[kind]);
    workload->states[0] = *seen;
    workload->state_count = 1;
    workload->reply_count = workload->replies_sent = 0;
}
