/* The report as a page: the flame graph above the table of functions. */
#include "format/flame.h"
#include "format/html_page.h"
#include "format/wording.h"
#include "profile/breakdown.h"

static const struct html_column columns[] = {
    {"Self", true, "Samples in the function's own code"},
    {"Total", true, "With all that it called"},
    {.title = "Function"},
    {.title = "Object"},
    {.title = "Hottest line"},
    {0},
};

static void append_share(struct buffer *out, const struct tally *tally, uint64_t weight)
{
    html_figure_cell(out, "share", (double)weight / (double)tally_weight(tally),
                     figure_share(weight, tally_weight(tally)).text);
}

static void append_row(struct buffer *out, const struct report *report,
                       const struct function_row *row)
{
    SCOPED_BUFFER(line);

    describe_line(report->profile, row->file, row->line, &line);
    html_begin_row(out);
    append_share(out, report->tally, row->self);
    append_share(out, report->tally, row->total);
    html_function_cells(out, report->profile, row->function, row->is_kernel);
    html_faint_cell(out, buffer_string(&line));
}

static void write_html(const struct report *report, FILE *out)
{
    CLEANUP(heading_deinit) struct heading heading = heading_of_report(report, "Profile");
    CLEANUP(breakdown_deinit) struct breakdown breakdown;
    SCOPED_BUFFER(page);

    breakdown_init(&breakdown, report->profile, report->tally);
    describe_all_caveats(report, heading_add_note, &heading);
    html_begin(&page, &heading);
    flame_append(&page, report, NULL);
    html_begin_table(&page, columns);
    VECTOR_EACH (row, &breakdown.functions)
        append_row(&page, report, row);
    html_end(&page);
    fwrite(page.data, 1, page.size, out);
}

const struct format format_html = {.write = write_html};
