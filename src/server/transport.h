/* A client's socket, with or without TLS. Nothing here waits. */
#pragma once

#include "net/tls.h"

enum transfer {
    TRANSFER_DONE,
    TRANSFER_BLOCKED,
    TRANSFER_ENDED,    /* closed or broken */
    TRANSFER_IN_CLEAR, /* the client speaks plain HTTP to a port for HTTPS */
};

struct transport {
    int fd;
    struct tls_stream *tls;
};

void transport_close(struct transport *transport);
enum transfer transport_shake_hands(struct transport *transport,
                                    const struct tls_identity *identity);
/* After a handshake was blocked. */
bool transport_waits_to_write(const struct transport *transport);
enum transfer transport_read(struct transport *transport, void *data, size_t size, size_t *done);
enum transfer transport_write(struct transport *transport, const void *data, size_t size,
                              size_t *done);
/* Tells the client that no more is coming. What is read after this is not decrypted. */
void transport_end_output(struct transport *transport);
