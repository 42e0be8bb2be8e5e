/* What every part of a running statement shares. */
#pragma once

#include "core/entity/json.h"
#include "core/entity/namespace.h"
#include "core/query/arena.h"

/* The core has no clock, so work is counted, in units of roughly ten nanoseconds. */
enum {
    COST_FIRST_SLICE = 80000, /* Long, so that few statements need a pin. */
    COST_SLICE = 20000,       /* Short, since other clients wait for a few of them. */
    COST_STEP = 8,
    COST_SEEK = 50,
    COST_ROW = 30, /* To fetch, write or sort one. */
    COST_PARSED_BYTE = 2,
};

struct scope {
    struct arena arena;
    struct caller *caller;
    struct namespace *namespace;
    struct transaction *transaction;  /* Or NULL. */
    const struct json_node *bindings; /* An object, or null. */
    ptrdiff_t budget;                 /* What is left of this slice. */
    struct rows *readers;             /* All that were opened, newest first. */
    struct buffer *warnings;          /* JSON strings with commas between, or NULL. */
    struct slice advice;              /* The statement that would have spared a scan, or empty. */
};

static inline void scope_spend(struct scope *scope, size_t cost)
{
    scope->budget -= (ptrdiff_t)cost;
}

/* Then it is time to return STATUS_AGAIN. */
static inline bool scope_spent(const struct scope *scope)
{
    return scope->budget <= 0;
}

/* A statement that has been planned. It lives in the arena. */
struct task {
    /* Appends more of the reply. STATUS_OK at its end; else STATUS_AGAIN or STATUS_BUSY. */
    enum status (*step)(struct task *task, struct scope *scope, struct buffer *out);
};
