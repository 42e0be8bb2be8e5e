/* SHOW COUNTERS. A short listing is one call. A longer one takes a moment of the counters and
 * starts again, so that it too sees one. */
#include "core/counter/listing.h"
#include "core/query/document.h"
#include "core/query/listing.h"
#include "core/transaction/transaction.h"

enum { VISITS_MAX = 2000 }; /* In one call, during which the counters' users spin. */
enum { GROUP = '#' };

struct counter_listing {
    struct task task;
    struct listing *listing;
    struct paging paging;
    struct slice pattern;
    struct slice prefix; /* What the pattern's matches start with. */
    struct buffer *from, *resume, *skipped;
    size_t visits;
    bool paused;
    struct counter_moment *moment; /* Or NULL. With it, the namespace is retained. */
};

static size_t character_size(struct slice text)
{
    size_t size = 1;
    while (size < text.size && (text.data[size] & 0xc0) == 0x80) size++;
    return size;
}

/* SQL's LIKE: % is any run, _ is any character, and \ makes the next one plain. Going back only to
 * the latest % is enough, so the time is at most the product of the sizes. */
static bool is_like(struct slice name, struct slice pattern)
{
    struct slice retry_name = {0}, retry_pattern = {0};
    while (name.size || pattern.size) {
        char wanted = pattern.size ? *pattern.data : '\0';
        size_t escape = wanted == '\\' && pattern.size > 1;
        if (wanted == '%') {
            retry_pattern = pattern = slice_skip(pattern, 1);
            retry_name = name;
        } else if (name.size && pattern.size &&
                   (wanted == '_' || pattern.data[escape] == *name.data)) {
            name = slice_skip(name, wanted == '_' ? character_size(name) : 1);
            pattern = slice_skip(pattern, 1 + escape);
        } else if (retry_name.size) {
            name = retry_name = slice_skip(retry_name, 1);
            pattern = retry_pattern;
        } else {
            return false;
        }
    }
    return true;
}

static struct slice prefix_of(struct slice pattern)
{
    size_t size = 0;
    while (size < pattern.size && !strchr("%_\\", pattern.data[size])) size++;
    return slice_head(pattern, size);
}

/* Rows that the offset skips are not kept: they only move the listing's start. */
static bool add_counter(void *context, struct slice name, struct counter_state state)
{
    struct counter_listing *counters = context;
    struct listing *listing = counters->listing;
    if (!slice_starts_with(name, counters->prefix)) return false;
    counters->paused = ++counters->visits > VISITS_MAX;
    if (counters->paused) {
        buffer_append(counters->resume, name);
        return false;
    }
    if (!state.present || !is_like(name, counters->pattern)) return true;
    if (listing->paging.offset) {
        listing->paging.offset--;
        counters->skipped->size = 0;
        buffer_append_byte(counters->skipped, GROUP);
        buffer_append(counters->skipped, name);
        listing->paging.start = buffer_slice(counters->skipped);
        return true;
    }
    listing_put_text(listing, "name", name);
    listing_put_number(listing, "total", state.total);
    listing_add(listing, GROUP, name);
    return listing->count <= listing->paging.limit &&
           (listing->count == 1 || listing->row_bytes <= PAGE_SIZE_MAX);
}

static void begin(struct counter_listing *counters)
{
    struct listing *listing = counters->listing;
    listing->paging = counters->paging;
    listing->count = listing->row_bytes = listing->entries->size = 0;

    struct slice start = counters->paging.start;
    start = slice_skip(start, start.size > 0);
    bool resumes = start.size && slice_compare(start, counters->prefix) >= 0;
    counters->resume->size = 0;
    buffer_append(counters->resume, resumes ? start : counters->prefix);
    if (resumes) buffer_append_byte(counters->resume, 0);
}

static enum status counter_listing_step(struct task *task, struct scope *scope, struct buffer *out)
{
    struct counter_listing *counters = (struct counter_listing *)task;
    struct arena *arena = &scope->arena;
    struct counters *all = namespace_counters(scope->namespace);

    struct slice from = arena_hold(arena, counters->from, arena_read(arena, counters->resume));
    counters->resume->size = counters->visits = 0;
    counters->paused = false;
    if (counters->moment)
        arena_require(arena, counter_moment_list(counters->moment, scope->caller, from, add_counter,
                                                 counters));
    else
        counters_list(all, scope->caller, from, add_counter, counters);
    arena_read(arena, counters->skipped);
    if (!counters->paused) {
        listing_write(counters->listing, out);
        return STATUS_OK;
    }
    if (!counters->moment) {
        counters->moment = counter_moment_new(all, scope->caller);
        if (!counters->moment) return STATUS_NO_MEMORY;
        namespace_retain(scope->namespace);
        begin(counters);
    }
    return STATUS_AGAIN;
}

struct task *show_counters_open(struct scope *scope, const struct syntax *syntax)
{
    struct arena *arena = &scope->arena;
    struct counter_listing *counters = ARENA_NEW(arena, struct counter_listing, 1);
    counters->task.step = counter_listing_step;
    counters->pattern = SLICE("%");
    if (syntax->like) {
        struct operand like = operand_bind(arena, scope->bindings, syntax->like);
        if (like.value.type != VALUE_STRING)
            arena_refuse(arena, ERROR_BAD_GQL, "LIKE takes a string, such as 'views:%%'");
        if (like.text.size > ADDRESS_SIZE_MAX)
            arena_refuse(arena, ERROR_TOO_LARGE, "a pattern has up to %d bytes, as a key has",
                         ADDRESS_SIZE_MAX);
        counters->pattern = like.text;
    }
    counters->prefix = prefix_of(counters->pattern);
    counters->listing = listing_new(scope, syntax, counters->pattern);
    counters->paging = counters->listing->paging;
    counters->from = arena_buffer(arena);
    counters->resume = arena_buffer(arena);
    counters->skipped = arena_buffer(arena);
    begin(counters);
    if (scope->transaction) transaction_read_counters(scope->transaction, scope->caller);
    return &counters->task;
}

void show_counters_close(struct task *task, struct scope *scope)
{
    struct counter_moment *moment = ((struct counter_listing *)task)->moment;
    if (!moment) return;
    counter_moment_free(moment);
    namespace_release(scope->namespace);
}
