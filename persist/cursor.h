/* Reads the batches of one file, trusting nothing in it.
 *
 * Ownership: what it returns is lent until its next call.
 * Locking:   none inside.
 * Errors:    told through the directory's `failure`. */
#pragma once

#include "persist/directory.h"

struct batch_cursor {
    struct directory *directory;
    const char *name;
    struct disk_file *file;
    struct file_header header;
    uint64_t offset; /* Of the next batch. */
    int err;         /* The first read that failed. Check it after any false. */

    struct buffer window;
    uint64_t window_offset;
};

/* Opens the file and checks its header. Borrows `name`. Close it even after a failure. */
bool batch_cursor_open(struct batch_cursor *cursor, struct directory *directory, const char *name,
                       enum file_kind kind, uint64_t number, bool sync_first);
void batch_cursor_close(struct batch_cursor *cursor);

/* Steps over the batch at `offset`. False, without moving, if there is no intact one. */
bool batch_cursor_next(struct batch_cursor *cursor, struct batch_header *header,
                       struct slice *records);
/* Moves to the first intact batch header after `offset`. False if there is none. */
bool batch_cursor_search(struct batch_cursor *cursor, struct batch_header *header);
/* Refuses the file, for the read that failed or else for `fault`. Returns false. */
bool batch_cursor_fail(struct batch_cursor *cursor, uint64_t offset, const char *fault);
