/* Frames in generated code. They are named at once, since the same address may soon hold other
 * code. Where the runtime has yet to write what the address held at that time, the frame is looked
 * up again until it has. */
#pragma once

#include "profile/profile.h"
#include "runtime/generated_code.h"

struct jit_frames {
    struct profile *profile;
    struct tracker *tracker;
    enum code_access access;
    struct map processes; /* by pid */
    uint64_t round;       /* each map is read again at most once in a round */
    uint64_t time_ns;     /* of the sample in hand */
    bool has_finished;
};

void jit_frames_deinit(struct jit_frames *jit);

uint32_t jit_frames_get(struct jit_frames *jit, struct process *process, uint64_t address);
void jit_frames_retry(struct jit_frames *jit);
/* Once sampling has stopped: asks runtimes for their last names, and waits a little for them. */
void jit_frames_finish(struct jit_frames *jit);
bool jit_frames_await_names(const struct jit_frames *jit);
/* Goes on in a profile that has the same objects, and none of the frames. */
void jit_frames_move_to(struct jit_frames *jit, struct profile *profile);
/* Gives a profile that lacks them the objects of the processes that still run. */
void jit_frames_copy_objects(struct jit_frames *jit, struct profile *profile);
/* A last try for a process that is ending. */
void jit_frames_forget(struct jit_frames *jit, uint32_t pid);
