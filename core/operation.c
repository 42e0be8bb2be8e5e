#include "core/operation.h"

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
