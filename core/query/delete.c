/* DELETE FROM. It gathers keys, then commits their deletion, while its pin keeps other writers out.
 * As many as a transaction may write go in one commit. More than that go in small ones. */
#include "core/base/varint.h"
#include "core/entity/commit.h"
#include "core/entity/key.h"
#include "core/query/document.h"
#include "core/query/query.h"
#include "core/transaction/transaction.h"

enum { ATOMIC_COUNT_MAX = 10000, COMMIT_COUNT = 200 };

struct deletion {
    struct task task;
    struct question question;
    struct rows *rows; /* NULL while the gathered keys are being deleted. */
    struct buffer *keys, *last, *writes;
    size_t gathered;
    struct reader pending; /* Of `keys`. */
    bool has_all;          /* Nothing matches beyond what is gathered. */
    size_t deleted;
};

/* A commit spoils the plan, so each round makes its own and resumes as a cursor would. */
static void begin_round(struct deletion *deletion, struct scope *scope)
{
    struct paging paging = {.limit = scope->transaction ? NO_LIMIT : ATOMIC_COUNT_MAX};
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
    deletion->pending = (struct reader){arena_read(&scope->arena, deletion->keys), false};
    deletion->rows = NULL;
    return STATUS_OK;
}

static enum status commit_some(struct deletion *deletion, struct scope *scope)
{
    bool at_once = deletion->has_all && !deletion->deleted;
    struct commit commit = {.write_count = deletion->gathered, .holds_pin = true};
    if (!at_once && commit.write_count > COMMIT_COUNT) commit.write_count = COMMIT_COUNT;
    commit.writes = (struct write *)buffer_reserve(deletion->writes,
                                                   commit.write_count * sizeof *commit.writes);
    if (!commit.writes) return STATUS_NO_MEMORY;

    struct reader keys = deletion->pending;
    for (size_t i = 0; i < commit.write_count; i++)
        commit.writes[i] = (struct write){.key = reader_string(&keys)};
    enum status status = commit_run(&commit, scope->namespace, scope->caller);
    for (size_t i = 0; i < commit.write_count; i++) write_free(&commit.writes[i], scope->caller);

    struct error *error = &scope->caller->error;
    if (status == STATUS_REFUSED && deletion->deleted)
        return refuse(error, error->code, "stopped after deleting %zu entities: %s",
                      deletion->deleted, error->message);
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
    deletion->keys = arena_buffer(&scope->arena);
    deletion->last = arena_buffer(&scope->arena);
    deletion->writes = arena_buffer(&scope->arena);
    begin_round(deletion, scope);
    return &deletion->task;
}
