/* The grammar of queries: what they select, their conditions, order and paging. */
#include "core/query/syntax.h"

static const struct comparison {
    const char *spelling;
    enum condition_type type;
    enum condition_type mirrored; /* When the value comes first. */
} comparisons[] = {
    {"=", CONDITION_EQUAL, CONDITION_EQUAL},
    {"<", CONDITION_LESS, CONDITION_GREATER},
    {"<=", CONDITION_LESS_OR_EQUAL, CONDITION_GREATER_OR_EQUAL},
    {">", CONDITION_GREATER, CONDITION_LESS},
    {">=", CONDITION_GREATER_OR_EQUAL, CONDITION_LESS_OR_EQUAL},
    {"!=", CONDITION_NOT_EQUAL, CONDITION_NOT_EQUAL},
    {"<>", CONDITION_NOT_EQUAL, CONDITION_NOT_EQUAL},
};

static const struct comparison *accept_comparison(struct lexer *lexer)
{
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (lexer_accept(lexer, comparisons[i].spelling)) return &comparisons[i];
    return NULL;
}

static struct operand *add_operand(struct parser *parser, struct condition *condition)
{
    return ARENA_PUSH(parser->lexer.arena, condition->operands, condition->operand_count);
}

static void parse_operand(struct parser *parser, struct condition *condition)
{
    struct operand operand = operand_parse(&parser->lexer, parser->namespace);
    *add_operand(parser, condition) = operand;
}

static void parse_list(struct parser *parser, struct condition *condition)
{
    struct lexer *lexer = &parser->lexer;
    condition->listed = true;
    if (lexer->token.type == TOKEN_BINDING) {
        condition->bound_list = true;
        parse_operand(parser, condition);
        return;
    }
    lexer_accept(lexer, "ARRAY");
    lexer_expect(lexer, "(");
    if (lexer_accept(lexer, ")")) return;
    do parse_operand(parser, condition);
    while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ")");
}

/* What follows the property. */
static void parse_predicate(struct parser *parser, struct condition *condition)
{
    struct lexer *lexer = &parser->lexer;
    const struct comparison *comparison = accept_comparison(lexer);
    condition->type = comparison ? comparison->type : CONDITION_EQUAL;
    if (comparison || lexer_accept(lexer, "CONTAINS")) {
        parse_operand(parser, condition);
    } else if (lexer_accept(lexer, "IN")) {
        parse_list(parser, condition);
    } else if (lexer_accept(lexer, "NOT")) {
        condition->type = CONDITION_NOT_EQUAL;
        lexer_expect(lexer, "IN");
        parse_list(parser, condition);
    } else if (lexer_accept(lexer, "IS")) {
        if (lexer_accept(lexer, "NOT")) condition->type = CONDITION_NOT_EQUAL;
        if (!lexer_at(lexer, "NULL")) lexer_fail(lexer, NULL);
        parse_operand(parser, condition);
    } else {
        condition->type = CONDITION_ANCESTOR;
        lexer_expect(lexer, "HAS");
        lexer_expect(lexer, "ANCESTOR");
        parse_operand(parser, condition);
    }
}

/* The operator that follows a leading value. */
static enum condition_type parse_mirrored_operator(struct lexer *lexer)
{
    const struct comparison *comparison = accept_comparison(lexer);
    if (comparison) return comparison->mirrored;
    if (lexer_accept(lexer, "IN")) return CONDITION_EQUAL;
    lexer_expect(lexer, "HAS");
    lexer_expect(lexer, "DESCENDANT");
    return CONDITION_ANCESTOR;
}

/* TRUE, FALSE and NULL are property names unless a property is what they are compared with. */
static bool value_comes_first(const struct lexer *lexer)
{
    if (!operand_starts_at(lexer, &lexer->token)) return false;
    if (lexer->token.type != TOKEN_WORD) return true;
    struct token second = lexer_peek(lexer, &lexer->token);
    if (token_is(&second, "(")) return true;
    if (token_is(&second, ".") || token_is(&second, "NOT")) return false;
    struct token third = lexer_peek(lexer, &second);
    return !operand_starts_at(lexer, &third) && !token_is(&third, "(") &&
           !token_is(&third, "ARRAY") && !token_is(&second, "IS");
}

static struct condition *parse_any(struct parser *parser, struct slice kind, unsigned depth);

static struct condition *parse_term(struct parser *parser, struct slice kind, unsigned depth)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_accept(lexer, "(")) {
        if (depth == SYNTAX_DEPTH_MAX)
            arena_refuse(lexer->arena, ERROR_TOO_LARGE, "conditions nest more than %d deep",
                         SYNTAX_DEPTH_MAX);
        struct condition *inner = parse_any(parser, kind, depth + 1);
        lexer_expect(lexer, ")");
        return inner;
    }
    struct condition *condition = ARENA_NEW(lexer->arena, struct condition, 1);
    size_t start = lexer->token.start;
    if (value_comes_first(lexer)) {
        parse_operand(parser, condition);
        condition->type = parse_mirrored_operator(lexer);
        start = lexer->token.start;
        condition->property = lexer_property(lexer, kind);
    } else {
        condition->property = lexer_property(lexer, kind);
        parse_predicate(parser, condition);
    }
    if (condition->type == CONDITION_ANCESTOR && !slice_equal(condition->property, KEY_PROPERTY))
        lexer_fail_at(lexer, start, "only keys have ancestors: expected __key__");
    return condition;
}

/* One or more parts, joined by AND or by OR. */
static struct condition *
parse_joined(struct parser *parser, struct slice kind, unsigned depth, enum condition_type type,
             struct condition *(*parse_part)(struct parser *, struct slice, unsigned))
{
    struct condition *first = parse_part(parser, kind, depth), *last = first;
    while (lexer_accept(&parser->lexer, type == CONDITION_AND ? "AND" : "OR"))
        last = last->next = parse_part(parser, kind, depth);
    if (last == first) return first;

    struct condition *joined = ARENA_NEW(parser->lexer.arena, struct condition, 1);
    *joined = (struct condition){.type = type, .children = first};
    return joined;
}

static struct condition *parse_all(struct parser *parser, struct slice kind, unsigned depth)
{
    return parse_joined(parser, kind, depth, CONDITION_AND, parse_term);
}

static struct condition *parse_any(struct parser *parser, struct slice kind, unsigned depth)
{
    return parse_joined(parser, kind, depth, CONDITION_OR, parse_all);
}

void parse_where(struct parser *parser, struct select *select)
{
    if (lexer_accept(&parser->lexer, "WHERE")) select->where = parse_any(parser, select->kind, 0);
}

static struct names parse_properties(struct parser *parser, struct slice kind)
{
    struct names names = {0};
    do {
        struct slice name = lexer_property(&parser->lexer, kind);
        *ARENA_PUSH(parser->lexer.arena, names.items, names.count) = name;
    } while (lexer_accept(&parser->lexer, ","));
    return names;
}

struct index_column parse_sort(struct parser *parser, struct slice kind)
{
    struct index_column sort = {.property = lexer_property(&parser->lexer, kind)};
    if (!lexer_accept(&parser->lexer, "ASC"))
        sort.descending = lexer_accept(&parser->lexer, "DESC");
    return sort;
}

static void parse_order(struct parser *parser, struct select *select)
{
    if (!lexer_accept(&parser->lexer, "ORDER")) return;
    lexer_expect(&parser->lexer, "BY");
    do {
        struct index_column sort = parse_sort(parser, select->kind);
        *ARENA_PUSH(parser->lexer.arena, select->sorts, select->sort_count) = sort;
    } while (lexer_accept(&parser->lexer, ","));
}

static struct operand parse_count(struct parser *parser)
{
    const struct token *token = &parser->lexer.token;
    if (token->type != TOKEN_BINDING && (token->type != TOKEN_INTEGER || *token->text.data == '-'))
        lexer_fail(&parser->lexer, "a count or a @binding");
    return operand_parse(&parser->lexer, parser->namespace);
}

static void add_count(struct parser *parser, struct place *place)
{
    place->operands[place->count++] = parse_count(parser);
}

static void parse_limit(struct parser *parser, struct place *limit)
{
    bool both = lexer_accept_pair(&parser->lexer, "FIRST", "(");
    add_count(parser, limit);
    if (!both) return;
    lexer_expect(&parser->lexer, ",");
    add_count(parser, limit);
    lexer_expect(&parser->lexer, ")");
}

static void parse_offset(struct parser *parser, struct place *offset)
{
    add_count(parser, offset);
    const struct token *token = &parser->lexer.token;
    bool signed_count = token->type == TOKEN_INTEGER && *token->text.data == '+';
    if (signed_count || lexer_accept(&parser->lexer, "+")) add_count(parser, offset);
}

void parse_paging(struct parser *parser, struct select *select)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_accept(lexer, "LIMIT")) parse_limit(parser, &select->limit);
    if (lexer_accept(lexer, "OFFSET")) parse_offset(parser, &select->offset);
    if (lexer_accept(lexer, "ALLOW")) {
        lexer_expect(lexer, "SCAN");
        select->allow_scan = true;
    }
}

static const struct function {
    const char *name;
    enum aggregate_type type;
    bool capped;
} functions[] = {
    {"COUNT", AGGREGATE_COUNT, false}, {"COUNT_UP_TO", AGGREGATE_COUNT, true},
    {"SUM", AGGREGATE_SUM, false},     {"AVG", AGGREGATE_AVG, false},
    {"MIN", AGGREGATE_MIN, false},     {"MAX", AGGREGATE_MAX, false},
};

static const struct function *function_at(const struct lexer *lexer)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (lexer_at_pair(lexer, functions[i].name, "(")) return &functions[i];
    return NULL;
}

static struct aggregate parse_aggregate(struct parser *parser, struct slice kind)
{
    struct lexer *lexer = &parser->lexer;
    const struct function *function = function_at(lexer);
    if (!function) lexer_fail(lexer, "COUNT, COUNT_UP_TO, SUM, AVG, MIN or MAX");
    lexer_accept_pair(lexer, function->name, "(");

    struct aggregate aggregate = {.type = function->type};
    if (function->capped) {
        aggregate.up_to = ARENA_NEW(lexer->arena, struct operand, 1);
        *aggregate.up_to = parse_count(parser);
    } else if (function->type == AGGREGATE_COUNT) {
        lexer_expect(lexer, "*");
    } else {
        aggregate.property = lexer_property(lexer, kind);
    }
    lexer_expect(lexer, ")");
    if (lexer_accept(lexer, "AS")) aggregate.name = lexer_name(lexer, "a name");
    return aggregate;
}

static void parse_aggregates(struct parser *parser, struct select *select)
{
    struct lexer *lexer = &parser->lexer;
    unsigned unnamed = 0;
    select->aggregate_count = 0;
    do {
        size_t start = lexer->token.start;
        struct aggregate aggregate = parse_aggregate(parser, select->kind);
        if (!aggregate.name.size) {
            buffer_printf(&lexer->arena->scratch, "property_%u", ++unnamed);
            aggregate.name = arena_keep_scratch(lexer->arena);
        }
        for (size_t i = 0; i < select->aggregate_count; i++)
            if (slice_equal(select->aggregates[i].name, aggregate.name))
                lexer_fail_at(lexer, start, "expected a name of its own for the aggregate");
        if (select->aggregate_count == SYNTAX_AGGREGATES_MAX)
            arena_refuse(lexer->arena, ERROR_TOO_LARGE, "a query takes up to %d aggregates",
                         SYNTAX_AGGREGATES_MAX);
        *ARENA_PUSH(lexer->arena, select->aggregates, select->aggregate_count) = aggregate;
    } while (lexer_accept(lexer, ","));
}

/* Whether `token` is where a list of properties has ended, though it could be a name. */
static bool ends_list(const struct lexer *lexer, const struct token *token)
{
    if (!token_is(token, "FROM")) return token->type == TOKEN_END;
    struct token next = lexer_peek(lexer, token);
    return !token_is(&next, "FROM") && !token_is(&next, ",") && !token_is(&next, ".");
}

static bool accept_distinct(struct lexer *lexer)
{
    if (!token_is(&lexer->token, "DISTINCT")) return false;
    struct token next = lexer_peek(lexer, &lexer->token);
    if (token_is(&next, ",") || token_is(&next, ".") || ends_list(lexer, &next)) return false;
    lexer_take(lexer);
    return true;
}

/* What stands between SELECT and FROM, when that is not aggregates. */
static void parse_shape(struct parser *parser, struct select *select)
{
    struct lexer *lexer = &parser->lexer;
    bool distinct = accept_distinct(lexer);
    bool distinct_on = distinct && lexer_accept_pair(lexer, "ON", "(");
    if (distinct_on) {
        select->distinct = parse_properties(parser, select->kind);
        lexer_expect(lexer, ")");
    }
    if (lexer_accept(lexer, "*")) return;
    if (ends_list(lexer, &lexer->token)) lexer_fail(lexer, "a property");

    struct names names = parse_properties(parser, select->kind);
    if (distinct && !distinct_on) select->distinct = names;
    bool keys_only = names.count == 1 && slice_equal(names.items[0], KEY_PROPERTY);
    select->shape = keys_only ? SHAPE_KEYS : SHAPE_PROJECTION;
    if (!keys_only) select->projected = names;
}

static void parse_selection(struct parser *parser, struct select *select)
{
    if (function_at(&parser->lexer))
        parse_aggregates(parser, select);
    else
        parse_shape(parser, select);
}

/* Properties that come before FROM may start with the kind, so they are read again once it is
 * known. */
static void reparse_with_kind(struct parser *parser, struct select *select, struct token start,
                              size_t end, void (*parse)(struct parser *, struct select *))
{
    if (!memchr(parser->lexer.text.data + start.start, '.', end - start.start)) return;
    struct parser again = *parser;
    again.lexer.token = start;
    parse(&again, select);
}

static void parse_select(struct parser *parser, struct select *select)
{
    struct lexer *lexer = &parser->lexer;
    lexer_expect(lexer, "SELECT");
    struct token start = lexer->token;
    parse_selection(parser, select);
    size_t end = lexer->token.start;
    if (lexer_accept(lexer, "FROM")) {
        select->kind = lexer_kind(lexer);
        reparse_with_kind(parser, select, start, end, parse_selection);
    }
    parse_where(parser, select);
    parse_order(parser, select);
    parse_paging(parser, select);
}

void parse_query(struct parser *parser, struct select *select)
{
    struct lexer *lexer = &parser->lexer;
    if (!lexer_accept(lexer, "AGGREGATE")) {
        parse_select(parser, select);
        return;
    }
    struct select outer = {0};
    struct token start = lexer->token;
    parse_aggregates(parser, &outer);
    size_t end = lexer->token.start;
    lexer_expect(lexer, "OVER");
    lexer_expect(lexer, "(");
    parse_select(parser, select);
    if (select->aggregate_count)
        lexer_fail_at(lexer, end, "expected rows, not another aggregate, after the OVER");
    lexer_expect(lexer, ")");
    if (lexer_accept_pair(lexer, "ALLOW", "SCAN")) select->allow_scan = true;

    outer.kind = select->kind;
    reparse_with_kind(parser, &outer, start, end, parse_aggregates);
    select->aggregates = outer.aggregates;
    select->aggregate_count = outer.aggregate_count;
}
