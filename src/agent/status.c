/* What the agent says about itself. */
#include "agent/state.h"
#include "format/json_values.h"
#include "sys/host.h"

#include <sys/utsname.h>

static const char *const USUAL_EVENTS[] = {
    "cpu-clock",        "cycles",        "instructions", "cache-misses",
    "cache-references", "branch-misses", "branches",     "page-faults",
};

static json_t *platform_value(void)
{
    struct utsname host = {0};

    uname(&host);
    return json_pack("{so so ss si}", "arch", text_value(host.machine), "kernel",
                     text_value(host.release), "perf_version", "hotline " HOTLINE_VERSION,
                     "perf_event_paranoid", (int)host_setting("perf_event_paranoid", -1));
}

json_t *agent_capabilities(bool sees_kernel)
{
    json_t *sampled = json_array();
    json_t *counted = json_pack("[ss]", "task-clock", "context-switches");
    struct event_kind kind;

    for (size_t i = 0; i < COUNT_OF(USUAL_EVENTS); i++)
        if (!failed(event_kind_find(USUAL_EVENTS[i], &kind)))
            json_array_append_new(sampled, json_string(kind.name));
    if (sees_kernel)
        json_array_append_new(counted, json_string("cpu-migrations"));
    return json_pack("{so so ss sb s[sss]}", "record_events", sampled, "stat_only_events", counted,
                     "callgraph_method", "dwarf", "pipe_mode", true, "modes", mode_names[MODE_CPU],
                     mode_names[MODE_OFF_CPU], mode_names[MODE_WALL]);
}

static const char *state_name(const struct agent *agent)
{
    return !agent->feed ? "idle" : feed_is_paused(agent->feed) ? "paused" : "profiling";
}

json_t *agent_status(const struct agent *agent)
{
    static const char *const OF_CAPTURE[] = {"capture", "target", "sampler"};
    const json_t *header = agent->feed ? feed_header(agent->feed) : NULL;
    json_t *status = json_pack(
        "{ss si so so ss so so ss?}", "state", state_name(agent), "pid",
        agent->pid ? (int)agent->pid : -1, "frequency", count_value(agent->frequency), "duration",
        count_value(agent->round_seconds), "agent_version", HOTLINE_VERSION, "platform",
        platform_value(), "events",
        header ? json_incref(json_object_get(header, "events")) : json_pack("[s]", "cpu-clock"),
        "error", agent->why_ended);

    for (size_t i = 0; i < COUNT_OF(OF_CAPTURE); i++)
        json_object_set(status, OF_CAPTURE[i],
                        header ? json_object_get(header, OF_CAPTURE[i]) : json_null());
    if (agent->capabilities)
        json_object_set(status, "capabilities", agent->capabilities);
    return status;
}

json_t *agent_hello(const struct agent *agent)
{
    struct utsname host = {0};

    uname(&host);
    return json_pack("{ss si si ss ss ss ss so so so ss}", "type", "hello", "version", 1,
                     "protocol", PROTOCOL_VERSION, "agent", "hotline", "agent_version",
                     HOTLINE_VERSION, "auth", agent->lobby.meeting ? "token" : "none", "id",
                     agent->id, "hostname", text_value(host.nodename), "platform", platform_value(),
                     "status", agent_status(agent), "tracing",
                     tracing_level_name(tracing_level(&agent->tracing)));
}

void agent_send_news(struct agent *agent)
{
    json_auto_t *status = agent_status(agent);

    outbox_flush(&agent->outbox);
    if (!agent->server.link || json_equal(status, agent->told_status))
        return;
    outlet_send_json(&agent->outlet, MESSAGE_STATE, status);
    json_decref(agent->told_status);
    agent->told_status = TAKE(status);
}
