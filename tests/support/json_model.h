/* Jansson, as the model for the core's JSON parser. */
#pragma once

#include <jansson.h>

#include "core/entity/json.h"

static inline struct slice model_string(const json_t *string)
{
    return (struct slice){json_string_value(string), json_string_length(string)};
}

static inline bool model_number_matches(const json_t *model, const struct json_node *node)
{
    struct buffer wanted = {0}, got = {0};
    enum value_type type;
    if (json_is_integer(model))
        value_append_integer(&wanted, json_integer_value(model));
    else
        value_append_double(&wanted, json_real_value(model));
    bool same = json_encode_value(&got, node, SLICE(""), &type, &(struct error){0}) == STATUS_OK &&
                type == (json_is_integer(model) ? VALUE_INTEGER : VALUE_DOUBLE) &&
                slice_equal(buffer_slice(&wanted), buffer_slice(&got));
    buffer_free(&wanted);
    buffer_free(&got);
    return same;
}

static inline bool model_matches(const json_t *model, const struct json_node *node)
{
    if (!model) return false;
    switch (node->type) {
    case VALUE_NULL: return json_is_null(model);
    case VALUE_BOOL: return *node->text.data == 't' ? json_is_true(model) : json_is_false(model);
    case VALUE_STRING:
        return json_is_string(model) && slice_equal(model_string(model), node->string);
    case VALUE_ARRAY:
        for (size_t i = 0; i < node->count; i++)
            if (!model_matches(json_array_get(model, i), &node->items[i])) return false;
        return json_is_array(model) && json_array_size(model) == node->count;
    case VALUE_OBJECT:
        for (const struct json_node *item = node->items; item < node->items + node->count; item++)
            if (json_member(node, item->name) != item ||
                !model_matches(json_object_getn(model, item->name.data, item->name.size), item))
                return false;
        return json_is_object(model) && json_object_size(model) == node->count;
    default: return json_is_number(model) && model_number_matches(model, node);
    }
}

/* Whether both refuse the text, or both read the same from it. The core has a lower limit on depth,
 * and judges a number only when it is used. Jansson can take a NUL byte for the end of a token. */
static inline bool model_agrees_on(struct slice text)
{
    json_error_t fault;
    json_t *model = json_loadb(text.size ? text.data : "", text.size,
                               JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
    struct json_tree tree = {0};
    struct error error;
    bool agrees;
    if (json_tree_parse(&tree, text, &error) != STATUS_OK)
        agrees = !model || error.code == ERROR_TOO_LARGE || memchr(text.data, 0, text.size);
    else if (model)
        agrees = model_matches(model, &tree.root);
    else
        agrees = json_error_code(&fault) == json_error_numeric_overflow;
    json_tree_free(&tree);
    json_decref(model);
    return agrees;
}
