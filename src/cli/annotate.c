/* hotline annotate: a function's source, with the share of each line. */
#include "service/annotate.h"

#include "cli/downloads.h"
#include "cli/output.h"
#include "cli/query_options.h"

struct annotate_settings {
    int format;
    const char *output;
    struct query_settings reading;
    const char *object;
    struct string_list source_dirs;
    struct string_list path_maps;
    uint64_t context;
};

static struct error *write_annotation(const struct annotate_settings *settings,
                                      struct annotation *annotation)
{
    CLEANUP(output_close) struct output output;

    TRY(output_open(&output, settings->output));
    annotation->report.presentation = output_presentation(&output, 0);
    annotation_formats[settings->format](annotation, output.stream);
    return output_finish(&output);
}

static struct error *run_annotate(const void *parsed, char **operands, int *status)
{
    const struct annotate_settings *settings = parsed;
    SCOPED_DOWNLOADS(downloads, DOWNLOADS_SHOWN);
    CLEANUP(analysis_deinit) struct analysis analysis = {0};
    CLEANUP(annotation_deinit) struct annotation annotation = {0};

    *status = EXIT_DONE;
    if (!operands[0] || !operands[1] || !*operands[1] || operands[2])
        return error_hint(error_usage("annotate takes a file and a function"),
                          "hotline annotate hotline.rec main");

    struct annotation_request request = {
        operands[1],
        settings->object,
        {settings->source_dirs.list.items, settings->source_dirs.list.count,
         settings->path_maps.list.items, settings->path_maps.list.count},
        (uint32_t)settings->context,
        downloads.client,
    };

    TRY(source_places_check(&request.places));
    TRY(output_check_spares(settings->output, operands[0]));
    TRY(read_profile(&analysis, operands[0], &settings->reading, downloads.client));
    TRY(annotation_init(&annotation, &analysis, &request));
    return write_annotation(settings, &annotation);
}

#define FIELD(name) offsetof(struct annotate_settings, name)

static const struct option_spec options[] = {
    {"format", 'f', OPTION_CHOICE, FIELD(format), .choices = annotation_format_names,
     .help = "What to write (text)"},
    {"output", 'o', OPTION_TEXT, FIELD(output), "OUT",
     .help = "Write to OUT, not to standard output"},
    {"source-dir", 0, OPTION_LIST, FIELD(source_dirs), "DIR",
     .help = "Look for source files in DIR; may repeat"},
    {"path-map", 0, OPTION_LIST, FIELD(path_maps), "FROM=TO",
     .help = "Source that was built in FROM is now in TO; may repeat"},
    {"object", 0, OPTION_TEXT, FIELD(object), "NAME",
     .help = "The program or library that has the function, if several do"},
    {"context", 'C', OPTION_NUMBER, FIELD(context), "N", .maximum = INT32_MAX,
     .help = "Lines to show around those with samples (3)"},
    QUERY_OPTIONS(struct annotate_settings),
    {0},
};

const struct command command_annotate = {
    .name = "annotate",
    .synopsis = "FILE FUNCTION [options]",
    .summary = "Show a function's source with the share of each line",
    .options = options,
    .defaults =
        &(const struct annotate_settings){.output = "-", .reading = QUERY_DEFAULTS, .context = 3},
    .settings_size = sizeof(struct annotate_settings),
    .run = run_annotate,
};
