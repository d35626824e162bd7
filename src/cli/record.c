/* `hotline record`: its options, checked and turned into a plan. */
#include "capture/target.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/record_run.h"
#include "cli/sampling_options.h"
#include "sys/sudo.h"

#include <inttypes.h>

struct record_settings {
    uint64_t pid;
    bool all;
    const char *cgroup;
    const char *output;
    uint64_t frequency;
    uint64_t period;
    uint64_t duration_ns;
    uint64_t delay_ns;
    uint64_t keep_ns;
    struct string_list events;
    struct string_list debug_dirs;
    int mode;
    int sampler;
    bool as_root;
    bool native_only;
    bool spares_jvms;
};

#define FIELD(name) .field = offsetof(struct record_settings, name)

static const struct option_spec OPTIONS[] = {
    {"pid", 'p', OPTION_NUMBER, FIELD(pid), .value_name = "PID", .maximum = INT32_MAX,
     .help = "Sample a running process, and the threads and children it starts"},
    {"all", 'a', OPTION_FLAG, FIELD(all), .help = "Sample the whole system"},
    {"cgroup", 0, OPTION_TEXT, FIELD(cgroup), .value_name = "PATH",
     .help = "Sample a cgroup and those below it"},
    {"output", 'o', OPTION_TEXT, FIELD(output), .value_name = "FILE",
     .help = "Where to write (hotline.rec); - for standard output"},
    {"frequency", 'F', OPTION_NUMBER, FIELD(frequency), FREQUENCY_OPTION},
    {"count", 'c', OPTION_NUMBER, FIELD(period), .value_name = "N", .maximum = INT64_MAX,
     .help = "Take one sample in every N events, instead of a frequency"},
    {"duration", 'd', OPTION_SECONDS, FIELD(duration_ns), .value_name = "SECONDS",
     .help = "Stop after this long, and end a command that still runs"},
    {"delay", 0, OPTION_MOMENT, FIELD(delay_ns), .value_name = "SECONDS",
     .help = "Start sampling after this long"},
    {"keep", 0, OPTION_SECONDS, FIELD(keep_ns), .value_name = "SECONDS",
     .help = "Hold only the latest stretch of samples"},
    {"event", 'e', OPTION_LIST, FIELD(events), .value_name = "EVENT",
     .help = "What to sample (cpu-clock); may repeat; `hotline doctor` lists them"},
    {"mode", 0, OPTION_CHOICE, FIELD(mode), MODE_OPTION},
    {"sampler", 0, OPTION_CHOICE, FIELD(sampler), SAMPLER_OPTION},
    {"native-only", 0, OPTION_FLAG, FIELD(native_only), NATIVE_ONLY_OPTION},
    {"debug-dir", 0, OPTION_LIST, FIELD(debug_dirs), DEBUG_DIR_OPTION},
    {"no-jvm-attach", 0, OPTION_FLAG, FIELD(spares_jvms), NO_JVM_ATTACH_OPTION},
    {"as-root", 0, OPTION_FLAG, FIELD(as_root),
     .help = "Under sudo, run the command as root and leave the file to root"},
    {0},
};

/* The kernel's timers fire at most every 10 microseconds. */
static const uint64_t SHORTEST_CLOCK_PERIOD_NS = 10000;

/* A plan, and the memory that it points to. */
struct planner {
    struct record_plan plan;
    VECTOR(struct event_kind) events;
    char *label;
    char *detail;
};

static void planner_deinit(struct planner *planner)
{
    VECTOR_FREE(&planner->events);
    free(planner->label);
    free(planner->detail);
}

static struct error *check_usage(const struct record_settings *settings, char **command)
{
    int targets =
        (settings->pid != 0) + settings->all + (settings->cgroup != NULL) + (*command != NULL);

    if (targets == 0)
        return error_hint(error_usage("nothing to record"),
                          "hotline record -- COMMAND, or -p PID, --cgroup PATH or -a");
    if (targets > 1)
        return error_hint(error_usage("give only one of -p, -a, --cgroup and a command"),
                          "-d SECONDS, to record for a set time");
    if (settings->frequency && settings->period)
        return error_hint(error_usage("-F and -c both set the rate"), "only one of them");
    if (settings->mode != MODE_CPU && (settings->events.list.count || settings->period))
        return error_hint(error_usage("--mode %s measures time, so -e and -c do not apply",
                                      mode_names[settings->mode]),
                          "--mode cpu, to sample events");
    return check_debug_dirs(&settings->debug_dirs);
}

static struct error *add_event(struct planner *planner, const char *name, uint64_t period)
{
    struct event_kind kind;

    TRY(event_kind_find(name, &kind));
    if (period && event_kind_is_clock(&kind) && period < SHORTEST_CLOCK_PERIOD_NS)
        return error_hint(
            error_usage("%s counts nanoseconds, and -c %" PRIu64 " is too few", kind.name, period),
            "-F HZ, or -c %" PRIu64 " or more", SHORTEST_CLOCK_PERIOD_NS);
    VECTOR_EACH (known, &planner->events)
        if (strcmp(known->name, kind.name) == 0)
            return NULL;
    VECTOR_PUSH(&planner->events, kind);
    return NULL;
}

static struct error *plan_events(struct planner *planner, const struct record_settings *settings)
{
    VECTOR_EACH (option, &settings->events.list) {
        SCOPED_FREE char *names = xstrdup(*option);

        for (char *rest = names, *name; (name = strsep(&rest, ","));)
            TRY(add_event(planner, name, settings->period));
    }
    VECTOR_EACH (event, &planner->events)
        if (event->type == PERF_TYPE_TRACEPOINT && settings->frequency)
            console_notice("-F does not apply to %s, which is sampled every time; -c N does",
                           event->name);
    if (planner->events.count == 0)
        TRY(add_event(planner, "cpu-clock", settings->period));
    planner->plan.capture.request.events = planner->events.items;
    planner->plan.capture.request.event_count = planner->events.count;
    return NULL;
}

static void plan_command(struct planner *planner, char **command)
{
    SCOPED_BUFFER(line);

    for (char **argument = command; *argument; argument++)
        buffer_printf(&line, "%s%s", argument == command ? "" : " ", *argument);
    planner->plan.capture.request.target.kind = TARGET_COMMAND;
    planner->plan.command.arguments = command;
    planner->label = xstrdup(command[0]);
    planner->detail = buffer_take_string(&line);
}

static struct error *plan_target(struct planner *planner, const struct record_settings *settings,
                                 char **command)
{
    struct target *target = &planner->plan.capture.request.target;

    if (settings->pid) {
        TRY(target_of_process(&planner->plan.procfs, (uint32_t)settings->pid, target,
                              &planner->detail));
        planner->label = xasprintf("process %u", target->pid);
    } else if (*command) {
        plan_command(planner, command);
    } else if (settings->cgroup) {
        *target = (struct target){.kind = TARGET_CGROUP, .cgroup = settings->cgroup};
        planner->label = xasprintf("cgroup %s", settings->cgroup);
    } else {
        target->kind = TARGET_SYSTEM;
        planner->label = xstrdup("the whole system");
    }
    planner->plan.target_label = planner->label;
    planner->plan.capture.description = planner->detail ? planner->detail : planner->label;
    return NULL;
}

static void plan_owner(struct record_plan *plan, bool as_root)
{
    struct sudo_caller caller = as_root ? NO_SUDO_CALLER : sudo_caller();

    plan->command.uid = plan->recording.owner = caller.uid;
    plan->command.gid = plan->recording.group = caller.gid;
}

static struct error *run_record(const void *options, char **operands, int *status)
{
    const struct record_settings *settings = options;
    CLEANUP(planner_deinit)
    struct planner planner = {
        .plan = {
            .capture.request.is_native_only = settings->native_only,
            .capture.request.sampler = (enum sampler_choice)settings->sampler,
            .capture.request.mode = (enum sample_mode)settings->mode,
            .capture.request.frequency = settings->frequency,
            .capture.request.period = settings->period,
            .capture.request.starts_late = settings->delay_ns != 0,
            .capture.spares_jvms = settings->spares_jvms,
            .capture.debug_dirs = settings->debug_dirs.list.items,
            .capture.debug_dir_count = settings->debug_dirs.list.count,
            .recording = {.path = settings->output, .keep_ns = settings->keep_ns},
            .command.stdout_to_stderr = strcmp(settings->output, "-") == 0,
            .delay_ns = settings->delay_ns,
            .duration_ns = settings->duration_ns,
        }};

    TRY(check_usage(settings, operands));
    TRY(procfs_init(&planner.plan.procfs));
    TRY(plan_events(&planner, settings));
    TRY(plan_target(&planner, settings, operands));
    plan_owner(&planner.plan, settings->as_root);
    return record_run(&planner.plan, status);
}

const struct command command_record = {
    .name = "record",
    .synopsis = "[options] (-p PID | -a | --cgroup PATH | -- COMMAND...)",
    .summary = "Sample a command, a process, a cgroup or the system into a file",
    .options = OPTIONS,
    .operands_are_a_command = true,
    .defaults = &(const struct record_settings){.output = "hotline.rec"},
    .settings_size = sizeof(struct record_settings),
    .run = run_record,
};
