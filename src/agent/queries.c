/* The commands about the device and the agent, rather than a capture. */
#include "agent/commands.h"
#include "base/clock.h"
#include "format/json_values.h"
#include "sample/sampler.h"
#include "sys/process_list.h"

#include <unistd.h>

enum {
    LISTED_PROCESS_LIMIT = 1000,
    COMMAND_LINE_LIMIT = 512,
    CPU_WINDOW_MS = 200,
    HEALTH_SECONDS_LIMIT = 3600,
};

struct error *obey_status(struct agent *agent, const json_t *args, json_t *reply)
{
    (void)args;
    json_object_update_new(reply, agent_status(agent));
    return NULL;
}

static int compare_busiest_first(const void *a, const void *b)
{
    const struct process_info *first = a;
    const struct process_info *second = b;

    return first->cpu_percent != second->cpu_percent
               ? COMPARE(second->cpu_percent, first->cpu_percent)
               : COMPARE(second->cpu_ticks, first->cpu_ticks);
}

static json_t *process_value(const struct process_info *process)
{
    SCOPED_FREE char *line = xasprintf("%.*s", COMMAND_LINE_LIMIT, process->command_line);

    return json_pack("{so so so so so so}", "pid", count_value(process->pid), "comm",
                     text_value(process->name), "cmdline", text_value(line), "cpu",
                     tenths_value(process->cpu_percent), "user", text_value(process->user),
                     "container", text_value(process->container));
}

struct error *obey_list_processes(const struct agent_options *options, int cancel_fd, json_t *reply)
{
    CLEANUP(process_list_deinit) struct process_list list = {0};

    (void)options;
    TRY(process_list_scan(&list));
    poll(&(struct pollfd){cancel_fd, POLLIN, 0}, 1, CPU_WINDOW_MS);
    TRY(process_list_scan(&list));
    VECTOR_SORT(&list.processes, compare_busiest_first);

    json_t *rows = add_member(reply, "processes", json_array());

    for (size_t i = 0; i < list.processes.count && i < LISTED_PROCESS_LIMIT; i++)
        json_array_append_new(rows, process_value(&list.processes.items[i]));
    set_member(reply, "total", count_value(list.processes.count));
    return NULL;
}

struct error *obey_update(const struct agent_options *options, int cancel_fd, json_t *reply)
{
    SCOPED_FREE char *outcome = NULL;
    struct error *error = agent_update(&options->update, cancel_fd, &outcome);

    set_member(reply, "message", text_value(error ? error->message : outcome));
    set_member(reply, "running_version", json_string(HOTLINE_VERSION));
    return error;
}

struct error *obey_verify_pid(struct agent *agent, const json_t *args, json_t *reply)
{
    char name[THREAD_NAME_SIZE] = "";
    uint64_t pid = 0;

    TRY(argument_number(args, "pid", INT32_MAX, &pid));
    if (!pid)
        return error_new("pid required");

    uint32_t folder = proc_folder(&agent->procfs, (uint32_t)pid);
    bool exists = !proc_has_exited(&agent->procfs, (uint32_t)pid) && proc_read_name(folder, name);
    SCOPED_FREE char *line = proc_read_command_line(folder);

    set_member(reply, "exists", json_boolean(exists));
    set_member(reply, "pid", count_value(pid));
    set_member(reply, "info",
               json_pack("{so so}", "comm", text_value(name), "cmdline", text_value(line)));
    return NULL;
}

/* Attaches a sampler to the process, without sampling, and says in `reply` which one. */
static struct error *try_sampler(const struct agent *agent, uint32_t pid,
                                 enum sampler_choice choice, json_t *reply)
{
    struct event_kind clock;
    struct sample_request request = {
        .sampler = choice, .events = &clock, .event_count = 1, .frequency = 1, .is_frugal = true};
    SCOPED_FREE char *description = NULL;
    struct sampler *sampler;

    TRY(event_kind_find("cpu-clock", &clock));
    TRY(agent_find_process(&agent->procfs, pid, &request.target, &description));
    host_raise_file_limit();

    struct error *error = sampler_open(&request, &agent->procfs, &sampler);

    if (error)
        return error_context(error, "cannot sample process %u", pid);
    set_member(reply, "sampler", json_string(sampler_describe(sampler).name));
    sampler_close(sampler);
    return NULL;
}

struct error *obey_verify_perf(struct agent *agent, const json_t *args, json_t *reply)
{
    json_auto_t *unused = json_object();
    struct error *error =
        agent->feed ? NULL : try_sampler(agent, (uint32_t)getpid(), SAMPLER_PERF, unused);

    (void)args;
    json_object_update_new(
        reply,
        json_pack("{sb ss sb so si}", "available", true, "version", "hotline " HOTLINE_VERSION,
                  "functional", !error, "error", error ? text_value(error->message) : json_null(),
                  "perf_event_paranoid", (int)host_setting("perf_event_paranoid", -1)));
    if (error && error->hint)
        set_member(reply, "hint", text_value(error->hint));
    error_free(error);
    return NULL;
}

struct error *obey_reprobe(struct agent *agent, const json_t *args, json_t *reply)
{
    uint64_t pid = agent->pid;

    if (agent->feed)
        return error_hint(error_new("cannot reprobe while profiling"), "stop first");
    TRY(argument_number(args, "pid", INT32_MAX, &pid));
    TRY(try_sampler(agent, pid ? (uint32_t)pid : (uint32_t)getpid(), agent->options->order.sampler,
                    reply));
    agent->pid = (uint32_t)pid;
    json_decref(agent->capabilities);
    agent->capabilities = agent_capabilities(sampler_may_see_kernel());
    json_object_update(reply, agent->capabilities);
    return NULL;
}

struct error *obey_configure_metrics(struct agent *agent, const json_t *args, json_t *reply)
{
    struct health_settings wanted = agent->health.settings;

    TRY(argument_flag(args, "enabled", &wanted.is_enabled));
    TRY(argument_number(args, "interval", HEALTH_SECONDS_LIMIT, &wanted.interval_seconds));
    TRY(argument_flag(args, "network", &wanted.has_network));
    TRY(argument_flag(args, "disk", &wanted.has_disk));
    TRY(argument_flag(args, "threads", &wanted.has_threads));
    agent->health.settings = wanted;
    json_object_update_new(
        reply, json_pack("{sb so sb sb sb}", "metrics_enabled", wanted.is_enabled, "interval",
                         count_value(wanted.interval_seconds), "network", wanted.has_network,
                         "disk", wanted.has_disk, "threads", wanted.has_threads));
    return NULL;
}
