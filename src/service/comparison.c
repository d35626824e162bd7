#include "service/comparison.h"

#include "format/wording.h"

static const char *event_name(const struct analysis *analysis)
{
    return profile_text(&analysis->profile, tally_event(&analysis->tally).name);
}

static const char *event_unit(const struct analysis *analysis)
{
    return profile_text(&analysis->profile, tally_event(&analysis->tally).unit);
}

static bool has_waits(const struct analysis *analysis)
{
    return event_has_waits(&analysis->profile, tally_event(&analysis->tally));
}

/* As in folded stacks, which do not say what they count. */
static bool is_anonymous(const struct analysis *analysis)
{
    return strcmp(event_name(analysis), "samples") == 0;
}

/* Without perf's modifiers: "cycles" of "cycles:uP", but all of "sched:sched_switch". */
static size_t event_stem_length(const char *name)
{
    const char *colon = strrchr(name, ':');

    return colon && colon[1 + strspn(colon + 1, "ukhpGHIPSDWeb")] == '\0' ? (size_t)(colon - name)
                                                                          : strlen(name);
}

static bool events_match(const char *a, const char *b)
{
    return event_stem_length(a) == event_stem_length(b) && strncmp(a, b, event_stem_length(a)) == 0;
}

static const char *common_event(const struct profile *a, const struct profile *b)
{
    VECTOR_EACH (first, &a->events)
        VECTOR_EACH (second, &b->events)
            if (events_match(profile_text(a, first->name), profile_text(b, second->name)))
                return profile_text(a, first->name);
    return NULL;
}

static struct error *refuse_events(struct compared_profile before, struct compared_profile after)
{
    const char *common = common_event(&before.analysis->profile, &after.analysis->profile);
    struct error *error =
        error_new("%s measures %s and %s measures %s", before.name, event_name(before.analysis),
                  after.name, event_name(after.analysis));

    if (has_waits(before.analysis) || has_waits(after.analysis))
        return error_hint(error, "record both with the same --mode");
    if (common)
        return error_hint(error, "--event %.*s, which both have", (int)event_stem_length(common),
                          common);
    return error_hint(error, "record both with the same -e; or, to compare them all the same, "
                             "turn one into folded stacks with 'hotline report --format folded'");
}

static struct error *check_events(struct compared_profile before, struct compared_profile after)
{
    if (is_anonymous(before.analysis) || is_anonymous(after.analysis))
        return NULL;
    if (!events_match(event_name(before.analysis), event_name(after.analysis)))
        return refuse_events(before, after);
    if (strcmp(event_unit(before.analysis), event_unit(after.analysis)) != 0 &&
        before.analysis->tally.selection.weighting != WEIGHT_SAMPLES)
        return error_hint(error_new("%s measures %s in %s, and %s in %s", before.name,
                                    event_name(before.analysis), event_unit(before.analysis),
                                    after.name, event_unit(after.analysis)),
                          "--weight samples, to count samples in both");
    return NULL;
}

static struct error *check_not_empty(struct compared_profile side)
{
    SCOPED_BUFFER(selection);

    if (tally_weight(&side.analysis->tally) > 0)
        return NULL;
    describe_selection(&side.analysis->tally, &selection);
    return error_hint(
        error_new("%s has nothing to compare: %s", side.name, buffer_string(&selection)),
        "record for longer, or widen the filters");
}

static void note_event_names(struct profile *shared, const char *before, const char *after)
{
    SCOPED_FREE char *notice =
        xasprintf("events '%s' and '%s' are taken to be the same", before, after);

    if (strcmp(before, after) != 0)
        profile_add_notice(shared, notice);
}

struct error *comparison_init(struct comparison *comparison, struct compared_profile before,
                              struct compared_profile after, double least_spread)
{
    struct matching *matching = &comparison->matching;

    *comparison = (struct comparison){
        .report.before = {before.name, analysis_report(before.analysis)},
        .report.after = {after.name, analysis_report(after.analysis)},
    };
    TRY(check_not_empty(before));
    TRY(check_not_empty(after));
    TRY(check_events(before, after));
    if (before.has_same_ids)
        matching_init_alike(matching, before.analysis, after.analysis);
    else
        matching_init(matching, before.analysis, after.analysis);
    note_event_names(&matching->profile, event_name(before.analysis), event_name(after.analysis));
    difference_init(&comparison->report.difference, &matching->profile, &matching->before,
                    &matching->after, least_spread);
    return NULL;
}

void comparison_deinit(struct comparison *comparison)
{
    difference_deinit(&comparison->report.difference);
    matching_deinit(&comparison->matching);
}
