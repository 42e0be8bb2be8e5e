#include "core/query/literal.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/decimal.h"
#include "core/entity/key.h"

bool operand_starts_at(const struct lexer *lexer, const struct token *token)
{
    if (token->type != TOKEN_WORD)
        return token->type == TOKEN_STRING || token->type == TOKEN_INTEGER ||
               token->type == TOKEN_DOUBLE || token->type == TOKEN_BINDING;
    if (token_is(token, "TRUE") || token_is(token, "FALSE") || token_is(token, "NULL")) return true;
    if (!token_is(token, "KEY") && !token_is(token, "DATETIME") && !token_is(token, "BLOB"))
        return false;
    struct token next = lexer_peek(lexer, token);
    return token_is(&next, "(");
}

static int64_t take_integer(struct lexer *lexer)
{
    struct token token = lexer_take(lexer);
    int64_t integer;
    if (!decimal_parse_signed(slice_skip(token.text, *token.text.data == '+'), &integer))
        lexer_fail_at(lexer, token.start, "expected an integer that fits in 64 bits");
    return integer;
}

static double take_double(struct lexer *lexer)
{
    struct token token = lexer_take(lexer);
    char *terminated = arena_alloc(lexer->arena, token.text.size + 1);
    slice_copy(terminated, token.text);
    double number = strtod(terminated, NULL);
    if (!isfinite(number)) lexer_fail_at(lexer, token.start, "expected a finite number");
    return number;
}

/* `'text')` */
static struct token take_argument(struct lexer *lexer)
{
    if (lexer->token.type != TOKEN_STRING) lexer_fail(lexer, "a string");
    struct token argument = lexer_take(lexer);
    lexer_expect(lexer, ")");
    return argument;
}

static struct slice key_from_text(struct arena *arena, struct slice text)
{
    arena_require(arena, key_parse_relative(&arena->scratch, text, arena->error));
    return arena_keep_scratch(arena);
}

static void take_element(struct lexer *lexer, struct buffer *key)
{
    bool quoted = lexer->token.type == TOKEN_STRING && lexer->token.text.size;
    struct slice kind = quoted ? lexer_take(lexer).text : lexer_name(lexer, "a kind");
    lexer_expect(lexer, ",");
    size_t start = lexer->token.start;
    if (lexer->token.type == TOKEN_STRING && lexer->token.text.size) {
        key_append_name(key, kind, lexer_take(lexer).text);
        return;
    }
    if (lexer->token.type != TOKEN_INTEGER) lexer_fail(lexer, "an id or a quoted name");
    int64_t id = take_integer(lexer);
    if (id < 1) lexer_fail_at(lexer, start, "expected an id above 0");
    key_append_id(key, kind, (uint64_t)id);
}

/* What follows `KEY(`. */
static struct slice take_key(struct lexer *lexer, struct slice namespace)
{
    struct arena *arena = lexer->arena;
    if (lexer_accept_pair(lexer, "NAMESPACE", "(")) {
        struct token named = take_argument(lexer);
        if (!slice_equal(named.text, namespace))
            lexer_fail_at(lexer, named.start, "expected the statement's own namespace");
        lexer_expect(lexer, ",");
    }
    struct token second = lexer_peek(lexer, &lexer->token);
    if (lexer->token.type == TOKEN_STRING && token_is(&second, ")"))
        return key_from_text(arena, take_argument(lexer).text);

    do take_element(lexer, &arena->scratch);
    while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ")");
    struct slice key = arena_keep_scratch(arena);
    arena_require(arena, key_check(key, arena->error));
    return key;
}

/* Appends a literal that starts with a word. */
static enum value_type take_named(struct lexer *lexer, struct slice namespace, struct buffer *out)
{
    struct token word = lexer_take(lexer);
    if (token_is(&word, "NULL")) {
        value_append_null(out);
        return VALUE_NULL;
    }
    if (token_is(&word, "TRUE") || token_is(&word, "FALSE")) {
        value_append_bool(out, token_is(&word, "TRUE"));
        return VALUE_BOOL;
    }
    lexer_expect(lexer, "(");
    if (token_is(&word, "KEY")) {
        value_append_key(out, take_key(lexer, namespace));
        return VALUE_KEY;
    }
    struct token argument = take_argument(lexer);
    if (token_is(&word, "BLOB")) {
        if (!value_append_base64(out, argument.text))
            lexer_fail_at(lexer, argument.start, "expected base64");
        return VALUE_BYTES;
    }
    if (!value_append_time(out, argument.text))
        lexer_fail_at(lexer, argument.start, "expected a time such as 2026-01-02T03:04:05.678Z");
    return VALUE_TIME;
}

struct operand operand_parse(struct lexer *lexer, struct slice namespace)
{
    if (!operand_starts_at(lexer, &lexer->token)) lexer_fail(lexer, "a value");
    struct buffer *out = &lexer->arena->scratch;
    struct operand operand = {0};
    switch (lexer->token.type) {
    case TOKEN_BINDING: return (struct operand){.binding = lexer_take(lexer).text};
    case TOKEN_INTEGER:
        operand.value.type = VALUE_INTEGER;
        value_append_integer(out, take_integer(lexer));
        break;
    case TOKEN_DOUBLE:
        operand.value.type = VALUE_DOUBLE;
        value_append_double(out, take_double(lexer));
        break;
    case TOKEN_STRING:
        operand.value.type = VALUE_STRING;
        operand.text = lexer_take(lexer).text;
        value_append_string(out, operand.text);
        break;
    default: operand.value.type = take_named(lexer, namespace, out);
    }
    operand.value.bytes = arena_keep_scratch(lexer->arena);
    return operand;
}

const struct json_node *operand_lookup(struct arena *arena, const struct json_node *bindings,
                                       const struct operand *operand)
{
    const struct json_node *json = json_member(bindings, operand->binding);
    if (!json)
        arena_refuse(arena, ERROR_BAD_GQL, "@%.*s is not bound: add USING {\"%.*s\": ...}",
                     SLICE_PRINTF(operand->binding), SLICE_PRINTF(operand->binding));
    return json;
}

struct operand operand_from_json(struct arena *arena, const struct json_node *json,
                                 struct slice binding)
{
    struct operand literal = {0};
    if (json->type == VALUE_STRING) literal.text = json->string;
    arena_require(arena, json_encode_value(&arena->scratch, json, binding, &literal.value.type,
                                           arena->error));
    if (literal.value.type == VALUE_OBJECT || literal.value.type == VALUE_ARRAY)
        arena_refuse(arena, ERROR_BAD_GQL,
                     "@%.*s has an %s where one value belongs: use IN for a list, and a dotted "
                     "name for what an object holds",
                     SLICE_PRINTF(binding), value_type_name(literal.value.type));
    literal.value.bytes = arena_keep_scratch(arena);
    return literal;
}

struct operand operand_bind(struct arena *arena, const struct json_node *bindings,
                            const struct operand *operand)
{
    if (!operand->binding.size) return *operand;
    return operand_from_json(arena, operand_lookup(arena, bindings, operand), operand->binding);
}

struct slice operand_key(struct arena *arena, const struct operand *literal)
{
    if (literal->value.type == VALUE_KEY) return value_key(literal->value.bytes);
    if (!slice_starts_with(literal->text, SLICE("/")))
        arena_refuse(arena, ERROR_BAD_GQL,
                     "__key__ is compared with a value of type %s: expected a key, such as "
                     "KEY(Person, 13)",
                     value_type_name(literal->value.type));
    return key_from_text(arena, literal->text);
}
