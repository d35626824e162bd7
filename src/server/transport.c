#include "server/transport.h"

#include "base/file.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

enum {
    TLS_HANDSHAKE_RECORD = 0x16
};

void transport_close(struct transport *transport)
{
    tls_stream_close(TAKE(transport->tls));
    fd_close(&transport->fd);
}

static enum transfer result_of_call(ssize_t result, size_t *done)
{
    *done = result > 0 ? (size_t)result : 0;
    if (result > 0)
        return TRANSFER_DONE;
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? TRANSFER_BLOCKED : TRANSFER_ENDED;
}

enum transfer transport_shake_hands(struct transport *transport,
                                    const struct tls_identity *identity)
{
    bool is_done = false;

    if (!transport->tls) {
        uint8_t first;
        size_t size;
        enum transfer peeked = result_of_call(recv(transport->fd, &first, 1, MSG_PEEK), &size);

        if (peeked != TRANSFER_DONE)
            return peeked;
        if (first != TLS_HANDSHAKE_RECORD)
            return TRANSFER_IN_CLEAR;
        if (failed(tls_stream_open(identity, transport->fd, NULL, &transport->tls)))
            return TRANSFER_ENDED;
    }
    if (failed(tls_stream_shake_hands(transport->tls, &is_done)))
        return TRANSFER_ENDED;
    return is_done ? TRANSFER_DONE : TRANSFER_BLOCKED;
}

bool transport_waits_to_write(const struct transport *transport)
{
    return transport->tls && (tls_stream_events(transport->tls) & POLLOUT);
}

enum transfer transport_read(struct transport *transport, void *data, size_t size, size_t *done)
{
    *done = 0;
    if (!transport->tls)
        return result_of_call(recv(transport->fd, data, size, 0), done);
    if (failed(tls_stream_read(transport->tls, data, size, done)))
        return *done ? TRANSFER_DONE : TRANSFER_ENDED;
    return *done ? TRANSFER_DONE : TRANSFER_BLOCKED;
}

enum transfer transport_write(struct transport *transport, const void *data, size_t size,
                              size_t *done)
{
    *done = 0;
    if (!transport->tls)
        return result_of_call(send(transport->fd, data, size, MSG_NOSIGNAL), done);
    if (failed(tls_stream_write(transport->tls, data, size, done)))
        return TRANSFER_ENDED;
    return *done ? TRANSFER_DONE : TRANSFER_BLOCKED;
}

void transport_end_output(struct transport *transport)
{
    tls_stream_close(TAKE(transport->tls));
    shutdown(transport->fd, SHUT_WR);
}
