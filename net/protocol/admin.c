/* The commands addressed to the server as a whole. */
#include <limits.h>

#include "core/cache/cache.h"
#include "core/counter/counters.h"
#include "net/protocol/answer.h"
#include "net/protocol/commands.h"
#include "net/protocol/words.h"
#include "net/protocol/work.h"

enum { MEMORY_LIMIT_MIB_MIN = 8, MEMORY_LIMIT_MIB_MAX = 1000000000 };

static const struct service_options *options_of(const struct session *session)
{
    return &session->desk->service->options;
}

/* <command> [<argument>] [noreply], leaving the argument in `words`. */
void admin_parse_noreply(struct parser *parser, struct request *request)
{
    (void)parser;
    request->noreply = words_take_noreply(&request->words);
    struct slice argument = words_next(&request->words);
    if (!request->noreply) words_next(&request->words);
    if (request->words.size) request->fault = FAULT_COMMAND;
    request->words = argument;
}

enum progress admin_flush_all(struct session *session, const struct request *request)
{
    struct desk *desk = session->desk;
    if (!options_of(session)->flush_allowed)
        return answer_error(session, request, "CLIENT_ERROR flush_all not allowed");
    uint32_t when = EXPIRES_NEVER;
    if (request->words.size && !parser_read_exptime(desk, request->words, &when))
        return answer_error(session, request, FAULT_EXPTIME);
    if (when < desk->caller->now) when = desk->caller->now;

    counter_shard_publish(desk->caller); /* The log must keep this client's order. */
    enum status status = cache_flush(store_cache(desk->caller->store), desk->caller, when);
    if (status == STATUS_OK) desk_count(desk, TALLY_FLUSH);
    return answer_status(session, request, status);
}

enum progress admin_version(struct session *session, const struct request *request)
{
    return answer_line(session, request, "VERSION " PROTOCOL_VERSION);
}

enum progress admin_verbosity(struct session *session, const struct request *request)
{
    uint64_t level;
    if (!decimal_parse(request->words, &level))
        return answer_error(session, request, request->words.size ? FAULT_FORMAT : FAULT_COMMAND);
    const struct service_options *options = options_of(session);
    options->set_verbosity(options->server, level < UINT_MAX ? (unsigned)level : UINT_MAX);
    return answer_line(session, request, "OK");
}

enum progress admin_cache_memlimit(struct session *session, const struct request *request)
{
    struct commons *commons = session->desk->caller->commons;
    uint64_t mib;
    if (!decimal_parse(request->words, &mib)) return answer_error(session, request, FAULT_COMMAND);
    if (mib < MEMORY_LIMIT_MIB_MIN)
        return answer_error(session, request,
                            "MEMLIMIT_TOO_SMALL cannot set maxbytes to less than 8m");
    if (mib > MEMORY_LIMIT_MIB_MAX)
        return answer_error(session, request,
                            "MEMLIMIT_ADJUST_FAILED input value is megabytes not bytes");
    if (mib << 20 < commons->memory_pinned)
        return answer_error(session, request,
                            "MEMLIMIT_ADJUST_FAILED entities and counters take more than that");
    commons->memory_limit = mib << 20;
    return answer_line(session, request, "OK");
}

typedef enum status persist_start_fn(struct persist *, struct caller *, struct job **);

static enum status start_once(struct session *session, persist_start_fn *start)
{
    if (session->job) return STATUS_OK;
    counter_shard_publish(session->desk->caller);
    return start(options_of(session)->persist, session->desk->caller, &session->job);
}

enum progress admin_snapshot(struct session *session, const struct request *request)
{
    if (request->words.size) return answer_error(session, request, FAULT_COMMAND);
    enum status status = start_once(session, persist_snapshot_start);
    return answer_status(session, request, status == STATUS_OK ? work_step(session) : status);
}

enum progress admin_backup(struct session *session, const struct request *request)
{
    if (request->words.size) return answer_error(session, request, FAULT_COMMAND);
    if (!options_of(session)->dump_allowed)
        return answer_error(session, request,
                            "CLIENT_ERROR unsupported: a backup lists every key, which -X forbids");
    return work_stream(session, request, start_once(session, persist_backup_start));
}

enum progress admin_shutdown(struct session *session, const struct request *request)
{
    const struct service_options *options = options_of(session);
    if (!options->shutdown_allowed)
        return answer_error(session, request, "ERROR: shutdown not enabled");
    struct slice words = request->words;
    if (words.size && !slice_equal(words_next(&words), SLICE("graceful")))
        return answer_error(session, request, "CLIENT_ERROR invalid shutdown mode");
    options->shut_down(options->server);
    return PROGRESS_CLOSE;
}

enum progress admin_quit(struct session *session, const struct request *request)
{
    (void)session;
    (void)request;
    return PROGRESS_CLOSE;
}
