/* One run of `hotline record`, from starting the target to finishing the file. */
#pragma once

#include "capture/capture.h"
#include "profile/recording_writer.h"
#include "sys/child.h"

struct record_plan {
    struct capture_options capture;
    struct recording_options recording;
    struct child_options command; /* for TARGET_COMMAND */
    struct procfs procfs;
    const char *target_label; /* for messages: "process 12" */
    uint64_t delay_ns;
    uint64_t duration_ns; /* 0 for no limit */
};

struct error *record_run(const struct record_plan *plan, int *status) MUST_CHECK;
