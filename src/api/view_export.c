/* A capture as a file to download. */
#include "api/view_perflens_shapes.h"
#include "api/view_writer.h"
#include "format/counters.h"
#include "format/json_values.h"
#include "service/view_files.h"

#include <errno.h>

struct export
{
    const struct request *request;
    struct reply *reply;
    struct viewing *viewing;
    const char *recording; /* NULL for a device's capture */
    const struct format *report_format;
};

struct export_format {
    const char *name;
    const char *extension;
    const char *content_type;
    struct error *(*write)(const struct export *export);
    const struct format *report_format;
};

/* PerfLens puts all events together. */
static struct error *write_collapsed(const struct export *export)
{
    struct viewing *viewing = export->viewing;

    viewing->filter.weighting = WEIGHT_SAMPLES;
    viewing->filter.event_rule = viewing->filter.event ? MATCHING_EVENTS : EVERY_EVENT;
    TRY(viewing_open(viewing, export->reply));
    /* PerfLens has no waits, whose samples stand for anything from a microsecond to a second. */
    if (event_has_waits(viewing->profile, tally_event(viewing->tally))) {
        viewing->filter.weighting = WEIGHT_PERIOD;
        TRY(viewing_open(viewing, export->reply));
    }
    view_write_collapsed(&viewing->view, &export->reply->body);
    return NULL;
}

static json_t *live_metadata(const struct viewing *viewing)
{
    const struct profile *profile = viewing->profile;
    json_t *events = json_array();

    for (size_t event = 0; event < profile->events.count; event++)
        if (tally_samples_of_event(viewing->tally, event))
            json_array_append_new(events, string_value(profile, profile->events.items[event].name));
    return json_pack("{ss so so so}", "session_id", "live", "total_samples",
                     count_value(viewing->view.captured_samples), "event_types", events,
                     "perf_stat", perf_stat_value(profile));
}

static struct error *write_perflens_json(const struct export *export)
{
    struct hub *hub = export->request->api->hub;
    struct buffer *out = &export->reply->body;
    json_auto_t *metadata = NULL;

    export->viewing->filter.weighting = WEIGHT_SAMPLES;
    put_open(out, NULL, '{');
    TRY(put_perflens_events(export->reply, export->viewing, hub, false));
    if (export->recording)
        TRY(hub_get_metadata(hub, export->recording, &metadata));
    else
        metadata = live_metadata(export->viewing);
    put_value(out, "metadata", metadata);
    put_close(out, '}');
    return NULL;
}

static struct error *write_report(const struct export *export)
{
    export->viewing->filter.merges_threads = false;
    TRY(viewing_open(export->viewing, export->reply));
    return view_write_report(&export->viewing->view, export->report_format, &export->reply->body);
}

static struct error *write_svg(const struct export *export)
{
    struct viewing *viewing = export->viewing;

    viewing->filter.prefers_cycles = true;
    viewing->filter.event_rule = MATCHING_EVENTS;
    TRY(write_report(export));
    if (viewing->tally->samples)
        return NULL;
    return error_numbered(ENOENT,
                          error_new("there are no samples of that event and filter to draw"));
}

static struct error *write_recording(const struct export *export)
{
    export->viewing->filter.event_rule = EVERY_EVENT;
    TRY(viewing_open(export->viewing, export->reply));
    return view_write_recording(&export->viewing->view, &export->reply->body);
}

#define PLAIN_TEXT "text/plain; charset=utf-8"

static const struct export_format export_formats[] = {
    {"collapsed", "collapsed", PLAIN_TEXT, write_collapsed, NULL},
    {"json", "json", "application/json", write_perflens_json, NULL},
    {"svg", "svg", "image/svg+xml", write_svg, &format_svg},
    {"text", "txt", PLAIN_TEXT, write_report, &format_text},
    {"report-json", "report.json", "application/json", write_report, &format_json},
    {"folded", "folded", PLAIN_TEXT, write_report, &format_folded},
    {"html", "html", "text/html; charset=utf-8", write_report, &format_html},
    {"pprof", "pb.gz", "application/octet-stream", write_report, &format_pprof},
    {"speedscope", "speedscope.json", "application/json", write_report, &format_speedscope},
    {"firefox", "firefox.json", "application/json", write_report, &format_firefox},
    {"recording", "rec", "application/octet-stream", write_recording, NULL},
};

static struct error *find_format(const char *name, struct reply *reply,
                                 const struct export_format **format)
{
    SCOPED_BUFFER(known);

    for (*format = export_formats; *format < export_formats + COUNT_OF(export_formats); ++*format) {
        if (strcmp((*format)->name, name) == 0)
            return NULL;
        buffer_printf(&known, "%s%s", known.size ? ", " : "", (*format)->name);
    }
    reply->error_code = "bad_format";
    return error_hint(error_usage("unknown format: %s", name), "one of: %s", buffer_string(&known));
}

static struct error *check_has_samples(struct dataset *dataset, bool is_selection,
                                       struct reply *reply)
{
    dataset_lock(dataset);

    uint64_t samples = dataset_sample_count(dataset);

    dataset_unlock(dataset);
    if (samples)
        return NULL;
    reply->error_code = "no_data";
    return error_numbered(ENOENT, error_new("%s", is_selection ? "the selection has no samples"
                                                               : "nothing has been captured yet"));
}

/* `recording` is NULL for the request's subject. */
static struct error *export_capture(const struct request *request, struct reply *reply,
                                    const char *recording)
{
    bool is_selection = request_has_selection(request);
    const struct export_format *format;
    SCOPED_VIEWING(viewing);

    TRY(viewing_prepare(&viewing, request,
                        recording ? (struct subject){.recording = recording}
                                  : request_subject(request)));
    viewing_end_turn(&viewing);
    if (!recording)
        TRY(check_has_samples(viewing.dataset, is_selection, reply));
    TRY(find_format(request_string(request, "format"), reply, &format));
    TRY(format->write(
        &(struct export){request, reply, &viewing, recording, format->report_format}));
    reply->content_type = format->content_type;
    reply->file_name = xasprintf("hotline-%s.%s",
                                 recording      ? recording
                                 : is_selection ? "fleet"
                                                : "live",
                                 format->extension);
    return NULL;
}

static struct error *run_session_export(const struct request *request, struct reply *reply)
{
    return export_capture(request, reply, request_string(request, "session_id"));
}

static struct error *run_live_export(const struct request *request, struct reply *reply)
{
    return export_capture(request, reply, NULL);
}

const struct parameter export_parameters[] = {
    {"format", PARAMETER_STRING,
     "PerfLens's collapsed or json; svg, text, report-json, folded, html, pprof, speedscope or "
     "firefox, as `hotline report` writes them; or recording",
     .fallback = "collapsed"},
    {0},
};

const struct operation session_export_operation = {
    .name = "export_session",
    .method = "GET",
    .path = "/api/sessions/{session_id}/export",
    .summary = "Download a recording",
    .parameters = {recording_path_parameters, export_parameters, filter_parameters, tid_parameters},
    .run = run_session_export,
};

const struct operation live_export_operation = {
    .name = "export_live",
    .method = "GET",
    .path = "/api/live/export",
    .summary = "Download a device's current or latest capture, or a selection from the store",
    .parameters = {export_parameters, VIEW_PARAMETERS},
    .run = run_live_export,
};
