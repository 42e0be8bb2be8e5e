/* The stats command. There are no slab classes, so tools see all items in class 1. */
#include <utlist.h>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/cache/cache.h"
#include "core/entity/catalog.h"
#include "net/protocol/answer.h"
#include "net/protocol/commands.h"
#include "net/protocol/words.h"

struct stat_lines {
    struct stat_sink sink;
    struct buffer *output;
    const char *prefix;
};

struct tallies {
    uint64_t of[TALLIES];
};

static void put_line(struct stat_sink *sink, const char *name, const char *value)
{
    struct stat_lines *lines = (struct stat_lines *)sink;
    const struct slice parts[] = {SLICE("STAT "),           slice_from_string(lines->prefix),
                                  slice_from_string(name),  SLICE(" "),
                                  slice_from_string(value), SLICE("\r\n")};
    for (size_t i = 0; i < COUNT_OF(parts); i++) buffer_append(lines->output, parts[i]);
}

void stat_put_number(struct stat_sink *sink, const char *name, uint64_t number)
{
    char text[DECIMAL_SIZE_MAX + 1];
    *decimal_write(text, number) = '\0';
    sink->put(sink, name, text);
}

/* A reset only moves the baseline, so that no thread ever writes another's tallies. */
static struct tallies read_tallies(struct service *service, bool reset)
{
    struct tallies tallies = {0};
    struct desk *desk;
    pthread_mutex_lock(&service->lock);
    for (size_t i = 0; i < TALLIES; i++) {
        uint64_t sum = 0;
        LL_FOREACH (service->desks, desk)
            sum += atomic_load_explicit(&desk->tallies[i], memory_order_relaxed);
        tallies.of[i] = sum - service->tallies_at_reset[i];
        if (reset) service->tallies_at_reset[i] = sum;
    }
    pthread_mutex_unlock(&service->lock);
    return tallies;
}

static uint64_t all_outcomes(const struct tallies *tallies, enum tally kind)
{
    const uint64_t *outcomes = tallies->of + kind;
    return outcomes[OUTCOME_HIT] + outcomes[OUTCOME_MISS] + outcomes[OUTCOME_MISMATCH];
}

/* The figures that memcached also keeps for each class. */
static void put_hits(struct stat_sink *sink, const struct tallies *tallies)
{
    stat_put_number(sink, "cmd_set",
                    all_outcomes(tallies, TALLY_SET) + all_outcomes(tallies, TALLY_CAS));
    stat_put_number(sink, "get_hits", tallies->of[TALLY_GET + OUTCOME_HIT]);
    stat_put_number(sink, "delete_hits", tallies->of[TALLY_DELETE + OUTCOME_HIT]);
    stat_put_number(sink, "incr_hits", tallies->of[TALLY_INCR + OUTCOME_HIT]);
    stat_put_number(sink, "decr_hits", tallies->of[TALLY_DECR + OUTCOME_HIT]);
    stat_put_number(sink, "cas_hits", tallies->of[TALLY_CAS + OUTCOME_HIT]);
    stat_put_number(sink, "cas_badval", tallies->of[TALLY_CAS + OUTCOME_MISMATCH]);
    stat_put_number(sink, "touch_hits", tallies->of[TALLY_TOUCH + OUTCOME_HIT]);
}

static void put_requests(struct stat_sink *sink, const struct tallies *tallies)
{
    static const struct {
        const char *name;
        unsigned tally;
    } plain[] = {
        {"get_misses", TALLY_GET + OUTCOME_MISS},
        {"incr_misses", TALLY_INCR + OUTCOME_MISS},
        {"decr_misses", TALLY_DECR + OUTCOME_MISS},
        {"cas_misses", TALLY_CAS + OUTCOME_MISS},
        {"touch_misses", TALLY_TOUCH + OUTCOME_MISS},
        {"cmd_flush", TALLY_FLUSH},
        {"cmd_meta", TALLY_META},
        {"store_too_large", TALLY_TOO_LARGE},
        {"store_no_memory", TALLY_NO_MEMORY},
        {"auth_cmds", TALLY_AUTH},
        {"auth_errors", TALLY_AUTH_FAILED},
        {"cmd_gql", TALLY_STATEMENT},
        {"gql_errors", TALLY_STATEMENT_FAILED},
        {"transaction_commits", TALLY_COMMIT},
        {"transaction_conflicts", TALLY_CONFLICT},
        {"noreply_refused", TALLY_NOREPLY_REFUSED},
    };
    stat_put_number(sink, "cmd_get", all_outcomes(tallies, TALLY_GET));
    stat_put_number(sink, "cmd_touch", all_outcomes(tallies, TALLY_TOUCH));
    put_hits(sink, tallies);
    stat_put_number(sink, "delete_misses",
                    all_outcomes(tallies, TALLY_DELETE) - tallies->of[TALLY_DELETE + OUTCOME_HIT]);
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        stat_put_number(sink, plain[i].name, tallies->of[plain[i].tally]);
}

static struct cache_stats items_of(struct desk *desk)
{
    return cache_stats(store_cache(desk->caller->store), desk->caller);
}

static void put_turnover(struct stat_sink *sink, const struct cache_stats *items)
{
    stat_put_number(sink, "reclaimed", items->expired);
    stat_put_number(sink, "expired_unfetched", items->expired_unfetched);
    stat_put_number(sink, "evicted_unfetched", items->evicted_unfetched);
}

static void put_cache(struct stat_sink *sink, struct cache_stats items)
{
    stat_put_number(sink, "bytes", items.bytes);
    stat_put_number(sink, "curr_items", items.items);
    stat_put_number(sink, "total_items", items.items_stored);
    stat_put_number(sink, "evictions", items.evicted);
    put_turnover(sink, &items);
    stat_put_number(sink, "get_expired", items.expired_on_request);
    stat_put_number(sink, "get_flushed", 0); /* A flush leaves nothing behind to be found. */
    stat_put_number(sink, "hash_bytes", items.table_memory);
}

/* Asking the allocator takes each of its locks, so an answer serves for a hundredth of a second. */
static struct memory_usage recent_memory_usage(struct desk *desk)
{
    uint64_t hundredth = monotonic_ms() / 10;
    if (desk->usage_at != hundredth) desk->usage = memory_usage();
    desk->usage_at = hundredth;
    return desk->usage;
}

static void put_memory(struct stat_sink *sink, struct desk *desk)
{
    const struct commons *commons = desk->caller->commons;
    struct memory_usage usage = recent_memory_usage(desk);
    stat_put_number(sink, "limit_maxbytes", commons->memory_limit);
    stat_put_number(sink, "memory_items", commons->memory_items);
    stat_put_number(sink, "memory_pinned", commons->memory_pinned);
    stat_put_number(sink, "memory_allocated", usage.allocated);
    stat_put_number(sink, "memory_resident", usage.resident);
}

static void put_catalog(struct stat_sink *sink, struct catalog_stats catalog)
{
    stat_put_number(sink, "namespaces", catalog.namespaces);
    stat_put_number(sink, "entities", catalog.entities);
    stat_put_number(sink, "entity_bytes", catalog.entity_bytes);
    stat_put_number(sink, "indexes", catalog.indexes);
    stat_put_number(sink, "index_rows", catalog.index_rows);
    stat_put_number(sink, "index_bytes", catalog.index_bytes);
    stat_put_number(sink, "counters", catalog.counters);
    stat_put_number(sink, "counter_bytes", catalog.counter_bytes);
}

static void put_persist(struct stat_sink *sink, struct persist_stats persist)
{
    stat_put_number(sink, "log_records", persist.log_records);
    stat_put_number(sink, "log_bytes", persist.log_bytes);
    stat_put_number(sink, "log_syncs", persist.log_syncs);
    stat_put_number(sink, "log_lag_bytes", persist.log_lag_bytes);
    stat_put_number(sink, "log_segments", persist.log_segments);
    stat_put_number(sink, "disk_bytes", persist.disk_bytes);
    stat_put_number(sink, "disk_full", persist.disk_full);
    stat_put_number(sink, "snapshots", persist.snapshots);
    stat_put_number(sink, "snapshots_failed", persist.snapshots_failed);
    stat_put_number(sink, "snapshot_bytes", persist.snapshot_bytes);
    stat_put_number(sink, "snapshot_running", persist.snapshot_running);
}

static void put_server(struct stat_lines *lines, struct desk *desk, enum server_stats group)
{
    const struct service_options *options = &desk->service->options;
    options->stats(options->server, group, &lines->sink);
}

static void group_general(struct stat_lines *lines, struct desk *desk)
{
    struct stat_sink *sink = &lines->sink;
    struct tallies tallies = read_tallies(desk->service, false);
    put_server(lines, desk, SERVER_STATS_GENERAL);
    sink->put(sink, "version", PROTOCOL_VERSION);
    sink->put(sink, "kindling_version", PACKAGE_VERSION);
    put_requests(sink, &tallies);
    put_cache(sink, items_of(desk));
    put_memory(sink, desk);
    put_catalog(sink, catalog_stats(store_catalog(desk->caller->store)));
    put_persist(sink, persist_stats(desk->service->options.persist));
}

static void group_settings(struct stat_lines *lines, struct desk *desk)
{
    put_server(lines, desk, SERVER_STATS_SETTINGS);
}

static void group_conns(struct stat_lines *lines, struct desk *desk)
{
    put_server(lines, desk, SERVER_STATS_CONNS);
}

static void group_items(struct stat_lines *lines, struct desk *desk)
{
    struct stat_sink *sink = &lines->sink;
    struct cache_stats items = items_of(desk);
    if (!items.items) return;
    lines->prefix = "items:1:";
    stat_put_number(sink, "number", items.items);
    stat_put_number(sink, "mem_requested", items.bytes);
    stat_put_number(sink, "age", items.idle_seconds);
    stat_put_number(sink, "evicted", items.evicted);
    stat_put_number(sink, "evicted_nonzero", items.evicted_expiring);
    stat_put_number(sink, "evicted_time", items.evicted_idle_seconds);
    stat_put_number(sink, "outofmemory", read_tallies(desk->service, false).of[TALLY_NO_MEMORY]);
    put_turnover(sink, &items);
}

static void group_slabs(struct stat_lines *lines, struct desk *desk)
{
    struct stat_sink *sink = &lines->sink;
    struct cache_stats items = items_of(desk);
    struct tallies tallies = read_tallies(desk->service, false);
    const struct commons *commons = desk->caller->commons;
    size_t limit = commons->memory_limit, used = commons->memory_items + commons->memory_pinned;
    uint64_t mean_size = items.items ? items.bytes / items.items : 0;
    uint64_t room = mean_size && used < limit ? (limit - used) / mean_size : 0;
    /* Listed even when empty: the Prometheus exporter takes its hit counts from here. */
    lines->prefix = "1:";
    stat_put_number(sink, "chunk_size", mean_size);
    stat_put_number(sink, "total_pages", (items.memory + (1 << 20) - 1) >> 20);
    stat_put_number(sink, "total_chunks", items.items + room);
    stat_put_number(sink, "free_chunks", room);
    stat_put_number(sink, "used_chunks", items.items);
    put_hits(sink, &tallies);
    lines->prefix = "";
    stat_put_number(sink, "active_slabs", 1);
    stat_put_number(sink, "total_malloced", items.memory);
}

static void group_sizes(struct stat_lines *lines, struct desk *desk)
{
    (void)desk;
    put_line(&lines->sink, "sizes_status", "disabled");
}

static void group_none(struct stat_lines *lines, struct desk *desk)
{
    (void)lines;
    (void)desk;
}

static enum progress reset(struct session *session, const struct request *request)
{
    struct service *service = session->desk->service;
    read_tallies(service, true);
    cache_stats_reset(store_cache(service->options.store));
    service->options.stats_reset(service->options.server);
    return answer_line(session, request, "RESET");
}

enum progress stats_run(struct session *session, const struct request *request)
{
    static const struct {
        const char *name;
        void (*put)(struct stat_lines *lines, struct desk *desk);
    } groups[] = {
        {"", group_general},           {"settings", group_settings},   {"items", group_items},
        {"slabs", group_slabs},        {"conns", group_conns},         {"sizes", group_sizes},
        {"sizes_enable", group_sizes}, {"sizes_disable", group_sizes}, {"extstore", group_none},
    };
    struct slice words = request->words;
    struct slice name = words_next(&words);
    if (slice_equal(name, SLICE("reset"))) return reset(session, request);
    if (slice_equal(name, SLICE("cachedump"))) return dump_cachedump(session, request);
    if (slice_equal(name, SLICE("detail"))) return tuning_stats_detail(session, request);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (!slice_equal(name, slice_from_string(groups[i].name))) continue;
        groups[i].put(&(struct stat_lines){{put_line}, session->output, ""}, session->desk);
        return answer_line(session, request, "END");
    }
    return answer_error(session, request, FAULT_COMMAND);
}
