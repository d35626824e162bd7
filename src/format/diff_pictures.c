/* A difference as a red and blue flame graph: alone in SVG, or in a page above the table. */
#include "format/diff.h"
#include "format/flame.h"
#include "format/html_page.h"

static const struct html_column columns[] = {
    {"Self before", true, "The share of the function's own code"},
    {"after", .is_figure = true},
    {"change", true, "In percentage points. ~ marks what is within noise."},
    {"Total before", true, "With all that it called"},
    {"after", .is_figure = true},
    {"change", true, "In percentage points. ~ marks what is within noise."},
    {.title = "Function"},
    {.title = "Object"},
    {0},
};

static void append_cells(struct buffer *out, struct share_change share)
{
    bool is_real = is_beyond_noise(share);
    SCOPED_FREE char *change =
        xasprintf("%s%s", is_real ? "" : "~ ", figure_points(change_of(share)).text);

    html_figure_cell(out, "share", share.before, figure_percent(share.before).text);
    html_figure_cell(out, "share", share.after, figure_percent(share.after).text);
    html_figure_cell(out,
                     !is_real               ? "faint"
                     : change_of(share) > 0 ? "more"
                                            : "less",
                     change_of(share), change);
}

static void write_html(const struct diff_report *report, FILE *out)
{
    CLEANUP(heading_deinit) struct heading heading = heading_of_diff(report);
    SCOPED_BUFFER(page);

    html_begin(&page, &heading);
    flame_append_difference(&page, &report->difference, NULL);
    html_begin_table(&page, columns);
    VECTOR_EACH (row, &report->difference.functions) {
        html_begin_row(&page);
        append_cells(&page, row->self);
        append_cells(&page, row->total);
        html_function_cells(&page, report->difference.profile, row->function, row->is_kernel);
    }
    html_end(&page);
    fwrite(page.data, 1, page.size, out);
}

static void write_svg(const struct diff_report *report, FILE *out)
{
    CLEANUP(heading_deinit) struct heading heading = heading_of_diff(report);
    SCOPED_BUFFER(picture);

    flame_append_difference(&picture, &report->difference, &heading);
    fwrite(picture.data, 1, picture.size, out);
}

const struct diff_format diff_format_html = {.write = write_html};
const struct diff_format diff_format_svg = {.write = write_svg};
