/* Events on their way to the clients of the stream. One copy of each is kept until every client has
 * read it, so memory does not grow with their number. Any thread may call it. */
#pragma once

#include "hub/hub.h"

struct event_log;
struct subscription;

/* `wake_fd` is an eventfd, which is written to when there is something new. */
struct event_log *event_log_new(int wake_fd);
void event_log_free(struct event_log *log);
/* The `on_event` of a `hub_listener` whose context is the log. */
void event_log_publish(void *log, const char *name, const char *device, bool is_default,
                       json_t *data);

/* `device` is an id, "*" for all, or NULL for the default one. NULL when there are too many. */
struct subscription *event_log_subscribe(struct event_log *log, const char *device);
/* Accepts NULL. */
void subscription_close(struct subscription *subscription);
/* Appends the events that say how things stand now. */
void subscription_replay(const struct subscription *subscription, struct hub *hub,
                         struct buffer *out);
/* Appends whole events until `out` has `size` bytes or there are no more. */
void subscription_read(struct subscription *subscription, struct buffer *out, size_t size);
/* Whether it fell so far behind that it has missed events. */
bool subscription_is_overrun(struct subscription *subscription);
