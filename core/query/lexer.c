#include "core/query/lexer.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/base/utf8.h"
#include "core/entity/escape.h"

enum { QUOTED_SIZE_MAX = 40 }; /* Of a token in an error. */

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name_byte(char c)
{
    return (unsigned)((c | 0x20) - 'a') < 26 || is_digit(c) || c == '_' || c == '$' || (c & 0x80);
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* Zero past the end. */
static char byte_at(const struct lexer *lexer, size_t offset)
{
    return offset < lexer->text.size ? lexer->text.data[offset] : '\0';
}

static inline size_t skip_while(const struct lexer *lexer, size_t offset, bool (*passes)(char))
{
    while (offset < lexer->text.size && passes(lexer->text.data[offset])) offset++;
    return offset;
}

static struct token token_between(const struct lexer *lexer, enum token_type type, size_t start,
                                  size_t end)
{
    return (struct token){type, {lexer->text.data + start, end - start}, start, end};
}

/* \xHH, which spells the control bytes that an error's one line cannot hold. */
static char unescape_hex(const struct lexer *lexer, size_t backslash)
{
    char digits[] = {byte_at(lexer, backslash + 2), byte_at(lexer, backslash + 3), '\0'};
    if (digits[0] < '0' || digits[0] > '7' || !isxdigit((unsigned char)digits[1]))
        lexer_fail_at(lexer, backslash, "expected \\x00 to \\x7f");
    return (char)strtol(digits, NULL, 16);
}

static char unescape(const struct lexer *lexer, size_t backslash)
{
    char c = byte_at(lexer, backslash + 1);
    switch (c) {
    case 'x': return unescape_hex(lexer, backslash);
    case '0': return '\0';
    case 'b': return '\b';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'Z': return '\x1a';
    case '\\':
    case '\'':
    case '"':
    case '`': return c;
    default: lexer_fail_at(lexer, backslash, "expected one of \\ 0 b n r t x Z ' \" ` after \\");
    }
}

static struct token scan_quoted(const struct lexer *lexer, enum token_type type, size_t start)
{
    char quote = byte_at(lexer, start);
    size_t close = start + 1;
    bool escaped = false;
    for (;; close++) {
        char c = byte_at(lexer, close);
        if (close >= lexer->text.size || c == '\n')
            lexer_fail_at(lexer, start, "expected a closing quote for the one");
        if (c == '\\' || (c == quote && byte_at(lexer, close + 1) == quote)) {
            escaped = true;
            close++;
        } else if (c == quote) {
            break;
        }
    }
    struct token token = {
        type, {lexer->text.data + start + 1, close - start - 1}, start, close + 1};
    if (!escaped) return token;

    char *text = arena_alloc(lexer->arena, token.text.size), *to = text;
    for (size_t at = start + 1; at < close; at++) {
        char c = byte_at(lexer, at);
        *to++ = c == '\\' ? unescape(lexer, at) : c;
        if (c == '\\' && byte_at(lexer, at + 1) == 'x') at += 2;
        at += c == '\\' || c == quote;
    }
    token.text = (struct slice){text, to - text};
    return token;
}

static bool starts_number(const struct lexer *lexer, size_t at)
{
    at += byte_at(lexer, at) == '-' || byte_at(lexer, at) == '+';
    at += byte_at(lexer, at) == '.';
    return is_digit(byte_at(lexer, at));
}

static struct token scan_number(const struct lexer *lexer, size_t start)
{
    size_t whole_end = skip_while(lexer, start + (byte_at(lexer, start) != '.'), is_digit);
    size_t end = whole_end;
    if (byte_at(lexer, end) == '.') end = skip_while(lexer, end + 1, is_digit);
    if ((byte_at(lexer, end) | 0x20) == 'e') {
        size_t digits =
            end + 1 + (byte_at(lexer, end + 1) == '-' || byte_at(lexer, end + 1) == '+');
        if (is_digit(byte_at(lexer, digits))) end = skip_while(lexer, digits, is_digit);
    }
    if (is_name_byte(byte_at(lexer, end)))
        return token_between(lexer, TOKEN_SYMBOL, start, skip_while(lexer, end, is_name_byte));
    return token_between(lexer, end == whole_end ? TOKEN_INTEGER : TOKEN_DOUBLE, start, end);
}

/* What is neither the end nor a word. */
static struct token scan_other(const struct lexer *lexer, size_t start)
{
    char c = byte_at(lexer, start), next = byte_at(lexer, start + 1);
    if (starts_number(lexer, start)) return scan_number(lexer, start);
    if (c == '\'' || c == '"') return scan_quoted(lexer, TOKEN_STRING, start);
    if (c == '`') return scan_quoted(lexer, TOKEN_QUOTED_NAME, start);
    if (c == '@' && is_name_byte(next)) {
        size_t end = skip_while(lexer, start + 1, is_name_byte);
        return (struct token){
            TOKEN_BINDING, {lexer->text.data + start + 1, end - start - 1}, start, end};
    }
    if (c == '\0') lexer_fail_at(lexer, start, "expected GQL, not the zero byte");
    bool pair = ((c == '<' || c == '>' || c == '!') && next == '=') || (c == '<' && next == '>');
    return token_between(lexer, TOKEN_SYMBOL, start, start + 1 + pair);
}

static inline struct token scan(const struct lexer *lexer, size_t from)
{
    size_t start = skip_while(lexer, from, is_space);
    if (start == lexer->text.size) return token_between(lexer, TOKEN_END, start, start);
    char c = lexer->text.data[start];
    if (!is_name_byte(c) || is_digit(c)) return scan_other(lexer, start);
    return token_between(lexer, TOKEN_WORD, start, skip_while(lexer, start + 1, is_name_byte));
}

struct token lexer_peek(const struct lexer *lexer, const struct token *token)
{
    return scan(lexer, token->end);
}

void lexer_advance(struct lexer *lexer)
{
    lexer->token = scan(lexer, lexer->token.end);
    lexer->expected_count = 0;
}

void lexer_init(struct lexer *lexer, struct arena *arena, struct slice text)
{
    lexer->arena = arena;
    lexer->text = text;
    lexer->token = (struct token){0};
    size_t valid = utf8_valid_size(text);
    if (valid < text.size) lexer_fail_at(lexer, valid, "expected UTF-8");
    lexer_advance(lexer);
}

/* In characters, from 1. */
static size_t position_of(const struct lexer *lexer, size_t offset)
{
    return u8_mbsnlen((const uint8_t *)lexer->text.data, offset) + 1;
}

void lexer_fail_at(const struct lexer *lexer, size_t offset, const char *problem)
{
    arena_refuse(lexer->arena, ERROR_BAD_GQL, "%s at position %zu", problem,
                 position_of(lexer, offset));
}

void lexer_fail(struct lexer *lexer, const char *expected)
{
    unsigned count = lexer->expected_count + (expected != NULL);
    struct buffer *list = &lexer->arena->scratch;
    buffer_clear(list);
    for (unsigned i = 0; i < count; i++) {
        const char *item = i < lexer->expected_count ? lexer->expected[i] : expected;
        const char *joint = i == 0 ? "" : i + 1 < count ? ", " : " or ";
        buffer_printf(list, is_name_byte(*item) ? "%s%s" : "%s'%s'", joint, item);
    }
    const struct token *token = &lexer->token;
    struct slice found = token_between(lexer, token->type, token->start, token->end).text;
    found = token->type == TOKEN_END ? SLICE("the end") : slice_head(found, QUOTED_SIZE_MAX);
    arena_refuse(lexer->arena, ERROR_BAD_GQL, "expected %.*s at position %zu, found %.*s",
                 SLICE_PRINTF(buffer_slice(list)), position_of(lexer, token->start),
                 SLICE_PRINTF(found));
}

struct slice lexer_name(struct lexer *lexer, const char *what)
{
    const struct token *token = &lexer->token;
    if ((token->type != TOKEN_WORD && token->type != TOKEN_QUOTED_NAME) || !token->text.size)
        lexer_fail(lexer, what);
    return lexer_take(lexer).text;
}

static bool is_loose_name_byte(char c)
{
    return is_name_byte(c) || c == '.' || c == '-';
}

struct slice lexer_loose_name(struct lexer *lexer, const char *what)
{
    if (lexer->token.type == TOKEN_STRING || lexer->token.type == TOKEN_QUOTED_NAME)
        return lexer_take(lexer).text;
    size_t start = lexer->token.start, end = skip_while(lexer, start, is_loose_name_byte);
    if (end == start) lexer_fail(lexer, what);
    lexer->token = token_between(lexer, TOKEN_WORD, start, end);
    return lexer_take(lexer).text;
}

struct slice lexer_kind(struct lexer *lexer)
{
    escape_append(&lexer->arena->scratch, lexer_name(lexer, "a kind"));
    return arena_keep_scratch(lexer->arena);
}

struct slice lexer_property(struct lexer *lexer, struct slice kind)
{
    struct slice first = lexer_name(lexer, "a property");
    if (!token_is(&lexer->token, ".")) return first;

    struct buffer *name = &lexer->arena->scratch;
    if (!slice_equal(first, kind)) buffer_append(name, first);
    while (token_is(&lexer->token, ".")) {
        lexer_advance(lexer);
        if (name->size) buffer_append_byte(name, '.');
        buffer_append(name, lexer_name(lexer, "a property"));
    }
    return arena_keep_scratch(lexer->arena);
}
