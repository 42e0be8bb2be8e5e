#include "net/cli/scratch.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/cli/report.h"

static bool fail(void)
{
    return report_failure("cannot write a temporary file: %s. Set TMPDIR to a folder with room",
                          strerror(errno));
}

FILE *scratch_open(void)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/kindling-XXXXXX", folder && *folder ? folder : P_tmpdir);
    int fd = mkstemp(path);
    FILE *scratch = fd >= 0 && unlink(path) == 0 ? fdopen(fd, "w+") : NULL;
    if (!scratch) {
        fail();
        if (fd >= 0) close(fd);
    }
    return scratch;
}

bool scratch_rewind(FILE *scratch)
{
    return (!fflush(scratch) && !ferror(scratch) && !fseek(scratch, 0, SEEK_SET)) || fail();
}
