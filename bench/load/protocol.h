/* A wire protocol: a table of commands and a parser for replies. */
#pragma once

#include "core/base/slice.h"

/* What each value in a command's reply must be. */
enum expectation {
    EXPECT_NOTHING,
    EXPECT_ITEM, /* The bytes that this program sets for that key. */
    EXPECT_NUMBER,
    EXPECT_ENTITY,  /* A JSON object. */
    EXPECT_ACCOUNT, /* ACCOUNT_HEAD and a balance. The first key then pays the second. */
    EXPECT_RESULT,  /* A statement's JSON, with `rows` rows unless that is 0. */
    EXPECT_TUPLES,  /* `rows` of Tarantool's. */
};

/* Texts are templates; workload.c adds macros to those of template.h. */
struct command {
    const char *name; /* A later step of another command starts with a dot. */
    const char *request;
    const char *payload; /* NULL for the key's item. */
    enum expectation expect;
    unsigned rows;
    unsigned extra_replies;       /* Beyond one. */
    const char *on_hit, *on_miss; /* The step that follows. */
    bool commits;                 /* A refusal is a conflict, and not an operation. */
    bool stateful;                /* It holds state on the connection, so cannot be pipelined. */
    const char *canned;           /* A typical reply. */
};

enum reply_kind { REPLY_OK, REPLY_VALUE, REPLY_MISS, REPLY_REFUSED, REPLY_ERROR };

struct reply {
    size_t size; /* 0 until all of it has arrived. */
    enum reply_kind kind;
    unsigned announces; /* Further replies to the same request. */
    struct slice value; /* Or the text of an error. */
    uint64_t version, tuples;
};

struct protocol {
    const char *name;
    const struct command *commands;                         /* Ends in one with no name. */
    void (*parse)(struct slice input, struct reply *reply); /* Is given a zeroed reply. */
    size_t greeting_size;
};

extern const struct protocol protocol_classic, protocol_meta, protocol_resp, protocol_tarantool;

/* Scores run from 1 to a billion. A query starts where ten rows follow; a count covers half. */
#define ALL_SCORES "1 1000000000"
#define QUERY_SCORES "1 900000000"
#define COUNT_SCORES "490000000 510000000"

/* Balances keep nine digits, so that an account's size is fixed. */
#define ACCOUNT_HEAD "{\"balance\":"
#define ACCOUNT_OPENED ACCOUNT_HEAD "500000000}"
#define ACCOUNT_CHANGED ACCOUNT_HEAD "${balance}}"
#define ACCOUNT_SIZE "21"

/* For the text protocols. Takes the first line as the reply, and returns it without its CRLF. */
static inline struct slice reply_take_line(struct slice input, struct reply *reply)
{
    const char *end = memchr(input.data, '\n', input.size);
    reply->size = end ? (size_t)(end - input.data) + 1 : 0;
    return reply->value = slice_head(input, reply->size < 2 ? 0 : reply->size - 2);
}

/* Adds the `size` bytes and the CRLF that follow that line. */
static inline void reply_take_value(struct slice input, uint64_t size, struct reply *reply)
{
    struct slice rest = slice_skip(input, reply->size);
    if (rest.size < 2 || rest.size - 2 < size) {
        reply->size = 0;
    } else if (memcmp(rest.data + size, "\r\n", 2) != 0) {
        reply->kind = REPLY_ERROR;
    } else {
        reply->kind = REPLY_VALUE;
        reply->value = slice_head(rest, size);
        reply->size += size + 2;
    }
}
