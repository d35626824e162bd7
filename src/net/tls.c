#include "net/socket.h"
#include "net/tls_identity.h"

#include <arpa/inet.h>
#include <errno.h>
#include <mbedtls/net_sockets.h>
#include <poll.h>
#include <string.h>

struct tls_stream {
    mbedtls_ssl_context ssl;
    struct tls_identity *identity;
    int fd;
    bool has_shaken_hands;
    bool is_write_blocked;
    bool has_failed;
    size_t unfinished_write; /* mbedTLS holds this much, and must be offered just as much again */
    uint64_t bytes_received;
    uint8_t address[sizeof(struct in6_addr)]; /* of the server, if the host is given as one */
    size_t address_size;
    struct error *socket_error;
};

static void keep_socket_error(struct tls_stream *stream, struct error *error)
{
    error_free(stream->socket_error);
    stream->socket_error = error;
}

static int send_bytes(void *context, const unsigned char *data, size_t size)
{
    struct tls_stream *stream = context;
    size_t done;

    keep_socket_error(stream, socket_write(stream->fd, data, size, &done));
    stream->is_write_blocked = done == 0;
    if (stream->socket_error)
        return MBEDTLS_ERR_NET_SEND_FAILED;
    return done ? (int)done : MBEDTLS_ERR_SSL_WANT_WRITE;
}

static int receive_bytes(void *context, unsigned char *data, size_t size)
{
    struct tls_stream *stream = context;
    size_t done;

    keep_socket_error(stream, socket_read(stream->fd, data, size, &done));
    stream->bytes_received += done;
    if (stream->socket_error)
        return MBEDTLS_ERR_NET_RECV_FAILED;
    return done ? (int)done : MBEDTLS_ERR_SSL_WANT_READ;
}

/* mbedTLS 2 compares a host only with a certificate's DNS names, and not with its addresses. */
static int accept_named_address(void *context, mbedtls_x509_crt *certificate, int depth,
                                uint32_t *flaws)
{
    const struct tls_stream *stream = context;

    for (const mbedtls_x509_sequence *name = &certificate->subject_alt_names; name && depth == 0;
         name = name->next)
        if (name->buf.tag == (MBEDTLS_ASN1_CONTEXT_SPECIFIC | MBEDTLS_X509_SAN_IP_ADDRESS) &&
            name->buf.len == stream->address_size &&
            memcmp(name->buf.p, stream->address, stream->address_size) == 0)
            *flaws &= ~(uint32_t)MBEDTLS_X509_BADCERT_CN_MISMATCH;
    return 0;
}

static void expect_address(struct tls_stream *stream, const char *host)
{
    bool is_v6 = strchr(host, ':');

    stream->address_size = is_v6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
    if (inet_pton(is_v6 ? AF_INET6 : AF_INET, host, stream->address) == 1)
        mbedtls_ssl_set_verify(&stream->ssl, accept_named_address, stream);
}

struct error *tls_stream_open(const struct tls_identity *identity, int fd, const char *host,
                              struct tls_stream **opened)
{
    struct tls_stream *stream = xcalloc(1, sizeof(*stream));

    stream->identity = (struct tls_identity *)identity; /* for its lock */
    stream->fd = fd;
    mbedtls_ssl_init(&stream->ssl);
    mbedtls_ssl_set_bio(&stream->ssl, stream, send_bytes, receive_bytes, NULL);

    int status = mbedtls_ssl_setup(&stream->ssl, &identity->config);

    if (status == 0)
        status = mbedtls_ssl_set_hostname(&stream->ssl, host);
    if (status != 0) {
        tls_stream_close(stream);
        return tls_failure(status, "cannot start TLS");
    }
    if (host)
        expect_address(stream, host);
    *opened = stream;
    return NULL;
}

void tls_stream_close(struct tls_stream *stream)
{
    if (!stream)
        return;
    if (stream->has_shaken_hands && !stream->has_failed)
        mbedtls_ssl_close_notify(&stream->ssl);
    mbedtls_ssl_free(&stream->ssl);
    error_free(stream->socket_error);
    free(stream);
}

static bool must_wait(int status)
{
    return status == MBEDTLS_ERR_SSL_WANT_READ || status == MBEDTLS_ERR_SSL_WANT_WRITE;
}

static struct error *fail(struct tls_stream *stream, int status, const char *action)
{
    stream->has_failed = true;
    if (stream->socket_error)
        return TAKE(stream->socket_error);
    if (status == 0 || status == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY)
        return socket_failure(EPIPE);
    return tls_failure(status, action);
}

static struct error *explain_distrust(const struct tls_stream *stream)
{
    uint32_t flaws = mbedtls_ssl_get_verify_result(&stream->ssl);

    if (flaws & MBEDTLS_X509_BADCERT_NOT_TRUSTED)
        return error_hint(error_new("the server's certificate is not from a trusted authority"),
                          "set SSL_CERT_FILE to a PEM file with that authority");
    if (flaws & MBEDTLS_X509_BADCERT_CN_MISMATCH)
        return error_new("the server's certificate is for another host");
    if (flaws & (MBEDTLS_X509_BADCERT_EXPIRED | MBEDTLS_X509_BADCERT_FUTURE))
        return error_hint(error_new("the server's certificate is not valid at this time"),
                          "check this machine's clock");
    return error_new("the server's certificate cannot be trusted");
}

/* With another secret, the server cannot decrypt the client's last message, and tells it so. */
static struct error *refuse_secret(struct tls_stream *stream, int status)
{
    struct error *error = error_new("the two ends have different pairing codes");

    if (status == MBEDTLS_ERR_SSL_INVALID_MAC) {
#ifndef MBEDTLS_SSL_ALL_ALERT_MESSAGES
        mbedtls_ssl_send_alert_message(&stream->ssl, MBEDTLS_SSL_ALERT_LEVEL_FATAL,
                                       MBEDTLS_SSL_ALERT_MSG_BAD_RECORD_MAC);
#endif
    }
    stream->has_failed = true;
    error->number = EACCES;
    return error_hint(error, "give the agent and the server the same --token");
}

struct error *tls_stream_shake_hands(struct tls_stream *stream, bool *is_done)
{
    pthread_mutex_lock(&stream->identity->lock);

    int status = mbedtls_ssl_handshake(&stream->ssl);

    pthread_mutex_unlock(&stream->identity->lock);
    *is_done = stream->has_shaken_hands = status == 0;
    if (status == 0 || must_wait(status))
        return NULL;
    if (status == MBEDTLS_ERR_X509_CERT_VERIFY_FAILED)
        return explain_distrust(stream);
    if (stream->identity->is_secret &&
        (status == MBEDTLS_ERR_SSL_INVALID_MAC || status == MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE))
        return refuse_secret(stream, status);
    return fail(stream, status, "the TLS handshake failed");
}

struct error *tls_stream_read(struct tls_stream *stream, void *data, size_t size, size_t *done)
{
    *done = 0;
    if (!stream->has_shaken_hands)
        TRY(tls_stream_shake_hands(stream, &(bool){false}));
    if (!stream->has_shaken_hands || size == 0)
        return NULL;

    int status = mbedtls_ssl_read(&stream->ssl, data, size);

    *done = status > 0 ? (size_t)status : 0;
    return status > 0 || must_wait(status) ? NULL : fail(stream, status, "cannot read from TLS");
}

struct error *tls_stream_write(struct tls_stream *stream, const void *data, size_t size,
                               size_t *done)
{
    *done = 0;
    if (!stream->has_shaken_hands)
        TRY(tls_stream_shake_hands(stream, &(bool){false}));
    while (stream->has_shaken_hands && *done < size) {
        size_t record = size - *done < TLS_RECORD_SIZE ? size - *done : TLS_RECORD_SIZE;
        size_t offered = stream->unfinished_write ? stream->unfinished_write : record;
        int status = mbedtls_ssl_write(&stream->ssl, (const uint8_t *)data + *done, offered);

        stream->unfinished_write = must_wait(status) ? offered : 0;
        if (status <= 0)
            return must_wait(status) ? NULL : fail(stream, status, "cannot write to TLS");
        *done += (size_t)status;
    }
    return NULL;
}

short tls_stream_events(const struct tls_stream *stream)
{
    if (!stream->is_write_blocked)
        return POLLIN;
    return stream->has_shaken_hands ? POLLIN | POLLOUT : POLLOUT;
}

uint64_t tls_stream_bytes_received(const struct tls_stream *stream)
{
    return stream->bytes_received;
}
