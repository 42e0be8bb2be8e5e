#include "core/transaction/export_lines.h"

#include <errno.h>

#include "core/base/decimal.h"
#include "core/entity/escape.h"
#include "core/entity/json.h"
#include "core/entity/key.h"
#include "core/entity/schema.h"

/* `name` has its punctuation. Zero is left out. */
static void write_member(struct buffer *out, struct slice name, uint64_t number)
{
    char *to = number ? buffer_reserve(out, name.size + DECIMAL_SIZE_MAX) : NULL;
    if (to) buffer_end_at(out, decimal_write(slice_copy(to, name), number));
}

void export_write_entity(struct buffer *out, const struct entity *entity)
{
    struct slice json = entity_json(entity);
    buffer_append(out, SLICE("{\"key\":"));
    key_write_json(out, entity_key(entity));
    write_member(out, SLICE(",\"flags\":"), entity->flags);
    write_member(out, SLICE(",\"expires\":"), entity->expires);
    if (json.data[0] == '{' && json.data[json.size - 1] == '}' &&
        !memchr(json.data, '\n', json.size) && !memchr(json.data, '\r', json.size)) {
        buffer_append(out, SLICE(",\"value\":"));
        buffer_append(out, json);
    } else {
        buffer_append(out, SLICE(",\"json\":"));
        json_write_string(out, json);
    }
    buffer_append(out, SLICE("}\n"));
}

void export_write_counter(struct buffer *out, struct slice name, struct counter_state state)
{
    char key[ADDRESS_SIZE_MAX + 2], total[DECIMAL_SIZE_MAX];
    char *key_end = slice_copy(slice_copy(key, SLICE("/#")), name);
    char *total_end = decimal_write_signed(total, state.total);
    buffer_append(out, SLICE("{\"key\":"));
    json_write_string(out, (struct slice){key, (size_t)(key_end - key)});
    write_member(out, SLICE(",\"expires\":"), state.expires);
    buffer_append(out, SLICE(",\"total\":"));
    buffer_append(out, (struct slice){total, (size_t)(total_end - total)});
    buffer_append(out, SLICE("}\n"));
}

enum section { SECTION_INDEXING, SECTION_RESERVATIONS, SECTION_DECLARATIONS, SECTION_QUERIES };

/* Sorts lines as rows of | section | kind | 00 | escaped property | 00 | line |. */
struct sorter {
    struct skiplist *rows;
    struct buffer row, text;
    bool failed;
};

static void start_row(struct sorter *sorter, enum section section, struct slice kind,
                      struct slice property)
{
    buffer_clear(&sorter->text);
    buffer_clear(&sorter->row);
    buffer_append_byte(&sorter->row, section);
    buffer_append(&sorter->row, kind);
    buffer_append_byte(&sorter->row, 0);
    escape_append(&sorter->row, property);
    buffer_append_byte(&sorter->row, 0);
}

static void end_row(struct sorter *sorter)
{
    buffer_append(&sorter->row, SLICE("}\n"));
    sorter->failed |= sorter->row.failed || sorter->text.failed ||
                      skiplist_insert(sorter->rows, buffer_slice(&sorter->row)) == -ENOMEM;
}

static void add_declaration(void *context, const struct schema_change *change)
{
    struct sorter *sorter = context;
    enum section section = change->kind.size ? SECTION_DECLARATIONS : SECTION_QUERIES;
    struct slice property = {0};
    /* Sorted by property, ALL comes first, and an object before what it holds. */
    if (change->action == SCHEMA_EXCLUDE || change->action == SCHEMA_INCLUDE) {
        section = SECTION_INDEXING;
        if (change->column_count) property = change->columns[0].property;
    }
    start_row(sorter, section, change->kind, property);
    schema_write_gql(&sorter->text, change);
    buffer_append(&sorter->row, SLICE("{\"gql\":"));
    json_write_string(&sorter->row, buffer_slice(&sorter->text));
    end_row(sorter);
}

static void add_reservation(struct sorter *sorter, const struct kind *kind)
{
    if (!kind->last_id) return;
    struct buffer plain = {0}, key = {0};
    start_row(sorter, SECTION_RESERVATIONS, kind->name, (struct slice){0});
    escape_undo(&plain, kind->name);
    key_append_id(&key, buffer_slice(&plain), 1);
    if (!plain.failed && !key.failed) key_write_text(&sorter->text, buffer_slice(&key));
    sorter->failed |= plain.failed || key.failed;
    buffer_free(&plain);
    buffer_free(&key);

    buffer_append(&sorter->row, SLICE("{\"key\":"));
    json_write_string(&sorter->row,
                      slice_head(buffer_slice(&sorter->text), sorter->text.size - strlen(":1")));
    write_member(&sorter->row, SLICE(",\"reserved\":"), kind->last_id);
    end_row(sorter);
}

void export_write_schema(struct buffer *head, struct buffer *tail,
                         const struct namespace *namespace)
{
    struct sorter sorter = {.rows = skiplist_new()};
    if (!sorter.rows) {
        tail->failed = true;
        return;
    }
    for (const struct kind *kind = namespace_kinds(namespace); kind; kind = kind->hh.next) {
        schema_list_kind(namespace, kind, add_declaration, &sorter);
        add_reservation(&sorter, kind);
    }
    schema_list_queries(namespace, add_declaration, &sorter);

    for (struct skiplist_cursor at = skiplist_seek_rank(sorter.rows, 0); skiplist_row(&at).size;
         skiplist_next(&at)) {
        struct slice row = skiplist_row(&at);
        const char *line = (const char *)memrchr(row.data, 0, row.size) + 1;
        buffer_append(row.data[0] == SECTION_INDEXING ? head : tail,
                      slice_skip(row, (size_t)(line - row.data)));
    }
    tail->failed |= sorter.failed;
    skiplist_free(sorter.rows);
    buffer_free(&sorter.row);
    buffer_free(&sorter.text);
}
