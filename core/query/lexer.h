/* Splits GQL into tokens, one at a time. There are no reserved words: the parser asks whether a
 * word is the keyword that it could use here. Each question that fails is remembered until the
 * next token, so a syntax error lists what was expected without the grammar spelling it out.
 *
 * Ownership: tokens point into the text or the arena.
 * Errors:    through the arena. */
#pragma once

#include "core/query/arena.h"

enum token_type {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED_NAME,
    TOKEN_STRING,
    TOKEN_INTEGER,
    TOKEN_DOUBLE,
    TOKEN_BINDING,
    TOKEN_SYMBOL, /* Anything else. */
};

struct token {
    enum token_type type;
    struct slice text; /* Without quotes, escapes or '@'. */
    size_t start, end; /* In the statement. */
};

enum { LEXER_EXPECTED_MAX = 16 };

struct lexer {
    struct arena *arena;
    struct slice text;
    struct token token;
    const char *expected[LEXER_EXPECTED_MAX];
    unsigned expected_count;
};

void lexer_init(struct lexer *lexer, struct arena *arena, struct slice text);
/* The token that follows `token`. */
struct token lexer_peek(const struct lexer *lexer, const struct token *token);
void lexer_advance(struct lexer *lexer);

/* Returns the current token and moves on. */
static inline struct token lexer_take(struct lexer *lexer)
{
    struct token taken = lexer->token;
    lexer_advance(lexer);
    return taken;
}

/* Refuses the statement at the current token. `expected` may be NULL. */
_Noreturn void lexer_fail(struct lexer *lexer, const char *expected);
/* Refuses the statement for a `problem` at the byte `offset`. */
_Noreturn void lexer_fail_at(const struct lexer *lexer, size_t offset, const char *problem);

/* `spelling` is a symbol, or a keyword in capitals. */
static inline bool token_is(const struct token *token, const char *spelling)
{
    if (token->type != TOKEN_WORD && token->type != TOKEN_SYMBOL) return false;
    for (size_t i = 0; i < token->text.size; i++) {
        char c = token->text.data[i];
        if ((c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c) != spelling[i]) return false;
    }
    return spelling[token->text.size] == '\0';
}

/* Like token_is, but remembers `spelling` for an error. */
static inline bool lexer_at(struct lexer *lexer, const char *spelling)
{
    if (token_is(&lexer->token, spelling)) return true;
    if (lexer->expected_count < LEXER_EXPECTED_MAX)
        lexer->expected[lexer->expected_count++] = spelling;
    return false;
}

static inline bool lexer_accept(struct lexer *lexer, const char *spelling)
{
    if (!lexer_at(lexer, spelling)) return false;
    lexer_advance(lexer);
    return true;
}

static inline void lexer_expect(struct lexer *lexer, const char *spelling)
{
    if (!lexer_accept(lexer, spelling)) lexer_fail(lexer, NULL);
}

/* Whether these two come next. This is what tells a keyword from a name. */
static inline bool lexer_at_pair(const struct lexer *lexer, const char *first, const char *second)
{
    if (!token_is(&lexer->token, first)) return false;
    struct token next = lexer_peek(lexer, &lexer->token);
    return token_is(&next, second);
}

static inline bool lexer_accept_pair(struct lexer *lexer, const char *first, const char *second)
{
    if (!lexer_at_pair(lexer, first, second)) return false;
    lexer_advance(lexer);
    lexer_advance(lexer);
    return true;
}

/* Takes a bare or backquoted name. `what` is for the error. */
struct slice lexer_name(struct lexer *lexer, const char *what);
/* The same for a namespace or query, whose name may hold dots and dashes and start with a digit. */
struct slice lexer_loose_name(struct lexer *lexer, const char *what);
/* Takes a kind, and returns it escaped, as core/entity wants it. */
struct slice lexer_kind(struct lexer *lexer);
/* Takes names joined by dots, and drops a leading `kind.`. */
struct slice lexer_property(struct lexer *lexer, struct slice kind);
