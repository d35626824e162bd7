/* The sampler that needs only perf events: the kernel copies registers and stack, and user space
 * does the whole walk. */
#include "sample/session.h"

#include "sys/perf_features.h"

#include <errno.h>
#include <unistd.h>

static const size_t RING_BUDGET = 16 * MIB;
static const size_t USUAL_RING = 2 * MIB;
static const size_t SMALLEST_RING = 256 * KIB;
static const size_t FRUGAL_RING_BUDGET = 4 * MIB;
/* Each sample takes 64 KB of a ring, so above this rate small rings would lose many. */
static const uint64_t FRUGAL_RATE_LIMIT = 1000;

enum {
    /* The most that a record's 16-bit size allows. The kernel takes off what else is in it. */
    STACK_COPY_SIZE = 65528,
    ROW_CAPACITY = 1 << 22,
    FRUGAL_ROW_CAPACITY = 1 << 18,
};

struct event_reading {
    uint64_t value;
    uint64_t id;
    uint64_t lost; /* where the kernel counts that */
};

struct perf_state {
    struct map events_by_id;
    bool counts_losses;
    uint64_t lost_by_retired[SAMPLED_EVENT_LIMIT];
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
    struct event_reading reading;

    attributes.sample_type =
        PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN | (records_period(session) ? PERF_SAMPLE_PERIOD : 0);
    attributes.read_format = PERF_FORMAT_ID | (state->counts_losses ? FORMAT_LOST : 0);
    if (!session->lacks_user_stacks) {
        attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        /* Frame pointers are the only way to the goroutine from Go's other stack. */
        attributes.exclude_callchain_user = ARCH_HAS_LINK_REGISTER;
        attributes.sample_regs_user = ARCH_PERF_MASK;
        attributes.sample_stack_user = STACK_COPY_SIZE;
    }

    int fd = session_add_event(session, attributes, session_scope(session, tid, rings->cpu), rings,
                               (struct open_event){.role = ROLE_SAMPLING, .index = index});

    /* The ioctl for the id came with Linux 3.12. */
    if (fd < 0 || read(fd, &reading, sizeof(reading)) <= 0)
        return false;
    map_insert(&state->events_by_id, reading.id)->number = index;
    return true;
}

static bool add_timers(struct session *session, int tid)
{
    VECTOR_EACH (rings, &session->rings) {
        for (uint32_t index = 0; index < session->request.event_count; index++)
            if (!add_sampling_event(session, rings, tid, index))
                return false;
        if (session->request.mode != MODE_CPU && session->sees_kernel &&
            !add_sampling_event(session, rings, tid, WAIT_EVENT))
            return false;
    }
    return true;
}

static bool follow(struct session *session, int tid)
{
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
        if ((session->records_switches || session->request.mode != MODE_CPU) &&
            session_add_event(
                session, switches, scope, rings,
                (struct open_event){.role = ROLE_SAMPLING, .index = SAMPLED_EVENT_LIMIT}) < 0)
            return false;
    }
    return add_timers(session, tid);
}

static size_t ring_size(const struct session *session)
{
    size_t cpus = session->cpus.online.count;

    if (session->request.is_frugal && session->request.mode == MODE_CPU &&
        sample_request_frequency(&session->request) <= FRUGAL_RATE_LIMIT)
        return FRUGAL_RING_BUDGET / cpus;
    return RING_BUDGET / cpus > USUAL_RING ? RING_BUDGET / cpus : USUAL_RING;
}

static struct error *open_backend(struct session *session)
{
    struct perf_state *state = xcalloc(1, sizeof(*state));

    session->backend_state = state;
    if (session->request.mode != MODE_CPU && !perf_has_feature(FEATURE_SWITCH_RECORDS))
        return error_hint(
            error_new("--mode %s needs Linux 4.3 or later", mode_names[session->request.mode]),
            "-e context-switches, to see where threads block");
    session->misses_wait_stacks = session->request.mode != MODE_CPU;
    /* The rings count lost switches too. */
    state->counts_losses =
        session->request.mode == MODE_CPU && perf_has_feature(FEATURE_LOST_COUNTS);
    session->lacks_user_stacks = !perf_has_feature(FEATURE_USER_STACKS);
    /* Pages of this that are never written cost nothing. */
    session->row_capacity = session->request.is_frugal ? FRUGAL_ROW_CAPACITY : ROW_CAPACITY;
    session->tables = xcalloc(1, unwind_tables_size(session->row_capacity));
    TRY(session_open_rings(session, ring_size(session), SMALLEST_RING));
    if (!target_is_family(&session->request.target) && !follow(session, -1))
        return session_explain(session, errno);
    return NULL;
}

/* The kernel's frames and then, if they were asked for, the user's; a mark comes before each. */
static void read_chain(struct reader *body, struct record_batch *batch,
                       struct sample_record *sample)
{
    uint64_t count = reader_u64(body);
    struct reader chain = reader_slice(body, count * sizeof(uint64_t));
    struct span *frames = &sample->kernel_frames;

    while (reader_left(&chain)) {
        uint64_t address = reader_u64(&chain);

        if (address >= PERF_CONTEXT_MAX) {
            frames = address == PERF_CONTEXT_USER ? &sample->user_frames : &sample->kernel_frames;
            *frames = (struct span){(uint32_t)batch->bytes.size, 0};
            continue;
        }
        /* A caller's frame is inside its call. */
        address -= frames == &sample->user_frames && frames->size;
        frames->size += record_batch_store(batch, &address, sizeof(address)).size;
    }
    sample->has_user_part = sample->has_given_frames = sample->user_frames.size != 0;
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

static void read_user_part(struct reader *body, struct record_batch *batch,
                           struct sample_record *sample)
{
    uint64_t abi = reader_u64(body);
    struct unwind_state state;

    sample->pointer_chain = sample->user_frames;
    sample->user_frames = (struct span){0};
    sample->has_user_part = sample->has_given_frames = false;
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    read_registers(body, &state);

    uint64_t room = reader_u64(body);
    const uint8_t *stack = reader_bytes(body, room);
    uint64_t size = room ? reader_u64(body) : 0;

    /* io_uring's workers have registers, all zero. */
    sample->has_user_part = sample->needs_walk = state.pc != 0;
    /* A system call's stack is always there, unless the call is doing away with it. */
    sample->is_in_exec =
        size == 0 && arch_may_be_in_exec(state.pc, state.registers) && sample->kernel_frames.size;
    sample->cut = size == room ? CUT_COPY_LIMIT : CUT_STACK_UNREADABLE;
    sample->state = record_batch_store(batch, &state, sizeof(state));
    sample->pieces.offset = (uint32_t)batch->bytes.size;
    if (stack && size <= room)
        stack_piece_append(&batch->bytes, state.registers[ARCH_SP], stack, size);
    sample->pieces.size = (uint32_t)batch->bytes.size - sample->pieces.offset;
}

static bool decode(struct session *session, int cpu, struct reader *body,
                   struct record_batch *batch, struct record *record)
{
    const struct perf_state *state = session->backend_state;
    const struct map_entry *event = map_find(&state->events_by_id, reader_u64(body));
    struct sample_record *sample = &record->sample;

    (void)cpu;
    if (!event)
        return false;
    sample->event = (uint32_t)event->number;
    sample->period = records_period(session) ? reader_u64(body) : session->request.period;
    read_chain(body, batch, sample);
    if (!session->lacks_user_stacks)
        read_user_part(body, batch, sample);
    return true;
}

static uint64_t lost_by(const struct open_event *event)
{
    struct event_reading reading;

    return read(event->fd, &reading, sizeof(reading)) == sizeof(reading) ? reading.lost : 0;
}

static void retire(struct session *session, const struct open_event *event)
{
    struct perf_state *state = session->backend_state;

    if (state->counts_losses)
        state->lost_by_retired[event->index] += lost_by(event);
}

static uint64_t count_lost(struct session *session, uint32_t index)
{
    const struct perf_state *state = session->backend_state;
    uint64_t lost = state->lost_by_retired[index];

    /* Older kernels report losses only in the ring, and not whose they were. */
    if (!state->counts_losses)
        return index == 0 ? session->reported_lost : 0;
    VECTOR_EACH (event, &session->events)
        if (event->role == ROLE_SAMPLING && event->index == index)
            lost += lost_by(event);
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
    .add_timers = add_timers,
    .retire = retire,
    .decode = decode,
    .lost = count_lost,
    .close = close_backend,
};
