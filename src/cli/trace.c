/* `hotline trace`: picks the task, and reports failure as bpftrace does. */
#include "cli/trace.h"
#include "base/text.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/trace_bundle.h"
#include "cli/trace_job.h"
#include "lang/formatter.h"
#include "sys/host.h"
#include "trace/tools.h"

#include <errno.h>

/* Of the language, which is what those who ask bpftrace for its version need to know. */
#define VERSION_LINE "bpftrace v0.26.1 (hotline " HOTLINE_VERSION ")\n"

static void print_text(const struct buffer *text)
{
    if (text->size)
        fwrite(text->data, 1, text->size, stdout);
}

static void print_help(void)
{
    SCOPED_BUFFER(text);

    trace_append_usage(&text);
    print_text(&text);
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

static struct error *format_script(struct trace_job *job, struct buffer *out)
{
    SCOPED_BUFFER(text);

    if (!job->settings->output)
        return script_format(job->source, out);
    TRY(script_format(job->source, &text));
    return trace_write_file(job->settings->output, &text, 0666);
}

static struct error *list_probes(struct trace_job *job, struct buffer *out)
{
    bool is_verbose = job->settings->is_verbose;
    const char *search = job->settings->search;

    if (!job->source && text_ends_with(search, ".bt"))
        buffer_printf(&job->warnings,
                      "WARNING: It appears that '%s' is a filename but the file does not exist. "
                      "Treating '%s' as a search pattern.\n",
                      search, search);
    if (!job->source)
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

    VECTOR_EACH (parameter, &job->settings->named_parameters.list)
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

static void print_script_help(const struct plan *plan)
{
    SCOPED_BUFFER(text);

    buffer_append_string(&text, "HINT: ");
    append_expected(plan, true, &text);
    buffer_append_byte(&text, '\n');
    trace_print_messages(text.data, text.size);
}

static struct error *write_executable(struct trace_job *job)
{
    SCOPED_BUFFER(content);

    TRY(trace_bundle_make(job->settings, job->source, job->archive, &content));
    return trace_write_file(job->settings->executable_path, &content, 0777);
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
    bool is_tracing = trace_job_mode(job) == MODE_TRACE;

    *status = EXIT_CANNOT_RUN;
    if (is_tracing && has_provider(&job->script, "test"))
        return error_new("No probes attached; use --test to run test probes.");
    if (is_tracing && has_provider(&job->script, "bench"))
        return error_new("No probes attached; use --bench to run benchmark probes.");
    *status = EXIT_FAILED;
    if (!job->settings->is_quiet)
        buffer_append_string(out, "No probes to attach\n");
    return NULL;
}

static struct error *use_plan(struct trace_job *job, struct buffer *out, int *status)
{
    const struct trace_settings *settings = job->settings;

    TRY(check_named_parameters(job));
    if (settings->wants_script_help) {
        print_script_help(&job->plan);
        *status = EXIT_FAILED;
        return NULL;
    }
    if (settings->executable_path)
        return write_executable(job);
    if (settings->task == TASK_COMPILE || settings->elf_path)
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

static struct error *do_task(struct trace_job *job, struct buffer *out, int *status)
{
    const struct trace_settings *settings = job->settings;

    if (!job->source)
        TRY(trace_job_read(job));
    if (job->source && settings->task == TASK_FORMAT)
        return format_script(job, out);
    TRY(trace_target_open(&job->target, &job->arena, settings));
    if (job->source && settings->task == TASK_TIME_COMPILER)
        return time_compiler(job, out);
    if (job->source)
        TRY(trace_job_parse(job));
    TRY(trace_job_open_machine(job));
    if (settings->wants_info) {
        machine_describe(job->machine, out);
        return NULL;
    }
    if (settings->wants_list)
        return list_probes(job, out);
    TRY(trace_job_compile(job));
    trace_job_print_warnings(job);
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

static struct error *run_job(const struct trace_settings *settings, struct trace_bundle *bundle,
                             struct buffer *out, int *status)
{
    CLEANUP(job_deinit)
    struct trace_job job = {
        .settings = settings,
        .target = {.fd = -1},
        .source = bundle->script,
        .archive = bundle->script || settings->executable_path ? &bundle->archive : NULL,
        .script = {.config = config_defaults()},
    };
    struct error *error = do_task(&job, out, status);

    trace_job_print_warnings(&job);
    return error ? blame_privileges(&job, error) : NULL;
}

static struct error *run_arguments(struct trace_bundle *bundle, char **arguments, int *status)
{
    CLEANUP(trace_settings_deinit) struct trace_settings settings = {0};
    SCOPED_BUFFER(out);

    do
        VECTOR_PUSH(&bundle->arguments, *arguments);
    while (*arguments++);
    TRY(trace_settings_parse(&settings, bundle->arguments.items, bundle->script != NULL));

    if (settings.wants_help)
        trace_append_usage(&out);
    else if (settings.wants_version)
        buffer_append_string(&out, VERSION_LINE);
    else if (settings.wants_tools)
        tools_append_list(&out);
    else
        TRY(run_job(&settings, bundle, &out, status));
    print_text(&out);
    errno = EIO;
    return fflush(stdout) != 0 || ferror(stdout)
               ? error_system(errno, "cannot write standard output")
               : NULL;
}

static void report(struct error *error, int *status)
{
    if (!error)
        return;
    if (error->is_usage) {
        SCOPED_BUFFER(usage);

        trace_append_usage(&usage);
        buffer_append_byte(&usage, '\n');
        trace_print_messages(usage.data, usage.size);
    }
    if (error->number != EPIPE)
        trace_print_error(error);
    if (*status == EXIT_DONE)
        *status = EXIT_FAILED;
    error_free(error);
    clearerr(stdout);
}

bool trace_takes_over(char **arguments, int *status)
{
    CLEANUP(trace_bundle_deinit) struct trace_bundle bundle = {0};
    struct error *error = trace_bundle_read(&bundle);

    if (!error &&
        (!*arguments || (!bundle.script && strcmp(path_basename(*arguments), "bpftrace") != 0)))
        return false;
    report(error ? error : run_arguments(&bundle, arguments + 1, status), status);
    return true;
}

static struct error *run_trace(const void *settings, char **arguments, int *status)
{
    CLEANUP(trace_bundle_deinit) struct trace_bundle bundle = {0};

    (void)settings;
    report(run_arguments(&bundle, arguments, status), status);
    return NULL;
}

const struct command command_trace = {
    .name = "trace",
    .summary = "Run a bpftrace script",
    .print_own_help = print_help,
    .run = run_trace,
};
