/* hotline report: a profile in, one of the formats out. */
#include "cli/downloads.h"
#include "cli/output.h"
#include "cli/query_options.h"
#include "cli/report_open.h"
#include "format/wording.h"

#include <unistd.h>

struct report_settings {
    int format;
    const char *output;
    struct query_settings reading;
    uint64_t top;
    bool opens;
};

static struct error *write_report(const struct report_settings *settings, struct analysis *analysis)
{
    const struct format *format = formats[settings->format];
    struct report report = analysis_report(analysis);
    CLEANUP(output_close) struct output output;

    TRY(output_open(&output, settings->output));
    if (format->is_binary && isatty(fileno(output.stream)))
        return error_hint(error_usage("%s is a binary format, and the output is a terminal",
                                      format_names[settings->format]),
                          "name a file with -o");
    report.presentation = output_presentation(&output, (size_t)settings->top);
    if (!format->holds_caveats)
        describe_all_caveats(&report, print_caveat, NULL);
    format->write(&report, output.stream);
    return output_finish(&output);
}

static struct error *open_in_browser(const struct report_settings *settings, const char *input)
{
    if (settings->format || strcmp(settings->output, "-") != 0 || settings->reading.weighting)
        return error_hint(error_usage("--open takes no --format, --output or --weight"),
                          "for a page in a file: hotline report --format html -o OUT");
    return report_open(input, &settings->reading);
}

static struct error *run_report(const void *parsed, char **operands, int *status)
{
    const struct report_settings *settings = parsed;
    const char *input = operands[0] ? operands[0] : "hotline.rec";
    struct query_settings reading = settings->reading;

    *status = EXIT_DONE;
    if (operands[0] && operands[1])
        return error_usage("report takes one file, and '%s' is a second", operands[1]);
    if (settings->opens)
        return open_in_browser(settings, input);
    TRY(output_check_spares(settings->output, input));

    SCOPED_DOWNLOADS(downloads, DOWNLOADS_SHOWN);
    CLEANUP(analysis_deinit) struct analysis analysis;

    reading.query.keeps_samples = formats[settings->format]->wants_samples;
    TRY(read_profile(&analysis, input, &reading, downloads.client));
    return write_report(settings, &analysis);
}

#define FIELD(name) offsetof(struct report_settings, name)

static const struct option_spec options[] = {
    {"format", 'f', OPTION_CHOICE, FIELD(format), .choices = format_names,
     .help = "What to write (text)"},
    {"output", 'o', OPTION_TEXT, FIELD(output), "OUT",
     .help = "Write to OUT, not to standard output"},
    {"open", 0, OPTION_FLAG, FIELD(opens), .help = "Show it in a browser, until Ctrl-C"},
    {"top", 'n', OPTION_NUMBER, FIELD(top), "N", .maximum = UINT32_MAX,
     .help = "Functions in the text report (20)"},
    QUERY_OPTIONS(struct report_settings),
    {0},
};

const struct command command_report = {
    .name = "report",
    .synopsis = "[FILE] [options]",
    .summary = "Show where the time went in a recording (hotline.rec; - for stdin)",
    .options = options,
    .defaults =
        &(const struct report_settings){.output = "-", .reading = QUERY_DEFAULTS, .top = 20},
    .settings_size = sizeof(struct report_settings),
    .run = run_report,
};
