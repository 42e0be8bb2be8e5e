#include "net/server/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/decimal.h"
#include "net/server/log.h"
#include "net/server/machine.h"

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    PORT_MAX = 65535,
    THREADS_MAX = 1024,
    LONG_ONLY = 256, /* getopt's code for the first option; letters come before it. */
};

struct reading {
    struct options *options;
    struct buffer ignored; /* The names of options that have no effect. */
};

struct setting {
    char letter;
    const char *name;
    const char *argument; /* NULL if it takes none. A choice lists its words: "a|b". */
    const char *help;     /* NULL keeps it out of the help text. */
    bool (*read)(struct reading *reading, const struct setting *setting, char *value);
    size_t field; /* Its offset in struct options. */
    unsigned min, max;
    const char *refusal;
};

static void *field_of(const struct reading *reading, const struct setting *setting)
{
    return (char *)reading->options + setting->field;
}

static bool bad_value(const struct setting *setting, const char *value, const char *expected)
{
    if (!setting->letter)
        return log_failure("%s takes %s, not '%s'", setting->name, expected, value);
    return log_failure("-%c (--%s) takes %s, not '%s'", setting->letter, setting->name, expected,
                       value);
}

static bool parse_number(struct slice text, unsigned min, unsigned max, unsigned *number)
{
    uint64_t parsed;
    if (!decimal_parse(text, &parsed) || parsed < min || parsed > max) return false;
    *number = (unsigned)parsed;
    return true;
}

static const char *skip_tls_prefix(const char *text, struct endpoint *endpoint)
{
    static const char *const prefixes[] = {
        [ENDPOINT_TLS_NONE] = "notls:",
        [ENDPOINT_TLS_BASIC] = "btls:",
        [ENDPOINT_TLS_MUTUAL] = "mtls:",
    };
    for (unsigned tls = ENDPOINT_TLS_NONE; tls < COUNT_OF(prefixes); tls++) {
        if (strncmp(text, prefixes[tls], strlen(prefixes[tls])) != 0) continue;
        endpoint->tls = tls;
        return text + strlen(prefixes[tls]);
    }
    return text;
}

/* host, host:port, an IPv6 address, or one in brackets with or without a port. */
static bool parse_endpoint(const char *text, struct endpoint *endpoint)
{
    struct slice host = slice_from_string(text);
    const char *colon = strchr(text, ':');
    if (text[0] == '[') {
        const char *end = strchr(text, ']');
        if (!end || (end[1] && end[1] != ':')) return false;
        host = (struct slice){text + 1, (size_t)(end - text - 1)};
        colon = end[1] ? end + 1 : NULL;
    } else if (colon && !strchr(colon + 1, ':')) {
        host.size = (size_t)(colon - text);
    } else {
        colon = NULL;
    }
    if (!host.size || host.size >= sizeof endpoint->host) return false;
    *slice_copy(endpoint->host, host) = '\0';
    return !colon || parse_number(slice_from_string(colon + 1), 1, PORT_MAX, &endpoint->port);
}

/* NOLINTBEGIN(readability-non-const-parameter): the readers share one type. */

static bool read_flag(struct reading *reading, const struct setting *setting, char *value)
{
    (void)value;
    *(bool *)field_of(reading, setting) = true;
    return true;
}

static bool read_repeat(struct reading *reading, const struct setting *setting, char *value)
{
    (void)value;
    ++*(unsigned *)field_of(reading, setting);
    return true;
}

static bool read_text(struct reading *reading, const struct setting *setting, char *value)
{
    *(const char **)field_of(reading, setting) = value;
    return *value || bad_value(setting, value, "a name");
}

static bool read_number(struct reading *reading, const struct setting *setting, char *value)
{
    if (parse_number(slice_from_string(value), setting->min, setting->max,
                     field_of(reading, setting)))
        return true;
    char expected[64];
    (void)snprintf(expected, sizeof expected, "a number from %u to %u", setting->min, setting->max);
    return bad_value(setting, value, expected);
}

/* Stores the index of the word, as an enum or an unsigned. */
static bool read_choice(struct reading *reading, const struct setting *setting, char *value)
{
    const char *word = setting->argument;
    for (unsigned index = 0;; index++) {
        size_t size = strcspn(word, "|");
        if (slice_equal((struct slice){word, size}, slice_from_string(value))) {
            *(unsigned *)field_of(reading, setting) = index;
            return true;
        }
        if (!word[size]) return bad_value(setting, value, setting->argument);
        word += size + 1;
    }
}

static bool read_mask(struct reading *reading, const struct setting *setting, char *value)
{
    char *end;
    unsigned long mask = strtoul(value, &end, 8);
    if (end == value || *end || mask > 0777) return bad_value(setting, value, "an octal mode");
    reading->options->socket_mask = (unsigned)mask;
    return true;
}

static bool read_size(struct reading *reading, const struct setting *setting, char *value)
{
    struct slice digits = {value, strspn(value, "0123456789")};
    const char *suffix = value + digits.size;
    unsigned unit = *suffix ? 0 : 1, count;
    if (!strcasecmp(suffix, "k")) unit = KIB;
    if (!strcasecmp(suffix, "m")) unit = MIB;
    if (!unit || !parse_number(digits, 1, 1024 * MIB / unit, &count) || count * unit < KIB)
        return bad_value(setting, value, "a size from 1k to 1024m");
    reading->options->value_size_max = count * unit;
    return true;
}

static bool read_endpoints(struct reading *reading, const struct setting *setting, char *value)
{
    struct options *options = reading->options;
    for (const char *text; (text = strsep(&value, ",;"));) {
        if (options->endpoint_count == ENDPOINTS_MAX)
            return log_failure("-l takes at most %d addresses", ENDPOINTS_MAX);
        struct endpoint *endpoint = &options->endpoints[options->endpoint_count++];
        if (!parse_endpoint(skip_tls_prefix(text, endpoint), endpoint))
            return bad_value(setting, text, "host, host:port or [address]:port");
    }
    return true;
}

static bool read_http(struct reading *reading, const struct setting *setting, char *value)
{
    struct endpoint *http = &reading->options->http;
    *http = (struct endpoint){.host = "127.0.0.1"};
    const char *text = skip_tls_prefix(value, http);
    return parse_number(slice_from_string(text), 1, PORT_MAX, &http->port) ||
           (parse_endpoint(text, http) && http->port) ||
           bad_value(setting, value, setting->argument);
}

static bool read_key_format(struct reading *reading, const struct setting *setting, char *value)
{
    /* memcached documents the names, but takes OpenSSL's numbers. */
    bool der = !strcasecmp(value, "DER") || !strcmp(value, "2");
    bool pem = !strcasecmp(value, "PEM") || !strcmp(value, "1");
    reading->options->tls.key_is_der = der;
    return der || pem || bad_value(setting, value, setting->argument);
}

static bool ignore(struct reading *reading, const struct setting *setting, char *value)
{
    (void)value;
    if (setting->letter)
        buffer_printf(&reading->ignored, " -%c", setting->letter);
    else
        buffer_printf(&reading->ignored, " -o %s", setting->name);
    return true;
}

static bool reject(struct reading *reading, const struct setting *setting, char *value)
{
    (void)reading, (void)value;
    return log_failure("%s", setting->refusal);
}

static bool read_udp_port(struct reading *reading, const struct setting *setting, char *value)
{
    return !strcmp(value, "0") || reject(reading, setting, value);
}

static bool read_protocol(struct reading *reading, const struct setting *setting, char *value)
{
    if (!strcmp(value, "binary")) return reject(reading, setting, value);
    return !strcmp(value, "ascii") || !strcmp(value, "auto") ||
           bad_value(setting, value, setting->argument);
}

/* NOLINTEND(readability-non-const-parameter) */

static bool read_extended(struct reading *reading, const struct setting *setting, char *value);

#define INTO(member, reader) .read = (reader), .field = offsetof(struct options, member)
#define FLAG(member) INTO(member, read_flag)
#define TEXT(member) INTO(member, read_text)
#define CHOICE(member) INTO(member, read_choice)
#define NUMBER(member, low, high) INTO(member, read_number), .min = (low), .max = (high)

static const struct setting settings[] = {
    {'p', "port", "PORT", "TCP port; 0 for none (11211)", NUMBER(port, 0, PORT_MAX)},
    {'l', "listen", "HOST[:PORT],...", "addresses to listen on; * for all (loopback)",
     .read = read_endpoints},
    {'s', "unix-socket", "FILE", "listen on this Unix socket, and not on TCP", TEXT(socket_path)},
    {'a', "unix-mask", "MODE", "its permissions, in octal (700)", .read = read_mask},
    {'b', "listen-backlog", "N", "connections that may wait to be accepted (4096)",
     NUMBER(backlog, 1, INT_MAX)},
    {'c', "conn-limit", "N", "most open connections (as many as descriptors allow)",
     NUMBER(connections_max, 1, INT_MAX)},
    {0, "http", "[HOST:]PORT", "serve the console, /metrics and /health (off)", .read = read_http},
    {'t', "threads", "N", "worker threads (one for each CPU it may use)",
     NUMBER(threads, 1, THREADS_MAX)},
    {0, "io", "auto|uring|epoll", "kernel interface (auto: io_uring where allowed)", CHOICE(io)},
    {'m', "memory-limit", "MIB", "memory for all data (a quarter of what it may use)",
     NUMBER(memory_mib, 1, UINT_MAX)},
    {'M', "disable-evictions", NULL, "refuse writes when memory is full", FLAG(evictions_disabled)},
    {'I', "max-item-size", "SIZE", "largest value, from 1k to 1024m (1m)", .read = read_size},
    {0, "dir", "DIRECTORY", "log and snapshots (~/.local/share/kindling)", TEXT(directory)},
    {0, "durability", "sync|write|off", "when a write is acknowledged (sync)", CHOICE(durability)},
    {0, "check", NULL, "verify the data directory, and exit", FLAG(check)},
    {0, "salvage", NULL, "keep what is sound of a damaged directory, and exit", FLAG(salvage)},
    {0, "restore", "FILE", "fill an empty directory from a backup, then serve", TEXT(restore_path)},
    {'Y', "auth-file", "FILE", "require a login; lines of user:password", TEXT(passwords_path)},
    {'Z', "enable-ssl", NULL, "serve TLS; needs -o ssl_chain_cert", FLAG(tls_enabled)},
    {'F', "disable-flush-all", NULL, "refuse flush_all", FLAG(flush_disabled)},
    {'X', "disable-dumping", NULL, "refuse to list cache keys, and backup", FLAG(dump_disabled)},
    {'A', "enable-shutdown", NULL, "allow the shutdown command", FLAG(shutdown_enabled)},
    {'d', "daemon", NULL, "go to the background once ready", FLAG(daemon)},
    {'u', "user", "NAME", "when started by root, run as this user", TEXT(user)},
    {'P', "pidfile", "FILE", "keep the process id in this file", TEXT(pid_path)},
    {'r', "enable-coredumps", NULL, "allow core dumps", FLAG(core_dumps)},
    {'v', "verbose", NULL, "log broken connections; -vv logs all", INTO(verbosity, read_repeat)},
    {'o', "extended", "NAME[=VALUE],...", "the options below", .read = read_extended},
    {'h', "help", NULL, "print this text", FLAG(help)},
    {'V', "version", NULL, "print the version", FLAG(version)},

    {'U', "udp-port", "PORT", NULL, .read = read_udp_port,
     .refusal = "UDP (-U) is not supported; move its clients to TCP, and give -U 0 or nothing"},
    {'B', "protocol", "ascii|auto", NULL, .read = read_protocol,
     .refusal = "the binary protocol (-B binary) is not supported; use the text or meta protocol"},
    {'S', "enable-sasl", NULL, NULL, .read = reject,
     .refusal = "SASL (-S) is not supported; use -Y with a password file, or TLS certificates"},

    {'C', "disable-cas", NULL, NULL, .read = ignore},
    {'D', "stats-delimiter", "CHARACTER", NULL, .read = ignore},
    {'e', "memory-file", "FILE", NULL, .read = ignore},
    {'f', "slab-growth-factor", "N", NULL, .read = ignore},
    {'k', "lock-memory", NULL, NULL, .read = ignore},
    {'L', "enable-largepages", NULL, NULL, .read = ignore},
    {'n', "slab-min-size", "N", NULL, .read = ignore},
    {'N', "napi-ids", "N", NULL, .read = ignore},
    {'R', "max-reqs-per-event", "N", NULL, .read = ignore},
    {'W', "disable-watch", NULL, NULL, .read = ignore},
};

/* The words of -o. */
static const struct setting extended_settings[] = {
    {0, "idle_timeout", "SECONDS", "close idle connections (0: never)",
     NUMBER(idle_timeout, 0, INT_MAX)},
    {0, "ssl_chain_cert", "FILE", "the server's certificates, as PEM", TEXT(tls.chain_path)},
    {0, "ssl_key", "FILE", "its key, if that is not in the same file", TEXT(tls.key_path)},
    {0, "ssl_keyformat", "PEM|DER", "the key's format (PEM)", .read = read_key_format},
    {0, "ssl_verify_mode", "0|1|2|3", "clients' certificates: 0 none, 1 optional, 2 or 3 required",
     CHOICE(tls_verify)},
    {0, "ssl_ca_cert", "FILE", "the authorities that sign those", TEXT(tls.authorities_path)},
    {0, "ssl_ciphers", "LIST", "ciphers for TLS 1.2, in OpenSSL's notation", TEXT(tls.ciphers)},
    {0, "ssl_min_version", "0|1|2|3", "oldest TLS version 1.N to accept (2)",
     CHOICE(tls.minor_version_min)},
    {0, "ssl_session_cache", NULL, "remember sessions, for clients without tickets",
     FLAG(tls.session_cache)},

    {0, "proxy_config", "FILE", NULL, .read = reject,
     .refusal = "memcached's built-in proxy (-o proxy_config) is not supported"},
    {0, "ext_path", "FILE", NULL, .read = reject,
     .refusal = "extstore (-o ext_path) is not supported: all data is in memory, within -m"},
};

/* Words of -o that tune memcached's internals, by how they start after any "no_". */
static const char *const tuning_prefixes[] = {
    "chunked_items",
    "drop_privileges",
    "ext_",
    "hash",
    "hot_",
    "inline_ascii_resp",
    "lru_",
    "maxconns_fast",
    "modern",
    "read_buf_mem_limit",
    "relaxed_privileges",
    "resp_obj_mem_limit",
    "slab_",
    "sock_cookie_id",
    "ssl_kernel_tls",
    "ssl_wbuf_size",
    "tail_repair_time",
    "temporary_ttl",
    "track_sizes",
    "warm_",
    "watcher_logbuf_size",
    "worker_logbuf_size",
};

static bool is_tuning(const char *name)
{
    if (!strncmp(name, "no_", 3)) name += 3;
    for (size_t i = 0; i < COUNT_OF(tuning_prefixes); i++)
        if (!strncmp(name, tuning_prefixes[i], strlen(tuning_prefixes[i]))) return true;
    return false;
}

static bool read_extended_word(struct reading *reading, const char *name, char *value)
{
    for (size_t i = 0; i < COUNT_OF(extended_settings); i++) {
        const struct setting *setting = &extended_settings[i];
        if (strcmp(name, setting->name) != 0) continue;
        if (setting->argument && !value)
            return log_failure("-o %s needs a value: %s=%s", name, name, setting->argument);
        if (!setting->argument && value) return log_failure("-o %s takes no value", name);
        return setting->read(reading, setting, value);
    }
    if (!is_tuning(name)) return log_failure("unknown option -o %s; see kindling --help", name);
    return ignore(reading, &(struct setting){.name = name}, value);
}

static bool read_extended(struct reading *reading, const struct setting *setting, char *value)
{
    (void)setting;
    for (char *word; (word = strsep(&value, ","));) {
        const char *name = strsep(&word, "=");
        if (*name && !read_extended_word(reading, name, word)) return false;
    }
    return true;
}

static const struct setting *setting_for(int code)
{
    if (code >= LONG_ONLY) return &settings[code - LONG_ONLY];
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i].letter == code) return &settings[i];
    return NULL;
}

static bool read_arguments(struct reading *reading, int argc, char **argv)
{
    struct option names[COUNT_OF(settings) + 1] = {{0}};
    char letters[2 * COUNT_OF(settings) + 1] = "", *letter = letters;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const struct setting *setting = &settings[i];
        names[i] = (struct option){.name = setting->name,
                                   .has_arg = setting->argument ? required_argument : no_argument,
                                   .val = LONG_ONLY + (int)i};
        if (setting->letter) *letter++ = setting->letter;
        if (setting->letter && setting->argument) *letter++ = ':';
    }

    for (int code; (code = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        const struct setting *setting = setting_for(code);
        if (!setting) return log_failure("see kindling --help"); /* getopt has said why. */
        if (!setting->read(reading, setting, optarg)) return false;
    }
    return optind == argc || log_failure("unexpected '%s'; see kindling --help", argv[optind]);
}

static bool check_tls(const struct options *options)
{
    bool verifies = options->tls_verify != TLS_VERIFY_NONE, wanted = options->tls.chain_path;
    unsigned prefixes = 1U << options->http.tls;
    for (size_t i = 0; i < options->endpoint_count; i++)
        prefixes |= 1U << options->endpoints[i].tls;
    if (prefixes & 1U << ENDPOINT_TLS_MUTUAL) verifies = true;
    if (prefixes & 1U << ENDPOINT_TLS_BASIC) wanted = true;
    if (!options->tls_enabled)
        return !(wanted || verifies) || log_failure("TLS is set up but not turned on; add -Z");
    if (!options->tls.chain_path) return log_failure("-Z needs -o ssl_chain_cert=FILE");
    if (verifies && !options->tls.authorities_path)
        return log_failure("verifying clients' certificates needs -o ssl_ca_cert=FILE");
    return true;
}

static bool check_together(const struct options *options)
{
    if (options->check + options->salvage + (options->restore_path != NULL) > 1)
        return log_failure("give only one of --check, --salvage and --restore");
    if (options->restore_path && options->durability == DURABILITY_OFF)
        return log_failure("--restore needs a data directory, so not --durability off");
    if (options->value_size_max > (uint64_t)options->memory_mib * MIB / 2)
        return log_failure("-I (%u bytes) may be at most half of -m (%u MiB)",
                           options->value_size_max, options->memory_mib);
    return check_tls(options);
}

bool options_parse(struct options *options, int argc, char **argv)
{
    unsigned cpus = machine_cpus("/");
    *options = (struct options){
        .port = 11211,
        .socket_mask = 0700,
        .backlog = 4096,
        .threads = cpus < THREADS_MAX ? cpus : THREADS_MAX,
        .memory_mib = (unsigned)(machine_memory("/") / 4 / MIB),
        .value_size_max = MIB,
        .tls.minor_version_min = 2,
    };
    struct reading reading = {.options = options};
    bool valid = read_arguments(&reading, argc, argv) && check_together(options);
    if (valid && reading.ignored.size)
        log_line("these options have no effect here:%.*s",
                 SLICE_PRINTF(buffer_slice(&reading.ignored)));
    buffer_free(&reading.ignored);
    return valid;
}

static void print_settings(const struct setting *list, size_t count, const char *dashes)
{
    for (const struct setting *setting = list; setting < list + count; setting++) {
        if (!setting->help) continue;
        int width = setting->letter ? printf("  -%c, ", setting->letter) : printf("      ");
        width += printf("%s%s", dashes, setting->name);
        if (setting->argument) width += printf("=%s", setting->argument);
        printf("%*s%s\n", 36 - width, "", setting->help);
    }
}

void options_print_help(void)
{
    puts("Usage: kindling [OPTION]...\n"
         "A durable in-memory datastore that speaks memcached's protocol.\n\n"
         "Options, with their defaults in parentheses:");
    print_settings(settings, COUNT_OF(settings), "--");
    puts("\nAfter -o:");
    print_settings(extended_settings, COUNT_OF(extended_settings), "");
    puts("\nmemcached's options for tuning slabs and the LRU are accepted, and have no effect.");
}

const char *durability_name(enum durability durability)
{
    static const char *const names[] = {
        [DURABILITY_SYNC] = "sync", [DURABILITY_WRITE] = "write", [DURABILITY_OFF] = "off"};
    return names[durability];
}
