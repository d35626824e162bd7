/* hotline diff: two profiles in, what changed out. */
#include "cli/console.h"
#include "cli/downloads.h"
#include "cli/output.h"
#include "cli/query_options.h"
#include "service/comparison.h"

enum {
    LISTED_GROWTH_LIMIT = 10
};

struct diff_settings {
    int format;
    const char *output;
    struct query_settings reading;
    uint64_t top;
    double fail_above; /* negative for never */
    double least_spread;
};

static struct error *write_diff(const struct diff_settings *settings, struct diff_report *report)
{
    const struct diff_format *format = diff_formats[settings->format];
    CLEANUP(output_close) struct output output;

    TRY(output_open(&output, settings->output));
    report->presentation = output_presentation(&output, (size_t)settings->top);
    if (!format->holds_caveats)
        describe_diff_caveats(report, print_caveat, NULL);
    format->write(report, output.stream);
    return output_finish(&output);
}

static void print_growth(const struct profile *profile, const struct function_change *row,
                         double limit)
{
    bool is_self = grew_beyond(row->self, limit);
    SCOPED_BUFFER(change);

    describe_change(is_self ? row->self : row->total, &change);
    console_notice("%s grew: %s %s", function_name(profile, row->function),
                   is_self ? "self" : "total", buffer_string(&change));
}

static struct error *check_growth(const struct difference *difference, double limit)
{
    size_t grown = 0;
    size_t doubtful = 0;

    VECTOR_EACH (row, &difference->functions) {
        if (!function_grew_beyond(row, limit))
            doubtful += change_of(row->self) > limit;
        else if (grown++ < LISTED_GROWTH_LIMIT)
            print_growth(difference->profile, row, limit);
    }
    if (grown)
        return error_new("%zu function%s grew by more than %g points (--fail-above)", grown,
                         plural(grown), 100 * limit);
    if (doubtful)
        console_notice("%zu function%s grew by more than %g points, but within noise; longer or "
                       "steadier runs would tell",
                       doubtful, plural(doubtful), 100 * limit);
    return NULL;
}

static const char *shown_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static struct error *read_side(struct analysis *analysis, const char *path,
                               const struct diff_settings *settings, struct debuginfod *debuginfod)
{
    struct error *error = read_profile(analysis, path, &settings->reading, debuginfod);

    if (error && !error->is_usage && !strstr(error->message, shown_name(path)))
        return error_context(error, "%s", shown_name(path));
    return error;
}

static struct error *run_diff(const void *parsed, char **operands, int *status)
{
    const struct diff_settings *settings = parsed;
    SCOPED_DOWNLOADS(downloads, DOWNLOADS_SHOWN);
    CLEANUP(analysis_deinit) struct analysis before = {0};
    CLEANUP(analysis_deinit) struct analysis after = {0};
    CLEANUP(comparison_deinit) struct comparison comparison = {0};

    *status = EXIT_DONE;
    if (!operands[0] || !operands[1] || operands[2])
        return error_usage("diff takes two files: BEFORE and AFTER");
    if (strcmp(operands[0], "-") == 0 && strcmp(operands[1], "-") == 0)
        return error_usage("only one of the two files can be standard input");
    TRY(output_check_spares(settings->output, operands[0]));
    TRY(output_check_spares(settings->output, operands[1]));
    TRY(read_side(&before, operands[0], settings, downloads.client));
    TRY(read_side(&after, operands[1], settings, downloads.client));
    TRY(comparison_init(
        &comparison, (struct compared_profile){shown_name(operands[0]), &before, false},
        (struct compared_profile){shown_name(operands[1]), &after, false}, settings->least_spread));
    TRY(write_diff(settings, &comparison.report));
    if (settings->fail_above < 0)
        return NULL;
    return check_growth(&comparison.report.difference, settings->fail_above);
}

#define FIELD(name) offsetof(struct diff_settings, name)

static const struct option_spec options[] = {
    {"format", 'f', OPTION_CHOICE, FIELD(format), .choices = diff_format_names,
     .help = "What to write (text)"},
    {"output", 'o', OPTION_TEXT, FIELD(output), "OUT",
     .help = "Write to OUT, not to standard output"},
    {"top", 'n', OPTION_NUMBER, FIELD(top), "N", .maximum = UINT32_MAX,
     .help = "Functions in the text report (20)"},
    {"fail-above", 0, OPTION_PERCENT, FIELD(fail_above), "PERCENT",
     .help = "Exit with 1 if a function's share grew by more than this many percentage points, "
             "and beyond noise"},
    {"spread", 0, OPTION_PERCENT, FIELD(least_spread), "PERCENT",
     .help = "How much a function's cost varies from run to run, at the least (7)"},
    QUERY_OPTIONS(struct diff_settings),
    {0},
};

const struct command command_diff = {
    .name = "diff",
    .synopsis = "BEFORE AFTER [options]",
    .summary = "Show which functions gained or lost share between two profiles",
    .options = options,
    .defaults = &(const struct diff_settings){.output = "-",
                                              .reading = QUERY_DEFAULTS,
                                              .top = 20,
                                              .fail_above = -1,
                                              .least_spread = DEFAULT_LEAST_SPREAD},
    .settings_size = sizeof(struct diff_settings),
    .run = run_diff,
};
