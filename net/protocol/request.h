/* A parsed request, classic or meta, and the row of the command table that it came from. Each key
 * of a multi-get is a request of its own.
 *
 * Ownership: a request points into the input, so it lasts for one session_run. One that cannot
 *            finish is parsed again by the next. */
#pragma once

#include "core/base/buffer.h"
#include "core/operation.h"

struct parser;
struct request;
struct session;

enum progress {
    PROGRESS_DONE,
    PROGRESS_FAILED,  /* Done, with an error. */
    PROGRESS_WORKING, /* Repeat it next turn. */
    PROGRESS_PARKED,  /* Repeat it soon. */
    PROGRESS_CLOSE,
};

/* Writes the answer to an operation. */
struct reply {
    struct receiver receiver;
    const struct request *request;
    struct buffer *output;
    uint32_t now;
};

enum shape {
    SHAPE_WORDS,     /* stats items */
    SHAPE_KEY,       /* set <key> ... */
    SHAPE_KEYS,      /* get <key>... */
    SHAPE_STATEMENT, /* gql <namespace>/ <statement> */
};

struct command {
    struct slice name;
    enum shape shape;
    bool hangs_up; /* It only closes the connection, so it needs no authentication. */
    /* Reads what follows the name, up to the keys of SHAPE_KEYS. May be NULL. */
    void (*parse)(struct parser *parser, struct request *request);
    enum progress (*run)(struct session *session, const struct request *request);

    /* The rest is for commands on keys. */
    /* Answers from the view, if the operation gives one. See struct receiver. */
    void (*show)(struct receiver *receiver, const struct view *view);
    /* Finishes the answer to any outcome but an error. */
    void (*conclude)(const struct reply *reply, enum status status);
    struct operation operation; /* What parsing starts from. */
};

/* What a meta command wants back. */
struct meta_returns {
    struct slice key; /* As it was sent. */
    struct slice opaque;
    uint32_t create_expires; /* N, even if a later T overrides it. */
    char letters[11]; /* In the client's order. T and N are here since they change what t shows. */
    uint8_t count;
    bool value;      /* v */
    bool unless_cas; /* mg C: no value if the CAS value is operation.compare. */
    bool quiet;      /* q */
    bool base64;     /* b */
};

struct request {
    const struct command *command;
    struct operation operation;
    struct slice words; /* What parsing has left of the line. */
    const char *fault;  /* The error line that a malformed request gets in place of running. */
    bool noreply;
    bool more_keys;           /* Its line goes on. */
    bool has_value;           /* A data block of operation.value.size bytes follows the line. */
    bool oversized;           /* That block, or a statement, was too large to keep. */
    struct meta_returns meta; /* Set by meta commands only. */
};

#define FAULT_COMMAND "ERROR"
#define FAULT_FORMAT "CLIENT_ERROR bad command line format"
#define FAULT_EXPTIME "CLIENT_ERROR invalid exptime argument"

/* Never NULL: a name that is not in the table has a row too. */
const struct command *command_find(struct slice name);

/* Stands for the end of a multi-get whose last key ran before the end of its line arrived. */
extern const struct command command_end_of_keys;
extern const struct command command_line_too_long;
