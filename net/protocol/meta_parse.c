/* The syntax of the meta commands. Every command checks every flag, and ignores those of others. */
#include <openssl/evp.h>

#include "net/protocol/commands.h"
#include "net/protocol/parser.h"
#include "net/protocol/words.h"

enum { OPAQUE_SIZE_MAX = 31 };

#define FAULT_TOKEN "CLIENT_ERROR bad token in command line format"
#define FAULT_FLAG "CLIENT_ERROR invalid flag"

/* What the flags say beyond the request's own fields. */
struct flags {
    uint64_t seen; /* A bit for each letter. */
    unsigned options;
    char mode;
    bool retimes_created; /* Flags act from left to right, and T came after N. */
};

static inline uint64_t letter_bit(char letter)
{
    return letter >= 'A' && letter <= 'z' ? UINT64_C(1) << (letter - 'A') : 0;
}

static const char *read_time(const struct parser *parser, struct slice token, uint32_t *time)
{
    return parser_read_exptime(parser->desk, token, time) ? NULL : FAULT_TOKEN;
}

static const char *read_number(struct slice token, uint64_t *number, const char *fault)
{
    return decimal_parse(token, number) ? NULL : fault;
}

/* Returns the flag's fault, or NULL. */
static inline const char *read_flag(const struct parser *parser, struct request *request,
                                    struct flags *flags, char letter, struct slice token)
{
    struct operation *operation = &request->operation;
    struct meta_returns *meta = &request->meta;
    switch (letter) {
    case 'c':
    case 'f':
    case 'h':
    case 'k':
    case 'l':
    case 's':
    case 't': meta->letters[meta->count++] = letter; return NULL;
    case 'O':
        meta->letters[meta->count++] = letter;
        meta->opaque = token;
        return NULL;
    case 'v': meta->value = true; return NULL;
    case 'q': meta->quiet = true; return NULL;
    case 'b': meta->base64 = true; return NULL;
    case 'u': flags->options |= OPTION_UNCOUNTED; return NULL;
    case 'x': flags->options |= OPTION_KEEP_KEY; return NULL;
    case 'I': flags->options |= OPTION_INVALIDATE; return NULL;
    case 'T':
        meta->letters[meta->count++] = letter;
        flags->retimes_created = flags->options & OPTION_CREATE;
        flags->options |= OPTION_EXPIRES;
        if (flags->options & OPTION_RECACHE) flags->options |= OPTION_RECACHE_FIRST;
        return read_time(parser, token, &operation->expires);
    case 'N':
        meta->letters[meta->count++] = letter;
        flags->options |= OPTION_CREATE;
        return read_time(parser, token, &meta->create_expires);
    case 'R':
        flags->options |= OPTION_RECACHE;
        return read_time(parser, token, &operation->recache_before);
    case 'C':
        flags->options |= OPTION_COMPARE;
        return read_number(token, &operation->compare, FAULT_TOKEN);
    case 'E':
        flags->options |= OPTION_NEW_CAS;
        return read_number(token, &operation->new_cas, FAULT_TOKEN);
    case 'D':
        return read_number(token, &operation->delta, "CLIENT_ERROR invalid numeric delta value");
    case 'J':
        return read_number(token, &operation->initial,
                           "CLIENT_ERROR invalid numeric initial value");
    case 'F': return parser_read_flags(token, &operation->flags) ? NULL : FAULT_FORMAT;
    case 'M': flags->mode = token.size ? token.data[0] : ' '; return NULL;
    case 'P':
    case 'L': return NULL; /* Hints for proxies. */
    default: return FAULT_FLAG;
    }
}

static const char *read_flags(const struct parser *parser, struct request *request,
                              struct flags *flags)
{
    while (request->words.size) {
        struct slice word = words_next(&request->words);
        char letter = word.data[0];
        if (flags->seen & letter_bit(letter)) return "CLIENT_ERROR duplicate flag";
        flags->seen |= letter_bit(letter);
        const char *fault = read_flag(parser, request, flags, letter, slice_skip(word, 1));
        if (fault) return fault;
    }
    return NULL;
}

static bool decode_key(struct parser *parser, struct slice *key)
{
    int size = EVP_DecodeBlock((unsigned char *)parser->decoded, (const unsigned char *)key->data,
                               (int)key->size);
    if (size <= 0) return false;
    /* OpenSSL decodes padding as zero bytes. */
    size -= (key->data[key->size - 1] == '=') + (key->data[key->size - 2] == '=');
    *key = (struct slice){parser->decoded, (size_t)size};
    parser->decoded += size;
    return true;
}

static void take_key_word(struct request *request)
{
    request->meta = (struct meta_returns){.key = words_next_long(&request->words)};
}

/* Reads the flags, keeps the `relevant` options, and then the key, which `b` may have to decode. */
static struct flags parse_rest(struct parser *parser, struct request *request, unsigned relevant)
{
    struct operation *operation = &request->operation;
    struct flags flags = {0};
    struct slice key = request->meta.key;
    const char *fault = read_flags(parser, request, &flags);
    if (!fault && request->meta.base64 && !decode_key(parser, &key))
        fault = "CLIENT_ERROR error decoding key";
    if (fault && (operation->verb == VERB_DELETE || operation->verb == VERB_ADD_TO))
        fault = "CLIENT_ERROR invalid or duplicate flag"; /* memcached says no more for these. */
    if (!fault && request->meta.opaque.size > OPAQUE_SIZE_MAX)
        fault = "CLIENT_ERROR opaque token too long";

    request->fault = key.size ? fault : FAULT_COMMAND;
    parser_take_key(parser, request, key);
    operation->options |= flags.options & relevant;
    operation->create_expires = flags.retimes_created && relevant & OPTION_EXPIRES
                                    ? operation->expires
                                    : request->meta.create_expires;
    return flags;
}

/* mg <key> <flag>... */
void meta_parse_get(struct parser *parser, struct request *request)
{
    take_key_word(request);
    struct flags flags = parse_rest(parser, request,
                                    OPTION_NEW_CAS | OPTION_EXPIRES | OPTION_CREATE |
                                        OPTION_RECACHE | OPTION_RECACHE_FIRST | OPTION_UNCOUNTED);
    request->meta.unless_cas = flags.options & OPTION_COMPARE;
}

static bool read_store_mode(char letter, enum store_mode *mode)
{
    switch (letter) {
    case '\0':
    case 'S': *mode = MODE_SET; return true;
    case 'E': *mode = MODE_ADD; return true;
    case 'R': *mode = MODE_REPLACE; return true;
    case 'A': *mode = MODE_APPEND; return true;
    case 'P': *mode = MODE_PREPEND; return true;
    default: return false;
    }
}

/* ms <key> <bytes> <flag>... */
void meta_parse_set(struct parser *parser, struct request *request)
{
    struct operation *operation = &request->operation;
    take_key_word(request);
    bool sized = parser_take_value_size(request, words_next(&request->words));
    struct flags flags = parse_rest(parser, request, OPTION_NEW_CAS);
    request->meta.value = false;
    if (!sized && request->meta.key.size) request->fault = FAULT_FORMAT;
    if (!read_store_mode(flags.mode, &operation->mode) && !request->fault)
        request->fault = "CLIENT_ERROR invalid mode for ms M token";

    /* C0 is no check when joining, and otherwise matches nothing and is older than nothing. */
    if (operation->mode == MODE_APPEND || operation->mode == MODE_PREPEND)
        operation->options |=
            flags.options & (OPTION_CREATE | (operation->compare ? OPTION_COMPARE : 0));
    else if (operation->mode != MODE_ADD)
        operation->options |=
            flags.options & (OPTION_COMPARE | (operation->compare ? OPTION_INVALIDATE : 0));
}

/* md <key> <flag>... */
void meta_parse_delete(struct parser *parser, struct request *request)
{
    take_key_word(request);
    struct flags flags = parse_rest(
        parser, request, OPTION_COMPARE | OPTION_NEW_CAS | OPTION_INVALIDATE | OPTION_KEEP_KEY);
    if (flags.options & (OPTION_INVALIDATE | OPTION_KEEP_KEY))
        request->operation.options |= flags.options & OPTION_EXPIRES;
}

/* ma <key> <flag>... */
void meta_parse_arithmetic(struct parser *parser, struct request *request)
{
    struct operation *operation = &request->operation;
    take_key_word(request);
    struct flags flags =
        parse_rest(parser, request, OPTION_NEW_CAS | OPTION_EXPIRES | OPTION_CREATE);
    if (operation->compare) operation->options |= OPTION_COMPARE;
    if (flags.mode == 'D' || flags.mode == '-')
        operation->options |= OPTION_SUBTRACT;
    else if (flags.mode && flags.mode != 'I' && flags.mode != '+' && !request->fault)
        request->fault = "CLIENT_ERROR invalid mode for ma M token";
}

/* me <key> [b] */
void meta_parse_debug(struct parser *parser, struct request *request)
{
    take_key_word(request);
    parse_rest(parser, request, 0);
    request->meta.count = 0;
    request->meta.quiet = false;
}
