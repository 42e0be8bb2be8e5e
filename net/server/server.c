#include "net/server/server.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "net/server/log.h"
#include "net/server/machine.h"
#include "net/server/process.h"
#include "net/server/stats.h"

enum { PASSWORDS_SIZE_MAX = 1024 * 1024 };

/* Hooks */

static void wake_worker(void *context, unsigned watcher)
{
    struct server *server = context;
    worker_wake(server->workers[watcher]);
}

static void report(void *context, const char *message)
{
    (void)context;
    log_line("%s", message);
}

static void report_limited(void *context, const char *message)
{
    (void)context;
    log_limited("%s", message);
}

static void set_verbosity(void *context, unsigned level)
{
    struct server *server = context;
    server->verbosity = level;
}

static void shut_down(void *context)
{
    (void)context;
    process_request_stop();
}

/* Starting */

/* 0 or an errno. */
static int read_file(const char *path, struct buffer *text, size_t size_max)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return errno;
    int error = buffer_reserve(text, size_max) ? 0 : ENOMEM;
    for (ssize_t size = 1; !error && size;) {
        size = read(fd, text->data + text->size, size_max + 1 - text->size);
        if (size < 0) error = errno;
        if (size > 0) text->size += (size_t)size;
        if (text->size > size_max) error = EFBIG;
    }
    close(fd);
    return error;
}

static bool load_passwords(struct server *server, const char *path)
{
    struct buffer text = {0};
    unsigned bad_line = 0;
    int error = read_file(path, &text, PASSWORDS_SIZE_MAX);
    if (!error) server->passwords = passwords_parse(buffer_slice(&text), &bad_line);
    if (text.size) explicit_bzero(text.data, text.size);
    buffer_free(&text);

    if (error) return log_failure("cannot read the password file %s: %s", path, strerror(error));
    if (bad_line) return log_failure("line %u of %s is not user:password", bad_line, path);
    return server->passwords || log_failure("the password file %s names no user", path);
}

bool server_load_tls(struct server *server)
{
    struct buffer failure = {0};
    struct tls_context *loaded = tls_context_new(&server->options->tls, &failure);
    if (loaded) {
        tls_context_free(server->tls);
        server->tls = loaded;
    } else {
        log_line("%.*s", SLICE_PRINTF(buffer_slice(&failure)));
    }
    buffer_free(&failure);
    return loaded != NULL;
}

bool server_claim(struct server *server)
{
    const struct options *options = server->options;
    if (options->passwords_path && !load_passwords(server, options->passwords_path)) return false;
    if (options->tls_enabled && !server_load_tls(server)) return false;
    return listeners_bind(&server->listeners, options);
}

/* Only trying tells: a sandbox may deny io_uring, and a kernel's version may mislead. */
static bool choose_loop_kind(struct server *server)
{
    enum io_choice choice = server->options->io;
    server->loop_kind = LOOP_EPOLL;
    if (choice == IO_EPOLL) return true;

    struct loop *trial = NULL;
    int err = loop_new(&(struct loop_options){.kind = LOOP_URING, .bell = -1}, &trial);
    loop_free(trial);
    if (!err) {
        server->loop_kind = LOOP_URING;
        return true;
    }
    const char *reason = err == -EINVAL ? "the kernel is older than 5.19" : strerror(-err);
    if (choice == IO_URING) return log_failure("cannot use io_uring: %s; try --io epoll", reason);
    log_line("io_uring is not available (%s), so epoll is used", reason);
    return true;
}

static bool make_store(struct server *server)
{
    const struct options *options = server->options;
    struct store_options store_options = {
        .memory_limit = (size_t)options->memory_mib << 20,
        .resident_size = machine_resident_size,
        .value_size_max = options->value_size_max,
        .evicts = !options->evictions_disabled,
        .workers = options->threads,
    };
    if (getentropy(&store_options.hash_seed, sizeof store_options.hash_seed))
        return log_failure("cannot get random bytes: %s", strerror(errno));
    server->store = store_new(&store_options);
    return server->store || log_failure("out of memory");
}

static struct persist_options persist_options_of(struct server *server)
{
    return (struct persist_options){
        .directory = server->options->directory,
        .durability = server->options->durability,
        .use_uring = server->loop_kind == LOOP_URING,
        .watchers = server->options->threads,
        .wake = wake_worker,
        .report = report,
        .context = server,
    };
}

bool server_inspect(struct server *server)
{
    if (!make_store(server)) return false;
    struct persist_options options = persist_options_of(server);
    struct persist_failure failure;
    bool sound = server->options->salvage ? persist_salvage(&options, server->store, &failure)
                                          : persist_check(&options, server->store, &failure);
    return sound || log_failure("%s", failure.message);
}

bool server_recover(struct server *server)
{
    server->started_ns = clock_uptime_ns();
    if (!choose_loop_kind(server) || !make_store(server)) return false;

    struct persist_options options = persist_options_of(server);
    struct persist_failure failure;
    const char *backup = server->options->restore_path;
    if (backup && !persist_restore(&options, backup, &failure))
        return log_failure("%s", failure.message);

    clock_follow_system(&server->clock);
    uint32_t now = clock_at(&server->clock, clock_uptime_ns());
    if (!persist_open(&options, server->store, now, &server->persist, &failure))
        return log_failure("%s", failure.message);

    uint32_t recorded = store_clock(server->store);
    if (recorded > now)
        log_line("the system's clock is %u s behind the data; expiry goes by the later time",
                 recorded - now);
    clock_raise(&server->clock, (int64_t)recorded * NS_PER_SECOND);
    return true;
}

static bool start_workers(struct server *server)
{
    const struct options *options = server->options;
    server->verbosity = options->verbosity;
    server->service = service_new(&(struct service_options){
        .store = server->store,
        .persist = server->persist,
        .passwords = server->passwords,
        .flush_allowed = !options->flush_disabled,
        .shutdown_allowed = options->shutdown_enabled,
        .dump_allowed = !options->dump_disabled,
        .server = server,
        .stats = stats_report,
        .stats_reset = stats_reset,
        .set_verbosity = set_verbosity,
        .shut_down = shut_down,
        .report = report_limited,
    });
    server->workers = memory_alloc_zeroed(options->threads * sizeof *server->workers);
    if (!server->service || !server->workers) return log_failure("out of memory");

    for (unsigned i = 0; i < options->threads; i++) {
        server->workers[i] = worker_start(server, i);
        if (!server->workers[i]) return false;
        server->worker_count++;
    }
    return true;
}

static void log_ready(const struct server *server)
{
    const struct options *options = server->options;
    log_line("version %s, threads %u, io %s, memory %u MiB, durability %s", PACKAGE_VERSION,
             options->threads, loop_kind_name(server->loop_kind), options->memory_mib,
             durability_name(options->durability));
    if (options->durability != DURABILITY_OFF) log_line("data in %s", options->directory);
    for (size_t i = 0; i < server->listeners.count; i++) {
        const struct listener *listener = &server->listeners.all[i];
        log_line("listening on %s%s", listener->name, listener->uses_tls ? " with TLS" : "");
    }
}

bool server_start(struct server *server)
{
    if (!start_workers(server) || !listeners_open(&server->listeners, server->options))
        return false;
    server->accepting = true;
    log_ready(server);
    return true;
}

void server_close(struct server *server)
{
    server->accepting = false;
    listeners_close(&server->listeners);
    for (unsigned i = 0; i < server->worker_count; i++) worker_stop(server->workers[i]);
    for (unsigned i = 0; i < server->worker_count; i++) worker_join(server->workers[i]);
    persist_close(server->persist);

    for (unsigned i = 0; i < server->worker_count; i++) worker_free(server->workers[i]);
    memory_free(server->workers);
    service_free(server->service);
    store_free(server->store);
    passwords_free(server->passwords);
    tls_context_free(server->tls);
}

/* Connections */

unsigned server_connection_count(const struct server *server)
{
    unsigned count = 0;
    for (unsigned i = 0; i < server->worker_count; i++)
        count += worker_connection_count(server->workers[i]);
    return count;
}

/* Equals take turns. */
static struct worker *least_busy_worker(struct server *server)
{
    unsigned first = server->next_worker++;
    struct worker *best = server->workers[first % server->worker_count];
    for (unsigned i = 1; i < server->worker_count; i++) {
        struct worker *other = server->workers[(first + i) % server->worker_count];
        if (worker_connection_count(other) < worker_connection_count(best)) best = other;
    }
    return best;
}

bool server_admit(struct server *server, const struct arrival *arrival)
{
    if (server->verbosity > 1) log_line("client %s: connected", arrival->peer);
    struct connection *connection = connection_new(arrival);
    if (connection) worker_adopt(least_busy_worker(server), connection);
    return connection != NULL;
}

int server_connect(struct server *server, const char *name, bool trusted)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return -errno;
    struct arrival arrival = {.fd = ends[1], .peer = name, .listener = "local", .trusted = trusted};
    if (server_admit(server, &arrival)) return ends[0];
    close(ends[0]);
    return -ENOMEM;
}
