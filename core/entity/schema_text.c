/* Schema changes as the GQL that makes them. */
#include <strings.h>

#include "core/entity/escape.h"
#include "core/entity/state.h"

/* The words that could be misread where these statements have a name. */
static bool is_ambiguous(struct slice name)
{
    static const char *const words[] = {"ALL", "IF", "PARENT"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (name.size == strlen(words[i]) && !strncasecmp(name.data, words[i], name.size))
            return true;
    return false;
}

static bool is_bare(struct slice name)
{
    for (size_t i = 0; i < name.size; i++) {
        unsigned char c = (unsigned char)name.data[i];
        bool letter = ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= 0x80 && c < 0xf0);
        if (!letter && c != '_' && c != '$' && (i == 0 || c < '0' || c > '9')) return false;
    }
    return name.size && !is_ambiguous(name);
}

void schema_write_name(struct buffer *out, struct slice name)
{
    if (is_bare(name)) {
        buffer_append(out, name);
        return;
    }
    buffer_append_byte(out, '`');
    for (size_t i = 0; i < name.size; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        if (byte < ' ' || byte == 0x7f)
            buffer_printf(out, "\\x%02x", byte);
        else
            buffer_printf(out, byte == '`' || byte == '\\' ? "\\%c" : "%c", byte);
    }
    buffer_append_byte(out, '`');
}

static void write_kind(struct buffer *out, const char *before, struct slice kind)
{
    struct buffer plain = {0};
    escape_undo(&plain, kind);
    buffer_append(out, slice_from_string(before));
    schema_write_name(out, buffer_slice(&plain));
    out->failed |= plain.failed;
    buffer_free(&plain);
}

/* Part by part, unless a part is empty. */
void schema_write_property(struct buffer *out, struct slice name)
{
    bool whole = !name.size || name.data[0] == '.' || name.data[name.size - 1] == '.' ||
                 memmem(name.data, name.size, "..", 2);
    for (const char *dot; !whole && (dot = memchr(name.data, '.', name.size));) {
        schema_write_name(out, slice_head(name, (size_t)(dot - name.data)));
        buffer_append_byte(out, '.');
        name = slice_skip(name, (size_t)(dot - name.data) + 1);
    }
    schema_write_name(out, name);
}

/* `none` stands for an empty list. */
static void write_columns(struct buffer *out, const struct index_column *columns, size_t count,
                          const char *none)
{
    for (size_t i = 0; i < count; i++) {
        buffer_append(out, i ? SLICE(", ") : SLICE(" ("));
        schema_write_property(out, columns[i].property);
        if (columns[i].descending) buffer_append(out, SLICE(" DESC"));
    }
    buffer_append(out, slice_from_string(count ? ")" : none));
}

void schema_write_shape(struct buffer *out, const struct index_shape *shape)
{
    if (shape->kind.size)
        write_kind(out, "", shape->kind);
    else
        buffer_append_byte(out, '*');
    if (shape->ancestor) buffer_append(out, SLICE(" ANCESTOR"));
    write_columns(out, shape->columns, shape->column_count, " (__key__)");
}

static void write_requirement(struct buffer *out, const struct schema_change *change)
{
    const struct requirement *requirement = &change->requirement;
    buffer_append(out, SLICE(" REQUIRE "));
    schema_write_property(out, requirement->property);
    buffer_append(out, requirement->array ? SLICE(" ARRAY OF ") : SLICE(" "));
    const char *type =
        requirement->type == VALUE_DOUBLE ? "number" : value_type_name(requirement->type);
    for (; *type; type++) buffer_append_byte(out, (unsigned char)(*type - 'a' + 'A'));
    if (requirement->not_null) buffer_append(out, SLICE(" NOT NULL"));
    if (change->target.size) write_kind(out, " REFERENCES ", change->target);
}

static void write_alteration(struct buffer *out, const struct schema_change *change)
{
    write_kind(out, "ALTER KIND ", change->kind);
    switch (change->action) {
    case SCHEMA_EXCLUDE:
    case SCHEMA_INCLUDE:
        buffer_printf(out, change->action == SCHEMA_EXCLUDE ? " EXCLUDE" : " INCLUDE");
        write_columns(out, change->columns, change->column_count, " ALL");
        break;
    case SCHEMA_REQUIRE: write_requirement(out, change); break;
    case SCHEMA_INTERLEAVE:
        write_kind(out, " INTERLEAVE IN PARENT ", change->target);
        if (change->cascades) buffer_append(out, SLICE(" ON DELETE CASCADE"));
        break;
    case SCHEMA_DROP_RULE:
        buffer_append(out, SLICE(" DROP RULE "));
        if (change->requirement.property.size)
            schema_write_property(out, change->requirement.property);
        else
            buffer_append(out, SLICE("PARENT"));
        break;
    default: buffer_printf(out, " IDS %s", change->scattered ? "SCATTERED" : "SEQUENTIAL");
    }
}

void schema_write_gql(struct buffer *out, const struct schema_change *change)
{
    switch (change->action) {
    case SCHEMA_CREATE_INDEX:
    case SCHEMA_DROP_INDEX:
        buffer_append(out, change->action == SCHEMA_DROP_INDEX ? SLICE("DROP") : SLICE("CREATE"));
        buffer_append(out, change->unique ? SLICE(" UNIQUE INDEX ON ") : SLICE(" INDEX ON "));
        schema_write_shape(out, &(struct index_shape){change->kind, change->ancestor,
                                                      change->column_count, change->columns});
        break;
    case SCHEMA_CREATE_QUERY:
        buffer_append(out, SLICE("CREATE QUERY "));
        schema_write_name(out, change->name);
        buffer_append(out, SLICE(" AS "));
        buffer_append(out, change->text);
        break;
    case SCHEMA_DROP_QUERY:
        buffer_append(out, SLICE("DROP QUERY "));
        schema_write_name(out, change->name);
        break;
    default: write_alteration(out, change);
    }
}

struct schema_quote schema_quote(struct schema_change change)
{
    struct schema_quote quote = {0};
    struct buffer text = {0};
    schema_write_gql(&text, &change);
    slice_copy(quote.text, slice_head(buffer_slice(&text), sizeof quote.text - 1));
    buffer_free(&text);
    return quote;
}
