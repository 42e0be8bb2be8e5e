#include "net/cli/client.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/base/decimal.h"
#include "core/base/memory.h"

enum {
    READ_SIZE = 64 * 1024,
    LINE_SIZE_MAX = 64 * 1024,
    BLOCK_SIZE_MAX = INT32_MAX,
    CONNECT_TIMEOUT_SECONDS = 10,
};

struct client {
    int fd;
    SSL *tls;
    struct buffer requests;
    struct buffer replies;
    size_t replies_read; /* The front of `replies`, already handed out. */
    char error[512];
};

/* Keeps the first reason, which is the cause of the others. */
__attribute__((format(printf, 2, 3))) static bool fail(struct client *client, const char *format,
                                                       ...)
{
    if (client->error[0]) return false;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(client->error, sizeof client->error, format, arguments);
    va_end(arguments);
    return false;
}

static const char *tls_reason(void)
{
    unsigned long code = ERR_get_error();
    if (ERR_SYSTEM_ERROR(code)) return strerror(ERR_GET_REASON(code));
    const char *reason = ERR_reason_error_string(code);
    return reason ? reason : "the server closed the connection or did not answer";
}

static void stop_blocking(int fd)
{
    (void)fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

struct client *client_new(int fd)
{
    struct client *client = memory_alloc_zeroed(sizeof *client);
    if (!client) {
        if (fd >= 0) close(fd);
        return NULL;
    }
    client->fd = fd;
    if (fd >= 0) stop_blocking(fd);
    return client;
}

void client_free(struct client *client)
{
    if (!client) return;
    if (client->tls && !client->error[0]) (void)SSL_shutdown(client->tls);
    SSL_free(client->tls);
    if (client->fd >= 0) close(client->fd);
    buffer_free(&client->requests);
    buffer_free(&client->replies);
    memory_free(client);
}

const char *client_error(const struct client *client)
{
    return client->error[0] ? client->error : NULL;
}

/* A connected socket, or a negative errno. The timeouts bound connect and the TLS handshake, and
 * lapse when the socket stops blocking. */
static int dial(const struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return -errno;
    struct timeval timeout = {.tv_sec = CONNECT_TIMEOUT_SECONDS};
    (void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    (void)setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (connect(fd, address, size) == 0) return fd;
    int err = errno == EINPROGRESS ? ETIMEDOUT : errno;
    close(fd);
    return -err;
}

static bool connect_unix(struct client *client, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    client->fd = -ENAMETOOLONG;
    if (strlen(path) < sizeof address.sun_path) {
        slice_copy(address.sun_path, slice_from_string(path));
        client->fd = dial((struct sockaddr *)&address, sizeof address);
    }
    return client->fd >= 0 || fail(client, "cannot connect to %s: %s", path, strerror(-client->fd));
}

static bool connect_tcp(struct client *client, const char *host, const char *port)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    int err = getaddrinfo(host, port, &hints, &found);
    if (err) return fail(client, "cannot find %s port %s: %s", host, port, gai_strerror(err));
    for (struct addrinfo *each = found; each && client->fd < 0; each = each->ai_next)
        client->fd = dial(each->ai_addr, each->ai_addrlen);
    freeaddrinfo(found);
    if (client->fd < 0)
        return fail(client, "cannot connect to %s port %s: %s", host, port, strerror(-client->fd));
    (void)setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return true;
}

static bool load_certificates(struct client *client, SSL_CTX *context,
                              const struct client_target *target)
{
    const char *ca = target->tls_ca, *cert = target->tls_cert;
    const char *key = target->tls_key ? target->tls_key : cert;
    if (!(ca ? SSL_CTX_load_verify_file(context, ca) : SSL_CTX_set_default_verify_paths(context)))
        return fail(client, "cannot load %s: %s", ca ? ca : "certificates", tls_reason());
    if (cert && !SSL_CTX_use_certificate_chain_file(context, cert))
        return fail(client, "cannot load %s: %s", cert, tls_reason());
    if (key && !SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM))
        return fail(client, "cannot load %s: %s", key, tls_reason());
    return true;
}

static bool expect_host(SSL *tls, const char *host)
{
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host)) return true;
    ERR_clear_error();
    return SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host);
}

static bool start_tls(struct client *client, const struct client_target *target)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (context && load_certificates(client, context, target)) client->tls = SSL_new(context);
    SSL_CTX_free(context);
    SSL *tls = client->tls;
    if (!tls || !SSL_set_min_proto_version(tls, TLS1_2_VERSION) || !SSL_set_fd(tls, client->fd) ||
        !expect_host(tls, target->host))
        return fail(client, "cannot start TLS: %s", tls_reason());
    SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
    if (SSL_connect(tls) == 1) return true;

    long verdict = SSL_get_verify_result(tls);
    if (verdict == X509_V_OK) return fail(client, "the TLS handshake failed: %s", tls_reason());
    return fail(client, "the certificate of %s is not trusted: %s", target->host,
                X509_verify_cert_error_string(verdict));
}

bool client_connect(struct client *client, const struct client_target *target)
{
    bool connected = target->socket_path ? connect_unix(client, target->socket_path)
                                         : connect_tcp(client, target->host, target->port);
    if (!connected || (target->tls && !start_tls(client, target))) return false;
    stop_blocking(client->fd);
    return true;
}

/* What a read or write that returned `result` moved: a count, 0 if it must wait, or -1. */
static ssize_t progress(struct client *client, ssize_t result)
{
    if (result > 0) return result;
    if (client->tls) {
        int err = SSL_get_error(client->tls, (int)result);
        if (err == SSL_ERROR_WANT_READ || err == SSL_ERROR_WANT_WRITE) return 0;
        fail(client, "the connection was lost: %s", tls_reason());
    } else if (result == 0) {
        fail(client, "the server closed the connection");
    } else {
        if (errno == EAGAIN || errno == EINTR) return 0;
        fail(client, "the connection was lost: %s", strerror(errno));
    }
    return -1;
}

static ssize_t receive_some(struct client *client)
{
    buffer_drop_front(&client->replies, client->replies_read);
    client->replies_read = 0;
    char *to = buffer_reserve(&client->replies, READ_SIZE);
    if (!to) {
        fail(client, "out of memory");
        return -1;
    }
    ssize_t size = progress(client, client->tls ? SSL_read(client->tls, to, READ_SIZE)
                                                : recv(client->fd, to, READ_SIZE, 0));
    if (size > 0) buffer_end_at(&client->replies, to + size);
    return size;
}

static ssize_t send_some(struct client *client, struct slice bytes)
{
    bytes = slice_head(bytes, INT32_MAX);
    return progress(client, client->tls ? SSL_write(client->tls, bytes.data, (int)bytes.size)
                                        : send(client->fd, bytes.data, bytes.size, MSG_NOSIGNAL));
}

/* Callers try again whatever the outcome, so an interrupted wait needs no care. */
static void wait_for(const struct client *client, short events)
{
    (void)poll(&(struct pollfd){.fd = client->fd, .events = events}, 1, -1);
}

bool client_flush(struct client *client)
{
    if (client->requests.failed) fail(client, "out of memory");
    struct slice rest = buffer_slice(&client->requests);
    while (rest.size && !client->error[0]) {
        ssize_t sent = send_some(client, rest);
        if (sent > 0)
            rest = slice_skip(rest, (size_t)sent);
        else if (receive_some(client) == 0 && sent == 0)
            wait_for(client, POLLIN | POLLOUT);
    }
    buffer_clear(&client->requests);
    return !client->error[0];
}

struct buffer *client_requests(struct client *client)
{
    return &client->requests;
}

void client_queue_store(struct client *client, const char *verb, struct slice key, uint32_t flags,
                        int64_t exptime, struct slice value)
{
    struct slice name = slice_from_string(verb);
    size_t numbers_size = 4 * (size_t)DECIMAL_SIZE_MAX; /* Three, and the separators. */
    char *to = buffer_reserve(&client->requests, name.size + key.size + numbers_size + value.size);
    if (!to) return;
    to = slice_copy(slice_copy(slice_copy(to, name), SLICE(" ")), key);
    to = decimal_write(slice_copy(to, SLICE(" ")), flags);
    to = decimal_write_signed(slice_copy(to, SLICE(" ")), exptime);
    to = decimal_write(slice_copy(to, SLICE(" ")), value.size);
    to = slice_copy(slice_copy(to, SLICE("\r\n")), value);
    buffer_end_at(&client->requests, slice_copy(to, SLICE("\r\n")));
}

void client_queue_gql(struct client *client, struct slice namespace, struct slice statement)
{
    struct buffer *requests = &client->requests;
    size_t start = requests->size;
    buffer_printf(requests, "gql %.*s/ ", SLICE_PRINTF(namespace));
    buffer_append(requests, statement);
    for (size_t i = start; i < requests->size; i++)
        if (requests->data[i] == '\r' || requests->data[i] == '\n') requests->data[i] = ' ';
    buffer_append(requests, SLICE("\r\n"));
}

/* Word `index` of a line, counted from 0, or an empty slice. */
static struct slice word_at(struct slice line, size_t index)
{
    for (;; index--) {
        const char *space = memchr(line.data, ' ', line.size);
        size_t size = space ? (size_t)(space - line.data) : line.size;
        if (index == 0) return slice_head(line, size);
        if (!space) return SLICE("");
        line = slice_skip(line, size + 1);
    }
}

/* Which word of the line gives the size of a block that follows; 0 if none does. */
static size_t block_size_word(struct slice line)
{
    if (slice_starts_with(line, SLICE("VALUE "))) return 3;
    return slice_starts_with(line, SLICE("VA ")) || slice_starts_with(line, SLICE("RESULT "));
}

static bool fail_garbled(struct client *client)
{
    return fail(client, "the reply is not in the memcached protocol");
}

/* False if the piece has not all arrived, or is garbled. */
static bool take_reply(struct client *client, struct client_reply *reply)
{
    struct slice rest = slice_skip(buffer_slice(&client->replies), client->replies_read);
    const char *end = rest.size ? memchr(rest.data, '\n', rest.size) : NULL;
    if (!end) return rest.size > LINE_SIZE_MAX && fail_garbled(client);
    if (end == rest.data || end[-1] != '\r') return fail_garbled(client);

    size_t size = (size_t)(end + 1 - rest.data);
    *reply = (struct client_reply){.line = slice_head(rest, size - 2)};
    size_t word = block_size_word(reply->line);
    if (word) {
        uint64_t block_size;
        if (!decimal_parse(word_at(reply->line, word), &block_size) || block_size > BLOCK_SIZE_MAX)
            return fail_garbled(client);
        reply->data = (struct slice){end + 1, block_size};
        reply->has_data = true;
        size += block_size + 2;
        if (size > rest.size) return false;
        if (memcmp(rest.data + size - 2, "\r\n", 2) != 0) return fail_garbled(client);
    }
    client->replies_read += size;
    return true;
}

bool client_read(struct client *client, struct client_reply *reply)
{
    while (!take_reply(client, reply)) {
        if (client->error[0]) return false;
        if (client->requests.size || client->requests.failed)
            (void)client_flush(client);
        else if (receive_some(client) == 0)
            wait_for(client, client->tls && SSL_want_write(client->tls) ? POLLOUT : POLLIN);
    }
    return true;
}

bool client_reply_is_error(const struct client_reply *reply)
{
    struct slice word = word_at(reply->line, 0);
    return slice_equal(word, SLICE("ERROR")) || slice_equal(word, SLICE("CLIENT_ERROR")) ||
           slice_equal(word, SLICE("SERVER_ERROR"));
}

bool client_login(struct client *client, struct slice user, struct slice password)
{
    /* A server that wants no login would take the password for a value, and store it. */
    struct client_reply reply = {.line = SLICE("")};
    buffer_append(&client->requests, SLICE("version\r\n"));
    if (!client_read(client, &reply)) return false;
    if (!client_reply_is_error(&reply)) return true;

    if (slice_starts_with(reply.line, SLICE("CLIENT_ERROR"))) {
        buffer_printf(&client->requests, "set login 0 0 %zu\r\n%.*s %.*s\r\n",
                      user.size + 1 + password.size, SLICE_PRINTF(user), SLICE_PRINTF(password));
        if (!client_read(client, &reply)) return false;
    }
    return slice_equal(reply.line, SLICE("STORED")) ||
           fail(client, "cannot log in: %.*s", SLICE_PRINTF(reply.line));
}
