/* Python's frames in `ustack`. As in the sampler, they are read by another program, which user
 * space adds once it meets an interpreter. */
#pragma once

#include "sample/kernel/python.h"
#include "trace/kernel/task.h"

/* Bound to a map of its own for each kind of hook. */
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} reader_map SEC(".maps");

enum {
    /* Many native frames are hidden, so more are walked than the script asks for. */
    NATIVE_FRAMES_PER_PYTHON = 8,
    NATIVE_FRAMES_SPARE = 32,
};

SHARED_INLINE const struct python_interpreter *interpreter_of(__u64 task)
{
    return entry_of(&python_map, stack_settings.pid_namespace
                                     ? (__u32)find_visible_pid(task)
                                     : (__u32)READ_FIELD(task, task_struct, tgid));
}

/* A process that user space has yet to hear of may be a fork, with its parent's interpreter. */
__noinline int find_interpreter(__u32 slot)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);
    __u64 task = bpf_get_current_task();
    const struct python_interpreter *interpreter = interpreter_of(task);

    if (!interpreter) {
        __u64 parent = READ_FIELD(task, task_struct, real_parent);

        if (READ_FIELD(parent, task_struct, self_exec_id) ==
            READ_FIELD(task, task_struct, self_exec_id))
            interpreter = interpreter_of(parent);
    }
    if (!scratch || !interpreter)
        return 0;
    scratch->python.interpreter = *interpreter;
    return 1;
}

SHARED_INLINE __u32 within_depth_limit(__u32 count)
{
    return count < STACK_DEPTH_LIMIT ? count : STACK_DEPTH_LIMIT;
}

/* Is called before the native walk, to see whether the process is a Python, and if so again after
 * it. */
SHARED_INLINE int take_python(__u32 slot)
{
    struct scratch *scratch = entry_of(&scratch_map, slot);

    if (!scratch)
        return 0;

    struct stack_message *message = &job_of(scratch)->message;

    if (!job_of(scratch)->is_python) {
        if (!message->limit || !find_interpreter(slot))
            return 0;
        message->limit =
            within_depth_limit(message->limit * NATIVE_FRAMES_PER_PYTHON + NATIVE_FRAMES_SPARE);
        job_of(scratch)->is_python = 1;
        return 0;
    }
    if (!message->process)
        return 0;
    scratch->python.thread_mark =
        READ_FIELD(FIELD_ADDRESS(bpf_get_current_task(), task_struct, thread), thread_struct,
                   ARCH_THREAD_POINTER_MEMBER);
    scratch->python.first = JOB_WORDS + message->count;
    /* A frame may come with a word that marks an entry. */
    scratch->python.room = within_depth_limit(2 * message->asked_limit + 2);
    message->python_count = walk_python(slot, scratch);
    bpf_loop(message->count + message->python_count, hash_frame, &slot, 0);
    return 0;
}

/* A tail call passes only the context, so that marks the scratch. */
__noinline int find_asker(__u64 context)
{
    int slot = 0;

#pragma nounroll
    for (; slot < SCRATCH_SLOT_LIMIT; slot++) {
        const struct scratch *scratch = entry_of(&scratch_map, slot);

        if (!scratch || scratch->python_asker == context)
            break;
    }
    return slot;
}

/* The main function of that other program. One that cannot make tail calls has it linked in place
 * of `call_reader`. */
ENTRY_POINT int read_python(void *context)
{
    /* The verifier lets no pointer be passed as a number, until it has been through memory. */
    __u64 mark;

    bpf_probe_read_kernel(&mark, sizeof(mark), &context);
    return take_python(find_asker(mark));
}

/* A tail call ends only the function that makes it, so this returns either way. */
ENTRY_POINT int call_reader(void *context)
{
    int outcome = 0;

    bpf_tail_call(context, &reader_map, 0);
    OPAQUE(outcome);
    return outcome;
}

SHARED_INLINE void ask_python(void *context, struct scratch *scratch)
{
    scratch->python_asker = (__u64)context;
    call_reader(context);
    scratch->python_asker = 0;
}
