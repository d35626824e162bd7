/* The sampler that needs only perf events: the kernel copies registers and stack, and user space
 * does the whole walk. */
#include "sample/session.h"

#include "base/file.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const size_t RING_BUDGET = 16 * MIB;
static const size_t USUAL_RING = 2 * MIB;
static const size_t SMALLEST_RING = 256 * KIB;

enum {
    /* The most that a record's 16-bit size allows. The kernel takes off what else is in it. */
    STACK_COPY_SIZE = 65528,
    ROW_CAPACITY = 1 << 22,
    /* PERF_FORMAT_LOST, from Linux 6.0. */
    FORMAT_LOST = 1 << 4,
};

struct perf_state {
    struct map events_by_id;
    bool counts_losses;
};

/* With a fixed period, asking for it makes the kernel sample every software event. */
static bool records_period(const struct session *session)
{
    return session->request.period <= 1;
}

static bool add_sampling_event(struct session *session, const struct cpu_rings *rings, int tid,
                               uint32_t index)
{
    struct perf_state *state = session->backend_state;
    struct perf_event_attr attributes = session_sampling_attributes(session, index, false);
    uint64_t id;

    attributes.sample_type = PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                             PERF_SAMPLE_STACK_USER |
                             (records_period(session) ? PERF_SAMPLE_PERIOD : 0);
    attributes.exclude_callchain_user = 1;
    attributes.sample_regs_user = ARCH_PERF_MASK;
    attributes.sample_stack_user = STACK_COPY_SIZE;
    attributes.read_format = state->counts_losses ? FORMAT_LOST : 0;

    int fd = session_add_event(session, attributes, session_scope(session, tid, rings->cpu), rings,
                               (struct open_event){.role = ROLE_SAMPLING, .index = index});

    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
        return false;
    map_insert(&state->events_by_id, id)->number = index;
    return true;
}

static bool follow(struct session *session, int tid)
{
    /* Without privileges the counter of context switches reads 0, but their records come. */
    const struct perf_event_attr switches = {.type = PERF_TYPE_SOFTWARE,
                                             .config = PERF_COUNT_SW_DUMMY,
                                             .context_switch = 1,
                                             .disabled = 1};

    const struct perf_event_attr anchor = {.type = PERF_TYPE_SOFTWARE,
                                           .config = PERF_COUNT_SW_DUMMY};

    /* A parent and child with the very same events trade them at a context switch, so a child that
     * exits takes its parent's half-run timer with it. One event more tells the two apart. */
    if (tid >= 0 && session_add_event(session, anchor, session_scope(session, tid, -1), NULL,
                                      (struct open_event){.role = ROLE_ANCHOR}) < 0)
        return false;
    VECTOR_EACH (rings, &session->rings) {
        struct perf_scope scope = session_scope(session, tid, rings->cpu);

        if (session_add_event(session, history_attributes(), scope, rings,
                              (struct open_event){.role = ROLE_HISTORY}) < 0)
            return false;
        for (uint32_t index = 0; index < session->request.event_count; index++)
            if (!add_sampling_event(session, rings, tid, index))
                return false;
        if (!session->sees_kernel &&
            session_add_event(
                session, switches, scope, rings,
                (struct open_event){.role = ROLE_SAMPLING, .index = SAMPLED_EVENT_LIMIT}) < 0)
            return false;
    }
    return true;
}

static bool kernel_counts_losses(void)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .read_format = FORMAT_LOST,
                                         .exclude_kernel = 1};
    SCOPED_FD fd = perf_event_open(&attributes, (struct perf_scope){.cpu = -1});

    return fd >= 0;
}

static struct error *open_backend(struct session *session)
{
    struct perf_state *state = xcalloc(1, sizeof(*state));
    size_t share = RING_BUDGET / session->cpus.online.count;

    session->backend_state = state;
    state->counts_losses = kernel_counts_losses();
    /* Pages of this that are never written cost nothing. */
    session->row_capacity = ROW_CAPACITY;
    session->tables = xcalloc(1, unwind_tables_size(ROW_CAPACITY));
    TRY(session_open_rings(session, share > USUAL_RING ? share : USUAL_RING, SMALLEST_RING));
    if (!target_is_family(&session->request.target) && !follow(session, -1))
        return session_explain(session, errno);
    return NULL;
}

static struct span read_kernel_frames(struct reader *body, struct batch *batch)
{
    uint64_t count = reader_u64(body);
    struct reader chain = reader_slice(body, count * sizeof(uint64_t));

    /* The first entry only says that the kernel's part begins. */
    reader_u64(&chain);
    return batch_store(batch, chain.at, reader_left(&chain));
}

static void read_registers(struct reader *body, struct unwind_state *state)
{
    uint64_t words[ARCH_PERF_WORDS];

    for (size_t i = 0; i < ARCH_PERF_WORDS; i++)
        words[i] = reader_u64(body);
#define COPY_REGISTER(number, word) state->registers[number] = words[word];
    ARCH_PERF_REGISTERS(COPY_REGISTER)
#undef COPY_REGISTER
    state->pc = words[ARCH_PERF_PC];
    unwind_begin(state);
}

static void read_user_part(struct reader *body, struct batch *batch, struct sample_record *sample)
{
    uint64_t abi = reader_u64(body);
    struct unwind_state state;

    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    read_registers(body, &state);

    uint64_t room = reader_u64(body);
    const uint8_t *stack = reader_bytes(body, room);
    uint64_t size = room ? reader_u64(body) : 0;

    /* io_uring's workers have registers, all zero. */
    sample->has_user_part = sample->needs_walk = state.pc != 0;
    /* A system call's stack is always there, unless the call is doing away with it. */
    sample->is_in_exec = size == 0 && state.follows_instruction && sample->kernel_frames.size;
    sample->cut = size == room ? CUT_COPY_LIMIT : CUT_STACK_UNREADABLE;
    sample->state = batch_store(batch, &state, sizeof(state));
    sample->pieces.offset = (uint32_t)batch->bytes.size;
    if (stack && size <= room)
        stack_piece_append(&batch->bytes, state.registers[ARCH_SP], stack, size);
    sample->pieces.size = (uint32_t)batch->bytes.size - sample->pieces.offset;
}

static bool decode(struct session *session, int cpu, struct reader *body, struct batch *batch,
                   struct record *record)
{
    const struct perf_state *state = session->backend_state;
    const struct map_entry *event = map_find(&state->events_by_id, reader_u64(body));
    struct sample_record *sample = &record->sample;

    (void)cpu;
    if (!event)
        return false;
    sample->event = (uint32_t)event->number;
    sample->period = records_period(session) ? reader_u64(body) : session->request.period;
    sample->kernel_frames = read_kernel_frames(body, batch);
    read_user_part(body, batch, sample);
    return true;
}

static uint64_t count_lost(struct session *session, uint32_t index)
{
    const struct perf_state *state = session->backend_state;
    uint64_t lost = 0;

    /* Older kernels report losses only in the ring, and not whose they were. */
    if (!state->counts_losses)
        return index == 0 ? session->reported_lost : 0;
    VECTOR_EACH (event, &session->events) {
        uint64_t values[2];

        if (event->role == ROLE_SAMPLING && event->index == index &&
            read(event->fd, values, sizeof(values)) == sizeof(values))
            lost += values[1];
    }
    return lost;
}

static void close_backend(struct session *session)
{
    struct perf_state *state = session->backend_state;

    map_deinit(&state->events_by_id);
    free(state);
    free(session->tables);
}

const struct backend backend_perf = {
    .name = "perf",
    .open = open_backend,
    .follow = follow,
    .decode = decode,
    .lost = count_lost,
    .close = close_backend,
};
