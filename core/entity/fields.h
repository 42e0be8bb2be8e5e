/* An entity's JSON, flattened: each property by its dotted name, with the set of its values.
 * {"a":[{"b":2},{"b":1},{"b":2}]} has `a`, which has no values, and `a.b`, which has 1 and 2.
 * A name that itself holds a dot joins the embedded property that is spelled the same.
 *
 * Ownership: one allocation, which borrows nothing and never changes. */
#pragma once

#include "core/entity/json_tree.h"

enum { PROPERTY_NAME_SIZE_MAX = 1500 };

struct field {
    struct slice name;
    const struct value *values; /* Ascending and distinct. Of 1 and 1.0, the integer stays. */
    uint32_t count;
    uint16_t types;         /* A bit for each value_type that the property has, */
    uint16_t element_types; /* and for each that lies in its arrays. */
};

struct fields {
    size_t memory;
    size_t count;
    struct field items[]; /* In the byte order of their names. */
};

/* One thread's working memory, kept so that parsing allocates only its result. All zero is ready.
 */
struct fields_parser {
    struct json_tree tree;
    struct buffer names, values, mentions;
    struct error *error;
};

/* Leaves it ready. */
void fields_parser_free(struct fields_parser *parser);

/* Parses and checks an entity. Needs no lock. Refuses with ERROR_BAD_JSON or ERROR_TOO_LARGE, or
 * ends in STATUS_NO_MEMORY, which is all that can befall a stored entity. */
enum status fields_parse(struct fields_parser *parser, struct slice json, struct fields **parsed,
                         struct error *error);
/* Accepts NULL. */
void fields_free(struct fields *fields);

/* NULL if it has no such property. Accepts NULL. */
const struct field *fields_find(const struct fields *fields, struct slice name);
/* Whether both have the same values, written alike. Accepts NULL for either. */
bool field_values_equal(const struct field *a, const struct field *b);
