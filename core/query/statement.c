/* The job that runs a statement, and its locking. A read does its first slice under the namespace's
 * lock, which is all that most need. One that goes on trades the lock for a pin. */
#include "core/query/statement.h"

#include "core/base/memory.h"
#include "core/query/document.h"
#include "core/query/listing.h"
#include "core/query/query.h"
#include "core/transaction/transaction.h"

enum { FIRST_BLOCK_SIZE = 6 * 1024 }; /* Holds all of a usual query, so it allocates little else. */

struct progress {
    struct syntax *syntax;
    struct json_tree bindings;
    struct query *query;
    struct task *task;
    struct task *counters;
    struct job *schema_job;
    bool locked, pinned;
    enum pin pin;
};

struct statement {
    struct job job;
    struct scope scope;
    struct slice namespace, text;
    bool read_only;
    struct progress progress;
    alignas(max_align_t) char first_block[FIRST_BLOCK_SIZE];
    char strings[];
};

static void begin(struct statement *statement, struct caller *caller)
{
    struct scope *scope = &statement->scope;
    arena_init(&scope->arena, statement->first_block, FIRST_BLOCK_SIZE, &caller->error);
    scope->caller = caller;
    scope->bindings = &statement->progress.bindings.root;
    scope->readers = NULL;
    scope->warnings = NULL;
    scope->advice = (struct slice){0};
    statement->progress = (struct progress){0};
}

static void unlock(struct statement *statement)
{
    if (statement->progress.locked)
        namespace_unlock(statement->scope.namespace, statement->scope.caller);
    statement->progress.locked = false;
}

/* Lets go of everything, and leaves the statement as it was before its first step. */
static void reset(struct statement *statement)
{
    struct scope *scope = &statement->scope;
    struct progress *progress = &statement->progress;
    unlock(statement);
    if (progress->pinned) namespace_unpin(scope->namespace, progress->pin);
    if (progress->counters) show_counters_close(progress->counters, scope);
    if (progress->schema_job) progress->schema_job->free(progress->schema_job, scope->caller);
    rows_close_all(scope);
    json_tree_free(&progress->bindings);
    arena_free(&scope->arena);
    begin(statement, scope->caller);
}

static void check_allowed(struct statement *statement, enum syntax_type type)
{
    struct scope *scope = &statement->scope;
    if (type >= SYNTAX_DELETE && statement->read_only)
        arena_refuse(&scope->arena, ERROR_UNSUPPORTED,
                     "a get only reads: send this statement with gql, or as the value of a set");
    if (type > SYNTAX_DELETE && scope->transaction)
        arena_refuse(&scope->arena, ERROR_UNSUPPORTED,
                     "CREATE, DROP and ALTER cannot run inside a transaction");
    if (scope->transaction)
        arena_require(&scope->arena, transaction_check(scope->transaction, scope->caller));
}

static void parse(struct statement *statement)
{
    struct scope *scope = &statement->scope;
    struct syntax *syntax = syntax_parse(&scope->arena, statement->namespace, statement->text);
    check_allowed(statement, syntax->type);
    struct json_tree *bindings = &statement->progress.bindings;
    if (syntax->bindings.size)
        arena_require(&scope->arena,
                      json_parse_object(bindings, syntax->bindings, scope->arena.error));
    if (syntax->type == SYNTAX_SELECT || syntax->type == SYNTAX_DELETE)
        statement->progress.query = query_prepare(scope, &syntax->select);
    statement->progress.syntax = syntax;
}

/* The stored query, with the paging that RUN gives it. Needs the lock. */
static const struct select *stored_select(struct statement *statement, const struct syntax *run)
{
    struct arena *arena = &statement->scope.arena;
    struct slice text =
        arena_copy(arena, namespace_stored_query(statement->scope.namespace, run->name));
    if (!text.size)
        arena_refuse(arena, ERROR_BAD_GQL, "there is no stored query %.*s: see SHOW QUERIES",
                     SLICE_PRINTF(run->name));
    struct select *select = &syntax_parse(arena, statement->namespace, text)->select;
    if (run->select.limit.count) select->limit = run->select.limit;
    if (run->select.offset.count) select->offset = run->select.offset;
    select->continuation = run->select.continuation;
    select->allow_scan |= run->select.allow_scan;
    return select;
}

static enum status lock(struct statement *statement)
{
    enum status status = namespace_lock(statement->scope.namespace, statement->scope.caller);
    statement->progress.locked = status == STATUS_OK;
    return status;
}

/* Trades the lock for a pin. */
static bool pin(struct statement *statement, enum pin pin)
{
    struct progress *progress = &statement->progress;
    progress->pin = pin;
    progress->pinned = namespace_pin(statement->scope.namespace, statement->scope.caller, pin);
    unlock(statement);
    return progress->pinned;
}

static enum status open_query(struct statement *statement)
{
    struct scope *scope = &statement->scope;
    struct progress *progress = &statement->progress;
    enum status status = lock(statement);
    if (status != STATUS_OK) return status;

    const struct query *query = progress->query;
    if (!query) query = query_prepare(scope, stored_select(statement, progress->syntax));
    query_warn(scope, query);
    if (progress->syntax->type == SYNTAX_DELETE) {
        if (!pin(statement, scope->transaction ? PIN_TO_READ : PIN_TO_WRITE)) return STATUS_BUSY;
        progress->task = delete_open(scope, query);
    } else {
        progress->task =
            (query->select->aggregate_count ? aggregate_open : page_open)(scope, query);
    }
    if (progress->syntax->explain) progress->task = explain_open(scope, progress->task);
    return STATUS_OK;
}

static enum status run_query(struct statement *statement, struct buffer *out)
{
    struct scope *scope = &statement->scope;
    struct progress *progress = &statement->progress;
    enum status status = progress->task ? STATUS_OK : open_query(statement);
    if (status != STATUS_OK) return status;

    size_t start = out->size;
    status = progress->task->step(progress->task, scope, out);
    if (status == STATUS_OK && scope->transaction) rows_report_all(scope);
    if (status != STATUS_AGAIN || progress->pinned || pin(statement, PIN_TO_READ)) return status;
    out->size = start;
    reset(statement);
    return STATUS_BUSY;
}

static enum status run_listing(struct statement *statement, struct buffer *out)
{
    struct scope *scope = &statement->scope;
    const struct syntax *syntax = statement->progress.syntax;
    enum status status = syntax->type == SYNTAX_SHOW_NAMESPACES ? STATUS_OK : lock(statement);
    if (status != STATUS_OK) return status;
    if (scope->transaction && syntax->type != SYNTAX_SHOW_NAMESPACES &&
        syntax->type != SYNTAX_SHOW_QUERIES)
        arena_require(&scope->arena, transaction_read_kind(scope->transaction, scope->caller,
                                                           scope->namespace, syntax->name));
    struct listing *listing = listing_new(scope, syntax, syntax->name);
    switch (syntax->type) {
    case SYNTAX_SHOW_NAMESPACES: show_namespaces(listing); break;
    case SYNTAX_SHOW_KINDS: show_kinds(listing); break;
    case SYNTAX_SHOW_INDEXES: show_indexes(listing); break;
    case SYNTAX_SHOW_QUERIES: show_queries(listing); break;
    default: show_kind(listing, syntax->name);
    }
    unlock(statement);
    listing_write(listing, out);
    return STATUS_OK;
}

static enum status run_counters(struct statement *statement, struct buffer *out)
{
    struct progress *progress = &statement->progress;
    if (!progress->counters)
        progress->counters = show_counters_open(&statement->scope, progress->syntax);
    return progress->counters->step(progress->counters, &statement->scope, out);
}

static enum status change_schema(struct statement *statement, struct buffer *out)
{
    struct scope *scope = &statement->scope;
    struct progress *progress = &statement->progress;
    if (!progress->schema_job) {
        struct job *job;
        enum status status =
            schema_start(scope->namespace, scope->caller, &progress->syntax->change, &job);
        if (status != STATUS_OK) return status;
        progress->schema_job = job;
    }
    return progress->schema_job->step(progress->schema_job, scope->caller, out);
}

static enum status without_rows(struct statement *statement, struct buffer *out, enum status status)
{
    if (status != STATUS_OK) return status;
    document_open(out);
    document_close(&statement->scope, out, NULL);
    return STATUS_OK;
}

/* A namespace is lent for one turn, so it is found again until something retains it. */
static void find_namespace(struct statement *statement)
{
    const struct progress *progress = &statement->progress;
    struct scope *scope = &statement->scope;
    if (progress->pinned || progress->counters || progress->schema_job) return;
    arena_require(&scope->arena,
                  catalog_find(scope->caller, statement->namespace, &scope->namespace));
}

static enum status run(struct statement *statement, struct buffer *out)
{
    if (!statement->progress.syntax) parse(statement);
    const struct syntax *syntax = statement->progress.syntax;
    struct caller *caller = statement->scope.caller;
    if (syntax->type == SYNTAX_CREATE_NAMESPACE)
        return without_rows(statement, out,
                            catalog_create(caller, syntax->name, syntax->change.lenient));
    if (syntax->type == SYNTAX_DROP_NAMESPACE)
        return without_rows(statement, out,
                            catalog_drop(caller, syntax->name, syntax->change.lenient));

    find_namespace(statement);
    switch (syntax->type) {
    case SYNTAX_SELECT:
    case SYNTAX_RUN:
    case SYNTAX_DELETE: return run_query(statement, out);
    case SYNTAX_SHOW_COUNTERS: return run_counters(statement, out);
    case SYNTAX_SCHEMA: return without_rows(statement, out, change_schema(statement, out));
    case SYNTAX_NOTHING: return without_rows(statement, out, STATUS_OK);
    default: return run_listing(statement, out);
    }
}

static enum status run_guarded(struct statement *statement, struct buffer *out)
{
    if (setjmp(statement->scope.arena.escape)) return statement->scope.arena.status;
    return run(statement, out);
}

/* Any error dooms the transaction that it happened in. */
static enum status conclude(struct transaction *transaction, struct caller *caller,
                            enum status status)
{
    if (status != STATUS_OK && transaction)
        transaction_fail(transaction, caller,
                         status == STATUS_REFUSED ? caller->error.message : "out of memory");
    return status;
}

static enum status statement_step(struct job *job, struct caller *caller, struct buffer *out)
{
    struct statement *statement = (struct statement *)job;
    statement->scope.budget = statement->progress.pinned ? COST_SLICE : COST_FIRST_SLICE;
    enum status status = run_guarded(statement, out);
    if (out->failed) status = STATUS_NO_MEMORY;
    if (status == STATUS_AGAIN || status == STATUS_BUSY) return status;
    reset(statement);
    return conclude(statement->scope.transaction, caller, status);
}

static void statement_free(struct job *job, struct caller *caller)
{
    (void)caller;
    reset((struct statement *)job);
    memory_free(job);
}

enum status statement_start(struct caller *caller, const struct statement_request *request,
                            struct job **job)
{
    if (request->text.size > STATEMENT_SIZE_MAX)
        return conclude(request->transaction, caller,
                        refuse(&caller->error, ERROR_TOO_LARGE,
                               "the statement has %zu bytes, and may have %d", request->text.size,
                               STATEMENT_SIZE_MAX));
    struct statement *statement =
        memory_alloc(sizeof *statement + request->namespace.size + request->text.size);
    if (!statement) return conclude(request->transaction, caller, STATUS_NO_MEMORY);

    char *text = slice_copy(statement->strings, request->namespace);
    slice_copy(text, request->text);
    statement->job = (struct job){statement_step, statement_free};
    statement->namespace = (struct slice){statement->strings, request->namespace.size};
    statement->text = (struct slice){text, request->text.size};
    statement->read_only = request->read_only;
    statement->scope.transaction = request->transaction;
    begin(statement, caller);
    *job = &statement->job;
    return STATUS_OK;
}

void statement_write_error(struct buffer *out, const struct error *error)
{
    buffer_printf(out, "{\"error\":{\"code\":\"%s\",\"message\":", error_code_name(error->code));
    json_write_string(out, slice_from_string(error->message));
    buffer_append(out, SLICE("}}"));
}
