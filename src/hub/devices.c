#include "hub/devices.h"

#include "base/hash.h"
#include "format/json_values.h"
#include "hub/archive.h"
#include "wire/trace_messages.h"

#include <errno.h>
#include <sys/utsname.h>

enum {
    DEVICE_LIMIT = 1024,
    /* These prove nothing, so they must leave room for those that do. */
    PLAINTEXT_DEVICE_LIMIT = 256,
    ABSENT_DEVICE_LIMIT = 128,
};

static struct device *add_device(struct hub *hub, const char *id,
                                 const struct agent_identity *agent)
{
    struct device *device = xmalloc(sizeof(*device));

    *device = (struct device){
        .id = xstrdup(id),
        .key = xstrdup(agent->key),
        .name = xstrdup(agent->name),
        .kind = agent->kind,
        .health = health_history_new(),
    };
    VECTOR_PUSH(&hub->devices, device);
    return device;
}

static void free_device(struct device *device)
{
    free(device->id);
    free(device->key);
    free(device->name);
    free(device->address);
    free(device->link_error);
    free(device->disk_error);
    json_decref(device->hello);
    json_decref(device->state);
    json_decref(device->metadata);
    health_history_release(device->health);
    free(device);
}

bool device_is_local(const struct device *device)
{
    return strcmp(device->kind, LOCAL_DEVICE) == 0;
}

void devices_init(struct hub *hub)
{
    struct utsname system = {0};

    uname(&system);

    struct device *local =
        add_device(hub, LOCAL_DEVICE,
                   &(struct agent_identity){
                       .kind = LOCAL_DEVICE, .key = LOCAL_DEVICE, .name = system.nodename});

    local->hello = json_pack("{ss ss ss s{so so}}", "type", "hello", "agent", "hotline",
                             "agent_version", HOTLINE_VERSION, "platform", "arch",
                             text_value(system.machine), "kernel", text_value(system.release));
    set_member(
        local->hello, "tracing",
        json_string(tracing_level_name(hub->allows_trace ? TRACING_ALLOWED : TRACING_FORBIDDEN)));
}

void devices_free_all(struct hub *hub)
{
    VECTOR_EACH (device, &hub->devices)
        free_device(*device);
    VECTOR_FREE(&hub->devices);
}

static bool is_preferred(const struct device *device, const struct device *other)
{
    bool is_there = device->is_connected && !device_is_local(device);
    bool is_other_there = other->is_connected && !device_is_local(other);

    return is_there != is_other_there ? is_there : device->rank > other->rank;
}

struct device *devices_default(const struct hub *hub)
{
    struct device *best = NULL;

    VECTOR_EACH (device, &hub->devices)
        if ((*device)->rank && (!best || is_preferred(*device, best)))
            best = *device;
    return best;
}

static struct device *device_by_id(const struct hub *hub, const char *id)
{
    VECTOR_EACH (device, &hub->devices)
        if (strcmp((*device)->id, id) == 0)
            return *device;
    return NULL;
}

struct error *devices_find(struct hub *hub, const char *id, struct device **device)
{
    *device = id ? device_by_id(hub, id) : devices_default(hub);
    if (id && !*device)
        return error_numbered(ENOENT, error_hint(error_new("there is no device %s", id),
                                                 "GET /api/devices lists them"));
    return NULL;
}

static void remove_device(struct hub *hub, struct device **place)
{
    size_t after = --hub->devices.count - (size_t)(place - hub->devices.items);

    free_device(*place);
    memmove(place, place + 1, after * sizeof(struct device *));
}

/* An agent that is started again is a new device, and replaces what captured nothing. */
static void forget_absent(struct hub *hub, const char *newcomer)
{
    struct device **oldest = NULL;
    size_t count = 0;

    for (struct device **place = hub->devices.items + 1; place <= &VECTOR_LAST(&hub->devices);
         place++) {
        if ((*place)->owner)
            continue;
        if (!(*place)->metadata && strcmp((*place)->name, newcomer) == 0) {
            remove_device(hub, place);
            return;
        }
        if (!oldest || (*place)->rank < (*oldest)->rank)
            oldest = place;
        count++;
    }
    if (oldest && (count >= ABSENT_DEVICE_LIMIT || hub->devices.count >= DEVICE_LIMIT))
        remove_device(hub, oldest);
}

static struct device *add_agent(struct hub *hub, const struct agent_identity *agent)
{
    SCOPED_FREE char *label = archive_plain_label(agent->name);
    SCOPED_FREE char *id = NULL;

    forget_absent(hub, agent->name);
    if (hub->devices.count >= DEVICE_LIMIT)
        return NULL;
    for (uint64_t seed = 0; !id || device_by_id(hub, id); seed++) {
        free(id);
        id = xasprintf("%s-%06x", label,
                       (unsigned)hash_bytes(agent->key, strlen(agent->key), seed) & 0xffffff);
    }
    return add_device(hub, id, agent);
}

struct device *devices_find_agent(struct hub *hub, const struct agent_identity *agent)
{
    size_t alike = 0;

    VECTOR_EACH (place, &hub->devices) {
        struct device *device = *place;

        if (strcmp(device->kind, agent->kind) != 0)
            continue;
        if (strcmp(device->key, agent->key) == 0 && (agent->is_unique || !device->is_connected))
            return device;
        alike += device->is_connected;
    }
    if (strcmp(agent->kind, "perflens") == 0 && alike >= PLAINTEXT_DEVICE_LIMIT)
        return NULL;
    return add_agent(hub, agent);
}

void devices_forget_recording(struct hub *hub, const char *id)
{
    VECTOR_EACH (device, &hub->devices)
        if (member_is((*device)->metadata, "session_id", id))
            replace_json(&(*device)->metadata, NULL);
    if (hub->shown_recording && strcmp(hub->shown_recording, id) == 0)
        replace_text(&hub->shown_recording, NULL);
    hub_note_devices(hub);
}

static json_t *positive_or_null(json_int_t number)
{
    return number > 0 ? json_integer(number) : json_null();
}

static json_t *list_or_empty(json_t *list)
{
    return json_is_array(list) ? json_incref(list) : json_array();
}

/* A capture of waits has one event, which is named after its mode. */
static const char *mode_of(const json_t *state)
{
    const char *event = json_string_value(json_array_get(json_object_get(state, "events"), 0));

    return event && is_event_of_waits(event) ? event : "cpu";
}

json_t *device_describe(const struct device *device)
{
    const json_t *state = device->state;
    bool is_busy = member_is(state, "state", "profiling") || member_is(state, "state", "paused");
    const char *target = member_text(is_busy ? state : device->metadata, "target");
    const char *error = device->disk_error   ? device->disk_error
                        : device->link_error ? device->link_error
                                             : member_text(state, "error");

    return json_pack("{ss so ss ss? sb ss sO? ss? ss? so so so sI ss? sb ss}", "id", device->id,
                     "name", text_value(device->name), "kind", device->kind, "addr",
                     device->address, "connected", device->is_connected || device_is_local(device),
                     "state", is_busy ? member_text(state, "state") : "idle", "hello",
                     device->hello, "recording", member_text(device->metadata, "session_id"),
                     "target", target, "pid", positive_or_null(member_integer(state, "pid")),
                     "frequency", positive_or_null(member_integer(state, "frequency")), "events",
                     list_or_empty(json_object_get(state, "events")), "total_samples",
                     member_integer(device->metadata, "total_samples"), "error", error, "can_trace",
                     tracing_level_of(device->hello) >= TRACING_ALLOWED, "mode", mode_of(state));
}

json_t *hub_list_devices(struct hub *hub)
{
    HOLD_MUTEX(&hub->lock);
    const struct device *chosen = devices_default(hub);
    json_t *list = json_array();

    VECTOR_EACH (device, &hub->devices)
        json_array_append_new(list, device_describe(*device));
    return json_pack("{so ss? sb so}", "devices", list, "default", chosen ? chosen->id : NULL,
                     "accepts_agents", hub->agent_port != 0, "agent_port",
                     positive_or_null(hub->agent_port));
}

struct error *hub_get_device(struct hub *hub, const char *id, json_t **device)
{
    HOLD_MUTEX(&hub->lock);
    struct device *found;

    TRY(devices_find(hub, id, &found));
    *device = found ? device_describe(found) : NULL;
    if (found)
        set_member(*device, "chunk_count", json_integer(member_integer(found->metadata, "chunks")));
    return NULL;
}

void hub_show_recording(struct hub *hub, const char *id)
{
    HOLD_MUTEX(&hub->lock);

    replace_text(&hub->shown_recording, id);
}

struct error *devices_resolve(struct hub *hub, struct subject subject,
                              struct resolved_subject *found)
{
    HOLD_MUTEX(&hub->lock);
    struct device *device;

    if (subject.recording) {
        found->recording = xstrdup(subject.recording);
        return NULL;
    }
    TRY(devices_find(hub, subject.device, &device));
    replace_text(&found->recording,
                 device ? member_text(device->metadata, "session_id") : hub->shown_recording);
    if (device) {
        found->device = xstrdup(device->id);
        found->health = health_history_retain(device->health);
    }
    return NULL;
}

void resolved_subject_deinit(struct resolved_subject *found)
{
    free(found->device);
    free(found->recording);
    health_history_release(found->health);
}
