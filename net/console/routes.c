#include "net/console/routes.h"

#include <unistd.h>

#include "core/base/memory.h"
#include "net/console/guard.h"
#include "net/console/metrics.h"
#include "net/console/page.h"

#define TEXT "text/plain; charset=utf-8"
#define PROMETHEUS "text/plain; version=0.0.4; charset=utf-8"

/* A worker stops reading from a client that does not read, which an upload cannot do yet. */
enum { SEND_SECONDS_MAX = 10 };
/* A stuck worker must fail a probe, rather than collect the console's threads. */
enum { HEALTH_SECONDS_MAX = 10 };

/* One request, and the connection to a worker that serves it. */
struct request {
    struct console *console;
    struct MHD_Connection *connection;
    int worker; /* Or -1. */
};

static enum MHD_Result respond(const struct request *request, unsigned status,
                               const char *media_type, struct MHD_Response *response)
{
    static const char *const headers[][2] = {
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
         "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
         "require-trusted-types-for 'script'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cache-Control", "no-store"},
    };
    if (!response) return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result =
        status == MHD_HTTP_UNAUTHORIZED
            ? MHD_queue_basic_auth_fail_response(request->connection, "kindling", response)
            : MHD_queue_response(request->connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result respond_with(const struct request *request, unsigned status,
                                    const char *media_type, struct slice body)
{
    return respond(
        request, status, media_type,
        MHD_create_response_from_buffer(body.size, (char *)body.data, MHD_RESPMEM_MUST_COPY));
}

static enum MHD_Result respond_text(const struct request *request, unsigned status,
                                    const char *text)
{
    return respond_with(request, status, TEXT, slice_from_string(text));
}

static enum MHD_Result respond_unavailable(const struct request *request)
{
    return respond_text(request, MHD_HTTP_SERVICE_UNAVAILABLE, "No worker answers.\n");
}

static bool reach_worker(struct request *request, bool trusted)
{
    struct timeval patience = {.tv_sec = SEND_SECONDS_MAX};
    request->worker = server_connect(request->console->server, "console", trusted);
    return request->worker >= 0 &&
           !setsockopt(request->worker, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

static bool tell_worker(const struct request *request, struct slice bytes)
{
    return send(request->worker, bytes.data, bytes.size, MSG_NOSIGNAL) == (ssize_t)bytes.size;
}

/* `expected` is a short line, and no reply is shorter. */
static bool worker_answers(const struct request *request, struct slice expected)
{
    char reply[sizeof "STORED\r\n"];
    ssize_t size = recv(request->worker, reply, expected.size, MSG_WAITALL);
    return size > 0 && slice_equal((struct slice){reply, (size_t)size}, expected);
}

static bool log_in(const struct request *request)
{
    if (!request->console->server->passwords) return true;
    char *password = NULL;
    char *user = MHD_basic_auth_get_username_password(request->connection, &password);
    struct buffer login = {0};
    if (user && password)
        buffer_printf(&login, "set login 0 0 %zu\r\n%s %s\r\n", strlen(user) + 1 + strlen(password),
                      user, password);
    bool accepted = login.size && tell_worker(request, buffer_slice(&login)) &&
                    worker_answers(request, SLICE("STORED\r\n"));
    buffer_free(&login);
    MHD_free(user);
    MHD_free(password);
    return accepted;
}

/* Open to all, since probes carry no password, and it tells nothing of the data. */
static enum MHD_Result serve_health(struct request *request)
{
    struct timeval patience = {.tv_sec = HEALTH_SECONDS_MAX};
    bool alive =
        reach_worker(request, true) &&
        !setsockopt(request->worker, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) &&
        tell_worker(request, SLICE("mn\r\n")) && worker_answers(request, SLICE("MN\r\n"));
    return alive ? respond_text(request, MHD_HTTP_OK, "ok\n") : respond_unavailable(request);
}

static enum MHD_Result serve_metrics(struct request *request)
{
    FILE *stats = tell_worker(request, SLICE("stats\r\n")) ? fdopen(request->worker, "r") : NULL;
    if (!stats) return respond_unavailable(request);
    request->worker = -1;
    struct buffer text = {0};
    enum MHD_Result result =
        metrics_translate(stats, &text)
            ? respond_with(request, MHD_HTTP_OK, PROMETHEUS, buffer_slice(&text))
            : respond_unavailable(request);
    (void)fclose(stats);
    buffer_free(&text);
    return result;
}

/* The worker answers what it was sent, sees the end of its input, and closes. */
static enum MHD_Result serve_replies(struct request *request)
{
    shutdown(request->worker, SHUT_WR);
    struct MHD_Response *response = MHD_create_response_from_pipe(request->worker);
    if (response) request->worker = -1;
    return respond(request, MHD_HTTP_OK, TEXT, response);
}

static enum MHD_Result serve_file(const struct request *request, const char *path)
{
    const struct page_file *file = page_find(path);
    if (!file) return respond_text(request, MHD_HTTP_NOT_FOUND, "There is no such page.\n");
    return respond_with(request, MHD_HTTP_OK, file->media_type,
                        (struct slice){file->start, (size_t)(file->end - file->start)});
}

/* Runs once the headers are in, so that a refused request's body is never read. */
static enum MHD_Result admit(struct request *request, const char *path, const char *method)
{
    bool reads = !strcmp(method, MHD_HTTP_METHOD_GET) || !strcmp(method, MHD_HTTP_METHOD_HEAD);
    if (reads && !strcmp(path, "/health")) return serve_health(request);
    const char *objection = guard_objection(request->console, request->connection);
    if (objection) return respond_text(request, MHD_HTTP_FORBIDDEN, objection);
    if (!reach_worker(request, false)) return respond_unavailable(request);
    if (!log_in(request))
        return respond_text(request, MHD_HTTP_UNAUTHORIZED, "A user and password are needed.\n");

    if (!strcmp(path, "/api") ? strcmp(method, MHD_HTTP_METHOD_POST) != 0 : !reads)
        return respond_text(request, MHD_HTTP_METHOD_NOT_ALLOWED, "POST to /api; GET the rest.\n");
    return MHD_YES;
}

enum MHD_Result routes_answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    (void)version;
    if (!*request) {
        struct request *begun = *request = memory_alloc(sizeof *begun);
        if (!begun) return MHD_NO;
        *begun = (struct request){context, connection, -1};
        return admit(begun, path, method);
    }
    bool api = !strcmp(path, "/api");
    if (*upload_size) {
        struct slice part = {upload, *upload_size};
        *upload_size = 0;
        return api && tell_worker(*request, part) ? MHD_YES : MHD_NO;
    }
    if (api) return serve_replies(*request);
    return !strcmp(path, "/metrics") ? serve_metrics(*request) : serve_file(*request, path);
}

void routes_finish(void *context, struct MHD_Connection *connection, void **request,
                   enum MHD_RequestTerminationCode reason)
{
    (void)context, (void)connection, (void)reason;
    const struct request *ended = *request;
    if (ended && ended->worker >= 0) close(ended->worker);
    memory_free(*request);
}
