/* A difference for people: the changes that are beyond noise first, then the largest others. */
#include "base/file.h"
#include "format/diff.h"
#include "format/page.h"

static void add_change(struct table *table, struct share_change share)
{
    bool is_real = is_beyond_noise(share);
    SCOPED_FREE char *text =
        xasprintf("%s %c", figure_points(change_of(share)).text, is_real ? ' ' : '~');

    table_add(table, !is_real ? INK_FAINT : change_of(share) > 0 ? INK_HOT : INK_COOL, text);
}

/* A function that waits has no self time, and a wait can double while its share stays. */
static struct figure size_in(const struct tally *tally, double self, double total)
{
    return tally_times_waits(tally) ? figure_time((uint64_t)(total * (double)tally->period + 0.5))
                                    : figure_percent(self);
}

static void print_functions(const struct page *page, const struct diff_report *report)
{
    const struct difference *difference = &report->difference;
    SCOPED_TABLE(table, {"Before", .is_figure = true}, {"After", .is_figure = true},
                 {"Self  ", .is_figure = true}, {"Total  ", .is_figure = true},
                 {"Function", .share = 7}, {"Object", .share = 3});
    const struct profile *profile = difference->profile;
    size_t count = difference->functions.count;
    size_t shown = count < page->presentation.top ? count : page->presentation.top;

    for (size_t i = 0; i < shown; i++) {
        const struct function_change *row = &difference->functions.items[i];
        uint32_t object = profile->functions.items[row->function].object;

        table_add(&table, INK_PLAIN,
                  size_in(report->before.report.tally, row->self.before, row->total.before).text);
        table_add(&table, INK_PLAIN,
                  size_in(report->after.report.tally, row->self.after, row->total.after).text);
        add_change(&table, row->self);
        add_change(&table, row->total);
        table_add(&table, row->is_kernel ? INK_KERNEL : INK_PLAIN,
                  function_name(profile, row->function));
        table_add(&table, INK_FAINT, object ? path_basename(object_path(profile, object)) : "");
    }
    page_table(page, &table);
    if (count > shown)
        page_paragraph(page, INK_FAINT, "  ", "and %s more function%s (--top N shows more)",
                       figure_count(count - shown).text, plural(count - shown));
}

static void print_verdict(const struct page *page, const struct difference *difference)
{
    size_t count = 0;

    VECTOR_EACH (row, &difference->functions)
        count += is_beyond_noise(row->self) || is_beyond_noise(row->total);
    if (count)
        page_paragraph(page, INK_STRONG, "", "%s of %s functions changed beyond noise.",
                       figure_count(count).text, figure_count(difference->functions.count).text);
    else
        page_paragraph(page, INK_STRONG, "", "No function changed beyond noise.");
}

static void write_text(const struct diff_report *report, FILE *out)
{
    CLEANUP(heading_deinit) struct heading heading = heading_of_diff(report);
    struct page page = {out, report->presentation};

    page_line(&page, INK_STRONG, heading.title);
    VECTOR_EACH (line, &heading.lines)
        page_paragraph(&page, INK_PLAIN, "", "%s", *line);
    page_blank_line(&page);
    print_verdict(&page, &report->difference);
    page_blank_line(&page);
    print_functions(&page, report);
    page_blank_line(&page);
    page_paragraph(&page, INK_FAINT, "",
                   "Before and After are %s. Self and Total are changes in percentage "
                   "points; ~ marks those within the noise of sampling and of runs that vary by "
                   "%.0f%%.",
                   tally_times_waits(report->after.report.tally) ? "total times" : "self shares",
                   100 * spread_size(report->difference.spread));
    VECTOR_EACH (note, &heading.notes)
        page_note(&page, *note);
}

const struct diff_format diff_format_text = {.holds_caveats = true, .write = write_text};
