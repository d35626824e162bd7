/* What the files of the hub share. `lock` is held only briefly: never while a dataset's lock is
 * taken, a file is read or the listener is called. */
#pragma once

#include "base/mutex.h"
#include "format/json_values.h"
#include "hub/hub.h"

#include <pthread.h>

struct hub {
    /* These never change. */
    char *folder;
    char *pairing_code;
    bool allows_plaintext;
    bool allows_trace;
    uint16_t agent_port; /* 0 when it accepts no agents */
    struct hub_listener listener;
    struct hub_settings *settings;
    struct hub_fleet *fleet; /* NULL without a store */

    int agent_listener; /* the keeper's */
    int keeper_wake_fd;
    pthread_t keeper;
    bool has_keeper;

    pthread_mutex_t lock;
    pthread_cond_t changed; /* a link, a command or a device's owner */
    VECTOR(struct peer *) peers;
    VECTOR(struct device *) devices; /* the first is this machine */
    VECTOR(struct open_recording *) recordings;
    VECTOR(struct device_run *) runs; /* oldest first */
    char *shown_recording;
    uint64_t ticks; /* gives things an order */
    uint64_t refusal_period;
    unsigned refusals; /* in that period */
    bool is_shut_down;
    bool have_devices_changed;
    bool have_recordings_changed;
};

/* With the lock held. Waits for `changed`, and returns false once the deadline has passed. */
bool hub_wait(struct hub *hub, uint64_t deadline_ns);
/* With the lock held. The keeper sends one event for a burst of these. */
void hub_note_devices(struct hub *hub);
void hub_note_recordings(struct hub *hub);

/* Whatever a peer put into the line is made printable. */
void hub_log(struct hub *hub, const char *format, ...) PRINTF_LIKE(2, 3);
/* A flood of these is cut short. */
void hub_log_refusal(struct hub *hub, const char *address, const char *reason);
/* The message and the hint on one printable line, for the caller to free. */
char *hub_error_line(const struct error *error);

/* NULL when it is missing or no string. */
static inline const char *member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline bool member_is(const json_t *object, const char *key, const char *text)
{
    const char *found = member_text(object, key);

    return found && strcmp(found, text) == 0;
}

/* Takes `value`. */
static inline void replace_json(json_t **place, json_t *value)
{
    json_decref(*place);
    *place = value;
}

static inline void replace_text(char **place, const char *text)
{
    char *copy = text ? xstrdup(text) : NULL;

    free(*place);
    *place = copy;
}
