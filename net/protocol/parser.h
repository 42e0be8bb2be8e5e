/* Cuts a stream of bytes into requests: lines, data blocks and lists of keys. What the words of a
 * line mean is up to its command. Parsing changes nothing outside the parser, so it can run ahead
 * of execution and be thrown away. */
#pragma once

#include "core/base/decimal.h"
#include "net/protocol/request.h"

enum {
    LINE_SIZE_MAX = 2048,
    KEY_LINE_SIZE_MAX = 16 * 1024, /* Fits the longest @@ key, in base64. */
    CREDENTIALS_SIZE_MAX = 1024,
};

enum expecting {
    EXPECT_LINE,
    EXPECT_KEY,           /* The next of a multi-get. */
    EXPECT_REFUSED_LINE,  /* The rest of one, to skip. */
    EXPECT_REFUSED_VALUE, /* The same for a data block. */
};

/* All that a session remembers of its input. All zero is the start of a stream. */
struct framing {
    enum expecting expecting;
    uint32_t scanned; /* So many bytes at the front are known to hold no LF. */
    uint32_t wanted;  /* The size of an incomplete request, or of what is left to skip. */
    uint32_t expires; /* With `command`, what the keys of a multi-get share. */
    const struct command *command;
};

struct parser {
    struct slice input;
    struct framing framing;
    const struct desk *desk;
    bool authenticated;
    char *decoded; /* Where base64 keys go. Each request needs room for KEY_LINE_SIZE_MAX. */
};

/* False when the input holds no further request. It may still have moved past refused bytes. */
bool parser_next(struct parser *parser, struct request *request);

/* For the commands' parse functions. */

/* Sets the request's address, and its fault if the key is too long for an item. */
void parser_take_key(const struct parser *parser, struct request *request, struct slice key);
/* Announces the data block, so that it is skipped even if the rest of the line is at fault. */
bool parser_take_value_size(struct request *request, struct slice word);
/* Turns memcached's exptime into the store's time. */
bool parser_read_exptime(const struct desk *desk, struct slice word, uint32_t *expires);

static inline bool parser_read_flags(struct slice word, uint32_t *flags)
{
    uint64_t number;
    if (!decimal_parse(word, &number) || number > UINT32_MAX) return false;
    *flags = (uint32_t)number;
    return true;
}

/* The most that may be stored under an address. */
size_t parser_value_size_max(const struct desk *desk, const struct address *address);
