#include "tests/persist/sim_disk.h"

#include <assert.h>
#include <stdio.h>
#include <sys/param.h>

#include "core/base/memory.h"
#include "persist/format.h"

enum { SECTOR_SIZE = 512 };

struct sim_file {
    struct disk_file file;
    struct sim_inode *inode;
    enum disk_mode mode;
    enum sync_site site;
};

static struct sim_disk *sim_of(struct disk *disk)
{
    return (struct sim_disk *)disk;
}

static bool strikes(struct sim_disk *sim, unsigned odds)
{
    bool struck = odds && rng_one_in(sim->rng, odds);
    sim->faults_injected += struck;
    return struck;
}

/* A server cannot both be killed at once and take note of a failed sync, so it is spared. */
static bool dies(struct sim_disk *sim, unsigned *countdown)
{
    if (*countdown && --*countdown == 0 && !sim->sync_failed) sim->dead = true;
    return sim->dead;
}

/* Contents. */

static void resize(struct buffer *buffer, size_t size)
{
    if (size > buffer->size) {
        char *added = buffer_reserve(buffer, size - buffer->size);
        assert(added);
        memset(added, 0, size - buffer->size);
    }
    buffer->size = size;
}

static void copy(struct buffer *to, const struct buffer *from)
{
    to->size = 0;
    buffer_append(to, buffer_slice(from));
}

static void set_size(struct sim_inode *inode, size_t size)
{
    resize(&inode->cache, size);
    resize(&inode->pending, howmany(size, SECTOR_SIZE));
}

enum outcome { OUTCOME_NEW, OUTCOME_OLD, OUTCOME_GARBAGE, OUTCOME_COUNT };

/* Ends what is pending: all of it well, or each part by chance. */
static void settle(struct sim_disk *sim, struct sim_inode *inode, bool by_chance)
{
    if (!by_chance || rng_one_in(sim->rng, 2)) resize(&inode->stored, inode->cache.size);
    size_t size = MIN(inode->stored.size, inode->cache.size);
    /* With few losses, later batches survive beyond a lost one. */
    unsigned odds = by_chance ? 1U << rng_below(sim->rng, 6) : 0;
    for (size_t at = 0; at < size; at += SECTOR_SIZE) {
        if (!inode->pending.data[at / SECTOR_SIZE]) continue;
        size_t length = MIN(SECTOR_SIZE, size - at);
        enum outcome outcome =
            odds && rng_one_in(sim->rng, odds) ? rng_below(sim->rng, OUTCOME_COUNT) : OUTCOME_NEW;
        if (outcome == OUTCOME_NEW) memcpy(inode->stored.data + at, inode->cache.data + at, length);
        if (outcome == OUTCOME_GARBAGE)
            memset(inode->stored.data + at, (int)rng_below(sim->rng, 256), length);
    }
    if (inode->pending.size) memset(inode->pending.data, 0, inode->pending.size);
}

static void drop_cache(struct sim_inode *inode)
{
    copy(&inode->cache, &inode->stored);
    set_size(inode, inode->stored.size);
}

/* As on Linux, a sync that fails leaves the cache looking clean. */
static int sync_inode(struct sim_disk *sim, struct sim_inode *inode, enum sync_site site)
{
    if (site == sim->faults.ignored) return 0;
    bool fails = !sim->sync_failed && strikes(sim, sim->faults.failed_syncs);
    sim->sync_failed |= fails;
    settle(sim, inode, fails);
    if (!fails && site == SYNC_LOG_AT_RECOVERY) drop_cache(inode);
    return fails ? -EIO : 0;
}

/* Names. */

static struct sim_name *find(struct sim_names *names, const char *text)
{
    for (unsigned i = 0; i < names->count; i++)
        if (strcmp(names->names[i].text, text) == 0) return &names->names[i];
    return NULL;
}

static void apply(struct sim_names *names, const struct sim_change *change)
{
    struct sim_name *from = change->from.inode ? find(names, change->from.text) : NULL;
    if (from && from->inode == change->from.inode) *from = names->names[--names->count];
    if (!change->to.inode) return;
    struct sim_name *to = find(names, change->to.text);
    assert(to || names->count < SIM_NAMES_MAX);
    *(to ? to : &names->names[names->count++]) = change->to;
}

static struct sim_name name_of(const char *text, struct sim_inode *inode)
{
    struct sim_name name = {.inode = text ? inode : NULL};
    if (text) strncpy(name.text, text, sizeof name.text - 1);
    return name;
}

static void change_names(struct sim_disk *sim, const char *from, const char *to,
                         struct sim_inode *inode)
{
    if (sim->change_count == SIM_CHANGES_MAX) { /* A file system writes out by itself, too. */
        for (unsigned i = 0; i < sim->change_count; i++) apply(&sim->stored, &sim->changes[i]);
        sim->change_count = 0;
    }
    struct sim_change *change = &sim->changes[sim->change_count++];
    *change = (struct sim_change){name_of(from, inode), name_of(to, inode)};
    apply(&sim->visible, change);
    sim->modifications++;
}

struct sim_inode *sim_disk_find(struct sim_disk *sim, const char *name)
{
    struct sim_name *found = find(&sim->visible, name);
    return found ? found->inode : NULL;
}

uint64_t sim_disk_used(const struct sim_disk *sim)
{
    uint64_t used = 0;
    for (unsigned i = 0; i < sim->visible.count; i++)
        used += sim->visible.names[i].inode->cache.size;
    return used;
}

/* The interface. */

static uint64_t sim_room(struct disk *disk)
{
    uint64_t used = sim_disk_used(sim_of(disk));
    return sim_of(disk)->capacity > used ? sim_of(disk)->capacity - used : 0;
}

static int sim_open(struct disk *disk, const char *name, enum disk_mode mode,
                    struct disk_file **opened)
{
    struct sim_disk *sim = sim_of(disk);
    if (mode == DISK_READ ? sim->dead : dies(sim, &sim->calls_left)) return -ENODEV;
    struct sim_inode *inode = sim_disk_find(sim, name);
    if (!inode && mode == DISK_READ) return -ENOENT;
    if (!inode) {
        inode = memory_alloc_zeroed(sizeof *inode);
        inode->next = sim->inodes;
        sim->inodes = inode;
        change_names(sim, NULL, name, inode);
    }
    if (mode != DISK_READ) {
        set_size(inode, 0);
        sim->next_directory_sync = SYNC_NAMES_BEFORE_RENAME;
    }
    struct sim_file *file = memory_alloc(sizeof *file);
    *file = (struct sim_file){{disk, inode->cache.size}, inode, mode, SYNC_SEGMENT_HEADER};
    if (mode == DISK_READ) file->site = SYNC_LOG_AT_RECOVERY;
    if (name[0] == 's') file->site = SYNC_SNAPSHOT;
    if (name[0] == 'm') file->site = SYNC_MANIFEST;
    *opened = &file->file;
    return 0;
}

static void sim_close(struct disk_file *file)
{
    memory_free(file);
}

static ssize_t sim_read(struct disk_file *file, char *to, size_t size, uint64_t offset)
{
    struct sim_disk *sim = sim_of(file->disk);
    const struct buffer *cache = &((struct sim_file *)file)->inode->cache;
    if (sim->dead) return -ENODEV;
    if (offset >= cache->size) return 0;
    size = MIN(size, cache->size - offset);
    if (strikes(sim, sim->faults.short_writes)) size = 1 + rng_below(sim->rng, size);
    memcpy(to, cache->data + offset, size);
    return (ssize_t)size;
}

static bool grow(struct sim_disk *sim, struct sim_inode *inode, uint64_t end)
{
    if (end <= inode->cache.size) return true;
    if (end - inode->cache.size > sim_room(&sim->disk)) return false;
    set_size(inode, end);
    return true;
}

static ssize_t sim_write(struct disk_file *to, const char *from, size_t size, uint64_t offset)
{
    struct sim_file *file = (struct sim_file *)to;
    struct sim_disk *sim = sim_of(to->disk);
    struct sim_inode *inode = file->inode;
    if (dies(sim, &sim->calls_left)) return -ENODEV;
    if (sim->meanwhile) sim->meanwhile(sim->context);
    assert(file->mode == DISK_BUFFERED ||
           ((uintptr_t)from - offset) % DISK_BLOCK_SIZE + (offset + size) % DISK_BLOCK_SIZE == 0);
    if (strikes(sim, sim->faults.short_writes)) size = 1 + rng_below(sim->rng, size);
    if (strikes(sim, sim->faults.full_writes) || !grow(sim, inode, offset + size)) return -ENOSPC;

    memcpy(inode->cache.data + offset, from, size);
    size_t first = offset / SECTOR_SIZE;
    memset(inode->pending.data + first, 1, howmany(offset + size, SECTOR_SIZE) - first);
    sim->modifications++;
    if (file->site == SYNC_SEGMENT_HEADER && offset >= sizeof(struct file_head))
        file->site = SYNC_BUFFERED_LOG;
    if (file->mode != DISK_DURABLE) return (ssize_t)size;
    if (dies(sim, &sim->calls_left)) return -ENODEV;
    int err = sync_inode(sim, inode, SYNC_DURABLE_WRITE);
    return err ? err : (ssize_t)size;
}

static int sim_sync(struct disk_file *syncing)
{
    struct sim_file *file = (struct sim_file *)syncing;
    struct sim_disk *sim = sim_of(syncing->disk);
    if (dies(sim, &sim->calls_left)) return -ENODEV;
    if (sim->meanwhile) sim->meanwhile(sim->context);
    return sync_inode(sim, file->inode, file->site);
}

static void sim_write_back(struct disk_file *file)
{
    (void)file;
}

static int sim_reserve(struct disk_file *file, uint64_t offset, uint64_t size)
{
    struct sim_disk *sim = sim_of(file->disk);
    if (dies(sim, &sim->calls_left)) return -ENODEV;
    sim->modifications++;
    return grow(sim, ((struct sim_file *)file)->inode, offset + size) ? 0 : -ENOSPC;
}

static int sim_truncate(struct disk *disk, const char *name, uint64_t size)
{
    struct sim_disk *sim = sim_of(disk);
    struct sim_inode *inode = sim_disk_find(sim, name);
    if (dies(sim, &sim->calls_left)) return -ENODEV;
    if (!inode) return -ENOENT;
    set_size(inode, size);
    sim->modifications++;
    return 0;
}

static int sim_rename(struct disk *disk, const char *from, const char *to)
{
    struct sim_disk *sim = sim_of(disk);
    struct sim_inode *inode = sim_disk_find(sim, from);
    if (dies(sim, &sim->calls_left)) return -ENODEV;
    if (!inode) return -ENOENT;
    if (to && strikes(sim, sim->faults.full_writes)) return -ENOSPC;
    change_names(sim, from, to, inode);
    if (to) sim->next_directory_sync = SYNC_NAMES_AFTER_RENAME;
    return 0;
}

static int sim_remove(struct disk *disk, const char *name)
{
    return sim_rename(disk, name, NULL);
}

static int sim_sync_directory(struct disk *disk)
{
    struct sim_disk *sim = sim_of(disk);
    if (dies(sim, &sim->calls_left) || dies(sim, &sim->directory_syncs_left)) return -ENODEV;
    if (sim->next_directory_sync == sim->faults.ignored) return 0;
    if (!sim->sync_failed && strikes(sim, sim->faults.failed_syncs)) {
        sim->sync_failed = true;
        return -EIO;
    }
    for (unsigned i = 0; i < sim->change_count; i++) apply(&sim->stored, &sim->changes[i]);
    sim->change_count = 0;
    return 0;
}

static int sim_list(struct disk *disk, disk_visit_fn *visit, void *context)
{
    if (sim_of(disk)->dead) return -ENODEV;
    struct sim_names names = sim_of(disk)->visible;
    for (unsigned i = 0; i < names.count; i++) visit(context, names.names[i].text);
    return 0;
}

static uint64_t sim_random(struct disk *disk)
{
    return rng_next(sim_of(disk)->rng);
}

void sim_disk_init(struct sim_disk *sim, struct rng *rng)
{
    *sim = (struct sim_disk){.disk = {.open = sim_open,
                                      .close = sim_close,
                                      .read = sim_read,
                                      .write = sim_write,
                                      .sync = sim_sync,
                                      .write_back = sim_write_back,
                                      .reserve = sim_reserve,
                                      .truncate = sim_truncate,
                                      .rename = sim_rename,
                                      .remove = sim_remove,
                                      .sync_directory = sim_sync_directory,
                                      .list = sim_list,
                                      .room = sim_room,
                                      .random = sim_random,
                                      .boot_id = 1},
                             .rng = rng,
                             .capacity = INT64_MAX};
}

static bool is_named(const struct sim_names *names, const struct sim_inode *inode)
{
    for (unsigned i = 0; i < names->count; i++)
        if (names->names[i].inode == inode) return true;
    return false;
}

/* With nothing pending and no file open, a file without a name is gone. */
static void free_nameless(struct sim_disk *sim)
{
    for (struct sim_inode **link = &sim->inodes, *inode; (inode = *link);) {
        if (is_named(&sim->visible, inode)) {
            link = &inode->next;
            continue;
        }
        *link = inode->next;
        buffer_free(&inode->cache);
        buffer_free(&inode->stored);
        buffer_free(&inode->pending);
        memory_free(inode);
    }
}

void sim_disk_free(struct sim_disk *sim)
{
    sim->visible.count = 0;
    free_nameless(sim);
}

void sim_disk_restart(struct sim_disk *sim, bool power_loss)
{
    sim->dead = sim->sync_failed = false;
    sim->calls_left = sim->directory_syncs_left = 0;
    sim->next_directory_sync = SYNC_NAMES_AT_RECOVERY;
    if (!power_loss) return;

    sim->disk.boot_id++;
    for (unsigned i = 0; i < sim->change_count; i++)
        if (rng_one_in(sim->rng, 2)) apply(&sim->stored, &sim->changes[i]);
    sim->change_count = 0;
    sim->visible = sim->stored;
    free_nameless(sim);
    for (struct sim_inode *inode = sim->inodes; inode; inode = inode->next) {
        settle(sim, inode, true);
        drop_cache(inode);
    }
}
