/* DELETE FROM. It gathers keys, then commits their deletion, while its pin keeps other writers out.
 * As many as a transaction may write go in one commit. More than that go in small ones, unless a
 * rule could refuse one of those after others were done. */
#include "core/base/varint.h"
#include "core/entity/commit.h"
#include "core/entity/key.h"
#include "core/query/document.h"
#include "core/query/query.h"
#include "core/transaction/transaction.h"

enum {
    ATOMIC_COUNT_MAX = 10000,
    GUARDED_COUNT_MAX = 100000, /* The same where a rule could refuse. */
    PIECE_COUNT_MAX = 200,
    PIECE_BYTES_MAX = 32 << 10,
};

struct deletion {
    struct task task;
    struct question question;
    struct rows *rows; /* NULL while the gathered keys are being deleted. */
    struct buffer *keys, *last, *writes;
    size_t gathered;
    struct reader pending; /* Of `keys`. */
    bool guarded;          /* A rule could refuse it. */
    bool has_all;          /* Nothing matches beyond what is gathered. */
    size_t deleted;
};

struct guard_search {
    const struct namespace *namespace;
    struct slice origin; /* The statement's kind. */
    struct slice doomed; /* That, or one that a cascade leads to. */
    bool found;
};

static bool is_guarded(struct guard_search search);

/* A kind has one parent kind, so cascades can run in a circle only through the origin. */
static void consider_rule(void *context, const struct schema_change *rule)
{
    struct guard_search *search = context;
    if (search->found || !slice_equal(rule->target, search->doomed)) return;
    struct guard_search beneath = {search->namespace, search->origin, rule->kind, false};
    search->found =
        !rule->cascades || (!slice_equal(rule->kind, search->origin) && is_guarded(beneath));
}

/* Whether some entity is under a rule that could refuse the deletion of a doomed one. */
static bool is_guarded(struct guard_search search)
{
    for (const struct kind *kind = namespace_kinds(search.namespace); kind; kind = kind->hh.next)
        if (kind->rule_count && skiplist_count(kind->keys->rows))
            schema_list_kind(search.namespace, kind, consider_rule, &search);
    return search.found;
}

/* A commit spoils the plan, so each round makes its own and resumes as a cursor would. */
static void begin_round(struct deletion *deletion, struct scope *scope)
{
    struct paging paging = {.limit = deletion->guarded ? GUARDED_COUNT_MAX : ATOMIC_COUNT_MAX};
    if (scope->transaction) paging.limit = NO_LIMIT;
    paging.start = arena_read(&scope->arena, deletion->last);
    rows_close_all(scope);
    deletion->rows = rows_open(scope, plan_make(scope, &deletion->question), paging);
    deletion->rows->looks_beyond = true;
    buffer_clear(deletion->keys);
}

static void take_key(struct deletion *deletion, struct scope *scope, const struct row *row)
{
    struct arena *arena = &scope->arena;
    key_expand(&arena->scratch, deletion->question.kind, row->short_key);
    struct slice key = arena_read(arena, &arena->scratch);
    buffer_clear(&arena->scratch);
    scope_spend(scope, COST_ROW);
    if (scope->transaction) {
        arena_require(arena, transaction_delete(scope->transaction, scope->caller, key));
        deletion->deleted++;
        return;
    }
    varint_append_string(deletion->keys, key);
    arena_hold(arena, deletion->last, row->position.bytes);
    deletion->gathered++;
}

static enum status gather(struct deletion *deletion, struct scope *scope)
{
    struct row row;
    enum status status;
    while ((status = rows_next(deletion->rows, &row)) == STATUS_OK) take_key(deletion, scope, &row);
    if (status == STATUS_AGAIN) return status;
    deletion->has_all = !deletion->rows->limited;
    if (deletion->guarded && !deletion->has_all)
        return refuse(scope->arena.error, ERROR_TOO_LARGE,
                      "more than %d entities match, and a rule depends on their kind: narrow the "
                      "WHERE, or delete what depends on them first",
                      GUARDED_COUNT_MAX);
    deletion->pending = (struct reader){arena_read(&scope->arena, deletion->keys), false};
    deletion->rows = NULL;
    return STATUS_OK;
}

/* How many of the gathered keys one slice can delete. */
static size_t piece_count(const struct deletion *deletion, struct scope *scope)
{
    struct reader keys = deletion->pending;
    size_t count = 0, bytes = 0;
    for (; count < deletion->gathered && count < PIECE_COUNT_MAX && bytes < PIECE_BYTES_MAX;
         count++) {
        const struct entity *entity =
            namespace_lookup(scope->namespace, scope->caller, reader_string(&keys));
        if (entity) bytes += entity->json_size;
    }
    return count;
}

static enum status commit_some(struct deletion *deletion, struct scope *scope)
{
    bool at_once = deletion->has_all && !deletion->deleted;
    struct commit commit = {
        .write_count = deletion->gathered, .holds_pin = true, .unfinished = !at_once};
    if (!at_once) commit.write_count = piece_count(deletion, scope);
    commit.writes = (struct write *)buffer_reserve(deletion->writes,
                                                   commit.write_count * sizeof *commit.writes);
    if (!commit.writes) return STATUS_NO_MEMORY;

    struct reader keys = deletion->pending;
    for (size_t i = 0; i < commit.write_count; i++)
        commit.writes[i] = (struct write){.key = reader_string(&keys)};
    enum status status = commit_run(&commit, scope->namespace, scope->caller);
    for (size_t i = 0; i < commit.write_count; i++) write_free(&commit.writes[i], scope->caller);
    if (status != STATUS_OK) return status;
    deletion->pending = keys;
    deletion->gathered -= commit.write_count;
    deletion->deleted += commit.write_count;
    return STATUS_OK;
}

static enum status deletion_step(struct task *task, struct scope *scope, struct buffer *out)
{
    struct deletion *deletion = (struct deletion *)task;
    enum status status = deletion->rows ? gather(deletion, scope) : STATUS_OK;
    if (status == STATUS_OK && deletion->gathered) status = commit_some(deletion, scope);
    if (status != STATUS_OK) return status;
    if (deletion->gathered) return STATUS_AGAIN;
    if (!deletion->has_all) {
        begin_round(deletion, scope);
        return STATUS_AGAIN;
    }
    document_open(out);
    buffer_printf(out, "{\"value\":{\"deleted\":%zu}}", deletion->deleted);
    document_close(scope, out, NULL);
    return STATUS_OK;
}

struct task *delete_open(struct scope *scope, const struct query *query)
{
    struct deletion *deletion = ARENA_NEW(&scope->arena, struct deletion, 1);
    deletion->task.step = deletion_step;
    deletion->question = query->question;
    deletion->question.any_order = true;
    struct slice kind = query->question.kind;
    deletion->guarded = is_guarded((struct guard_search){scope->namespace, kind, kind, false});
    deletion->keys = arena_buffer(&scope->arena);
    deletion->last = arena_buffer(&scope->arena);
    deletion->writes = arena_buffer(&scope->arena);
    begin_round(deletion, scope);
    return &deletion->task;
}
