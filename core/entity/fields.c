#include "core/entity/fields.h"

#include <stdlib.h>

#include "core/base/memory.h"
#include "core/entity/json.h"

/* Dotted names repeat their objects' names, so a small entity could otherwise ask for gigabytes. */
enum { NAME_BYTES_MAX = 32 << 20 };
enum { QUOTED_SIZE_MAX = 120, KEPT_CAPACITY_MAX = 256 << 10 };

/* Part of a buffer that may still move. */
struct extent {
    size_t start, size;
};

/* One place in the JSON where a property has a value, an object or an array. */
struct mention {
    struct extent name, value;
    enum value_type type;
    bool in_array;
};

static struct slice slice_at(const char *base, struct extent extent)
{
    return (struct slice){base + extent.start, extent.size};
}

static enum status flatten_object(struct fields_parser *parser, const struct json_node *object,
                                  const struct extent *outer, unsigned depth);

static enum status flatten(struct fields_parser *parser, const struct json_node *json,
                           struct extent name, bool in_array, unsigned depth)
{
    struct slice where = slice_at(parser->names.data, name);
    struct mention mention = {name, {parser->values.size, 0}, .in_array = in_array};
    enum status status =
        json_encode_value(&parser->values, json, where, &mention.type, parser->error);
    mention.value.size = parser->values.size - mention.value.start;
    buffer_append(&parser->mentions, (struct slice){(const char *)&mention, sizeof mention});
    if (status != STATUS_OK || mention.type < VALUE_OBJECT) return status;

    where = slice_head(where, QUOTED_SIZE_MAX);
    if (depth == JSON_DEPTH_MAX)
        return refuse(parser->error, ERROR_TOO_LARGE, "in %.*s, JSON nests more than %d deep",
                      SLICE_PRINTF(where), JSON_DEPTH_MAX);
    if (mention.type == VALUE_OBJECT) return flatten_object(parser, json, &name, depth + 1);
    if (in_array)
        return refuse(parser->error, ERROR_BAD_JSON,
                      "in %.*s, an array lies directly in an array; put it in an object",
                      SLICE_PRINTF(where));
    for (size_t i = 0; status == STATUS_OK && i < json->count; i++)
        status = flatten(parser, &json->items[i], name, true, depth + 1);
    return status;
}

static enum status add_name(struct fields_parser *parser, const struct extent *outer,
                            struct slice own, struct extent *name)
{
    struct buffer *names = &parser->names;
    *name = (struct extent){names->size, own.size + (outer ? outer->size + 1 : 0)};
    if (name->size > PROPERTY_NAME_SIZE_MAX)
        return refuse(parser->error, ERROR_TOO_LARGE,
                      "the dotted name of the property %.*s has %zu bytes; the limit is %d",
                      SLICE_PRINTF(slice_head(own, QUOTED_SIZE_MAX)), name->size,
                      PROPERTY_NAME_SIZE_MAX);
    if (names->size > NAME_BYTES_MAX)
        return refuse(parser->error, ERROR_TOO_LARGE,
                      "the dotted names of an entity's properties take more than %d MiB",
                      NAME_BYTES_MAX >> 20);
    char *to = buffer_reserve(names, name->size);
    if (!to) return STATUS_NO_MEMORY;
    if (outer) to = slice_copy(slice_copy(to, slice_at(names->data, *outer)), SLICE("."));
    buffer_end_at(names, slice_copy(to, own));
    return STATUS_OK;
}

static enum status flatten_object(struct fields_parser *parser, const struct json_node *object,
                                  const struct extent *outer, unsigned depth)
{
    for (size_t i = 0; i < object->count; i++) {
        struct extent name;
        enum status status = add_name(parser, outer, object->items[i].name, &name);
        if (status == STATUS_OK) status = flatten(parser, &object->items[i], name, false, depth);
        if (status != STATUS_OK) return status;
    }
    return STATUS_OK;
}

static int compare_mentions(const void *left, const void *right, void *context)
{
    const struct mention *a = left, *b = right;
    const struct fields_parser *parser = context;
    const char *names = parser->names.data, *values = parser->values.data;
    int order = slice_compare(slice_at(names, a->name), slice_at(names, b->name));
    if (!order) order = slice_compare(slice_at(values, a->value), slice_at(values, b->value));
    return order ? order : (int)a->type - (int)b->type;
}

/* Members come in order, so only arrays and dots can leave something to sort. */
static void sort_mentions(struct fields_parser *parser, struct mention *mentions, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (compare_mentions(&mentions[i - 1], &mentions[i], parser) <= 0) continue;
        qsort_r(mentions, count, sizeof *mentions, compare_mentions, parser);
        return;
    }
}

static void add_mention(struct field *field, struct value **next_value, struct value value,
                        bool in_array)
{
    *(in_array ? &field->element_types : &field->types) |= 1U << value.type;
    if (value.type >= VALUE_OBJECT) return;
    if (field->count && slice_equal(field->values[field->count - 1].bytes, value.bytes)) return;
    *(*next_value)++ = value;
    field->count++;
}

/* The allocation holds the fields, their values, and the bytes of both. */
static struct fields *gather(struct fields_parser *parser)
{
    struct mention *mentions = (struct mention *)parser->mentions.data;
    size_t count = parser->mentions.size / sizeof *mentions;
    size_t size = sizeof(struct fields) + count * (sizeof(struct field) + sizeof(struct value)) +
                  parser->names.size + parser->values.size;
    struct fields *fields = memory_alloc(size);
    if (!fields) return NULL;
    *fields = (struct fields){.memory = size};
    struct value *next_value = (struct value *)(fields->items + count);
    char *names = (char *)(next_value + count);
    char *values = slice_copy(names, buffer_slice(&parser->names));
    slice_copy(values, buffer_slice(&parser->values));

    sort_mentions(parser, mentions, count);
    struct field *field = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct mention *mention = &mentions[i];
        struct slice name = slice_at(names, mention->name);
        if (!field || !slice_equal(field->name, name)) {
            field = &fields->items[fields->count++];
            *field = (struct field){.name = name, .values = next_value};
        }
        struct value value = {slice_at(values, mention->value), mention->type};
        add_mention(field, &next_value, value, mention->in_array);
    }
    return fields;
}

static enum status parse(struct fields_parser *parser, struct slice json, struct fields **parsed)
{
    buffer_clear(&parser->names);
    buffer_clear(&parser->values);
    buffer_clear(&parser->mentions);
    /* So that even an empty value has an address. */
    if (!buffer_reserve(&parser->values, 0)) return STATUS_NO_MEMORY;
    enum status status = json_parse_object(&parser->tree, json, parser->error);
    if (status == STATUS_OK) status = flatten_object(parser, &parser->tree.root, NULL, 1);
    if (status != STATUS_OK) return status;
    if (!parser->values.failed && !parser->mentions.failed) *parsed = gather(parser);
    return *parsed ? STATUS_OK : STATUS_NO_MEMORY;
}

enum status fields_parse(struct fields_parser *parser, struct slice json, struct fields **parsed,
                         struct error *error)
{
    *parsed = NULL;
    parser->error = error;
    enum status status = parse(parser, json, parsed);
    /* The other buffers are no larger than a small multiple of these. */
    if (json.size + parser->tree.open.capacity + parser->tree.closed.capacity +
            parser->names.capacity >
        KEPT_CAPACITY_MAX)
        fields_parser_free(parser);
    return status;
}

void fields_parser_free(struct fields_parser *parser)
{
    json_tree_free(&parser->tree);
    buffer_free(&parser->names);
    buffer_free(&parser->values);
    buffer_free(&parser->mentions);
}

void fields_free(struct fields *fields)
{
    if (fields) memory_free_sized(fields, fields->memory);
}

static int compare_name_to_field(const void *name, const void *field)
{
    return slice_compare(*(const struct slice *)name, ((const struct field *)field)->name);
}

const struct field *fields_find(const struct fields *fields, struct slice name)
{
    if (!fields) return NULL;
    return bsearch(&name, fields->items, fields->count, sizeof(struct field),
                   compare_name_to_field);
}

bool field_values_equal(const struct field *a, const struct field *b)
{
    size_t count = a ? a->count : 0;
    if (count != (b ? b->count : 0)) return false;
    for (size_t i = 0; i < count; i++)
        if (a->values[i].type != b->values[i].type ||
            !slice_equal(a->values[i].bytes, b->values[i].bytes))
            return false;
    return true;
}
