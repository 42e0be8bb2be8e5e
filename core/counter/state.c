#include "core/counter/state.h"

#include "core/base/decimal.h"
#include "core/base/utf8.h"

enum { QUOTED_SIZE_MAX = 120 };

uint64_t counter_version(int64_t total)
{
    uint64_t folded = counter_fold(total);
    return folded + (folded < UINT64_MAX);
}

enum status counter_check_name(struct slice name, struct error *error)
{
    bool valid = name.size > 0 && name.size < ADDRESS_SIZE_MAX && utf8_valid(name);
    for (size_t i = 0; i < name.size; i++) valid &= (unsigned char)name.data[i] > ' ';
    if (valid) return STATUS_OK;
    return refuse(error, ERROR_BAD_KEY,
                  "in #%.*s, a counter's name is UTF-8 with no space or control byte, not empty, "
                  "and under %d bytes",
                  SLICE_PRINTF(slice_head(name, QUOTED_SIZE_MAX)), ADDRESS_SIZE_MAX);
}

enum status counter_refuse_overflow(struct slice name, struct error *error)
{
    return refuse(error, ERROR_TOO_LARGE,
                  "the change or the total of the counter #%.*s would not fit in 64 signed bits",
                  SLICE_PRINTF(slice_head(name, QUOTED_SIZE_MAX)));
}

static enum status check_support(const struct operation *operation, struct error *error)
{
    const unsigned item_options = OPTION_NEW_CAS | OPTION_RECACHE | OPTION_INVALIDATE |
                                  OPTION_KEEP_KEY |
                                  (operation->verb == VERB_GET ? OPTION_CREATE : 0);
    if (operation->verb == VERB_STORE &&
        (operation->mode == MODE_APPEND || operation->mode == MODE_PREPEND))
        return refuse(error, ERROR_UNSUPPORTED,
                      "append and prepend are for cache items; a counter takes incr and decr");
    if (operation->options & item_options)
        return refuse(error, ERROR_UNSUPPORTED,
                      "the flags E, I, R and x, and N on mg, are for cache items, not counters");
    return STATUS_OK;
}

static enum status add_to(struct counter_state *state, const struct operation *operation,
                          struct error *error)
{
    int64_t delta, total;
    bool overflows = operation->options & OPTION_SUBTRACT
                         ? __builtin_sub_overflow(0, operation->delta, &delta)
                         : __builtin_add_overflow(0, operation->delta, &delta);
    if (overflows || __builtin_add_overflow(state->total, delta, &total))
        return counter_refuse_overflow(operation->address.name, error);
    bool keeps_expiry = state->present && !(operation->options & OPTION_EXPIRES);
    *state = (struct counter_state){
        total, keeps_expiry ? state->expires : counter_first_expiry(operation), true};
    return STATUS_OK;
}

static enum status store(struct counter_state *state, const struct operation *operation,
                         struct error *error)
{
    int64_t total;
    if (!decimal_parse_signed(operation->value, &total))
        return refuse(error, ERROR_BAD_JSON,
                      "the counter #%.*s takes a decimal integer of 64 signed bits, not \"%.*s\"",
                      SLICE_PRINTF(slice_head(operation->address.name, QUOTED_SIZE_MAX)),
                      SLICE_PRINTF(slice_head(operation->value, QUOTED_SIZE_MAX)));
    *state = (struct counter_state){total, operation->expires, true};
    return STATUS_OK;
}

enum status counter_operate(struct counter_state *state, const struct operation *operation,
                            struct error *error)
{
    if (counter_only_adds(operation)) return add_to(state, operation, error);
    enum status status = check_support(operation, error);
    if (status == STATUS_OK)
        status = operation_check(operation, state->present, counter_version(state->total));
    if (status != STATUS_OK) return status;

    switch (operation->verb) {
    case VERB_ADD_TO: return add_to(state, operation, error);
    case VERB_STORE: return store(state, operation, error);
    case VERB_DELETE: *state = (struct counter_state){0}; break;
    case VERB_GET:
        if (operation->options & OPTION_EXPIRES) state->expires = operation->expires;
        break;
    }
    return STATUS_OK;
}

void counter_show(struct counter_state before, struct counter_state after,
                  struct receiver *receiver)
{
    char digits[DECIMAL_SIZE_MAX];
    size_t size = (size_t)(decimal_write_signed(digits, after.total) - digits);
    receiver->receive(receiver, &(struct view){.value = {digits, size},
                                               .cas = counter_version(after.total),
                                               .expires = after.expires,
                                               .expires_before = before.expires});
}
