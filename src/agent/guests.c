/* Clients that come beside the server, only to trace: `hotline trace --device`. */
#include "agent/state.h"
#include "base/clock.h"

/* Above this, it starts runs and reads no answer. */
static const size_t BACKLOG_LIMIT = MESSAGE_SIZE_LIMIT;

static void see_guest_out(struct agent *agent, struct agent_peer *guest)
{
    tracing_forget_link(&agent->tracing, guest->link);
    wire_link_close(TAKE(guest->link));
}

void guests_deinit(struct agent *agent)
{
    for (size_t i = 0; i < GUEST_LIMIT; i++)
        see_guest_out(agent, &agent->guests[i]);
}

static struct error *take_requests(struct agent *agent, struct agent_peer *guest)
{
    for (struct message message; wire_link_receive(guest->link, &message);) {
        if (wire_link_backlog(guest->link) > BACKLOG_LIMIT)
            return error_new("it does not read");
        if (message.kind == MESSAGE_TRACE_REQUEST)
            TRY(tracing_take_request(&agent->tracing, guest, &message));
    }
    return NULL;
}

static void talk_to_guest(struct agent *agent, struct agent_peer *guest)
{
    if (failed(wire_link_work(guest->link)) || failed(take_requests(agent, guest)))
        see_guest_out(agent, guest);
}

void guests_welcome(struct agent *agent, const struct agent_peer *peer)
{
    for (struct agent_peer *guest = agent->guests; guest < agent->guests + GUEST_LIMIT; guest++) {
        if (!guest->link) {
            *guest = *peer;
            wire_link_send_json(guest->link, MESSAGE_HELLO, agent_hello(agent));
            talk_to_guest(agent, guest);
            return;
        }
    }
    agent_say(&agent->options->log, "turned %s away: %d others are here to trace", peer->address,
              GUEST_LIMIT);
    wire_link_close(peer->link);
}

void guests_watch(const struct agent *agent, struct pollfd fds[GUEST_LIMIT], uint64_t *due_ns)
{
    for (size_t i = 0; i < GUEST_LIMIT; i++) {
        const struct wire_link *link = agent->guests[i].link;

        fds[i] = (struct pollfd){.fd = -1};
        if (link) {
            fds[i] = (struct pollfd){wire_link_fd(link), wire_link_events(link), 0};
            clock_keep_earlier(due_ns, wire_link_due_ns(link));
        }
    }
}

void guests_work(struct agent *agent, const struct pollfd fds[GUEST_LIMIT], uint64_t now)
{
    for (size_t i = 0; i < GUEST_LIMIT; i++) {
        struct agent_peer *guest = &agent->guests[i];

        if (guest->link && (fds[i].revents || now >= wire_link_due_ns(guest->link)))
            talk_to_guest(agent, guest);
    }
}
