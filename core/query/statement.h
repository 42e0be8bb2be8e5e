/* Runs one GQL statement: text -> syntax tree -> plan -> rows. */
#pragma once

#include "core/job.h"

enum { STATEMENT_SIZE_MAX = 1 << 20 };

struct transaction;

struct statement_request {
    struct slice namespace;
    struct slice text;               /* USING included. */
    bool read_only;                  /* Refuse a statement that would change anything. */
    struct transaction *transaction; /* The client's open one on this namespace, or NULL. */
};

/* The job's output is one JSON document, which is whole only after STATUS_OK. Either call may
 * refuse the statement. */
enum status statement_start(struct caller *caller, const struct statement_request *request,
                            struct job **job);

/* Appends {"error":{"code":...,"message":...}}. */
void statement_write_error(struct buffer *out, const struct error *error);
