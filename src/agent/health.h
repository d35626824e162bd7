/* How the device and the target are doing, as frames in PerfLens's shapes. */
#pragma once

#include "sys/proc.h"

#include <jansson.h>

struct health_settings {
    bool is_enabled;
    uint64_t interval_seconds;
    bool has_network;
    bool has_disk;
    bool has_threads;
};

struct cpu_ticks {
    uint64_t busy;
    uint64_t total;
};

struct health {
    struct health_settings settings;
    uint64_t measured_ns; /* 0 before the first time */

    /* As they were then. */
    VECTOR(struct cpu_ticks) cpus; /* all together, then each by its number */
    uint32_t pid;
    uint64_t process_ticks;
};

void health_init(struct health *health);
void health_deinit(struct health *health);

uint64_t health_due_ns(const struct health *health);
/* An array of frames. `pid` is the target's, or 0. */
json_t *health_measure(struct health *health, const struct procfs *procfs, uint32_t pid);

/* The frames about the machine, without their type and time. NULL when there is nothing to say. */
json_t *health_of_system(struct health *health);
json_t *health_of_network(void);
json_t *health_of_disks(void);

struct named_count {
    const char *name; /* NULL ends a list */
    uint64_t count;
};

/* Adds them to `object`, and returns that. */
json_t *with_counts(json_t *object, const struct named_count *counts);
/* Rounded to one decimal. */
json_t *tenths_value(double number);
/* The number that follows `label` in `text`, which may be NULL; or 0. */
uint64_t number_after_label(const char *text, const char *label);
