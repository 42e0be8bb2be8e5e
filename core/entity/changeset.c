#include "core/entity/changeset.h"

#include <errno.h>

#include "core/base/memory.h"
#include "core/entity/key.h"

enum {
    KEPT_CAPACITY_MAX = 256 << 10,
    ROW_OVERHEAD = 4, /* A guess at what an index spends on a row beside its bytes. */
    ROW_BYTES_MAX = 1 << 30,
};

#define APPEND_STRUCT(buffer, object) \
    buffer_append(buffer, (struct slice){(const char *)&(object), sizeof(object)})

/* A property that an edit adds, removes or changes. */
struct tally {
    struct kind *kind;
    struct property *property;
    const struct field *before, *after;
};

struct changeset *changeset_new(void)
{
    return memory_alloc_zeroed(sizeof(struct changeset));
}

static void empty_buffers(struct changeset *changeset, size_t kept_capacity_max)
{
    struct buffer *buffers[] = {&changeset->edits,     &changeset->added,     &changeset->removed,
                                &changeset->tallies,   &changeset->row_bytes, &changeset->scratch,
                                &changeset->short_key, &changeset->record};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        if (buffers[i]->capacity > kept_capacity_max) buffer_free(buffers[i]);
        buffer_clear(buffers[i]);
    }
}

void changeset_free(struct changeset *changeset)
{
    empty_buffers(changeset, 0);
    memory_free(changeset);
}

struct changeset *changeset_begin(struct namespace *namespace, struct caller *caller)
{
    struct changeset *changeset = caller->visitor->changeset;
    changeset->namespace = namespace;
    changeset->caller = caller;
    changeset->growth = 0;
    changeset->rows_inserted = changeset->edits_inserted = 0;
    changeset->applied = changeset->emptied = changeset->spoils_build = false;
    return changeset;
}

void changeset_add(struct changeset *changeset, struct edit edit)
{
    edit.hash = namespace_hash(changeset->namespace, edit.key);
    void **found = table_find(&changeset->namespace->entities, edit.hash, edit.key);
    edit.before = found ? *found : NULL;
    if (edit.before) edit.key = entity_key(edit.before);
    if (edit.before && edit.version == VERSION_KEPT) edit.version = edit.before->version;
    if (edit.before || edit.after) APPEND_STRUCT(&changeset->edits, edit);
}

void changeset_add_unindexed(struct changeset *changeset, struct entity *entity)
{
    struct edit edit = {.key = entity_key(entity), .after = entity, .version = entity->version};
    APPEND_STRUCT(&changeset->edits, edit);
}

/* Planning. */

struct row_sink {
    struct changeset *changeset;
    struct buffer *rows;
    struct index *index;
};

/* Lists what `row_bytes` holds from `start` on as a row. */
static void list_row(struct changeset *changeset, struct buffer *rows, struct index *index,
                     size_t start)
{
    struct planned_row row = {index, (uint32_t)start,
                              (uint32_t)(changeset->row_bytes.size - start)};
    APPEND_STRUCT(rows, row);
    if (changeset->row_bytes.size > ROW_BYTES_MAX) changeset->row_bytes.failed = true;
}

static bool collect_row(void *context, struct slice bytes)
{
    const struct row_sink *sink = context;
    struct buffer *row_bytes = &sink->changeset->row_bytes;
    size_t start = row_bytes->size;
    buffer_append(row_bytes, bytes);
    list_row(sink->changeset, sink->rows, sink->index, start);
    return !row_bytes->failed;
}

static void collect_rows(struct changeset *changeset, struct buffer *rows, struct index *index,
                         struct slice key, const struct fields *fields)
{
    if (!fields) return;
    struct row_sink sink = {changeset, rows, index};
    index_each_row(&index->shape, key, fields, &changeset->scratch, collect_row, &sink);
    changeset->row_bytes.failed |= changeset->scratch.failed;
}

/* The same for a built-in index, whose field and short key are at hand. */
static void collect_values(struct changeset *changeset, struct buffer *rows, struct index *index,
                           const struct field *field)
{
    struct buffer *row_bytes = &changeset->row_bytes;
    for (size_t i = 0; field && i < field->count && !row_bytes->failed; i++) {
        size_t start = row_bytes->size;
        buffer_append(row_bytes, field->values[i].bytes);
        index_end_row(row_bytes, buffer_slice(&changeset->short_key),
                      field->values[i].type == VALUE_DOUBLE);
        list_row(changeset, rows, index, start);
    }
}

static bool has_failed(const struct changeset *changeset)
{
    return changeset->edits.failed || changeset->added.failed || changeset->removed.failed ||
           changeset->tallies.failed || changeset->short_key.failed || changeset->row_bytes.failed;
}

int changeset_compare_rows(const void *left, const void *right, void *changeset)
{
    const struct planned_row *a = left, *b = right;
    if (a->index != b->index) return (uintptr_t)a->index < (uintptr_t)b->index ? -1 : 1;
    return slice_compare(changeset_row(changeset, a), changeset_row(changeset, b));
}

/* Drops the rows that both lists end with, from the given places on. Both ascend there. */
static void cancel_common_rows(struct changeset *changeset, size_t removed_from, size_t added_from)
{
    struct planned_row *removed = planned_rows(&changeset->removed),
                       *added = planned_rows(&changeset->added);
    size_t removed_count = planned_count(&changeset->removed);
    size_t added_count = planned_count(&changeset->added);
    if (removed_from == removed_count || added_from == added_count || has_failed(changeset)) return;
    size_t removed_kept = removed_from, added_kept = added_from;
    for (size_t r = removed_from, a = added_from; r < removed_count || a < added_count;) {
        int order = r == removed_count ? 1
                    : a == added_count ? -1
                                       : changeset_compare_rows(&removed[r], &added[a], changeset);
        if (order < 0) removed[removed_kept++] = removed[r];
        if (order > 0) added[added_kept++] = added[a];
        r += order <= 0;
        a += order >= 0;
    }
    changeset->removed.size = removed_kept * sizeof *removed;
    changeset->added.size = added_kept * sizeof *added;
}

static void plan_index(struct changeset *changeset, const struct edit *edit, struct index *index)
{
    size_t removed_from = planned_count(&changeset->removed);
    size_t added_from = planned_count(&changeset->added);
    collect_rows(changeset, &changeset->removed, index, edit->key, edit->fields_before);
    collect_rows(changeset, &changeset->added, index, edit->key, edit->fields_after);
    cancel_common_rows(changeset, removed_from, added_from);
}

static void plan_built_in_index(struct changeset *changeset, const struct tally *tally)
{
    size_t removed_from = planned_count(&changeset->removed);
    size_t added_from = planned_count(&changeset->added);
    collect_values(changeset, &changeset->removed, tally->property->index, tally->before);
    collect_values(changeset, &changeset->added, tally->property->index, tally->after);
    cancel_common_rows(changeset, removed_from, added_from);
}

static void plan_key_rows(struct changeset *changeset, const struct edit *edit)
{
    struct buffer *rows = edit->after ? &changeset->added : &changeset->removed;
    size_t start = changeset->row_bytes.size;
    key_shorten(&changeset->row_bytes, SLICE(""), edit->key);
    list_row(changeset, rows, changeset->namespace->keys, start);
    collect_row(&(struct row_sink){changeset, rows, edit->kind->keys},
                buffer_slice(&changeset->short_key));
}

static void plan_declared_index(struct changeset *changeset, const struct edit *edit,
                                struct index *index)
{
    /* Too many old rows were never in an index: they are why its build is going to fail. */
    struct edit known = *edit;
    if (!index->ready && (index->shape.column_count > 1 || index->shape.ancestor) &&
        !row_load_fits(index_load(&index->shape, edit->key, edit->fields_before)))
        known.fields_before = NULL;
    for (size_t i = 0; i < index->shape.column_count; i++) {
        struct slice name = index->shape.columns[i].property;
        if (field_values_equal(fields_find(known.fields_before, name),
                               fields_find(known.fields_after, name)))
            continue;
        plan_index(changeset, &known, index);
        return;
    }
}

static bool plan_property(struct changeset *changeset, const struct edit *edit,
                          const struct field *before, const struct field *after)
{
    bool same_values = field_values_equal(before, after);
    if (same_values && before && after && before->types == after->types &&
        before->element_types == after->element_types)
        return true;
    struct slice name = before ? before->name : after->name;
    struct tally tally = {edit->kind, NULL, before, after};
    /* Room first, so that a property that is made here is sure to be tidied away again. */
    if (!buffer_reserve(&changeset->tallies, sizeof tally)) return false;
    tally.property = kind_obtain_property(changeset->namespace, edit->kind, name);
    if (!tally.property) return false;
    APPEND_STRUCT(&changeset->tallies, tally);
    if (tally.property->index && !same_values) plan_built_in_index(changeset, &tally);
    return true;
}

/* Walks the old and the new properties side by side. */
static bool plan_properties(struct changeset *changeset, const struct edit *edit)
{
    size_t before_count = edit->before ? edit->fields_before->count : 0;
    size_t after_count = edit->after ? edit->fields_after->count : 0;
    for (size_t b = 0, a = 0; b < before_count || a < after_count;) {
        const struct field *before = b < before_count ? &edit->fields_before->items[b] : NULL;
        const struct field *after = a < after_count ? &edit->fields_after->items[a] : NULL;
        int order = !before ? 1 : !after ? -1 : slice_compare(before->name, after->name);
        if (!plan_property(changeset, edit, order <= 0 ? before : NULL, order >= 0 ? after : NULL))
            return false;
        b += order <= 0;
        a += order >= 0;
    }
    return true;
}

static void plan_expiry_row(struct changeset *changeset, struct buffer *rows,
                            const struct entity *entity)
{
    if (!entity || entity->expires == EXPIRES_NEVER) return;
    size_t start = changeset->row_bytes.size;
    expiry_append_row(&changeset->row_bytes, entity);
    list_row(changeset, rows, changeset->namespace->expiries, start);
}

static enum status parse_fields(struct edit *edit, struct caller *caller)
{
    enum status status = STATUS_OK;
    if (edit->after && !edit->fields_after) {
        status = entity_parse(caller, entity_json(edit->after), &edit->parsed_after);
        edit->fields_after = edit->parsed_after;
    }
    if (status != STATUS_OK || !edit->before) return status;
    if (edit->after && slice_equal(entity_json(edit->before), entity_json(edit->after))) {
        edit->fields_before = edit->fields_after;
        return STATUS_OK;
    }
    status = entity_parse(caller, entity_json(edit->before), &edit->parsed_before);
    edit->fields_before = edit->parsed_before;
    return status;
}

static enum status plan_edit(struct changeset *changeset, struct edit *edit)
{
    struct error *error = &changeset->caller->error;
    enum status status = parse_fields(edit, changeset->caller);
    if (status != STATUS_OK) return status;
    edit->kind = kind_obtain(changeset->namespace, key_last(edit->key).kind);
    if (!edit->kind) return STATUS_NO_MEMORY;
    if (edit->after)
        status =
            kind_check_load(changeset->namespace, edit->kind, edit->key, edit->fields_after, error);
    if (status != STATUS_OK) return status;

    changeset->short_key.size = 0;
    key_shorten(&changeset->short_key, edit->kind->name, edit->key);
    if (!edit->before || !edit->after) plan_key_rows(changeset, edit);
    if (!edit->before || !edit->after || edit->before->expires != edit->after->expires) {
        plan_expiry_row(changeset, &changeset->removed, edit->before);
        plan_expiry_row(changeset, &changeset->added, edit->after);
    }
    if (!plan_properties(changeset, edit)) return STATUS_NO_MEMORY;
    for (struct index *index = edit->kind->indexes; index; index = index->next)
        plan_declared_index(changeset, edit, index);
    for (const struct rule *rule = changeset->namespace->rules; rule; rule = rule->next)
        if (rule->kind == edit->kind && rule->references)
            plan_declared_index(changeset, edit, rule->references);
    return has_failed(changeset) ? STATUS_NO_MEMORY : STATUS_OK;
}

static ptrdiff_t weigh_rows(const struct changeset *changeset, const struct buffer *rows)
{
    size_t bytes = 0;
    /* A time to live is how memory comes back, so giving one is never refused for lack of it. */
    for (size_t i = 0; i < planned_count(rows); i++)
        if (planned_rows(rows)[i].index != changeset->namespace->expiries)
            bytes += planned_rows(rows)[i].size + ROW_OVERHEAD;
    return (ptrdiff_t)bytes;
}

static ptrdiff_t entity_growth(const struct edit *edit)
{
    return (ptrdiff_t)((edit->after ? entity_memory(edit->after) : 0) -
                       (edit->before ? entity_memory(edit->before) : 0));
}

enum status changeset_plan(struct changeset *changeset)
{
    if (has_failed(changeset)) return STATUS_NO_MEMORY;
    for (size_t i = 0; i < changeset_edit_count(changeset); i++) {
        struct edit *edit = &changeset_edits(changeset)[i];
        enum status status = plan_edit(changeset, edit);
        if (status != STATUS_OK) return status;
        changeset->growth += entity_growth(edit);
    }
    changeset->growth +=
        weigh_rows(changeset, &changeset->added) - weigh_rows(changeset, &changeset->removed);
    return STATUS_OK;
}

enum status changeset_plan_filling(struct changeset *changeset, const struct kind *kind,
                                   struct slice key, const struct fields *fields)
{
    enum status status =
        kind_check_load(changeset->namespace, kind, key, fields, &changeset->caller->error);
    if (status != STATUS_OK) return status;
    for (size_t i = 0; i < fields->count; i++) {
        struct index *index = kind_property(kind, fields->items[i].name)->index;
        if (index && !index->ready) collect_rows(changeset, &changeset->added, index, key, fields);
    }
    for (struct index *index = kind->indexes; index; index = index->next)
        if (!index->ready) collect_rows(changeset, &changeset->added, index, key, fields);
    for (const struct rule *rule = changeset->namespace->rules; rule; rule = rule->next)
        if (!rule->ready && rule->references)
            collect_rows(changeset, &changeset->added, rule->references, key, fields);
    return has_failed(changeset) ? STATUS_NO_MEMORY : STATUS_OK;
}

/* Carrying it out. */

/* The target for row `at` of `rows`. Ask in order from 0: they are approached a group at a time. */
static struct skiplist_target *target_for(struct changeset *changeset, const struct buffer *rows,
                                          size_t at)
{
    struct skiplist_target *targets = changeset->targets;
    if (at % SKIPLIST_TARGETS_MAX) return &targets[at % SKIPLIST_TARGETS_MAX];
    size_t count = 0;
    for (; count < SKIPLIST_TARGETS_MAX && at + count < planned_count(rows); count++) {
        const struct planned_row *row = &planned_rows(rows)[at + count];
        targets[count].list = row->index->rows;
        targets[count].row = changeset_row(changeset, row);
    }
    skiplist_approach(targets, count);
    return targets;
}

static void remove_rows(struct changeset *changeset, const struct buffer *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        namespace_remove_row(changeset->namespace, target_for(changeset, rows, i));
}

bool changeset_insert(struct changeset *changeset)
{
    struct namespace *namespace = changeset->namespace;
    for (; changeset->rows_inserted < planned_count(&changeset->added);
         changeset->rows_inserted++) {
        struct skiplist_target *target =
            target_for(changeset, &changeset->added, changeset->rows_inserted);
        /* It exists only if a write got to it before the build that is filling its index. */
        if (namespace_insert_row(namespace, target) == -ENOMEM) return false;
    }
    for (; changeset->edits_inserted < changeset_edit_count(changeset);
         changeset->edits_inserted++) {
        const struct edit *edit = &changeset_edits(changeset)[changeset->edits_inserted];
        if (!edit->before && !table_insert(&namespace->entities, edit->hash, edit->after))
            return false;
    }
    return true;
}

static void undo_insert(struct changeset *changeset)
{
    remove_rows(changeset, &changeset->added, changeset->rows_inserted);
    for (size_t i = 0; i < changeset->edits_inserted; i++) {
        const struct edit *edit = &changeset_edits(changeset)[i];
        if (!edit->before) table_remove(&changeset->namespace->entities, edit->hash, edit->after);
    }
}

static void count_field(struct property *property, const struct field *field, uint64_t step)
{
    if (!field) return;
    property->entities += step;
    if (field->count > 1) property->multi_valued += step;
    for (unsigned types = field->types | field->element_types; types; types &= types - 1)
        property->types[__builtin_ctz(types)] += step;
}

static void apply_edit(struct namespace *namespace, const struct edit *edit)
{
    ptrdiff_t growth = entity_growth(edit);
    edit->kind->entity_bytes += (size_t)growth;
    namespace->usage[USAGE_ENTITY_BYTES] += (size_t)growth;
    if (!edit->after) {
        table_remove(&namespace->entities, edit->hash, edit->before);
        return;
    }
    if (edit->before)
        *table_find_entry(&namespace->entities, edit->hash, edit->before) = edit->after;
    else
        ids_note_use(edit->kind, key_last(edit->key).id);
    if (edit->after->version) return;
    entity_retain(edit->after)->version = edit->version;
    commons_pin(namespace->commons, (ptrdiff_t)entity_memory(edit->after));
    if (edit->version > namespace->version) namespace->version = edit->version;
}

void changeset_apply(struct changeset *changeset)
{
    struct namespace *namespace = changeset->namespace;
    remove_rows(changeset, &changeset->removed, planned_count(&changeset->removed));
    const struct tally *tallies = (const struct tally *)changeset->tallies.data;
    for (size_t i = 0; i < changeset->tallies.size / sizeof *tallies; i++) {
        count_field(tallies[i].property, tallies[i].before, (uint64_t)-1);
        count_field(tallies[i].property, tallies[i].after, 1);
        changeset->emptied |= !tallies[i].property->entities;
    }
    bool timed = false;
    for (size_t i = 0; i < changeset_edit_count(changeset); i++) {
        const struct edit *edit = &changeset_edits(changeset)[i];
        apply_edit(namespace, edit);
        changeset->emptied |= !edit->kind->entity_bytes;
        timed |= (edit->before && edit->before->expires) || (edit->after && edit->after->expires);
    }
    if (timed) expiry_find_next(namespace);
    changeset->applied = true;
}

/* By name, since several edits may share what the first of them frees. */
static void tidy(struct changeset *changeset)
{
    struct namespace *namespace = changeset->namespace;
    const struct tally *tallies = (const struct tally *)changeset->tallies.data;
    for (size_t i = 0; i < changeset->tallies.size / sizeof *tallies; i++) {
        struct slice name = (tallies[i].before ? tallies[i].before : tallies[i].after)->name;
        kind_tidy_property(namespace, tallies[i].kind, kind_property(tallies[i].kind, name));
    }
    for (size_t i = 0; i < changeset_edit_count(changeset); i++) {
        struct slice name = key_last(changeset_edits(changeset)[i].key).kind;
        kind_tidy(namespace, namespace_kind(namespace, name));
    }
}

void changeset_end(struct changeset *changeset)
{
    if (!changeset->applied) undo_insert(changeset);
    if (!changeset->applied || changeset->emptied) tidy(changeset);
    for (size_t i = 0; i < changeset_edit_count(changeset); i++) {
        const struct edit *edit = &changeset_edits(changeset)[i];
        fields_free(edit->parsed_before);
        fields_free(edit->parsed_after);
        if (changeset->applied) entity_release(edit->before, changeset->namespace->commons);
    }
    empty_buffers(changeset, KEPT_CAPACITY_MAX);
}
