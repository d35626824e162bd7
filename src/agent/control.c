/* The commands that start, stop and adjust a capture. */
#include "agent/commands.h"
#include "format/json_values.h"
#include "sample/sampler.h"

enum {
    ROUND_SECONDS_LIMIT = INT32_MAX,
    /* Of captures that are over, and that the server has not stored. */
    UNDELIVERED_PART_LIMIT = 32,
};

static struct error *read_target(const struct agent *agent, const json_t *args,
                                 struct agent_order *order)
{
    const struct agent_order *usual = &agent->options->order;
    uint64_t pid = 0;

    TRY(argument_number(args, "pid", INT32_MAX, &pid));
    TRY(argument_flag(args, "all", &order->all));
    TRY(argument_text(args, "cgroup", &order->cgroup));

    int count = (pid != 0) + order->all + (order->cgroup != NULL);

    if (count > 1)
        return error_new("give only one of pid, all and cgroup");
    order->pid = count ? (uint32_t)pid : agent->pid;
    if (count || order->pid)
        return NULL;
    order->all = usual->all;
    order->cgroup = usual->cgroup;
    return order->all || order->cgroup
               ? NULL
               : error_hint(error_new("pid required"), "give pid, all or cgroup");
}

static struct error *read_events(const json_t *args, const char **names, struct agent_order *order)
{
    const json_t *events = json_object_get(args, "events");
    size_t count = json_array_size(events);

    if (events && !json_is_null(events) && !json_is_array(events))
        return error_new("events must be a list of names");
    if (count > SAMPLED_EVENT_LIMIT)
        return error_new("at most %d events can be sampled at once", SAMPLED_EVENT_LIMIT);
    for (size_t i = 0; i < count; i++) {
        names[i] = json_string_value(json_array_get(events, i));
        if (!names[i])
            return error_new("events must be a list of names");
    }
    if (count) {
        order->events = names;
        order->event_count = count;
    }
    return NULL;
}

/* The place of `name` in a list that ends with NULL, or -1. */
static int place_of(const char *name, const char *const *names)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    return -1;
}

static struct error *read_method(const json_t *args, struct agent_order *order)
{
    const char *sampler = sampler_names[order->sampler];
    const char *mode = mode_names[order->mode];

    TRY(argument_text(args, "mode", &mode));
    TRY(argument_text(args, "sampler", &sampler));
    if (place_of(mode, mode_names) < 0)
        return error_new("mode must be cpu, off-cpu or wall");
    if (place_of(sampler, sampler_names) < 0)
        return error_new("sampler must be auto, bpf or perf");
    order->mode = (enum sample_mode)place_of(mode, mode_names);
    order->sampler = (enum sampler_choice)place_of(sampler, sampler_names);
    /* The usual events are for the usual mode. */
    if (order->mode != MODE_CPU && !json_array_size(json_object_get(args, "events")))
        order->event_count = 0;
    return NULL;
}

static struct error *check_idle(const struct agent *agent)
{
    if (agent->feed)
        return error_hint(error_new("already profiling"),
                          feed_is_paused(agent->feed) ? "resume or stop" : "stop first");
    if (agent->outbox.parts.count >= UNDELIVERED_PART_LIMIT)
        return error_hint(error_new("the server has yet to store the earlier captures"),
                          "look for a full disk there");
    return NULL;
}

static void add_rate(const struct agent *agent, json_t *reply)
{
    set_member(reply, "frequency", count_value(agent->frequency));
    set_member(reply, "duration", count_value(agent->round_seconds));
}

static void describe_start(const struct agent *agent, json_t *reply)
{
    static const char *const OF_CAPTURE[] = {"pid", "events", "capture", "target", "sampler"};

    for (size_t i = 0; i < COUNT_OF(OF_CAPTURE); i++)
        json_object_set(reply, OF_CAPTURE[i],
                        json_object_get(feed_header(agent->feed), OF_CAPTURE[i]));
    add_rate(agent, reply);
    set_member(reply, "callgraph", json_string("dwarf"));
    set_member(reply, "mode", json_string("continuous"));
}

struct error *obey_start(struct agent *agent, const json_t *args, json_t *reply)
{
    const struct agent_order *usual = &agent->options->order;
    struct agent_order order = {.events = usual->events,
                                .event_count = usual->event_count,
                                .sampler = usual->sampler,
                                .mode = usual->mode,
                                .frequency = agent->frequency};
    const char *event_names[SAMPLED_EVENT_LIMIT];
    uint64_t round_seconds = agent->round_seconds;

    TRY(check_idle(agent));
    TRY(read_target(agent, args, &order));
    TRY(read_events(args, event_names, &order));
    TRY(read_method(args, &order));
    TRY(argument_number(args, "frequency", AGENT_FREQUENCY_LIMIT, &order.frequency));
    TRY(argument_number(args, "duration", ROUND_SECONDS_LIMIT, &round_seconds));
    TRY(feed_start(&order, agent->options, &agent->outbox, &agent->feed));
    agent->pid = feed_pid(agent->feed);
    agent->frequency = order.frequency;
    agent->round_seconds = round_seconds;
    agent->why_ended = NULL;
    if (!agent->capabilities)
        agent->capabilities = agent_capabilities(sampler_may_see_kernel());
    describe_start(agent, reply);
    return NULL;
}

struct error *obey_stop(struct agent *agent, const json_t *args, json_t *reply)
{
    (void)args;
    if (!agent->feed)
        return error_new("not profiling");
    json_object_set(reply, "capture", json_object_get(feed_header(agent->feed), "capture"));
    feed_end(TAKE(agent->feed), "stopped");
    return NULL;
}

struct error *obey_pause(struct agent *agent, const json_t *args, json_t *reply)
{
    (void)args;
    (void)reply;
    if (!agent->feed || feed_is_paused(agent->feed))
        return error_new("not profiling");
    feed_set_paused(agent->feed, true);
    return NULL;
}

struct error *obey_resume(struct agent *agent, const json_t *args, json_t *reply)
{
    (void)args;
    (void)reply;
    if (!agent->feed || !feed_is_paused(agent->feed))
        return error_new("not paused");
    feed_set_paused(agent->feed, false);
    return NULL;
}

struct error *obey_configure(struct agent *agent, const json_t *args, json_t *reply)
{
    uint64_t frequency = agent->frequency;
    uint64_t round_seconds = agent->round_seconds;

    TRY(argument_number(args, "frequency", AGENT_FREQUENCY_LIMIT, &frequency));
    TRY(argument_number(args, "duration", ROUND_SECONDS_LIMIT, &round_seconds));
    if (agent->feed && frequency != agent->frequency)
        TRY(feed_set_frequency(agent->feed, frequency));
    agent->frequency = frequency;
    agent->round_seconds = round_seconds;
    add_rate(agent, reply);
    return NULL;
}
