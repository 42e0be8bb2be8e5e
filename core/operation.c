#include "core/operation.h"

enum { RELATIVE_SECONDS_MAX = 30 * 24 * 60 * 60 };

uint32_t expiry_from_exptime(const struct caller *caller, int64_t exptime)
{
    if (exptime == 0) return EXPIRES_NEVER;
    if (exptime > UINT32_MAX) return UINT32_MAX;
    uint32_t now = caller->now;
    int64_t seconds = exptime > RELATIVE_SECONDS_MAX ? exptime - now + caller->clock_lead : exptime;
    if (seconds <= 0) return EXPIRES_AT_ONCE;
    return seconds < UINT32_MAX - now ? now + (uint32_t)seconds : UINT32_MAX;
}

enum status operation_check(const struct operation *operation, bool present, uint64_t cas)
{
    bool compares = operation->options & OPTION_COMPARE;
    if (operation->verb == VERB_STORE) {
        if (operation->mode == MODE_ADD) return present ? STATUS_NOT_STORED : STATUS_OK;
        bool joins = operation->mode == MODE_APPEND || operation->mode == MODE_PREPEND;
        if (!present && joins)
            return operation->options & OPTION_CREATE ? STATUS_OK : STATUS_NOT_STORED;
        if (!present && !compares)
            return operation->mode == MODE_SET ? STATUS_OK : STATUS_NOT_STORED;
    }
    if (!present) return STATUS_NOT_FOUND;
    return compares && operation->compare != cas ? STATUS_EXISTS : STATUS_OK;
}
