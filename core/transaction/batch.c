/* Reads the document of a batch into a draft, and commits that. */
#include "core/transaction/batch.h"

#include "core/base/decimal.h"
#include "core/entity/key.h"
#include "core/transaction/spans.h"
#include "core/transaction/transaction.h"

enum { QUOTED_SIZE_MAX = 60 };

struct batch {
    struct draft draft;
    struct caller *caller;
    struct slice text;
    struct buffer string, key; /* Scratch. */
    bool unmet;                /* A condition has failed. Reading goes on, as errors come first. */
};

/* What a key in a batch names. */
struct target {
    struct draft_entity *entry; /* NULL for a counter. */
    struct slice counter;       /* Valid until the next string is read. */
};

enum write_member { SET, ADD, REPLACE, DELETE, INCR, VALUE, BY, TTL, FLAGS, WRITE_MEMBERS };
static const char *const write_members[WRITE_MEMBERS] = {
    "set", "add", "replace", "delete", "incr", "value", "by", "ttl", "flags"};

struct step {
    enum write_member verb;
    struct slice members[WRITE_MEMBERS];
    uint32_t expires, flags;
};

static enum status fault(struct batch *batch, struct slice at, const char *what)
{
    if (batch->string.failed) return STATUS_NO_MEMORY; /* The text is not to blame. */
    return refuse(&batch->caller->error, ERROR_BAD_JSON, "at byte %td of the batch, %s: %.*s",
                  at.data - batch->text.data, what, SLICE_PRINTF(slice_head(at, QUOTED_SIZE_MAX)));
}

static enum status check_end(struct batch *batch, const struct spans *spans)
{
    if (!spans->failed) return STATUS_OK;
    return fault(batch, spans->rest,
                 spans->closer == '}' ? "a well-formed JSON object is needed"
                                      : "a well-formed JSON array is needed");
}

/* Gives each of `names` the span of its value, or leaves it empty. `usage` explains a stranger. */
static enum status read_members(struct batch *batch, struct slice object, const char *const *names,
                                struct slice *values, size_t count, const char *usage)
{
    struct spans spans = spans_open(object, '{');
    for (struct slice quoted, name, value; spans_next(&spans, &quoted, &value);) {
        if (!span_string(quoted, &batch->string, &name))
            return fault(batch, quoted, "a name in quotes is needed");
        size_t i = 0;
        while (i < count && !slice_equal(name, slice_from_string(names[i]))) i++;
        if (i == count) return fault(batch, quoted, usage);
        if (values[i].size) return fault(batch, quoted, "a name is repeated");
        values[i] = value;
    }
    return check_end(batch, &spans);
}

/* Leaves `*number` alone if the span is empty. */
static enum status read_integer(struct batch *batch, struct slice span, int64_t least, int64_t most,
                                int64_t *number, const char *usage)
{
    if (!span.size || (span_integer(span, number) && least <= *number && *number <= most))
        return STATUS_OK;
    return fault(batch, span, usage);
}

static enum status read_target(struct batch *batch, struct slice span, struct target *target)
{
    struct slice text;
    *target = (struct target){0};
    if (!span_string(span, &batch->string, &text))
        return fault(batch, span, "a key such as \"/Person:13\" or \"/#views\" is needed");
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

static enum status read_expectations(struct batch *batch, struct slice object)
{
    struct spans spans = spans_open(object, '{');
    for (struct slice key, value; spans_next(&spans, &key, &value);) {
        struct target target;
        uint64_t version = 0;
        enum status status = read_target(batch, key, &target);
        if (status == STATUS_OK && !slice_equal(value, SLICE("null")) &&
            (value.data[0] == '0' || !decimal_parse(value, &version)))
            status = fault(batch, value, "a version from gets or a query, or null, is needed");
        if (status == STATUS_OK) status = expect(batch, target, version);
        if (status != STATUS_OK) return status;
    }
    return check_end(batch, &spans);
}

/* Finds the one verb of a write, and checks that the other members go with it. */
static enum status read_verb(struct batch *batch, struct slice object, struct step *step)
{
    const struct slice *members = step->members;
    unsigned verbs = 0;
    for (enum write_member verb = SET; verb <= INCR; verb++) {
        if (!members[verb].size) continue;
        step->verb = verb;
        verbs++;
    }
    if (verbs != 1)
        return fault(batch, object, "a write needs one of set, add, replace, delete and incr");
    bool stores = step->verb < DELETE;
    if (stores != (members[VALUE].size > 0))
        return fault(batch, object,
                     "set, add and replace need a value, and nothing else takes one");
    if ((members[BY].size && step->verb != INCR) || (members[FLAGS].size && !stores) ||
        (members[TTL].size && step->verb == DELETE))
        return fault(batch, object, "by goes with incr, flags with a value, and ttl with either");
    return STATUS_OK;
}

static enum status read_step(struct batch *batch, struct slice object, struct step *step)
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
                                  .value = step->members[VALUE],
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
                                           step->members[VALUE], step->flags, step->expires);
        if (status != STATUS_OK) return status == STATUS_REFUSED ? blame(batch, entry) : status;
    }
    return draft_write(&batch->draft, batch->caller, entry, &write);
}

static enum status read_writes(struct batch *batch, struct slice array)
{
    struct spans spans = spans_open(array, '[');
    for (struct slice object; spans_next(&spans, NULL, &object);) {
        struct step step = {0};
        struct target target;
        enum status status = read_step(batch, object, &step);
        if (status == STATUS_OK) status = read_target(batch, step.members[step.verb], &target);
        if (status == STATUS_OK)
            status = target.entry ? write_entity(batch, &step, target.entry)
                                  : write_counter(batch, &step, target.counter);
        if (status != STATUS_OK) return status;
    }
    return check_end(batch, &spans);
}

static enum status read_batch(struct batch *batch)
{
    enum { EXPECT, WRITE, MEMBERS };
    static const char *const names[MEMBERS] = {"expect", "write"};
    struct slice members[MEMBERS] = {0};
    enum status status =
        read_members(batch, batch->text, names, members, MEMBERS, "a batch takes expect and write");
    if (status == STATUS_OK && members[EXPECT].size)
        status = read_expectations(batch, members[EXPECT]);
    if (status == STATUS_OK && members[WRITE].size) status = read_writes(batch, members[WRITE]);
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
    buffer_free(&batch.string);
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
