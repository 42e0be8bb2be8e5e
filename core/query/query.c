#include "core/query/query.h"

#include "core/base/hash.h"
#include "core/query/abbreviation.h"
#include "core/query/document.h"

struct query *query_prepare(struct scope *scope, const struct select *select)
{
    struct query *query = ARENA_NEW(&scope->arena, struct query, 1);
    struct question *question = &query->question;
    query->select = select;
    question->kind = select->kind;
    question->branches = branches_expand(&scope->arena, select, scope->bindings);
    question->order = order_for(&scope->arena, select, &question->branches);
    question->allow_scan = select->allow_scan;
    return query;
}

uint64_t query_fingerprint(struct scope *scope, const struct query *query, const struct plan *plan)
{
    uint64_t sum =
        hash_bytes(namespace_name(scope->namespace), query->question.branches.fingerprint);
    sum = hash_bytes(plan->kind, sum + query->select->shape);
    for (size_t i = 0; i < plan->order.count; i++) {
        const struct column *column = &plan->order.columns[i];
        unsigned traits =
            column->descending | column->projected << 1 | (i < plan->order.distinct) << 2;
        sum = hash_bytes(column->property, sum + traits);
    }
    return sum;
}

struct paging query_paging(struct scope *scope, const struct query *query, const struct plan *plan,
                           uint64_t fingerprint)
{
    struct paging paging = paging_bind(scope, query->select, fingerprint);
    paging.start = abbreviation_expand(scope, plan, paging.start);
    paging.end = abbreviation_expand(scope, plan, paging.end);
    return paging;
}

/* Null is no surprise beside any type, and numbers have one order. */
static bool is_mixed(const struct property *property)
{
    unsigned types = property->types[VALUE_INTEGER] && property->types[VALUE_DOUBLE] ? -1U : 0;
    for (enum value_type type = VALUE_BOOL; type < VALUE_OBJECT; type++)
        types += property->types[type] > 0;
    return types > 1;
}

static void warn_of_types(struct scope *scope, const struct property *property)
{
    struct buffer *names = &scope->arena.scratch;
    for (enum value_type type = VALUE_NULL; type < VALUE_OBJECT; type++) {
        const char *name = type == VALUE_INTEGER  ? "number (integer)"
                           : type == VALUE_DOUBLE ? "number (double)"
                                                  : value_type_name(type);
        if (property->types[type]) buffer_printf(names, "%s%s", names->size ? ", " : "", name);
    }
    struct slice list = arena_read(&scope->arena, names);
    document_warn(scope,
                  "%.*s holds several types: %.*s. They sort apart, and an inequality matches only "
                  "its operand's",
                  SLICE_PRINTF(property->name), SLICE_PRINTF(list));
    buffer_clear(names);
}

static bool holds_values(const struct property *property)
{
    for (enum value_type type = VALUE_NULL; type < VALUE_OBJECT; type++)
        if (property->types[type]) return true;
    return false;
}

/* Returns the property, or NULL. */
static const struct property *check_property(struct scope *scope, const struct kind *kind,
                                             struct slice name, bool compared)
{
    if (!name.size || slice_equal(name, KEY_PROPERTY)) return NULL;
    const struct property *property = kind_property(kind, name);
    if (!property || !property->entities)
        document_warn(scope, "no %.*s has the property %.*s", SLICE_PRINTF(kind->name),
                      SLICE_PRINTF(name));
    else if (property->types[VALUE_OBJECT] && !holds_values(property))
        document_warn(scope, "%.*s holds only objects: name a property inside them, after a dot",
                      SLICE_PRINTF(name));
    else if (compared && is_mixed(property))
        warn_of_types(scope, property);
    return property;
}

static bool holds_type(const struct property *property, enum value_type type)
{
    if (type == VALUE_INTEGER || type == VALUE_DOUBLE)
        return property->types[VALUE_INTEGER] || property->types[VALUE_DOUBLE];
    return property->types[type];
}

/* `born > '2020-01-01'` finds no times, and `age = '30'` no numbers. */
static void check_operand(struct scope *scope, const struct property *property,
                          const struct value *operand)
{
    if (operand->type != VALUE_NULL && !holds_type(property, operand->type) &&
        holds_values(property))
        document_warn(scope, "%.*s is compared with a value of type %s, and never holds one",
                      SLICE_PRINTF(property->name), value_type_name(operand->type));
}

static void check_filter(struct scope *scope, const struct kind *kind, const struct filter *filter)
{
    const struct property *property =
        check_property(scope, kind, filter->property, filter->low || filter->high);
    if (!property) return;
    for (size_t i = 0; i < filter->equal_count; i++)
        check_operand(scope, property, &filter->equals[i]);
    if (filter->low) check_operand(scope, property, filter->low->values);
    if (filter->high) check_operand(scope, property, filter->high->values);
}

void query_warn(struct scope *scope, const struct query *query)
{
    const struct question *question = &query->question;
    if (!question->kind.size) return;
    const struct kind *kind = namespace_kind(scope->namespace, question->kind);
    if (!kind || !skiplist_count(kind->keys->rows)) {
        document_warn(scope, "no entity has the kind %.*s", SLICE_PRINTF(question->kind));
        return;
    }
    for (size_t i = 0; i < question->order.count; i++)
        check_property(scope, kind, question->order.columns[i].property, true);
    for (size_t i = 0; i < query->select->aggregate_count; i++)
        check_property(scope, kind, query->select->aggregates[i].property, true);
    for (size_t i = 0; i < question->branches.count; i++) {
        const struct branch *branch = &question->branches.items[i];
        for (size_t f = 0; f < branch->filter_count; f++)
            check_filter(scope, kind, &branch->filters[f]);
    }
}
