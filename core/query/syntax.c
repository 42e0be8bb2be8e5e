/* The grammar of statements. That of queries is in parse_query.c. */
#include "core/query/syntax.h"

#include <ctype.h>

#include "core/base/decimal.h"

/* IF [NOT] EXISTS */
static bool accept_leniency(struct lexer *lexer, bool creating)
{
    if (!lexer_accept_pair(lexer, "IF", creating ? "NOT" : "EXISTS")) return false;
    if (creating) lexer_expect(lexer, "EXISTS");
    return true;
}

/* `(p, ...)`. A declaration spells its properties in full, so no leading kind is dropped. */
static void parse_columns(struct parser *parser, struct schema_change *change, bool directed)
{
    struct lexer *lexer = &parser->lexer;
    struct index_column *columns = NULL;
    lexer_expect(lexer, "(");
    do {
        struct index_column *column = ARENA_PUSH(lexer->arena, columns, change->column_count);
        if (directed)
            *column = parse_sort(parser, SLICE(""));
        else
            column->property = lexer_property(lexer, SLICE(""));
    } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ")");
    change->columns = columns;
}

static void parse_index(struct parser *parser, struct syntax *syntax, bool creating)
{
    struct lexer *lexer = &parser->lexer;
    struct schema_change *change = &syntax->change;
    change->action = creating ? SCHEMA_CREATE_INDEX : SCHEMA_DROP_INDEX;
    change->lenient |= accept_leniency(lexer, creating);
    lexer_expect(lexer, "ON");
    change->kind = lexer_kind(lexer);
    change->ancestor = lexer_accept(lexer, "ANCESTOR");
    parse_columns(parser, change, true);

    /* Every index ends in the key, and serves both of its directions. */
    if (!change->unique &&
        slice_equal(change->columns[change->column_count - 1].property, KEY_PROPERTY))
        change->column_count--;
    if (!change->column_count) syntax->type = SYNTAX_NOTHING;
    for (size_t i = 0; i < change->column_count; i++)
        if (slice_equal(change->columns[i].property, KEY_PROPERTY))
            arena_refuse(lexer->arena, ERROR_BAD_GQL,
                         "every index ends in the key already: leave out __key__");
}

static void parse_query_definition(struct parser *parser, struct schema_change *change)
{
    struct lexer *lexer = &parser->lexer;
    lexer_expect(lexer, "AS");
    size_t start = lexer->token.start;
    parse_query(parser, &(struct select){0});
    change->text = (struct slice){lexer->text.data + start, lexer->token.start - start};
    if (token_is(&lexer->token, "USING"))
        lexer_fail_at(lexer, lexer->token.start, "RUN binds a stored query: expected no USING");
}

/* What follows CREATE or DROP. */
static void parse_object(struct parser *parser, struct syntax *syntax, bool creating)
{
    struct lexer *lexer = &parser->lexer;
    struct schema_change *change = &syntax->change;
    syntax->type = SYNTAX_SCHEMA;
    change->lenient = accept_leniency(lexer, creating);
    if (lexer_accept(lexer, "NAMESPACE")) {
        syntax->type = creating ? SYNTAX_CREATE_NAMESPACE : SYNTAX_DROP_NAMESPACE;
        change->lenient |= accept_leniency(lexer, creating);
        syntax->name = lexer_loose_name(lexer, "a namespace");
    } else if (lexer_accept(lexer, "QUERY")) {
        change->action = creating ? SCHEMA_CREATE_QUERY : SCHEMA_DROP_QUERY;
        change->lenient |= accept_leniency(lexer, creating);
        change->name = lexer_loose_name(lexer, "a name");
        if (creating) parse_query_definition(parser, change);
    } else {
        change->unique = lexer_accept(lexer, "UNIQUE") && creating;
        lexer_expect(lexer, "INDEX");
        parse_index(parser, syntax, creating);
    }
}

static enum value_type parse_type(struct lexer *lexer)
{
    static const struct {
        const char *name;
        enum value_type type;
    } types[] = {
        {"BOOL", VALUE_BOOL},     {"INTEGER", VALUE_INTEGER}, {"NUMBER", VALUE_DOUBLE},
        {"STRING", VALUE_STRING}, {"TIME", VALUE_TIME},       {"BYTES", VALUE_BYTES},
        {"GEO", VALUE_GEO},       {"OBJECT", VALUE_OBJECT},   {"KEY", VALUE_KEY},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (lexer_accept(lexer, types[i].name)) return types[i].type;
    lexer_fail(lexer, NULL);
}

static bool accept_phrase(struct lexer *lexer, const char *first, const char *second)
{
    if (!lexer_accept(lexer, first)) return false;
    lexer_expect(lexer, second);
    return true;
}

static void parse_requirement(struct lexer *lexer, struct schema_change *change)
{
    change->action = SCHEMA_REQUIRE;
    change->requirement.property = lexer_property(lexer, SLICE(""));
    change->requirement.array = accept_phrase(lexer, "ARRAY", "OF");
    change->requirement.type = parse_type(lexer);
    change->requirement.not_null = accept_phrase(lexer, "NOT", "NULL");
    if (lexer_accept(lexer, "REFERENCES")) change->target = lexer_kind(lexer);
}

static void parse_interleave(struct lexer *lexer, struct schema_change *change)
{
    change->action = SCHEMA_INTERLEAVE;
    lexer_expect(lexer, "PARENT");
    change->target = lexer_kind(lexer);
    change->cascades = accept_phrase(lexer, "ON", "DELETE");
    if (change->cascades) lexer_expect(lexer, "CASCADE");
}

static void parse_drop_rule(struct lexer *lexer, struct schema_change *change)
{
    change->action = SCHEMA_DROP_RULE;
    change->lenient = accept_leniency(lexer, false);
    if (lexer_at_pair(lexer, "PARENT", ".") || !lexer_accept(lexer, "PARENT"))
        change->requirement.property = lexer_property(lexer, SLICE(""));
}

static void parse_alter(struct parser *parser, struct schema_change *change)
{
    struct lexer *lexer = &parser->lexer;
    change->kind = lexer_kind(lexer);
    bool excludes = lexer_accept(lexer, "EXCLUDE");
    if (excludes || lexer_accept(lexer, "INCLUDE")) {
        change->action = excludes ? SCHEMA_EXCLUDE : SCHEMA_INCLUDE;
        if (!lexer_accept(lexer, "ALL")) parse_columns(parser, change, false);
    } else if (lexer_accept(lexer, "REQUIRE")) {
        parse_requirement(lexer, change);
    } else if (accept_phrase(lexer, "INTERLEAVE", "IN")) {
        parse_interleave(lexer, change);
    } else if (accept_phrase(lexer, "DROP", "RULE")) {
        parse_drop_rule(lexer, change);
    } else {
        change->action = SCHEMA_IDS;
        lexer_expect(lexer, "IDS");
        change->scattered = !lexer_accept(lexer, "SEQUENTIAL");
        if (change->scattered) lexer_expect(lexer, "SCATTERED");
    }
}

static enum syntax_type parse_show(struct parser *parser, struct syntax *syntax)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_accept(lexer, "NAMESPACES")) return SYNTAX_SHOW_NAMESPACES;
    if (lexer_accept(lexer, "KINDS")) return SYNTAX_SHOW_KINDS;
    if (lexer_accept(lexer, "INDEXES")) return SYNTAX_SHOW_INDEXES;
    if (lexer_accept(lexer, "QUERIES")) return SYNTAX_SHOW_QUERIES;
    lexer_expect(lexer, "COUNTERS");
    if (lexer_accept(lexer, "LIKE")) {
        syntax->like = ARENA_NEW(lexer->arena, struct operand, 1);
        *syntax->like = operand_parse(lexer, parser->namespace);
    }
    return SYNTAX_SHOW_COUNTERS;
}

static void parse_reading(struct parser *parser, struct syntax *syntax)
{
    if (!lexer_accept(&parser->lexer, "RUN")) {
        parse_query(parser, &syntax->select);
        return;
    }
    syntax->type = SYNTAX_RUN;
    syntax->name = lexer_loose_name(&parser->lexer, "the name of a query");
    parse_paging(parser, &syntax->select);
}

static void parse_delete(struct parser *parser, struct select *select)
{
    select->shape = SHAPE_KEYS;
    select->kind = lexer_kind(&parser->lexer);
    parse_where(parser, select);
    select->allow_scan = accept_phrase(&parser->lexer, "ALLOW", "SCAN");
}

static void parse_statement(struct parser *parser, struct syntax *syntax)
{
    struct lexer *lexer = &parser->lexer;
    if (token_is(&lexer->token, "SELECT")) {
        parse_query(parser, &syntax->select);
    } else if (accept_phrase(lexer, "DELETE", "FROM")) {
        syntax->type = SYNTAX_DELETE;
        parse_delete(parser, &syntax->select);
    } else if (lexer_accept(lexer, "CREATE")) {
        parse_object(parser, syntax, true);
    } else if (lexer_accept(lexer, "DROP")) {
        parse_object(parser, syntax, false);
    } else if (accept_phrase(lexer, "ALTER", "KIND")) {
        syntax->type = SYNTAX_SCHEMA;
        parse_alter(parser, &syntax->change);
    } else if (lexer_accept(lexer, "SHOW")) {
        syntax->type = parse_show(parser, syntax);
        parse_paging(parser, &syntax->select);
    } else if (lexer_accept(lexer, "DESCRIBE")) {
        syntax->type = SYNTAX_DESCRIBE;
        syntax->name = lexer_kind(lexer);
        parse_paging(parser, &syntax->select);
    } else {
        syntax->explain = lexer_accept(lexer, "EXPLAIN");
        parse_reading(parser, syntax);
    }
}

/* [CONTINUE AFTER 'cursor' [COUNTING n]] */
static const struct continuation *parse_continuation(struct lexer *lexer)
{
    if (!lexer_accept_pair(lexer, "CONTINUE", "AFTER")) return NULL;
    struct continuation *continuation = ARENA_NEW(lexer->arena, struct continuation, 1);
    if (lexer->token.type != TOKEN_STRING) lexer_fail(lexer, "a cursor in quotes");
    continuation->cursor = lexer_take(lexer).text;
    if (!lexer_accept(lexer, "COUNTING")) return continuation;
    if (lexer->token.type != TOKEN_INTEGER ||
        !decimal_parse(lexer->token.text, &continuation->row_count))
        lexer_fail(lexer, "a count");
    lexer_take(lexer);
    return continuation;
}

static struct slice without_semicolon(struct slice text)
{
    while (text.size && isspace((unsigned char)text.data[text.size - 1])) text.size--;
    text.size -= text.size && text.data[text.size - 1] == ';';
    return text;
}

struct syntax *syntax_parse(struct arena *arena, struct slice namespace, struct slice text)
{
    struct parser parser = {.namespace = namespace};
    struct lexer *lexer = &parser.lexer;
    lexer_init(lexer, arena, text);
    struct syntax *syntax = ARENA_NEW(arena, struct syntax, 1);
    syntax->select.continuation = parse_continuation(lexer);
    size_t start = lexer->token.start;
    parse_statement(&parser, syntax);
    if (syntax->select.continuation && syntax->type >= SYNTAX_DELETE)
        lexer_fail_at(lexer, start, "only a statement that reads has pages: expected one");

    if (token_is(&lexer->token, ";")) lexer_take(lexer);
    if (lexer_at(lexer, "USING")) {
        syntax->bindings = without_semicolon(slice_skip(text, lexer->token.end));
        lexer_take(lexer);
        if (!lexer_at(lexer, "{")) lexer_fail(lexer, NULL);
    } else if (lexer->token.type != TOKEN_END) {
        lexer_fail(lexer, "the end");
    }
    return syntax;
}
