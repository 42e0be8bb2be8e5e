/* What each schema change does to the declarations. core/entity/build.c runs it. */
#include "core/entity/schema.h"

#include <utlist.h>

#include "core/base/memory.h"
#include "core/base/utf8.h"
#include "core/entity/key.h"
#include "core/entity/state.h"

enum { NAMED_PROPERTIES_MAX = 1000 }; /* Each is matched against all of the kind's. */

static bool concerns_query(const struct schema_change *change)
{
    return change->action == SCHEMA_CREATE_QUERY || change->action == SCHEMA_DROP_QUERY;
}

static bool concerns_index(const struct schema_change *change)
{
    return change->action == SCHEMA_CREATE_INDEX || change->action == SCHEMA_DROP_INDEX;
}

static struct index_shape shape_of(const struct schema_change *change)
{
    return (struct index_shape){change->kind, change->ancestor, change->column_count,
                                change->columns};
}

/* Finding declarations. */

static struct index *find_index(const struct kind *kind, const struct schema_change *change)
{
    struct index_shape shape = shape_of(change);
    for (struct index *index = kind ? kind->indexes : NULL; index; index = index->next)
        if (index->ready && index_shape_equal(&index->shape, &shape)) return index;
    return NULL;
}

static struct rule *find_rule(const struct namespace *namespace, const struct kind *kind,
                              struct slice property)
{
    for (struct rule *rule = namespace->rules; rule; rule = rule->next)
        if (rule->ready && rule->kind == kind && slice_equal(rule->requirement.property, property))
            return rule;
    return NULL;
}

static struct stored_query *find_query(const struct namespace *namespace, struct slice name)
{
    struct stored_query *query = NULL;
    if (name.size) HASH_FIND(hh, namespace->queries, name.data, name.size, query);
    return query;
}

struct slice namespace_stored_query(const struct namespace *namespace, struct slice name)
{
    const struct stored_query *query = find_query(namespace, name);
    return query ? query->text : (struct slice){0};
}

/* Checking a change. */

static bool is_name(struct slice name)
{
    return name.size && name.size <= PROPERTY_NAME_SIZE_MAX && utf8_valid(name);
}

static const char *fault_of_rule(const struct schema_change *change)
{
    const struct requirement *requirement = &change->requirement;
    if (change->action == SCHEMA_INTERLEAVE)
        return !requirement->property.size && key_kind_valid(change->target)
                   ? NULL
                   : "INTERLEAVE needs the kind of the parent";
    if (!is_name(requirement->property) || requirement->type == VALUE_NULL ||
        requirement->type >= VALUE_ARRAY || change->cascades)
        return "REQUIRE needs a property of at most 1500 bytes, and a type";
    if (change->target.size && (requirement->type != VALUE_KEY || !key_kind_valid(change->target)))
        return "REFERENCES needs the type KEY, and a kind";
    return NULL;
}

static const char *fault_of(const struct schema_change *change)
{
    if (change->action < SCHEMA_CREATE_INDEX) return "there is no such schema change";
    if (concerns_query(change)) {
        if (!is_name(change->name)) return "the name of a query has from 1 to 1500 bytes of UTF-8";
        return change->action == SCHEMA_DROP_QUERY || change->text.size ? NULL
                                                                        : "the query is empty";
    }
    if (!key_kind_valid(change->kind)) return "a kind is UTF-8, not empty, and fits in a key";
    if (change->column_count > NAMED_PROPERTIES_MAX)
        return "one statement names at most 1000 properties";
    for (size_t i = 0; i < change->column_count; i++)
        if (!is_name(change->columns[i].property))
            return "the name of a property has from 1 to 1500 bytes of UTF-8";
    if (concerns_index(change) &&
        (!change->column_count || change->column_count > INDEX_COLUMNS_MAX))
        return "an index has from 1 to 32 properties";
    bool adds_rule = change->action == SCHEMA_REQUIRE || change->action == SCHEMA_INTERLEAVE;
    return adds_rule ? fault_of_rule(change) : NULL;
}

enum status schema_check(const struct schema_change *change, struct error *error)
{
    const char *fault = fault_of(change);
    return fault ? refuse(error, ERROR_BAD_GQL, "%s", fault) : STATUS_OK;
}

static enum status check_presence(const struct schema_change *change, const char *what,
                                  bool present, bool wanted, struct error *error)
{
    if (present == wanted) return STATUS_OK;
    if (change->lenient) return STATUS_EXISTS;
    return refuse(error, ERROR_BAD_GQL, "the %s %s: %s", what,
                  present ? "exists already (IF NOT EXISTS allows that)"
                          : "does not exist (IF EXISTS allows that)",
                  schema_quote(*change).text);
}

enum status schema_check_state(const struct namespace *namespace,
                               const struct schema_change *change, struct error *error)
{
    if (concerns_query(change))
        return check_presence(change, "query", find_query(namespace, change->name),
                              change->action == SCHEMA_DROP_QUERY, error);
    const struct kind *kind = namespace_kind(namespace, change->kind);
    if (change->action == SCHEMA_DROP_RULE)
        return check_presence(
            change, "rule", find_rule(namespace, kind, change->requirement.property), true, error);
    if (!concerns_index(change)) return STATUS_OK;

    const struct index *index = find_index(kind, change);
    bool drops = change->action == SCHEMA_DROP_INDEX;
    if (index && !drops && change->unique && !index->unique)
        return refuse(error, ERROR_BAD_GQL, "drop the index that is not unique first: %s",
                      schema_quote(schema_describe_index(index)).text);
    return check_presence(change, "index", index, drops, error);
}

/* Adding and removing declarations. Removal accepts NULL. */

static struct index *add_index(struct namespace *namespace, struct kind *kind,
                               const struct schema_change *change)
{
    struct index_shape shape = shape_of(change);
    struct index *index = namespace_new_index(namespace, &shape);
    if (!index) return NULL;
    index->unique = change->unique;
    namespace->unique_count += index->unique;
    LL_APPEND(kind->indexes, index);
    return index;
}

static void remove_index(struct namespace *namespace, struct kind *kind, struct index *index)
{
    if (!index) return;
    struct index **link = &kind->indexes;
    while (*link != index) link = &(*link)->next;
    *link = index->next;
    namespace->unique_count -= index->unique;
    namespace_retire_index(namespace, index);
}

/* Copies two strings to `to`, and points them there. */
static void move_strings(char *to, struct slice *first, struct slice *second)
{
    char *middle = slice_copy(to, *first);
    slice_copy(middle, *second);
    first->data = to;
    second->data = middle;
}

static size_t rule_size(const struct rule *rule)
{
    return sizeof *rule + rule->requirement.property.size + rule->target.size;
}

static struct rule *add_rule(struct namespace *namespace, struct kind *kind,
                             const struct schema_change *change)
{
    struct rule made = {kind, change->requirement, change->target, .cascades = change->cascades};
    struct rule *rule = memory_alloc(rule_size(&made));
    if (!rule) return NULL;
    *rule = made;
    move_strings((char *)(rule + 1), &rule->requirement.property, &rule->target);
    if (change->action == SCHEMA_REQUIRE && rule->target.size) {
        struct index_column column = {.property = rule->requirement.property};
        struct index_shape shape = {.kind = kind->name, .column_count = 1, .columns = &column};
        if (!(rule->references = namespace_new_index(namespace, &shape))) {
            memory_free(rule);
            return NULL;
        }
    }
    LL_APPEND(namespace->rules, rule);
    kind->rule_count++;
    namespace->usage[USAGE_OTHER_BYTES] += rule_size(rule);
    return rule;
}

static void remove_rule(struct namespace *namespace, struct rule *rule)
{
    if (!rule) return;
    struct rule **link = &namespace->rules;
    while (*link != rule) link = &(*link)->next;
    *link = rule->next;
    rule->kind->rule_count--;
    namespace->usage[USAGE_OTHER_BYTES] -= rule_size(rule);
    namespace_retire_index(namespace, rule->references);
    memory_free(rule);
}

static size_t query_size(const struct stored_query *query)
{
    return sizeof *query + query->name.size + query->text.size;
}

static void remove_query(struct namespace *namespace, struct stored_query *query)
{
    if (!query) return;
    HASH_DEL(namespace->queries, query);
    namespace->usage[USAGE_OTHER_BYTES] -= query_size(query);
    memory_free(query);
}

static bool add_query(struct namespace *namespace, const struct schema_change *change)
{
    struct stored_query made = {.name = change->name, .text = change->text};
    struct stored_query *query = memory_alloc(query_size(&made));
    if (!query) return false;
    *query = made;
    move_strings((char *)(query + 1), &query->name, &query->text);
    HASH_ADD_KEYPTR(hh, namespace->queries, query->name.data, query->name.size, query);
    if (!HASH_ADDED(query)) {
        memory_free(query);
        return false;
    }
    namespace->usage[USAGE_OTHER_BYTES] += query_size(query);
    return true;
}

void schema_clear(struct namespace *namespace)
{
    while (namespace->rules) remove_rule(namespace, namespace->rules);
    while (namespace->queries) remove_query(namespace, namespace->queries);
}

/* The life of a change. Each sets a state, whatever was there, as replay needs. */

bool schema_begin(struct namespace *namespace, struct schema_draft *draft)
{
    const struct schema_change *change = draft->change;
    if (concerns_query(change)) return true;
    if (!(draft->kind = kind_obtain(namespace, change->kind))) return false;
    draft->kind->pending = change;
    switch (change->action) {
    case SCHEMA_CREATE_INDEX: return (draft->index = add_index(namespace, draft->kind, change));
    case SCHEMA_INCLUDE: return kind_match_indexes(namespace, draft->kind);
    case SCHEMA_REQUIRE:
    case SCHEMA_INTERLEAVE: return (draft->rule = add_rule(namespace, draft->kind, change));
    default: return true;
    }
}

static void end_draft(struct namespace *namespace, struct schema_draft *draft)
{
    if (!draft->kind) return;
    draft->kind->pending = NULL;
    if (draft->change->action == SCHEMA_EXCLUDE || draft->change->action == SCHEMA_INCLUDE)
        (void)kind_match_indexes(namespace, draft->kind); /* Now it only frees and marks ready. */
    kind_tidy(namespace, draft->kind);
}

bool schema_finish(struct namespace *namespace, struct schema_draft *draft)
{
    const struct schema_change *change = draft->change;
    switch (change->action) {
    case SCHEMA_CREATE_INDEX:
    case SCHEMA_DROP_INDEX:
        remove_index(namespace, draft->kind, find_index(draft->kind, change));
        if (draft->index) draft->index->ready = true;
        break;
    case SCHEMA_EXCLUDE:
    case SCHEMA_INCLUDE:
        if (!kind_declare_indexing(namespace, draft->kind, change)) return false;
        break;
    case SCHEMA_REQUIRE:
    case SCHEMA_INTERLEAVE:
    case SCHEMA_DROP_RULE:
        remove_rule(namespace, find_rule(namespace, draft->kind, change->requirement.property));
        if (draft->rule) draft->rule->ready = true;
        if (draft->rule && draft->rule->references) draft->rule->references->ready = true;
        break;
    case SCHEMA_IDS: draft->kind->scatters_ids = change->scattered; break;
    case SCHEMA_CREATE_QUERY:
    case SCHEMA_DROP_QUERY:
        remove_query(namespace, find_query(namespace, change->name));
        if (change->action == SCHEMA_CREATE_QUERY && !add_query(namespace, change)) return false;
        break;
    }
    end_draft(namespace, draft);
    return true;
}

void schema_abandon(struct namespace *namespace, struct schema_draft *draft)
{
    remove_index(namespace, draft->kind, draft->index);
    remove_rule(namespace, draft->rule);
    end_draft(namespace, draft);
}

/* Listing. */

struct schema_change schema_describe_index(const struct index *index)
{
    return (struct schema_change){.action = SCHEMA_CREATE_INDEX,
                                  .kind = index->shape.kind,
                                  .columns = index->shape.columns,
                                  .column_count = index->shape.column_count,
                                  .ancestor = index->shape.ancestor,
                                  .unique = index->unique};
}

struct schema_change schema_describe_rule(const struct rule *rule)
{
    return (struct schema_change){.action = rule->requirement.property.size ? SCHEMA_REQUIRE
                                                                            : SCHEMA_INTERLEAVE,
                                  .kind = rule->kind->name,
                                  .requirement = rule->requirement,
                                  .target = rule->target,
                                  .cascades = rule->cascades};
}

static void list_indexing(const struct kind *kind, schema_visit_fn *visit, void *context)
{
    struct schema_change change = {.action = SCHEMA_EXCLUDE, .kind = kind->name};
    if (kind->excludes_all) visit(context, &change);
    for (const struct property *each = kind->properties; each; each = each->hh.next) {
        if (each->indexing == INDEXING_INHERITED) continue;
        struct index_column column = {.property = each->name};
        change.action = each->indexing == INDEXING_INCLUDED ? SCHEMA_INCLUDE : SCHEMA_EXCLUDE;
        change.columns = &column;
        change.column_count = 1;
        visit(context, &change);
    }
}

void schema_list_kind(const struct namespace *namespace, const struct kind *kind,
                      schema_visit_fn *visit, void *context)
{
    list_indexing(kind, visit, context);
    for (const struct index *index = kind->indexes; index; index = index->next) {
        struct schema_change change = schema_describe_index(index);
        if (index->ready) visit(context, &change);
    }
    for (const struct rule *rule = kind->rule_count ? namespace->rules : NULL; rule;
         rule = rule->next) {
        struct schema_change change = schema_describe_rule(rule);
        if (rule->ready && rule->kind == kind) visit(context, &change);
    }
    if (kind->scatters_ids)
        visit(context,
              &(struct schema_change){.action = SCHEMA_IDS, .kind = kind->name, .scattered = true});
}

void schema_list_queries(const struct namespace *namespace, schema_visit_fn *visit, void *context)
{
    for (const struct stored_query *query = namespace->queries; query; query = query->hh.next)
        visit(context, &(struct schema_change){.action = SCHEMA_CREATE_QUERY,
                                               .name = query->name,
                                               .text = query->text});
}
