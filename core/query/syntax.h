/* The syntax tree of a statement.
 *
 * Ownership: a tree lives in its arena, and points into the statement's text.
 * Errors:    through the arena. */
#pragma once

#include "core/entity/schema.h"
#include "core/query/lexer.h"
#include "core/query/literal.h"

enum { SYNTAX_DEPTH_MAX = 64, SYNTAX_AGGREGATES_MAX = 32 };

#define KEY_PROPERTY SLICE("__key__")

enum condition_type {
    CONDITION_AND,
    CONDITION_OR,
    CONDITION_EQUAL,     /* To any of the operands, so also IN. */
    CONDITION_NOT_EQUAL, /* To all of them, so also NOT IN. */
    CONDITION_LESS,
    CONDITION_LESS_OR_EQUAL,
    CONDITION_GREATER,
    CONDITION_GREATER_OR_EQUAL,
    CONDITION_ANCESTOR,
};

struct condition {
    enum condition_type type;
    struct condition *next;     /* Among its parent's children. */
    struct condition *children; /* Of AND and OR. */
    struct slice property;
    struct operand *operands;
    size_t operand_count;
    bool listed;     /* It was written with a list, however short. */
    bool bound_list; /* The one operand is a binding that holds the list. */
};

struct names {
    struct slice *items;
    size_t count;
};

/* LIMIT or OFFSET: a count, a cursor, both or neither. Which is which shows once they are bound. */
struct place {
    struct operand operands[2];
    size_t count;
};

/* CONTINUE, with which a client pages a statement that it did not write. */
struct continuation {
    struct slice cursor; /* Takes the place of OFFSET. */
    uint64_t row_count;  /* Comes off LIMIT. */
};

enum aggregate_type { AGGREGATE_COUNT, AGGREGATE_SUM, AGGREGATE_AVG, AGGREGATE_MIN, AGGREGATE_MAX };

struct aggregate {
    enum aggregate_type type;
    struct slice property;
    struct operand *up_to; /* Or NULL. */
    struct slice name;
};

enum shape { SHAPE_ENTITIES, SHAPE_KEYS, SHAPE_PROJECTION };

struct select {
    enum shape shape;
    struct names projected;
    struct names distinct;
    struct aggregate *aggregates; /* Over the rows that the rest describes. */
    size_t aggregate_count;
    struct slice kind; /* Empty: all kinds. */
    struct condition *where;
    struct index_column *sorts;
    size_t sort_count;
    struct place limit, offset;
    const struct continuation *continuation; /* Or NULL. */
    bool allow_scan;
};

enum syntax_type {
    SYNTAX_SELECT,
    SYNTAX_RUN,
    SYNTAX_SHOW_NAMESPACES,
    SYNTAX_SHOW_KINDS,
    SYNTAX_SHOW_INDEXES,
    SYNTAX_SHOW_QUERIES,
    SYNTAX_SHOW_COUNTERS,
    SYNTAX_DESCRIBE,
    /* These change something. */
    SYNTAX_DELETE,
    SYNTAX_CREATE_NAMESPACE,
    SYNTAX_DROP_NAMESPACE,
    SYNTAX_SCHEMA,
    SYNTAX_NOTHING, /* DDL for an index that is built in. */
};

struct syntax {
    enum syntax_type type;
    bool explain;
    struct select select; /* Also what the other statements take of its clauses. */
    struct slice name;    /* Of a namespace, a query to run or a kind to describe. */
    struct operand *like; /* Or NULL. */
    struct schema_change change;
    struct slice bindings; /* The text after USING. */
};

struct parser {
    struct lexer lexer;
    struct slice namespace;
};

/* `namespace` is the one that the statement is addressed to. */
struct syntax *syntax_parse(struct arena *arena, struct slice namespace, struct slice text);

/* The parts of the grammar, for syntax_parse. */

/* SELECT or AGGREGATE. */
void parse_query(struct parser *parser, struct select *select);
/* An optional WHERE. */
void parse_where(struct parser *parser, struct select *select);
/* Optional LIMIT, OFFSET and ALLOW SCAN. */
void parse_paging(struct parser *parser, struct select *select);
/* `p [ASC | DESC]` */
struct index_column parse_sort(struct parser *parser, struct slice kind);
