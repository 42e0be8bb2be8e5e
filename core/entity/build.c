/* Runs a schema change. One that adds an index or a rule walks the kind's entities in slices, and
 * every write meanwhile keeps the new index and checks the new rule, so the walk misses nothing.
 * A namespace runs one at a time; whoever waits for it moves it along. */
#include "core/base/memory.h"
#include "core/entity/fetch.h"
#include "core/entity/records.h"
#include "core/entity/rules.h"

enum { SLICE_ENTITIES = 128, SLICE_BYTES = 64 << 10 };

enum build_state { BUILD_WAITING, BUILD_RUNNING, BUILD_ENDED };

struct build {
    struct job job;
    atomic_uint references; /* The job's, and the namespace's while it runs. */
    struct namespace *namespace;

    struct buffer record, columns; /* `change` points into these. */
    struct schema_change change;

    /* Under the namespace's lock. */
    enum build_state state;
    struct schema_draft draft;
    struct buffer next, last; /* Short keys: what is left to walk. Later entities are new. */
    enum status outcome;
    struct error error;
};

void build_release(struct build *build)
{
    if (!build || atomic_fetch_sub(&build->references, 1) > 1) return;
    buffer_free(&build->record);
    buffer_free(&build->columns);
    buffer_free(&build->next);
    buffer_free(&build->last);
    memory_free(build);
}

static void end_build(struct namespace *namespace, enum status outcome, const struct error *error)
{
    struct build *build = namespace->build;
    if (outcome != STATUS_OK) schema_abandon(namespace, &build->draft);
    if (outcome == STATUS_REFUSED) build->error = *error;
    build->outcome = outcome;
    build->state = BUILD_ENDED;
    namespace->build = NULL;
    build_release(build);
}

void build_fail(struct namespace *namespace, const struct error *error)
{
    end_build(namespace, STATUS_REFUSED, error);
}

static enum status take_entity(struct changeset *changeset, const struct schema_draft *draft,
                               const struct entity *entity)
{
    struct fields *fields;
    if (entity_parse(changeset->caller, entity_json(entity), &fields) != STATUS_OK)
        return STATUS_NO_MEMORY;
    enum status status = changeset_plan_filling(changeset, draft->kind, entity_key(entity), fields);
    if (status == STATUS_OK && draft->rule)
        status = rules_check_stored(changeset, draft->rule, entity_key(entity), fields);
    fields_free(fields);
    return status;
}

/* Lists the next short keys to walk. */
static size_t list_keys(const struct build *build, struct slice keys[FETCH_COUNT_MAX])
{
    struct skiplist_cursor cursor =
        skiplist_seek(build->draft.kind->keys->rows, buffer_slice(&build->next));
    size_t count = 0;
    for (; count < FETCH_COUNT_MAX; count++, skiplist_next(&cursor)) {
        keys[count] = skiplist_row(&cursor);
        if (!keys[count].size || slice_compare(keys[count], buffer_slice(&build->last)) > 0) break;
    }
    return count;
}

/* Plans a slice of the walk. STATUS_AGAIN if it has not reached the end. */
static enum status walk(struct build *build, struct changeset *changeset)
{
    for (size_t taken = 0, bytes = 0; taken < SLICE_ENTITIES && bytes < SLICE_BYTES;) {
        struct slice keys[FETCH_COUNT_MAX];
        const struct entity *entities[FETCH_COUNT_MAX];
        size_t count = list_keys(build, keys), i = 0;
        if (!count) return STATUS_OK;
        if (!fetch_all(build->namespace, changeset->caller, build->change.kind, keys, count,
                       entities))
            return STATUS_NO_MEMORY;
        for (; i < count && bytes < SLICE_BYTES; i++, taken++) {
            enum status status = take_entity(changeset, &build->draft, entities[i]);
            if (status != STATUS_OK) return status;
            bytes += entities[i]->json_size;
        }
        buffer_clear(&build->next);
        buffer_append(&build->next, keys[i - 1]);
        buffer_append_byte(&build->next, 0);
        if (build->next.failed) return STATUS_NO_MEMORY;
    }
    return STATUS_AGAIN;
}

static enum status fill_slice(struct build *build, struct caller *caller)
{
    struct changeset *changeset = changeset_begin(build->namespace, caller);
    enum status progress = walk(build, changeset);
    enum status status = progress == STATUS_AGAIN ? STATUS_OK : progress;
    ptrdiff_t growth = (ptrdiff_t)changeset->row_bytes.size;
    if (status == STATUS_OK && growth &&
        !(namespace_has_room(build->namespace, growth) && changeset_insert(changeset)))
        status = STATUS_NO_MEMORY;
    if (status == STATUS_OK) status = rules_check(changeset);
    if (status == STATUS_OK && changeset->spoils_build) {
        caller->error = changeset->spoiled_by;
        status = STATUS_REFUSED;
    }
    if (status == STATUS_OK) changeset_apply(changeset);
    changeset_end(changeset);
    return status == STATUS_OK ? progress : status;
}

/* STATUS_AGAIN, STATUS_BUSY, or how it ends. */
static enum status run_slice(struct build *build, struct caller *caller)
{
    struct namespace *namespace = build->namespace;
    enum status status = build->last.size ? fill_slice(build, caller) : STATUS_OK;
    if (status == STATUS_OK) status = commons_admit(namespace->commons, build->record.size);
    if (status != STATUS_OK) return status;
    if (!schema_finish(namespace, &build->draft)) return STATUS_NO_MEMORY;
    namespace_append(namespace, buffer_slice(&build->record));
    return STATUS_OK;
}

enum status build_advance(struct namespace *namespace, struct caller *caller)
{
    /* What has expired must offend no rule. Removing it may itself end the build. */
    enum status status = expiry_run(namespace, caller);
    if (status != STATUS_OK || !namespace->build) return status;
    status = run_slice(namespace->build, caller);
    if (status == STATUS_AGAIN || status == STATUS_BUSY) return status;
    end_build(namespace, status, &caller->error);
    return STATUS_OK;
}

static bool needs_room(const struct schema_change *change)
{
    return change->action == SCHEMA_CREATE_INDEX || change->action == SCHEMA_REQUIRE ||
           change->action == SCHEMA_INTERLEAVE || change->action == SCHEMA_CREATE_QUERY;
}

/* Notes how far the walk must go, if there is to be one. False when out of memory. */
static bool bound_walk(struct build *build)
{
    const struct schema_draft *draft = &build->draft;
    if (!draft->index && !draft->rule && build->change.action != SCHEMA_INCLUDE) return true;
    size_t count = skiplist_count(draft->kind->keys->rows);
    if (!count) return true;
    struct skiplist_cursor last = skiplist_seek_rank(draft->kind->keys->rows, count - 1);
    buffer_append(&build->last, skiplist_row(&last));
    return !build->last.failed;
}

/* STATUS_EXISTS if there is nothing to do. */
static enum status begin_build(struct build *build, struct caller *caller)
{
    struct namespace *namespace = build->namespace;
    enum status status = schema_check_state(namespace, &build->change, &caller->error);
    if (status != STATUS_OK) return status;
    if (needs_room(&build->change) && !namespace_has_room(namespace, (ptrdiff_t)build->record.size))
        return STATUS_NO_MEMORY;
    if (!schema_begin(namespace, &build->draft) || !bound_walk(build)) {
        schema_abandon(namespace, &build->draft);
        return STATUS_NO_MEMORY;
    }
    build->state = BUILD_RUNNING;
    atomic_fetch_add(&build->references, 1);
    namespace->build = build;
    return STATUS_OK;
}

static enum status step_locked(struct build *build, struct caller *caller)
{
    struct namespace *namespace = build->namespace;
    if (build->state == BUILD_WAITING && !namespace->build) {
        enum status status = begin_build(build, caller);
        if (status != STATUS_OK) return status == STATUS_EXISTS ? STATUS_OK : status;
    }
    if (build->state != BUILD_ENDED) {
        enum status status = build_advance(namespace, caller);
        if (status == STATUS_NO_MEMORY && namespace->build == build)
            end_build(namespace, status, NULL);
        if (build->state != BUILD_ENDED) return status == STATUS_OK ? STATUS_AGAIN : status;
    }
    if (build->outcome == STATUS_REFUSED) caller->error = build->error;
    return build->outcome;
}

static enum status step_job(struct job *job, struct caller *caller, struct buffer *out)
{
    (void)out;
    struct build *build = (struct build *)job;
    enum status status = namespace_lock_to_write(build->namespace, caller, false);
    if (status != STATUS_OK) return status;
    status = step_locked(build, caller);
    namespace_unlock_written(build->namespace, caller);
    return status;
}

static void free_job(struct job *job, struct caller *caller)
{
    (void)caller;
    struct build *build = (struct build *)job;
    struct namespace *namespace = build->namespace;
    build_release(build);
    namespace_release(namespace);
}

/* The record is also the build's copy of the change. False when out of memory. */
static bool copy_change(struct build *build, const struct schema_change *change)
{
    record_schema(&build->record, build->namespace, change);
    if (build->record.failed) return false;
    struct reader reader = {.rest = slice_skip(buffer_slice(&build->record), 1)};
    reader_varint(&reader);
    record_read_schema(&reader, &build->change, &build->columns);
    build->change.lenient = change->lenient;
    build->draft.change = &build->change;
    return !build->columns.failed;
}

enum status schema_start(struct namespace *namespace, struct caller *caller,
                         const struct schema_change *change, struct job **job)
{
    enum status status = schema_check(change, &caller->error);
    if (status != STATUS_OK) return status;
    struct build *build = memory_alloc(sizeof *build);
    if (!build) return STATUS_NO_MEMORY;
    *build = (struct build){.job = {step_job, free_job}, .references = 1, .namespace = namespace};
    if (!copy_change(build, change)) {
        build_release(build);
        return STATUS_NO_MEMORY;
    }
    namespace_retain(namespace);
    *job = &build->job;
    return STATUS_OK;
}
