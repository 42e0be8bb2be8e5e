#include "net/console/metrics.h"

#include <fnmatch.h>

#include "core/base/decimal.h"

#define LATENCY "kindling_request_duration_seconds"

enum { LINE_SIZE = 256 };

static bool only_rises(const char *name)
{
    static const char *const patterns[] = {
        "cmd_*",
        "*_hits",
        "*_misses",
        "*_errors",
        "*_unfetched",
        "get_expired",
        "get_flushed",
        "total_*",
        "bytes_*",
        "store_*",
        "transaction_*",
        "rusage_*",
        "*_disabled_*",
        "auth_cmds",
        "cas_badval",
        "conn_yields",
        "evictions",
        "idle_kicks",
        "log_bytes",
        "log_records",
        "log_syncs",
        "noreply_refused",
        "reclaimed",
        "snapshots",
        "snapshots_failed",
        "rejected_connections",
    };
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (!fnmatch(patterns[i], name, 0)) return true;
    return false;
}

/* `text` starts with a number of microseconds. */
static double seconds_of(const char *text)
{
    uint64_t microseconds = 0;
    decimal_parse((struct slice){text, strspn(text, "0123456789")}, &microseconds);
    return (double)microseconds / 1e6;
}

static void translate_latency(const char *part, const char *value, struct buffer *out)
{
    if (!strcmp(part, "sum_us"))
        buffer_printf(out, LATENCY "_sum %.6f\n", seconds_of(value));
    else if (!strcmp(part, "count"))
        buffer_printf(out, LATENCY "_bucket{le=\"+Inf\"} %s\n" LATENCY "_count %s\n", value, value);
    else
        buffer_printf(out, LATENCY "_bucket{le=\"%.9g\"} %s\n", seconds_of(part + strlen("le_")),
                      value);
}

static void translate(const char *name, const char *value, struct buffer *out)
{
    bool numeric =
        !value[strspn(value, "0123456789.")] && strchr(value, '.') == strrchr(value, '.');
    const char *type = only_rises(name) ? "counter" : "gauge";
    const char *suffix = !numeric ? "_info" : only_rises(name) ? "_total" : "";
    buffer_printf(out, "# TYPE kindling_%s%s %s\nkindling_%s%s", name, suffix, type, name, suffix);
    buffer_printf(out, numeric ? " %s\n" : "{value=\"%s\"} 1\n", value);
}

bool metrics_translate(FILE *stats, struct buffer *out)
{
    bool in_histogram = false;
    char line[LINE_SIZE] = "", name[LINE_SIZE], value[LINE_SIZE];
    while (fgets(line, sizeof line, stats) && sscanf(line, "STAT %255s %255s", name, value) == 2) {
        if (!slice_starts_with(slice_from_string(name), SLICE("latency_"))) {
            translate(name, value, out);
            continue;
        }
        if (!in_histogram) buffer_append(out, SLICE("# TYPE " LATENCY " histogram\n"));
        in_histogram = true;
        translate_latency(name + strlen("latency_"), value, out);
    }
    return !strcmp(line, "END\r\n") && !out->failed;
}
