#include "net/cli/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/cli/interrupt.h"
#include "net/cli/reply.h"
#include "net/cli/report.h"

static bool fail_to_write(const char *path)
{
    return report_failure("cannot write %s: %s", path, strerror(errno));
}

static bool download(struct client *client, FILE *file, const char *path, uint64_t *size)
{
    buffer_append(client_requests(client), SLICE("backup\r\n"));
    for (struct client_reply reply; reply_read_chunk(client, &reply);) {
        if (!reply.has_data) return fflush(file) == 0 || fail_to_write(path);
        if (fwrite(reply.data.data, 1, reply.data.size, file) < reply.data.size)
            return fail_to_write(path);
        *size += reply.data.size;
        report_progress("Received %" PRIu64 " MiB", *size >> 20);
    }
    return false;
}

/* Closes `fd`. */
static bool fill_draft(struct client *client, int fd, const char *path, uint64_t *size)
{
    FILE *file = fdopen(fd, "w");
    if (!file) {
        close(fd);
        return report_no_memory();
    }
    bool ok = download(client, file, path, size) && (fsync(fd) == 0 || fail_to_write(path));
    return (fclose(file) == 0 || (ok && fail_to_write(path))) && ok;
}

/* A rename is durable only once its folder is. */
static bool sync_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (fd >= 0 && fsync(fd) == 0) ||
              report_failure("cannot sync %s: %s", folder, strerror(errno));
    if (fd >= 0) close(fd);
    return ok;
}

static bool save(struct client *client, const char *path, uint64_t *size)
{
    struct stat old;
    if (lstat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return report_failure("%s exists and is not a regular file", path);

    char draft[PATH_MAX];
    (void)snprintf(draft, sizeof draft, "%s.partial-XXXXXX", path);
    int fd = mkstemp(draft);
    if (fd < 0) return fail_to_write(path);
    if (fill_draft(client, fd, path, size) && (rename(draft, path) == 0 || fail_to_write(path)))
        return sync_folder(dirname(draft));
    (void)unlink(draft);
    return false;
}

bool backup_run(struct client *client, const struct options *options)
{
    const char *path = options->words[0];
    uint64_t size = 0;
    interrupt_arm();
    if (strcmp(path, "-") == 0) {
        if (isatty(STDOUT_FILENO)) return report_failure("a backup is binary: name a file");
        return download(client, stdout, "standard output", &size);
    }
    if (!save(client, path, &size)) return false;
    report_note("Saved %" PRIu64 " bytes in %s.", size, path);
    return true;
}
