/* Gives a column one type: the first reading that suits every one of its cells.
 *
 * Errors: each call reports its own failure and returns false. */
#pragma once

#include "net/cli/cell.h"
#include "net/cli/input.h"
#include "net/cli/options.h"

/* A cell worth quoting in a message. Line 0: there is none. */
struct witness {
    uint64_t line;
    char text[64];
};

struct column {
    struct buffer name;
    struct buffer label; /* "name": */
    unsigned readings;   /* One bit for each that suits all cells so far. */
    bool asked;          /* The user gave the type. */
    uint64_t cell_count; /* Of those that are not null. */
    bool mixed;          /* It is text, but some of its first cells need not be. */
    bool has_comma;
    struct witness marked;    /* The first with a point or comma. */
    struct witness unordered; /* The first whose day and month could be swapped. */
    struct witness misfit;    /* The one that made it text. */
    enum reading reading;     /* Set by column_decide. */
};

/* All zero may be freed. */
bool column_init(struct column *column, struct slice name, const struct options *options);
void column_free(struct column *column);
/* `type` is the right side of --type. */
bool column_set_type(struct column *column, const char *type, const struct options *options);

/* Shows it a cell that is not null. */
bool column_observe(struct column *column, struct slice cell, const struct input *input,
                    uint64_t line);

/* What a sheet shows of how its writer spells numbers. */
struct habits {
    char delimiter;
    bool decimal_point, decimal_comma; /* Some column can be read only so. */
};

/* Adds what this column proves, once it has seen all its cells. */
void column_show_habits(const struct column *column, struct habits *habits);
/* Fails, and does not guess, when the cells could mean two things. */
bool column_decide(struct column *column, const struct input *input, const struct options *options,
                   struct habits habits);
/* Appends its name and type. */
void column_describe(const struct column *column, struct buffer *out);
