/* The machines that the hub knows. A device outlasts its links, so that an agent which comes back
 * is the same one. */
#pragma once

#include "hub/health.h"
#include "hub/parts.h"

#define LOCAL_DEVICE "local"

/* Under the hub's lock. Its JSON is replaced, never changed. It stays while it has an owner. */
struct device {
    char *id;
    char *key; /* what tells its agent from others */
    char *name;
    const char *kind;
    char *address;
    struct peer *owner; /* which may be dialling it again */
    bool is_connected;
    uint64_t rank; /* the highest connected last; 0 is never the default */
    json_t *hello;
    json_t *state;    /* as the `status` command gives it */
    json_t *metadata; /* of its latest recording */
    char *link_error;
    char *disk_error;
    struct health_history *health;
};

struct agent_identity {
    const char *kind;
    const char *key;
    const char *name;
    bool is_unique; /* else other agents have the same key, and each is a device of its own */
};

void devices_init(struct hub *hub);
void devices_free_all(struct hub *hub);

/* With the lock held. A NULL `id` finds the default, which may be NULL. */
struct error *devices_find(struct hub *hub, const char *id, struct device **device) MUST_CHECK;
/* With the lock held. The device that it was before, or a new one. NULL when there are too many. */
struct device *devices_find_agent(struct hub *hub, const struct agent_identity *agent);
/* These four too. */
struct device *devices_default(const struct hub *hub);
bool device_is_local(const struct device *device);
void devices_forget_recording(struct hub *hub, const char *id);
json_t *device_describe(const struct device *device);

/* Any of these may be NULL. */
struct resolved_subject {
    char *device;
    char *recording;
    struct health_history *health;
};

struct error *devices_resolve(struct hub *hub, struct subject subject,
                              struct resolved_subject *found) MUST_CHECK;
void resolved_subject_deinit(struct resolved_subject *found);

/* The rest are for the device's owner, and send the events that tell of the change. */

void device_connected(struct hub *hub, struct device *device);
/* `reason` is NULL when it was asked for. */
void device_disconnected(struct hub *hub, struct device *device, const char *reason);
void device_set_link_error(struct hub *hub, struct device *device, const char *text);
void device_set_disk_error(struct hub *hub, struct device *device, const char *text);
/* Members that `changes` lacks stay as they are. */
void device_update_state(struct hub *hub, struct device *device, json_t *changes);
void device_set_metadata(struct hub *hub, struct device *device, json_t *metadata);
void device_add_health(struct hub *hub, struct device *device, const struct health_frame *frame);

/* `data_version` and `perf_stat`, for each device that has captured. */
void devices_announce_all(struct hub *hub, const struct hub_listener *listener);
