/* Reads the document of a batch into a draft, and commits that. */
#include "core/transaction/batch.h"

#include "core/base/decimal.h"
#include "core/entity/json.h"
#include "core/entity/key.h"
#include "core/transaction/transaction.h"

enum { QUOTED_SIZE_MAX = 60 };

struct batch {
    struct draft draft;
    struct caller *caller;
    struct slice text;
    struct json_tree tree;
    struct buffer key; /* Scratch. */
    bool unmet;        /* A condition has failed. Reading goes on, as errors come first. */
};

/* What a key in a batch names. */
struct target {
    struct draft_entity *entry; /* NULL for a counter. */
    struct slice counter;
};

enum write_member { SET, ADD, REPLACE, DELETE, INCR, VALUE, BY, TTL, FLAGS, WRITE_MEMBERS };
static const char *const write_members[WRITE_MEMBERS] = {
    "set", "add", "replace", "delete", "incr", "value", "by", "ttl", "flags"};

/* Down to the members of each write, with room for all that a draft can hold. */
static const struct json_outline outline = {
    .depth = 3,
    .items_max = DRAFT_KEYS_MAX + DRAFT_WRITES_MAX * WRITE_MEMBERS,
    .excess = "a batch holds at most 10000 writes and 100000 expectations; split it"};

struct step {
    enum write_member verb;
    const struct json_node *members[WRITE_MEMBERS];
    uint32_t expires, flags;
};

static enum status fault(struct batch *batch, const struct json_node *at, const char *what)
{
    return refuse(&batch->caller->error, ERROR_BAD_JSON, "at byte %td of the batch, %s: %.*s%s%.*s",
                  at->text.data - batch->text.data, what,
                  SLICE_PRINTF(slice_head(at->name, QUOTED_SIZE_MAX)), at->name.size ? ": " : "",
                  SLICE_PRINTF(slice_head(at->text, QUOTED_SIZE_MAX)));
}

/* Gives each of `names` its member, or leaves it NULL. `usage` explains a stranger. */
static enum status read_members(struct batch *batch, const struct json_node *object,
                                const char *const *names, const struct json_node **members,
                                size_t count, const char *usage)
{
    if (object->type != VALUE_OBJECT) return fault(batch, object, "an object is needed");
    for (size_t m = 0; m < object->count; m++) {
        const struct json_node *member = &object->items[m];
        size_t i = 0;
        while (i < count && !slice_equal(member->name, slice_from_string(names[i]))) i++;
        if (i == count) return fault(batch, member, usage);
        members[i] = member;
    }
    return STATUS_OK;
}

/* Leaves `*number` alone if `json` is NULL. */
static enum status read_integer(struct batch *batch, const struct json_node *json, int64_t least,
                                int64_t most, int64_t *number, const char *usage)
{
    if (!json || (decimal_parse_signed(json->text, number) && least <= *number && *number <= most))
        return STATUS_OK;
    return fault(batch, json, usage);
}

static enum status read_target(struct batch *batch, struct slice text, struct target *target)
{
    *target = (struct target){0};
    if (slice_starts_with(text, SLICE("/#"))) {
        target->counter = slice_skip(text, 2);
        return counter_check_name(target->counter, &batch->caller->error);
    }
    buffer_clear(&batch->key);
    enum status status = key_parse_relative(&batch->key, text, &batch->caller->error);
    if (status != STATUS_OK) return status;
    return draft_entity(&batch->draft, batch->caller, buffer_slice(&batch->key), &target->entry);
}

/* Version 0 stands for null. */
static enum status expect(struct batch *batch, struct target target, uint64_t version)
{
    if (target.entry) {
        draft_require(target.entry, VERSIONS_ONLY(version));
        return STATUS_OK;
    }
    struct counter_state state = {0};
    enum status status =
        draft_read_counter(&batch->draft, batch->caller, target.counter,
                           version ? COUNTER_CHECK_STATE : COUNTER_CHECK_PRESENCE, &state);
    batch->unmet |= version != (state.present ? counter_version(state.total) : 0);
    return status;
}

static enum status read_expectations(struct batch *batch, const struct json_node *object)
{
    if (object->type != VALUE_OBJECT) return fault(batch, object, "an object is needed");
    for (size_t i = 0; i < object->count; i++) {
        const struct json_node *member = &object->items[i];
        struct target target;
        uint64_t version = 0;
        enum status status = read_target(batch, member->name, &target);
        if (status == STATUS_OK && member->type != VALUE_NULL &&
            !(decimal_parse(member->text, &version) && version))
            status = fault(batch, member, "a version from gets or a query, or null, is needed");
        if (status == STATUS_OK) status = expect(batch, target, version);
        if (status != STATUS_OK) return status;
    }
    return STATUS_OK;
}

/* Finds the one verb of a write, and checks that the other members go with it. */
static enum status read_verb(struct batch *batch, const struct json_node *object, struct step *step)
{
    const struct json_node *const *members = step->members;
    unsigned verbs = 0;
    for (enum write_member verb = SET; verb <= INCR; verb++) {
        if (!members[verb]) continue;
        step->verb = verb;
        verbs++;
    }
    if (verbs != 1)
        return fault(batch, object, "a write needs one of set, add, replace, delete and incr");
    if (members[step->verb]->type != VALUE_STRING)
        return fault(batch, members[step->verb],
                     "a key such as \"/Person:13\" or \"/#views\" is needed");
    bool stores = step->verb < DELETE;
    if (stores != (members[VALUE] != NULL))
        return fault(batch, object,
                     "set, add and replace need a value, and nothing else takes one");
    if ((members[BY] && step->verb != INCR) || (members[FLAGS] && !stores) ||
        (members[TTL] && step->verb == DELETE))
        return fault(batch, object, "by goes with incr, flags with a value, and ttl with either");
    return STATUS_OK;
}

static enum status read_step(struct batch *batch, const struct json_node *object, struct step *step)
{
    int64_t ttl = 0, flags = 0;
    enum status status =
        read_members(batch, object, write_members, step->members, WRITE_MEMBERS,
                     "a write takes set, add, replace, delete, incr, value, by, ttl and flags");
    if (status == STATUS_OK) status = read_verb(batch, object, step);
    if (status == STATUS_OK)
        status = read_integer(batch, step->members[TTL], INT64_MIN, UINT32_MAX, &ttl,
                              "ttl is a whole number of seconds");
    if (status == STATUS_OK)
        status = read_integer(batch, step->members[FLAGS], 0, UINT32_MAX, &flags,
                              "flags is an integer of 32 unsigned bits");
    step->expires = expiry_from_exptime(batch->caller, ttl);
    step->flags = (uint32_t)flags;
    return status;
}

static enum status write_counter(struct batch *batch, const struct step *step, struct slice name)
{
    static const enum store_mode modes[INCR + 1] = {[ADD] = MODE_ADD, [REPLACE] = MODE_REPLACE};
    struct operation operation = {.address.name = name,
                                  .verb = VERB_STORE,
                                  .mode = modes[step->verb],
                                  .expires = step->expires};
    if (step->verb == DELETE)
        return draft_change_counter(&batch->draft, batch->caller,
                                    &(struct counter_change){.name = name, .effect = COUNTER_PUT});
    if (step->verb == INCR) {
        struct counter_change addition = {
            .name = name, .effect = COUNTER_ADD, .state = {1, step->expires, true}};
        enum status status = read_integer(batch, step->members[BY], INT64_MIN, INT64_MAX,
                                          &addition.state.total, "by is an integer");
        return status == STATUS_OK ? draft_change_counter(&batch->draft, batch->caller, &addition)
                                   : status;
    }
    operation.value = step->members[VALUE]->text;
    enum status status = draft_run_counter(&batch->draft, batch->caller, &operation, NULL);
    batch->unmet |= status == STATUS_NOT_STORED;
    return status == STATUS_NOT_STORED ? STATUS_OK : status;
}

/* Says which of the batch's entities a refusal is about. */
static enum status blame(struct batch *batch, const struct draft_entity *entry)
{
    struct error cause = batch->caller->error;
    return refuse(&batch->caller->error, cause.code, "in the value of %s, %s",
                  key_quote(draft_entity_key(entry)).text, cause.message);
}

static enum status write_entity(struct batch *batch, const struct step *step,
                                struct draft_entity *entry)
{
    if (step->verb == INCR)
        return fault(batch, step->members[INCR], "incr needs a counter, such as \"/#views\"");
    if (step->verb == ADD || step->verb == REPLACE) {
        if (entry->written)
            batch->unmet |= (entry->write.entity != NULL) != (step->verb == REPLACE);
        else
            draft_require(entry, step->verb == ADD ? VERSIONS_ONLY(0) : VERSIONS_PRESENT);
    }
    struct write write = {0};
    if (step->verb != DELETE) {
        enum status status = write_prepare(&write, batch->caller, draft_entity_key(entry),
                                           step->members[VALUE]->text, step->flags, step->expires);
        if (status != STATUS_OK) return status == STATUS_REFUSED ? blame(batch, entry) : status;
    }
    return draft_write(&batch->draft, batch->caller, entry, &write);
}

static enum status read_writes(struct batch *batch, const struct json_node *array)
{
    if (array->type != VALUE_ARRAY) return fault(batch, array, "an array is needed");
    for (size_t i = 0; i < array->count; i++) {
        struct step step = {0};
        struct target target;
        enum status status = read_step(batch, &array->items[i], &step);
        if (status == STATUS_OK)
            status = read_target(batch, step.members[step.verb]->string, &target);
        if (status == STATUS_OK)
            status = target.entry ? write_entity(batch, &step, target.entry)
                                  : write_counter(batch, &step, target.counter);
        if (status != STATUS_OK) return status;
    }
    return STATUS_OK;
}

static enum status read_batch(struct batch *batch)
{
    enum { EXPECT, WRITE, MEMBERS };
    static const char *const names[MEMBERS] = {"expect", "write"};
    const struct json_node *members[MEMBERS] = {0};
    enum status status =
        json_tree_parse_outline(&batch->tree, batch->text, outline, &batch->caller->error);
    if (status == STATUS_OK)
        status = read_members(batch, &batch->tree.root, names, members, MEMBERS,
                              "a batch takes expect and write");
    if (status == STATUS_OK && members[EXPECT]) status = read_expectations(batch, members[EXPECT]);
    if (status == STATUS_OK && members[WRITE]) status = read_writes(batch, members[WRITE]);
    return status == STATUS_OK && batch->unmet ? STATUS_NOT_STORED : status;
}

static enum status run(struct namespace *namespace, struct draft *parent, struct caller *caller,
                       const struct operation *operation, struct receiver *receiver)
{
    if (operation->verb != VERB_STORE || operation->mode != MODE_SET ||
        operation->options & OPTION_COMPARE)
        return refuse(&caller->error, ERROR_UNSUPPORTED,
                      "a batch key takes only set, with {\"expect\":{...},\"write\":[...]}");

    struct batch batch = {.draft = {.namespace = namespace, .parent = parent},
                          .caller = caller,
                          .text = operation->value};
    enum status status = read_batch(&batch);
    if (status == STATUS_OK)
        status = parent ? draft_merge(&batch.draft, caller) : draft_commit(&batch.draft, caller);
    draft_clear(&batch.draft, caller);
    json_tree_free(&batch.tree);
    buffer_free(&batch.key);
    if (status == STATUS_OK) receiver->receive(receiver, &(struct view){.value = operation->value});
    /* A counter has changed since it was read above, so the conditions must be judged again. */
    return status == STATUS_EXISTS ? STATUS_AGAIN : status;
}

enum status batch_run(struct namespace *namespace, struct caller *caller,
                      const struct operation *operation, struct receiver *receiver)
{
    return run(namespace, NULL, caller, operation, receiver);
}

enum status batch_run_within(struct draft *parent, struct caller *caller,
                             const struct operation *operation, struct receiver *receiver)
{
    return run(parent->namespace, parent, caller, operation, receiver);
}
