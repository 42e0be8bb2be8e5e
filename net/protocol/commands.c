#include "net/protocol/commands.h"

#include "net/protocol/answer.h"
#include "net/protocol/words.h"

#define NAME(literal) .name = {literal, sizeof(literal) - 1}

#define RETRIEVAL(parser, shower, option)                                               \
    .shape = SHAPE_KEYS, .parse = (parser), .run = execute_operation, .show = (shower), \
    .conclude = classic_conclude_get, .operation = {.verb = VERB_GET, .options = (option)}
#define CLASSIC(parser, shower, ...)                                                   \
    .shape = SHAPE_KEY, .parse = (parser), .run = execute_operation, .show = (shower), \
    .conclude = classic_conclude, .operation = {__VA_ARGS__}
#define STORAGE(...) \
    CLASSIC(classic_parse_store, classic_show_nothing, .verb = VERB_STORE, __VA_ARGS__)
#define ARITHMETIC(option) \
    CLASSIC(classic_parse_arithmetic, classic_show_number, .verb = VERB_ADD_TO, .options = (option))
#define META(parser, shower, ...)                                             \
    .shape = SHAPE_KEY, .parse = (parser), .run = meta_run, .show = (shower), \
    .conclude = meta_conclude, .operation = {__VA_ARGS__}

/* Searched in order, so the busiest come first. */
static const struct command commands[] = {
    {NAME("get"), RETRIEVAL(classic_parse_get, classic_show_value, 0)},
    {NAME("set"), STORAGE(.mode = MODE_SET)},
    {NAME("mg"), META(meta_parse_get, meta_show, .verb = VERB_GET, .options = OPTION_CLAIM)},
    {NAME("ms"), META(meta_parse_set, meta_show, .verb = VERB_STORE)},
    {NAME("incr"), ARITHMETIC(0)},
    {NAME("gets"), RETRIEVAL(classic_parse_get, classic_show_value_and_cas, 0)},
    {NAME("delete"), CLASSIC(classic_parse_delete, classic_show_nothing, .verb = VERB_DELETE)},
    {NAME("mn"), .run = meta_run_noop},
    {NAME("md"), META(meta_parse_delete, meta_show, .verb = VERB_DELETE)},
    {NAME("ma"), META(meta_parse_arithmetic, meta_show, .verb = VERB_ADD_TO, .delta = 1)},
    {NAME("add"), STORAGE(.mode = MODE_ADD)},
    {NAME("cas"), STORAGE(.mode = MODE_SET, .options = OPTION_COMPARE)},
    {NAME("decr"), ARITHMETIC(OPTION_SUBTRACT)},
    {NAME("touch"), CLASSIC(classic_parse_touch, classic_show_nothing, .options = OPTION_EXPIRES)},
    {NAME("gat"), RETRIEVAL(classic_parse_gat, classic_show_value, OPTION_EXPIRES)},
    {NAME("gats"), RETRIEVAL(classic_parse_gat, classic_show_value_and_cas, OPTION_EXPIRES)},
    {NAME("replace"), STORAGE(.mode = MODE_REPLACE)},
    {NAME("append"), STORAGE(.mode = MODE_APPEND)},
    {NAME("prepend"), STORAGE(.mode = MODE_PREPEND)},
    {NAME("me"), META(meta_parse_debug, meta_show_debug, .options = OPTION_UNCOUNTED)},

    {NAME("gql"), .shape = SHAPE_STATEMENT, .parse = namespace_parse, .run = namespace_gql},
    {NAME("begin"), .parse = namespace_parse, .run = namespace_begin},
    {NAME("commit"), .run = namespace_commit},
    {NAME("rollback"), .run = namespace_rollback},
    {NAME("export"), .parse = namespace_parse, .run = namespace_export},

    {NAME("version"), .run = admin_version},
    {NAME("stats"), .run = stats_run},
    {NAME("flush_all"), .parse = admin_parse_noreply, .run = admin_flush_all},
    {NAME("verbosity"), .parse = admin_parse_noreply, .run = admin_verbosity},
    {NAME("cache_memlimit"), .parse = admin_parse_noreply, .run = admin_cache_memlimit},
    {NAME("lru_crawler"), .parse = tuning_parse, .run = dump_lru_crawler},
    {NAME("lru"), .parse = tuning_parse, .run = tuning_run},
    {NAME("slabs"), .parse = tuning_parse, .run = tuning_run},
    {NAME("snapshot"), .run = admin_snapshot},
    {NAME("backup"), .run = admin_backup},
    {NAME("shutdown"), .run = admin_shutdown},
    {NAME("quit"), .hangs_up = true, .run = admin_quit},
};

static enum progress run_http(struct session *session, const struct request *request)
{
    (void)request;
    session_report(session, "closed: it spoke HTTP to the memcached port; see --http");
    return PROGRESS_CLOSE;
}

/* A web page can make a browser post commands here, behind a line like "POST / HTTP/1.1". */
static void parse_unknown(struct parser *parser, struct request *request)
{
    static const struct command http = {.hangs_up = true, .run = run_http};
    (void)parser;
    struct slice last = {0};
    while (request->words.size) last = words_next(&request->words);
    if (slice_starts_with(last, SLICE("HTTP/")))
        request->command = &http;
    else
        request->fault = FAULT_COMMAND;
}

static enum progress run_end_of_keys(struct session *session, const struct request *request)
{
    return answer_line(session, request, "END");
}

static enum progress run_line_too_long(struct session *session, const struct request *request)
{
    answer_error(session, request, "CLIENT_ERROR line too long");
    session_report(session, "closed: its command line was too long");
    return PROGRESS_CLOSE;
}

const struct command command_end_of_keys = {.run = run_end_of_keys};
const struct command command_line_too_long = {.hangs_up = true, .run = run_line_too_long};

/* Names are so short that a call to memcmp would be most of the cost. */
static inline bool is_named(const struct command *command, struct slice name)
{
    if (command->name.size != name.size) return false;
    for (size_t i = 0; i < name.size; i++)
        if (command->name.data[i] != name.data[i]) return false;
    return true;
}

const struct command *command_find(struct slice name)
{
    static const struct command unknown = {.parse = parse_unknown};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (is_named(&commands[i], name)) return &commands[i];
    return &unknown;
}
