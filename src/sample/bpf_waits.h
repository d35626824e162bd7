/* The BPF sampler's part in timing waits: the user-space half of kernel/waits.h. */
#pragma once

#include "sample/bpf_program.h"
#include "sample/session.h"

enum {
    WAIT_HOOK_COUNT = 5
};

/* Call between opening the object and loading it. */
void bpf_waits_configure(struct bpf_object *object, bool is_needed);
/* Gives descriptors for the caller to close, or -1s, after a failure too. */
struct error *bpf_waits_attach(const struct loaded_program *program,
                               int links[WAIT_HOOK_COUNT]) MUST_CHECK;

/* Follows just these threads, from `since_ns` on. Call while it is not sampling. */
void bpf_waits_begin(const struct session *session, const struct loaded_program *program,
                     const struct task_ids *threads, uint64_t since_ns);
void bpf_waits_forget(const struct loaded_program *program, uint32_t tid);
void bpf_waits_read(const struct session *session, const struct loaded_program *program,
                    struct thread_states *states);
bool bpf_waits_decode(const struct session *session, struct reader *message, struct record *record);
