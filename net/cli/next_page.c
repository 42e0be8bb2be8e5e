#include "net/cli/next_page.h"

#include <inttypes.h>

#include "core/base/decimal.h"
#include "core/query/lexer.h"
#include "net/cli/rawjson.h"
#include "net/cli/text.h"

struct parts {
    struct slice head;  /* All before LIMIT, OFFSET, ALLOW SCAN and USING. */
    struct slice limit; /* With its keyword. */
    bool allow_scan;
    struct slice bindings;
};

/* LIMIT and OFFSET may also name properties, but those are never followed by a count. */
static bool at_count_clause(const struct lexer *lexer, const char *keyword)
{
    if (!token_is(&lexer->token, keyword)) return false;
    struct token next = lexer_peek(lexer, &lexer->token);
    return next.type == TOKEN_INTEGER || next.type == TOKEN_BINDING || token_is(&next, "FIRST");
}

static bool at_clause(const struct lexer *lexer)
{
    return lexer->token.type == TOKEN_END || token_is(&lexer->token, ";") ||
           at_count_clause(lexer, "LIMIT") || at_count_clause(lexer, "OFFSET") ||
           lexer_at_pair(lexer, "ALLOW", "SCAN") || lexer_at_pair(lexer, "USING", "{");
}

static struct slice take_clause(struct lexer *lexer)
{
    size_t start = lexer->token.start;
    do lexer_take(lexer);
    while (!at_clause(lexer));
    return (struct slice){lexer->text.data + start, lexer->token.start - start};
}

static struct parts split(struct arena *arena, struct slice statement)
{
    struct lexer lexer;
    lexer_init(&lexer, arena, statement);
    struct parts parts = {.head = take_clause(&lexer)};
    while (lexer.token.type != TOKEN_END && !token_is(&lexer.token, "USING")) {
        bool limit = token_is(&lexer.token, "LIMIT");
        parts.allow_scan |= token_is(&lexer.token, "ALLOW");
        struct slice clause = take_clause(&lexer);
        if (limit) parts.limit = clause;
    }
    parts.bindings = text_trim(slice_skip(statement, lexer.token.end));
    return parts;
}

/* Copies the clause, but for its count, which is what remains. It may also hold a cursor. */
static void append_limit(struct buffer *out, struct arena *arena, const struct parts *parts,
                         uint64_t row_count)
{
    struct lexer lexer;
    for (lexer_init(&lexer, arena, parts->limit); lexer.token.type != TOKEN_END;) {
        struct token token = lexer_take(&lexer);
        struct slice value =
            token.type == TOKEN_BINDING ? rawjson_find(parts->bindings, token.text) : token.text;
        text_take_any(&value, "+");
        uint64_t count;
        if (decimal_parse(value, &count))
            buffer_printf(out, " %" PRIu64, count > row_count ? count - row_count : 0);
        else
            buffer_printf(out, " %.*s", (int)(token.end - token.start),
                          parts->limit.data + token.start);
    }
}

static void write_next_statement(struct buffer *out, struct arena *arena,
                                 const struct next_page *page)
{
    struct parts parts = split(arena, page->statement);
    if (!parts.limit.size && page->stored.size) parts.limit = split(arena, page->stored).limit;
    buffer_append(out, parts.head);
    if (parts.limit.size) append_limit(out, arena, &parts, page->row_count);
    buffer_printf(out, " OFFSET @kindling_page%s USING {\"kindling_page\":%.*s",
                  parts.allow_scan ? " ALLOW SCAN" : "", SLICE_PRINTF(page->cursor));
    for (struct slice name, value; rawjson_next_member(&parts.bindings, &name, &value);)
        buffer_printf(out, ",%.*s:%.*s", SLICE_PRINTF(name), SLICE_PRINTF(value));
    buffer_append_byte(out, '}');
}

static void write_stored_name(struct buffer *out, struct arena *arena, const struct next_page *page)
{
    struct lexer lexer;
    lexer_init(&lexer, arena, page->statement);
    if (lexer_accept(&lexer, "RUN")) buffer_append(out, lexer_loose_name(&lexer, "a name"));
}

typedef void writer(struct buffer *, struct arena *, const struct next_page *);

static bool write_or_escape(writer *write, struct buffer *out, struct arena *arena,
                            const struct next_page *page)
{
    if (setjmp(arena->escape)) return false;
    write(out, arena, page);
    return !out->failed;
}

static bool write_in_arena(writer *write, struct buffer *out, const struct next_page *page)
{
    alignas(max_align_t) char first[256];
    struct error error;
    struct arena arena;
    arena_init(&arena, first, sizeof first, &error);
    bool ok = write_or_escape(write, out, &arena, page);
    arena_free(&arena);
    return ok;
}

bool next_page_statement(struct buffer *out, const struct next_page *page)
{
    return write_in_arena(write_next_statement, out, page);
}

bool next_page_stored_name(struct buffer *out, struct slice statement)
{
    return write_in_arena(write_stored_name, out, &(struct next_page){.statement = statement});
}
