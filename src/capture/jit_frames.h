/* Frames in generated code. They are named at once, since the same address may soon hold other
 * code; those that the perf map does not have yet are tried again as it grows. */
#pragma once

#include "process/tracker.h"
#include "profile/profile.h"

struct jit_frames {
    struct profile *profile;
    struct tracker *tracker;
    struct map runtimes; /* by pid */
    uint64_t round;      /* each map is read again at most once in a round */
};

void jit_frames_deinit(struct jit_frames *jit);

uint32_t jit_frames_get(struct jit_frames *jit, struct process *process, uint64_t address);
void jit_frames_retry(struct jit_frames *jit);
/* A last try for a process that is ending. */
void jit_frames_forget(struct jit_frames *jit, uint32_t pid);
