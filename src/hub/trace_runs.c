#include "hub/trace_runs.h"

#include "trace/worker.h"

#include <errno.h>

static const size_t ANSWER_LIMIT = 64 * MIB;
static const size_t EARLY_MESSAGES_LIMIT = 256 * KIB;

void runs_remove(struct hub *hub, struct device_run *run)
{
    size_t kept = 0;

    VECTOR_EACH (other, &hub->runs)
        if (*other != run)
            hub->runs.items[kept++] = *other;
    hub->runs.count = kept;
    free(run->id);
    free(run->device);
    free(run->script);
    buffer_deinit(&run->order);
    buffer_deinit(&run->early_messages);
    buffer_deinit(&run->answer);
    trace_records_deinit(&run->records);
    error_free(run->error);
    free(run);
}

void runs_free_all(struct hub *hub)
{
    while (hub->runs.count)
        runs_remove(hub, hub->runs.items[0]);
    VECTOR_FREE(&hub->runs);
}

static void send_verb(struct wire_link *link, const struct device_run *run, enum trace_request verb)
{
    trace_message_send(link, MESSAGE_TRACE_REQUEST,
                       (struct trace_message){.run = run->number, .verb = verb});
}

static void send_requests(struct wire_link *link, struct device_run *run)
{
    if (run->order.size) {
        trace_message_send(
            link, MESSAGE_TRACE_REQUEST,
            (struct trace_message){run->number, REQUEST_START, run->order.data, run->order.size});
        send_verb(link, run, REQUEST_PROCEED);
        buffer_deinit(&run->order);
    }
    for (; run->interrupts; run->interrupts--)
        send_verb(link, run, REQUEST_INTERRUPT);
    if (run->is_unwanted)
        send_verb(link, run, REQUEST_ABANDON);
}

/* Takes over `error`. */
static void end_run(struct hub *hub, struct device_run *run, struct error *error)
{
    run->peer = NULL;
    run->error = error;
    buffer_deinit(&run->records.partial);
    if (run->is_unwanted)
        runs_remove(hub, run);
    pthread_cond_broadcast(&hub->changed);
}

void runs_send_requests(struct peer *peer, struct wire_link *link)
{
    struct hub *hub = peer->hub;
    HOLD_MUTEX(&hub->lock);

    for (size_t i = 0; i < hub->runs.count;) {
        struct device_run *run = hub->runs.items[i];

        if (run->peer == peer)
            send_requests(link, run);
        if (run->peer == peer && run->is_unwanted)
            runs_remove(hub, run);
        else
            i++;
    }
}

static void take_answer(struct hub *hub, struct wire_link *link, struct device_run *run,
                        const struct trace_message *news)
{
    if (run->id)
        trace_records_add_message(&run->records, news->data, news->size);
    else
        buffer_append(&run->answer, news->data, news->size);
    if (run->answer.size <= ANSWER_LIMIT)
        return;
    send_verb(link, run, REQUEST_ABANDON);
    end_run(hub, run,
            error_numbered(EFBIG, error_hint(error_new("the list is over the limit of %zu MiB",
                                                       ANSWER_LIMIT / MIB),
                                             "give a narrower pattern")));
}

static void take_news(struct hub *hub, struct wire_link *link, struct device_run *run,
                      const struct trace_message *news)
{
    trace_message_acknowledge(link, news, &run->owed);
    run->is_compiled |= news->verb == NEWS_COMPILED;
    run->is_attached |= news->verb == NEWS_ATTACHED;
    if (news->verb == NEWS_OUTPUT)
        trace_records_add_output(&run->records, news->data, news->size);
    else if (news->verb == NEWS_MESSAGES && !run->is_compiled &&
             run->early_messages.size < EARLY_MESSAGES_LIMIT)
        buffer_append(&run->early_messages, news->data, news->size);
    else if (news->verb == NEWS_MESSAGES)
        trace_records_add_message(&run->records, news->data, news->size);
    else if (news->verb == NEWS_ANSWER)
        take_answer(hub, link, run, news);
    else if (news->verb == NEWS_ENDED)
        end_run(hub, run, trace_ending_decode(news->data, news->size, &run->status));
    pthread_cond_broadcast(&hub->changed);
}

struct error *runs_take_news(struct peer *peer, struct wire_link *link,
                             const struct message *message)
{
    struct trace_message news;

    TRY(trace_message_parse(message, &news));

    HOLD_MUTEX(&peer->hub->lock);

    VECTOR_EACH (run, &peer->hub->runs) {
        if ((*run)->peer == peer && (*run)->number == news.run) {
            take_news(peer->hub, link, *run, &news);
            break;
        }
    }
    return NULL;
}

void runs_end_link(struct peer *peer)
{
    struct hub *hub = peer->hub;

    for (size_t i = hub->runs.count; i-- > 0;)
        if (hub->runs.items[i]->peer == peer)
            end_run(hub, hub->runs.items[i],
                    error_numbered(ECOMM, error_new("the link to the device has ended, and the "
                                                    "script with it")));
}
