#include "wire/guest_link.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "net/socket.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

static const uint64_t DIAL_TIMEOUT_NS = 10 * NS_PER_SECOND;

struct guest_link {
    struct wire_link *near_end;
    pthread_t thread;
    /* The thread's. */
    struct wire_link *far;
    struct wire_link *inner;
    struct error *failure; /* of `far` */
};

static struct error *forward(struct wire_link *from, struct wire_link *to)
{
    struct error *error = wire_link_work(from);

    for (struct message message; wire_link_receive(from, &message);)
        wire_link_send(to, message.kind, message.data, message.size);
    return error;
}

static void wait_for_links(const struct guest_link *guest)
{
    struct pollfd fds[] = {{wire_link_fd(guest->inner), wire_link_events(guest->inner), 0},
                           {wire_link_fd(guest->far), wire_link_events(guest->far), 0}};
    uint64_t due_ns = wire_link_due_ns(guest->inner);

    if (!guest->failure)
        clock_keep_earlier(&due_ns, wire_link_due_ns(guest->far));
    poll(fds, guest->failure ? 1 : 2, clock_timeout_ms(due_ns));
}

static void *relay(void *context)
{
    struct guest_link *guest = context;

    for (;; wait_for_links(guest)) {
        if (!guest->failure)
            guest->failure = forward(guest->far, guest->inner);
        if (failed(forward(guest->inner, guest->far)) ||
            (guest->failure && !wire_link_backlog(guest->inner)))
            break;
    }
    wire_link_close(TAKE(guest->far));
    wire_link_close(TAKE(guest->inner));
    return NULL;
}

static struct error *dial(struct guest_link *guest, const char *address, const char *pairing_code)
{
    const struct link_options options = {pairing_code, .has_dialled = true, .is_guest = true};
    SCOPED_FREE char *host = NULL;
    uint16_t port = DEFAULT_AGENT_PORT;
    int fd;

    TRY(socket_split_address(address, &host, &port));
    TRY(socket_connect(host, port, DIAL_TIMEOUT_NS, -1, &fd));
    return wire_link_open(fd, &options, &guest->far);
}

static struct error *start_relay(struct guest_link *guest)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(errno, "cannot make a socket");

    SCOPED_FD second = ends[1];

    TRY(wire_link_open(ends[0], &(struct link_options){0}, &guest->near_end));
    TRY(wire_link_open(fd_take(&second), &(struct link_options){0}, &guest->inner));

    int number = thread_start_without_signals(&guest->thread, relay, guest);

    return number ? error_system(number, "cannot start a thread") : NULL;
}

struct error *guest_link_open(const char *address, const char *pairing_code,
                              struct guest_link **opened)
{
    struct guest_link *guest = xcalloc(1, sizeof(*guest));
    struct error *error = dial(guest, address, pairing_code);

    if (!error)
        error = start_relay(guest);
    if (error) {
        wire_link_close(guest->far);
        wire_link_close(guest->inner);
        wire_link_close(guest->near_end);
        free(TAKE(guest));
    }
    *opened = guest;
    return error;
}

struct wire_link *guest_link_near_end(struct guest_link *guest)
{
    return guest->near_end;
}

struct error *guest_link_close(struct guest_link *guest)
{
    wire_link_close(guest->near_end);
    pthread_join(guest->thread, NULL);

    struct error *failure = guest->failure;

    free(guest);
    return failure;
}
