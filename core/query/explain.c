/* EXPLAIN: runs the query, and answers with a row for each index range that it read. */
#include "core/entity/key.h"
#include "core/query/document.h"
#include "core/query/query.h"

struct explanation {
    struct task task;
    struct task *explained;
    struct buffer *discarded, *text;
    size_t row_count;
};

static void write_operator(struct buffer *text, struct slice property, enum condition_type type)
{
    static const char *const spellings[] = {
        [CONDITION_EQUAL] = "=",
        [CONDITION_LESS] = "<",
        [CONDITION_LESS_OR_EQUAL] = "<=",
        [CONDITION_GREATER] = ">",
        [CONDITION_GREATER_OR_EQUAL] = ">=",
        [CONDITION_ANCESTOR] = "HAS ANCESTOR",
    };
    if (text->size) buffer_append(text, SLICE(" AND "));
    schema_write_property(text, property);
    buffer_printf(text, " %s ", spellings[type]);
}

static void write_term(struct buffer *text, const struct term *term)
{
    write_operator(text, term->property, term->type);
    if (term->key.size)
        key_write_text(text, term->key);
    else
        value_write_json(text, *term->values);
}

/* The filter on the first column that the walks range over, or NULL. */
static const struct filter *ranged_filter(const struct stream *stream, const struct order *order)
{
    const struct placement *placement = &stream->placement;
    size_t column = stream->first_column;
    if (column == order->key) return &placement->branch->key;
    return branch_filter(placement->branch, placement->slots[column].property);
}

static void write_range(struct arena *arena, struct buffer *text, const struct walk *walk,
                        const struct filter *filter)
{
    const struct index_shape *shape = walk->shape;
    struct slice prefix = walk->prefix;
    if (shape->ancestor) {
        struct slice ancestor = slice_head(prefix, value_size(prefix, false));
        write_operator(text, KEY_PROPERTY, CONDITION_ANCESTOR);
        key_write_text(text, value_key(ancestor));
        prefix = slice_skip(prefix, ancestor.size);
    }
    for (const struct index_column *column = shape->columns; prefix.size; column++) {
        size_t size = value_size(prefix, column->descending);
        bytes_append(&arena->scratch, slice_head(prefix, size), column->descending);
        write_operator(text, column->property, CONDITION_EQUAL);
        value_write_json(text, value_from_bytes(arena_keep_scratch(arena), false));
        prefix = slice_skip(prefix, size);
    }
    if (filter && filter->low) write_term(text, filter->low);
    if (filter && filter->high && filter->high != filter->low) write_term(text, filter->high);
    if (!text->size) buffer_append(text, SLICE("all"));
}

/* Moves what `text` holds into a member of the row. */
static void write_text(struct arena *arena, struct buffer *out, const char *name,
                       struct buffer *text)
{
    document_write_name(out, slice_from_string(name));
    json_write_string(out, arena_read(arena, text));
    buffer_clear(text);
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void write_stream(struct explanation *explanation, struct scope *scope, struct buffer *out,
                         const struct plan *plan, size_t branch)
{
    struct arena *arena = &scope->arena;
    const struct stream *stream = &plan->merge.streams[branch];
    bool reads_entities = stream->unchecked || plan->repeats || plan->method != METHOD_STREAM;
    for (const struct walk *walk = stream->walks; walk < stream->walks + stream->walk_count;
         walk++) {
        buffer_printf(out, "%s{\"value\":{\"branch\":%zu", explanation->row_count++ ? "," : "",
                      branch + 1);
        schema_write_shape(explanation->text, walk->shape);
        write_text(arena, out, "index", explanation->text);
        write_range(arena, explanation->text, walk, ranged_filter(stream, plan->merge.order));
        write_text(arena, out, "range", explanation->text);
        if (explanation->row_count == 1 && scope->advice.size) {
            buffer_append(explanation->text, scope->advice);
            write_text(arena, out, "advice", explanation->text);
        }
        buffer_printf(out,
                      ",\"backwards\":%s,\"rows_visited\":%zu,\"reads_entities\":%s,\"scan\":%s}}",
                      truth(walk->flipped & 1), (size_t)walk->visited, truth(reads_entities),
                      truth(plan->scans));
    }
}

/* Readers are listed newest first. */
static void write_readers(struct explanation *explanation, struct scope *scope, struct buffer *out,
                          const struct rows *rows)
{
    if (!rows) return;
    write_readers(explanation, scope, out, rows->next);
    for (size_t i = 0; i < rows->plan->merge.stream_count; i++)
        write_stream(explanation, scope, out, rows->plan, i);
}

static enum status explanation_step(struct task *task, struct scope *scope, struct buffer *out)
{
    struct explanation *explanation = (struct explanation *)task;
    buffer_clear(explanation->discarded);
    enum status status =
        explanation->explained->step(explanation->explained, scope, explanation->discarded);
    if (status != STATUS_OK) return status;
    document_open(out);
    write_readers(explanation, scope, out, scope->readers);
    document_close(scope, out, NULL);
    return STATUS_OK;
}

struct task *explain_open(struct scope *scope, struct task *explained)
{
    struct explanation *explanation = ARENA_NEW(&scope->arena, struct explanation, 1);
    explanation->task.step = explanation_step;
    explanation->explained = explained;
    explanation->discarded = arena_buffer(&scope->arena);
    explanation->text = arena_buffer(&scope->arena);
    return &explanation->task;
}
