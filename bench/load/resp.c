/* The protocol of Valkey and Redis. */
#include "bench/load/protocol.h"
#include "core/base/decimal.h"

#define ITEM "$${item_size}\r\n${item}\r\n"
#define COUNTER "$${counter_size}\r\n${counter}\r\n"
#define VALUE "$${size}\r\n${value}\r\n"
#define ACCOUNT "$18\r\naccount:${digits 10}\r\n"
#define GET "*2\r\n$3\r\nGET\r\n"
#define SET "*3\r\n$3\r\nSET\r\n"
#define SET_ACCOUNT SET ACCOUNT "$" ACCOUNT_SIZE "\r\n" ACCOUNT_CHANGED "\r\n"

static const struct command commands[] = {
    {"get", GET ITEM, .expect = EXPECT_ITEM, .canned = VALUE},
    {"multi-get", "*${multi_and_one}\r\n$4\r\nMGET\r\n${each}" ITEM "${end}",
     .expect = EXPECT_ITEM},
    {"get-or-set", GET ITEM, .expect = EXPECT_ITEM, .on_miss = "set"},
    {"set", SET ITEM VALUE, .canned = "+OK\r\n"},
    {"delete", .request = "*2\r\n$3\r\nDEL\r\n" ITEM},

    {"set-counter", SET COUNTER VALUE, .payload = "1000000000"},
    {"get-counter", GET COUNTER, .expect = EXPECT_NUMBER},
    {"incr", .request = "*2\r\n$4\r\nINCR\r\n" COUNTER},
    {"decr", .request = "*2\r\n$4\r\nDECR\r\n" COUNTER},

    {"open-account", SET ACCOUNT VALUE, .payload = ACCOUNT_OPENED},
    {"transaction",
     "*3\r\n$5\r\nWATCH\r\n" ACCOUNT "${next}" ACCOUNT "*3\r\n$4\r\nMGET\r\n${first}" ACCOUNT
     "${next}" ACCOUNT,
     .expect = EXPECT_ACCOUNT, .extra_replies = 1, .on_hit = ".exec", .on_miss = ".unwatch",
     .stateful = true},
    {".exec", "*1\r\n$5\r\nMULTI\r\n" SET_ACCOUNT "${next}" SET_ACCOUNT "*1\r\n$4\r\nEXEC\r\n",
     .extra_replies = 3, .commits = true},
    {".unwatch", .request = "*1\r\n$7\r\nUNWATCH\r\n"},
    {0},
};

/* An array's elements count as replies of their own. */
static void parse(struct slice input, struct reply *reply)
{
    struct slice line = reply_take_line(input, reply);
    if (!reply->size) return;
    char type = input.data[0];
    if (type == '+' || type == ':') return;

    int64_t number;
    if ((type != '$' && type != '*') ||
        !decimal_parse_signed(slice_skip(line, line.size > 0), &number))
        reply->kind = REPLY_ERROR;
    else if (number < 0)
        reply->kind = type == '$' ? REPLY_MISS : REPLY_REFUSED;
    else if (type == '$')
        reply_take_value(input, (uint64_t)number, reply);
    else
        reply->announces = (unsigned)number;
}

const struct protocol protocol_resp = {"resp", commands, parse, 0};
