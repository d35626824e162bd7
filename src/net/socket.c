#include "net/socket.h"

#include "base/clock.h"
#include "base/file.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_storage room;
};

static void free_addresses(struct addrinfo **addresses)
{
    if (*addresses)
        freeaddrinfo(*addresses);
}

static struct error *resolve(const char *host, uint16_t port, int flags, struct addrinfo **found)
{
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV};
    bool is_bracketed = host[0] == '[' && host[strlen(host) - 1] == ']';
    SCOPED_FREE char *name =
        is_bracketed ? xasprintf("%.*s", (int)strlen(host) - 2, host + 1) : xstrdup(host);
    SCOPED_FREE char *service = xasprintf("%u", port);
    int status = getaddrinfo(name, service, &wanted, found);

    if (status == 0)
        return NULL;
    *found = NULL;
    return error_hint(error_new("cannot find the host '%s': %s", host, gai_strerror(status)),
                      "check its spelling, or give its address");
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof(value));
}

static int open_socket(const struct addrinfo *address)
{
    return socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* -1 sets errno. */
static int listen_at(const struct addrinfo *address)
{
    SCOPED_FD fd = open_socket(address);

    if (fd < 0)
        return -1;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->ai_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, 1024) != 0)
        return -1;
    return fd_take(&fd);
}

static struct error *explain_listening(int number, const char *address, uint16_t port)
{
    struct error *error = error_system(number, "cannot listen on %s, port %u", address, port);

    if (number == EADDRINUSE)
        return error_hint(error, "stop the program that has this port, or choose another");
    if (number == EADDRNOTAVAIL)
        return error_hint(error, "give an address that this machine has: see `ip address`");
    return number == EACCES ? error_hint(error, "choose a port above 1023") : error;
}

struct error *socket_listen(const char *address, uint16_t port, int *fd)
{
    CLEANUP(free_addresses) struct addrinfo *found = NULL;
    const struct addrinfo *chosen = NULL;

    *fd = -1;
    TRY(resolve(address, port, AI_PASSIVE, &found));

    /* Of a name with both kinds of address, such as localhost, more clients reach IPv4. */
    for (const struct addrinfo *next = found; next; next = next->ai_next)
        if (!chosen || (chosen->ai_family != AF_INET && next->ai_family == AF_INET))
            chosen = next;
    errno = EADDRNOTAVAIL;
    *fd = chosen ? listen_at(chosen) : -1;
    return *fd < 0 ? explain_listening(errno, address, port) : NULL;
}

int socket_accept(int listener)
{
    int fd;

    do
        fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    while (fd < 0 && (errno == EINTR || errno == ECONNABORTED));
    if (fd >= 0)
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    return fd;
}

/* Returns an errno, or 0. */
static int await_connection(int fd, uint64_t deadline_ns, int cancel_fd)
{
    struct pollfd watched[] = {{.fd = fd, .events = POLLOUT}, {.fd = cancel_fd, .events = POLLIN}};
    int number = 0;

    while (!watched[0].revents) {
        if (clock_now(CLOCK_MONOTONIC) >= deadline_ns)
            return ETIMEDOUT;
        if (poll(watched, COUNT_OF(watched), clock_timeout_ms(deadline_ns)) < 0 && errno != EINTR)
            return errno;
        if (watched[1].revents)
            return ECANCELED;
    }
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof(number)});
    return number;
}

/* Returns an errno, or 0. */
static int connect_to(const struct addrinfo *address, uint64_t deadline_ns, int cancel_fd,
                      int *connected)
{
    SCOPED_FD fd = open_socket(address);

    if (fd < 0 || (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS))
        return errno;

    int number = await_connection(fd, deadline_ns, cancel_fd);

    if (number == 0) {
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
        *connected = fd_take(&fd);
    }
    return number;
}

struct error *socket_connect(const char *host, uint16_t port, uint64_t timeout_ns, int cancel_fd,
                             int *fd)
{
    CLEANUP(free_addresses) struct addrinfo *found = NULL;
    uint64_t count = 0;
    int cause = 0;

    *fd = -1;
    TRY(resolve(host, port, 0, &found));
    for (const struct addrinfo *address = found; address; address = address->ai_next)
        count++;
    /* Each address has its share of the time, so that a dead one does not hide the next. */
    for (const struct addrinfo *address = found; address && cause != ECANCELED;
         address = address->ai_next) {
        uint64_t now = clock_now(CLOCK_MONOTONIC);
        uint64_t share_ns = timeout_ns / count;
        int number = connect_to(address, share_ns < UINT64_MAX - now ? now + share_ns : UINT64_MAX,
                                cancel_fd, fd);

        if (number == 0)
            return NULL;
        if (!cause || number == ECANCELED || number == ECONNREFUSED)
            cause = number;
    }
    return error_system(cause, "cannot connect to %s, port %u", host, port);
}

static bool parse_port(const char *text, uint16_t *port)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);

    if (*text < '0' || *text > '9' || *end || number > UINT16_MAX)
        return false;
    *port = (uint16_t)number;
    return true;
}

struct error *socket_split_address(const char *text, char **host, uint16_t *port)
{
    const char *start = text, *end = text + strlen(text), *rest = end;
    const char *colon = strchr(text, ':');

    if (text[0] == '[') {
        start++;
        end = strchr(text, ']');
        rest = end ? end + 1 : "";
    } else if (colon && colon == strrchr(text, ':')) {
        rest = end = colon;
    }
    if (!end || end == start || (*rest && (*rest != ':' || !parse_port(rest + 1, port))))
        return error_hint(error_usage("'%s' is not an address", text),
                          "HOST, HOST:PORT or [IPV6]:PORT, with a port of at most 65535");
    *host = xasprintf("%.*s", (int)(end - start), start);
    return NULL;
}

/* An IPv4 address that came through an IPv6 socket is given as IPv4. */
static union address address_of(int fd, bool is_peer)
{
    union address address = {.room = {0}};
    socklen_t size = sizeof(address);

    if ((is_peer ? getpeername(fd, &address.any, &size) : getsockname(fd, &address.any, &size)) !=
        0)
        address.any.sa_family = AF_UNSPEC;
    if (address.any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr)) {
        struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = address.v6.sin6_port};

        memcpy(&v4.sin_addr, &address.v6.sin6_addr.s6_addr[12], sizeof(v4.sin_addr));
        address.v4 = v4;
    }
    return address;
}

static void describe(union address address, char text[ADDRESS_TEXT_SIZE])
{
    char host[INET6_ADDRSTRLEN];

    if (address.any.sa_family == AF_INET)
        snprintf(text, ADDRESS_TEXT_SIZE, "%s:%u",
                 inet_ntop(AF_INET, &address.v4.sin_addr, host, sizeof(host)),
                 ntohs(address.v4.sin_port));
    else if (address.any.sa_family == AF_INET6)
        snprintf(text, ADDRESS_TEXT_SIZE, "[%s]:%u",
                 inet_ntop(AF_INET6, &address.v6.sin6_addr, host, sizeof(host)),
                 ntohs(address.v6.sin6_port));
    else
        snprintf(text, ADDRESS_TEXT_SIZE, address.any.sa_family == AF_UNIX ? "local" : "unknown");
}

void socket_peer_text(int fd, char text[ADDRESS_TEXT_SIZE])
{
    describe(address_of(fd, true), text);
}

void socket_own_text(int fd, char text[ADDRESS_TEXT_SIZE])
{
    describe(address_of(fd, false), text);
}

uint16_t socket_own_port(int fd)
{
    union address address = address_of(fd, false);

    if (address.any.sa_family == AF_INET6)
        return ntohs(address.v6.sin6_port);
    return address.any.sa_family == AF_INET ? ntohs(address.v4.sin_port) : 0;
}

bool socket_is_on_loopback(int fd)
{
    union address address = address_of(fd, false);

    if (address.any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr);
    return address.any.sa_family == AF_INET &&
           ntohl(address.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

struct error *socket_read(int fd, void *data, size_t size, size_t *done)
{
    ssize_t got = recv(fd, data, size, MSG_DONTWAIT);

    *done = got > 0 ? (size_t)got : 0;
    if (got == 0 && size > 0)
        return socket_failure(EPIPE);
    return got >= 0 || errno == EAGAIN || errno == EINTR ? NULL : socket_failure(errno);
}

struct error *socket_write(int fd, const void *data, size_t size, size_t *done)
{
    ssize_t sent = send(fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);

    *done = sent > 0 ? (size_t)sent : 0;
    return sent >= 0 || errno == EAGAIN || errno == EINTR ? NULL : socket_failure(errno);
}

struct error *socket_failure(int number)
{
    if (number != EPIPE && number != ECONNRESET)
        return error_system(number, "the connection failed");

    struct error *error = error_new("the other end closed the connection");

    error->number = EPIPE;
    return error;
}
