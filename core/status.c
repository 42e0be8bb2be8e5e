#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/base/utf8.h"

const char *error_code_name(enum error_code code)
{
    static const char *const names[] = {
        [ERROR_BAD_KEY] = "bad_key",
        [ERROR_BAD_JSON] = "bad_json",
        [ERROR_BAD_GQL] = "bad_gql",
        [ERROR_NO_NAMESPACE] = "no_namespace",
        [ERROR_NEEDS_INDEX] = "needs_index",
        [ERROR_CONSTRAINT] = "constraint",
        [ERROR_TOO_LARGE] = "too_large",
        [ERROR_UNSUPPORTED] = "unsupported",
        [ERROR_EARLIER_WRITE] = "earlier_write",
    };
    return names[code];
}

enum status refuse(struct error *error, enum error_code code, const char *format, ...)
{
    /* Formatted aside, so that a message may quote the one it replaces. */
    struct error made = {.code = code};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);

    for (char *at = made.message; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f') *at = '?';
    struct slice message = slice_from_string(made.message);
    for (size_t at = 0; (at += utf8_valid_size(slice_skip(message, at))) < message.size;)
        made.message[at] = '?';
    *error = made;
    return STATUS_REFUSED;
}
