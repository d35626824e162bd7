#include "format/diff.h"

#include "format/naming_gaps.h"

#define NAME_OF(name) #name,
#define ADDRESS_OF(name) &diff_format_##name,

const char *const diff_format_names[] = {DIFF_FORMATS(NAME_OF) NULL};
const struct diff_format *const diff_formats[] = {DIFF_FORMATS(ADDRESS_OF)};

struct named_sink {
    const char *name;
    caveat_sink *sink;
    void *context;
};

static void pass_on_with_name(void *context, const char *sentence)
{
    const struct named_sink *named = context;
    SCOPED_FREE char *whole = xasprintf("%s: %s", named->name, sentence);

    named->sink(named->context, whole);
}

static void describe_side(const struct diff_side *side, caveat_sink *sink, void *context)
{
    const struct tally *tally = side->report.tally;
    struct named_sink named = {side->name, sink, context};
    SCOPED_NAMING_GAPS(gaps, tally);
    SCOPED_FREE char *unnamed = xasprintf("%s has no name; the text report says why",
                                          figure_share(gaps.weight, tally_weight(tally)).text);

    describe_other_events(&side->report, pass_on_with_name, &named);
    describe_caveats(&side->report, pass_on_with_name, &named);
    describe_truncation(&side->report, pass_on_with_name, &named);
    if (gaps.count)
        pass_on_with_name(&named, unnamed);
}

void describe_diff_caveats(const struct diff_report *report, caveat_sink *sink, void *context)
{
    const struct profile *shared = report->difference.profile;

    VECTOR_EACH (notice, &shared->notices)
        sink(context, profile_text(shared, *notice));
    describe_side(&report->before, sink, context);
    describe_side(&report->after, sink, context);
}

static void add_side(struct heading *heading, const char *lead, const struct diff_side *side)
{
    SCOPED_BUFFER(summary);

    describe_summary(&side->report, &summary);
    VECTOR_PUSH(&heading->lines,
                arena_printf(&heading->texts, "%s: %s", lead, buffer_string(&summary)));
}

struct heading heading_of_diff(const struct diff_report *report)
{
    struct heading heading = {0};

    heading.title = arena_printf(&heading.texts, "Changes from %s to %s", report->before.name,
                                 report->after.name);
    add_side(&heading, "Before", &report->before);
    add_side(&heading, "After", &report->after);
    describe_diff_caveats(report, heading_add_note, &heading);
    return heading;
}
