/* Picks what a job does, and explains why a script will not run. */
#include "base/clock.h"
#include "base/text.h"
#include "sys/host.h"
#include "trace/job_parts.h"

#include <errno.h>

struct error *trace_job_write(const struct trace_job *job, enum trace_stream stream,
                              const struct buffer *text)
{
    const struct trace_sink *sink = &job->host->sink;

    return text->size ? sink->write(sink->context, stream, text->data, text->size) : NULL;
}

struct error *trace_job_flush_warnings(struct trace_job *job)
{
    struct error *error =
        job->order->hides_warnings ? NULL : trace_job_write(job, TRACE_MESSAGES, &job->warnings);

    job->warnings.size = 0;
    return error;
}

static struct error *check_privileges(void)
{
    if (!host_may_load_bpf())
        return error_hint(error_new("tracing needs root, or CAP_BPF and CAP_PERFMON"),
                          "run it with sudo");
    if (host_lockdown() == LOCKDOWN_CONFIDENTIALITY)
        return error_hint(error_new("Kernel lockdown is enabled and set to 'confidentiality', "
                                    "which forbids reading the kernel's memory"),
                          "boot with lockdown=integrity, or without Secure Boot");
    return NULL;
}

static struct error *list_probes(struct trace_job *job, struct buffer *out)
{
    bool is_verbose = job->order->is_verbose;
    const char *search = job->order->search;

    if (!job->order->source && text_ends_with(search, ".bt"))
        buffer_printf(&job->warnings,
                      "WARNING: It appears that '%s' is a filename but the file does not exist. "
                      "Treating '%s' as a search pattern.\n",
                      search, search);
    if (!job->order->source)
        return machine_list(job->machine, search, is_verbose, out);
    for (size_t i = 0; i < job->script.clause_count; i++) {
        const struct clause *clause = &job->script.clauses[i];

        for (size_t j = 0; j < clause->pattern_count; j++)
            TRY(machine_list_pattern(job->machine, &clause->patterns[j], is_verbose, out));
    }
    return NULL;
}

static bool is_expected(const struct plan *plan, const char *parameter)
{
    size_t length = strcspn(parameter, "=");

    for (size_t i = 0; i < plan->named_parameter_count; i++)
        if (strlen(plan->named_parameters[i].name) == length &&
            strncmp(plan->named_parameters[i].name, parameter, length) == 0)
            return true;
    return false;
}

static void append_expected(const struct plan *plan, bool describes, struct buffer *out)
{
    buffer_append_string(out, plan->named_parameter_count ? "expected program options:"
                                                          : "no custom program options defined.");
    for (size_t i = 0; i < plan->named_parameter_count; i++) {
        const struct named_parameter *parameter = &plan->named_parameters[i];

        buffer_printf(out, "%s--%s", describes ? "\n" : i ? ", " : " ", parameter->name);
        if (describes && parameter->description && *parameter->description)
            buffer_printf(out, ": %s", parameter->description);
    }
}

static struct error *check_named_parameters(const struct trace_job *job)
{
    SCOPED_BUFFER(unexpected);
    SCOPED_BUFFER(expected);

    VECTOR_EACH (parameter, &job->order->named_parameters.list)
        if (!is_expected(&job->plan, *parameter))
            buffer_printf(&unexpected, "%s--%.*s", unexpected.size ? ", " : "",
                          (int)strcspn(*parameter, "="), *parameter);
    if (!unexpected.size)
        return NULL;
    append_expected(&job->plan, false, &expected);
    return error_hint(
        error_new("unexpected program command line options: %s", buffer_string(&unexpected)), "%s",
        buffer_string(&expected));
}

static bool has_provider(const struct script *script, const char *provider)
{
    for (size_t i = 0; i < script->clause_count; i++)
        for (size_t j = 0; j < script->clauses[i].pattern_count; j++)
            if (strcmp(script->clauses[i].patterns[j].parts[0], provider) == 0)
                return true;
    return false;
}

static struct error *explain_no_programs(const struct trace_job *job, struct buffer *out,
                                         int *status)
{
    bool is_tracing = job->order->mode == MODE_TRACE;

    *status = EXIT_CANNOT_RUN;
    if (is_tracing && has_provider(&job->script, "test"))
        return error_new("No probes attached; use --test to run test probes.");
    if (is_tracing && has_provider(&job->script, "bench"))
        return error_new("No probes attached; use --bench to run benchmark probes.");
    *status = EXIT_FAILURE;
    if (!job->order->is_quiet)
        buffer_append_string(out, "No probes to attach\n");
    return NULL;
}

static struct error *show_script_help(const struct trace_job *job, int *status)
{
    SCOPED_BUFFER(text);

    *status = EXIT_FAILURE;
    buffer_append_string(&text, "HINT: ");
    append_expected(&job->plan, true, &text);
    buffer_append_byte(&text, '\n');
    return trace_job_write(job, TRACE_MESSAGES, &text);
}

static struct error *refuse_writing(const struct plan *plan)
{
    static const char fix[] = "it needs `hotline trace --unsafe`, and an agent with --allow-unsafe";

    for (size_t i = 0; i < plan->action_count; i++)
        if (plan->actions[i].kind == ACTION_PACKET)
            return error_hint(error_new("skboutput() would write a file on the device"), fix);
    for (size_t i = 0; i < plan->program_count; i++) {
        struct attach_points points = plan->programs[i].points;

        for (size_t j = 0; j < points.count; j++)
            if (points.items[j].is_pinned)
                return error_hint(
                    error_at(points.items[j].span, "pinning would leave a file on the device"),
                    fix);
    }
    return NULL;
}

static struct error *use_plan(struct trace_job *job, struct buffer *out, int *status)
{
    const struct trace_order *order = job->order;

    TRY(check_named_parameters(job));
    if (order->wants_script_help)
        return show_script_help(job, status);
    if (order->forbids_writing)
        TRY(refuse_writing(&job->plan));
    if (order->goal == GOAL_COMPILE)
        return NULL;
    if (!job->plan.program_count)
        return explain_no_programs(job, out, status);
    TRY(check_privileges());
    return trace_job_run(job, status);
}

static struct error *time_compiler(struct trace_job *job, struct buffer *out)
{
    static const struct {
        const char *name;
        struct error *(*run)(struct trace_job *job);
    } steps[] = {
        {"parse", trace_job_parse},
        {"machine", trace_job_open_machine},
        {"compile", trace_job_compile},
    };

    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        uint64_t start = clock_now(CLOCK_MONOTONIC);

        TRY(steps[i].run(job));
        buffer_printf(out, "%-8s %10.1f us\n", steps[i].name,
                      (double)(clock_now(CLOCK_MONOTONIC) - start) / (double)NS_PER_US);
    }
    return NULL;
}

static struct error *blame_privileges(const struct trace_job *job, struct error *error)
{
    bool is_refusal = error->number == EPERM || error->number == EACCES;

    if (job->machine && is_refusal && !error->hint && !host_may_load_bpf())
        return error_hint(error, "run it with sudo");
    return error;
}

static struct error *pursue_goal(struct trace_job *job, struct buffer *out, int *status)
{
    const struct trace_order *order = job->order;

    TRY(trace_target_open(&job->target, &job->arena, order, job->host->sink.is_elsewhere));
    if (order->goal == GOAL_TIME_COMPILER)
        return time_compiler(job, out);
    if (order->source)
        TRY(trace_job_parse(job));
    TRY(trace_job_open_machine(job));
    if (order->goal == GOAL_DESCRIBE_MACHINE) {
        machine_describe(job->machine, out);
        return NULL;
    }
    if (order->goal == GOAL_LIST)
        return list_probes(job, out);
    TRY(trace_job_compile(job));
    TRY(trace_job_flush_warnings(job));
    return use_plan(job, out, status);
}

static void job_deinit(struct trace_job *job)
{
    trace_target_close(&job->target);
    if (job->definitions)
        c_definitions_free(job->definitions);
    if (job->machine)
        machine_close(job->machine);
    buffer_deinit(&job->warnings);
    arena_deinit(&job->arena);
}

static struct trace_job job_of(const struct trace_order *order, const struct trace_host *host)
{
    return (struct trace_job){
        .order = order,
        .host = host,
        .target = NO_TRACE_TARGET,
        .script = {.config = config_defaults()},
    };
}

struct error *trace_job_do(const struct trace_order *order, const struct trace_host *host,
                           int *status)
{
    CLEANUP(job_deinit) struct trace_job job = job_of(order, host);
    SCOPED_BUFFER(answer);
    struct error *error = pursue_goal(&job, &answer, status);

    error_free(trace_job_flush_warnings(&job));
    return error ? blame_privileges(&job, error) : trace_job_write(&job, TRACE_ANSWER, &answer);
}

struct error *trace_job_gather_files(const struct trace_order *order, struct arena *arena,
                                     struct buffer *warnings)
{
    struct trace_order silent = *order;
    CLEANUP(job_deinit) struct trace_job job = job_of(&silent, NULL);

    silent.stages = 0;

    struct error *error = trace_job_parse(&job);

    if (error && !order->hides_warnings)
        buffer_append(warnings, job.warnings.data, job.warnings.size);
    /* Whatever is wrong with the C, the other machine will say, if it is wrong there too. */
    if (!error && !failed(trace_job_open_machine(&job)))
        error_free(trace_job_parse_c(&job));
    source_archive_move(order->archive, arena);
    return error;
}
