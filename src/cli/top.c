/* `hotline top`: finds what its operand means, and shows it live or as a text report. */
#include "base/file.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/downloads.h"
#include "cli/progress.h"
#include "cli/sampling_options.h"
#include "format/format.h"
#include "sys/process_list.h"
#include "sys/sudo.h"
#include "tui/terminal.h"
#include "tui/tui.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static const uint64_t REPORT_AFTER_NS = 5 * NS_PER_SECOND;

enum {
    REPORTED_FUNCTIONS = 20,
    LISTED_MATCHES = 8,
};

struct top_settings {
    bool all;
    uint64_t frequency;
    uint64_t duration_ns;
    int mode;
    int sampler;
    bool native_only;
    bool spares_jvms;
    struct string_list debug_dirs;
    struct repository repository;
};

/* The options of the UI, and the memory that they point to. */
struct choice {
    struct tui_options options;
    char *subject;
};

static void choose_process(struct choice *choice, uint32_t pid, const char *name)
{
    choice->options.live.target = (struct target){TARGET_PROCESS, pid, NULL};
    choice->options.samples_at_once = true;
    choice->options.subject = choice->subject = xasprintf("%s (%u)", name, pid);
}

static struct error *choose_file(struct choice *choice, const char *path)
{
    const struct live_options *given = &choice->options.live;
    struct progress_bar bar;
    struct import_options options = {
        .places = {NULL, given->debug_dirs, given->debug_dir_count, given->debuginfod},
        .progress = progress_bar_start(&bar)};
    struct error *error = inspection_open_file(path, &options, &choice->options.file);

    progress_bar_end(&bar);
    choice->options.subject = path;
    return error;
}

static struct error *choose_by_pid(struct choice *choice, const char *digits)
{
    unsigned long long pid = strtoull(digits, NULL, 10);
    char name[THREAD_NAME_SIZE] = "process";
    struct procfs procfs;

    TRY(procfs_init(&procfs));
    if (pid == 0 || pid > INT32_MAX)
        return error_usage("%s is not the id of a process", digits);
    if (!proc_read_name(proc_folder(&procfs, (uint32_t)pid), name) && access(digits, F_OK) == 0)
        return choose_file(choice, digits);
    choose_process(choice, (uint32_t)pid, name);
    return NULL;
}

static struct error *nothing_is_called(const char *name)
{
    struct error *error = error_new("no process or file is called '%s'", name);

    error->number = ESRCH;
    return error_hint(error, "`hotline` alone lists the processes");
}

static struct error *choose_by_name(struct choice *choice, const char *name, bool is_interactive)
{
    CLEANUP(process_list_deinit) struct process_list list = {0};
    const struct process_info *found = NULL;
    SCOPED_BUFFER(pids);
    size_t count = 0;

    TRY(process_list_scan(&list));
    VECTOR_EACH (process, &list.processes) {
        if (process->pid == (uint32_t)getpid() || !process_is_called(process, name))
            continue;
        found = process;
        if (count++ < LISTED_MATCHES)
            buffer_printf(&pids, "%s%u", pids.size ? ", " : "", process->pid);
    }
    if (count == 1)
        choose_process(choice, found->pid, found->name);
    else if (count > 1 && is_interactive)
        choice->options.filter = name;
    else if (count > 1)
        return error_hint(error_new("%zu processes are called '%s'", count, name),
                          "one of their ids: %s", buffer_string(&pids));
    else
        return nothing_is_called(name);
    return NULL;
}

static struct error *choose(struct choice *choice, const char *operand, bool is_interactive)
{
    if (*operand && operand[strspn(operand, "0123456789")] == '\0')
        return choose_by_pid(choice, operand);
    if (strchr(operand, '/') || strcmp(operand, "-") == 0)
        return choose_file(choice, operand);
    if (access(operand, F_OK) != 0)
        return choose_by_name(choice, operand, is_interactive);

    /* A program is often run from its own folder, so the file may be no recording. */
    struct error *error = choose_file(choice, operand);

    if (error && !failed(choose_by_name(choice, operand, is_interactive)))
        error_free(TAKE(error));
    return error;
}

/* Ctrl-C ends it early, and there is still a report. */
static struct error *sample_until_done(const struct tui_options *options,
                                       struct inspection **inspection)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    SCOPED_FD signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);

    TRY(inspection_open_live(&options->live, inspection));
    console_notice("sampling %s for %g s", options->subject,
                   (double)options->live.duration_ns / NS_PER_SECOND);
    for (bool has_news; inspection_due_ns(*inspection) != UINT64_MAX;) {
        struct pollfd fds[] = {{signal_fd, POLLIN, 0}, {inspection_fd(*inspection), POLLIN, 0}};

        poll(fds, COUNT_OF(fds), clock_timeout_ms(inspection_due_ns(*inspection)));
        if (fds[0].revents) {
            debuginfod_cancel(options->live.debuginfod);
            inspection_stop(*inspection);
            fd_close(&signal_fd);
        }
        TRY(inspection_work(*inspection, &has_news));
    }
    return NULL;
}

static struct error *await_downloads(struct inspection *file)
{
    for (bool has_news; inspection_due_ns(file) != UINT64_MAX;) {
        debuginfod_await(file->places.debuginfod);
        poll(NULL, 0, clock_timeout_ms(inspection_due_ns(file)));
        TRY(inspection_work(file, &has_news));
    }
    return NULL;
}

static struct error *print_report(struct tui_options *options)
{
    struct inspection *inspection = options->file;

    if (!options->live.duration_ns)
        options->live.duration_ns = REPORT_AFTER_NS;

    struct error *error =
        inspection ? await_downloads(inspection) : sample_until_done(options, &inspection);

    if (!error)
        format_text.write(
            &(struct report){&inspection->profile, &inspection->tally, inspection->is_complete,
                             .presentation = {REPORTED_FUNCTIONS, console_width(stdout),
                                              console_wants_colour(stdout)}},
            stdout);
    inspection_close(inspection);
    return error;
}

static struct error *run_top(const void *parsed, char **operands, int *status)
{
    const struct top_settings *settings = parsed;
    bool is_interactive = terminal_is_available();
    struct sudo_caller caller = sudo_caller();
    SCOPED_DOWNLOADS(downloads, DOWNLOADS_SHOWN);
    struct choice choice = {.options = {
                                .live.target.kind = TARGET_SYSTEM,
                                .live.is_native_only = settings->native_only,
                                .live.sampler = (enum sampler_choice)settings->sampler,
                                .live.mode = (enum sample_mode)settings->mode,
                                .live.spares_jvms = settings->spares_jvms,
                                .live.frequency = settings->frequency,
                                .live.duration_ns = settings->duration_ns,
                                .live.debug_dirs = settings->debug_dirs.list.items,
                                .live.debug_dir_count = settings->debug_dirs.list.count,
                                .live.debuginfod = downloads.client,
                                .samples_at_once = settings->all,
                                .subject = "Whole system",
                                .repository = settings->repository,
                                .saving = {.owner = caller.uid, .group = caller.gid},
                            }};

    *status = EXIT_DONE;
    if (operands[0] && (operands[1] || settings->all))
        return error_usage("top shows one process, one file or the whole system");
    if (!operands[0] && !settings->all && !is_interactive)
        return error_hint(error_usage("the process table needs a terminal"),
                          "hotline top PID, which prints a report without one");
    TRY(repository_check(&settings->repository));
    TRY(check_debug_dirs(&settings->debug_dirs));

    struct error *error = operands[0] ? choose(&choice, operands[0], is_interactive) : NULL;

    downloads.holds_back = is_interactive;
    if (!error)
        error = is_interactive ? tui_run(&choice.options) : print_report(&choice.options);
    free(choice.subject);
    return error;
}

#define FIELD(name) .field = offsetof(struct top_settings, name)

static const struct option_spec OPTIONS[] = {
    {"all", 'a', OPTION_FLAG, FIELD(all), .help = "Open the whole system"},
    {"frequency", 'F', OPTION_NUMBER, FIELD(frequency), FREQUENCY_OPTION},
    {"freq", 0, OPTION_NUMBER, FIELD(frequency), .value_name = "HZ", .maximum = 100000,
     .help = "The same"},
    {"duration", 'd', OPTION_SECONDS, FIELD(duration_ns), .value_name = "SECONDS",
     .help = "Stop sampling after this long (with no terminal, 5)"},
    {"mode", 0, OPTION_CHOICE, FIELD(mode), MODE_OPTION},
    {"sampler", 0, OPTION_CHOICE, FIELD(sampler), SAMPLER_OPTION},
    {"native-only", 0, OPTION_FLAG, FIELD(native_only), NATIVE_ONLY_OPTION},
    {"no-jvm-attach", 0, OPTION_FLAG, FIELD(spares_jvms), NO_JVM_ATTACH_OPTION},
    {"debug-dir", 0, OPTION_LIST, FIELD(debug_dirs), DEBUG_DIR_OPTION},
    {"repo", 0, OPTION_TEXT, FIELD(repository.name), .value_name = "ORG/REPO",
     .help = "Link functions to their hottest line on GitHub, or at this URL"},
    {"rev", 0, OPTION_TEXT, FIELD(repository.revision), .value_name = "REVISION",
     .help = "The branch, tag or commit that links point at (main)"},
    {"strip", 0, OPTION_TEXT, FIELD(repository.strip), .value_name = "PREFIX",
     .help = "Where the repository was when the program was built"},
    {0},
};

const struct command command_top = {
    .name = "top",
    .synopsis = "[PID | NAME | FILE] [options]",
    .summary = "Watch a process live in the terminal, or browse a recording",
    .options = OPTIONS,
    .settings_size = sizeof(struct top_settings),
    .run = run_top,
};
