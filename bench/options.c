#include "bench/options.h"

#include <argp.h>
#include <stdlib.h>

#include "core/base/decimal.h"

enum { DEFAULT_SECONDS = 5, COUNTED_SECONDS_MAX = 3600, FIRST_KEY = 256 };

#define KEYS_MAX 2e9
#define AT(member) offsetof(struct options, member)

static const struct setting {
    const char *name, *argument;
    enum { FLAG, TEXT, WHOLE, REAL } type;
    size_t offset;
    double min, max;
    const char *help;
} settings[] = {
    {"host", "HOST", TEXT, AT(host), .help = "The server's address (127.0.0.1)"},
    {"port", "PORT", TEXT, AT(port), .help = "Its port (11211)"},
    {"protocol", "NAME", TEXT, AT(protocol), .help = "classic (default), meta, resp or tarantool"},
    {"tls", NULL, FLAG, AT(tls), .help = "Use TLS, without checking the certificate"},
    {"pid", "PID", WHOLE, AT(pid), 1, INT32_MAX, "Also report operations a CPU second of PID"},
    {"connections", "N", WHOLE, AT(connections), 1, 1e5, "Connections (64)"},
    {"depth", "N", WHOLE, AT(depth), 1, 4096, "Requests that a connection sends at once (1)"},
    {"rate", "N", WHOLE, AT(rate), 1, 1e9,
     "Send N operations a second, and time each from when it was due (as fast as possible)"},
    {"seconds", "S", REAL, AT(seconds), 0.001, 86400,
     "Stop after S seconds (5; with --count 3600)"},
    {"count", "N", WHOLE, AT(count), 1, 1e15, "Stop after N operations"},
    {"timeout", "S", REAL, AT(timeout), 0.001, 86400, "Fail after S seconds with no reply (60)"},
    {"mix", "LIST", TEXT, AT(mix), .help = "Commands with weights, as in get=9,set=1 (get)"},
    {"keys", "N", WHOLE, AT(keys), 1, KEYS_MAX, "How many keys there are (100000)"},
    {"first-key", "N", WHOLE, AT(first_key), 1, 1e11, "The number of the first one (1)"},
    {"sequential", NULL, FLAG, AT(sequential), .help = "Take keys in order (uniformly at random)"},
    {"zipf", "EXPONENT", REAL, AT(zipf), 0.01, 4, "Take keys by Zipf's law"},
    {"scans", "SHARE", REAL, AT(scans), 0, 1, "The share of keys that come in runs, only once"},
    {"key", "TEMPLATE", TEXT, AT(key), .help = "The shape of keys, as in 'user:${digits 9}'"},
    {"value-size", "MIN[-MAX]", TEXT, AT(value_sizes), .help = "Bytes; log-uniform by key (100)"},
    {"any-value", NULL, FLAG, AT(any_value), .help = "Accept items that this program did not set"},
    {"multi", "N", WHOLE, AT(multi), 1, 5000, "Keys in a multi-get (10)"},
    {"entity", "TEMPLATE", TEXT, AT(entity), .help = "The JSON of entities (six properties)"},
    {"statement", "TEMPLATE", TEXT, AT(statement), .help = "What follows gql in a statement"},
    {"rows", "N", WHOLE, AT(rows), 1, 1e6, "Fail unless each statement gives N keyed rows"},
    {"seed", "N", WHOLE, AT(seed), 0, 1e18, "Of all random choices (1)"},
    {"dir", "PATH", TEXT, AT(directory), .help = "Where microbenchmarks put their log (.)"},
    {"json", NULL, FLAG, AT(json), .help = "Print the results as JSON"},
};

static void parse_setting(struct argp_state *state, const struct setting *setting, char *text)
{
    void *member = (char *)state->input + setting->offset;
    char *end = NULL;
    bool valid = false;
    double number = 0;
    switch (setting->type) {
    case FLAG: *(bool *)member = true; return;
    case TEXT: *(const char **)member = text; return;
    case WHOLE:
        valid = decimal_parse(slice_from_string(text), member);
        number = (double)*(uint64_t *)member;
        break;
    case REAL:
        number = *(double *)member = strtod(text, &end);
        valid = end > text && !*end;
        break;
    }
    if (!(valid && number >= setting->min && number <= setting->max))
        argp_error(state, "--%s takes a %snumber from %.16g to %.16g, not '%s'", setting->name,
                   setting->type == WHOLE ? "whole " : "", setting->min, setting->max, text);
}

static void parse_program(struct argp_state *state, char **words)
{
    struct options *options = state->input;
    options->names = words + 1;
    if (!strcmp(words[0], "micro"))
        options->program = PROGRAM_MICRO;
    else if (!strcmp(words[0], "serve") && !words[1])
        options->program = PROGRAM_SERVE;
    else
        argp_error(state, "expected only options, 'serve', or 'micro' and names");
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    if (key == ARGP_KEY_ARGS)
        parse_program(state, state->argv + state->next);
    else if (key >= FIRST_KEY && key < FIRST_KEY + (int)COUNT_OF(settings))
        parse_setting(state, &settings[key - FIRST_KEY], text);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

struct options options_parse(int argc, char **argv)
{
    struct argp_option list[COUNT_OF(settings) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        list[i] = (struct argp_option){settings[i].name, FIRST_KEY + (int)i, settings[i].argument,
                                       .doc = settings[i].help};
    struct argp argp = {
        list, parse, "\nserve\nmicro [NAME...]",
        .doc =
            "Sends load to a server and checks its replies. 'serve' answers that load with a "
            "canned reply, to show the limit. 'micro' times kindling's parts in this process."
            "\vTemplates may hold ${id}, the key's number; ${digits WIDTH}, the same, padded; "
            "${group SIZE}, the number of its group of SIZE keys; ${random LOW HIGH}; and "
            "${letters COUNT}, random ones from a to p. --mix help lists a protocol's commands."};
    struct options options = {
        .host = "127.0.0.1",
        .port = "11211",
        .protocol = "classic",
        .connections = 64,
        .depth = 1,
        .timeout = 60,
        .mix = "get",
        .value_sizes = "100",
        .multi = 10,
        .seed = 1,
        .keys = 100000,
        .first_key = 1,
        .directory = ".",
    };
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    if (!options.seconds) options.seconds = options.count ? COUNTED_SECONDS_MAX : DEFAULT_SECONDS;
    return options;
}
