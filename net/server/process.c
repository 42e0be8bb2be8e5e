#include "net/server/process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "net/server/log.h"

#define SYSTEM_DIRECTORY "/var/lib/kindling"
#define SIGNAL_DISMISS SIGRTMIN

enum {
    /* Clients may never take the descriptors that the log and the snapshots need. */
    DESCRIPTORS_RESERVED = 48,
    DESCRIPTORS_PER_THREAD = 2,
    CONNECTIONS_DEFAULT = 1024 * 1024,
    HUGE_PAGES_MEMORY_MIB_MIN = 256,
};

static struct {
    int parent_pipe; /* Where a daemon's parent waits, or -1. */
    pthread_t impatient;
    const char *pid_path; /* Once written. */
    char directory[PATH_MAX];
} process = {.parent_pipe = -1};

bool process_daemonize(void)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (child < 0) return log_failure("cannot go to the background: %s", strerror(errno));
    if (child > 0) {
        char ready;
        close(ends[1]);
        _exit(read(ends[0], &ready, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    close(ends[0]);
    process.parent_pipe = ends[1];
    setsid();
    return true;
}

static sigset_t stop_signals_and(int other)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGUSR1); /* memcached's graceful stop. */
    sigaddset(&signals, other);
    return signals;
}

/* Recovery can be long, and can be cut short at any point, so a stop need not wait for it. */
static void *exit_on_request(void *unused)
{
    sigset_t signals = stop_signals_and(SIGNAL_DISMISS);
    int received;
    if (sigwait(&signals, &received) || received == SIGNAL_DISMISS) return unused;
    log_line("stopped before it was ready");
    _exit(EXIT_SUCCESS);
}

static rlim_t raise_limit(int resource)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(resource, &raised) ? limit.rlim_cur : raised.rlim_cur;
}

bool process_prepare(const struct options *options)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN); /* The write then fails, as on a full disk. */
    sigset_t blocked = stop_signals_and(SIGHUP);
    sigaddset(&blocked, SIGNAL_DISMISS);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    if (options->core_dumps) raise_limit(RLIMIT_CORE);

    /* Half-used huge pages come to some tens of MiB, which a small -m cannot spare. */
    if (options->memory_mib < HUGE_PAGES_MEMORY_MIB_MIN) prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    memory_purge_in_background();
    int error = pthread_create(&process.impatient, NULL, exit_on_request, NULL);
    return !error || log_failure("cannot start a thread: %s", strerror(error));
}

void process_defer_stops(void)
{
    pthread_kill(process.impatient, SIGNAL_DISMISS);
    pthread_join(process.impatient, NULL);
}

int process_open_signals(void)
{
    sigset_t signals = stop_signals_and(SIGHUP);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

void process_request_stop(void)
{
    kill(getpid(), SIGTERM);
}

bool process_fit_connections(struct options *options)
{
    unsigned asked = options->connections_max;
    rlim_t reserved = DESCRIPTORS_RESERVED + DESCRIPTORS_PER_THREAD * options->threads +
                      2 * options->endpoint_count;
    rlim_t wanted = reserved + (asked ? asked : CONNECTIONS_DEFAULT);
    rlim_t limit = raise_limit(RLIMIT_NOFILE);
    /* As in memcached, root may go past the hard limit for the sake of -c. */
    if (asked && limit < wanted && !setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, wanted}))
        limit = wanted;
    if (limit <= reserved)
        return log_failure("a limit of %ju open files leaves none for clients; raise ulimit -n",
                           (uintmax_t)limit);

    options->connections_max = (unsigned)((limit < wanted ? limit : wanted) - reserved);
    if (options->connections_max < asked)
        log_line("-c is %u, not %u, because of the limit on open files; raise ulimit -n",
                 options->connections_max, asked);
    return true;
}

static const char *path_from_environment(const char *name)
{
    const char *path = getenv(name);
    return path && path[0] == '/' ? path : NULL;
}

static bool belongs_to(const char *path, uid_t user)
{
    struct stat status;
    return path && !stat(path, &status) && status.st_uid == user;
}

/* `target` is the user of -u, for whom root's HOME and XDG_DATA_HOME mean nothing. */
static const char *default_directory(const struct passwd *target)
{
    char *path = process.directory;
    const struct passwd *user = target ? target : getpwuid(geteuid());
    const char *state = path_from_environment("STATE_DIRECTORY");
    const char *data = target ? NULL : path_from_environment("XDG_DATA_HOME");
    const char *home = target ? NULL : path_from_environment("HOME");
    if (!home && user) home = user->pw_dir;

    if (state)
        (void)snprintf(path, PATH_MAX, "%.*s", (int)strcspn(state, ":"), state);
    else if (data)
        (void)snprintf(path, PATH_MAX, "%s/kindling", data);
    else if (target ? belongs_to(home, target->pw_uid) : home && !access(home, W_OK))
        (void)snprintf(path, PATH_MAX, "%s/.local/share/kindling", home);
    else
        return target || !access(SYSTEM_DIRECTORY, W_OK) ? SYSTEM_DIRECTORY : NULL;
    return path;
}

/* Makes the directory for a user who could not, as in /var/lib. One that exists is left alone. */
static void make_directory_for(const char *path, const struct passwd *user)
{
    if (mkdir(path, 0700)) return;
    /* The user may own the parent, and could put a link to something else in its place. */
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fchown(fd, user->pw_uid, user->pw_gid))
        log_line("cannot give %s to %s: %s", path, user->pw_name, strerror(errno));
    if (fd >= 0) close(fd);
}

static bool become(const struct passwd *user, const struct options *options)
{
    if (initgroups(user->pw_name, user->pw_gid) || setgid(user->pw_gid) || setuid(user->pw_uid))
        return log_failure("cannot become the user %s: %s", user->pw_name, strerror(errno));
    if (options->core_dumps) prctl(PR_SET_DUMPABLE, 1); /* A change of user turns them off. */
    return true;
}

bool process_settle_in(struct options *options)
{
    const struct passwd *target = NULL;
    if (options->user && geteuid() == 0) {
        target = getpwnam(options->user);
        if (!target) return log_failure("-u: there is no user named %s", options->user);
    }

    bool offline = options->check || options->salvage;
    bool keeps = options->durability != DURABILITY_OFF;
    if (!options->directory) options->directory = default_directory(target);
    if (!options->directory && (keeps || offline))
        return log_failure("this user has no home to keep data in; give --dir DIRECTORY, or "
                           "--durability off to keep nothing");
    if (!target) return true;
    /* Root makes nothing below a home, whose owner could lead it anywhere with a link. */
    bool derived = options->directory == process.directory;
    if (keeps && !offline && !derived) make_directory_for(options->directory, target);
    return become(target, options);
}

/* As in memcached, a failure does not stop the server. */
static void write_pid_file(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd >= 0 && dprintf(fd, "%d\n", (int)getpid()) > 0)
        process.pid_path = path;
    else
        log_line("cannot write the pid file %s: %s", path, strerror(errno));
    if (fd >= 0) close(fd);
}

static void leave_parent(bool keeps_stderr)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    if (!keeps_stderr) {
        log_use_syslog();
        dup2(null, STDERR_FILENO);
    }
    close(null);
    if (write(process.parent_pipe, "", 1) < 0) log_line("the parent process did not wait");
    close(process.parent_pipe);
}

void process_announce_ready(const struct options *options)
{
    if (options->pid_path) write_pid_file(options->pid_path);
    sd_notify(0, "READY=1");
    if (process.parent_pipe >= 0) leave_parent(options->verbosity > 0);
}

void process_announce_stopping(void)
{
    sd_notify(0, "STOPPING=1");
}

void process_finish(void)
{
    if (process.pid_path) unlink(process.pid_path);
}
