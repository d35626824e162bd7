#include "server/event_log.h"

#include "server/http_limits.h"
#include "server/json_text.h"

#include <pthread.h>
#include <sys/eventfd.h>

struct logged_event {
    struct logged_event *next;
    size_t reader_count; /* who have yet to pass it */
    char *device;
    bool is_default;
    char *text;
    char *labelled_text; /* for those who hear of all devices, if it differs */
    size_t size;
};

struct subscription {
    struct event_log *log;
    char *device;
    struct logged_event *next; /* NULL when it has read them all */
    bool is_overrun;
};

struct event_log {
    pthread_mutex_t lock;
    int wake_fd;
    struct logged_event *first;
    struct logged_event *last;
    size_t size;
    VECTOR(struct subscription *) subscriptions;
};

static char *event_text(const char *name, const json_t *data)
{
    SCOPED_BUFFER(text);

    buffer_printf(&text, "event: %s\ndata: ", name);
    json_text_append(&text, data);
    buffer_append_string(&text, "\n\n");
    return xstrdup(buffer_string(&text));
}

static struct logged_event *logged_event_new(const char *name, const char *device, bool is_default,
                                             json_t *data)
{
    struct logged_event *event = xmalloc(sizeof(*event));

    *event = (struct logged_event){.device = device ? xstrdup(device) : NULL,
                                   .is_default = is_default,
                                   .text = event_text(name, data)};
    /* PerfLens takes every member of this one for a counter, so it cannot name its device. */
    if (device && strcmp(name, "perf_stat") == 0) {
        json_auto_t *labelled = json_pack("{ss sO}", "device", device, "counters", data);

        event->labelled_text = event_text(name, labelled);
    }
    event->size = sizeof(*event) + strlen(event->text) * (event->labelled_text ? 2 : 1);
    return event;
}

static void logged_event_free(struct logged_event *event)
{
    free(event->device);
    free(event->text);
    free(event->labelled_text);
    free(event);
}

static void append_if_wanted(const struct logged_event *event, const char *wanted,
                             struct buffer *out)
{
    if (wanted && strcmp(wanted, "*") == 0)
        buffer_append_string(out, event->labelled_text ? event->labelled_text : event->text);
    else if (!event->device || (wanted ? strcmp(wanted, event->device) == 0 : event->is_default))
        buffer_append_string(out, event->text);
}

static void drop_passed_events(struct event_log *log)
{
    while (log->first && log->first->reader_count == 0) {
        struct logged_event *passed = log->first;

        log->first = passed->next;
        log->size -= passed->size;
        logged_event_free(passed);
    }
    if (!log->first)
        log->last = NULL;
}

static void skip_all_events(struct subscription *subscription)
{
    for (; subscription->next; subscription->next = subscription->next->next)
        subscription->next->reader_count--;
}

static void give_up_on_laggards(struct event_log *log)
{
    VECTOR_EACH (entry, &log->subscriptions) {
        if ((*entry)->next == log->first) {
            (*entry)->is_overrun = true;
            skip_all_events(*entry);
        }
    }
}

struct event_log *event_log_new(int wake_fd)
{
    struct event_log *log = xmalloc(sizeof(*log));

    *log = (struct event_log){PTHREAD_MUTEX_INITIALIZER, .wake_fd = wake_fd};
    return log;
}

void event_log_free(struct event_log *log)
{
    if (log)
        VECTOR_FREE(&log->subscriptions);
    free(log);
}

void event_log_publish(void *context, const char *name, const char *device, bool is_default,
                       json_t *data)
{
    struct event_log *log = context;
    struct logged_event *event = logged_event_new(name, device, is_default, data);
    bool is_awaited = false;

    pthread_mutex_lock(&log->lock);
    *(log->last ? &log->last->next : &log->first) = event;
    log->last = event;
    log->size += event->size;
    VECTOR_EACH (entry, &log->subscriptions) {
        if ((*entry)->is_overrun)
            continue;
        event->reader_count++;
        if (!(*entry)->next) {
            (*entry)->next = event;
            is_awaited = true;
        }
    }
    for (drop_passed_events(log); log->size > BACKLOG_SIZE_LIMIT; drop_passed_events(log)) {
        give_up_on_laggards(log);
        is_awaited = true;
    }
    pthread_mutex_unlock(&log->lock);
    if (is_awaited)
        eventfd_write(log->wake_fd, 1);
}

struct subscription *event_log_subscribe(struct event_log *log, const char *device)
{
    struct subscription *subscription = NULL;

    pthread_mutex_lock(&log->lock);
    if (log->subscriptions.count < STREAM_LIMIT) {
        subscription = xmalloc(sizeof(*subscription));
        *subscription = (struct subscription){log, .device = device ? xstrdup(device) : NULL};
        VECTOR_PUSH(&log->subscriptions, subscription);
    }
    pthread_mutex_unlock(&log->lock);
    return subscription;
}

void subscription_close(struct subscription *subscription)
{
    if (!subscription)
        return;

    struct event_log *log = subscription->log;

    pthread_mutex_lock(&log->lock);
    skip_all_events(subscription);
    drop_passed_events(log);
    VECTOR_EACH (entry, &log->subscriptions)
        if (*entry == subscription)
            *entry = log->subscriptions.items[--log->subscriptions.count];
    pthread_mutex_unlock(&log->lock);
    free(subscription->device);
    free(subscription);
}

struct replay_target {
    const char *wanted;
    struct buffer *out;
};

static void append_replayed(void *context, const char *name, const char *device, bool is_default,
                            json_t *data)
{
    const struct replay_target *target = context;
    struct logged_event *event = logged_event_new(name, device, is_default, data);

    append_if_wanted(event, target->wanted, target->out);
    logged_event_free(event);
}

/* While there is no default device, an import at the start stands in for its capture. */
static void replay_shown_recording(struct hub *hub, struct replay_target *target)
{
    json_auto_t *device = NULL;
    json_auto_t *metadata = NULL;

    if (failed(hub_get_device(hub, NULL, &device)) || device ||
        failed(hub_get_metadata(hub, NULL, &metadata)))
        return;

    json_auto_t *version =
        json_pack("{sO sO sO sO sn}", "chunk_count", json_object_get(metadata, "chunks"),
                  "total_samples", json_object_get(metadata, "total_samples"), "event_types",
                  json_object_get(metadata, "event_types"), "recording",
                  json_object_get(metadata, "session_id"), "device");

    append_replayed(target, "data_version", NULL, true, version);
    append_replayed(target, "perf_stat", NULL, true, json_object_get(metadata, "perf_stat"));
}

void subscription_replay(const struct subscription *subscription, struct hub *hub,
                         struct buffer *out)
{
    struct replay_target target = {subscription->device, out};

    if (!subscription->device)
        replay_shown_recording(hub, &target);
    hub_replay_state(hub, &(struct hub_listener){.on_event = append_replayed, .context = &target});
}

void subscription_read(struct subscription *subscription, struct buffer *out, size_t size)
{
    pthread_mutex_lock(&subscription->log->lock);
    for (; subscription->next && out->size < size; subscription->next = subscription->next->next) {
        append_if_wanted(subscription->next, subscription->device, out);
        subscription->next->reader_count--;
    }
    drop_passed_events(subscription->log);
    pthread_mutex_unlock(&subscription->log->lock);
}

bool subscription_is_overrun(struct subscription *subscription)
{
    pthread_mutex_lock(&subscription->log->lock);

    bool is_overrun = subscription->is_overrun;

    pthread_mutex_unlock(&subscription->log->lock);
    return is_overrun;
}
