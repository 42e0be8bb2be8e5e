#include "bench/load/workload.h"

#include <math.h>
#include <stdio.h>

#include "bench/load/compile.h"
#include "bench/support.h"
#include "core/base/decimal.h"

enum { VALUE_STARTS = 4096, VALUE_SIZE_MAX = 1 << 30, WEIGHT_MAX = 1000000, QUOTE_SIZE = 300 };

static const struct protocol *find_protocol(const char *name)
{
    const struct protocol *all[] = {&protocol_classic, &protocol_meta, &protocol_resp,
                                    &protocol_tarantool};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (!strcmp(name, all[i]->name)) return all[i];
    errx(EXIT_FAILURE, "--protocol is classic, meta, resp or tarantool, not '%s'", name);
}

static const struct command *find_command(const struct protocol *protocol, struct slice name)
{
    const struct command *command;
    for (command = protocol->commands; command->name; command++)
        if (slice_equal(name, slice_from_string(command->name))) return command;

    struct buffer names = {0};
    for (command = protocol->commands; command->name; command++)
        if (command->name[0] != '.') buffer_printf(&names, " %s", command->name);
    errx(EXIT_FAILURE, "no command '%.*s'; the %s protocol has%.*s", SLICE_PRINTF(name),
         protocol->name, SLICE_PRINTF(buffer_slice(&names)));
}

static struct action *prepare_action(struct workload *workload, struct slice name)
{
    const struct options *options = workload->options;
    const struct command *command = find_command(workload->protocol, name);
    struct action *action = &workload->actions[command - workload->protocol->commands];
    if (action->command) return action;

    action->command = command;
    compile_command(&action->request, command->request, options);
    if (command->payload) compile_command(&action->payload, command->payload, options);
    action->keys =
        action->payload.keys > action->request.keys ? action->payload.keys : action->request.keys;
    if (action->keys > workload->keys_max) workload->keys_max = action->keys;
    if (command->on_hit)
        action->on_hit = prepare_action(workload, slice_from_string(command->on_hit));
    if (command->on_miss)
        action->on_miss = prepare_action(workload, slice_from_string(command->on_miss));

    if (command->stateful && options->depth > 1)
        errx(EXIT_FAILURE, "%s holds state on its connection, so needs --depth 1", command->name);
    if (command->expect == EXPECT_ACCOUNT && options->keys < 2)
        errx(EXIT_FAILURE, "%s needs at least two keys", command->name);
    return action;
}

/* Splits off what comes before the first `separator`, or all of it. */
static struct slice take_until(struct slice *text, char separator)
{
    const char *found = memchr(text->data, separator, text->size);
    struct slice head = slice_head(*text, found ? (size_t)(found - text->data) : text->size);
    *text = slice_skip(*text, head.size + (found != NULL));
    return head;
}

static void prepare_mix(struct workload *workload)
{
    struct slice list = slice_from_string(workload->options->mix);
    size_t count = 0;
    do {
        struct slice entry = take_until(&list, ',');
        struct action *action = prepare_action(workload, take_until(&entry, '='));
        uint64_t weight = 1;
        if ((entry.size && !decimal_parse(entry, &weight)) || !weight || weight > WEIGHT_MAX ||
            action->command->name[0] == '.')
            errx(EXIT_FAILURE, "--mix takes commands and weights, as in get=9,set=1");
        if (!action->weight) workload->mix[count++] = action;
        action->weight += weight;
        workload->weights += weight;
    } while (list.size);
}

static void prepare_values(struct workload *workload)
{
    struct slice text = slice_from_string(workload->options->value_sizes);
    uint64_t min = 0;
    bool valid = decimal_parse(take_until(&text, '-'), &min);
    uint64_t max = min;
    if (!valid || (text.size && !decimal_parse(text, &max)) || !min || min > max ||
        max > VALUE_SIZE_MAX)
        errx(EXIT_FAILURE, "--value-size takes MIN or MIN-MAX, from 1 to %d", VALUE_SIZE_MAX);

    for (size_t i = 0; i < WORKLOAD_VALUE_SIZES; i++) {
        double growth = pow((double)max / (double)min, (double)i / (WORKLOAD_VALUE_SIZES - 1));
        workload->value_sizes[i] = (uint32_t)lround((double)min * growth);
    }
    workload->letters = must_alloc(VALUE_STARTS + max, 1);
    uint64_t random = 0; /* Not the seed: one run checks what another has stored. */
    for (size_t i = 0; i < VALUE_STARTS + max; i++)
        workload->letters[i] = (char)('a' + random_below(&random, 26));
}

struct workload *workload_new(const struct options *options)
{
    struct workload *workload = must_alloc(1, sizeof *workload);
    workload->options = options;
    workload->protocol = find_protocol(options->protocol);
    workload->random = scramble(options->seed);
    prepare_mix(workload);
    prepare_values(workload);
    const struct action *first = workload->mix[0];
    bool only_fills = first->weight == workload->weights && first->on_miss && !first->on_hit;
    keys_init(&workload->keys, options, only_fills);
    return workload;
}

void workload_free(struct workload *workload)
{
    for (size_t i = 0; i < WORKLOAD_ACTIONS_MAX; i++) {
        template_free(&workload->actions[i].request);
        template_free(&workload->actions[i].payload);
    }
    keys_free(&workload->keys);
    buffer_free(&workload->payload);
    memory_free(workload->letters);
    memory_free(workload);
}

/* A function of the key alone, so that any reply can be checked. */
static struct slice item_value(const struct workload *workload, uint64_t id)
{
    uint64_t hash = id * 0x9e3779b97f4a7c15;
    return (struct slice){workload->letters + (hash >> 40) % VALUE_STARTS,
                          workload->value_sizes[(hash >> 54) % WORKLOAD_VALUE_SIZES]};
}

void workload_begin(struct workload *workload, struct call *call)
{
    const struct action *const *choice = workload->mix;
    if (choice[1])
        for (uint64_t lot = random_below(&workload->random, workload->weights);
             lot >= (*choice)->weight; choice++)
            lot -= (*choice)->weight;
    const struct action *action = call->action = *choice;
    for (unsigned i = 0; i < action->keys; i++) call->ids[i] = keys_draw(&workload->keys);
    while (action->command->expect == EXPECT_ACCOUNT && call->ids[0] == call->ids[1])
        call->ids[1] = keys_draw(&workload->keys);
}

static struct template_input input_for(struct workload *workload, const struct call *call)
{
    return (struct template_input){
        &workload->random, call->ids, call->versions, call->balances, {0}};
}

void workload_ask(struct workload *workload, struct call *call, struct buffer *output)
{
    const struct action *action = call->action;
    struct template_input input = input_for(workload, call);
    if (action->command->payload) {
        buffer_clear(&workload->payload);
        template_render(&action->payload, &input, &workload->payload);
        input.value = buffer_slice(&workload->payload);
    } else if (action->request.values) {
        input.value = item_value(workload, call->ids[0]);
    }
    template_render(&action->request, &input, output);
    workload->tally.payload_bytes += input.value.size;
    call->awaited = 1 + action->command->extra_replies;
    call->matched = call->found = 0;
    call->missed = call->refused = false;
}

void workload_answer(struct workload *workload, const struct call *call, struct buffer *output)
{
    const struct command *command = call->action->command;
    if (!command->canned) errx(EXIT_FAILURE, "there is no canned reply to %s", command->name);
    struct pattern pattern;
    compile_command(&pattern, command->canned, workload->options);
    struct template_input input = input_for(workload, call);
    input.value = item_value(workload, call->ids[0]);
    template_render(&pattern, &input, output);
    template_free(&pattern);
}

/* Values come in the order of the keys, so those passed over were misses. */
static bool accept_item(const struct workload *workload, struct call *call,
                        const struct reply *reply)
{
    call->versions[0] = reply->version;
    if (workload->options->any_value) return true;
    while (call->matched < call->action->keys)
        if (slice_equal(reply->value, item_value(workload, call->ids[call->matched++])))
            return true;
    return false;
}

static bool accept_account(struct call *call, const struct reply *reply)
{
    struct slice text = reply->value;
    if (call->found >= CALL_KEYS_REMEMBERED || !slice_starts_with(text, SLICE(ACCOUNT_HEAD)))
        return false;
    text = slice_skip(text, SLICE(ACCOUNT_HEAD).size);
    uint64_t balance;
    if (!decimal_parse(take_until(&text, '}'), &balance)) return false;
    call->balances[call->found] = call->found ? balance + 1 : balance - 1;
    call->versions[call->found] = reply->version;
    return true;
}

static bool accept_result(struct slice text, uint64_t rows_wanted)
{
    if (!slice_starts_with(text, SLICE("{\"rows\":["))) return false;
    uint64_t rows = 0;
    while (rows_wanted && text.size) {
        take_until(&text, '{');
        rows += slice_starts_with(text, SLICE("\"key\":"));
    }
    return rows == rows_wanted;
}

static bool accept_value(const struct workload *workload, struct call *call,
                         const struct reply *reply)
{
    const struct command *command = call->action->command;
    struct slice text = reply->value;
    int64_t number;
    if (call->found >= call->action->keys) return false;
    switch (command->expect) {
    case EXPECT_NOTHING: break;
    case EXPECT_ITEM: return accept_item(workload, call, reply);
    case EXPECT_NUMBER: return decimal_parse_signed(text, &number);
    case EXPECT_ENTITY: return text.size && text.data[0] == '{' && text.data[text.size - 1] == '}';
    case EXPECT_ACCOUNT: return accept_account(call, reply);
    case EXPECT_RESULT:
        return accept_result(text, command->rows ? command->rows : workload->options->rows);
    case EXPECT_TUPLES: return reply->tuples == command->rows;
    }
    return false;
}

static _Noreturn void reject(const struct call *call, const char *what, struct slice text)
{
    text = slice_head(text, QUOTE_SIZE);
    char quote[QUOTE_SIZE + 1] = "";
    for (size_t i = 0; i < text.size; i++)
        quote[i] = text.data[i] >= ' ' && text.data[i] <= '~' ? text.data[i] : '?';
    errx(EXIT_FAILURE, "%s of key %llu got %s: %s", call->action->command->name,
         (unsigned long long)call->ids[0], what, quote);
}

static void end_step(struct tally *tally, struct call *call)
{
    const struct action *action = call->action;
    uint64_t misses = action->command->expect ? action->keys - call->found : call->missed;
    tally->hits += call->found;
    tally->misses += misses;
    call->action = misses ? action->on_miss : action->on_hit;
    if (call->refused && action->command->commits) {
        tally->conflicts++;
    } else {
        tally->refusals += call->refused;
        tally->operations += !call->action;
    }
}

bool workload_hear(struct workload *workload, struct call *call, struct slice *input)
{
    while (call->awaited) {
        if (!input->size) return false;
        struct reply reply = {0};
        workload->protocol->parse(*input, &reply);
        if (!reply.size) return false;
        *input = slice_skip(*input, reply.size);
        call->awaited = call->awaited - 1 + reply.announces;
        switch (reply.kind) {
        case REPLY_OK: break;
        case REPLY_MISS: call->missed = true; break;
        case REPLY_REFUSED: call->refused = true; break;
        case REPLY_ERROR: reject(call, "an error", reply.value);
        case REPLY_VALUE:
            if (!accept_value(workload, call, &reply)) reject(call, "a wrong value", reply.value);
            call->found++;
        }
    }
    end_step(&workload->tally, call);
    return true;
}
