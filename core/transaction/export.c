/* The moment of an export is when it first holds the namespace's lock. No writer waits for it: see
 * core/transaction/moment.h and core/counter/listing.h. */
#include "core/transaction/export.h"

#include "core/base/memory.h"
#include "core/counter/listing.h"
#include "core/transaction/export_lines.h"
#include "core/transaction/moment.h"

enum { SLICE_SIZE = 128 * 1024, SLICE_COUNTERS = 1024 };

struct exporter {
    struct job job; /* First, so that its calls can find the rest. */
    enum status (*stage)(struct exporter *exporter, struct caller *caller);
    struct namespace *namespace;
    struct moment *moment;
    struct counter_moment *counters;

    struct buffer tail;         /* Whole lines, waiting for the end. */
    struct buffer next_counter; /* The name that it has reached. */
    size_t lines;

    /* Of the current slice. */
    size_t visits;
    bool paused;
    struct buffer *out;
    size_t slice_end;
};

static void send_lines(struct exporter *exporter, struct slice lines)
{
    for (size_t i = 0; i < lines.size; i++) exporter->lines += lines.data[i] == '\n';
    buffer_append(exporter->out, lines);
}

static bool send_counter(void *context, struct slice name, struct counter_state state)
{
    struct exporter *exporter = context;
    exporter->paused =
        exporter->visits++ == SLICE_COUNTERS || exporter->out->size >= exporter->slice_end;
    if (exporter->paused) {
        buffer_clear(&exporter->next_counter);
        buffer_append(&exporter->next_counter, name);
    } else if (state.present) {
        export_write_counter(exporter->out, name, state);
        exporter->lines++;
    }
    return !exporter->paused;
}

static enum status send_counters(struct exporter *exporter, struct caller *caller)
{
    exporter->visits = 0;
    exporter->paused = false;
    enum status status = counter_moment_list(
        exporter->counters, caller, buffer_slice(&exporter->next_counter), send_counter, exporter);
    if (status != STATUS_OK || exporter->next_counter.failed) return STATUS_NO_MEMORY;
    if (exporter->paused) return STATUS_AGAIN;
    send_lines(exporter, buffer_slice(&exporter->tail));
    buffer_printf(exporter->out, "{\"end\":%zu}\n", exporter->lines);
    return STATUS_OK;
}

static bool send_entity(void *context, const struct entity *entity)
{
    struct exporter *exporter = context;
    export_write_entity(exporter->out, entity);
    exporter->lines++;
    return exporter->out->size < exporter->slice_end;
}

static enum status send_entities(struct exporter *exporter, struct caller *caller)
{
    enum status status = namespace_lock(exporter->namespace, caller);
    if (status != STATUS_OK) return status;
    status = moment_read(exporter->moment, caller, send_entity, exporter);
    namespace_unlock(exporter->namespace, caller);
    if (status != STATUS_OK) return status;
    moment_free(exporter->moment);
    exporter->moment = NULL;
    exporter->stage = send_counters;
    return STATUS_AGAIN;
}

static enum status take_moment(struct exporter *exporter, struct caller *caller)
{
    enum status status = namespace_lock(exporter->namespace, caller);
    if (status != STATUS_OK) return status;
    struct buffer head = {0};
    buffer_append(&head, SLICE("{\"kindling\":1}\n"));
    exporter->moment = moment_new(exporter->namespace, caller);
    exporter->counters = counter_moment_new(namespace_counters(exporter->namespace), caller);
    export_write_schema(&head, &exporter->tail, exporter->namespace);
    namespace_unlock(exporter->namespace, caller);

    bool taken = exporter->moment && exporter->counters && !head.failed && !exporter->tail.failed;
    if (taken) send_lines(exporter, buffer_slice(&head));
    buffer_free(&head);
    exporter->stage = send_entities;
    return taken ? STATUS_AGAIN : STATUS_NO_MEMORY;
}

static enum status step(struct job *job, struct caller *caller, struct buffer *out)
{
    struct exporter *exporter = (struct exporter *)job;
    exporter->out = out;
    exporter->slice_end = out->size + SLICE_SIZE;
    enum status status = exporter->stage(exporter, caller);
    return out->failed ? STATUS_NO_MEMORY : status;
}

static void export_free(struct job *job, struct caller *caller)
{
    (void)caller;
    struct exporter *exporter = (struct exporter *)job;
    counter_moment_free(exporter->counters);
    moment_free(exporter->moment);
    namespace_release(exporter->namespace);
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
