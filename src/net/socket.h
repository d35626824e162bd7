/* TCP over IPv4 and IPv6. Every descriptor is non-blocking and closed on exec. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum {
    ADDRESS_TEXT_SIZE = 64
};

/* Port 0 takes any that is free. */
struct error *socket_listen(const char *address, uint16_t port, int *fd) MUST_CHECK;
/* -1 when nobody waits. */
int socket_accept(int listener);
/* Looks `host` up, and then waits for up to `timeout_ns`, or until `cancel_fd`, which may be -1, is
 * readable: that is an error with ECANCELED. */
struct error *socket_connect(const char *host, uint16_t port, uint64_t timeout_ns, int cancel_fd,
                             int *fd) MUST_CHECK;

/* Splits "HOST", "HOST:PORT" or "[V6]:PORT". The caller frees `*host`. `*port` stays as it is when
 * there is none. */
struct error *socket_split_address(const char *text, char **host, uint16_t *port) MUST_CHECK;

/* As "10.0.0.2:9999" or "[::1]:9999". */
void socket_peer_text(int fd, char text[ADDRESS_TEXT_SIZE]);
void socket_own_text(int fd, char text[ADDRESS_TEXT_SIZE]);
uint16_t socket_own_port(int fd);
bool socket_is_on_loopback(int fd);

/* These do what they can without waiting, which may be nothing, and raise no signal. The end of the
 * stream is an error with the number EPIPE. */
struct error *socket_read(int fd, void *data, size_t size, size_t *done) MUST_CHECK;
struct error *socket_write(int fd, const void *data, size_t size, size_t *done) MUST_CHECK;
/* The error that they give for an errno. */
struct error *socket_failure(int number) RETURNS_ERROR;
