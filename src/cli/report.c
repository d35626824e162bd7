/* hotline report: a recording in, one of the formats out. */
#include "cli/command.h"
#include "cli/console.h"
#include "cli/progress.h"
#include "format/wording.h"
#include "profile/staged_file.h"
#include "service/analysis.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

struct report_settings {
    int format;
    const char *output;
    struct query query;
    int weighting;
    uint64_t top;
    const char *sysroot;
    struct string_list debug_dirs;
};

static bool is_standard(const char *path)
{
    return strcmp(path, "-") == 0;
}

static struct error *check_paths_differ(const char *input, const char *output)
{
    struct stat read;
    struct stat written;

    if ((is_standard(input) ? fstat(STDIN_FILENO, &read) : stat(input, &read)) != 0 ||
        (is_standard(output) ? fstat(STDOUT_FILENO, &written) : stat(output, &written)) != 0)
        return NULL;
    if (S_ISREG(read.st_mode) && read.st_dev == written.st_dev && read.st_ino == written.st_ino)
        return error_hint(
            error_new("the report would overwrite the recording that it is made from"),
            "name another file with -o");
    return NULL;
}

static void print_caveat(void *context, const char *sentence)
{
    (void)context;
    console_notice("%s", sentence);
}

static struct error *write_report(const struct report_settings *settings, struct analysis *analysis,
                                  struct staged_file *output)
{
    const struct format *format = formats[settings->format];
    FILE *stream = fdopen(output->fd, "w");

    if (!stream)
        return staged_file_error(output, errno);
    output->fd = -1;

    struct report report = {
        .profile = &analysis->profile,
        .tally = &analysis->tally,
        .is_complete = analysis->is_complete,
        .presentation = {(size_t)settings->top, console_width(stream),
                         console_wants_colour(stream)},
    };

    if (!format->holds_caveats) {
        describe_other_events(&report, print_caveat, NULL);
        describe_caveats(&report, print_caveat, NULL);
        describe_naming_gaps(&report, print_caveat, NULL);
    }
    errno = 0;
    format->write(&report, stream);

    int number = !ferror(stream) ? 0 : errno ? errno : EIO;

    if (fclose(stream) != 0)
        number = errno;
    return number ? staged_file_error(output, number) : staged_file_publish(output);
}

static struct error *run_report(const void *parsed, char **operands, int *status)
{
    const struct report_settings *settings = parsed;
    const char *input = operands[0] ? operands[0] : "hotline.rec";
    struct query query = settings->query;

    *status = EXIT_DONE;
    query.weighting = (enum weighting)settings->weighting;
    if (operands[0] && operands[1])
        return error_usage("report takes one file, and '%s' is a second", operands[1]);
    if (query.time.from_ns >= query.time.to_ns)
        return error_usage("--to must be later than --from");
    TRY(check_paths_differ(input, settings->output));
    /* A limit on file size is then an error like any other, and leaves no temporary file. */
    signal(SIGXFSZ, SIG_IGN);

    CLEANUP(analysis_deinit) struct analysis analysis;
    struct progress_bar bar;

    query.places = (struct symbol_places){settings->sysroot, settings->debug_dirs.list.items,
                                          settings->debug_dirs.list.count};
    query.progress = progress_bar_start(&bar);

    struct error *error = analysis_init(&analysis, input, &query);

    progress_bar_end(&bar);
    TRY(error);

    CLEANUP(staged_file_close) struct staged_file output;

    TRY(staged_file_open(&output, settings->output, 0666));
    return write_report(settings, &analysis, &output);
}

#define FIELD(name) offsetof(struct report_settings, name)

static const char *const weightings[] = {
    [WEIGHT_AUTO] = "auto", [WEIGHT_SAMPLES] = "samples", [WEIGHT_PERIOD] = "period", NULL};

static const struct option_spec options[] = {
    {"format", 'f', OPTION_CHOICE, FIELD(format), .choices = format_names,
     .help = "What to write (text)"},
    {"output", 'o', OPTION_TEXT, FIELD(output), "OUT",
     .help = "Write to OUT, not to standard output"},
    {"event", 'e', OPTION_TEXT, FIELD(query.event), "NAME",
     .help = "The event to show (the first recorded)"},
    {"thread", 't', OPTION_TEXT, FIELD(query.thread), "NAME|TID",
     .help = "Only threads with this name or id"},
    {"from", 0, OPTION_MOMENT, FIELD(query.time.from_ns), "SECONDS",
     .help = "Only samples from this time in the recording"},
    {"to", 0, OPTION_MOMENT, FIELD(query.time.to_ns), "SECONDS",
     .help = "Only samples before this time"},
    {"weight", 0, OPTION_CHOICE, FIELD(weighting), .choices = weightings,
     .help = "Count samples, or sum their periods (auto: count them when all have one period)"},
    {"top", 'n', OPTION_NUMBER, FIELD(top), "N", .maximum = UINT32_MAX,
     .help = "Functions in the text report (20)"},
    {"sysroot", 0, OPTION_TEXT, FIELD(sysroot), "DIR",
     .help = "Improve names from a copy of the recorded machine's files"},
    {"debug-dir", 0, OPTION_LIST, FIELD(debug_dirs), "DIR",
     .help = "Improve names from debug files or unstripped binaries in DIR; may repeat"},
    {0},
};

const struct command command_report = {
    .name = "report",
    .synopsis = "[FILE] [options]",
    .summary = "Show where the time went in a recording (hotline.rec; - for stdin)",
    .options = options,
    .defaults =
        &(const struct report_settings){.output = "-", .query.time.to_ns = UINT64_MAX, .top = 20},
    .settings_size = sizeof(struct report_settings),
    .run = run_report,
};
