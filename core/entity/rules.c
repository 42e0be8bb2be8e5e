#include "core/entity/rules.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/entity/key.h"

enum { QUOTED_SIZE_MAX = 120 };

static bool is_interleave(const struct rule *rule)
{
    return !rule->requirement.property.size;
}

struct slice rules_owner(const struct namespace *namespace, struct slice key, bool even_unready)
{
    for (const struct rule *rule = namespace->rules; rule; rule = rule->next)
        if (rule->cascades && (rule->ready || even_unready) &&
            slice_equal(rule->kind->name, key_last(key).kind))
            return key_parent(key);
    return (struct slice){0};
}

/* Refuses the commit, or if the declaration is not `ready`, dooms that and lets the commit go on.
 */
__attribute__((format(printf, 4, 5))) static enum status violate(struct changeset *changeset,
                                                                 struct schema_change declaration,
                                                                 bool ready, const char *format,
                                                                 ...)
{
    char fault[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    if (ready || !changeset->spoils_build)
        refuse(ready ? &changeset->caller->error : &changeset->spoiled_by, ERROR_CONSTRAINT,
               "%s, which breaks %s", fault, schema_quote(declaration).text);
    changeset->spoils_build |= !ready;
    return ready ? STATUS_REFUSED : STATUS_OK;
}

#define VIOLATE_RULE(changeset, rule, ...) \
    violate(changeset, schema_describe_rule(rule), (rule)->ready, __VA_ARGS__)
#define PROPERTY_OF(rule) SLICE_PRINTF(slice_head((rule)->requirement.property, QUOTED_SIZE_MAX))

/* The state at the end of the commit. The edits and the removed rows are sorted for these. */

static int compare_edits(const void *left, const void *right)
{
    return slice_compare(((const struct edit *)left)->key, ((const struct edit *)right)->key);
}

static void sort_edits(struct changeset *changeset)
{
    if (changeset_edit_count(changeset) > 1)
        qsort(changeset_edits(changeset), changeset_edit_count(changeset), sizeof(struct edit),
              compare_edits);
}

/* Looks among the first `count`. */
static const struct edit *find_edit(const struct changeset *changeset, size_t count,
                                    struct slice key)
{
    if (!count) return NULL;
    return bsearch(&(struct edit){.key = key}, changeset_edits(changeset), count,
                   sizeof(struct edit), compare_edits);
}

static const struct entity *entity_at_end(const struct changeset *changeset, struct slice key)
{
    const struct edit *edit = find_edit(changeset, changeset_edit_count(changeset), key);
    return edit ? edit->after : namespace_stored(changeset->namespace, key);
}

static bool is_removed(const struct changeset *changeset, const struct index *index,
                       struct slice bytes)
{
    for (size_t low = 0, high = planned_count(&changeset->removed); low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct planned_row *row = &planned_rows(&changeset->removed)[middle];
        int order = row->index == index ? slice_compare(changeset_row(changeset, row), bytes)
                    : (uintptr_t)row->index < (uintptr_t)index ? -1
                                                               : 1;
        if (!order) return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

/* The first row that starts with `prefix`, is not `ignored` and will stay, or an empty slice. */
static struct slice find_row(const struct changeset *changeset, const struct index *index,
                             struct slice prefix, struct slice ignored)
{
    struct skiplist_cursor cursor = skiplist_seek(index->rows, prefix);
    for (struct slice row; slice_starts_with(row = skiplist_row(&cursor), prefix);
         skiplist_next(&cursor))
        if (!slice_equal(row, ignored) && !is_removed(changeset, index, row)) return row;
    return (struct slice){0};
}

static struct key_quote quote_key_of_row(const struct index *index, struct slice row)
{
    struct row_parts parts;
    struct buffer key = {0};
    if (index_split_row(&index->shape, row, &parts))
        key_expand(&key, index->shape.kind, parts.short_key);
    struct key_quote quote = key_quote(buffer_slice(&key));
    buffer_free(&key);
    return quote;
}

static bool is_mortal(const struct changeset *changeset, struct slice key)
{
    for (; key.size; key = rules_owner(changeset->namespace, key, true)) {
        const struct entity *entity = entity_at_end(changeset, key);
        if (entity && entity->expires != EXPIRES_NEVER) return true;
    }
    return false;
}

/* The children of one kind that an entity has in the indexes. */
struct children {
    const struct kind *kind;
    struct slice parent;
    struct buffer prefix, key;
    struct skiplist_cursor cursor;
};

static struct children children_start(const struct kind *kind, struct slice parent)
{
    struct children children = {.kind = kind, .parent = parent};
    key_shorten(&children.prefix, kind->name, parent);
    if (children.prefix.failed) return children;
    children.prefix.size--; /* Without its 00, it starts every row of the subtree. */
    children.cursor = skiplist_seek(kind->keys->rows, buffer_slice(&children.prefix));
    return children;
}

/* `*key` is lent until the next call. */
static bool children_next(struct children *children, struct slice *key)
{
    while (!children->prefix.failed) {
        struct slice row = skiplist_row(&children->cursor);
        if (!slice_starts_with(row, buffer_slice(&children->prefix))) return false;
        skiplist_next(&children->cursor);
        children->key.size = 0;
        key_expand(&children->key, children->kind->name, row);
        if (children->key.failed) return false;
        *key = buffer_slice(&children->key);
        if (key_parent(*key).size == children->parent.size) return true;
    }
    return false;
}

/* False if it ran out of memory. */
static bool children_end(struct children *children)
{
    bool failed = children->prefix.failed || children->key.failed;
    buffer_free(&children->prefix);
    buffer_free(&children->key);
    return !failed;
}

/* Cascades. */

static bool cascade_from(struct changeset *changeset, struct slice parent, size_t named_count)
{
    for (const struct rule *rule = changeset->namespace->rules; rule; rule = rule->next) {
        if (!rule->cascades || !rule->ready || !slice_equal(rule->target, key_last(parent).kind))
            continue;
        struct children children = children_start(rule->kind, parent);
        for (struct slice key; children_next(&children, &key);)
            if (!find_edit(changeset, named_count, key))
                changeset_add(changeset, (struct edit){.key = key});
        if (!children_end(&children)) return false;
    }
    return true;
}

bool rules_cascade(struct changeset *changeset)
{
    if (!changeset->namespace->rules) return true;
    sort_edits(changeset);
    size_t named_count = changeset_edit_count(changeset);
    for (size_t i = 0; i < changeset_edit_count(changeset); i++) {
        const struct edit *edit = &changeset_edits(changeset)[i];
        if (!edit->after && !cascade_from(changeset, edit->key, named_count)) return false;
    }
    if (changeset_edit_count(changeset) > named_count) sort_edits(changeset);
    return true;
}

/* What an entity must hold. */

static enum status check_types(struct changeset *changeset, const struct rule *rule,
                               struct slice key, const struct field *field)
{
    const struct requirement *wanted = &rule->requirement;
    if (!field)
        return wanted->not_null ? VIOLATE_RULE(changeset, rule, "%s has no %.*s",
                                               key_quote(key).text, PROPERTY_OF(rule))
                                : STATUS_OK;
    unsigned null = wanted->not_null ? 0 : 1U << VALUE_NULL;
    unsigned allowed = null | 1U << wanted->type;
    if (wanted->type == VALUE_DOUBLE) allowed |= 1U << VALUE_INTEGER;

    unsigned wrong = field->types & ~(wanted->array ? null | 1U << VALUE_ARRAY : allowed);
    unsigned wrong_inside = field->element_types & ~allowed;
    if (!wrong && !wrong_inside) return STATUS_OK;
    return VIOLATE_RULE(changeset, rule, "in %s, %.*s %s type %s", key_quote(key).text,
                        PROPERTY_OF(rule), wrong ? "has" : "holds an element of",
                        value_type_name(__builtin_ctz(wrong ? wrong : wrong_inside)));
}

/* What is wrong with the entity that a rule makes another depend on, or NULL. */
static const char *fault_of_target(const struct changeset *changeset, const struct rule *rule,
                                   struct slice target)
{
    if (!slice_equal(key_last(target).kind, rule->target)) return "is of another kind";
    if (!entity_at_end(changeset, target)) return "does not exist";
    return !rule->cascades && is_mortal(changeset, target) ? "has a time to live" : NULL;
}

static enum status check_references(struct changeset *changeset, const struct rule *rule,
                                    struct slice key, const struct field *field)
{
    for (size_t i = 0; field && i < field->count; i++) {
        if (field->values[i].type != VALUE_KEY) continue;
        struct slice target = value_key(field->values[i].bytes);
        const char *fault = fault_of_target(changeset, rule, target);
        if (fault)
            return VIOLATE_RULE(changeset, rule, "in %s, %.*s refers to %s, and that %s",
                                key_quote(key).text, PROPERTY_OF(rule), key_quote(target).text,
                                fault);
    }
    return STATUS_OK;
}

static enum status check_parent(struct changeset *changeset, const struct rule *rule,
                                struct slice key)
{
    struct slice parent = key_parent(key);
    if (!parent.size) return VIOLATE_RULE(changeset, rule, "%s has no parent", key_quote(key).text);
    const char *fault = fault_of_target(changeset, rule, parent);
    return fault ? VIOLATE_RULE(changeset, rule, "the parent of %s %s", key_quote(key).text, fault)
                 : STATUS_OK;
}

static enum status check_entity(struct changeset *changeset, const struct rule *rule,
                                struct slice key, const struct fields *fields)
{
    if (is_interleave(rule)) return check_parent(changeset, rule, key);
    const struct field *field = fields_find(fields, rule->requirement.property);
    enum status status = check_types(changeset, rule, key, field);
    if (status != STATUS_OK || !rule->references) return status;
    return check_references(changeset, rule, key, field);
}

/* What others need of an entity that is deleted, or that becomes mortal. */

static enum status check_unneeded(struct changeset *changeset, struct slice key, bool deleted);

static const char *fate(bool deleted)
{
    return deleted ? "would be deleted" : "would expire";
}

static enum status check_unreferenced(struct changeset *changeset, const struct rule *rule,
                                      struct slice key, bool deleted)
{
    buffer_clear(&changeset->scratch);
    value_append_key(&changeset->scratch, key);
    if (changeset->scratch.failed) return STATUS_NO_MEMORY;
    struct slice row =
        find_row(changeset, rule->references, buffer_slice(&changeset->scratch), (struct slice){0});
    if (!row.size) return STATUS_OK;
    return VIOLATE_RULE(changeset, rule, "%s %s while %.*s of %s refers to it", key_quote(key).text,
                        fate(deleted), PROPERTY_OF(rule),
                        quote_key_of_row(rule->references, row).text);
}

static enum status check_children(struct changeset *changeset, const struct rule *rule,
                                  struct slice key, bool deleted)
{
    enum status status = STATUS_OK;
    struct children children = children_start(rule->kind, key);
    for (struct slice child; status == STATUS_OK && children_next(&children, &child);) {
        if (!entity_at_end(changeset, child)) continue;
        if (deleted || !rule->cascades) {
            status = VIOLATE_RULE(changeset, rule, "%s %s while it has the child %s",
                                  key_quote(key).text, fate(deleted), key_quote(child).text);
            break;
        }
        status = check_unneeded(changeset, child, false);
    }
    return children_end(&children) ? status : STATUS_NO_MEMORY;
}

static enum status check_unneeded(struct changeset *changeset, struct slice key, bool deleted)
{
    struct slice kind = key_last(key).kind;
    for (const struct rule *rule = changeset->namespace->rules; rule; rule = rule->next) {
        if (!slice_equal(rule->target, kind)) continue;
        enum status status = is_interleave(rule)
                                 ? check_children(changeset, rule, key, deleted)
                                 : check_unreferenced(changeset, rule, key, deleted);
        if (status != STATUS_OK) return status;
    }
    return STATUS_OK;
}

static enum status check_edit(struct changeset *changeset, const struct edit *edit)
{
    if (!edit->after) return check_unneeded(changeset, edit->key, true);
    for (const struct rule *rule = changeset->namespace->rules; rule; rule = rule->next) {
        if (rule->kind != edit->kind) continue;
        enum status status = check_entity(changeset, rule, edit->key, edit->fields_after);
        if (status != STATUS_OK) return status;
    }
    bool becomes_mortal = edit->before && !edit->before->expires && edit->after->expires;
    return becomes_mortal ? check_unneeded(changeset, edit->key, false) : STATUS_OK;
}

/* Uniqueness. */

static bool holds_null(const struct index_shape *shape, const struct row_parts *parts)
{
    for (size_t i = 0; i < shape->column_count; i++) {
        char tag = parts->values[i].data[0];
        if (shape->columns[i].descending) value_invert(&tag, 1);
        if ((unsigned char)tag == value_span(VALUE_NULL).low) return true;
    }
    return false;
}

static enum status check_unique(struct changeset *changeset, const struct index *index,
                                struct slice row)
{
    struct row_parts parts;
    if (!index_split_row(&index->shape, row, &parts) || holds_null(&index->shape, &parts))
        return STATUS_OK;
    struct slice values = slice_head(row, (size_t)(parts.short_key.data - row.data));
    struct slice other = find_row(changeset, index, values, row);
    if (!other.size) return STATUS_OK;
    return violate(changeset, schema_describe_index(index), index->ready,
                   "%s has the same values as %s", quote_key_of_row(index, row).text,
                   quote_key_of_row(index, other).text);
}

enum status rules_check(struct changeset *changeset)
{
    if (!rules_exist(changeset->namespace)) return STATUS_OK;
    if (planned_count(&changeset->removed) > 1)
        qsort_r(planned_rows(&changeset->removed), planned_count(&changeset->removed),
                sizeof(struct planned_row), changeset_compare_rows, changeset);

    enum status status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < changeset_edit_count(changeset); i++)
        status = check_edit(changeset, &changeset_edits(changeset)[i]);
    for (size_t i = 0; status == STATUS_OK && i < planned_count(&changeset->added); i++) {
        const struct planned_row *row = &planned_rows(&changeset->added)[i];
        if (row->index->unique)
            status = check_unique(changeset, row->index, changeset_row(changeset, row));
    }
    return status;
}

enum status rules_check_stored(struct changeset *changeset, const struct rule *rule,
                               struct slice key, const struct fields *fields)
{
    enum status status = check_entity(changeset, rule, key, fields);
    if (status != STATUS_OK || !rule->cascades || !is_mortal(changeset, key_parent(key)))
        return status;
    return check_unneeded(changeset, key, false);
}
