#include "import/perf_data/frames.h"

enum {
    USUAL_CHAIN_LIMIT = 127
};

void frame_gatherer_deinit(struct frame_gatherer *gatherer)
{
    record_batch_deinit(&gatherer->batch);
    VECTOR_FREE(&gatherer->kernel);
    VECTOR_FREE(&gatherer->user);
}

/* All but the first are return addresses, which may lie past their function's end. */
static void add_user_frame(struct frame_gatherer *gatherer, uint64_t address)
{
    VECTOR_PUSH(&gatherer->user, address - (gatherer->user.count > 0));
}

static void read_chain(struct frame_gatherer *gatherer, struct reader chain, bool is_in_user)
{
    while (reader_left(&chain) > 0) {
        uint64_t address = reader_u64(&chain);

        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            is_in_user = address != (uint64_t)PERF_CONTEXT_KERNEL &&
                         address != (uint64_t)PERF_CONTEXT_HV &&
                         address != (uint64_t)PERF_CONTEXT_GUEST_KERNEL;
            /* The mark of a chain that comes later is followed by a number for it. */
            if (address == (uint64_t)PERF_CONTEXT_USER - 128)
                return;
        } else if (!is_in_user) {
            VECTOR_PUSH(&gatherer->kernel, address);
        } else if (address) {
            add_user_frame(gatherer, address);
        }
    }
}

/* With --call-graph lbr, the processor kept the calls that have not returned. */
static void read_branches(struct frame_gatherer *gatherer, struct reader branches)
{
    gatherer->user.count = gatherer->user.count > 0;
    while (reader_left(&branches) > 0) {
        struct reader entry = reader_slice(&branches, sizeof(struct perf_branch_entry));
        uint64_t from = reader_u64(&entry);

        if (gatherer->user.count == 0)
            VECTOR_PUSH(&gatherer->user, reader_u64(&entry));
        VECTOR_PUSH(&gatherer->user, from);
    }
}

static bool can_unwind(const struct perf_run *run, const struct recorded_event *event)
{
    return (!run->architecture || strcmp(run->architecture, ARCH_NAME) == 0) &&
           (event->user_registers & ARCH_PERF_MASK) == ARCH_PERF_MASK;
}

static struct unwind_state read_registers(uint64_t mask, struct reader registers)
{
    uint64_t words[ARCH_PERF_WORDS] = {0};
    struct unwind_state state;
    size_t count = 0;

    for (; mask; mask &= mask - 1) {
        uint64_t word = reader_u64(&registers);

        if (mask & -mask & ARCH_PERF_MASK)
            words[count++] = word;
    }
#define COPY_REGISTER(number, word) state.registers[number] = words[word];
    ARCH_PERF_REGISTERS(COPY_REGISTER)
#undef COPY_REGISTER
    state.pc = words[ARCH_PERF_PC];
    unwind_begin(&state);
    return state;
}

static void plan_walk(struct record_batch *batch, const struct recorded_event *event,
                      const struct perf_sample *sample, struct sample_record *record)
{
    struct unwind_state state = read_registers(event->user_registers, sample->registers);

    record->needs_walk = true;
    record->cut = sample->is_stack_full ? CUT_SHORT_COPY : CUT_STACK_UNREADABLE;
    record->state = record_batch_store(batch, &state, sizeof(state));
    record->pieces.offset = (uint32_t)batch->bytes.size;
    stack_piece_append(&batch->bytes, state.registers[ARCH_SP], sample->stack.at,
                       reader_left(&sample->stack));
    record->pieces.size = (uint32_t)batch->bytes.size - record->pieces.offset;
}

struct sample_record frame_gatherer_take(struct frame_gatherer *gatherer,
                                         const struct perf_run *run,
                                         const struct perf_sample *sample, uint16_t misc)
{
    const struct recorded_event *event = &run->events.items[sample->event];
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool is_in_user = mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_GUEST_USER;
    struct sample_record record = {.has_given_frames = true};
    struct record_batch *batch = &gatherer->batch;

    batch->bytes.size = gatherer->kernel.count = gatherer->user.count = 0;
    read_chain(gatherer, sample->chain, is_in_user);
    if (gatherer->kernel.count + gatherer->user.count >=
        (event->max_stack ? event->max_stack : USUAL_CHAIN_LIMIT))
        record.cut = CUT_CHAIN_LIMIT;
    if (!is_in_user && sample->ip && gatherer->kernel.count == 0)
        VECTOR_PUSH(&gatherer->kernel, sample->ip);

    bool has_copy = sample->registers_abi && event->sample_type & PERF_SAMPLE_STACK_USER &&
                    gatherer->user.count == 0;

    if (has_copy && can_unwind(run, event)) {
        plan_walk(batch, event, sample, &record);
    } else {
        if (has_copy)
            record.cut = CUT_OTHER_MACHINE;
        if (is_in_user && gatherer->user.count == 0)
            add_user_frame(gatherer, sample->ip);
        if (event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
            read_branches(gatherer, sample->branches);
    }
    record.has_user_part = true;
    record.precise_pc = is_in_user ? sample->ip : 0;
    record.kernel_frames = record_batch_store(batch, gatherer->kernel.items,
                                              gatherer->kernel.count * sizeof(uint64_t));
    record.user_frames =
        record_batch_store(batch, gatherer->user.items, gatherer->user.count * sizeof(uint64_t));
    return record;
}
