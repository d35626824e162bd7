#include "hub/tracing.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "format/json_values.h"
#include "hub/trace_diagnostics.h"
#include "hub/trace_runs.h"
#include "trace/order.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>

enum {
    /* A new one takes the place of the oldest that has ended. */
    RUN_LIMIT = 32,
    QUERY_SECONDS = 60,
    SETTLING_SECONDS = 10,
};

static uint64_t deadline_in(double seconds)
{
    return clock_now(CLOCK_MONOTONIC) + (uint64_t)(seconds * NS_PER_SECOND);
}

static struct error *find_tracer(struct hub *hub, const char *id, enum trace_goal goal,
                                 struct peer **peer)
{
    struct device *device;

    TRY(devices_find(hub, id, &device));

    bool is_local = !device || device == hub->devices.items[0];

    if (is_local && goal == GOAL_RUN && !hub->allows_trace)
        return error_numbered(EACCES,
                              error_hint(error_new("the server does not trace its own machine"),
                                         "start it with --allow-trace"));
    TRY(hub_find_link(hub, is_local ? LOCAL_DEVICE : device->id, peer));
    return is_local ? NULL : tracing_level_check(tracing_level_of((*peer)->device->hello), false);
}

static struct error *make_room(struct hub *hub)
{
    struct device_run *oldest = NULL;
    size_t count = 0;

    VECTOR_EACH (run, &hub->runs) {
        count += (*run)->id != NULL;
        if (!oldest && (*run)->id && !(*run)->peer && !(*run)->users)
            oldest = *run;
    }
    if (count < RUN_LIMIT)
        return NULL;
    if (!oldest)
        return error_numbered(
            EBUSY, error_hint(error_new("the server runs %d scripts already, which is its limit",
                                        RUN_LIMIT),
                              "end one of them"));
    runs_remove(hub, oldest);
    return NULL;
}

/* With the lock held. The caller is the run's first user. */
static struct error *submit(struct hub *hub, const char *device, const struct trace_order *order,
                            struct device_run **run)
{
    SCOPED_BUFFER(encoded);
    struct peer *peer = NULL;
    char *id = NULL;

    trace_order_encode(order, &encoded);
    TRY(trace_check_order_size(encoded.size));
    TRY(find_tracer(hub, device, (enum trace_goal)order->goal, &peer));
    if (order->goal == GOAL_RUN) {
        TRY(make_room(hub));
        TRY(random_token(&id));
    }
    *run = xmalloc(sizeof(**run));
    **run = (struct device_run){
        .id = id,
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an error is never NULL. */
        .device = xstrdup(peer->device->id),
        .script = xstrdup(order->source ? order->source->text : ""),
        .peer = peer,
        .number = (uint32_t)++hub->ticks,
        .users = 1,
        .order = encoded,
    };
    encoded = (struct buffer){0};
    VECTOR_PUSH(&hub->runs, *run);
    eventfd_write(peer->wake_fd, 1);
    return NULL;
}

/* What is not the script's fault: a refusal, a limit, or a lost link. */
static struct error *take_trouble(struct device_run *run)
{
    return run->error && run->error->number ? TAKE(run->error) : NULL;
}

/* With the lock held. Unless it fails, the caller removes the run, which has ended. */
static struct error *ask(struct hub *hub, const char *device, const struct trace_order *order,
                         struct device_run **run)
{
    uint64_t deadline_ns = deadline_in(QUERY_SECONDS);

    TRY(submit(hub, device, order, run));
    while ((*run)->peer && hub_wait(hub, deadline_ns))
        continue;
    if ((*run)->peer) {
        (*run)->is_unwanted = true;
        eventfd_write((*run)->peer->wake_fd, 1);
        return error_numbered(ECOMM,
                              error_new("the device has not answered in %d s", QUERY_SECONDS));
    }

    struct error *trouble = take_trouble(*run);

    if (trouble)
        runs_remove(hub, *run);
    return trouble;
}

struct error *hub_list_probes(struct hub *hub, const char *device, const char *pattern,
                              bool is_verbose, struct buffer *listing)
{
    const struct trace_order order = {
        .goal = GOAL_LIST, .search = pattern, .is_verbose = is_verbose};
    HOLD_MUTEX(&hub->lock);
    struct device_run *run;

    TRY(ask(hub, device, &order, &run));

    struct error *error = TAKE(run->error);

    buffer_append(listing, run->answer.data, run->answer.size);
    runs_remove(hub, run);
    return error ? error_numbered(EINVAL, error) : NULL;
}

static struct trace_order order_of(const struct script_request *request, enum trace_goal goal,
                                   struct arena *arena)
{
    struct trace_order order = {
        .goal = (int)goal,
        .source = source_new(arena, DIAGNOSED_SCRIPT, request->script, strlen(request->script)),
        .pid = request->pid,
        .time_limit_ms = request->time_limit_ms,
        .format = request->is_rich ? OUTPUT_RICH_JSON : OUTPUT_JSON,
    };

    for (size_t i = 0; i < json_array_size(request->parameters); i++) {
        const char *text = json_string_value(json_array_get(request->parameters, i));

        if (text_starts_with(text, "--"))
            VECTOR_PUSH(&order.named_parameters.list, text + 2);
        else
            VECTOR_PUSH(&order.parameters.list, text);
    }
    return order;
}

static json_t *diagnose(struct device_run *run)
{
    return trace_diagnose(run->script, buffer_string(&run->early_messages), run->error);
}

struct error *hub_check_script(struct hub *hub, const char *device,
                               const struct script_request *request, json_t **check)
{
    SCOPED_ARENA(arena);
    CLEANUP(trace_order_deinit) struct trace_order order = order_of(request, GOAL_COMPILE, &arena);
    HOLD_MUTEX(&hub->lock);
    struct device_run *run;

    TRY(ask(hub, device, &order, &run));
    *check = json_pack("{sb so}", "ok", !run->error, "diagnostics", diagnose(run));
    runs_remove(hub, run);
    return NULL;
}

static const char *first_error(const json_t *diagnostics)
{
    for (size_t i = 0; i < json_array_size(diagnostics); i++)
        if (member_is(json_array_get(diagnostics, i), "severity", "error"))
            return member_text(json_array_get(diagnostics, i), "message");
    return NULL;
}

/* A reader goes on until it sees the end, so that is not shown while it has more to read. */
static json_t *describe(struct device_run *run, bool has_more)
{
    bool is_over = !run->peer && !has_more;
    bool has_failed = run->error || !run->is_compiled;
    json_t *diagnostics = diagnose(run);
    const char *error = run->error ? first_error(diagnostics) : "it has no probe to attach";
    const char *state = is_over                          ? has_failed ? "failed" : "ended"
                        : run->is_attached || !run->peer ? "running"
                                                         : "starting";

    return json_pack("{ss ss ss so so ss?}", "id", run->id, "device", run->device, "state", state,
                     "exit_code",
                     is_over ? json_integer(run->status ? run->status : has_failed) : json_null(),
                     "diagnostics", diagnostics, "error", is_over && has_failed ? error : NULL);
}

struct error *hub_start_trace(struct hub *hub, const char *device,
                              const struct script_request *request, json_t **described)
{
    SCOPED_ARENA(arena);
    CLEANUP(trace_order_deinit) struct trace_order order = order_of(request, GOAL_RUN, &arena);
    uint64_t deadline_ns = deadline_in(SETTLING_SECONDS);
    HOLD_MUTEX(&hub->lock);
    struct device_run *run;

    TRY(submit(hub, device, &order, &run));
    while (run->peer && !run->is_attached && hub_wait(hub, deadline_ns))
        continue;
    run->users--;

    struct error *trouble = run->is_attached || run->users ? NULL : take_trouble(run);

    if (trouble)
        runs_remove(hub, run);
    else
        *described = describe(run, run->is_attached && run->records.count);
    return trouble;
}

static struct device_run *find_run(struct hub *hub, const char *id)
{
    VECTOR_EACH (run, &hub->runs)
        if ((*run)->id && strcmp((*run)->id, id) == 0)
            return *run;
    return NULL;
}

static struct error *no_such_run(const char *id)
{
    return error_numbered(ENOENT, error_hint(error_new("there is no run %.64s", id),
                                             "the server keeps the latest %d", RUN_LIMIT));
}

static struct error *take_batch(struct hub *hub, const char *id, uint64_t after,
                                uint64_t deadline_ns, struct record_batch *batch, json_t **state)
{
    HOLD_MUTEX(&hub->lock);
    struct device_run *run = find_run(hub, id);

    if (!run)
        return no_such_run(id);
    run->users++;
    while (run->peer && run->records.count <= after && hub_wait(hub, deadline_ns))
        continue;
    run->users--;
    trace_records_read(&run->records, after, batch);
    *state = describe(run, batch->next < run->records.count);
    return NULL;
}

struct error *hub_read_trace(struct hub *hub, const char *id, uint64_t after, double wait_seconds,
                             struct buffer *output)
{
    struct record_batch batch = {0};
    json_auto_t *state = NULL;

    TRY(take_batch(hub, id, after, deadline_in(wait_seconds), &batch, &state));

    SCOPED_FREE char *head = json_dumps(state, JSON_COMPACT | JSON_EMBED);

    buffer_printf(output, "{%s,\"records\":", head);
    record_batch_append_json(&batch, output);
    buffer_printf(output, ",\"next\":%" PRIu64 ",\"dropped\":%" PRIu64 "}", batch.next,
                  batch.dropped);
    buffer_deinit(&batch.lines);
    return NULL;
}

struct error *hub_stop_trace(struct hub *hub, const char *id, json_t **described)
{
    uint64_t deadline_ns = deadline_in(SETTLING_SECONDS);
    HOLD_MUTEX(&hub->lock);
    struct device_run *run = find_run(hub, id);

    if (!run)
        return no_such_run(id);
    if (run->peer) {
        run->interrupts++;
        eventfd_write(run->peer->wake_fd, 1);
    }
    run->users++;
    while (run->peer && hub_wait(hub, deadline_ns))
        continue;
    run->users--;
    *described = describe(run, false);
    return NULL;
}
