/* A byte stream over a non-blocking socket, under TLS. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    TLS_RECORD_SIZE = 16384
};

/* What one end proves and expects. Streams on any thread may share it, and it must outlive them. */
struct tls_identity;

struct error *tls_identity_from_secret(const char *secret, bool is_server,
                                       struct tls_identity **identity) MUST_CHECK;
/* A server's, from PEM files, which may be one and the same. */
struct error *tls_identity_from_certificate(const char *certificate_path, const char *key_path,
                                            struct tls_identity **identity) MUST_CHECK;
/* A client's, which trusts a PEM file or, for NULL, the system's authorities. */
struct error *tls_identity_from_authorities(const char *path,
                                            struct tls_identity **identity) MUST_CHECK;
/* Accepts NULL. */
void tls_identity_free(struct tls_identity *identity);

struct tls_stream;

/* Borrows `fd`. `host` is the name that a server's certificate must have; else NULL. */
struct error *tls_stream_open(const struct tls_identity *identity, int fd, const char *host,
                              struct tls_stream **stream) MUST_CHECK;
/* Accepts NULL. */
void tls_stream_close(struct tls_stream *stream);

/* Each of these does what it can without waiting. `tls_stream_events` then says what to poll for.
 * The end of the stream is an error with the number EPIPE. Read until nothing comes, or with room
 * for a whole record: poll does not see the rest of one. What a write did not take must be offered
 * again, with or without more. A peer with another secret is an error with EACCES. */
struct error *tls_stream_shake_hands(struct tls_stream *stream, bool *is_done) MUST_CHECK;
struct error *tls_stream_read(struct tls_stream *stream, void *data, size_t size,
                              size_t *done) MUST_CHECK;
struct error *tls_stream_write(struct tls_stream *stream, const void *data, size_t size,
                               size_t *done) MUST_CHECK;
short tls_stream_events(const struct tls_stream *stream);
/* From the socket, so it also grows while a record is only partly here. */
uint64_t tls_stream_bytes_received(const struct tls_stream *stream);
