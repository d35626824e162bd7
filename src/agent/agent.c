/* The agent's loop: one server, one capture, and the peers that wait to prove themselves. */
#include "agent/state.h"
#include "base/clock.h"
#include "base/random.h"

#include <unistd.h>

/* Above this, samples stay in the outbox and health is skipped. */
static const size_t FULL_BACKLOG = 256 * KIB;
/* Above this, the server gives commands and reads no reply. */
static const size_t BACKLOG_LIMIT = 2 * (size_t)MESSAGE_SIZE_LIMIT;
static const size_t REQUEST_LIMIT = 64 * KIB;
/* How long an agent that is told to end waits for the server to store the rest. */
static const uint64_t PARTING_WAIT_NS = 3 * NS_PER_SECOND;
static const uint64_t HEALTH_LEEWAY_NS = 150 * NS_PER_MS;
static const size_t IN_PROCESS_BUFFER_SAMPLES = 1 << 20;

enum watched {
    WATCH_STOP,
    WATCH_SERVER,
    WATCH_FEED,
    WATCH_SLOW_COMMAND,
    WATCH_GUESTS,
    WATCH_LOBBY = WATCH_GUESTS + GUEST_LIMIT, /* and then the runs */
};

static void send_to_server(void *context, enum message_kind kind, const void *data, size_t size)
{
    wire_link_send(context, kind, data, size);
}

static bool is_server_behind(void *context)
{
    return wire_link_backlog(context) > FULL_BACKLOG;
}

static void part_with_server(struct agent *agent)
{
    outbox_connect(&agent->outbox, NULL);
    json_array_clear(agent->slow.waiting);
    tracing_forget_link(&agent->tracing, agent->server.link);
    wire_link_close(TAKE(agent->server.link));
}

static void greet_server(struct agent *agent)
{
    json_auto_t *hello = agent_hello(agent);

    agent->outlet = (struct outlet){send_to_server, is_server_behind, agent->server.link, true};
    agent->link_number++;
    agent->linked_ns = clock_now(CLOCK_MONOTONIC);
    json_decref(agent->told_status);
    agent->told_status = json_incref(json_object_get(hello, "status"));
    outlet_send_json(&agent->outlet, MESSAGE_HELLO, hello);
    outbox_connect(&agent->outbox, &agent->outlet);
}

static void end_feed(struct agent *agent, const char *why)
{
    agent->why_ended = why;
    feed_end(TAKE(agent->feed), why);
}

static void take_stored(struct agent *agent, const json_t *stored)
{
    bool is_refused = agent->feed && json_is_true(json_object_get(stored, "ended")) &&
                      json_equal(json_object_get(stored, "capture"),
                                 json_object_get(feed_header(agent->feed), "capture"));

    if (is_refused)
        end_feed(agent, "the server ended the capture");
    outbox_note_stored(&agent->outbox, stored);
    if (is_refused)
        agent_send_news(agent);
}

static struct error *take_message(struct agent *agent, const struct message *message)
{
    json_auto_t *value = NULL;

    if (message->kind == MESSAGE_TRACE_REQUEST)
        return tracing_take_request(&agent->tracing, &agent->server, message);
    if (message->kind != MESSAGE_COMMAND && message->kind != MESSAGE_STORED)
        return NULL;
    if (message->size > REQUEST_LIMIT)
        return error_new("it sent a request of more than %zu KB", REQUEST_LIMIT / KIB);
    if (wire_link_backlog(agent->server.link) > BACKLOG_LIMIT)
        return error_new("it does not read its replies");
    TRY(message_parse(message, &value));
    if (message->kind == MESSAGE_COMMAND)
        agent_take_command(agent, value);
    else
        take_stored(agent, value);
    return NULL;
}

static struct error *talk_to_server(struct agent *agent)
{
    struct error *ending = wire_link_work(agent->server.link);
    struct error *error = NULL;

    for (struct message message; !error && wire_link_receive(agent->server.link, &message);)
        error = take_message(agent, &message);
    if (error && ending)
        error_free(TAKE(ending));
    return error ? error : ending;
}

static void work_on_link(struct agent *agent)
{
    struct error *error = talk_to_server(agent);

    if (!error)
        return;
    if (agent->lobby.meeting)
        agent_say(&agent->options->log, "the link to %s has ended: %s%s", agent->server.address,
                  error->message, agent->feed ? "; sampling goes on" : "");
    error_free(error);
    part_with_server(agent);
    lobby_note_parting(&agent->lobby, clock_now(CLOCK_MONOTONIC) - agent->linked_ns);
}

/* If that server lives, it would dial again, and the two would take turns for ever. */
static void tell_server_of_successor(struct agent *agent, const char *address)
{
    agent_say(&agent->options->log, "the server at %s takes over from %s", address,
              agent->server.address);
    wire_link_send_json(agent->server.link, MESSAGE_REPLACED,
                        json_pack("{ss}", "address", address));
    error_free(wire_link_work(agent->server.link));
}

/* The newcomer wins, as it is most likely the same server, whose old link died unnoticed. */
static void welcome(struct agent *agent, const struct agent_peer *peer)
{
    if (wire_link_is_guest(peer->link)) {
        guests_welcome(agent, peer);
        return;
    }
    if (agent->server.link)
        tell_server_of_successor(agent, peer->address);
    else
        agent_say(&agent->options->log, "paired with the server at %s", peer->address);
    part_with_server(agent);
    agent->server = *peer;
    greet_server(agent);
    work_on_link(agent);
}

static void work_on_feed(struct agent *agent)
{
    if (feed_work(agent->feed))
        return;
    end_feed(agent, "target exited");
    agent_send_news(agent);
}

static void send_health(struct agent *agent)
{
    json_auto_t *frames =
        health_measure(&agent->health, &agent->procfs, agent->feed ? feed_pid(agent->feed) : 0);

    for (size_t i = 0; i < json_array_size(frames) && !is_server_behind(agent->server.link); i++)
        outlet_send_json(&agent->outlet, MESSAGE_HEALTH, json_array_get(frames, i));
}

static size_t watch(const struct agent *agent, struct pollfd *fds, uint64_t *due_ns)
{
    const struct wire_link *link = agent->server.link;

    fds[WATCH_SERVER] = fds[WATCH_FEED] = (struct pollfd){-1, POLLIN, 0};
    fds[WATCH_SLOW_COMMAND] = (struct pollfd){errand_fd(&agent->slow.errand), POLLIN, 0};
    if (link) {
        fds[WATCH_SERVER] = (struct pollfd){wire_link_fd(link), wire_link_events(link), 0};
        clock_keep_earlier(due_ns, wire_link_due_ns(link));
    }
    if (agent->feed) {
        fds[WATCH_FEED].fd = feed_fd(agent->feed);
        clock_keep_earlier(due_ns, feed_due_ns(agent->feed));
    } else if (link) {
        clock_keep_earlier(due_ns, health_due_ns(&agent->health));
    }
    guests_watch(agent, fds + WATCH_GUESTS, due_ns);

    size_t count = WATCH_LOBBY + lobby_watch(&agent->lobby, fds + WATCH_LOBBY, due_ns);

    return count + tracing_watch(&agent->tracing, fds + count);
}

/* Waits for something to do, until `due_ns` at the latest, and does it. Returns false instead when
 * `stop_fd` is readable. */
static bool take_turn(struct agent *agent, int stop_fd, uint64_t due_ns)
{
    struct pollfd fds[WATCH_LOBBY + LOBBY_WATCH_LIMIT + TRACING_RUN_LIMIT] = {
        [WATCH_STOP] = {stop_fd, POLLIN, 0}};
    struct agent_peer proved;

    outbox_flush(&agent->outbox);

    size_t count = watch(agent, fds, &due_ns);

    poll(fds, count, clock_timeout_ms(due_ns));
    if (fds[WATCH_STOP].revents)
        return false;

    uint64_t now = clock_now(CLOCK_MONOTONIC);
    /* During a capture, health goes with the nearest batch, which saves a wake-up and a packet. */
    bool is_batch_due = agent->feed && now >= feed_due_ns(agent->feed);
    uint64_t health_ns = is_batch_due ? now + HEALTH_LEEWAY_NS : now;

    if (is_batch_due || (agent->feed && fds[WATCH_FEED].revents))
        work_on_feed(agent);
    if (fds[WATCH_SLOW_COMMAND].revents)
        agent_finish_slow_command(agent);
    if (agent->server.link && (is_batch_due || !agent->feed) &&
        health_ns >= health_due_ns(&agent->health))
        send_health(agent);
    if (agent->server.link &&
        (fds[WATCH_SERVER].revents || now >= wire_link_due_ns(agent->server.link)))
        work_on_link(agent);
    guests_work(agent, fds + WATCH_GUESTS, now);
    tracing_work(&agent->tracing);
    if (lobby_work(&agent->lobby, fds + WATCH_LOBBY, &proved))
        welcome(agent, &proved);
    return true;
}

static void see_out(struct agent *agent)
{
    uint64_t end_ns = clock_now(CLOCK_MONOTONIC) + PARTING_WAIT_NS;

    do {
        if (agent->feed)
            feed_end(TAKE(agent->feed), "agent stopped");
        agent_send_news(agent);
    } while (agent->server.link && agent->outbox.parts.count &&
             clock_now(CLOCK_MONOTONIC) < end_ns && take_turn(agent, -1, end_ns));

    size_t unstored = outbox_measure(&agent->outbox).samples;

    if (unstored && agent->lobby.meeting)
        agent_say(&agent->options->log, "%zu samples were not confirmed by a server", unstored);
}

static struct error *agent_init(struct agent *agent, const struct agent_options *options,
                                const struct agent_meeting *meeting)
{
    *agent = (struct agent){
        .options = options,
        .lobby = {.meeting = meeting, .log = &options->log},
        .slow = {.waiting = json_array(), .options = options},
        .tracing = {.options = options},
        .pid = options->order.pid,
        .frequency = options->order.frequency,
        .round_seconds = (options->round_ns + NS_PER_SECOND - 1) / NS_PER_SECOND,
    };
    health_init(&agent->health);
    TRY(procfs_init(&agent->procfs));
    return random_token(&agent->id);
}

static void agent_deinit(struct agent *agent)
{
    part_with_server(agent);
    guests_deinit(agent);
    tracing_deinit(&agent->tracing);
    lobby_deinit(&agent->lobby);
    slow_commands_deinit(&agent->slow);
    outbox_deinit(&agent->outbox);
    health_deinit(&agent->health);
    json_decref(agent->capabilities);
    json_decref(agent->told_status);
    free(agent->id);
}

struct error *agent_run(const struct agent_options *options, const struct agent_meeting *meeting)
{
    CLEANUP(agent_deinit) struct agent agent = {0};

    TRY(agent_init(&agent, options, meeting));
    if (options->allows_trace && tracing_level(&agent.tracing) == TRACING_ABSENT)
        agent_say(&options->log, "this agent cannot trace, so --allow-trace does nothing: only "
                                 "those for x86_64 and little-endian aarch64 can");
    while (take_turn(&agent, options->stop_fd, UINT64_MAX))
        continue;
    see_out(&agent);
    return NULL;
}

struct error *agent_run_in_process(int fd, bool allows_trace, struct agent_log log)
{
    const struct agent_options options = {
        .order.frequency = AGENT_FREQUENCY,
        .round_ns = AGENT_ROUND_SECONDS * NS_PER_SECOND,
        .buffer_samples = IN_PROCESS_BUFFER_SAMPLES,
        .reads_lines = true,
        .allows_trace = allows_trace,
        .always_compiles = true,
        .stop_fd = -1,
        .log = log,
    };
    CLEANUP(agent_deinit) struct agent agent = {0};
    struct error *error = agent_init(&agent, &options, NULL);

    if (error) {
        close(fd);
        return error;
    }
    TRY(wire_link_open(fd, &(struct link_options){.is_agent = true}, &agent.server.link));
    greet_server(&agent);
    while (agent.server.link)
        take_turn(&agent, -1, UINT64_MAX);
    see_out(&agent);
    return NULL;
}
