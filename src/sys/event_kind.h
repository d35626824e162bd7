/* The events that can be sampled or counted, by the names that perf gives them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <linux/perf_event.h>

struct event_kind {
    char name[128]; /* the usual name, whichever alias was given */
    uint32_t type;
    uint64_t config;
    bool user_only;   /* NAME:u */
    bool kernel_only; /* NAME:k */
};

/* Fails, with a list of what there is, for an event that this machine lacks. */
struct error *event_kind_find(const char *name, struct event_kind *kind) MUST_CHECK;

/* The usual name of a generic event, or NULL. */
const char *event_kind_name(uint32_t type, uint64_t config);

/* Each event that has a name, whether or not this machine has it; NULL past the last. */
const char *event_kind_known(size_t index);

/* Appends, with commas, the software or the hardware events that this machine has. */
void event_kind_list(bool hardware, struct buffer *names);

bool event_kind_is_clock(const struct event_kind *kind);
/* Whether it only ever happens in kernel mode. */
bool event_kind_needs_kernel(const struct event_kind *kind);
struct perf_event_attr event_kind_attributes(const struct event_kind *kind);
