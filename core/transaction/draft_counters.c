/* A draft's view of counters. An operation depends on no more of a counter than its outcome does,
 * so that an addition never conflicts, and only a look at the total conflicts with one. */
#include "core/base/memory.h"
#include "core/transaction/draft.h"

static enum status find_change(struct draft *draft, struct caller *caller, struct slice name,
                               struct counter_change **found)
{
    struct draft_counter *counter;
    HASH_FIND(hh, draft->counters, name.data, name.size, counter);
    if (counter) {
        *found = &counter->change;
        return STATUS_OK;
    }
    counter = memory_alloc(sizeof *counter + name.size);
    if (!counter) return STATUS_NO_MEMORY;
    counter->change = (struct counter_change){.name = {counter->name, name.size}};
    slice_copy(counter->name, name);
    HASH_ADD_KEYPTR(hh, draft->counters, counter->name, name.size, counter);
    if (!HASH_ADDED(counter)) {
        memory_free(counter);
        return STATUS_NO_MEMORY;
    }
    *found = &counter->change;
    return draft_grow(draft, caller, name.size, sizeof *counter + name.size);
}

/* The state after the draft's own changes. */
static enum status view(struct draft *draft, struct caller *caller, struct slice name,
                        enum counter_check check, struct counter_state *state)
{
    struct counter_change *change;
    enum status status = find_change(draft, caller, name, &change);
    if (status != STATUS_OK) return status;
    if (change->effect == COUNTER_PUT) {
        bool gone = has_expired(change->state.expires, caller->now);
        *state = gone ? (struct counter_state){0} : change->state;
        return STATUS_OK;
    }
    bool adds = change->effect == COUNTER_ADD;
    if (adds && check == COUNTER_CHECK_PRESENCE) check = COUNTER_CHECK_NOTHING;
    status = draft_read_counter(draft, caller, name, check, state);
    if (status == STATUS_OK && adds && !counter_change_add(change, *state, state))
        return counter_refuse_overflow(name, &caller->error);
    return status;
}

enum status draft_read_counter(struct draft *draft, struct caller *caller, struct slice name,
                               enum counter_check check, struct counter_state *state)
{
    if (draft->parent) return view(draft->parent, caller, name, check, state);
    struct counter_change *change;
    enum status status = find_change(draft, caller, name, &change);
    if (status != STATUS_OK) return status;
    if (change->check == COUNTER_CHECK_STATE) {
        *state = change->seen;
        return STATUS_OK;
    }
    *state = counters_read(namespace_counters(draft->namespace), caller, name);
    if (check == COUNTER_CHECK_NOTHING) return STATUS_OK;
    if (change->check == COUNTER_CHECK_PRESENCE && state->present != change->seen.present)
        draft->reading.outdated = true;
    change->check = check;
    change->seen = *state;
    return STATUS_OK;
}

/* Makes one addition of two. False if that overflows. */
static bool join_additions(struct counter_change *first, const struct counter_change *second)
{
    if (second->touched) first->state.expires = second->state.expires;
    first->touched |= second->touched;
    return !__builtin_add_overflow(first->state.total, second->state.total, &first->state.total);
}

enum status draft_change_counter(struct draft *draft, struct caller *caller,
                                 const struct counter_change *next)
{
    if (next->effect == COUNTER_KEEP) return STATUS_OK;
    struct counter_change *change;
    enum status status = find_change(draft, caller, next->name, &change);
    if (status != STATUS_OK) return status;
    draft->writes += change->effect == COUNTER_KEEP;

    if (next->effect == COUNTER_PUT || change->effect == COUNTER_KEEP) {
        change->effect = next->effect;
        change->state = next->state;
        change->touched = next->touched;
    } else if (change->effect == COUNTER_ADD) {
        if (!join_additions(change, next))
            return counter_refuse_overflow(next->name, &caller->error);
    } else {
        if (has_expired(change->state.expires, caller->now))
            change->state = (struct counter_state){0};
        if (!counter_change_add(next, change->state, &change->state))
            return counter_refuse_overflow(next->name, &caller->error);
    }
    return draft_grow(draft, caller, 0, 0);
}

static enum counter_check check_for(const struct operation *operation)
{
    if (operation->verb == VERB_GET || operation->options & OPTION_COMPARE)
        return COUNTER_CHECK_STATE;
    bool blind = operation->verb == VERB_ADD_TO ||
                 (operation->verb == VERB_STORE && operation->mode == MODE_SET);
    return blind ? COUNTER_CHECK_NOTHING : COUNTER_CHECK_PRESENCE;
}

enum status draft_run_counter(struct draft *draft, struct caller *caller,
                              const struct operation *operation, struct receiver *receiver)
{
    struct counter_change next = {.name = operation->address.name, .effect = COUNTER_PUT};
    enum counter_check check = check_for(operation);
    struct counter_state before = {0};
    enum status status = STATUS_OK;
    if (receiver || check != COUNTER_CHECK_NOTHING)
        status = view(draft, caller, next.name, check, &before);
    struct counter_state after = before;
    if (status == STATUS_OK) status = counter_operate(&after, operation, &caller->error);
    if (status != STATUS_OK) return status;

    next.state = after;
    if (operation->verb == VERB_GET && counter_state_equal(before, after))
        next.effect = COUNTER_KEEP;
    if (operation->verb == VERB_ADD_TO) {
        next.effect = COUNTER_ADD;
        next.state = (struct counter_state){after.total - before.total,
                                            counter_first_expiry(operation), true};
        next.touched = operation->options & OPTION_EXPIRES;
    }
    status = draft_change_counter(draft, caller, &next);
    if (status == STATUS_OK && receiver && operation->verb != VERB_DELETE)
        counter_show(before, after, receiver);
    return status;
}
