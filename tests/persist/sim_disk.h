/* A disk in memory that keeps no more than it promised.
 *
 * A write reaches the cache, and stays pending until its file is synced; a change of names stays
 * pending until the directory is. At a power loss each pending sector turns out old, new or
 * garbage, and each pending change of names happens or does not. All chance comes from one seeded
 * source. */
#pragma once

#include "core/base/buffer.h"
#include "persist/disk.h"
#include "tests/support/rng.h"

/* Every sync that the server makes, told apart by what it is made on and when. */
enum sync_site {
    SYNC_NONE,
    SYNC_SEGMENT_HEADER,
    SYNC_DURABLE_WRITE,
    SYNC_BUFFERED_LOG,
    SYNC_LOG_AT_RECOVERY,
    SYNC_SNAPSHOT,
    SYNC_MANIFEST,
    SYNC_NAMES_AT_RECOVERY,
    SYNC_NAMES_BEFORE_RENAME,
    SYNC_NAMES_AFTER_RENAME,
    SYNC_SITE_COUNT,
};

enum { SIM_NAMES_MAX = 96, SIM_CHANGES_MAX = 256, SIM_NAME_SIZE = 48 };

struct sim_inode {
    struct buffer cache;
    struct buffer stored;
    struct buffer pending; /* A flag for each sector. */
    struct sim_inode *next;
};

struct sim_name {
    char text[SIM_NAME_SIZE];
    struct sim_inode *inode;
};

struct sim_names {
    struct sim_name names[SIM_NAMES_MAX];
    unsigned count;
};

/* A creation has no `from`, and a removal no `to`. */
struct sim_change {
    struct sim_name from;
    struct sim_name to;
};

struct sim_faults {
    unsigned short_writes; /* Each is one chance in so many, or 0 for never. */
    unsigned full_writes;
    unsigned failed_syncs;
    enum sync_site ignored; /* Syncs here report success and do nothing. */
};

struct sim_disk {
    struct disk disk;
    struct rng *rng;
    struct sim_faults faults;
    uint64_t capacity;
    /* The process dies at the call that brings either to zero; from then on every call fails. */
    unsigned calls_left;
    unsigned directory_syncs_left;
    bool dead;
    bool sync_failed;
    /* Runs during each write and sync, as other threads would. May be NULL. */
    void (*meanwhile)(void *context);
    void *context;

    uint64_t modifications;
    uint64_t faults_injected;

    struct sim_inode *inodes;
    struct sim_names visible;
    struct sim_names stored;
    struct sim_change changes[SIM_CHANGES_MAX];
    unsigned change_count;
    enum sync_site next_directory_sync;
};

void sim_disk_init(struct sim_disk *sim, struct rng *rng);
void sim_disk_free(struct sim_disk *sim);
/* Ends a process's life, with all files closed, and makes the disk ready for the next. */
void sim_disk_restart(struct sim_disk *sim, bool power_loss);
uint64_t sim_disk_used(const struct sim_disk *sim);
/* NULL if there is no such file. */
struct sim_inode *sim_disk_find(struct sim_disk *sim, const char *name);
