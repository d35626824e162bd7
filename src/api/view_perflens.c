/* PerfLens's routes for looking at a profile, with its defaults and its errors. */
#include "api/view_perflens_shapes.h"
#include "api/view_writer.h"

#include <errno.h>

static struct error *prepare(struct viewing *viewing, const struct request *request,
                             enum event_rule event_rule)
{
    TRY(viewing_prepare(viewing, request, request_subject(request)));
    viewing->filter.event_rule = event_rule;
    viewing->filter.prefers_cycles = true;
    viewing->filter.weighting = WEIGHT_SAMPLES;
    return NULL;
}

static struct error *put_one_event(struct reply *reply, struct viewing *viewing, struct hub *hub)
{
    TRY(viewing_open(viewing, reply));
    if (viewing->view.key_count == 0)
        return error_numbered(ENOENT,
                              error_new("nothing has been captured yet, of event '%s' or any other",
                                        viewing->filter.event));
    put_text(&reply->body, "event",
             profile_text(viewing->profile, tally_event(viewing->tally).name));
    put_perflens_entry(&reply->body, "data", viewing, hub, false);
    return NULL;
}

static struct error *run_snapshot(const struct request *request, struct reply *reply)
{
    struct buffer *out = &reply->body;
    struct hub *hub = request->api->hub;
    SCOPED_VIEWING(viewing);

    TRY(prepare(&viewing, request, ONE_EVENT));
    viewing.filter.prefers_cycles = false;
    put_open(out, NULL, '{');
    TRY(viewing.filter.event ? put_one_event(reply, &viewing, hub)
                             : put_perflens_events(reply, &viewing, hub, false));
    put_open(out, "version", '{');
    put_integer(out, "chunk_count",
                json_integer_value(json_object_get(viewing.facts, "chunk_count")));
    put_count(out, "total_samples", viewing.view.captured_samples);
    put_close(out, '}');
    put_close(out, '}');
    return NULL;
}

const struct operation snapshot_operation = {
    .name = "get_snapshot",
    .method = "GET",
    .path = "/api/snapshot",
    .summary =
        "The functions, flame graph, files and threads of one event, or without `event` of each",
    .parameters = {VIEW_PARAMETERS},
    .reply_schema = "Snapshot",
    .run = run_snapshot,
};

static struct error *run_threads(const struct request *request, struct reply *reply)
{
    SCOPED_VIEWING(viewing);

    TRY(prepare(&viewing, request, MATCHING_EVENTS));
    viewing.filter.merges_threads = false;
    TRY(viewing_open(&viewing, reply));
    put_open(&reply->body, NULL, '{');
    put_perflens_threads(&reply->body, &viewing);
    put_close(&reply->body, '}');
    return NULL;
}

const struct operation threads_operation = {
    .name = "list_threads",
    .method = "GET",
    .path = "/api/threads",
    .summary = "Every thread, with its share and its top functions",
    .parameters = {VIEW_PARAMETERS},
    .reply_schema = "ThreadSummaryResponse",
    .run = run_threads,
};

static struct error *run_thread(const struct request *request, struct reply *reply)
{
    SCOPED_VIEWING(viewing);

    TRY(prepare(&viewing, request, MATCHING_EVENTS));
    TRY(viewing_open(&viewing, reply));

    struct source_tree *sources = hub_get_sources(request->api->hub);

    put_open(&reply->body, NULL, '{');
    put_perflens_profile(&reply->body, &viewing);
    put_perflens_files(&reply->body, &viewing, sources, false);
    put_close(&reply->body, '}');
    source_tree_release(sources);
    return NULL;
}

static const struct parameter thread_parameters[] = {
    {"tid", PARAMETER_INTEGER, "The thread's id", .is_required = true, .minimum = INT32_MIN,
     .maximum = UINT32_MAX},
    {0},
};

const struct operation thread_operation = {
    .name = "get_thread",
    .method = "GET",
    .path = "/api/threads/{tid}",
    .summary = "The flame graph, functions and files of one thread",
    .parameters = {thread_parameters, subject_parameters, selection_parameters, filter_parameters},
    .reply_schema = "ThreadViewResponse",
    .run = run_thread,
};

/* Both ends are included. A double holds Unix time to a fraction of a microsecond, and samples have
 * whole ones. */
static void narrow_to_window(struct viewing *viewing, double start, double end)
{
    struct time_range *time = &viewing->filter.time;

    dataset_lock(viewing->dataset);

    uint64_t began_ns = dataset_profile(viewing->dataset)->started_unix_ns;

    dataset_unlock(viewing->dataset);

    double began = (double)began_ns / NS_PER_SECOND;
    uint64_t from_ns = seconds_to_ns(start - began - 0.5e-6);
    uint64_t to_ns = seconds_to_ns(end - began + 0.5e-6);

    time->from_ns = from_ns > time->from_ns ? from_ns : time->from_ns;
    time->to_ns = to_ns < time->to_ns ? to_ns : time->to_ns;
}

static struct error *run_window(const struct request *request, struct reply *reply)
{
    struct buffer *out = &reply->body;
    SCOPED_VIEWING(viewing);

    TRY(refuse_selection(request, reply));
    TRY(prepare(&viewing, request, MATCHING_EVENTS));
    narrow_to_window(&viewing, request_number(request, "start"), request_number(request, "end"));
    TRY(viewing_open(&viewing, reply));
    put_open(out, NULL, '{');
    put_perflens_profile(out, &viewing);
    put_open(out, "window", '{');
    put_real(out, "start", request_number(request, "start"));
    put_real(out, "end", request_number(request, "end"));
    put_count(out, "samples", viewing.tally->samples);
    put_close(out, '}');
    put_close(out, '}');
    return NULL;
}

static const struct parameter window_parameters[] = {
    {"start", PARAMETER_NUMBER, "In Unix seconds", .is_required = true},
    {"end", PARAMETER_NUMBER, "In Unix seconds; it is included", .is_required = true},
    {0},
};

const struct operation window_operation = {
    .name = "get_window",
    .method = "GET",
    .path = "/api/window",
    .summary = "The flame graph and functions of a stretch of time",
    .parameters = {window_parameters, VIEW_PARAMETERS},
    .reply_schema = "TimeWindowResponse",
    .run = run_window,
};

static struct error *run_source(const struct request *request, struct reply *reply)
{
    const char *path = request_string(request, "file");
    SCOPED_VIEWING(viewing);

    TRY(prepare(&viewing, request, request_word(request, "event") ? MATCHING_EVENTS : EVERY_EVENT));
    TRY(viewing_open(&viewing, reply));
    put_open(&reply->body, NULL, '{');
    put_text(&reply->body, "file", path);

    struct source_tree *sources = hub_get_sources(request->api->hub);
    bool has_samples = put_perflens_lines(&reply->body, &viewing, sources, path);

    source_tree_release(sources);
    put_close(&reply->body, '}');
    return has_samples ? NULL : error_numbered(ENOENT, error_new("no sample ran in %s", path));
}

static const struct parameter source_parameters[] = {
    {"file", PARAMETER_STRING, "A path as `source_files` gives it", .is_required = true},
    {0},
};

const struct operation source_operation = {
    .name = "get_source",
    .method = "GET",
    .path = "/api/source",
    .summary = "A source file with the samples of each line; without `event`, those of all events",
    .parameters = {source_parameters, VIEW_PARAMETERS},
    .reply_schema = "SourceResponse",
    .run = run_source,
};

static struct error *run_replay(const struct request *request, struct reply *reply)
{
    struct subject subject = {.recording = request_string(request, "session_id")};
    struct hub *hub = request->api->hub;
    json_auto_t *metadata = NULL;
    json_auto_t *metrics = NULL;
    SCOPED_VIEWING(viewing);

    TRY(hub_get_metadata(hub, subject.recording, &metadata));
    TRY(hub_get_health(hub, subject, ALL_HEALTH, &metrics));
    TRY(viewing_prepare(&viewing, request, subject));
    viewing.filter.weighting = WEIGHT_SAMPLES;
    put_open(&reply->body, NULL, '{');
    put_value(&reply->body, "metadata", metadata);
    TRY(put_perflens_events(reply, &viewing, hub, true));
    if (json_object_size(metrics))
        put_value(&reply->body, "metrics", metrics);
    put_close(&reply->body, '}');
    return NULL;
}

const struct operation replay_operation = {
    .name = "replay_session",
    .method = "GET",
    .path = "/api/sessions/{session_id}",
    .summary =
        "All of a recording: its metadata, each event's views with their source, and its health",
    .parameters = {recording_path_parameters},
    .reply_schema = "SessionReplayResponse",
    .run = run_replay,
};
