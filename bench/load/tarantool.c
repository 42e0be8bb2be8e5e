/* Tarantool's binary protocol, on the space that bench/compare/tarantool.lua makes. A packet is a
 * size, a header map and a body map, all in MessagePack. */
#include "bench/load/protocol.h"

enum { GREETING_SIZE = 128, KEY_STATUS = 0x00, KEY_DATA = 0x30 };

#define PACKET "${packed_size}${value}"
#define HEADER(type) "\x81${nul}" type
#define SPACE "\x10\xcd\x02${nul}" /* 512 */
#define SELECT(index, limit, iterator) \
    HEADER("\x01") "\x85" SPACE "\x11" index "\x12" limit "\x14" iterator "\x20\x91"
#define TEXT(size, text) size text
/* The same properties as the default --entity, after the id. */
#define PERSON                                                                           \
    "\x82" SPACE "\x21\x97${packed_id}" TEXT("\xac", "${letters 12}")                    \
        TEXT("\xa7", "city-${letters 2}")                                                \
            TEXT("\xa6", "team-${letters 1}") "${packed_random 18 90}${packed_random 1 " \
                                              "10}${packed_random " ALL_SCORES "}"

#define INDEX_ID "${nul}"
#define INDEX_SCORE "\x06"
#define EQUAL "${nul}"
#define AT_LEAST "\x05"

static const struct command commands[] = {
    {"insert", PACKET, HEADER("\x02") PERSON, EXPECT_TUPLES, .rows = 1},
    {"update", PACKET, HEADER("\x03") PERSON, EXPECT_TUPLES, .rows = 1},
    {"lookup", PACKET, SELECT(INDEX_ID, "\x01", EQUAL) "${packed_id}", EXPECT_TUPLES, .rows = 1},
    {"query", PACKET, SELECT(INDEX_SCORE, "\x0a", AT_LEAST) "${packed_random " QUERY_SCORES "}",
     EXPECT_TUPLES, .rows = 10},
    {"count", PACKET,
     HEADER("\x0a") "\x82\x22" TEXT("\xaa", "count_from") "\x21\x91${packed_random " COUNT_SCORES
                                                          "}",
     EXPECT_TUPLES, .rows = 1},
    {"snapshot", PACKET, HEADER("\x0a") "\x81\x22" TEXT("\xa8", "snapshot"), EXPECT_TUPLES,
     .rows = 1},
    {0},
};

/* Takes an unsigned integer, or the head of a map, array or string, and returns its number. */
static uint64_t unpack(struct slice *input)
{
    if (!input->size) return UINT64_MAX;
    unsigned tag = (unsigned char)input->data[0];
    *input = slice_skip(*input, 1);
    if (tag < 0x80) return tag;
    if (tag < 0xc0) return tag & (tag < 0xa0 ? 0x0f : 0x1f);

    size_t size = tag >= 0xdc   ? 2U << (tag & 1)
                  : tag >= 0xd9 ? 1U << (tag - 0xd9)
                                : 1U << (tag & 3);
    struct slice bytes = slice_head(*input, size);
    *input = slice_skip(*input, bytes.size);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++) number = number << 8 | (unsigned char)bytes.data[i];
    return number;
}

static void parse(struct slice input, struct reply *reply)
{
    enum { SIZE_SIZE = 5 }; /* The server always sends 32 bits. */
    if (input.size < SIZE_SIZE) return;
    uint64_t size = unpack(&input);
    if (input.size < size) return;
    reply->size = SIZE_SIZE + size;
    input = slice_head(input, size);

    uint64_t status = UINT64_MAX;
    for (uint64_t pairs = unpack(&input); pairs && input.size; pairs--) {
        uint64_t key = unpack(&input), value = unpack(&input);
        if (key == KEY_STATUS) status = value;
    }
    unpack(&input); /* The body's map. It starts with the tuples, or with an error's text. */
    uint64_t key = unpack(&input), count = unpack(&input);
    if (status || key != KEY_DATA) {
        reply->kind = REPLY_ERROR;
        reply->value = slice_head(input, count);
    } else {
        reply->kind = count ? REPLY_VALUE : REPLY_MISS;
        reply->tuples = count;
    }
}

const struct protocol protocol_tarantool = {"tarantool", commands, parse, GREETING_SIZE};
