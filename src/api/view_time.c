/* A capture along its time. */
#include "api/view_request.h"
#include "api/view_writer.h"
#include "service/over_time.h"

enum {
    BUCKET_LIMIT = 2000,
    THREAD_LIMIT = 1000,
    COLUMN_LIMIT = 10000,
};

static void put_time(struct buffer *out, const struct view *view)
{
    put_seconds(out, "from", view_time(view).from_ns);
    put_seconds(out, "to", view_time(view).to_ns);
}

static void put_counts(struct buffer *out, const char *key, const uint64_t *counts, size_t length)
{
    put_open(out, key, '[');
    for (size_t i = 0; i < length; i++)
        put_count(out, NULL, counts[i]);
    put_close(out, ']');
}

static void put_thread(struct buffer *out, const struct profile *profile, struct rank rank,
                       const uint64_t *weights, size_t buckets)
{
    const struct thread *thread = &profile->threads.items[rank.id];

    put_open(out, NULL, '{');
    put_integer(out, "tid", (int32_t)thread->tid);
    put_integer(out, "pid", (int32_t)thread->pid);
    put_text(out, "name", thread_name(profile, thread));
    put_count(out, "weight", rank.weight);
    put_counts(out, "buckets", weights, buckets);
    put_close(out, '}');
}

static struct error *run_activity(const struct request *request, struct reply *reply)
{
    struct buffer *out = &reply->body;
    SCOPED_VIEWING(viewing);

    TRY(viewing_begin(&viewing, request, reply));

    SCOPED_THREAD_LIST(threads, &viewing.view);
    size_t all = threads.ranking.ranks.count;
    size_t limit = (size_t)request_integer(request, "limit");
    size_t shown = all < limit ? all : limit;
    size_t buckets =
        viewing.view.analysis.has_times ? (size_t)request_integer(request, "buckets") : 0;
    SCOPED_FREE uint64_t *weights = xcalloc((shown + 1) * buckets + 1, sizeof(*weights));

    if (buckets)
        TRY(measure_activity(&viewing.view, &threads, shown, buckets, weights));
    put_open(out, NULL, '{');
    put_time(out, &viewing.view);
    put_weight(out, viewing.tally);
    put_counts(out, "total", weights + shown * buckets, buckets);
    put_count(out, "thread_count", all);
    put_open(out, "threads", '[');
    for (size_t i = 0; i < shown; i++)
        put_thread(out, viewing.profile, threads.ranking.ranks.items[i], weights + i * buckets,
                   buckets);
    put_close(out, ']');
    put_close(out, '}');
    return NULL;
}

static const struct parameter activity_parameters[] = {
    {"buckets", PARAMETER_INTEGER, "Into how many equal parts to divide the time",
     .fallback = "200", .minimum = 1, .maximum = BUCKET_LIMIT},
    {"limit", PARAMETER_INTEGER, "The most threads to give", .fallback = "50",
     .maximum = THREAD_LIMIT},
    {0},
};

const struct operation activity_operation = {
    .name = "get_activity",
    .method = "GET",
    .path = "/api/activity",
    .summary = "The busiest threads, and their weight over time",
    .parameters = {VIEW_PARAMETERS, activity_parameters},
    .reply_schema = "Activity",
    .run = run_activity,
};

static void put_boxes(struct buffer *out, const struct outline *outline,
                      const struct flame_chart *chart)
{
    CLEANUP(label_table_deinit) struct label_table labels = {0};

    put_open(out, "depth", '[');
    VECTOR_EACH (box, &chart->boxes)
        put_count(out, NULL, box->depth);
    put_close(out, ']');
    put_open(out, "label", '[');
    VECTOR_EACH (box, &chart->boxes)
        put_count(out, NULL, label_table_add(&labels, outline->names.items[box->name]));
    put_close(out, ']');
    put_open(out, "start", '[');
    VECTOR_EACH (box, &chart->boxes)
        put_seconds(out, NULL, box->time.from_ns);
    put_close(out, ']');
    put_open(out, "end", '[');
    VECTOR_EACH (box, &chart->boxes)
        put_seconds(out, NULL, box->time.to_ns);
    put_close(out, ']');
    put_labels(out, outline->profile, &labels, NULL);
}

static struct error *run_timeline(const struct request *request, struct reply *reply)
{
    struct buffer *out = &reply->body;
    SCOPED_VIEWING(viewing);
    SCOPED_OUTLINE(outline);
    CLEANUP(flame_chart_deinit) struct flame_chart chart = {0};

    TRY(refuse_selection(request, reply));
    TRY(viewing_begin(&viewing, request, reply));

    SCOPED_THREAD_LIST(threads, &viewing.view);
    const struct rank *busiest = threads.ranking.ranks.count ? threads.ranking.ranks.items : NULL;

    outline_init(&outline, viewing.profile, viewing.tally, NULL);
    if (viewing.view.analysis.has_times)
        TRY(flame_chart_init(&chart, &viewing.view, &outline, &threads,
                             (size_t)request_integer(request, "columns")));
    put_open(out, NULL, '{');
    put_time(out, &viewing.view);
    if (busiest)
        put_integer(out, "tid", (int32_t)viewing.profile->threads.items[busiest->id].tid);
    else
        put_text(out, "tid", NULL);
    put_boxes(out, &outline, &chart);
    put_close(out, '}');
    return NULL;
}

static const struct parameter timeline_parameters[] = {
    {"columns", PARAMETER_INTEGER,
     "Into how many equal parts to divide the time; each shows one stack", .fallback = "1000",
     .minimum = 1, .maximum = COLUMN_LIMIT},
    {0},
};

const struct operation timeline_operation = {
    .name = "get_timeline",
    .method = "GET",
    .path = "/api/timeline",
    .summary = "One thread's stacks in order of time",
    .parameters = {VIEW_PARAMETERS, timeline_parameters},
    .reply_schema = "Timeline",
    .run = run_timeline,
};
