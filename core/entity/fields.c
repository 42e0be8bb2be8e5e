#include "core/entity/fields.h"

#include "core/base/memory.h"
#include "core/entity/json.h"

/* Dotted names repeat their objects' names, so a small entity could otherwise ask for gigabytes. */
enum { NAME_BYTES_MAX = 32 << 20, QUOTED_SIZE_MAX = 120 };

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

struct flattener {
    struct buffer names, values, mentions;
    struct error *error;
};

static struct slice slice_at(const char *base, struct extent extent)
{
    return (struct slice){base + extent.start, extent.size};
}

static enum status flatten_object(struct flattener *flattener, json_t *object,
                                  const struct extent *outer, unsigned depth);

static enum status flatten(struct flattener *flattener, json_t *json, struct extent name,
                           bool in_array, unsigned depth)
{
    struct slice where = slice_at(flattener->names.data, name);
    struct mention mention = {name, {flattener->values.size, 0}, .in_array = in_array};
    enum status status =
        json_encode_value(&flattener->values, json, where, &mention.type, flattener->error);
    mention.value.size = flattener->values.size - mention.value.start;
    buffer_append(&flattener->mentions, (struct slice){(const char *)&mention, sizeof mention});
    if (status != STATUS_OK || mention.type < VALUE_OBJECT) return status;

    where = slice_head(where, QUOTED_SIZE_MAX);
    if (depth == JSON_DEPTH_MAX)
        return refuse(flattener->error, ERROR_TOO_LARGE, "in %.*s, JSON nests more than %d deep",
                      SLICE_PRINTF(where), JSON_DEPTH_MAX);
    if (mention.type == VALUE_OBJECT) return flatten_object(flattener, json, &name, depth + 1);
    if (in_array)
        return refuse(flattener->error, ERROR_BAD_JSON,
                      "in %.*s, an array lies directly in an array; put it in an object",
                      SLICE_PRINTF(where));
    for (size_t i = 0; status == STATUS_OK && i < json_array_size(json); i++)
        status = flatten(flattener, json_array_get(json, i), name, true, depth + 1);
    return status;
}

static enum status add_name(struct flattener *flattener, const struct extent *outer,
                            struct slice own, struct extent *name)
{
    struct buffer *names = &flattener->names;
    *name = (struct extent){names->size, own.size + (outer ? outer->size + 1 : 0)};
    if (name->size > PROPERTY_NAME_SIZE_MAX)
        return refuse(flattener->error, ERROR_TOO_LARGE,
                      "the dotted name of the property %.*s has %zu bytes; the limit is %d",
                      SLICE_PRINTF(slice_head(own, QUOTED_SIZE_MAX)), name->size,
                      PROPERTY_NAME_SIZE_MAX);
    if (names->size > NAME_BYTES_MAX)
        return refuse(flattener->error, ERROR_TOO_LARGE,
                      "the dotted names of an entity's properties take more than %d MiB",
                      NAME_BYTES_MAX >> 20);
    char *to = buffer_reserve(names, name->size);
    if (!to) return STATUS_NO_MEMORY;
    if (outer) to = slice_copy(slice_copy(to, slice_at(names->data, *outer)), SLICE("."));
    buffer_end_at(names, slice_copy(to, own));
    return STATUS_OK;
}

static enum status flatten_object(struct flattener *flattener, json_t *object,
                                  const struct extent *outer, unsigned depth)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        struct slice own = {json_object_iter_key(at), json_object_iter_key_len(at)};
        struct extent name;
        enum status status = add_name(flattener, outer, own, &name);
        if (status == STATUS_OK)
            status = flatten(flattener, json_object_iter_value(at), name, false, depth);
        if (status != STATUS_OK) return status;
    }
    return STATUS_OK;
}

static int compare_mentions(const void *left, const void *right, void *context)
{
    const struct mention *a = left, *b = right;
    const struct flattener *flattener = context;
    const char *names = flattener->names.data, *values = flattener->values.data;
    int order = slice_compare(slice_at(names, a->name), slice_at(names, b->name));
    if (!order) order = slice_compare(slice_at(values, a->value), slice_at(values, b->value));
    return order ? order : (int)a->type - (int)b->type;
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
static struct fields *gather(struct flattener *flattener)
{
    struct mention *mentions = (struct mention *)flattener->mentions.data;
    size_t count = flattener->mentions.size / sizeof *mentions;
    size_t size = sizeof(struct fields) + count * (sizeof(struct field) + sizeof(struct value)) +
                  flattener->names.size + flattener->values.size;
    struct fields *fields = memory_alloc(size);
    if (!fields) return NULL;
    *fields = (struct fields){.memory = size};
    struct value *next_value = (struct value *)(fields->items + count);
    char *names = (char *)(next_value + count);
    char *values = slice_copy(names, buffer_slice(&flattener->names));
    slice_copy(values, buffer_slice(&flattener->values));

    qsort_r(mentions, count, sizeof *mentions, compare_mentions, flattener);
    struct field *field = NULL;
    for (const struct mention *mention = mentions; mention < mentions + count; mention++) {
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

static bool flattener_failed(const struct flattener *flattener)
{
    return flattener->names.failed || flattener->values.failed || flattener->mentions.failed;
}

enum status fields_parse(struct slice json, struct fields **parsed, struct error *error)
{
    *parsed = NULL;
    struct json_tree tree;
    enum status status = json_parse_object(json, &tree, error);
    if (status != STATUS_OK) return status;
    json_t *object = tree.root;

    /* Sized so that an ordinary entity grows none of them. */
    struct flattener flattener = {.error = error};
    buffer_reserve(&flattener.names, json.size);
    buffer_reserve(&flattener.values, 2 * json.size);
    buffer_reserve(&flattener.mentions, (json_object_size(object) + 8) * sizeof(struct mention));
    if (!flattener_failed(&flattener)) status = flatten_object(&flattener, object, NULL, 1);
    json_tree_free(&tree);
    if (status == STATUS_OK && (flattener_failed(&flattener) || !(*parsed = gather(&flattener))))
        status = STATUS_NO_MEMORY;
    buffer_free(&flattener.names);
    buffer_free(&flattener.values);
    buffer_free(&flattener.mentions);
    return status;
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
