/* Takes the place of the C library's look-up and `connect`, so that no input can reach a host.
 * Every connection is to a socket that holds `made_up_reply`. */
#pragma once

#include "base/file.h"

#include <netdb.h>
#include <sys/socket.h>

static struct {
    const uint8_t *data;
    size_t size;
    int fd; /* the server's end of the latest connection */
} made_up_reply = {.fd = -1};

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *wanted,
                struct addrinfo **found)
{
    (void)host;
    (void)service;
    (void)wanted;
    *found = xcalloc(1, sizeof(**found));
    (*found)->ai_family = AF_UNIX;
    return 0;
}

void freeaddrinfo(struct addrinfo *found)
{
    free(found);
}

int connect(int fd, const struct sockaddr *address, socklen_t size)
{
    int ends[2];

    (void)address;
    (void)size;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0 || dup2(ends[0], fd) < 0)
        abort();
    close(ends[0]);
    fd_close(&made_up_reply.fd);
    made_up_reply.fd = ends[1];
    fd_write_all(ends[1], made_up_reply.data, made_up_reply.size);
    return shutdown(ends[1], SHUT_WR);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
