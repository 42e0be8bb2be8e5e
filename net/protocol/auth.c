/* memcached's text authentication: a client's first `set` carries "user password". */
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "core/base/memory.h"
#include "net/protocol/answer.h"
#include "net/protocol/commands.h"

/* Digests of "user password", so that comparing takes the same time whatever their lengths. */
struct passwords {
    struct buffer digests;
};

static bool add_user(struct passwords *passwords, struct slice line)
{
    char credentials[CREDENTIALS_SIZE_MAX];
    const char *colon = memchr(line.data, ':', line.size);
    if (!colon || colon == line.data || colon == line.data + line.size - 1 ||
        line.size > sizeof credentials)
        return false;
    slice_copy(credentials, line);
    credentials[colon - line.data] = ' ';

    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (SHA256((unsigned char *)credentials, line.size, digest))
        buffer_append(&passwords->digests, (struct slice){(char *)digest, sizeof digest});
    else
        passwords->digests.failed = true;
    OPENSSL_cleanse(credentials, sizeof credentials);
    return true;
}

struct passwords *passwords_parse(struct slice text, unsigned *bad_line)
{
    *bad_line = 0;
    struct passwords *passwords = memory_alloc_zeroed(sizeof *passwords);
    if (!passwords) return NULL;
    for (unsigned number = 1; text.size && !*bad_line; number++) {
        const char *lf = memchr(text.data, '\n', text.size);
        struct slice line = slice_head(text, lf ? (size_t)(lf - text.data) : text.size);
        text = slice_skip(text, line.size + (lf != NULL));
        if (line.size && line.data[line.size - 1] == '\r') line.size--;
        if (line.size && !add_user(passwords, line)) *bad_line = number;
    }
    if (!*bad_line && passwords->digests.size && !passwords->digests.failed) return passwords;
    passwords_free(passwords);
    return NULL;
}

void passwords_free(struct passwords *passwords)
{
    if (!passwords) return;
    buffer_free(&passwords->digests);
    memory_free(passwords);
}

/* Compares with every user, so that timing does not tell which of them exist. */
static bool passwords_admit(const struct passwords *passwords, struct slice credentials)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!SHA256((const unsigned char *)credentials.data, credentials.size, digest)) return false;
    bool admitted = false;
    for (size_t at = 0; at < passwords->digests.size; at += sizeof digest)
        admitted |= CRYPTO_memcmp(passwords->digests.data + at, digest, sizeof digest) == 0;
    return admitted;
}

/* Answers even under noreply, as memcached does. */
static enum progress say(struct session *session, const char *line, enum progress progress)
{
    buffer_printf(session->output, "%s\r\n", line);
    return progress;
}

enum progress auth_run(struct session *session, const struct request *request)
{
    const struct command *command = request->command;
    if (command->hangs_up) return command->run(session, request);
    if (!slice_equal(command->name, SLICE("set")) || request->fault)
        return say(session, "CLIENT_ERROR unauthenticated", PROGRESS_FAILED);

    struct desk *desk = session->desk;
    desk_count(desk, TALLY_AUTH);
    session->authenticated =
        !request->oversized &&
        passwords_admit(desk->service->options.passwords, request->operation.value);
    if (session->authenticated) return say(session, "STORED", PROGRESS_DONE);
    desk_count(desk, TALLY_AUTH_FAILED);
    session_report(session, "authentication failed");
    return say(session, "CLIENT_ERROR authentication failure", PROGRESS_FAILED);
}
