/* Preloaded into the server, this moves the system's clock by as many seconds as the file that
 * $CLOCK_OFFSET_FILE names has bytes. libfaketime would do, but it deadlocks with jemalloc. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (syscall(SYS_clock_gettime, clock, now)) return -1;
    const char *path = clock == CLOCK_REALTIME ? getenv("CLOCK_OFFSET_FILE") : NULL;
    struct stat status;
    if (path && !stat(path, &status)) now->tv_sec += status.st_size;
    return 0;
}
