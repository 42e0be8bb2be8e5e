#include "core/query/advice.h"

static void advise(struct scope *scope, const struct question *question,
                   struct schema_change change)
{
    struct arena *arena = &scope->arena;
    if (scope->advice.size) return;
    if (!question->kind.size) {
        if (question->allow_scan) return;
        arena_refuse(arena, ERROR_BAD_GQL,
                     "without FROM, a query filters and sorts only on __key__: name a kind, or "
                     "add ALLOW SCAN");
    }
    change.kind = question->kind;
    schema_write_gql(&arena->scratch, &change);
    scope->advice = arena_keep_scratch(arena);
    if (question->allow_scan) return;
    if (scope->advice.size >= ERROR_MESSAGE_SIZE)
        arena_refuse(arena, ERROR_NEEDS_INDEX,
                     "the statement to run is too long for an error: EXPLAIN the query with ALLOW "
                     "SCAN, and read its advice");
    arena_refuse(arena, ERROR_NEEDS_INDEX, "%.*s", SLICE_PRINTF(scope->advice));
}

void advise_inclusion(struct scope *scope, const struct question *question, struct slice property)
{
    const struct index *index;
    if (!property.size || slice_equal(property, KEY_PROPERTY) ||
        plan_find_built_in(question, plan_kind(scope, question->kind), property, &index))
        return;
    struct index_column column = {property, false};
    advise(scope, question,
           (struct schema_change){.action = SCHEMA_INCLUDE, .columns = &column, .column_count = 1});
}

void advise_index(struct scope *scope, const struct question *question,
                  const struct index_shape *shape)
{
    if (shape->column_count <= INDEX_COLUMNS_MAX)
        advise(scope, question,
               (struct schema_change){.action = SCHEMA_CREATE_INDEX,
                                      .columns = shape->columns,
                                      .column_count = shape->column_count,
                                      .ancestor = shape->ancestor});
    else if (!question->allow_scan)
        arena_refuse(&scope->arena, ERROR_TOO_LARGE,
                     "the query needs an index of more than %d columns: add ALLOW SCAN",
                     INDEX_COLUMNS_MAX);
}
