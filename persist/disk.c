#include "persist/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <liburing.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/hash.h"
#include "core/base/memory.h"

enum { LOCK_RETRY_MS = 10, WRITE_SIZE_MAX = 1 << 30, DROP_BEHIND_SIZE = 16 << 20 };

/* The kernel finishes a ring's write on the core that took the interrupt, and if that core is busy,
 * only after a time slice or two: 8 ms for a write of 0.2. A plain write is a tenth slower, but
 * finishes in its caller. So a run of slow writes sets the ring aside for a while. */
enum { SLOW_WRITE_MS = 3, SLOW_WRITES_MAX = 3, RING_REST_MS = 60000 };

struct real_disk {
    struct disk disk;
    int fd;
    bool use_uring;
    /* Only the log has a ring, so one thread uses these. */
    unsigned slow_writes;
    uint64_t ring_rests_until_ms;
};

struct real_file {
    struct disk_file file;
    int fd;
    bool direct;
    bool has_ring;
    struct io_uring ring;
};

static int directory_fd(struct disk *disk)
{
    return ((struct real_disk *)disk)->fd;
}

static int result_of(int returned)
{
    return returned < 0 ? -errno : 0;
}

/* False if the file system refuses. */
static bool set_direct(int fd, bool direct)
{
    int flags = fcntl(fd, F_GETFL);
    return fcntl(fd, F_SETFL, direct ? flags | O_DIRECT : flags & ~O_DIRECT) == 0;
}

static void file_close(struct disk_file *closing)
{
    struct real_file *file = (struct real_file *)closing;
    if (file->has_ring) io_uring_queue_exit(&file->ring);
    if (file->fd >= 0) close(file->fd);
    memory_free(file);
}

static int file_open(struct disk *disk, const char *name, enum disk_mode mode,
                     struct disk_file **opened)
{
    struct real_file *file = memory_alloc_zeroed(sizeof *file);
    if (!file) return -ENOMEM;
    int flags = mode == DISK_READ ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW;
    if (mode == DISK_DURABLE) flags |= O_DSYNC;
    file->fd = openat(directory_fd(disk), name, flags | O_CLOEXEC, 0600);
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) < 0) {
        int err = -errno;
        file_close(&file->file);
        return err;
    }
    file->file = (struct disk_file){.disk = disk, .size = (uint64_t)status.st_size};
    if (mode == DISK_READ) posix_fadvise(file->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    file->direct = (mode == DISK_DIRECT || mode == DISK_DURABLE) && set_direct(file->fd, true);
    /* A ring would only hand any other write to a kernel thread. */
    file->has_ring = ((struct real_disk *)disk)->use_uring && mode == DISK_DURABLE &&
                     file->direct && io_uring_queue_init(1, &file->ring, 0) == 0;
    *opened = &file->file;
    return 0;
}

static ssize_t file_read(struct disk_file *file, char *to, size_t size, uint64_t offset)
{
    int fd = ((struct real_file *)file)->fd;
    /* A file is read once, so its pages may serve the rest of it instead of crowding the data. */
    if (offset / DROP_BEHIND_SIZE != (offset + size) / DROP_BEHIND_SIZE && offset)
        posix_fadvise(fd, 0, (off_t)offset, POSIX_FADV_DONTNEED);
    ssize_t count = TEMP_FAILURE_RETRY(pread(fd, to, size, (off_t)offset));
    return count < 0 ? -errno : count;
}

/* -EAGAIN asks for a plain write instead. */
static ssize_t write_through_ring(struct real_file *file, const char *from, size_t size,
                                  uint64_t offset)
{
    struct real_disk *disk = (struct real_disk *)file->file.disk;
    uint64_t began = monotonic_ms();
    if (began < disk->ring_rests_until_ms) return -EAGAIN;

    io_uring_prep_write(io_uring_get_sqe(&file->ring), file->fd, from, (unsigned)size, offset);
    struct io_uring_cqe *completion;
    while (io_uring_peek_cqe(&file->ring, &completion) != 0) {
        int err = io_uring_submit_and_wait(&file->ring, 1);
        if (err < 0 && err != -EINTR && err != -EAGAIN) return err;
    }
    ssize_t count = completion->res;
    io_uring_cqe_seen(&file->ring, completion);

    disk->slow_writes = monotonic_ms() - began >= SLOW_WRITE_MS ? disk->slow_writes + 1 : 0;
    if (disk->slow_writes >= SLOW_WRITES_MAX) disk->ring_rests_until_ms = began + RING_REST_MS;
    return count;
}

static ssize_t file_write(struct disk_file *to, const char *from, size_t size, uint64_t offset)
{
    struct real_file *file = (struct real_file *)to;
    if (size > WRITE_SIZE_MAX) size = WRITE_SIZE_MAX;
    ssize_t count = file->has_ring ? write_through_ring(file, from, size, offset) : -EAGAIN;
    if (count == -EAGAIN || count == -EINTR) {
        count = TEMP_FAILURE_RETRY(pwrite(file->fd, from, size, (off_t)offset));
        if (count < 0) count = -errno;
    }
    if (count == -EINVAL && file->direct && set_direct(file->fd, false)) {
        file->direct = false; /* This disk's blocks are larger than ours. */
        return file_write(to, from, size, offset);
    }
    return count;
}

static int file_sync(struct disk_file *file)
{
    int fd = ((struct real_file *)file)->fd;
    int err = result_of(fdatasync(fd));
    /* Also keeps the log, which is not read again, from filling the page cache. */
    if (!err) posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return err;
}

static void file_write_back(struct disk_file *file)
{
    /* Without a wait flag it leaves any error for the next sync to report. */
    sync_file_range(((struct real_file *)file)->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static int file_reserve(struct disk_file *file, uint64_t offset, uint64_t size)
{
    int fd = ((struct real_file *)file)->fd;
    int err = result_of((int)TEMP_FAILURE_RETRY(fallocate(fd, 0, (off_t)offset, (off_t)size)));
    return err == -EOPNOTSUPP ? 0 : err; /* Then the count of free bytes is all there is. */
}

static int truncate_file(struct disk *disk, const char *name, uint64_t size)
{
    int fd = openat(directory_fd(disk), name, O_WRONLY | O_CLOEXEC);
    if (fd < 0) return -errno;
    int err = result_of(ftruncate(fd, (off_t)size));
    close(fd);
    return err;
}

static int rename_file(struct disk *disk, const char *from, const char *to)
{
    return result_of(renameat(directory_fd(disk), from, directory_fd(disk), to));
}

/* Freeing a large file at once can keep the disk from the log for tens of milliseconds. One that
 * has another name is somebody's copy. */
static void free_gradually(int fd)
{
    enum { STEP_SIZE = 8 << 20, PAUSE_US = 500 };
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_nlink) return;
    for (off_t size = status.st_size - STEP_SIZE; size > 0 && !ftruncate(fd, size);
         size -= STEP_SIZE)
        usleep(PAUSE_US);
}

static int remove_file(struct disk *disk, const char *name)
{
    int fd = openat(directory_fd(disk), name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    int err = result_of(unlinkat(directory_fd(disk), name, 0));
    if (fd < 0) return err;
    free_gradually(fd);
    close(fd);
    return err;
}

static int sync_directory(struct disk *disk)
{
    return result_of(fsync(directory_fd(disk)));
}

static int list_files(struct disk *disk, disk_visit_fn *visit, void *context)
{
    struct dirent **entries;
    int count = scandirat(directory_fd(disk), ".", &entries, NULL, alphasort);
    if (count < 0) return -errno;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) visit(context, name);
        memory_free(entries[i]);
    }
    memory_free(entries);
    return 0;
}

static uint64_t free_bytes(struct disk *disk)
{
    struct statvfs status;
    /* Without a figure, a write that fails will tell. */
    if (fstatvfs(directory_fd(disk), &status) < 0 || !status.f_blocks) return INT64_MAX;
    return (uint64_t)status.f_bavail * status.f_frsize;
}

static uint64_t random_number(struct disk *disk)
{
    (void)disk;
    uint64_t number = 0;
    (void)TEMP_FAILURE_RETRY(getrandom(&number, sizeof number, 0));
    return number;
}

static uint64_t read_boot_id(void)
{
    char text[64];
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return 0;
    ssize_t size = read(fd, text, sizeof text);
    close(fd);
    return size > 0 ? hash_bytes((struct slice){text, (size_t)size}, 0) : 0;
}

/* A new directory is durable only once its parent is. */
static int make_directory(const char *path)
{
    if (mkdir(path, 0700) < 0) return errno == EEXIST ? 0 : -errno;
    char parent[PATH_MAX + sizeof "/.."];
    snprintf(parent, sizeof parent, "%s/..", path);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return errno == EACCES ? 0 : -errno;
    int err = result_of(fsync(fd));
    close(fd);
    return err;
}

static int make_directories(const char *path)
{
    char prefix[PATH_MAX];
    size_t size = strlen(path);
    if (size >= sizeof prefix) return -ENAMETOOLONG;
    int err = 0;
    for (size_t end = 1; end <= size && !err; end++) {
        if (path[end] != '/' && path[end] != '\0') continue;
        *slice_copy(prefix, (struct slice){path, end}) = '\0';
        err = make_directory(prefix);
    }
    return err;
}

static void note_file(void *found, const char *name)
{
    if (strcmp(name, "lost+found") != 0) *(bool *)found = true;
}

/* A directory that holds other things keeps its mode; the files are private either way. */
static void make_private(struct real_disk *disk)
{
    struct stat status;
    bool in_use = false;
    if (fstat(disk->fd, &status) == 0 && !(status.st_mode & S_ISVTX) &&
        list_files(&disk->disk, note_file, &in_use) == 0 && !in_use)
        fchmod(disk->fd, status.st_mode & S_IRWXU);
}

/* A lock can outlive a killed process for a moment. */
static int lock_directory(int fd, unsigned wait_ms)
{
    for (unsigned waited = 0;; waited += LOCK_RETRY_MS) {
        int err = result_of(flock(fd, LOCK_EX | LOCK_NB));
        if (err != -EWOULDBLOCK || waited >= wait_ms) return err;
        usleep(LOCK_RETRY_MS * 1000);
    }
}

int disk_open(const struct disk_options *options, struct disk **opened)
{
    int err = options->create ? make_directories(options->path) : 0;
    if (err) return err;
    struct real_disk *disk = memory_alloc_zeroed(sizeof *disk);
    if (!disk) return -ENOMEM;
    disk->disk = (struct disk){.open = file_open,
                               .close = file_close,
                               .read = file_read,
                               .write = file_write,
                               .sync = file_sync,
                               .write_back = file_write_back,
                               .reserve = file_reserve,
                               .truncate = truncate_file,
                               .rename = rename_file,
                               .remove = remove_file,
                               .sync_directory = sync_directory,
                               .list = list_files,
                               .room = free_bytes,
                               .random = random_number,
                               .boot_id = read_boot_id()};
    disk->use_uring = options->use_uring;
    disk->fd = open(options->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    err = disk->fd < 0 ? -errno : lock_directory(disk->fd, options->lock_wait_ms);
    if (err) {
        disk_close(&disk->disk);
        return err;
    }
    if (options->create) make_private(disk);
    *opened = &disk->disk;
    return 0;
}

void disk_close(struct disk *disk)
{
    if (!disk) return;
    if (directory_fd(disk) >= 0) close(directory_fd(disk));
    memory_free(disk);
}
