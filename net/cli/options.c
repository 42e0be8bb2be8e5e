#include "net/cli/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/address.h"
#include "core/base/decimal.h"
#include "net/cli/report.h"
#include "net/cli/text.h"

static const char usage[] =
    "Usage: kindling-cli [OPTION]... [STATEMENT]\n"
    "  or:  kindling-cli [OPTION]... import FILE\n"
    "  or:  kindling-cli [OPTION]... export\n"
    "  or:  kindling-cli [OPTION]... backup FILE\n"
    "Runs one statement, a script on standard input, or a shell. 'import' stores JSON\n"
    "Lines, a JSON array, CSV, TSV or an export. 'export' writes a namespace to standard\n"
    "output. 'backup' copies the whole server, for kindling --restore. FILE may be -.\n"
    "\n"
    "Options, with their defaults in parentheses:\n"
    "  -h, --host=HOST             the server's name or address (localhost)\n"
    "  -p, --port=PORT             its port (11211)\n"
    "  -s, --socket=PATH           connect to a Unix socket\n"
    "  -n, --namespace=NAME        where to work (the one with the empty name)\n"
    "  -f, --format=FORMAT         table, json (one row a line), csv or tsv\n"
    "  -u, --user=NAME             log in\n"
    "      --password-file=FILE    holds the password (KINDLING_PASSWORD, or a prompt)\n"
    "      --tls                   encrypt, and verify the server's certificate and name\n"
    "      --tls-ca=FILE           trust these certificates in place of the system's\n"
    "      --tls-cert=FILE         present this certificate\n"
    "      --tls-key=FILE          its key, if that is not in the same file\n"
    "      --help                  print this text\n"
    "  -V, --version               print the version\n"
    "\n"
    "Options for import:\n"
    "      --kind=KIND             the kind to store, or to export as csv or tsv\n"
    "      --key=COLUMN            the column that identifies a row (new ids)\n"
    "      --replace               overwrite entities that exist (stop)\n"
    "      --type=COLUMN=TYPE      text, integer, number, bool, time, key or json\n"
    "      --null=TEXT             a cell that means null, besides an empty one\n"
    "      --decimal=point|comma   settles what 1,234 means\n"
    "      --date-order=dmy|mdy    settles what 01/02/2024 means\n"
    "      --delimiter=CHAR        between cells (found from the file)\n"
    "      --header-line=N         where the column names are (found from the file)\n";

enum {
    OPTION_PASSWORD = 256,
    OPTION_PASSWORD_FILE,
    OPTION_TLS,
    OPTION_TLS_CA,
    OPTION_TLS_CERT,
    OPTION_TLS_KEY,
    OPTION_HELP,
    OPTION_KIND,
    OPTION_KEY, /* From here on, for import alone. */
    OPTION_REPLACE,
    OPTION_TYPE,
    OPTION_NULL,
    OPTION_DECIMAL,
    OPTION_DATE_ORDER,
    OPTION_DELIMITER,
    OPTION_HEADER_LINE,
};

static const struct option long_options[] = {
    {"host", required_argument, NULL, 'h'},
    {"port", required_argument, NULL, 'p'},
    {"socket", required_argument, NULL, 's'},
    {"namespace", required_argument, NULL, 'n'},
    {"format", required_argument, NULL, 'f'},
    {"user", required_argument, NULL, 'u'},
    {"version", no_argument, NULL, 'V'},
    {"password", optional_argument, NULL, OPTION_PASSWORD}, /* Or it would abbreviate the next. */
    {"password-file", required_argument, NULL, OPTION_PASSWORD_FILE},
    {"tls", no_argument, NULL, OPTION_TLS},
    {"tls-ca", required_argument, NULL, OPTION_TLS_CA},
    {"tls-cert", required_argument, NULL, OPTION_TLS_CERT},
    {"tls-key", required_argument, NULL, OPTION_TLS_KEY},
    {"help", no_argument, NULL, OPTION_HELP},
    {"kind", required_argument, NULL, OPTION_KIND},
    {"key", required_argument, NULL, OPTION_KEY},
    {"replace", no_argument, NULL, OPTION_REPLACE},
    {"type", required_argument, NULL, OPTION_TYPE},
    {"null", required_argument, NULL, OPTION_NULL},
    {"decimal", required_argument, NULL, OPTION_DECIMAL},
    {"date-order", required_argument, NULL, OPTION_DATE_ORDER},
    {"delimiter", required_argument, NULL, OPTION_DELIMITER},
    {"header-line", required_argument, NULL, OPTION_HEADER_LINE},
    {0},
};

/* The position of `value` among the space-separated `choices`, from 1; or 0, reported. */
static int choose(const char *option, const char *value, const char *choices)
{
    struct slice rest = slice_from_string(choices);
    for (int position = 1; rest.size; position++)
        if (text_is(text_take_word(&rest), value)) return position;
    return report_failure("%s takes one of: %s", option, choices);
}

static bool set_delimiter(struct options *options, const char *value)
{
    if (!strcmp(value, "tab") || !strcmp(value, "\\t")) value = "\t";
    options->delimiter = value[0];
    return (strlen(value) == 1 && !strchr("\"\r\n", value[0])) ||
           report_failure("--delimiter takes one character, or the word tab");
}

static bool add_type(struct options *options, const char *value)
{
    if (!strchr(value, '=')) return report_failure("--type takes COLUMN=TYPE, as in zip=text");
    if (options->type_count == OPTIONS_TYPES_MAX)
        return report_failure("--type can be given %d times at most", OPTIONS_TYPES_MAX);
    options->types[options->type_count++] = value;
    return true;
}

static bool apply(struct options *options, int option, const char *value)
{
    switch (option) {
    case 'h': options->target.host = value; return true;
    case 'p': options->target.port = value; return true;
    case 's': options->target.socket_path = value; return true;
    case 'n': options->namespace = value; return true;
    case 'u': options->user = value; return true;
    case 'f':
        options->format =
            choose("--format", strcmp(value, "jsonl") ? value : "json", "table json csv tsv");
        return options->format;
    case OPTION_PASSWORD:
        return report_failure("other users can read a command line. Give the password with "
                              "--password-file, in KINDLING_PASSWORD, or at the prompt");
    case OPTION_PASSWORD_FILE: options->password_file = value; return true;
    case OPTION_TLS: options->target.tls = true; return true;
    case OPTION_TLS_CA: options->target.tls_ca = value; return true;
    case OPTION_TLS_CERT: options->target.tls_cert = value; return true;
    case OPTION_TLS_KEY: options->target.tls_key = value; return true;
    case OPTION_KIND: options->kind = value; return *value || report_failure("--kind is empty");
    case OPTION_KEY: options->key = value; return true;
    case OPTION_REPLACE: options->replace = true; return true;
    case OPTION_TYPE: return add_type(options, value);
    case OPTION_NULL: options->null_text = value; return true;
    case OPTION_DELIMITER: return set_delimiter(options, value);
    case OPTION_DECIMAL:
        options->decimal_mark = "\0.,"[choose("--decimal", value, "point comma")];
        return options->decimal_mark;
    case OPTION_DATE_ORDER:
        options->date_order = choose("--date-order", value, "dmy mdy");
        return options->date_order;
    case OPTION_HEADER_LINE:
        return (decimal_parse(slice_from_string(value), &options->header_line) &&
                options->header_line) ||
               report_failure("--header-line takes a line number, counted from 1");
    case OPTION_HELP: exit(fputs(usage, stdout) == EOF);
    case 'V': exit(puts("kindling-cli " PACKAGE_VERSION) == EOF);
    default: report_note("kindling-cli --help lists the options."); return false;
    }
}

static bool take_action(struct options *options)
{
    static const struct {
        const char *name, *takes;
        size_t word_count;
    } actions[] = {
        [ACTION_IMPORT] = {"import", "one file, or - for standard input", 1},
        [ACTION_EXPORT] = {"export", "no file: it writes to standard output", 0},
        [ACTION_BACKUP] = {"backup", "one file, or - for standard output", 1},
    };
    for (size_t i = ACTION_IMPORT; options->word_count && i < COUNT_OF(actions); i++) {
        if (strcmp(options->words[0], actions[i].name) != 0) continue;
        options->action = i;
        options->words++;
        return --options->word_count == actions[i].word_count ||
               report_failure("%s takes %s", actions[i].name, actions[i].takes);
    }
    return true;
}

static bool check(const struct options *options)
{
    uint64_t port;
    if (!decimal_parse(slice_from_string(options->target.port), &port) || !port ||
        port > UINT16_MAX)
        return report_failure("--port takes a number from 1 to 65535");
    if (!address_namespace_valid(slice_from_string(options->namespace)))
        return report_failure("--namespace takes up to 100 letters, digits, '.', '_' and '-'");
    if (options->password_file && !options->user)
        return report_failure("--password-file needs --user");
    if (options->action == ACTION_IMPORT && options->format == FORMAT_TABLE)
        return report_failure("import reads --format json, csv or tsv");
    bool exports_rows = options->action == ACTION_EXPORT && options->format != FORMAT_AUTO &&
                        options->format != FORMAT_JSON;
    if (options->kind && options->action != ACTION_IMPORT && !exports_rows)
        return report_failure("--kind is for import, and for export --format csv");
    return true;
}

bool options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){.target = {.host = "localhost", .port = "11211"}, .namespace = ""};
    const char *import_option = NULL;
    for (int option, index;
         (option = getopt_long(argc, argv, "h:p:s:n:f:u:V", long_options, &index)) != -1;) {
        if (!apply(options, option, optarg)) return false;
        if (option >= OPTION_KEY) import_option = long_options[index].name;
    }
    struct client_target *target = &options->target;
    target->tls |= target->tls_ca || target->tls_cert || target->tls_key;
    options->words = argv + optind;
    options->word_count = (size_t)(argc - optind);
    if (!take_action(options)) return false;
    if (import_option && options->action != ACTION_IMPORT)
        return report_failure("--%s is for import", import_option);
    return check(options);
}
