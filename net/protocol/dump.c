/* Lists of the cache's keys, in the forms that memcached's tools read. Every item is in class 1. */
#include <inttypes.h>

#include "core/base/memory.h"
#include "core/cache/cache.h"
#include "net/protocol/answer.h"
#include "net/protocol/commands.h"
#include "net/protocol/words.h"
#include "net/protocol/work.h"

enum { CLASS_MAX = 63 };

struct dump {
    struct job job;
    cache_visit_fn *write_item;
    uint64_t items_left;
    struct cache_cursor cursor;
    int64_t wall_clock_lead; /* Over the store's time. */
    uint32_t now;            /* With `out`, for the current step. */
    struct buffer *out;
};

static void write_uri_encoded(struct buffer *out, struct slice key)
{
    static const char hex[] = "0123456789ABCDEF";
    for (size_t i = 0; i < key.size; i++) {
        unsigned char c = (unsigned char)key.data[i];
        bool letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
        if (letter || (c >= '0' && c <= '9') || c == '-' || c == '.' || c == '_' || c == '~')
            buffer_append_byte(out, c);
        else
            buffer_append(out, (struct slice){(char[]){'%', hex[c >> 4], hex[c & 15]}, 3});
    }
}

static void write_metadump_item(void *context, struct slice key, const struct view *view)
{
    struct dump *dump = context;
    buffer_append(dump->out, SLICE("key="));
    write_uri_encoded(dump->out, key);
    buffer_printf(dump->out,
                  " exp=%" PRId64 " la=%" PRId64 " cas=%" PRIu64 " fetch=%s cls=1 size=%zu"
                  " flags=%" PRIu32 "\n",
                  view->expires == EXPIRES_NEVER ? -1 : view->expires + dump->wall_clock_lead,
                  dump->wall_clock_lead + dump->now - view->idle_seconds, view->cas,
                  view->fetched_before ? "yes" : "no",
                  CACHE_ITEM_OVERHEAD + key.size + view->value.size, view->flags);
}

static void write_cachedump_item(void *context, struct slice key, const struct view *view)
{
    struct dump *dump = context;
    /* This form has no escapes, so a key that came in base64 could forge a line. */
    for (size_t i = 0; i < key.size; i++)
        if (strchr(" \r\n", key.data[i])) return;
    if (!dump->items_left) return;
    dump->items_left--;
    buffer_printf(dump->out, "ITEM %.*s [%zu b; %" PRId64 " s]\r\n", SLICE_PRINTF(key),
                  view->value.size,
                  view->expires == EXPIRES_NEVER ? 0 : view->expires + dump->wall_clock_lead);
}

static enum status dump_step(struct job *job, struct caller *caller, struct buffer *out)
{
    struct dump *dump = (struct dump *)job;
    dump->now = caller->now;
    dump->out = out;
    bool more =
        cache_list(store_cache(caller->store), caller, &dump->cursor, dump->write_item, dump);
    return more && dump->items_left ? STATUS_AGAIN : STATUS_OK;
}

static void dump_free(struct job *job, struct caller *caller)
{
    (void)caller;
    memory_free(job);
}

static enum progress run_dump(struct session *session, const struct request *request,
                              cache_visit_fn *write_item, uint64_t items_max)
{
    if (!session->job) {
        struct dump *dump = memory_alloc(sizeof *dump);
        if (!dump) return answer_trouble(session, request, STATUS_NO_MEMORY);
        *dump = (struct dump){
            .job = {dump_step, dump_free},
            .write_item = write_item,
            .items_left = items_max,
            .wall_clock_lead = -session->desk->caller->clock_lead,
        };
        session->job = &dump->job;
    }
    enum status status = work_step(session);
    if (!session->product.failed) buffer_append(session->output, buffer_slice(&session->product));
    buffer_clear(&session->product);
    return status == STATUS_OK ? answer_line(session, request, "END")
                               : answer_trouble(session, request, status);
}

/* Reads "all", "hash" or a list such as "1,2,3". False if it is none of these. */
static bool read_classes(struct slice list, bool *has_items)
{
    *has_items = slice_equal(list, SLICE("all")) || slice_equal(list, SLICE("hash"));
    if (*has_items) return true;
    for (;;) {
        const char *comma = memchr(list.data, ',', list.size);
        struct slice word = slice_head(list, comma ? (size_t)(comma - list.data) : list.size);
        uint64_t class;
        if (!decimal_parse(word, &class) || class < 1 || class > CLASS_MAX) return false;
        *has_items |= class == 1;
        if (!comma) return true;
        list = slice_skip(list, word.size + 1);
    }
}

/* lru_crawler metadump <classes> */
enum progress dump_lru_crawler(struct session *session, const struct request *request)
{
    struct slice words = request->words;
    struct slice action = words_next(&words);
    struct slice classes = words_next(&words);
    if (!slice_equal(action, SLICE("metadump"))) return tuning_run(session, request);
    if (!classes.size || words.size || request->noreply)
        return answer_error(session, request, FAULT_COMMAND);
    if (!session->desk->service->options.dump_allowed)
        return answer_error(session, request, "ERROR metadump not allowed");
    bool has_items;
    if (!read_classes(classes, &has_items))
        return answer_error(session, request, "BADCLASS invalid class id");
    return has_items ? run_dump(session, request, write_metadump_item, UINT64_MAX)
                     : answer_line(session, request, "END");
}

/* stats cachedump <class> <limit>, where a limit of 0 is none */
enum progress dump_cachedump(struct session *session, const struct request *request)
{
    if (!session->desk->service->options.dump_allowed)
        return answer_error(session, request, "CLIENT_ERROR stats cachedump not allowed");
    struct slice words = request->words;
    words_next(&words);
    uint64_t class, limit;
    if (!decimal_parse(words_next(&words), &class) || !decimal_parse(words_next(&words), &limit))
        return answer_error(session, request, FAULT_FORMAT);
    if (class > CLASS_MAX) return answer_error(session, request, "CLIENT_ERROR Illegal slab id");
    return class == 1 ? run_dump(session, request, write_cachedump_item, limit ? limit : UINT64_MAX)
                      : answer_line(session, request, "END");
}
