/* The sampler that walks stacks in the kernel.
 *
 * Its timers belong to CPUs, not to tasks, and the program picks out the target. A task's own timer
 * starts a whole period after the task does and stops before its exit is over, which hides a tenth
 * of the time of short processes. */
#include "sample/bpf_program.h"
#include "sample/bpf_python.h"
#include "sample/bpf_waits.h"
#include "sample/mapping_list.h"
#include "sample/session.h"

#include "base/file.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>

static const size_t RING_BUDGET = 8 * MIB;
/* For events that are sampled every time they happen. */
static const size_t FLOOD_RING_BUDGET = 32 * MIB;
static const size_t USUAL_COPY = 64 * KIB;
static const size_t SMALLEST_RING = 512 * KIB;
static const size_t SMALLEST_LASTING_RING = 256 * KIB;

enum {
    FAMILY_ROWS = 1 << 20,
    LASTING_ROWS = 1 << 21,
    SYSTEM_ROWS = 1 << 22
};

struct bpf_state {
    struct loaded_program program;
    struct bpf_python python;
    VECTOR(int) links;
    struct map link_places; /* in `links`, by the descriptor of the event */
    uint64_t last_version;
    struct buffer *pieces; /* of samples yet to come, by CPU and slot */
};

static bool keep_link(struct bpf_state *state, int fd)
{
    if (fd >= 0)
        VECTOR_PUSH(&state->links, fd);
    return fd >= 0;
}

static bool attach_event(struct session *session, const struct cpu_rings *rings, uint32_t index)
{
    struct bpf_state *state = session->backend_state;
    struct perf_event_attr attributes = session_sampling_attributes(session, index, true);
    bool is_tracepoint = attributes.type == PERF_TYPE_TRACEPOINT;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = index);

    /* A program on a tracepoint runs on every CPU, whether or not its event is enabled. */
    if (is_tracepoint && rings != session->rings.items)
        return true;

    int fd = session_add_event(
        session, attributes, session_scope(session, -1, rings->cpu), rings,
        (struct open_event){.role = is_tracepoint ? ROLE_OUTPUT : ROLE_SAMPLING, .index = index});
    int program = is_tracepoint ? state->program.on_tracepoint : state->program.on_overflow;

    if (fd < 0 || !keep_link(state, bpf_link_create(program, fd, BPF_PERF_EVENT, &options)))
        return false;
    map_insert(&state->link_places, (uint64_t)fd)->number = state->links.count - 1;
    return true;
}

static bool add_timers(struct session *session, int tid)
{
    (void)tid;
    VECTOR_EACH (rings, &session->rings)
        for (uint32_t index = 0; index < session->request.event_count; index++)
            if (session->request.events[index].type != PERF_TYPE_TRACEPOINT &&
                !attach_event(session, rings, index))
                return false;
    return true;
}

static void retire(struct session *session, const struct open_event *event)
{
    struct bpf_state *state = session->backend_state;
    const struct map_entry *place = map_find(&state->link_places, (uint64_t)event->fd);

    if (place)
        fd_close(&state->links.items[place->number]);
    map_remove(&state->link_places, (uint64_t)event->fd);
}

static bool attach_cpu(struct session *session, const struct cpu_rings *rings)
{
    const struct bpf_state *state = session->backend_state;
    const struct perf_event_attr output = {.type = PERF_TYPE_SOFTWARE,
                                           .config = PERF_COUNT_SW_BPF_OUTPUT,
                                           .sample_type = PERF_SAMPLE_RAW,
                                           .sample_period = 1};
    int fd = session_add_event(session, output, (struct perf_scope){-1, rings->cpu, false}, rings,
                               (struct open_event){.role = ROLE_OUTPUT});

    if (fd < 0 || bpf_map_update_elem(state->program.output, &rings->cpu, &fd, BPF_ANY) != 0 ||
        session_add_event(session, history_attributes(), session_scope(session, -1, rings->cpu),
                          rings, (struct open_event){.role = ROLE_HISTORY}) < 0)
        return false;
    for (uint32_t index = 0; index < session->request.event_count; index++)
        if (!attach_event(session, rings, index))
            return false;
    return true;
}

static struct error *select_tasks(struct session *session, const struct bpf_program_needs *needs)
{
    struct bpf_state *state = session->backend_state;
    uint32_t pid = session->request.target.pid;
    const uint32_t first = 0;

    if (needs->settings.tasks == SAMPLE_MEMBERS) {
        state->program.shared->members[pid % PID_LIMIT / 64] = 1ULL << pid % 64;
        if (!keep_link(state,
                       bpf_raw_tracepoint_open("sched_process_fork", state->program.on_fork)))
            return error_hint(error_system(errno, "cannot follow new processes"), "--sampler perf");
    }
    if (needs->settings.tasks == SAMPLE_CGROUP && (needs->tracepoints || needs->waits) &&
        bpf_map_update_elem(state->program.cgroup, &first, &session->cgroup_fd, BPF_ANY) != 0)
        return error_hint(error_new("BPF can limit tracepoints only to a cgroup2 group"),
                          "--sampler perf");
    return NULL;
}

static struct bpf_program_needs needs_of(const struct sample_request *request)
{
    bool is_family = target_is_family(&request->target);
    uint32_t system_rows = request->is_lasting ? LASTING_ROWS : SYSTEM_ROWS;
    struct bpf_program_needs needs = {
        .settings.tasks = is_family ? SAMPLE_MEMBERS : SAMPLE_EVERYONE,
        .settings.pid_namespace = host_pid_namespace(),
        .settings.row_mask = (is_family ? FAMILY_ROWS : system_rows) - 1,
        .settings.tracepoint_period = request->period ? request->period : 1,
        .settings.signature_bits = arch_signature_bits(),
        .settings.weighs_running = request->mode == MODE_WALL,
        .waits = request->mode != MODE_CPU,
    };

    if (request->target.kind == TARGET_CGROUP)
        needs.settings.tasks = SAMPLE_CGROUP;
    for (size_t i = 0; i < request->event_count; i++) {
        needs.tracepoints |= request->events[i].type == PERF_TYPE_TRACEPOINT;
        needs.overflows |= request->events[i].type != PERF_TYPE_TRACEPOINT;
    }
    needs.settings.slot_count = needs.tracepoints || needs.waits ? SCRATCH_SLOT_LIMIT : 1;
    return needs;
}

static size_t ring_size(const struct session *session)
{
    size_t budget = session->request.mode == MODE_CPU ? RING_BUDGET : FLOOD_RING_BUDGET;

    for (uint32_t index = 0; index < session->request.event_count; index++)
        if (!session_sampling_attributes(session, index, true).freq)
            budget = FLOOD_RING_BUDGET;
    return budget / session->cpus.online.count;
}

static struct error *attach_waits(struct session *session)
{
    struct bpf_state *state = session->backend_state;
    int links[WAIT_HOOK_COUNT];
    struct error *error = bpf_waits_attach(&state->program, links);

    for (size_t i = 0; i < WAIT_HOOK_COUNT; i++)
        keep_link(state, links[i]);
    session->misses_wait_stacks = !state->program.shared->takes_late_stacks;
    return error;
}

static void begin_waits(struct session *session, const struct task_ids *threads, uint64_t since_ns)
{
    const struct bpf_state *state = session->backend_state;

    bpf_waits_begin(session, &state->program, threads, since_ns);
}

static void read_waits(struct session *session, struct thread_states *states)
{
    const struct bpf_state *state = session->backend_state;

    bpf_waits_read(session, &state->program, states);
}

static void forget_waiter(struct session *session, uint32_t tid)
{
    const struct bpf_state *state = session->backend_state;

    bpf_waits_forget(&state->program, tid);
}

static uint64_t thinned_ns(const struct session *session)
{
    const struct bpf_state *state = session->backend_state;
    uint64_t time_ns = __atomic_load_n(&state->program.shared->thinned_ns, __ATOMIC_RELAXED);

    return time_ns ? time_ns + (uint64_t)session->clock_offset_ns : 0;
}

static struct error *open_backend(struct session *session)
{
    struct bpf_state *state = xcalloc(1, sizeof(*state));
    struct bpf_program_needs needs = needs_of(&session->request);

    session->backend_state = state;
    TRY(bpf_program_check());
    TRY(session_open_rings(session, ring_size(session),
                           session->request.is_lasting ? SMALLEST_LASTING_RING : SMALLEST_RING));
    needs.settings.copy_budget = (uint32_t)(session->rings.items[0].samples.size / 4 * 3);
    TRY(bpf_program_load(&needs, &state->program));
    state->pieces = xcalloc(state->program.cpu_count * SCRATCH_SLOT_LIMIT, sizeof(*state->pieces));
    session->tables = state->program.tables;
    state->python.sampler = &state->program;
    session->python = (struct python_connector){bpf_python_attach, &state->python};
    session->row_capacity = needs.settings.row_mask + 1;
    VECTOR_EACH (rings, &session->rings)
        if (!attach_cpu(session, rings))
            return session_explain(session, errno);
    TRY(select_tasks(session, &needs));
    return needs.waits ? attach_waits(session) : NULL;
}

static void set_sampling(struct session *session, bool is_on)
{
    const struct bpf_state *state = session->backend_state;

    __atomic_store_n(&state->program.shared->is_sampling, is_on, __ATOMIC_SEQ_CST);
}

static struct span store_next(struct reader *message, struct record_batch *batch, size_t size)
{
    const uint8_t *bytes = reader_bytes(message, size);

    return record_batch_store(batch, bytes, bytes ? size : 0);
}

static void decode_piece(struct reader *message, bool is_first, struct buffer *pieces)
{
    uint32_t size = reader_u32(message);
    uint64_t address = reader_u64(message);
    const uint8_t *data = reader_bytes(message, size);

    if (is_first)
        pieces->size = 0;
    if (data)
        stack_piece_append(pieces, address, data, size);
}

static bool decode(struct session *session, int cpu, struct reader *body,
                   struct record_batch *batch, struct record *record)
{
    const struct bpf_state *state = session->backend_state;
    struct reader message = reader_slice(body, reader_u32(body));
    struct reader rest = message;
    uint16_t kind = reader_u16(&rest);
    struct buffer *pieces =
        &state->pieces[cpu * SCRATCH_SLOT_LIMIT + reader_u16(&rest) % SCRATCH_SLOT_LIMIT];
    struct bpf_sample header;

    if (kind == MESSAGE_WAIT)
        return bpf_waits_decode(session, &message, record);
    if (kind != MESSAGE_SAMPLE) {
        decode_piece(&rest, kind == MESSAGE_FIRST_PIECE, pieces);
        return false;
    }

    const uint8_t *bytes = reader_bytes(&message, sizeof(header));

    if (!bytes)
        return false;
    memcpy(&header, bytes, sizeof(header));

    struct sample_record *sample = &record->sample;

    *sample = (struct sample_record){
        .period = header.period,
        .event = header.event,
        .has_user_part = header.flags & SAMPLE_HAS_USER,
        .is_in_exec = header.flags & SAMPLE_IN_EXEC,
        .needs_walk = header.flags & SAMPLE_HANDED_OVER,
        .cut = header.cut,
        .exec_id = header.exec_id,
        .version = header.version,
    };
    if (header.flags & SAMPLE_HAS_PIECES)
        sample->pieces = record_batch_store(batch, pieces->data, pieces->size);
    if (pieces->capacity > USUAL_COPY)
        buffer_deinit(pieces);
    sample->kernel_frames = store_next(&message, batch, header.kernel_count * sizeof(uint64_t));
    sample->user_frames = store_next(&message, batch, header.user_count * sizeof(uint64_t));
    if (sample->needs_walk)
        sample->state = store_next(&message, batch, sizeof(struct unwind_state));
    sample->python_frames = store_next(&message, batch, header.python_count * sizeof(uint64_t));
    if (!record->task.tid)
        record->task = (struct task_id){header.pid, header.tid};
    memcpy(record->name, header.name, sizeof(header.name) - 1);
    __atomic_store_n(&state->program.cpus[cpu].drained, header.copied, __ATOMIC_RELAXED);
    return !message.failed;
}

static uint64_t count_lost(struct session *session, uint32_t index)
{
    const struct bpf_state *state = session->backend_state;

    return __atomic_load_n(&state->program.shared->lost[index], __ATOMIC_RELAXED);
}

static bool is_stranger(const struct session *session, uint32_t pid)
{
    const struct bpf_state *state = session->backend_state;
    const __u64 *word = &state->program.shared->members[pid % PID_LIMIT / 64];

    return target_is_family(&session->request.target) &&
           !(__atomic_load_n(word, __ATOMIC_RELAXED) >> pid % 64 & 1);
}

static void publish(struct session *session, struct process *process)
{
    struct bpf_state *state = session->backend_state;

    mapping_list_publish(state->program.processes, process, ++state->last_version);
}

static void withdraw(struct session *session, struct process *process)
{
    const struct bpf_state *state = session->backend_state;

    mapping_list_withdraw(state->program.processes, process);
}

static void close_backend(struct session *session)
{
    struct bpf_state *state = session->backend_state;

    VECTOR_EACH (link, &state->links)
        fd_close(link);
    VECTOR_FREE(&state->links);
    map_deinit(&state->link_places);
    for (size_t i = 0; state->pieces && i < state->program.cpu_count * SCRATCH_SLOT_LIMIT; i++)
        buffer_deinit(&state->pieces[i]);
    free(state->pieces);
    bpf_python_deinit(&state->python);
    bpf_program_unload(&state->program);
    free(state);
}

const struct backend backend_bpf = {
    .name = "bpf",
    .open = open_backend,
    .add_timers = add_timers,
    .retire = retire,
    .set_sampling = set_sampling,
    .decode = decode,
    .lost = count_lost,
    .begin_waits = begin_waits,
    .read_waits = read_waits,
    .forget_waiter = forget_waiter,
    .thinned_ns = thinned_ns,
    .is_stranger = is_stranger,
    .publish = publish,
    .withdraw = withdraw,
    .close = close_backend,
};
