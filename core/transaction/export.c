/* The moment of an export is when it first holds the namespace's lock, with the counters frozen.
 * It copies them in slices before it produces anything, so their writers wait for memory, never
 * for the reader. Entities' writers do not wait at all: see core/transaction/moment.h. */
#include "core/transaction/export.h"

#include "core/base/memory.h"
#include "core/counter/counters.h"
#include "core/transaction/export_lines.h"
#include "core/transaction/moment.h"

enum { SLICE_SIZE = 128 * 1024, SLICE_COUNTERS = 1024 };

struct exporter {
    struct job job; /* First, so that its calls can find the rest. */
    enum status (*stage)(struct exporter *exporter, struct caller *caller, struct buffer *out);
    struct namespace *namespace;
    struct moment *moment;
    bool frozen;

    struct buffer head, counters, tail; /* Whole lines, waiting for their turn. */
    struct buffer next_counter;         /* The name that the copy has reached. */
    size_t sent;                        /* Bytes of `counters`. */
    size_t lines;

    /* Of the current slice. */
    size_t copied;
    struct buffer *out;
    size_t slice_end;
};

static void thaw(struct exporter *exporter)
{
    if (exporter->frozen) counters_thaw(namespace_counters(exporter->namespace));
    exporter->frozen = false;
}

static void send_lines(struct exporter *exporter, struct buffer *out, struct slice lines)
{
    for (size_t i = 0; i < lines.size; i++) exporter->lines += lines.data[i] == '\n';
    buffer_append(out, lines);
}

static enum status send_rest(struct exporter *exporter, struct caller *caller, struct buffer *out)
{
    (void)caller;
    struct slice rest = slice_skip(buffer_slice(&exporter->counters), exporter->sent);
    if (rest.size > SLICE_SIZE) {
        const char *end = memchr(rest.data + SLICE_SIZE, '\n', rest.size - SLICE_SIZE);
        rest = slice_head(rest, (size_t)(end + 1 - rest.data));
    }
    send_lines(exporter, out, rest);
    exporter->sent += rest.size;
    if (exporter->sent < exporter->counters.size) return STATUS_AGAIN;
    send_lines(exporter, out, buffer_slice(&exporter->tail));
    buffer_printf(out, "{\"end\":%zu}\n", exporter->lines);
    return STATUS_OK;
}

static bool send_entity(void *context, const struct entity *entity)
{
    struct exporter *exporter = context;
    export_write_entity(exporter->out, entity);
    exporter->lines++;
    return exporter->out->size < exporter->slice_end;
}

static enum status send_entities(struct exporter *exporter, struct caller *caller,
                                 struct buffer *out)
{
    enum status status = namespace_lock(exporter->namespace, caller);
    if (status != STATUS_OK) return status;
    exporter->out = out;
    exporter->slice_end = out->size + SLICE_SIZE;
    status = moment_read(exporter->moment, caller, send_entity, exporter);
    namespace_unlock(exporter->namespace);
    if (status != STATUS_OK) return status;
    moment_free(exporter->moment);
    exporter->moment = NULL;
    exporter->stage = send_rest;
    return STATUS_AGAIN;
}

static bool copy_counter(void *context, struct slice name, struct counter_state state)
{
    struct exporter *exporter = context;
    if (exporter->copied++ == SLICE_COUNTERS) {
        buffer_clear(&exporter->next_counter);
        buffer_append(&exporter->next_counter, name);
        return false;
    }
    export_write_counter(&exporter->counters, name, state);
    return true;
}

static enum status copy_counters(struct exporter *exporter, struct caller *caller,
                                 struct buffer *out)
{
    size_t before = exporter->counters.size;
    exporter->copied = 0;
    counters_list(namespace_counters(exporter->namespace), caller,
                  buffer_slice(&exporter->next_counter), copy_counter, exporter);
    commons_pin(caller->commons, (ptrdiff_t)(exporter->counters.size - before));
    if (exporter->counters.failed || exporter->next_counter.failed) return STATUS_NO_MEMORY;
    if (exporter->copied > SLICE_COUNTERS) return STATUS_AGAIN;

    thaw(exporter);
    send_lines(exporter, out, SLICE("{\"kindling\":1}\n"));
    send_lines(exporter, out, buffer_slice(&exporter->head));
    exporter->stage = send_entities;
    return STATUS_AGAIN;
}

static enum status take_moment(struct exporter *exporter, struct caller *caller, struct buffer *out)
{
    (void)out;
    struct counters *counters = namespace_counters(exporter->namespace);
    if (!exporter->frozen) counters_freeze(counters);
    exporter->frozen = true;
    if (!counters_still(counters, caller)) return STATUS_BUSY;

    enum status status = namespace_lock(exporter->namespace, caller);
    if (status != STATUS_OK) return status;
    exporter->moment = moment_new(exporter->namespace, caller);
    export_write_schema(&exporter->head, &exporter->tail, exporter->namespace);
    namespace_unlock(exporter->namespace);
    exporter->stage = copy_counters;
    return exporter->moment && !exporter->head.failed && !exporter->tail.failed ? STATUS_AGAIN
                                                                                : STATUS_NO_MEMORY;
}

static enum status step(struct job *job, struct caller *caller, struct buffer *out)
{
    struct exporter *exporter = (struct exporter *)job;
    enum status status = exporter->stage(exporter, caller, out);
    return out->failed ? STATUS_NO_MEMORY : status;
}

static void export_free(struct job *job, struct caller *caller)
{
    struct exporter *exporter = (struct exporter *)job;
    thaw(exporter);
    moment_free(exporter->moment);
    namespace_release(exporter->namespace);
    commons_pin(caller->commons, -(ptrdiff_t)exporter->counters.size);
    buffer_free(&exporter->head);
    buffer_free(&exporter->counters);
    buffer_free(&exporter->tail);
    buffer_free(&exporter->next_counter);
    memory_free(exporter);
}

enum status export_start(struct caller *caller, struct slice namespace, struct job **job)
{
    struct namespace *found;
    enum status status = catalog_find(caller, namespace, &found);
    if (status != STATUS_OK) return status;
    struct exporter *exporter = memory_alloc(sizeof *exporter);
    if (!exporter) return STATUS_NO_MEMORY;
    namespace_retain(found);
    *exporter =
        (struct exporter){.job = {step, export_free}, .stage = take_moment, .namespace = found};
    *job = &exporter->job;
    return STATUS_OK;
}
