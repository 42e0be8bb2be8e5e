/* The values of a statement: literals, and @bindings from the JSON object after USING.
 *
 * Ownership: results live in the arena, or point into the text or the JSON.
 * Errors:    through the arena. */
#pragma once

#include "core/entity/json.h"
#include "core/query/lexer.h"

struct operand {
    struct slice binding; /* Its name, or empty for a literal. */
    struct value value;   /* Of a literal. */
    struct slice text;    /* Of a string, as it was written. */
};

bool operand_starts_at(const struct lexer *lexer, const struct token *token);
/* A KEY may name only `namespace`. */
struct operand operand_parse(struct lexer *lexer, struct slice namespace);

/* What a binding is bound to. */
const struct json_node *operand_lookup(struct arena *arena, const struct json_node *bindings,
                                       const struct operand *operand);
/* The literal for a JSON value that `binding` is, or holds. */
struct operand operand_from_json(struct arena *arena, const struct json_node *json,
                                 struct slice binding);
/* The operand itself, or the literal that it is bound to. */
struct operand operand_bind(struct arena *arena, const struct json_node *bindings,
                            const struct operand *operand);
/* The key in a literal that is one, or that is a string such as '/Person:13'. */
struct slice operand_key(struct arena *arena, const struct operand *literal);
