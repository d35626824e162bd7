#include "sample/bpf_waits.h"

#include "base/clock.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

enum {
    READ_AT_ONCE = 512
};

static const struct hook {
    const char *program;
    const char *tracepoint;
} HOOKS[WAIT_HOOK_COUNT] = {
    {"hotline_resume", "sched_exit_tp"}, /* the one that may be missing */
    {"hotline_exit", "sched_process_exit"}, {"hotline_birth", "sched_wakeup_new"},
    {"hotline_wakeup", "sched_wakeup"},     {"hotline_switch", "sched_switch"},
};

static struct bpf_map *threads_map(const struct bpf_object *object)
{
    return bpf_object__find_map_by_name(object, "threads_map");
}

void bpf_waits_configure(struct bpf_object *object, bool is_needed)
{
    for (size_t i = 0; i < WAIT_HOOK_COUNT; i++)
        bpf_program__set_autoload(bpf_object__find_program_by_name(object, HOOKS[i].program),
                                  is_needed);
    bpf_map__set_max_entries(threads_map(object), is_needed ? FOLLOWED_THREAD_LIMIT : 1);
}

struct error *bpf_waits_attach(const struct loaded_program *program, int links[WAIT_HOOK_COUNT])
{
    for (size_t i = 0; i < WAIT_HOOK_COUNT; i++)
        links[i] = -1;
    for (size_t i = 0; i < WAIT_HOOK_COUNT; i++) {
        links[i] = bpf_raw_tracepoint_open(
            HOOKS[i].tracepoint,
            bpf_program__fd(bpf_object__find_program_by_name(program->object, HOOKS[i].program)));
        if (links[i] < 0 && i > 0)
            return error_hint(error_system(errno, "cannot attach to %s", HOOKS[i].tracepoint),
                              "--sampler perf");
    }
    program->shared->takes_late_stacks = links[0] >= 0;
    return NULL;
}

void bpf_waits_forget(const struct loaded_program *program, uint32_t tid)
{
    bpf_map_delete_elem(bpf_map__fd(threads_map(program->object)), &tid);
}

void bpf_waits_begin(const struct session *session, const struct loaded_program *program,
                     const struct task_ids *threads, uint64_t since_ns)
{
    int map = bpf_map__fd(threads_map(program->object));
    CLEANUP(thread_states_deinit) struct thread_states old = {0};

    bpf_waits_read(session, program, &old);
    VECTOR_EACH (state, &old.list)
        bpf_map_delete_elem(map, &state->task.tid);
    VECTOR_EACH (task, &threads->list) {
        struct bpf_thread thread = {.since_ns = since_ns - (uint64_t)session->clock_offset_ns,
                                    .pid = task->pid,
                                    .state = WAIT_UNKNOWN};

        if (bpf_map_update_elem(map, &task->tid, &thread, BPF_ANY) != 0)
            __atomic_fetch_add(&program->shared->lost[WAIT_EVENT], 1, __ATOMIC_RELAXED);
    }
}

static uint64_t our_time(const struct session *session, uint64_t kernel_ns)
{
    return kernel_ns ? kernel_ns + (uint64_t)session->clock_offset_ns : 0;
}

void bpf_waits_read(const struct session *session, const struct loaded_program *program,
                    struct thread_states *states)
{
    int map = bpf_map__fd(threads_map(program->object));
    SCOPED_FREE struct bpf_thread *threads = xcalloc(READ_AT_ONCE, sizeof(*threads));
    uint32_t tids[READ_AT_ONCE];
    uint32_t place = 0;

    states->list.count = 0;
    for (int status = 0; status == 0;) {
        uint32_t count = READ_AT_ONCE;

        status = bpf_map_lookup_batch(map, &place, &place, tids, threads, &count, NULL);
        if (status != 0 && errno != ENOENT)
            return;
        for (uint32_t i = 0; i < count; i++)
            VECTOR_PUSH(&states->list, (struct thread_state){
                                           .task = {threads[i].pid, tids[i]},
                                           .wait.state = threads[i].state,
                                           .wait.since_ns = our_time(session, threads[i].since_ns),
                                           .wait.woken_ns = our_time(session, threads[i].woken_ns),
                                           .ran_ns = threads[i].ran_ns,
                                       });
    }
}

bool bpf_waits_decode(const struct session *session, struct reader *message, struct record *record)
{
    struct bpf_wait wait;
    const uint8_t *bytes = reader_bytes(message, sizeof(wait));

    if (!bytes)
        return false;
    memcpy(&wait, bytes, sizeof(wait));
    record->type = RECORD_WAIT;
    record->task = (struct task_id){wait.pid, wait.tid};
    record->wait = (struct wait_record){
        .state = wait.state,
        .since_ns = our_time(session, wait.since_ns),
        .woken_ns = our_time(session, wait.woken_ns),
        .until_ns = our_time(session, wait.until_ns),
        .weight_ns = wait.weight_ns,
    };
    return true;
}
