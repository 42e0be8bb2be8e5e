/* Data files made from an input, on a simulated disk. The input is a tape whose first record is
 *
 *     | options | edit... |        edit = | action | header | offset | byte |
 *
 * The other records are written to the files, which the edits then damage. */
#pragma once

#include "persist/directory.h"
#include "tests/fuzz/fixture.h"
#include "tests/persist/sim_disk.h"

#define BACKUP_NAME "backup"

enum {
    FILES_RESEAL = 1 << 0, /* Checksums are made right again after the edits. */
    FILES_RAW = 1 << 1,    /* The rest of the input is stored as it is, with no batches. */
    FILES_BACKUP = 1 << 2,
    FILES_HEADERS_MAX = 64,
};

struct files {
    struct rng rng;
    struct sim_disk disk;
    struct directory directory;
    struct persist_options options;
    struct persist_failure failure;

    unsigned choices;
    struct slice edits;
    struct slice records;
    struct header_place {
        struct file_name file;
        uint64_t offset;
    } headers[FILES_HEADERS_MAX];
    size_t header_count;
};

void files_open(struct files *files, struct slice input);
void files_close(struct files *files);
/* Moves past some whole records, or past all that is left. */
struct slice files_take_records(struct slice *records, size_t count);
/* Returns the position after the records. */
uint64_t files_write(struct files *files, enum file_kind kind, uint64_t number, uint64_t position,
                     struct slice records);
void files_commit(struct files *files, uint64_t snapshot, uint64_t last_segment, uint64_t position);
void files_damage(struct files *files);
/* The directory, as a new process finds it. */
struct directory *files_restart(struct files *files);
/* Checks that recovery notices damage or is unharmed by it, and that salvage leaves none. */
void files_check_recovery(struct files *files);
