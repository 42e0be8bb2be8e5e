/* All access to the files of one directory, so that tests can put a simulated disk in its place.
 *
 * Locking: every call is thread-safe, but one thread uses a file at a time.
 * Errors:  0 or a count, else a negative errno. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { DISK_BLOCK_SIZE = 4096 };

/* All but the first make an empty file. The last two take whole blocks, from aligned memory. */
enum disk_mode {
    DISK_READ,
    DISK_BUFFERED,
    DISK_DIRECT,  /* Past the page cache, where that is allowed. */
    DISK_DURABLE, /* The same, and a write returns only once it is synced. */
};

struct disk_file {
    struct disk *disk;
    uint64_t size; /* When it was opened. */
};

typedef void disk_visit_fn(void *context, const char *name);

struct disk {
    int (*open)(struct disk *disk, const char *name, enum disk_mode mode, struct disk_file **file);
    void (*close)(struct disk_file *file);
    /* Either may do less than was asked. */
    ssize_t (*read)(struct disk_file *file, char *to, size_t size, uint64_t offset);
    ssize_t (*write)(struct disk_file *file, const char *from, size_t size, uint64_t offset);
    /* Afterwards a DISK_READ file shows the disk itself, which a failed sync can leave different
     * from the cache. */
    int (*sync)(struct disk_file *file);
    /* Starts writing out, so that the next sync is short. Promises nothing. */
    void (*write_back)(struct disk_file *file);
    /* Sets space aside, which reads as zeros. */
    int (*reserve)(struct disk_file *file, uint64_t offset, uint64_t size);

    int (*truncate)(struct disk *disk, const char *name, uint64_t size);
    int (*rename)(struct disk *disk, const char *from, const char *to);
    int (*remove)(struct disk *disk, const char *name);
    int (*sync_directory)(struct disk *disk);
    /* `visit` may rename or remove the file that it is shown. */
    int (*list)(struct disk *disk, disk_visit_fn *visit, void *context);
    /* Free bytes. */
    uint64_t (*room)(struct disk *disk);
    uint64_t (*random)(struct disk *disk);

    uint64_t boot_id; /* Differs once the page cache has been lost. 0 if unknown. */
};

struct disk_options {
    const char *path;
    bool create; /* With its parents, and private to this user. */
    bool use_uring;
    unsigned lock_wait_ms;
};

/* Opens a real directory and locks it. -EWOULDBLOCK if another process has it. */
int disk_open(const struct disk_options *options, struct disk **opened);
/* Accepts NULL. */
void disk_close(struct disk *disk);

static inline bool disk_error_is_full(int err)
{
    return err == -ENOSPC || err == -EDQUOT || err == -EFBIG;
}

static inline int disk_write_all(struct disk_file *file, const void *from, size_t size,
                                 uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            file->disk->write(file, (const char *)from + done, size - done, offset + done);
        if (count <= 0) return count ? (int)count : -ENOSPC;
        done += (size_t)count;
    }
    return 0;
}

/* Stops short only at the end of the file. */
static inline ssize_t disk_read_all(struct disk_file *file, void *to, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = file->disk->read(file, (char *)to + done, size - done, offset + done);
        if (count < 0) return count;
        if (count == 0) break;
        done += (size_t)count;
    }
    return (ssize_t)done;
}
