/* How a call into the core ended. */
#pragma once

enum status {
    STATUS_OK,
    STATUS_NOT_FOUND,
    STATUS_NOT_STORED,  /* A store's mode or a batch's expectation was not met. */
    STATUS_EXISTS,      /* A CAS value did not match, or a transaction met a conflict. */
    STATUS_NOT_NUMERIC, /* Arithmetic on an item that holds no number. */
    STATUS_TOO_LARGE,   /* An item above the size limit. */
    STATUS_NO_MEMORY,
    STATUS_NO_DISK, /* The log has no room. */
    STATUS_REFUSED, /* The caller's `error` says why. */
    STATUS_AGAIN,   /* A slice of long work is done. Serve others, then repeat the call. */
    STATUS_BUSY,    /* Nothing was done: long work or a slow disk is in the way. Repeat it soon. */
};

enum error_code {
    ERROR_BAD_KEY,
    ERROR_BAD_JSON,
    ERROR_BAD_GQL,
    ERROR_NO_NAMESPACE,
    ERROR_NEEDS_INDEX,
    ERROR_CONSTRAINT,
    ERROR_TOO_LARGE,
    ERROR_UNSUPPORTED,
    ERROR_EARLIER_WRITE,
};

enum { ERROR_MESSAGE_SIZE = 900 }; /* Clients read an error line into as little as 1 KiB. */

struct error {
    enum error_code code;
    char message[ERROR_MESSAGE_SIZE]; /* What is wrong, where, and what to do. One line of UTF-8. */
};

/* As users see it: "bad_key". */
const char *error_code_name(enum error_code code);

/* Fills `error` and returns STATUS_REFUSED. Control bytes and broken UTF-8 become '?', so users'
 * text may be quoted freely. */
__attribute__((format(printf, 3, 4))) enum status refuse(struct error *error, enum error_code code,
                                                         const char *format, ...);
