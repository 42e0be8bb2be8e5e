#include "net/cli/completion.h"

#include <ctype.h>

#include "core/entity/schema.h"
#include "net/cli/command.h"
#include "net/cli/rawjson.h"
#include "net/cli/report.h"
#include "net/cli/text.h"

static const char first_words[] =
    "SELECT AGGREGATE EXPLAIN CREATE DROP ALTER RUN SHOW DESCRIBE use help quit";
static const char keywords[] =
    "ALL ALLOW ANCESTOR AND ARRAY AS ASC AVG BLOB BOOL BY BYTES CASCADE CONTAINS COUNT COUNTERS "
    "COUNT_UP_TO DATETIME DELETE DESC DISTINCT EXCLUDE EXISTS FALSE FROM GEO HAS IDS IF IN INCLUDE "
    "INDEX INDEXES INTEGER INTERLEAVE IS KEY KIND KINDS LIKE LIMIT MAX MIN NAMESPACE NAMESPACES "
    "NOT NULL NUMBER OBJECT OF OFFSET ON OR ORDER OVER PARENT QUERIES QUERY REFERENCES REQUIRE "
    "RULE SCAN SCATTERED SELECT SEQUENTIAL STRING SUM TIME TRUE UNIQUE USING WHERE __key__";
static const char before_kinds[] = "FROM KIND DESCRIBE ON PARENT REFERENCES";

struct search {
    struct client *client;
    struct slice namespace;
    struct slice word;
    struct buffer *candidates;
};

struct slice completion_word(struct slice before)
{
    size_t start = before.size;
    while (start && !strchr(" \t(),=<>!;", before.data[start - 1])) start--;
    return slice_skip(before, start);
}

/* Offered in the case that the user is typing. */
static void offer_keywords(const struct search *search, const char *words)
{
    struct slice typed = search->word;
    bool lower = typed.size && islower((unsigned char)typed.data[0]);
    for (struct slice rest = slice_from_string(words); rest.size;) {
        struct slice word = text_take_word(&rest);
        if (word.size < typed.size || strncasecmp(word.data, typed.data, typed.size) != 0) continue;
        buffer_append(search->candidates, typed);
        for (size_t i = typed.size; i < word.size; i++)
            buffer_append_byte(search->candidates, lower ? tolower(word.data[i]) : word.data[i]);
        buffer_append_byte(search->candidates, '\n');
    }
}

/* A name that holds a control character could not be typed, and must not reach the terminal. */
static void offer_name(const struct search *search, struct slice name)
{
    struct buffer escaped = {0};
    report_escape(&escaped, name);
    if (name.size && escaped.size == name.size && slice_starts_with(name, search->word))
        buffer_printf(search->candidates, "%.*s\n", SLICE_PRINTF(name));
    buffer_free(&escaped);
}

static void write_plain(struct buffer *out, struct slice name)
{
    buffer_append(out, name);
}

static void offer_column(const struct search *search, struct slice statement, const char *column,
                         void (*spell)(struct buffer *, struct slice))
{
    if (!search->client) return;
    struct client_reply reply;
    client_queue_gql(search->client, search->namespace, statement);
    if (!client_read(search->client, &reply)) return;
    struct buffer name = {0}, spelled = {0};
    for (struct slice rows = rawjson_member(reply.data, "rows"), row;
         rawjson_next_element(&rows, &row); name.size = spelled.size = 0) {
        rawjson_append_text(&name, rawjson_member(rawjson_member(row, "value"), column));
        if (name.size) spell(&spelled, buffer_slice(&name));
        offer_name(search, buffer_slice(&spelled));
    }
    buffer_free(&name);
    buffer_free(&spelled);
}

/* The kind that the line names, before or after the cursor, as it is spelled there. */
static struct slice find_kind(struct slice line)
{
    while (line.size) {
        if (!text_is_among(text_take_word(&line), before_kinds)) continue;
        const char *ends = slice_starts_with(line, SLICE("`")) ? "`" : " \t(;";
        size_t size = *ends == '`';
        while (size < line.size && !strchr(ends, line.data[size])) size++;
        if (size) return slice_head(line, size + (*ends == '`'));
    }
    return line;
}

static void offer_properties(const struct search *search, struct slice kind)
{
    struct buffer statement = {0};
    buffer_printf(&statement, "DESCRIBE %.*s", SLICE_PRINTF(kind));
    if (kind.size)
        offer_column(search, buffer_slice(&statement), "property", schema_write_property);
    buffer_free(&statement);
}

void completion_find(struct buffer *candidates, struct client *client, struct slice namespace,
                     struct slice line, struct slice before)
{
    struct search search = {client, namespace, completion_word(before), candidates};
    before = text_trim(slice_head(before, before.size - search.word.size));
    struct slice previous = completion_word(before);
    if (!before.size) {
        offer_keywords(&search, first_words);
        offer_keywords(&search, command_names);
    } else if (text_is_among(previous, "use NAMESPACE")) {
        offer_column(&search, SLICE("SHOW NAMESPACES"), "name", write_plain);
    } else if (text_is_among(previous, "RUN QUERY")) {
        offer_column(&search, SLICE("SHOW QUERIES"), "name", schema_write_name);
    } else if (text_is_among(previous, before_kinds)) {
        offer_column(&search, SLICE("SHOW KINDS"), "name", schema_write_name);
    } else {
        /* Where a property belongs, a keyword is offered only if no property fits. */
        bool wants_name = !previous.size || text_is_among(previous, "SELECT DISTINCT WHERE AND OR "
                                                                    "BY REQUIRE RULE");
        if (wants_name) offer_properties(&search, find_kind(line));
        if (!candidates->size) offer_keywords(&search, keywords);
    }
}
