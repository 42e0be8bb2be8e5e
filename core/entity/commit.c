#include "core/entity/commit.h"

#include "core/counter/commit.h"
#include "core/entity/changeset.h"
#include "core/entity/reading.h"
#include "core/entity/records.h"
#include "core/entity/rules.h"

enum { COUNTER_RECORD_SIZE = 64 }; /* A guess, for commons_admit. */

enum status write_prepare(struct write *write, struct caller *caller, struct slice key,
                          struct slice json, uint32_t flags, uint32_t expires)
{
    *write = (struct write){0};
    if (json.size > caller->commons->value_size_max)
        return refuse(&caller->error, ERROR_TOO_LARGE, "the entity has %zu bytes; the limit is %zu",
                      json.size, caller->commons->value_size_max);
    enum status status = entity_parse(caller, json, &write->fields);
    if (status != STATUS_OK) return status;
    write->entity = entity_new(key, json, flags, expires);
    if (!write->entity) {
        write_free(write, caller);
        return STATUS_NO_MEMORY;
    }
    write->key = entity_key(write->entity);
    return STATUS_OK;
}

void write_free(struct write *write, struct caller *caller)
{
    entity_release(write->entity, caller->commons);
    fields_free(write->fields);
    *write = (struct write){0};
}

static void tell_watchers(const struct changeset *changeset)
{
    struct namespace *namespace = changeset->namespace;
    pthread_mutex_lock(&namespace->watchers_lock);
    for (size_t i = 0; i < changeset_edit_count(changeset); i++) {
        const struct edit *edit = &changeset_edits(changeset)[i];
        struct change change = {edit->key, edit->before, edit->after, edit->fields_before,
                                edit->fields_after};
        readings_notice(namespace, &change);
        for (struct watcher *watcher = namespace->watchers; watcher; watcher = watcher->next)
            watcher->notice(watcher, &change);
    }
    pthread_mutex_unlock(&namespace->watchers_lock);
}

/* Leaves the record empty if there is no journal. */
static bool encode_record(struct changeset *changeset)
{
    if (!commons_journal(changeset->namespace->commons)) return true;
    record_begin_commit(&changeset->record, changeset->namespace, changeset_edit_count(changeset));
    for (size_t i = 0; i < changeset_edit_count(changeset); i++) {
        const struct edit *edit = &changeset_edits(changeset)[i];
        record_add_entity(&changeset->record, edit->key, edit->after, edit->version);
    }
    return !changeset->record.failed;
}

static void append_record(struct changeset *changeset, const struct counter_commit *counters)
{
    struct journal *journal = commons_journal(changeset->namespace->commons);
    struct slice parts[] = {buffer_slice(&changeset->record), buffer_slice(&counters->record)};
    uint64_t lanes = journal_lane(changeset->namespace->id) | counters->lanes;
    if (journal && parts[0].size && (changeset->edits.size || parts[1].size))
        changeset->namespace->position =
            journal->append(journal, lanes, parts, parts[1].size ? 2 : 1);
}

static enum status admit(const struct changeset *changeset, const struct counter_commit *counters)
{
    if (!namespace_has_room(changeset->namespace, changeset->growth)) return STATUS_NO_MEMORY;
    bool writes = changeset->edits.size;
    for (size_t i = 0; i < counters->count; i++)
        writes |= counters->changes[i].effect != COUNTER_KEEP;
    size_t size = changeset->record.size + counters->count * COUNTER_RECORD_SIZE;
    return writes ? commons_admit(changeset->namespace->commons, size) : STATUS_OK;
}

/* Reads wait for expiry, so it must not wait for the disk. The clock then stands in for its record,
 * unless it has taken children, whom a later parent of the same key would bring back. */
static void admit_expiry(struct changeset *changeset, bool cascaded)
{
    struct namespace *namespace = changeset->namespace;
    if (cascaded || commons_admit(namespace->commons, changeset->record.size) == STATUS_OK) return;
    buffer_clear(&changeset->record);
    uint64_t position =
        commons_record_clock(namespace->commons, expiry_now(namespace, changeset->caller));
    if (position > namespace->position) namespace->position = position;
}

/* All that can fail. On STATUS_OK the counters are prepared. */
static enum status prepare(struct changeset *changeset, struct counter_commit *counters,
                           bool is_expiry)
{
    size_t named_count = changeset_edit_count(changeset);
    if (!rules_cascade(changeset)) return STATUS_NO_MEMORY;
    enum status status = changeset_plan(changeset);
    if (status != STATUS_OK) return status;
    if (!encode_record(changeset)) return STATUS_NO_MEMORY;

    if (is_expiry)
        admit_expiry(changeset, changeset_edit_count(changeset) > named_count);
    else if ((status = admit(changeset, counters)) != STATUS_OK)
        return status;

    if (!changeset_insert(changeset)) return STATUS_NO_MEMORY;
    status = rules_check(changeset);
    /* The rules let nothing that is needed expire, so only damaged records lead to that. */
    if (status != STATUS_OK && !is_expiry) return status;
    return counter_commit_prepare(counters, changeset->namespace->counters, changeset->caller);
}

enum status changeset_commit(struct changeset *changeset, struct counter_commit *counters,
                             bool is_expiry)
{
    struct namespace *namespace = changeset->namespace;
    struct counter_commit no_counters = {0};
    if (!counters) counters = &no_counters;
    enum status status = prepare(changeset, counters, is_expiry);
    if (status == STATUS_OK) {
        append_record(changeset, counters);
        counter_commit_apply(counters, namespace->position);
        if (changeset->edits.size) changeset_apply(changeset);
        if (namespace->watched) tell_watchers(changeset);
    }
    changeset_end(changeset);
    if (status == STATUS_OK && changeset->spoils_build)
        build_fail(namespace, &changeset->spoiled_by);
    return status;
}

static enum status commit_locked(struct commit *commit, struct namespace *namespace,
                                 struct caller *caller)
{
    /* Only rules and watchers need what has expired to be removed first. */
    bool exact = namespace->watched || rules_exist(namespace);
    enum status status = exact ? expiry_run(namespace, caller) : STATUS_OK;
    if (status == STATUS_OK && commit->validate)
        status = commit->validate(commit, namespace, caller);
    if (status != STATUS_OK) return status;

    struct changeset *changeset = changeset_begin(namespace, caller);
    uint64_t version = namespace->version;
    for (size_t i = 0; i < commit->write_count; i++) {
        const struct write *write = &commit->writes[i];
        struct edit edit = {
            .key = write->key, .after = write->entity, .fields_after = write->fields};
        if (write->entity) edit.version = write->keeps_version ? VERSION_KEPT : ++version;
        changeset_add(changeset, edit);
    }
    return changeset_commit(changeset, commit->counters, false);
}

enum status commit_run(struct commit *commit, struct namespace *namespace, struct caller *caller)
{
    enum status status = namespace_lock_to_write(namespace, caller, commit->holds_pin);
    if (status != STATUS_OK) return status;
    status = commit_locked(commit, namespace, caller);
    if (status == STATUS_OK && commit->unfinished) namespace->unfinished = true;
    namespace_unlock_written(namespace, caller);
    return status;
}
