#include "api/view_request.h"

#include <errno.h>
#include <math.h>

const struct parameter filter_parameters[] = {
    {"event", PARAMETER_STRING, .help = "The sampled event; by default, the capture's first"},
    {"thread", PARAMETER_STRING, .help = "Only the threads with this name"},
    {"from", PARAMETER_NUMBER, .help = "Only samples from this many seconds into the capture"},
    {"to", PARAMETER_NUMBER, .help = "Only samples before this many seconds into the capture"},
    {0},
};

const struct parameter tid_parameters[] = {
    {"tid", PARAMETER_INTEGER, "Only the thread with this id", .minimum = INT32_MIN,
     .maximum = UINT32_MAX},
    {0},
};

const struct parameter baseline_parameters[] = {
    {"baseline", PARAMETER_STRING,
     .help = "The recording to compare with, which may be the same one"},
    {"baseline_selector", PARAMETER_STRING,
     .help = "Or the samples of the fleet's store to compare with; by default as `selector`"},
    {"baseline_since", PARAMETER_STRING, .help = "As `since`, for the baseline"},
    {"baseline_until", PARAMETER_STRING, .help = "As `until`, for the baseline"},
    {"baseline_from", PARAMETER_NUMBER, .help = "As `from`, for the baseline"},
    {"baseline_to", PARAMETER_NUMBER, .help = "As `to`, for the baseline"},
    {0},
};

const struct parameter recording_path_parameters[] = {
    {"session_id", PARAMETER_STRING, "The recording", .is_required = true},
    {0},
};

uint64_t seconds_to_ns(double seconds)
{
    double ns = round(seconds * NS_PER_SECOND);

    return ns >= (double)UINT64_MAX ? UINT64_MAX : ns > 0 ? (uint64_t)ns : 0;
}

static struct error *read_time(const struct request *request, const char *from, const char *to,
                               struct time_range *time)
{
    *time = ALL_TIME;
    time->from_ns = seconds_to_ns(request_number(request, from));
    if (request_has(request, to))
        time->to_ns = seconds_to_ns(request_number(request, to));
    return time->from_ns > time->to_ns ? error_usage("'%s' is after '%s'", from, to) : NULL;
}

static struct error *check_times(const struct view *view)
{
    struct time_range time = view->analysis.tally.selection.time;

    if (view->analysis.has_times || (time.from_ns == 0 && time.to_ns == UINT64_MAX))
        return NULL;
    return error_hint(error_usage("the samples of this recording have no times"),
                      "leave out the range of time");
}

static struct error *check_selection_filter(const struct view_filter *filter)
{
    if (filter->time.from_ns != 0 || filter->time.to_ns != UINT64_MAX)
        return error_hint(error_usage("'from' and 'to' are seconds into a capture"),
                          "choose the time of a selection with 'since' and 'until'");
    if (filter->tid)
        return error_hint(error_usage("the store keeps the names of threads, and not their ids"),
                          "give the name as 'thread'");
    return NULL;
}

static struct error *find_subject(struct viewing *viewing, const struct request *request,
                                  struct subject subject)
{
    SCOPED_FLEET_QUERY(query);

    if (!request_has_selection(request))
        return hub_get_dataset(request->api->hub, subject, &viewing->dataset, &viewing->facts);
    if (subject.device || subject.recording)
        return error_hint(error_usage("'selector', 'since' and 'until' are for the fleet's store"),
                          "leave them out, or else '%s'", subject.device ? "device" : "recording");
    TRY(check_selection_filter(&viewing->filter));
    TRY(request_selection(request, &query));
    return hub_get_selection(request->api->hub, &query, &viewing->dataset, &viewing->facts);
}

struct error *refuse_selection(const struct request *request, struct reply *reply)
{
    if (!request_has_selection(request))
        return NULL;
    reply->error_code = "no_times";
    return error_hint(error_usage("the store holds sums, so its samples have no order in time"),
                      "/api/store/timeline has CPU time by step, and 'since' and 'until' narrow "
                      "any other view");
}

static void take_turn(struct viewing *viewing)
{
    dataset_await_turn(viewing->dataset);
    viewing->has_turn = true;
}

struct error *viewing_prepare(struct viewing *viewing, const struct request *request,
                              struct subject subject)
{
    viewing->filter = (struct view_filter){
        .event = request_word(request, "event"),
        .thread = request_word(request, "thread"),
        .has_tid = request_has(request, "tid"),
        .tid = (uint32_t)request_integer(request, "tid"),
        .merges_threads = true,
    };
    TRY(read_time(request, "from", "to", &viewing->filter.time));
    TRY(find_subject(viewing, request, subject));

    SCOPED_FREE char *download = debuginfod_status(hub_debuginfod(request->api->hub));

    viewing->awaits_downloads = download != NULL;
    take_turn(viewing);
    return NULL;
}

struct error *viewing_open(struct viewing *viewing, struct reply *reply)
{
    struct analysis *analysis = &viewing->view.analysis;

    view_close(&viewing->view);

    struct error *error = view_open(&viewing->view, viewing->dataset, &viewing->filter);

    if (error && error->number == ENOTUNIQ) {
        reply->error_code = "ambiguous_event";
        error->number = EINVAL;
    }
    if (!error && viewing->awaits_downloads)
        profile_add_notice(&analysis->profile, "files are on their way from debuginfod, so names "
                                               "may improve: load this again in a moment");
    viewing->profile = &analysis->profile;
    viewing->tally = &analysis->tally;
    analysis->is_complete = !json_is_false(json_object_get(viewing->facts, "complete")) ||
                            json_is_true(json_object_get(viewing->facts, "live"));
    return error ? error : check_times(&viewing->view);
}

struct error *viewing_begin(struct viewing *viewing, const struct request *request,
                            struct reply *reply)
{
    TRY(viewing_prepare(viewing, request, request_subject(request)));
    return viewing_open(viewing, reply);
}

void viewing_end_turn(struct viewing *viewing)
{
    if (viewing->has_turn)
        dataset_end_turn(viewing->dataset);
    viewing->has_turn = false;
}

void viewing_deinit(struct viewing *viewing)
{
    comparison_deinit(&viewing->comparison);
    view_close(&viewing->baseline);
    view_close(&viewing->view);
    viewing_end_turn(viewing);
    dataset_release(viewing->dataset);
    json_decref(viewing->facts);
    json_decref(viewing->baseline_facts);
}

/* Another run has other thread ids, and may call its event something else. */
static struct error *open_baseline(struct viewing *viewing, struct dataset *dataset,
                                   struct view_filter filter)
{
    const struct profile *profile = viewing->profile;

    if (filter.has_tid && dataset != viewing->dataset) {
        VECTOR_EACH (thread, &profile->threads) {
            if (thread->tid != viewing->filter.tid)
                continue;
            filter.thread = profile_text(profile, thread->name);
            filter.has_tid = false;
        }
    }
    filter.event = profile_text(profile, tally_event(viewing->tally).name);
    if (failed(view_open(&viewing->baseline, dataset, &filter))) {
        view_close(&viewing->baseline);
        filter.event = NULL;
        TRY(view_open(&viewing->baseline, dataset, &filter));
    }
    return check_times(&viewing->baseline);
}

bool request_has_baseline(const struct request *request)
{
    return request_word(request, "baseline") || request_has_baseline_selection(request);
}

/* Gives up the turn meanwhile, so that a slow store holds up no other view of the subject. */
static struct error *select_baseline(struct viewing *viewing, const struct request *request,
                                     struct dataset **dataset, json_t **facts)
{
    SCOPED_FLEET_QUERY(query);

    if (request_word(request, "baseline"))
        return error_hint(error_usage("the baseline is both a recording and a selection"),
                          "leave out 'baseline'");
    TRY(request_baseline_selection(request, &query));
    viewing_end_turn(viewing);
    TRY(hub_get_selection(request->api->hub, &query, dataset, facts));
    take_turn(viewing);
    return NULL;
}

static struct error *find_baseline(struct viewing *viewing, const struct request *request)
{
    struct subject subject = {.recording = request_word(request, "baseline")};
    struct view_filter filter = viewing->filter;
    struct dataset *dataset = NULL;

    if (!request_has_baseline(request))
        return error_hint(error_usage("'baseline' is required"),
                          "give the id of a recording that /api/sessions lists, or for the fleet's "
                          "store 'baseline_selector' or 'baseline_until'");
    TRY(read_time(request, "baseline_from", "baseline_to", &filter.time));
    TRY(request_has_baseline_selection(request)
            ? select_baseline(viewing, request, &dataset, &viewing->baseline_facts)
            : hub_get_dataset(request->api->hub, subject, &dataset, &viewing->baseline_facts));

    struct error *error = open_baseline(viewing, dataset, filter);

    dataset_release(dataset);
    return error;
}

static const char *name_in(const json_t *facts)
{
    const json_t *selector = json_object_get(json_object_get(facts, "selection"), "selector");
    const char *name = json_string_value(selector ? selector : json_object_get(facts, "recording"));

    return name ? name : "the device";
}

struct error *viewing_compare(struct viewing *viewing, const struct request *request,
                              bool may_be_empty)
{
    TRY(find_baseline(viewing, request));

    bool is_one_capture = viewing->baseline.dataset == viewing->dataset;
    struct compared_profile before = {name_in(viewing->baseline_facts), &viewing->baseline.analysis,
                                      is_one_capture};
    struct compared_profile after = {name_in(viewing->facts), &viewing->view.analysis,
                                     is_one_capture};

    if (may_be_empty && !(tally_weight(&before.analysis->tally) && tally_weight(viewing->tally))) {
        matching_init(&viewing->comparison.matching, before.analysis, after.analysis);
        return NULL;
    }

    struct error *error =
        comparison_init(&viewing->comparison, before, after, DEFAULT_LEAST_SPREAD);

    if (error)
        error =
            error_hint(error_numbered(EINVAL, error),
                       "choose a baseline with samples of the same event, or widen the filters");
    return error;
}
