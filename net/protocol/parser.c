#include "net/protocol/parser.h"

#include "core/cache/cache.h"
#include "core/query/statement.h"
#include "net/protocol/state.h"
#include "net/protocol/words.h"

enum {
    BATCH_SIZE_MAX = 16 << 20,
    /* Clients write a whole multi-get before they read, so answering one early could leave both
     * sides waiting to write. Only past this size are its keys run as they arrive. */
    KEYS_SIZE_HELD = 2 << 20,
};

struct line {
    struct slice text; /* Without its ending. */
    const char *next;  /* What follows it, or NULL if its end has not arrived. */
};

void parser_take_key(const struct parser *parser, struct request *request, struct slice key)
{
    struct address *address = &request->operation.address;
    address_parse(address, key, parser->desk->hash_seed);
    if (key.size > ITEM_KEY_SIZE_MAX && address->keyspace == KEYSPACE_ITEM)
        request->fault = FAULT_FORMAT;
}

bool parser_take_value_size(struct request *request, struct slice word)
{
    uint64_t size;
    if (!decimal_parse(word, &size) || size > INT32_MAX - 2) return false;
    request->operation.value.size = size;
    request->has_value = true;
    return true;
}

bool parser_read_exptime(const struct desk *desk, struct slice word, uint32_t *expires)
{
    int64_t exptime;
    if (!decimal_parse_signed(word, &exptime)) return false;
    *expires = expiry_from_exptime(desk->caller, exptime);
    return true;
}

size_t parser_value_size_max(const struct desk *desk, const struct address *address)
{
    size_t limit = desk->caller->commons->value_size_max;
    switch (address->keyspace) {
    case KEYSPACE_ITEM: return limit - CACHE_ITEM_OVERHEAD - address->key.size;
    case KEYSPACE_STATEMENT: return STATEMENT_SIZE_MAX;
    case KEYSPACE_BATCH: return limit > BATCH_SIZE_MAX ? limit : BATCH_SIZE_MAX;
    default: return limit;
    }
}

static inline struct line find_line(struct parser *parser)
{
    struct slice input = parser->input;
    size_t scanned = parser->framing.scanned;
    const char *lf = memchr(input.data + scanned, '\n', input.size - scanned);
    size_t size = lf ? (size_t)(lf - input.data) : input.size;
    parser->framing.scanned = (uint32_t)size;
    if (size && input.data[size - 1] == '\r') size--;
    return (struct line){{input.data, size}, lf ? lf + 1 : NULL};
}

static inline void move_to(struct parser *parser, const char *to)
{
    size_t size = (size_t)(to - parser->input.data);
    parser->input.data = to;
    parser->input.size -= size;
}

static inline void move_within_line(struct parser *parser, const char *to)
{
    parser->framing.scanned -= (uint32_t)(to - parser->input.data);
    move_to(parser, to);
}

/* Moves past the line, or past as much of it as there is and arranges to skip the rest. */
static inline void leave_line(struct parser *parser, struct line line)
{
    move_to(parser, line.next ? line.next : parser->input.data + parser->input.size);
    parser->framing = (struct framing){.expecting = line.next ? EXPECT_LINE : EXPECT_REFUSED_LINE};
}

/* Field by field, since clearing all of a request would cost as much as parsing it. */
static inline void start_request(struct request *request, const struct command *command)
{
    request->command = command;
    request->operation = command->operation;
    request->fault = NULL;
    request->noreply = request->more_keys = request->has_value = request->oversized = false;
}

static inline bool take_listed_key(struct parser *parser, struct request *request, struct line line)
{
    struct slice key = words_next_long(&request->words);
    if (line.next && !request->words.size) {
        leave_line(parser, line);
    } else {
        parser->framing.expecting = EXPECT_KEY;
        parser->framing.command = request->command;
        parser->framing.expires = request->operation.expires;
        bool may_grow = !line.next && key.data + key.size == line.text.data + line.text.size &&
                        key.size <= KEY_LINE_SIZE_MAX;
        move_within_line(parser, may_grow ? key.data : request->words.data);
        if (may_grow) return false;
        request->more_keys = true;
    }
    if (key.size)
        parser_take_key(parser, request, key);
    else
        start_request(request, &command_end_of_keys);
    return true;
}

static bool next_key(struct parser *parser, struct request *request)
{
    struct line line = find_line(parser);
    start_request(request, parser->framing.command);
    request->operation.expires = parser->framing.expires;
    request->words = words_trim(line.text);
    return take_listed_key(parser, request, line);
}

static bool take_value(struct parser *parser, struct request *request, struct line line)
{
    struct slice *value = &request->operation.value;
    size_t size_max = parser->authenticated
                          ? parser_value_size_max(parser->desk, &request->operation.address)
                          : CREDENTIALS_SIZE_MAX;
    size_t block_size = value->size + 2;
    if (request->fault || value->size > size_max) {
        request->oversized = !request->fault;
        move_to(parser, line.next);
        parser->framing =
            (struct framing){.expecting = EXPECT_REFUSED_VALUE, .wanted = (uint32_t)block_size};
        return true;
    }
    size_t request_size = (size_t)(line.next - parser->input.data) + block_size;
    if (request_size > parser->input.size) {
        parser->framing.wanted = (uint32_t)request_size;
        return false;
    }
    value->data = line.next;
    if (memcmp(value->data + value->size, "\r\n", 2) != 0)
        request->fault = "CLIENT_ERROR bad data chunk";
    line.next += block_size;
    leave_line(parser, line);
    return true;
}

static size_t line_size_max(const struct parser *parser, const struct command *command)
{
    static const size_t by_shape[] = {
        [SHAPE_WORDS] = LINE_SIZE_MAX,
        [SHAPE_KEY] = KEY_LINE_SIZE_MAX,
        [SHAPE_KEYS] = KEYS_SIZE_HELD,
        [SHAPE_STATEMENT] = STATEMENT_SIZE_MAX + LINE_SIZE_MAX,
    };
    return parser->authenticated ? by_shape[command->shape] : LINE_SIZE_MAX;
}

static bool next_line(struct parser *parser, struct request *request)
{
    if (parser->input.size < parser->framing.wanted) return false;
    struct line line = find_line(parser);
    struct slice head = words_trim(slice_head(line.text, LINE_SIZE_MAX));
    const struct command *command = command_find(words_next(&head));
    bool too_long =
        line.text.size > LINE_SIZE_MAX && line.text.size > line_size_max(parser, command);
    if (!line.next && !too_long) return false;

    /* Other lines this long may announce a data block, so there is no staying in step. */
    if (too_long && (command->shape < SHAPE_KEYS || !parser->authenticated))
        command = &command_line_too_long;
    start_request(request, command);
    request->words = words_trim(slice_skip(line.text, (size_t)(head.data - line.text.data)));
    if (command->parse) command->parse(parser, request);

    if (line.next && request->has_value) return take_value(parser, request, line);
    if (command->shape == SHAPE_KEYS && !request->fault)
        return take_listed_key(parser, request, line);
    request->oversized = too_long && command->shape == SHAPE_STATEMENT;
    leave_line(parser, line);
    return true;
}

static void skip_refused_value(struct parser *parser)
{
    struct slice skipped = slice_head(parser->input, parser->framing.wanted);
    move_to(parser, skipped.data + skipped.size);
    parser->framing.wanted -= (uint32_t)skipped.size;
    if (!parser->framing.wanted) parser->framing.expecting = EXPECT_LINE;
}

bool parser_next(struct parser *parser, struct request *request)
{
    while (parser->input.size) {
        switch (parser->framing.expecting) {
        case EXPECT_LINE: return next_line(parser, request);
        case EXPECT_KEY: return next_key(parser, request);
        case EXPECT_REFUSED_LINE: leave_line(parser, find_line(parser)); break;
        case EXPECT_REFUSED_VALUE: skip_refused_value(parser); break;
        }
    }
    return false;
}
