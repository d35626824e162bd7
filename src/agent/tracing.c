#include "agent/tracing.h"

#include "trace/worker.h"

#include <errno.h>

/* Well below the backlog at which samples and health are held back, so that those go first. */
static const size_t NEWS_BACKLOG_LIMIT = 64 * KIB;

static void free_run(struct traced_run *run)
{
    trace_worker_free(run->worker);
    *run = (struct traced_run){0};
}

void tracing_deinit(struct tracing *tracing)
{
    for (size_t i = 0; i < TRACING_RUN_LIMIT; i++)
        free_run(&tracing->runs[i]);
}

enum tracing_level tracing_level(const struct tracing *tracing)
{
    const struct agent_options *options = tracing->options;

    if (!options->allows_trace)
        return TRACING_FORBIDDEN;
    return options->allows_unsafe ? TRACING_UNSAFE : TRACING_ALLOWED;
}

/* With no link and the number 0, it finds a free place. */
static struct traced_run *find_run(struct tracing *tracing, const struct wire_link *link,
                                   uint32_t number)
{
    for (struct traced_run *run = tracing->runs; run < tracing->runs + TRACING_RUN_LIMIT; run++)
        if (run->link == link && run->number == number && (link || !run->worker))
            return run;
    return NULL;
}

static struct error *accept_order(const struct tracing *tracing,
                                  const struct trace_message *request, struct trace_parcel *parcel)
{
    struct trace_order *order = &parcel->order;
    enum tracing_level level = tracing_level(tracing);

    if (!tracing->options->always_compiles)
        TRY(tracing_level_check(level, false));
    TRY(trace_parcel_decode(parcel, request->data, request->size));
    order->forbids_writing = !order->allows_unsafe;
    if (order->goal == GOAL_RUN || order->allows_unsafe || order->command)
        TRY(tracing_level_check(level, order->allows_unsafe || order->command));
    return NULL;
}

static struct error *start_run(struct tracing *tracing, const struct agent_peer *client,
                               const struct trace_message *request)
{
    struct traced_run *run = find_run(tracing, NULL, 0);

    if (!run)
        return error_numbered(
            EBUSY, error_hint(error_new("the device runs %d scripts already, which is its limit",
                                        TRACING_RUN_LIMIT),
                              "end one of them"));

    struct trace_parcel *parcel = xcalloc(1, sizeof(*parcel));
    struct error *error = accept_order(tracing, request, parcel);

    if (error) {
        trace_parcel_deinit(parcel);
        free(parcel);
        return error;
    }
    if (parcel->order.goal == GOAL_RUN)
        agent_say(&tracing->options->log, "running %s script for %s",
                  parcel->order.allows_unsafe || parcel->order.command ? "an unsafe" : "a",
                  client->address);
    TRY(trace_worker_start(parcel, &run->worker));
    run->link = client->link;
    run->number = request->run;
    return NULL;
}

/* Takes over `error`. */
static void refuse(struct wire_link *link, uint32_t number, struct error *error)
{
    SCOPED_BUFFER(ending);

    trace_ending_encode(&ending, 0, error);
    trace_message_send(link, MESSAGE_TRACE_NEWS,
                       (struct trace_message){number, NEWS_ENDED, ending.data, ending.size});
    error_free(error);
}

static void abandon(struct traced_run *run)
{
    trace_worker_abandon(run->worker);
    run->link = NULL;
}

static void steer(struct traced_run *run, const struct trace_message *request)
{
    uint8_t byte = request->size ? *(const uint8_t *)request->data : 0;

    switch (request->verb) {
    case REQUEST_PROCEED:
        trace_worker_proceed(run->worker, (struct trace_hosting){
                                              .escapes_controls = byte & PROCEED_ESCAPES_CONTROLS,
                                              .uses_colour = byte & PROCEED_USES_COLOUR,
                                          });
        break;
    case REQUEST_INTERRUPT:
        trace_worker_interrupt(run->worker);
        break;
    case REQUEST_SIGNAL:
        trace_worker_signal(run->worker, byte);
        break;
    case REQUEST_MORE:
        run->unconfirmed -= run->unconfirmed < TRACE_CREDIT ? run->unconfirmed : TRACE_CREDIT;
        break;
    case REQUEST_ABANDON:
        abandon(run);
        break;
    default:
        break;
    }
}

struct error *tracing_take_request(struct tracing *tracing, const struct agent_peer *client,
                                   const struct message *message)
{
    struct trace_message request;

    TRY(trace_message_parse(message, &request));

    struct traced_run *run = find_run(tracing, client->link, request.run);

    if (run && request.verb == REQUEST_START)
        return error_new("it started two runs with one number");
    if (run)
        steer(run, &request);

    struct error *error =
        request.verb == REQUEST_START ? start_run(tracing, client, &request) : NULL;

    if (error)
        refuse(client->link, request.run, error);
    return NULL;
}

void tracing_forget_link(struct tracing *tracing, const struct wire_link *link)
{
    for (size_t i = 0; link && i < TRACING_RUN_LIMIT; i++)
        if (tracing->runs[i].link == link)
            abandon(&tracing->runs[i]);
}

static bool has_room(const struct traced_run *run)
{
    return run->worker && (!run->link || (run->unconfirmed < TRACE_WINDOW &&
                                          wire_link_backlog(run->link) < NEWS_BACKLOG_LIMIT));
}

size_t tracing_watch(const struct tracing *tracing, struct pollfd fds[TRACING_RUN_LIMIT])
{
    size_t count = 0;

    for (size_t i = 0; i < TRACING_RUN_LIMIT; i++)
        if (has_room(&tracing->runs[i]))
            fds[count++] = (struct pollfd){trace_worker_fd(tracing->runs[i].worker), POLLIN, 0};
    return count;
}

static void send_news(struct traced_run *run)
{
    SCOPED_BUFFER(content);
    enum trace_news_kind kind;

    if (!trace_worker_take_news(run->worker, &kind, &content))
        return;
    if (run->link)
        trace_message_send(run->link, MESSAGE_TRACE_NEWS,
                           (struct trace_message){run->number, kind, content.data, content.size});
    run->unconfirmed += content.size;
    if (kind == NEWS_ENDED)
        free_run(run);
}

/* Room is judged once for all, so that no run on a link can starve another. */
void tracing_work(struct tracing *tracing)
{
    bool may_send[TRACING_RUN_LIMIT];

    for (size_t i = 0; i < TRACING_RUN_LIMIT; i++)
        may_send[i] = has_room(&tracing->runs[i]);
    for (size_t i = 0; i < TRACING_RUN_LIMIT; i++)
        if (may_send[i])
            send_news(&tracing->runs[i]);
}
