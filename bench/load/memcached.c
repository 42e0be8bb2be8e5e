/* memcached's classic and meta protocols, with kindling's additions. */
#include "bench/load/protocol.h"
#include "core/base/decimal.h"

#define BLOCK " 0 0 ${size}\r\n${value}\r\n"
#define META_BLOCK(flags) " ${size}" flags "\r\n${value}\r\n"
#define ACCOUNT "@@/Account:${id}"
#define SET_ACCOUNT "set " ACCOUNT " 0 0 " ACCOUNT_SIZE "\r\n" ACCOUNT_CHANGED "\r\n"
#define EXPECTED "\"/Account:${id}\":${version}"
#define WRITTEN "{\"set\":\"/Account:${id}\",\"value\":" ACCOUNT_CHANGED "}"

static const struct command classic_commands[] = {
    {"get", "get ${item}\r\n", .expect = EXPECT_ITEM,
     .canned = "VALUE ${item} 0 ${size}\r\n${value}\r\nEND\r\n"},
    {"multi-get", "get${each} ${item}${end}\r\n", .expect = EXPECT_ITEM,
     .canned = "${each}VALUE ${item} 0 ${size}\r\n${value}\r\n${end}END\r\n"},
    {"gets", "gets ${item}\r\n", .expect = EXPECT_ITEM},
    {"gat", "gat 86400 ${item}\r\n", .expect = EXPECT_ITEM},
    {"gats", "gats 86400 ${item}\r\n", .expect = EXPECT_ITEM},
    {"get-or-set", "get ${item}\r\n", .expect = EXPECT_ITEM, .on_miss = "set"},
    {"set", "set ${item}" BLOCK, .canned = "STORED\r\n"},
    {"add", .request = "add ${item}" BLOCK},
    {"replace", .request = "replace ${item}" BLOCK},
    {"append", "append ${item}" BLOCK, .payload = "+"},
    {"prepend", "prepend ${item}" BLOCK, .payload = "+"},
    {"cas", "gets ${item}\r\n", .expect = EXPECT_ITEM, .on_hit = ".cas"},
    {".cas", "cas ${item} 0 0 ${size} ${version}\r\n${value}\r\n", .commits = true},
    {"touch", .request = "touch ${item} 86400\r\n"},
    {"delete", .request = "delete ${item}\r\n"},
    {"flush_all", .request = "flush_all\r\n"},
    {"version", .request = "version\r\n"},
    {"verbosity", .request = "verbosity 0\r\n"},
    {"stats", .request = "stats\r\n"},

    {"set-counter", "set ${counter}" BLOCK, .payload = "1000000000"},
    {"get-counter", "get ${counter}\r\n", .expect = EXPECT_NUMBER},
    {"incr", "incr ${counter} 1\r\n", .canned = "1000000001\r\n"},
    {"decr", .request = "decr ${counter} 1\r\n"},

    {"insert", "add ${person}" BLOCK, .payload = "${entity}"},
    {"update", "set ${person}" BLOCK, .payload = "${entity}"},
    {"lookup", "get ${person}\r\n", .expect = EXPECT_ENTITY},
    {"query",
     "gql / SELECT * FROM Person WHERE score >= ${random " QUERY_SCORES
     "} ORDER BY score LIMIT 10\r\n",
     .expect = EXPECT_RESULT, .rows = 10},
    {"count",
     "gql / SELECT COUNT(*) AS n FROM Person WHERE score >= ${random " COUNT_SCORES "}\r\n",
     .expect = EXPECT_RESULT},
    {"statement", "gql ${statement}\r\n", .expect = EXPECT_RESULT},
    {"statement-key", "get @@${statement}\r\n", .expect = EXPECT_RESULT},

    {"open-account", "set " ACCOUNT BLOCK, .payload = ACCOUNT_OPENED},
    {"transfer", "gets " ACCOUNT " ${next}" ACCOUNT "\r\n", .expect = EXPECT_ACCOUNT,
     .on_hit = ".batch"},
    {".batch", "set @@/!" BLOCK,
     "{\"expect\":{" EXPECTED ",${next}" EXPECTED "},\"write\":[${first}" WRITTEN ",${next}" WRITTEN
     "]}",
     .commits = true},
    {"transaction", "begin /\r\nget " ACCOUNT " ${next}" ACCOUNT "\r\n", .expect = EXPECT_ACCOUNT,
     .extra_replies = 1, .on_hit = ".commit", .on_miss = ".rollback", .stateful = true},
    {".commit", SET_ACCOUNT "${next}" SET_ACCOUNT "commit\r\n", .extra_replies = 2,
     .commits = true},
    {".rollback", .request = "rollback\r\n"},
    /* Two round trips, so that the transactions of different connections overlap. */
    {"incr-transaction", "begin /\r\nincr ${counter} 1\r\n", .extra_replies = 1,
     .on_hit = ".incr-commit", .stateful = true},
    {".incr-commit", "commit\r\n", .commits = true},
    {0},
};

static const struct command meta_commands[] = {
    {"get", "mg ${item} v\r\n", .expect = EXPECT_ITEM, .canned = "VA ${size}\r\n${value}\r\n"},
    {"gets", "mg ${item} v c f t k O1\r\n", .expect = EXPECT_ITEM},
    {"get-or-set", "mg ${item} v\r\n", .expect = EXPECT_ITEM, .on_miss = "set"},
    {"set", "ms ${item}" META_BLOCK(""), .canned = "HD\r\n"},
    {"add", .request = "ms ${item}" META_BLOCK(" ME")},
    {"touch", .request = "mg ${item} T86400\r\n"},
    {"delete", .request = "md ${item}\r\n"},
    {"debug", .request = "me ${item}\r\n"},
    {"noop", .request = "mn\r\n"},
    {"set-counter", "ms ${counter}" META_BLOCK(""), .payload = "1000000000"},
    {"incr", "ma ${counter} v\r\n", .expect = EXPECT_NUMBER},
    {"insert", "ms ${person}" META_BLOCK(" ME"), .payload = "${entity}"},
    {"update", "ms ${person}" META_BLOCK(""), .payload = "${entity}"},
    {"lookup", "mg ${person} v\r\n", .expect = EXPECT_ENTITY},
    {0},
};

static const struct {
    char word[12];
    size_t size;
    enum reply_kind kind;
} statuses[] = {
/* Searched in order, so the busiest come first. */
#define STATUS(word, kind)           \
    {                                \
        word, sizeof(word) - 1, kind \
    }
    STATUS("END", REPLY_OK),     STATUS("STORED", REPLY_OK),
    STATUS("HD", REPLY_OK),      STATUS("EN", REPLY_MISS),
    STATUS("OK", REPLY_OK),      STATUS("NOT_FOUND", REPLY_MISS),
    STATUS("NF", REPLY_MISS),    STATUS("NOT_STORED", REPLY_REFUSED),
    STATUS("NS", REPLY_REFUSED), STATUS("EXISTS", REPLY_REFUSED),
    STATUS("DELETED", REPLY_OK), STATUS("TOUCHED", REPLY_OK),
    STATUS("MN", REPLY_OK),
};

/* Takes the number that `text` starts with, and the space after it. */
static inline bool take_number(struct slice *text, uint64_t *number)
{
    size_t size = 0;
    while (size < text->size && text->data[size] != ' ') size++;
    bool valid = decimal_parse(slice_head(*text, size), number);
    *text = slice_skip(*text, size + (size < text->size));
    return valid;
}

/* `tail` is the rest of the line from the value's size on. A number after that is its version. */
static inline void parse_value(struct slice input, struct slice tail, struct reply *reply)
{
    uint64_t size;
    if (take_number(&tail, &size)) {
        take_number(&tail, &reply->version);
        reply_take_value(input, size, reply);
    } else {
        reply->kind = REPLY_ERROR;
    }
}

/* `tail` is the rest of a VALUE line from the key on. */
static void parse_keyed_value(struct slice input, struct slice tail, struct reply *reply)
{
    const char *space = memchr(tail.data, ' ', tail.size);
    tail = slice_skip(tail, space ? (size_t)(space - tail.data) + 1 : tail.size);
    take_number(&tail, &(uint64_t){0}); /* The flags. */
    parse_value(input, tail, reply);

    /* Taking the END here saves a pass through the parser for every hit. */
    struct slice rest = slice_skip(input, reply->size), end = SLICE("END\r\n");
    if (reply->size && slice_starts_with(rest, end))
        reply->size += end.size;
    else
        reply->announces = 1;
}

static enum reply_kind parse_status(struct slice line)
{
    if (line.size && line.data[0] >= '0' && line.data[0] <= '9') return REPLY_OK;
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (slice_equal(line, (struct slice){statuses[i].word, statuses[i].size}))
            return statuses[i].kind;
    bool known =
        slice_starts_with(line, SLICE("VERSION ")) || slice_starts_with(line, SLICE("ME "));
    return known ? REPLY_OK : REPLY_ERROR;
}

static void parse(struct slice input, struct reply *reply)
{
    struct slice line = reply_take_line(input, reply);
    if (!reply->size) return;
    if (slice_starts_with(line, SLICE("VALUE "))) {
        parse_keyed_value(input, slice_skip(line, strlen("VALUE ")), reply);
    } else if (slice_starts_with(line, SLICE("VA "))) {
        parse_value(input, slice_skip(line, strlen("VA ")), reply);
    } else if (slice_starts_with(line, SLICE("RESULT "))) {
        parse_value(input, slice_skip(line, strlen("RESULT ")), reply);
    } else if (slice_starts_with(line, SLICE("STAT "))) {
        reply->announces = 1;
    } else {
        reply->kind = parse_status(line);
    }
}

const struct protocol protocol_classic = {"classic", classic_commands, parse, 0};
const struct protocol protocol_meta = {"meta", meta_commands, parse, 0};
