/* `hotline trace`: picks the task, and reports failure as bpftrace does. */
#include "cli/trace.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/downloads.h"
#include "cli/trace_bundle.h"
#include "cli/trace_console.h"
#include "cli/trace_device.h"
#include "compile/compile.h"
#include "lang/formatter.h"
#include "lang/parse.h"
#include "trace/tools.h"

#include <errno.h>
#include <fcntl.h>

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

static struct error *read_file(struct trace_settings *settings)
{
    const char *path = settings->path;
    bool is_input = strcmp(path, "-") == 0;
    SCOPED_FD fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    SCOPED_BUFFER(text);

    if (fd < 0 || !fd_read_all(fd, SCRIPT_SIZE_LIMIT, &text))
        return error_system(errno, "failed to open file '%s'", path);
    settings->order.source =
        source_new(&settings->arena, is_input ? "stdin" : path, buffer_string(&text), text.size);
    return NULL;
}

static struct error *read_script(struct trace_settings *settings)
{
    const char *text = settings->program;

    if (settings->path)
        return read_file(settings);
    if (settings->tool)
        TRY(tools_find(settings->tool, &text));
    if (text)
        settings->order.source = source_new(
            &settings->arena, settings->tool ? settings->tool : "stdin", text, strlen(text));
    return NULL;
}

static struct error *format_script(const struct trace_settings *settings, struct buffer *out)
{
    SCOPED_BUFFER(text);

    if (!settings->output)
        return script_format(settings->order.source, out);
    TRY(script_format(settings->order.source, &text));
    return trace_write_file(settings->output, &text, 0666);
}

static struct error *write_executable(const struct trace_settings *settings)
{
    SCOPED_BUFFER(content);

    TRY(trace_bundle_make(settings, settings->order.source, settings->order.archive, &content));
    return trace_write_file(settings->executable_path, &content, 0777);
}

static enum trace_goal choose_goal(const struct trace_settings *settings)
{
    if (settings->order.source && settings->task == TASK_TIME_COMPILER)
        return GOAL_TIME_COMPILER;
    if (settings->wants_info)
        return GOAL_DESCRIBE_MACHINE;
    if (settings->wants_list)
        return GOAL_LIST;
    return settings->executable_path || settings->task == TASK_COMPILE || settings->order.elf_path
               ? GOAL_COMPILE
               : GOAL_RUN;
}

static void complete_order(struct trace_settings *settings)
{
    struct trace_order *order = &settings->order;
    int task = settings->task;

    order->goal = (int)choose_goal(settings);
    order->mode = task == TASK_TEST ? MODE_TEST : task == TASK_BENCH ? MODE_BENCH : MODE_TRACE;
    order->holds_output = settings->buffering == BUFFERING_FULL;
    for (char **variable = environ; *variable; variable++)
        if (text_starts_with(*variable, "BPFTRACE_"))
            VECTOR_PUSH(&order->environment.list, *variable);
}

/* The script is compiled first, to find its faults now. */
static struct error *make_executable(struct trace_settings *settings, struct trace_bundle *bundle,
                                     const struct trace_host *host, int *status)
{
    SCOPED_BUFFER(warnings);

    TRY(trace_job_do(&settings->order, host, status));
    if (*status != EXIT_DONE)
        return NULL;
    settings->order.archive = &bundle->archive;
    if (!bundle->script)
        TRY(trace_job_gather_files(&settings->order, &bundle->arena, &warnings));
    return write_executable(settings);
}

static struct error *run_job(struct trace_settings *settings, struct trace_bundle *bundle,
                             struct buffer *out, int *status)
{
    SCOPED_DOWNLOADS(downloads, DOWNLOADS_SHOWN);
    CLEANUP(trace_console_close) struct trace_console console;
    const struct trace_host host = trace_console_init(&console, settings);
    struct trace_order *order = &settings->order;

    order->debug_source = debuginfod_source(downloads.client);
    order->source = bundle->script;
    order->archive = bundle->script ? &bundle->archive : NULL;
    if (!order->source)
        TRY(read_script(settings));
    if (order->source && settings->task == TASK_FORMAT)
        return format_script(settings, out);
    complete_order(settings);
    if (settings->device)
        return trace_on_device(settings, &host, status);
    if (settings->executable_path && order->goal == GOAL_COMPILE)
        return make_executable(settings, bundle, &host, status);
    return trace_job_do(order, &host, status);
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
    .describe_own_options = trace_describe,
    .run = run_trace,
};
