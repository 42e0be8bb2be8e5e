#include "net/io/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

#include "core/base/memory.h"

enum { READ_SIZE_MIN = 1024, RECORD_OVERHEAD_MAX = 128 };

struct tls_context {
    SSL_CTX *ssl;
};

struct tls {
    SSL *ssl;
    struct slice received; /* During tls_decrypt. */
    struct buffer output;
    const char *failure;
};

/* OpenSSL reads and writes through this BIO. Its own memory BIO would copy each byte once more, and
 * keep its largest buffer for as long as the connection lasts. */

static int bio_read(BIO *bio, char *to, size_t size, size_t *done)
{
    struct tls *tls = BIO_get_data(bio);
    struct slice part = slice_head(tls->received, size);
    slice_copy(to, part);
    tls->received = slice_skip(tls->received, part.size);
    *done = part.size;
    BIO_clear_retry_flags(bio);
    if (!part.size) BIO_set_retry_read(bio);
    return part.size > 0;
}

static int bio_write(BIO *bio, const char *data, size_t size, size_t *done)
{
    struct tls *tls = BIO_get_data(bio);
    buffer_append(&tls->output, (struct slice){data, size});
    *done = size;
    return !tls->output.failed;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *bio_method;

static void make_bio_method(void)
{
    bio_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "kindling");
    if (!bio_method) return;
    BIO_meth_set_read_ex(bio_method, bio_read);
    BIO_meth_set_write_ex(bio_method, bio_write);
    BIO_meth_set_ctrl(bio_method, bio_control);
}

/* The first of the thread's errors, which it forgets. The text is static. */
static const char *take_error(void)
{
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    const char *reason = ERR_SYSTEM_ERROR(error) ? strerrordesc_np(ERR_GET_REASON(error))
                                                 : ERR_reason_error_string(error);
    return reason ? reason : "unknown error";
}

static bool cannot_use(const char *what, const char *value, struct buffer *failure)
{
    buffer_printf(failure, "cannot use %s as the TLS %s: %s", value, what, take_error());
    return false;
}

static bool load_authorities(SSL_CTX *ssl, const char *path)
{
    STACK_OF(X509_NAME) *names = SSL_load_client_CA_file(path);
    if (!names) return false;
    SSL_CTX_set_client_CA_list(ssl, names);
    return SSL_CTX_load_verify_file(ssl, path) == 1;
}

static bool load_files(SSL_CTX *ssl, const struct tls_options *options, struct buffer *failure)
{
    const char *key_path = options->key_path ? options->key_path : options->chain_path;
    int key_format = options->key_is_der ? SSL_FILETYPE_ASN1 : SSL_FILETYPE_PEM;
    if (SSL_CTX_use_certificate_chain_file(ssl, options->chain_path) != 1)
        return cannot_use("certificate chain", options->chain_path, failure);
    if (SSL_CTX_use_PrivateKey_file(ssl, key_path, key_format) != 1 ||
        SSL_CTX_check_private_key(ssl) != 1)
        return cannot_use("key", key_path, failure);
    if (options->authorities_path && !load_authorities(ssl, options->authorities_path))
        return cannot_use("authorities", options->authorities_path, failure);
    return true;
}

static bool configure(SSL_CTX *ssl, const struct tls_options *options, struct buffer *failure)
{
    SSL_CTX_set_min_proto_version(ssl, TLS1_VERSION + (int)options->minor_version_min);
    SSL_CTX_set_options(ssl, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(ssl, options->session_cache ? SSL_SESS_CACHE_SERVER
                                                               : SSL_SESS_CACHE_OFF);
    if (options->ciphers && SSL_CTX_set_cipher_list(ssl, options->ciphers) != 1)
        return cannot_use("ciphers", options->ciphers, failure);
    return load_files(ssl, options, failure);
}

struct tls_context *tls_context_new(const struct tls_options *options, struct buffer *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_bio_method);

    struct tls_context *context = memory_alloc_zeroed(sizeof *context);
    if (context) context->ssl = SSL_CTX_new(TLS_server_method());
    if (!context || !context->ssl || !bio_method)
        buffer_printf(failure, "cannot set up TLS: %s", take_error());
    else if (configure(context->ssl, options, failure))
        return context;
    tls_context_free(context);
    return NULL;
}

void tls_context_free(struct tls_context *context)
{
    if (!context) return;
    SSL_CTX_free(context->ssl);
    memory_free(context);
}

struct tls *tls_new(struct tls_context *context, enum tls_verify verify)
{
    /* With renegotiation off, asking once is the same as always asking. */
    static const int modes[] = {
        [TLS_VERIFY_NONE] = SSL_VERIFY_NONE,
        [TLS_VERIFY_REQUEST] = SSL_VERIFY_PEER,
        [TLS_VERIFY_REQUIRE] = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
        [TLS_VERIFY_ONCE] = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
    };
    struct tls *tls = memory_alloc_zeroed(sizeof *tls);
    if (!tls) return NULL;
    tls->ssl = SSL_new(context->ssl);
    BIO *bio = tls->ssl ? BIO_new(bio_method) : NULL;
    if (!bio) {
        ERR_clear_error();
        tls_free(tls);
        return NULL;
    }
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_verify(tls->ssl, modes[verify], NULL);
    /* Or a session begun where no certificate is needed could be resumed where one is. */
    SSL_set_session_id_context(tls->ssl, (const unsigned char *)&verify, sizeof verify);
    SSL_set_accept_state(tls->ssl);
    return tls;
}

void tls_free(struct tls *tls)
{
    if (!tls) return;
    SSL_free(tls->ssl);
    buffer_free(&tls->output);
    memory_free(tls);
}

static int fail(struct tls *tls)
{
    tls->failure = take_error();
    return tls->output.failed ? -ENOMEM : -EPROTO;
}

int tls_decrypt(struct tls *tls, struct slice received, struct buffer *plain, bool *ended)
{
    tls->received = received;
    do {
        char *to = buffer_reserve(plain, tls->received.size + READ_SIZE_MIN);
        if (!to) return -ENOMEM;
        size_t size;
        if (SSL_read_ex(tls->ssl, to, plain->capacity - plain->size, &size)) {
            buffer_end_at(plain, to + size);
            continue;
        }
        int error = SSL_get_error(tls->ssl, 0);
        if (error == SSL_ERROR_ZERO_RETURN) *ended = true;
        return *ended || error == SSL_ERROR_WANT_READ ? 0 : fail(tls);
    } while (tls->received.size || SSL_has_pending(tls->ssl));
    return 0;
}

int tls_encrypt(struct tls *tls, struct slice plain)
{
    size_t records = plain.size / SSL3_RT_MAX_PLAIN_LENGTH + 1, written;
    if (!buffer_reserve(&tls->output, plain.size + records * RECORD_OVERHEAD_MAX)) return -ENOMEM;
    return SSL_write_ex(tls->ssl, plain.data, plain.size, &written) ? 0 : fail(tls);
}

bool tls_has_output(const struct tls *tls)
{
    return tls->output.size > 0;
}

struct buffer tls_swap_output(struct tls *tls, struct buffer empty)
{
    struct buffer output = tls->output;
    tls->output = empty;
    return output;
}

struct slice tls_farewell(struct tls *tls)
{
    if (!tls->failure && SSL_shutdown(tls->ssl) < 0) ERR_clear_error();
    return buffer_slice(&tls->output);
}

const char *tls_failure(const struct tls *tls)
{
    return tls->failure;
}
