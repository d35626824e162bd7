/* Changes to a device, and the events of the stream that tell of them. */
#include "format/json_values.h"
#include "hub/devices.h"

enum {
    STATE_TEXT_LIMIT = 4096
};

/* Events are gathered with the lock held, and sent when it has been released. */
struct outbox {
    const struct hub_listener *listener;
    json_t *events;
};

static void send_events(struct outbox *outbox)
{
    const struct hub_listener *listener = outbox->listener;

    for (size_t i = 0; i < json_array_size(outbox->events) && listener->on_event; i++) {
        const json_t *event = json_array_get(outbox->events, i);

        listener->on_event(
            listener->context, member_text(event, "name"), member_text(event, "device"),
            json_is_true(json_object_get(event, "is_default")), json_object_get(event, "data"));
    }
    json_decref(outbox->events);
}
#define SCOPED_OUTBOX(name, listener) \
    CLEANUP(send_events) struct outbox name = {listener, json_array()}

/* Takes `data`. */
static void post(struct outbox *outbox, const struct hub *hub, const struct device *device,
                 const char *name, json_t *data)
{
    if (strcmp(name, "perf_stat") != 0)
        set_member(data, "device", json_string(device->id));
    json_array_append_new(outbox->events,
                          json_pack("{ss ss sb so}", "name", name, "device", device->id,
                                    "is_default", device == devices_default(hub), "data", data));
}

static void post_status(struct outbox *outbox, const struct hub *hub, const struct device *device,
                        bool is_connected)
{
    const char *address = device->address ? device->address : device->id;

    post(outbox, hub, device, "status",
         json_pack("{sb ss?}", "connected", is_connected, "agent", is_connected ? address : NULL));
    if (is_connected)
        post(outbox, hub, device, "agent",
             json_pack("{ss sO}", "agent", address, "platform",
                       json_object_get(device->hello, "platform")));
}

static void post_version(struct outbox *outbox, const struct hub *hub, const struct device *device,
                         bool with_counters)
{
    const json_t *metadata = device->metadata;

    if (!metadata)
        return;
    post(outbox, hub, device, "data_version",
         json_pack("{sI sI so ss}", "chunk_count", member_integer(metadata, "chunks"),
                   "total_samples", member_integer(metadata, "total_samples"), "event_types",
                   json_incref(json_object_get(metadata, "event_types")), "recording",
                   member_text(metadata, "session_id")));
    if (with_counters)
        post(outbox, hub, device, "perf_stat", json_incref(json_object_get(metadata, "perf_stat")));
}

void devices_announce_all(struct hub *hub, const struct hub_listener *listener)
{
    SCOPED_OUTBOX(outbox, listener);
    HOLD_MUTEX(&hub->lock);

    VECTOR_EACH (device, &hub->devices)
        post_version(&outbox, hub, *device, true);
}

void device_connected(struct hub *hub, struct device *device)
{
    SCOPED_OUTBOX(outbox, &hub->listener);
    HOLD_MUTEX(&hub->lock);

    post_status(&outbox, hub, device, true);
    hub_note_devices(hub);
}

void device_disconnected(struct hub *hub, struct device *device, const char *reason)
{
    SCOPED_OUTBOX(outbox, &hub->listener);
    HOLD_MUTEX(&hub->lock);
    const struct device *before = devices_default(hub);

    post_status(&outbox, hub, device, false);
    device->is_connected = false;
    replace_text(&device->link_error, reason);
    if (!reason)
        replace_json(&device->state, NULL);

    const struct device *after = devices_default(hub);

    if (after != before && after->is_connected) {
        post_status(&outbox, hub, after, true);
        post_version(&outbox, hub, after, true);
    }
    hub_note_devices(hub);
}

static void set_error(struct hub *hub, char **place, const char *text)
{
    HOLD_MUTEX(&hub->lock);

    if (strcmp(*place ? *place : "", text ? text : "") == 0)
        return;
    replace_text(place, text);
    hub_note_devices(hub);
}

void device_set_link_error(struct hub *hub, struct device *device, const char *text)
{
    set_error(hub, &device->link_error, text);
}

void device_set_disk_error(struct hub *hub, struct device *device, const char *text)
{
    set_error(hub, &device->disk_error, text);
}

void device_update_state(struct hub *hub, struct device *device, json_t *changes)
{
    static const char *const kept[] = {"state", "pid", "frequency", "events", "target", "error"};
    HOLD_MUTEX(&hub->lock);
    json_t *state = device->state ? json_copy(device->state) : json_object();

    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        json_t *value = json_object_get(changes, kept[i]);

        if (value && json_dumpb(value, NULL, 0, JSON_ENCODE_ANY) <= STATE_TEXT_LIMIT)
            json_object_set(state, kept[i], value);
    }
    if (!json_equal(state, device->state))
        hub_note_devices(hub);
    replace_json(&device->state, state);
}

void device_set_metadata(struct hub *hub, struct device *device, json_t *metadata)
{
    SCOPED_OUTBOX(outbox, &hub->listener);
    HOLD_MUTEX(&hub->lock);
    json_auto_t *before = device->metadata;
    json_t *counters = json_object_get(metadata, "perf_stat");

    device->metadata = json_incref(metadata);
    if (!member_is(before, "session_id", member_text(metadata, "session_id"))) {
        if (device_is_local(device))
            device->rank = ++hub->ticks;
        hub_note_devices(hub);
    }
    /* PerfLens's clients take a version to mean that there are samples to fetch. */
    if (before || member_integer(metadata, "total_samples") > 0)
        post_version(&outbox, hub, device,
                     json_object_size(counters) > 0 &&
                         !json_equal(counters, json_object_get(before, "perf_stat")));
}

void device_add_health(struct hub *hub, struct device *device, const struct health_frame *frame)
{
    SCOPED_OUTBOX(outbox, &hub->listener);

    health_history_add(device->health, frame);

    HOLD_MUTEX(&hub->lock);

    post(&outbox, hub, device, "metrics", json_copy(frame->value));
}
