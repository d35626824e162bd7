#include "mcp/jobs.h"

#include "base/clock.h"
#include "base/file.h"
#include "mcp/catalogue.h"

#include <sys/eventfd.h>

enum {
    JOB_LIMIT = 64
};

#define PROGRESS_INTERVAL_NS (500 * NS_PER_MS)

struct job {
    struct jobs *jobs;
    const struct tool *tool;
    struct rpc_request request;
    struct call call;
    pthread_t thread;
    uint64_t started_ns;
    uint64_t reported_ns;
    bool is_cancelled;
    bool is_done;
};

json_t *mcp_server_info(void)
{
    return json_pack("{ss ss}", "name", "hotline", "version", HOTLINE_VERSION);
}

/* The lock is held in these three, and they take `message`. */

static void write_message(struct jobs *jobs, json_t *message)
{
    SCOPED_BUFFER(line);

    append_compact_json(&line, message);
    buffer_append_byte(&line, '\n');
    jobs->sink(jobs->sink_context, (const char *)line.data, line.size);
    json_decref(message);
}

static void deliver(struct jobs *jobs, const struct rpc_request *request, json_t *message)
{
    if (request->batch)
        json_array_append_new(request->batch->replies, message);
    else
        write_message(jobs, message);
}

static void deliver_result(struct jobs *jobs, const struct rpc_request *request, json_t *result)
{
    if (request->revision && request->revision->is_stateless)
        json_object_update_new(result,
                               json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                         "io.modelcontextprotocol/serverInfo", mcp_server_info()));
    deliver(jobs, request,
            json_pack("{ss sO so}", "jsonrpc", "2.0", "id", request->id, "result", result));
}

void jobs_reply(struct jobs *jobs, const struct rpc_request *request, json_t *result)
{
    pthread_mutex_lock(&jobs->lock);
    deliver_result(jobs, request, result);
    pthread_mutex_unlock(&jobs->lock);
}

void jobs_refuse(struct jobs *jobs, const struct rpc_request *request, enum rpc_code code,
                 const char *message, json_t *data)
{
    json_t *unknown = request->revision && request->revision->omits_unknown_id ? NULL : json_null();

    pthread_mutex_lock(&jobs->lock);
    deliver(jobs, request,
            json_pack("{ss sO* s{si so so*}}", "jsonrpc", "2.0", "id",
                      request->id ? request->id : unknown, "error", "code", code, "message",
                      text_value(message), "data", data));
    pthread_mutex_unlock(&jobs->lock);
}

struct reply_batch *jobs_open_batch(void)
{
    struct reply_batch *batch = xmalloc(sizeof(*batch));

    *batch = (struct reply_batch){json_array(), 1};
    return batch;
}

void jobs_release_batch(struct jobs *jobs, struct reply_batch *batch)
{
    pthread_mutex_lock(&jobs->lock);
    if (batch && --batch->holders == 0) {
        if (json_array_size(batch->replies))
            write_message(jobs, json_incref(batch->replies));
        json_decref(batch->replies);
        free(batch);
    }
    pthread_mutex_unlock(&jobs->lock);
}

static void *run_job(void *context)
{
    struct job *job = context;
    const struct rpc_request *request = &job->request;
    json_auto_t *result = catalogue_run(
        job->tool, &job->call, json_object_get(request->params, "arguments"), request->revision);

    pthread_mutex_lock(&job->jobs->lock);
    if (!job->is_cancelled)
        deliver_result(job->jobs, request, json_incref(result));
    job->is_done = true;
    pthread_mutex_unlock(&job->jobs->lock);
    jobs_release_batch(job->jobs, request->batch);
    return NULL;
}

static void job_free(struct job *job)
{
    fd_close(&job->call.cancel_fd);
    json_decref(job->request.id);
    json_decref(job->request.params);
    free(job);
}

void jobs_start(struct jobs *jobs, const struct rpc_request *request, const struct tool *tool)
{
    if (jobs_tick(jobs) >= JOB_LIMIT) {
        jobs_refuse(jobs, request, RPC_INTERNAL_ERROR, "64 calls are running: wait for one", NULL);
        return;
    }

    struct job *job = xmalloc(sizeof(*job));
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    *job = (struct job){
        jobs,
        tool,
        {json_deep_copy(request->id), json_deep_copy(request->params), request->revision,
         request->batch},
        {jobs->toolbox, .cancel_fd = eventfd(0, EFD_CLOEXEC), .hurry_fd = jobs->hurry_fd},
        .started_ns = now,
        .reported_ns = now,
    };
    pthread_mutex_lock(&jobs->lock);

    bool has_started =
        job->call.cancel_fd >= 0 && pthread_create(&job->thread, NULL, run_job, job) == 0;

    if (has_started && request->batch)
        request->batch->holders++;
    pthread_mutex_unlock(&jobs->lock);
    if (has_started) {
        VECTOR_PUSH(&jobs->running, job);
        return;
    }
    job_free(job);
    jobs_refuse(jobs, request, RPC_INTERNAL_ERROR, "out of threads or descriptors", NULL);
}

void jobs_cancel(struct jobs *jobs, const json_t *id)
{
    pthread_mutex_lock(&jobs->lock);
    VECTOR_EACH (job, &jobs->running) {
        if (id && !json_equal(id, (*job)->request.id))
            continue;
        (*job)->is_cancelled = true;
        eventfd_write((*job)->call.cancel_fd, 1);
    }
    pthread_mutex_unlock(&jobs->lock);
}

/* Progress is in seconds, which any call has and which always rise. */
static void report_progress(struct job *job)
{
    json_t *token = json_object_get(json_object_get(job->request.params, "_meta"), "progressToken");
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    double seconds = (double)(now - job->started_ns) / NS_PER_SECOND;
    double expected = job->call.expected_seconds;
    json_int_t samples = job->call.samples_so_far;

    if (!(json_is_string(token) || json_is_integer(token)) || job->is_cancelled ||
        now - job->reported_ns < PROGRESS_INTERVAL_NS)
        return;

    json_t *params =
        json_pack("{sO so}", "progressToken", token, "progress", rounded_value(seconds));

    if (expected > 0)
        set_member(params, "total", rounded_value(fmax(expected, seconds)));
    if (job->request.revision->has_hints)
        set_member(params, "message",
                   samples ? json_sprintf("%lld samples", samples) : json_string(job->tool->title));
    job->reported_ns = now;
    write_message(job->jobs, json_pack("{ss ss so}", "jsonrpc", "2.0", "method",
                                       "notifications/progress", "params", params));
}

size_t jobs_tick(struct jobs *jobs)
{
    size_t kept = 0;

    VECTOR_EACH (job, &jobs->running) {
        pthread_mutex_lock(&jobs->lock);

        bool is_done = (*job)->is_done;

        if (!is_done)
            report_progress(*job);
        pthread_mutex_unlock(&jobs->lock);
        if (is_done) {
            pthread_join((*job)->thread, NULL);
            job_free(*job);
        } else {
            jobs->running.items[kept++] = *job;
        }
    }
    return jobs->running.count = kept;
}

void jobs_wait(struct jobs *jobs)
{
    VECTOR_EACH (job, &jobs->running) {
        pthread_join((*job)->thread, NULL);
        job_free(*job);
    }
    VECTOR_FREE(&jobs->running);
}
