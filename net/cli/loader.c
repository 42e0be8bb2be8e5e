#include "net/cli/loader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/address.h"
#include "core/base/decimal.h"
#include "core/base/memory.h"
#include "core/base/skiplist.h"
#include "net/cli/interrupt.h"
#include "net/cli/path.h"
#include "net/cli/reply.h"
#include "net/cli/report.h"

enum {
    WINDOW_MAX = 16384, /* Rows in flight: enough to keep the server busy through a slow sync. */
    WINDOW_SHARE = 4,   /* It opens by one for this many stored, so a bad file is stopped early. */
    SEND_SIZE = 32 * 1024,
    ID_BLOCK_MIN = 64,
    REFUSALS_SHOWN = 5,
};

struct sent_row {
    uint64_t line;
    struct buffer key;
};

/* Rows are numbered from 1, since many may share a line. */
struct row_range {
    uint64_t first, last;
    uint64_t first_line, last_line;
};

struct loader {
    struct client *client;
    const struct options *options;
    const struct input *input;
    struct buffer prefix; /* @@namespace */
    struct path first_id;
    struct slice kind_path; /* /Kind */
    uint64_t rows_expected, ids_left, last_id;
    bool ids_scattered;
    uint64_t scattered_ids[WINDOW_MAX];

    uint64_t sent_count, entity_count, counter_count, statement_count;
    struct row_range answered;
    struct sent_row window[WINDOW_MAX];

    struct skiplist *replaced; /* With --replace, the paths sent: the server lets a repeat pass. */

    bool stopped;
    uint64_t refused_count;
    size_t refused_range_count;
    struct row_range refused[WINDOW_MAX];
    struct duplicate duplicate;
};

static bool spell_prefixes(struct loader *loader, const struct options *options)
{
    buffer_printf(&loader->prefix, "@@%s", options->namespace);
    if (loader->prefix.failed) return report_no_memory();
    if (!options->kind) return true;
    if (!path_build(&loader->first_id, options->kind, SLICE("1"), true, &loader->kind_path))
        return false;
    loader->kind_path.size -= strlen(":1");
    return true;
}

struct loader *loader_new(struct client *client, const struct options *options,
                          const struct input *input)
{
    struct loader *loader = memory_alloc_zeroed(sizeof *loader);
    if (!loader) {
        report_no_memory();
        return NULL;
    }
    loader->client = client;
    loader->options = options;
    loader->input = input;
    if (options->replace) loader->replaced = skiplist_new();
    bool ok = !options->replace || loader->replaced || report_no_memory();
    if (ok && spell_prefixes(loader, options)) return loader;
    loader_free(loader);
    return NULL;
}

void loader_free(struct loader *loader)
{
    if (!loader) return;
    for (size_t i = 0; i < WINDOW_MAX; i++) buffer_free(&loader->window[i].key);
    buffer_free(&loader->prefix);
    path_free(&loader->first_id);
    skiplist_free(loader->replaced);
    memory_free(loader);
}

void loader_expect(struct loader *loader, uint64_t row_count)
{
    loader->rows_expected = row_count;
}

static void extend(struct row_range *range, uint64_t row, uint64_t line)
{
    if (!range->first) *range = (struct row_range){.first = row, .first_line = line};
    range->last = row;
    range->last_line = line;
}

static bool report_refusal(const struct loader *loader, uint64_t line, struct slice reply)
{
    struct slice complaint = reply_complaint(reply);
    return input_fault(loader->input, line, "%.*s", SLICE_PRINTF(complaint));
}

static void note_refusal(struct loader *loader, uint64_t line, struct slice path,
                         struct slice reply)
{
    uint64_t row = loader->answered.last;
    size_t *count = &loader->refused_range_count;
    if (!*count || loader->refused[*count - 1].last != row - 1) ++*count;
    extend(&loader->refused[*count - 1], row, line);
    loader->stopped = true;

    bool taken = slice_equal(reply, SLICE("NOT_STORED"));
    bool shown = ++loader->refused_count <= REFUSALS_SHOWN;
    if (taken && !loader->duplicate.line)
        loader->duplicate = (struct duplicate){line, row - 1, path, false};
    else if (taken && shown)
        input_fault(loader->input, line, "the key %.*s is taken", SLICE_PRINTF(path));
    else if (shown)
        report_refusal(loader, line, reply);
}

static bool read_reply(struct loader *loader, struct client_reply *reply)
{
    if (client_read(loader->client, reply)) return true;
    loader->stopped = true;
    return false;
}

/* Reads replies until no more than `in_flight` rows lack one. */
static bool settle(struct loader *loader, uint64_t in_flight)
{
    struct client_reply reply;
    while (loader->sent_count - loader->answered.last > in_flight && read_reply(loader, &reply)) {
        const struct sent_row *sent = &loader->window[loader->answered.last % WINDOW_MAX];
        struct slice path = slice_skip(buffer_slice(&sent->key), loader->prefix.size);
        extend(&loader->answered, loader->answered.last + 1, sent->line);
        if (!slice_equal(reply.line, SLICE("STORED")))
            note_refusal(loader, sent->line, path, reply.line);
        else if (slice_starts_with(path, SLICE("/#")))
            loader->counter_count++;
        else
            loader->entity_count++;
    }
    return !loader->stopped;
}

bool loader_drain(struct loader *loader)
{
    return settle(loader, 0);
}

bool loader_run(struct loader *loader, uint64_t line, struct slice statement)
{
    if (!loader_drain(loader)) return false;
    struct client_reply reply;
    /* Sent as a value, since a stored query keeps its line breaks and `gql` is one line. */
    char key[NAMESPACE_NAME_SIZE_MAX + sizeof "@@/?"];
    (void)snprintf(key, sizeof key, "%.*s/?", SLICE_PRINTF(loader->prefix));
    client_queue_store(loader->client, "set", slice_from_string(key), 0, 0, statement);
    if (!read_reply(loader, &reply)) return false;
    if (!slice_equal(reply.line, SLICE("STORED"))) return report_refusal(loader, line, reply.line);
    loader->statement_count++;
    return true;
}

/* A space or line break would end the request early, and /? or /! would run the value. */
static bool check_path(const struct loader *loader, uint64_t line, struct slice path)
{
    if (loader->prefix.size + path.size > ADDRESS_SIZE_MAX)
        return input_fault(loader->input, line, "the key is longer than %d bytes",
                           ADDRESS_SIZE_MAX);
    bool valid = path.size > 1 && path.data[0] == '/' && path.data[1] != '?' && path.data[1] != '!';
    for (size_t i = 0; i < path.size; i++) valid &= (unsigned char)path.data[i] > ' ';
    return valid || input_fault(loader->input, line, "\"%.*s\" is not a key such as /Person:13",
                                SLICE_PRINTF(report_excerpt(path)));
}

static void queue_reservation(struct loader *loader, struct slice kind_path, uint64_t count)
{
    buffer_printf(client_requests(loader->client), "incr %.*s%.*s %" PRIu64 "\r\n",
                  SLICE_PRINTF(loader->prefix), SLICE_PRINTF(kind_path), count);
}

static bool parse_id(const struct loader *loader, uint64_t line, struct slice reply, uint64_t *id)
{
    return decimal_parse(reply, id) || report_refusal(loader, line, reply);
}

bool loader_reserve(struct loader *loader, uint64_t line, struct slice kind_path, uint64_t count,
                    uint64_t *last)
{
    if (!check_path(loader, line, kind_path) || !loader_drain(loader)) return false;
    struct client_reply reply;
    queue_reservation(loader, kind_path, count);
    return read_reply(loader, &reply) && parse_id(loader, line, reply.line, last);
}

/* A kind with IDS SCATTERED refuses a block, so its ids are asked for singly, but all at once. */
static bool reserve_scattered_ids(struct loader *loader, uint64_t line, uint64_t count)
{
    if (count > WINDOW_MAX) count = WINDOW_MAX;
    for (uint64_t i = 0; i < count; i++) queue_reservation(loader, loader->kind_path, 1);
    for (struct client_reply reply; loader->ids_left < count; loader->ids_left++)
        if (!read_reply(loader, &reply) ||
            !parse_id(loader, line, reply.line, &loader->scattered_ids[loader->ids_left]))
            return false;
    return true;
}

/* Each reservation stalls the pipeline, so they double in size. */
static bool reserve_more_ids(struct loader *loader, uint64_t line)
{
    uint64_t sent = loader->sent_count, expected = loader->rows_expected;
    uint64_t count = expected > sent ? expected - sent : sent + ID_BLOCK_MIN;
    if (!check_path(loader, line, loader->kind_path) || !loader_drain(loader)) return false;
    struct client_reply reply;
    queue_reservation(loader, loader->kind_path, count);
    if (!read_reply(loader, &reply)) return false;

    loader->ids_scattered = slice_starts_with(reply.line, SLICE("CLIENT_ERROR unsupported"));
    if (loader->ids_scattered) return reserve_scattered_ids(loader, line, count);
    loader->ids_left = count;
    return parse_id(loader, line, reply.line, &loader->last_id);
}

static bool append_new_id(struct loader *loader, uint64_t line, struct buffer *key)
{
    if (!loader->ids_left && !reserve_more_ids(loader, line)) return false;
    uint64_t left = --loader->ids_left;
    uint64_t id = loader->ids_scattered ? loader->scattered_ids[left] : loader->last_id - left;
    char *to = buffer_reserve(key, loader->kind_path.size + 1 + DECIMAL_SIZE_MAX);
    if (!to) return report_no_memory();
    to = slice_copy(slice_copy(to, loader->kind_path), SLICE(":"));
    buffer_end_at(key, decimal_write(to, id));
    return true;
}

static bool make_room(struct loader *loader)
{
    uint64_t window = 1 + loader->answered.last / WINDOW_SHARE;
    if (window > WINDOW_MAX) window = WINDOW_MAX;
    if (loader->sent_count - loader->answered.last < window) return !loader->stopped;
    /* Sent first, so that the server has work while replies are read. */
    (void)client_flush(loader->client);
    return settle(loader, window * 3 / 4);
}

static bool check_first_use(struct loader *loader, const struct sent_row *row)
{
    struct slice path = slice_skip(buffer_slice(&row->key), loader->prefix.size);
    int err = skiplist_insert(loader->replaced, path);
    if (err != -EEXIST) return !err || report_no_memory();
    if (loader_drain(loader))
        loader->duplicate = (struct duplicate){row->line, loader->sent_count, path, true};
    return false;
}

bool loader_store(struct loader *loader, const struct row *row)
{
    if (interrupt_pending()) return report_failure("interrupted");
    if (!make_room(loader) || client_error(loader->client)) return false;

    struct sent_row *sent = &loader->window[loader->sent_count % WINDOW_MAX];
    sent->line = row->line;
    buffer_clear(&sent->key);
    buffer_append(&sent->key, buffer_slice(&loader->prefix));
    buffer_append(&sent->key, row->path);
    if (sent->key.failed) return report_no_memory();
    if (!(row->path.size ? check_path(loader, row->line, row->path)
                         : append_new_id(loader, row->line, &sent->key)))
        return false;

    bool replaces = loader->options->replace && row->path.size;
    if (replaces && !check_first_use(loader, sent)) return false;
    client_queue_store(loader->client, replaces ? "set" : "add", buffer_slice(&sent->key),
                       row->flags, row->expires, row->value);
    loader->sent_count++;
    return client_requests(loader->client)->size < SEND_SIZE || client_flush(loader->client);
}

const struct duplicate *loader_duplicate(const struct loader *loader)
{
    return loader->duplicate.line ? &loader->duplicate : NULL;
}

static void append_span(struct buffer *out, const char *unit, uint64_t first, uint64_t last)
{
    if (first == last)
        buffer_printf(out, "%s %" PRIu64, unit, first);
    else
        buffer_printf(out, "%ss %" PRIu64 " to %" PRIu64, unit, first, last);
}

static void append_range(struct buffer *out, const struct row_range *range)
{
    append_span(out, "row", range->first, range->last);
    append_span(out, " (line", range->first_line, range->last_line);
    buffer_append_byte(out, ')');
}

static void append_count(struct buffer *out, uint64_t count, const char *one, const char *many)
{
    buffer_printf(out, "%" PRIu64 " %s", count, plural(count, one, many));
}

static void append_totals(struct buffer *out, const struct loader *loader)
{
    buffer_append(out, SLICE("Stored "));
    append_count(out, loader->entity_count, "entity", "entities");
    if (!loader->counter_count) return;
    buffer_append(out, SLICE(" and "));
    append_count(out, loader->counter_count, "counter", "counters");
}

static void append_stored_rows(struct buffer *out, const struct loader *loader)
{
    if (loader->answered.last == loader->refused_count) return;
    buffer_append(out, SLICE(": "));
    append_range(out, &loader->answered);
    for (size_t i = 0; i < loader->refused_range_count; i++) {
        buffer_append(out, i ? SLICE(", ") : SLICE(", except "));
        append_range(out, &loader->refused[i]);
    }
}

static void append_unsettled_rows(struct buffer *out, const struct loader *loader)
{
    uint64_t answered = loader->answered.last, sent = loader->sent_count;
    if (sent > answered) {
        struct row_range unknown = {answered + 1, sent, loader->window[answered % WINDOW_MAX].line,
                                    loader->window[(sent - 1) % WINDOW_MAX].line};
        buffer_append(out, SLICE(" No answer came for "));
        append_range(out, &unknown);
        buffer_append(out, SLICE(", which may or may not be stored."));
    }
    if (sent > loader->refused_count) buffer_append(out, SLICE(" No later row was sent."));
}

void loader_summarize(const struct loader *loader, bool whole)
{
    struct buffer text = {0};
    append_totals(&text, loader);
    if (!whole) append_stored_rows(&text, loader);
    buffer_append_byte(&text, '.');
    if (!whole) append_unsettled_rows(&text, loader);
    if (loader->statement_count) {
        buffer_append(&text, SLICE(" Ran "));
        append_count(&text, loader->statement_count, "statement.", "statements.");
    }
    report_end_progress();
    if (text.failed)
        report_no_memory();
    else
        (void)fprintf(whole ? stdout : stderr, "%.*s\n", SLICE_PRINTF(text));
    buffer_free(&text);
}
