/* What a capture is, and all that would mislead a reader of its other views. */
#include "api/view_request.h"
#include "api/view_writer.h"
#include "format/counters.h"
#include "format/naming_gaps.h"
#include "profile/breakdown.h"

struct warning {
    const char *kind;
    const char *message;
    const char *fix;
    uint64_t part;
    uint64_t whole; /* 0 when it has no share */
};

static void put_warning(struct buffer *out, struct warning warning)
{
    put_open(out, NULL, '{');
    put_text(out, "kind", warning.kind);
    put_text(out, "message", warning.message);
    put_text(out, "fix", warning.fix);
    if (warning.whole)
        put_real(out, "share", (double)warning.part / (double)warning.whole);
    else
        put_text(out, "share", NULL);
    put_close(out, '}');
}

static void warn_of_losses(struct buffer *out, const struct viewing *viewing)
{
    uint64_t lost = tally_event(viewing->tally).lost;
    bool has_waits = event_has_waits(viewing->profile, tally_event(viewing->tally));
    const char *fix =
        json_object_get(viewing->facts, "selection")
            ? "the log of 'hotline push' says why: lower its frequency, or raise its --spool-limit"
        : has_waits ? "the bpf sampler, as root, keeps up best"
                    : "sample at a lower frequency";
    SCOPED_FREE char *message =
        xasprintf("%s %s%s lost, so %s", figure_count(lost).text, has_waits ? "record" : "sample",
                  lost == 1 ? " was" : "s were",
                  has_waits ? "some time or its stack is missing" : "shares may be off");

    dataset_lock(viewing->dataset);

    uint64_t kept = dataset_samples_of_event(viewing->dataset, viewing->tally->selection.event);

    dataset_unlock(viewing->dataset);
    if (lost)
        put_warning(out, (struct warning){"lost", message, fix, lost, lost + kept});
}

static void warn_of_cuts(struct buffer *out, const struct tally *tally, const uint64_t *by_reason)
{
    for (unsigned reason = 0; reason < CUT_REASON_COUNT; reason++) {
        const struct cut_description *cut = cut_reason_describe(reason);
        uint64_t count = by_reason[reason];

        if (!count)
            continue;

        SCOPED_FREE char *message = xasprintf("%s stack%s did not reach the root: %s",
                                              figure_count(count).text, plural(count), cut->cause);

        put_warning(out, (struct warning){"truncated", message, cut->fix, count, tally->samples});
    }
}

/* The server takes the same options as `hotline report`. */
static char *fix_for(const struct naming_gap *gap)
{
    const char *option = gap->command ? strstr(gap->command, "--") : NULL;

    if (!gap->fix)
        return NULL;
    return option ? xasprintf("%s, then give 'hotline serve' %s", gap->fix, option)
                  : xstrdup(gap->fix);
}

static void warn_of_gaps(struct buffer *out, const struct tally *tally)
{
    SCOPED_NAMING_GAPS(found, tally);

    for (const struct naming_gap *gap = found.gaps; gap < found.gaps + found.count; gap++) {
        SCOPED_FREE char *fix = fix_for(gap);
        SCOPED_FREE char *message = xasprintf("%s of the profile has no name because %s %s",
                                              figure_share(gap->weight, tally_weight(tally)).text,
                                              object_path(tally->profile, gap->object), gap->cause);

        put_warning(out,
                    (struct warning){"unnamed", message, fix, gap->weight, tally_weight(tally)});
    }
}

static void put_warnings(struct buffer *out, const struct viewing *viewing, const uint64_t *cuts)
{
    const struct profile *profile = viewing->profile;

    put_open(out, "warnings", '[');
    warn_of_losses(out, viewing);
    warn_of_cuts(out, viewing->tally, cuts);
    warn_of_gaps(out, viewing->tally);
    if (!viewing->view.analysis.is_complete && !property_value(profile, IMPORTED_PROPERTY))
        put_warning(out, (struct warning){"notice", .message = "the recording is incomplete: its "
                                                               "link or its recorder ended early"});
    VECTOR_EACH (notice, &profile->notices)
        put_warning(out, (struct warning){"notice", .message = profile_text(profile, *notice)});
    put_close(out, ']');
}

static void put_events(struct buffer *out, const struct tally *tally)
{
    const struct profile *profile = tally->profile;

    put_text(out, "event", profile_text(profile, tally_event(tally).name));
    put_open(out, "events", '[');
    for (size_t event = 0; event < profile->events.count; event++) {
        put_open(out, NULL, '{');
        put_text(out, "name", profile_text(profile, profile->events.items[event].name));
        put_count(out, "samples", tally_samples_of_event(tally, event));
        put_count(out, "lost", profile->events.items[event].lost);
        put_close(out, '}');
    }
    put_close(out, ']');
}

static void put_run(struct buffer *out, const struct view *view)
{
    const struct profile *profile = &view->analysis.profile;
    json_auto_t *perf_stat = perf_stat_value(profile);

    put_text(out, "target", property_value(profile, "target"));
    put_seconds(out, "started", profile->started_unix_ns);
    put_seconds(out, "duration", view->end_ns);
    put_flag(out, "has_times", view->analysis.has_times);
    put_open(out, "properties", '{');
    VECTOR_EACH (property, &profile->properties) {
        put_key(out, profile_text(profile, property->name));
        put_text(out, NULL, profile_text(profile, property->value));
    }
    put_close(out, '}');
    put_open(out, "counters", '[');
    VECTOR_EACH (counter, &profile->counters) {
        put_open(out, NULL, '{');
        put_text(out, "name", profile_text(profile, counter->name));
        put_count(out, "value", counter->value);
        put_close(out, '}');
    }
    put_close(out, ']');
    put_value(out, "perf_stat", perf_stat);
}

static struct error *run_summary(const struct request *request, struct reply *reply)
{
    struct buffer *out = &reply->body;
    uint64_t cuts[CUT_REASON_COUNT] = {0};
    SCOPED_VIEWING(viewing);

    TRY(viewing_begin(&viewing, request, reply));
    put_open(out, NULL, '{');
    put_value(out, "recording", json_object_get(viewing.facts, "recording"));
    put_value(out, "device", json_object_get(viewing.facts, "device"));
    put_flag(out, "live", json_is_true(json_object_get(viewing.facts, "live")));
    if (request_has_selection(request))
        put_value(out, "selection", json_object_get(viewing.facts, "selection"));
    put_events(out, viewing.tally);
    put_weight(out, viewing.tally);
    put_count(out, "samples", viewing.tally->samples);
    put_count(out, "lost", tally_event(viewing.tally).lost);
    put_count(out, "truncated", count_truncated(viewing.tally, cuts));
    put_run(out, &viewing.view);
    put_warnings(out, &viewing, cuts);
    put_close(out, '}');
    return NULL;
}

const struct operation summary_operation = {
    .name = "get_summary",
    .method = "GET",
    .path = "/api/summary",
    .summary = "What was captured, with its losses, cut stacks and missing names",
    .parameters = {VIEW_PARAMETERS},
    .reply_schema = "Summary",
    .run = run_summary,
};
