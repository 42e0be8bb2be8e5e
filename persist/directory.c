#include "persist/directory.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define MANIFEST_DRAFT_NAME MANIFEST_NAME ".draft"

enum { LOCK_WAIT_MS = 1000 };

struct file_name file_name(enum file_kind kind, uint64_t number)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s-%08" PRIu64, kind == FILE_LOG ? "log" : "snapshot",
             number);
    return name;
}

uint64_t file_number(const char *name, enum file_kind kind)
{
    const char *dash = strchr(name, '-');
    if (!dash || name[0] != (kind == FILE_LOG ? 'l' : 's')) return 0;
    uint64_t number = strtoull(dash + 1, NULL, 10);
    return number <= INT64_MAX && strcmp(name, file_name(kind, number).text) == 0 ? number : 0;
}

bool directory_open_disk(const struct persist_options *options, bool create, struct disk **disk,
                         struct persist_failure *failure)
{
    struct disk_options where = {.path = options->directory,
                                 .create = create,
                                 .use_uring = options->use_uring,
                                 .lock_wait_ms = LOCK_WAIT_MS};
    int err = disk_open(&where, disk);
    if (err)
        snprintf(failure->message, sizeof failure->message, "cannot use the data directory %s: %s",
                 options->directory,
                 err == -EWOULDBLOCK ? "it is locked, in use by another kindling; stop that one, "
                                       "or choose another --dir"
                                     : strerror(-err));
    return !err;
}

void directory_init(struct directory *directory, struct disk *disk,
                    const struct persist_options *options, struct persist_failure *failure)
{
    *directory = (struct directory){
        .disk = disk, .options = options, .lock = PTHREAD_MUTEX_INITIALIZER, .failure = failure};
}

static void count_file(void *context, const char *name)
{
    struct census *census = context;
    uint64_t segment = file_number(name, FILE_LOG);
    uint64_t number = segment ? segment : file_number(name, FILE_SNAPSHOT);
    uint64_t *lowest = segment ? &census->lowest_segment : &census->lowest_snapshot;
    if (number && (!*lowest || number < *lowest)) *lowest = number;
    if (number > census->highest) census->highest = number;
}

bool directory_census(struct directory *directory, struct census *census)
{
    *census = (struct census){0};
    int err = directory->disk->list(directory->disk, count_file, census);
    return !err || directory_fail_io(directory, "list", "", err);
}

bool directory_check_header(struct directory *directory, const char *name,
                            const struct file_header *header, enum file_kind kind, uint64_t number)
{
    if (!file_header_is_sound(header))
        return directory_fail_damage(directory, name, 0, "the header is damaged or not kindling's");
    if (header->version != FORMAT_VERSION) {
        char fault[100];
        snprintf(fault, sizeof fault, "it has format %u, and needs a newer kindling than this (%d)",
                 header->version, FORMAT_VERSION);
        directory_fail_damage(directory, name, offsetof(struct file_header, version), fault);
        directory->damaged = false;
        return false;
    }
    if (header->kind != kind || header->number != number)
        return directory_fail_damage(directory, name, 0, "the header is that of another file");
    uint64_t store_id = directory->manifest.header.store_id;
    if (store_id && header->store_id != store_id)
        return directory_fail_damage(directory, name, 0, "it belongs to another data directory");
    return true;
}

bool directory_load(struct directory *directory)
{
    struct disk *disk = directory->disk;
    struct disk_file *file;
    int err = disk->open(disk, MANIFEST_NAME, DISK_READ, &file);
    if (err == -ENOENT) {
        struct census census;
        if (!directory_census(directory, &census)) return false;
        return !census.highest ||
               directory_fail_damage(directory, MANIFEST_NAME, 0, "the file is missing");
    }
    if (err) return directory_fail_io(directory, "open", MANIFEST_NAME, err);

    struct manifest manifest = {0};
    ssize_t size = disk_read_all(file, &manifest, sizeof manifest, 0);
    disk->close(file);
    if (size < 0) return directory_fail_io(directory, "read", MANIFEST_NAME, (int)size);
    if (!directory_check_header(directory, MANIFEST_NAME, &manifest.header, FILE_MANIFEST, 0))
        return false;
    if (!format_is_sealed(&manifest, sizeof manifest))
        return directory_fail_damage(directory, MANIFEST_NAME, sizeof manifest.header,
                                     "the checksum does not match");
    directory->manifest = manifest;
    return true;
}

struct manifest directory_manifest(struct directory *directory)
{
    struct manifest manifest = directory_edit(directory);
    pthread_mutex_unlock(&directory->lock);
    return manifest;
}

struct manifest directory_edit(struct directory *directory)
{
    pthread_mutex_lock(&directory->lock);
    return directory->manifest;
}

static int write_draft(struct disk *disk, const struct manifest *manifest)
{
    struct disk_file *draft;
    int err = disk->open(disk, MANIFEST_DRAFT_NAME, DISK_BUFFERED, &draft);
    if (err) return err;
    err = disk_write_all(draft, manifest, sizeof *manifest, 0);
    if (!err) err = disk->sync(draft);
    disk->close(draft);
    return err;
}

static int sync_names(struct directory *directory)
{
    int err = directory->disk->sync_directory(directory->disk);
    if (err) directory_break(directory, "sync", "", err);
    return err;
}

int directory_commit(struct directory *directory, struct manifest *manifest)
{
    struct disk *disk = directory->disk;
    bool names_new_files = manifest->snapshot != directory->manifest.snapshot ||
                           manifest->last_segment != directory->manifest.last_segment;
    manifest->header.kind = FILE_MANIFEST;
    file_header_seal(&manifest->header);
    format_seal(manifest, sizeof *manifest);

    int err = write_draft(disk, manifest);
    if (!err && names_new_files) err = sync_names(directory); /* Or it could outrun them. */
    if (!err) err = disk->rename(disk, MANIFEST_DRAFT_NAME, MANIFEST_NAME);
    if (!err) {
        directory->manifest = *manifest;
        err = sync_names(directory);
    }
    pthread_mutex_unlock(&directory->lock);
    return err;
}

int directory_create(struct directory *directory, enum file_kind kind, uint64_t number,
                     uint64_t position, enum disk_mode mode, struct disk_file **file,
                     struct chain *chain)
{
    struct disk *disk = directory->disk;
    struct file_head head = {.header = {.kind = kind,
                                        .store_id = directory_manifest(directory).header.store_id,
                                        .number = number,
                                        .salt = disk->random(disk),
                                        .position = position}};
    *chain = chain_start(&head);
    *file = NULL;
    int err = disk->open(disk, file_name(kind, number).text, mode, file);
    if (!err) err = disk_write_all(*file, &head, sizeof head, 0);
    if (err) {
        directory_discard(directory, kind, number, *file);
        *file = NULL;
    }
    return err;
}

void directory_discard(struct directory *directory, enum file_kind kind, uint64_t number,
                       struct disk_file *file)
{
    if (file) directory->disk->close(file);
    /* Once broken, nobody knows which manifest the disk has. The next start sweeps up. */
    if (!directory->broken)
        (void)directory->disk->remove(directory->disk, file_name(kind, number).text);
}

static void sweep_file(void *context, const char *name)
{
    struct directory *directory = context;
    const struct manifest *manifest = &directory->manifest;
    uint64_t segment = file_number(name, FILE_LOG), snapshot = file_number(name, FILE_SNAPSHOT);
    bool leftover = segment ? segment < manifest->snapshot || segment > manifest->last_segment
                            : snapshot && snapshot != manifest->snapshot;
    if (!leftover) return;
    if (!(manifest->flags & MANIFEST_SALVAGED)) {
        (void)directory->disk->remove(directory->disk, name);
        return;
    }
    char aside[NAME_MAX];
    snprintf(aside, sizeof aside, "set-aside.%s", name);
    if (directory->disk->rename(directory->disk, name, aside) == 0)
        directory_report(directory, "moved %s to %s/%s", name, directory->options->directory,
                         aside);
}

void directory_sweep(struct directory *directory)
{
    (void)directory->disk->list(directory->disk, sweep_file, directory);
}

/* What goes before a name to make a path of it. A backup's name is a path already. */
#define PATH_PRINTF(directory, name)                         \
    (name)[0] == '/' ? "" : (directory)->options->directory, \
        (name)[0] == '/' || !(name)[0] ? "" : "/", (name)

void directory_break(struct directory *directory, const char *action, const char *name, int err)
{
    if (!atomic_exchange(&directory->broken, true))
        directory_report(directory, "cannot %s %s%s%s: %s; stopping, as writes are no longer safe",
                         action, PATH_PRINTF(directory, name), strerror(-err));
}

void directory_report(struct directory *directory, const char *format, ...)
{
    if (!directory->options->report) return;
    char message[sizeof directory->failure->message + 100];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    directory->options->report(directory->options->context, message);
}

bool directory_fail(struct directory *directory, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(directory->failure->message, sizeof directory->failure->message, format, arguments);
    va_end(arguments);
    directory->damaged = false;
    return false;
}

bool directory_fail_io(struct directory *directory, const char *action, const char *name, int err)
{
    return directory_fail(directory, "cannot %s %s%s%s: %s", action, PATH_PRINTF(directory, name),
                          strerror(-err));
}

bool directory_fail_damage(struct directory *directory, const char *name, uint64_t offset,
                           const char *fault)
{
    directory_fail(directory, "%s%s%s at offset %" PRIu64 ": %s", PATH_PRINTF(directory, name),
                   offset, fault);
    directory->damaged = true;
    return false;
}
