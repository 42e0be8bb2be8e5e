/* Pipelines an import's writes, and accounts for each one.
 *
 * Once a row is refused no more are sent, but those already on their way still land. So the loader
 * reads every outstanding reply, and its summary names the exceptions.
 *
 * Errors: each call reports its own failure and returns false or NULL. */
#pragma once

#include "net/cli/input.h"
#include "net/cli/options.h"

struct row {
    uint64_t line;
    struct slice path; /* /Person:13 or /#views. Empty: a new id of the kind in the options. */
    struct slice value;
    uint32_t flags;
    int64_t expires;
};

/* The arguments must outlive it. */
struct loader *loader_new(struct client *client, const struct options *options,
                          const struct input *input);
/* Accepts NULL. */
void loader_free(struct loader *loader);

/* Lets the loader reserve no more ids than are needed. */
void loader_expect(struct loader *loader, uint64_t row_count);
/* False once this row or an earlier one has failed. */
bool loader_store(struct loader *loader, const struct row *row);
/* Waits for every reply. True if all rows so far are stored. */
bool loader_drain(struct loader *loader);

/* These two run after all earlier rows, and only if those are stored. */
bool loader_run(struct loader *loader, uint64_t line, struct slice statement);
bool loader_reserve(struct loader *loader, uint64_t line, struct slice kind_path, uint64_t count,
                    uint64_t *last);

struct duplicate {
    uint64_t line, rows_before;
    struct slice path;
    bool in_file; /* Known to be an earlier row's. */
};

/* The first row that found its key taken, or NULL. The caller reports that one, since only it can
 * tell whether the file repeats the key. */
const struct duplicate *loader_duplicate(const struct loader *loader);
/* Says what was stored. Drain first. `whole`: the import reached the end without a failure. */
void loader_summarize(const struct loader *loader, bool whole);
