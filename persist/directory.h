/* A data directory: the names of its files, and the manifest that says which of them count.
 *
 * Replacing the manifest is the one step that changes a directory. A file is made and synced first
 * and named in the manifest after; a file that it does not name is a leftover.
 *
 * Locking: once loaded, every call is thread-safe.
 * Errors:  0 or a negative errno. A call that returns false has explained itself in `failure`. */
#pragma once

#include <pthread.h>

#include "persist/format.h"
#include "persist/persist.h"

#define MANIFEST_NAME "manifest"

enum manifest_flag {
    MANIFEST_UNSYNCED = 1 << 0,   /* A server acknowledges writes before they are synced. */
    MANIFEST_DROP_ITEMS = 1 << 1, /* These two are owed to store_replay_end. */
    MANIFEST_SKIP_AHEAD = 1 << 2,
    MANIFEST_SALVAGED = 1 << 3, /* Leftovers are to be set aside, not removed. */
};

struct manifest {
    struct file_header header;
    uint64_t snapshot;     /* Its number, which is also that of the first segment. 0 if none. */
    uint64_t last_segment; /* 0 if none. */
    uint64_t position;     /* The log is known to be durable this far. */
    uint64_t boot_id;
    uint64_t flags;
    uint64_t checksum;
};

static inline uint64_t manifest_first_segment(const struct manifest *manifest)
{
    return manifest->snapshot ? manifest->snapshot : 1;
}

struct directory {
    struct disk *disk;
    const struct persist_options *options;

    pthread_mutex_t lock;
    struct manifest manifest;

    /* A sync has failed, so nothing more may be acknowledged. The first cause has been reported. */
    atomic_bool broken;
    /* The latest refusal was over damage, which salvage can get past. Only while not serving. */
    bool damaged;
    struct persist_failure *failure;
};

struct file_name {
    char text[48];
};

struct file_name file_name(enum file_kind kind, uint64_t number);
/* 0 unless it is exactly the name of a file of that kind. */
uint64_t file_number(const char *name, enum file_kind kind);

/* Opens and locks the real directory that the options name. */
bool directory_open_disk(const struct persist_options *options, bool create, struct disk **disk,
                         struct persist_failure *failure);
/* Borrows its arguments; `failure` only until the directory is serving. */
void directory_init(struct directory *directory, struct disk *disk,
                    const struct persist_options *options, struct persist_failure *failure);

/* The segments and snapshots that are there, whatever the manifest says. 0 stands for none. */
struct census {
    uint64_t lowest_snapshot;
    uint64_t lowest_segment;
    uint64_t highest; /* Of either kind. */
};

bool directory_census(struct directory *directory, struct census *census);
/* Reads the manifest. In a directory with no data it leaves one that is all zero. */
bool directory_load(struct directory *directory);
/* Refuses a header that is not of this format, kind and number. */
bool directory_check_header(struct directory *directory, const char *name,
                            const struct file_header *header, enum file_kind kind, uint64_t number);

/* A copy of the manifest. */
struct manifest directory_manifest(struct directory *directory);
/* Locks the manifest and returns a copy to change, which must go to directory_commit. */
struct manifest directory_edit(struct directory *directory);
/* Makes it durable, with the names of all new files, and unlocks. After an error the old one
 * stands, unless the directory is broken. */
int directory_commit(struct directory *directory, struct manifest *manifest);

/* Makes a file that holds only its header, unsynced. A failure leaves none. */
int directory_create(struct directory *directory, enum file_kind kind, uint64_t number,
                     uint64_t position, enum disk_mode mode, struct disk_file **file,
                     struct chain *chain);
/* Closes a file that the manifest does not name, if it is open, and removes it. */
void directory_discard(struct directory *directory, enum file_kind kind, uint64_t number,
                       struct disk_file *file);
/* Clears away leftovers. The manifest must be durable, and no other file in the making. */
void directory_sweep(struct directory *directory);

/* Reports an error after which the disk cannot be trusted. */
void directory_break(struct directory *directory, const char *action, const char *name, int err);

__attribute__((format(printf, 2, 3))) void directory_report(struct directory *directory,
                                                            const char *format, ...);
/* These fill `failure` and return false. */
__attribute__((format(printf, 2, 3))) bool directory_fail(struct directory *directory,
                                                          const char *format, ...);
bool directory_fail_io(struct directory *directory, const char *action, const char *name, int err);
bool directory_fail_damage(struct directory *directory, const char *name, uint64_t offset,
                           const char *fault);
