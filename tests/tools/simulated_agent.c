/* Plays any number of agents towards one server, for tests and the benchmark. Each streams one
 * capture, dials again when its link breaks, and is done when the server has stored it all. */
#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"
#include "import/import.h"
#include "net/socket.h"
#include "wire/link.h"
#include "wire/stream.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

static const char USAGE[] =
    "usage: simulated_agent --server HOST:PORT --token CODE [OPTION]...\n"
    "  --agents N     how many (1)\n"
    "  --samples N    from each (1000, or all of a replay)\n"
    "  --rate HZ      samples a second from each, in the capture's own time (99)\n"
    "  --fast         send as fast as the server takes them, not as they are due\n"
    "  --stacks N     distinct stacks of the made-up profile (2000)\n"
    "  --threads N    its threads (8)\n"
    "  --replay FILE  the stacks of any profile instead, over and over\n"
    "  --stay         stay connected afterwards, until killed\n"
    "Prints {\"agents\", \"samples\", \"bytes\", \"links\", \"captures\"} once all is stored.\n";

static const uint64_t BATCH_INTERVAL_NS = 250 * NS_PER_MS;
static const uint64_t PATIENCE_NS = 30 * NS_PER_SECOND;
static const size_t BACKLOG_TARGET = 256 * KIB;

enum {
    BATCH_SIZE = 4096,
    FUNCTION_COUNT = 1500,
};

struct agent {
    char *id; /* of its capture too */
    struct wire_link *link;
    struct stream_encoder *encoder; /* NULL until the server has said where to start */
    uint64_t next;
    uint64_t began_ns;
    uint64_t due_ns;
    uint64_t heard_ns;
    bool has_sent_end;
    bool is_done;
};

struct simulation {
    char *host;
    uint16_t port;
    const char *token;
    const char *replay;
    uint64_t agent_count, sample_count, rate, stack_count, thread_count;
    bool is_fast;
    bool stays;

    struct profile profile;
    VECTOR(struct sample) replayed;
    VECTOR(uint32_t) stacks;
    VECTOR(struct agent) agents;
    uint64_t bytes;
    uint64_t links;
};

static uint32_t make_frame(struct profile *profile, uint32_t index, uint32_t site)
{
    uint32_t object = profile_object(profile, "/opt/simulated", "");
    SCOPED_FREE char *name = index ? xasprintf("function_%u", index) : xstrdup("main");
    SCOPED_FREE char *file = xasprintf("/src/simulated/part_%u.c", index / 25);
    struct location location = {.function = profile_function(profile, name, object),
                                .file = profile_string(profile, file),
                                .line = index % 25 * 40 + site + 1};

    return profile_frame(profile, (struct frame){.address = index * 256 + site * 16,
                                                 .object = object,
                                                 .kind = FRAME_NATIVE,
                                                 .location = profile_location(profile, location)});
}

/* Each stack calls on from an earlier one, which gives a tree about as deep as a real program's. */
static void make_profile(struct simulation *simulation)
{
    struct profile *profile = &simulation->profile;

    profile_event(profile, "cpu-clock", "nanoseconds");
    for (uint32_t i = 0; i < simulation->thread_count; i++) {
        SCOPED_FREE char *name = xasprintf("worker-%u", i);

        profile_thread(profile, 1000, 1000 + i, name);
    }
    VECTOR_PUSH(&simulation->stacks, profile_stack(profile, 0, make_frame(profile, 0, 0)));
    for (uint64_t i = 1; i < simulation->stack_count; i++) {
        uint64_t random = hash_u64(i);
        uint32_t caller = simulation->stacks.items[i - 1 - random % (i + 1) / 2 % i];
        uint32_t frame = make_frame(profile, 1 + (random >> 32) % FUNCTION_COUNT, random >> 62);

        VECTOR_PUSH(&simulation->stacks, profile_stack(profile, caller, frame));
    }
}

static struct error *keep_samples(void *context, const struct sample *samples, size_t count)
{
    struct simulation *simulation = context;

    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&simulation->replayed, samples[i]);
    return NULL;
}

static struct error *load_profile(struct simulation *simulation)
{
    struct profile *profile = &simulation->profile;
    struct import_outcome outcome;

    profile_init(profile);
    if (simulation->replay) {
        TRY(import_profile(simulation->replay, &(struct import_options){0}, profile, keep_samples,
                           simulation, &outcome));
        if (simulation->replayed.count == 0)
            return error_new("%s has no samples", simulation->replay);
    } else {
        make_profile(simulation);
    }
    if (simulation->sample_count == 0)
        simulation->sample_count = simulation->replay ? simulation->replayed.count : 1000;
    profile->started_unix_ns = clock_now(CLOCK_REALTIME);
    profile->duration_ns = 0;
    profile_set_property(profile, "target", "simulated");
    return NULL;
}

/* A sample follows from its number, so none has to be kept for a new link. */
static struct sample sample_numbered(const struct simulation *simulation, uint64_t number)
{
    uint64_t period = NS_PER_SECOND / simulation->rate;
    uint64_t random = hash_u64(number + 1);
    struct sample sample = {.period = period};

    if (simulation->replay) {
        sample = simulation->replayed.items[number % simulation->replayed.count];
    } else {
        /* Some stacks are much hotter than others. */
        sample.stack =
            simulation->stacks.items[(random % simulation->stacks.count) >> (random >> 62) * 3];
        sample.thread = 1 + (uint32_t)((random >> 32) % simulation->thread_count);
    }
    sample.time_ns = number * period;
    return sample;
}

static json_t *describe_state(const struct simulation *simulation, const struct agent *agent)
{
    return json_pack("{ss si sI s[s] ss? ss}", "state", agent->has_sent_end ? "idle" : "profiling",
                     "pid", 1000, "frequency", (json_int_t)simulation->rate, "events", "cpu-clock",
                     "capture", agent->has_sent_end ? NULL : agent->id, "target", "simulated");
}

static struct error *dial(struct simulation *simulation, struct agent *agent)
{
    struct link_options options = {simulation->token, .is_agent = true, .has_dialled = true};
    SCOPED_FREE char *name = xasprintf("simulated-%td", agent - simulation->agents.items);
    int fd;

    TRY(socket_connect(simulation->host, simulation->port, PATIENCE_NS, -1, &fd));
    TRY(wire_link_open(fd, &options, &agent->link));
    simulation->links++;
    agent->has_sent_end = false;
    wire_link_send_json(agent->link, MESSAGE_HELLO,
                        json_pack("{ss si si ss ss ss ss ss s{ss ss} so}", "type", "hello",
                                  "version", 1, "protocol", PROTOCOL_VERSION, "agent", "hotline",
                                  "agent_version", HOTLINE_VERSION, "auth", "token", "id",
                                  agent->id, "hostname", name, "platform", "arch", "x86_64",
                                  "kernel", "6.1.0", "status", describe_state(simulation, agent)));
    wire_link_send_json(agent->link, MESSAGE_CAPTURE,
                        json_pack("{ss ss si sI s[s] ss sf si}", "capture", agent->id, "target",
                                  "simulated", "pid", 1000, "frequency",
                                  (json_int_t)simulation->rate, "events", "cpu-clock", "sampler",
                                  "perf", "started",
                                  (double)simulation->profile.started_unix_ns / 1e9, "oldest", 0));
    return NULL;
}

static void note_stored(struct simulation *simulation, struct agent *agent, const json_t *stored)
{
    agent->is_done |= json_is_true(json_object_get(stored, "ended"));
    if (agent->encoder)
        return;
    agent->encoder = stream_encoder_new(&simulation->profile);
    agent->next = (uint64_t)json_integer_value(json_object_get(stored, "samples"));
    agent->began_ns = agent->began_ns ? agent->began_ns : clock_now(CLOCK_MONOTONIC);
}

static void take_message(struct simulation *simulation, struct agent *agent,
                         const struct message *message)
{
    json_t *value;

    if (failed(message_parse(message, &value)))
        return;
    agent->heard_ns = clock_now(CLOCK_MONOTONIC);
    if (message->kind == MESSAGE_STORED)
        note_stored(simulation, agent, value);
    if (message->kind == MESSAGE_COMMAND) {
        json_t *reply = describe_state(simulation, agent);

        json_object_set(reply, "id", json_object_get(value, "id"));
        json_object_set_new(reply, "ok", json_true());
        wire_link_send_json(agent->link, MESSAGE_REPLY, reply);
    }
    json_decref(value);
}

static void send_samples(struct simulation *simulation, struct agent *agent, uint64_t now)
{
    uint64_t end = simulation->sample_count;
    uint64_t due =
        simulation->is_fast ? end : (now - agent->began_ns) / (NS_PER_SECOND / simulation->rate);
    SCOPED_VECTOR(struct sample) samples = {0};
    SCOPED_BUFFER(batch);

    while (samples.count < BATCH_SIZE && agent->next + samples.count < (due < end ? due : end))
        VECTOR_PUSH(&samples, sample_numbered(simulation, agent->next + samples.count));
    agent->next += stream_encode(agent->encoder, samples.items, samples.count, agent->next, &batch);
    agent->due_ns = agent->next < due || agent->next >= end ? now : now + BATCH_INTERVAL_NS;
    simulation->bytes += batch.size;
    if (batch.size > 0) {
        wire_link_send(agent->link, MESSAGE_SAMPLES, batch.data, batch.size);
    } else if (agent->next >= end) {
        agent->has_sent_end = true;
        wire_link_send_json(agent->link, MESSAGE_END,
                            json_pack("{ss sI ss}", "capture", agent->id, "samples",
                                      (json_int_t)end, "reason", "stopped"));
        wire_link_send_json(agent->link, MESSAGE_STATE, describe_state(simulation, agent));
    }
}

static bool may_send(const struct agent *agent)
{
    return agent->encoder && !agent->has_sent_end &&
           wire_link_backlog(agent->link) < BACKLOG_TARGET;
}

static struct error *work(struct simulation *simulation, struct agent *agent)
{
    struct message message;

    if (!agent->link)
        return dial(simulation, agent);

    struct error *error = wire_link_work(agent->link);

    while (wire_link_receive(agent->link, &message))
        take_message(simulation, agent, &message);

    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (!error && may_send(agent) && now >= agent->due_ns)
        send_samples(simulation, agent, now);
    return error;
}

static uint64_t due_time(const struct agent *agent)
{
    if (!agent->link)
        return agent->is_done ? UINT64_MAX : agent->due_ns;

    uint64_t due_ns = wire_link_due_ns(agent->link);

    return may_send(agent) && agent->due_ns < due_ns ? agent->due_ns : due_ns;
}

/* Fails when the code is wrong, or the server has been away for too long. */
static struct error *tend(struct simulation *simulation, struct agent *agent)
{
    struct error *error = work(simulation, agent);
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (!error || error->number == EACCES ||
        (!agent->is_done && now > agent->heard_ns + PATIENCE_NS))
        return error;
    error_free(error);
    wire_link_close(TAKE(agent->link));
    stream_encoder_free(TAKE(agent->encoder));
    agent->due_ns = now + BATCH_INTERVAL_NS;
    return NULL;
}

static struct error *run_round(struct simulation *simulation, size_t *done_count)
{
    SCOPED_VECTOR(struct pollfd) watched = {0};
    uint64_t due_ns = UINT64_MAX;

    VECTOR_EACH (agent, &simulation->agents) {
        VECTOR_PUSH(&watched,
                    (struct pollfd){.fd = agent->link ? wire_link_fd(agent->link) : -1,
                                    .events = agent->link ? wire_link_events(agent->link) : 0});
        due_ns = due_time(agent) < due_ns ? due_time(agent) : due_ns;
    }
    poll(watched.items, watched.count, clock_timeout_ms(due_ns));
    *done_count = 0;
    for (size_t i = 0; i < watched.count; i++) {
        struct agent *agent = &simulation->agents.items[i];

        if (watched.items[i].revents || clock_now(CLOCK_MONOTONIC) >= due_time(agent))
            TRY(tend(simulation, agent));
        *done_count += agent->is_done;
    }
    return NULL;
}

static struct error *simulate(struct simulation *simulation)
{
    size_t done_count = 0;

    TRY(load_profile(simulation));
    VECTOR_RESIZE(&simulation->agents, simulation->agent_count);
    VECTOR_EACH (agent, &simulation->agents) {
        TRY(random_token(&agent->id));
        agent->heard_ns = clock_now(CLOCK_MONOTONIC);
    }
    while (done_count < simulation->agents.count)
        TRY(run_round(simulation, &done_count));
    printf("{\"agents\": %zu, \"samples\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"links\": %" PRIu64
           ", \"captures\": [",
           done_count, done_count * simulation->sample_count, simulation->bytes, simulation->links);
    VECTOR_EACH (agent, &simulation->agents)
        printf("%s\"%s\"", agent == simulation->agents.items ? "" : ", ", agent->id);
    puts("]}");
    fflush(stdout);
    while (simulation->stays)
        TRY(run_round(simulation, &done_count));
    return NULL;
}

static struct error *parse_options(struct simulation *simulation, int count, char **arguments)
{
    uint64_t *const numbers[] = {&simulation->agent_count, &simulation->sample_count,
                                 &simulation->rate, &simulation->stack_count,
                                 &simulation->thread_count};
    static const struct option OPTIONS[] = {
        {"agents", 1, NULL, 0},
        {"samples", 1, NULL, 1},
        {"rate", 1, NULL, 2},
        {"stacks", 1, NULL, 3},
        {"threads", 1, NULL, 4},
        {"server", 1, NULL, 's'},
        {"token", 1, NULL, 't'},
        {"replay", 1, NULL, 'r'},
        {"fast", 0, NULL, 'f'},
        {"stay", 0, NULL, 'y'},
        {0},
    };

    for (int option; (option = getopt_long(count, arguments, "", OPTIONS, NULL)) >= 0;) {
        if (option == '?' || ((size_t)option < COUNT_OF(numbers) &&
                              (*numbers[option] = strtoull(optarg, NULL, 10)) == 0))
            return error_usage("%s", USAGE);
        if (option == 's')
            TRY(socket_split_address(optarg, &simulation->host, &simulation->port));
        simulation->token = option == 't' ? optarg : simulation->token;
        simulation->replay = option == 'r' ? optarg : simulation->replay;
        simulation->is_fast |= option == 'f';
        simulation->stays |= option == 'y';
    }
    if (!simulation->host || !simulation->token || simulation->rate > NS_PER_SECOND)
        return error_usage("%s", USAGE);
    return NULL;
}

int main(int count, char **arguments)
{
    static struct simulation simulation = {
        .port = DEFAULT_AGENT_PORT,
        .agent_count = 1,
        .rate = 99,
        .stack_count = 2000,
        .thread_count = 8,
    };
    struct error *error = parse_options(&simulation, count, arguments);

    error = error ? error : simulate(&simulation);
    if (error)
        fprintf(stderr, "simulated_agent: %s\n", error->message);
    return failed(error);
}
