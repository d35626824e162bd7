#include "capture/wait_stacks.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "process/blocked_walk.h"

static const size_t FIRST_COPY_SIZE = 32 * KIB;
static const size_t LARGEST_COPY_SIZE = 2 * MIB;

enum kernel_role {
    ROLE_PLAIN = 1,
    ROLE_TRACING,
    ROLE_IO
};

void wait_stacks_deinit(struct wait_stacks *stacks)
{
    kernel_symbols_free(stacks->kernel);
    map_deinit(&stacks->roles);
    record_batch_deinit(&stacks->batch);
}

static enum kernel_role role_of_name(const char *name)
{
    static const char *const TRACING[] = {"bpf_", "traceiter_", "perf_", "trace_", "probestub_"};

    name += strspn(name, "_");
    for (size_t i = 0; i < COUNT_OF(TRACING); i++)
        if (text_starts_with(name, TRACING[i]))
            return ROLE_TRACING;
    return text_starts_with(name, "io_schedule") ? ROLE_IO : ROLE_PLAIN;
}

static enum kernel_role role_of(struct wait_stacks *stacks, uint64_t address)
{
    struct map_entry *known = map_insert(&stacks->roles, address - 1);
    struct kernel_symbol symbol;

    if (!stacks->kernel)
        stacks->kernel = kernel_symbols_new();
    if (!known->number)
        known->number = kernel_symbols_find(stacks->kernel, address - 1, &symbol)
                            ? role_of_name(symbol.name)
                            : ROLE_PLAIN;
    return (enum kernel_role)known->number;
}

struct wait_stack wait_stack_of_sample(struct wait_stacks *stacks, struct process *process,
                                       const struct record_batch *batch,
                                       const struct record *record)
{
    /* Those that tell anything are among the innermost few. */
    const size_t telling_frames = 8;
    const uint64_t *addresses = record_batch_bytes(batch, record->sample.kernel_frames);
    size_t count = record->sample.kernel_frames.size / sizeof(*addresses);
    struct wait_stack stack = {.seen_ns = record->time_ns};
    const struct python *python = stacks->builder->python;
    struct record trimmed = *record;
    size_t first = 0;

    for (size_t i = 0; i < count && i < telling_frames; i++) {
        enum kernel_role role = addresses[i] ? role_of(stacks, addresses[i]) : ROLE_PLAIN;

        /* Our own program has no name where the kernel is told to keep those to itself. */
        if (role == ROLE_TRACING && i <= first + 1)
            first = i + 1;
        stack.is_in_io |= role == ROLE_IO;
    }
    trimmed.sample.kernel_frames.offset += (uint32_t)(first * sizeof(*addresses));
    trimmed.sample.kernel_frames.size -= (uint32_t)(first * sizeof(*addresses));
    stack.stack = stack_builder_build(stacks->builder, process, batch, &trimmed, &stack.is_cut);
    stack.is_rough = stack.is_cut || (python && !record->sample.python_frames.size &&
                                      python_runs_in(python, process->pid));
    return stack;
}

/* A frame that is known by name alone. */
static uint32_t push_named(struct profile *profile, uint32_t stack, const char *name,
                           uint32_t object, enum frame_kind kind)
{
    uint32_t function = profile_function(profile, name, object);
    uint32_t frame = profile_frame(
        profile, (struct frame){.address = function, .object = object, .kind = kind, .variant = 2});

    profile_name_frame(profile, frame,
                       profile_location(profile, (struct location){.function = function}));
    return profile_stack(profile, stack, frame);
}

static uint32_t push_kernel_names(struct profile *profile, uint32_t stack, char *lines)
{
    SCOPED_VECTOR(char *) names = {0};

    for (char *name; (name = strsep(&lines, "\n")) && *name;)
        VECTOR_PUSH(&names, name);
    for (size_t i = names.count; i-- > 0;)
        stack = push_named(profile, stack, names.items[i], profile_object(profile, "[kernel]", ""),
                           FRAME_KERNEL);
    return stack;
}

/* Makes the sample that the perf sampler would have, in the batch of `stacks`. */
static struct sample_record copy_user_part(struct wait_stacks *stacks, struct process *process,
                                           uint32_t tid, const struct blocked_place *place)
{
    struct buffer *bytes = &stacks->batch.bytes;
    struct sample_record sample = {.has_user_part = true, .needs_walk = true, .holds_still = true};

    for (size_t limit = FIRST_COPY_SIZE;; limit *= 8) {
        SCOPED_BUFFER(memory);
        enum cut_reason cut;

        blocked_thread_copy_stack(tid, place->sp, limit, &memory);
        bytes->size = 0;
        stack_piece_append(bytes, place->sp, memory.data, memory.size);
        sample.pieces.size = (uint32_t)bytes->size;
        sample.cut = memory.size > limit / 2 ? CUT_COPY_LIMIT : CUT_STACK_UNREADABLE;

        struct unwind_state state = blocked_walk_state(
            &stacks->builder->unwind, &process->space, place,
            &(struct stack_copy){.pieces = bytes->data, .size = bytes->size, .beyond = sample.cut},
            &cut);

        sample.state = record_batch_store(&stacks->batch, &state, sizeof(state));
        if (cut == CUT_NONE || sample.cut != CUT_COPY_LIMIT || limit >= LARGEST_COPY_SIZE)
            return sample;
    }
}

bool wait_stack_read(struct wait_stacks *stacks, struct process *process, struct proc_task thread,
                     struct wait_stack *stack)
{
    struct record record = {.time_ns = clock_now(CLOCK_MONOTONIC),
                            .task = {process->pid, thread.id}};
    struct blocked_place place;
    struct blocked_place later;

    if (!blocked_thread_place(thread.folder, &place)) {
        stacks->was_refused |= errno == EACCES || errno == EPERM;
        return false;
    }

    SCOPED_FREE char *kernel_names = blocked_thread_kernel_stack(thread.folder);
    bool has_user_part = place.pc && place.sp && process->space.mappings.count;

    if (has_user_part)
        record.sample = copy_user_part(stacks, process, thread.id, &place);
    if ((!has_user_part && !*kernel_names) || !blocked_thread_place(thread.folder, &later) ||
        memcmp(&place, &later, sizeof(place)) != 0)
        return false;
    *stack = (struct wait_stack){.seen_ns = record.time_ns};
    if (has_user_part)
        stack->stack =
            stack_builder_build(stacks->builder, process, &stacks->batch, &record, &stack->is_cut);
    stack->stack = push_kernel_names(stacks->builder->profile, stack->stack, kernel_names);
    return true;
}

struct wait_stack wait_stack_missing(struct profile *profile)
{
    struct frame frame = {.address = CUT_WAIT_NOT_SEEN, .kind = FRAME_CUT};

    return (struct wait_stack){.stack = profile_stack(profile, 0, profile_frame(profile, frame)),
                               .is_cut = true};
}

uint32_t wait_stack_end(struct profile *profile, uint32_t stack, enum wait_state state)
{
    static const char *const NAMES[] = {
        [WAIT_NONE] = "[running, not sampled]",
        [WAIT_SLEEP] = SLEEP_FRAME,
        [WAIT_IO] = IO_WAIT_FRAME,
        [WAIT_CPU] = CPU_WAIT_FRAME,
        [WAIT_FIRST_CPU] = CPU_WAIT_FRAME,
        [WAIT_UNKNOWN] = SLEEP_FRAME,
    };

    return push_named(profile, stack, NAMES[state], profile_object(profile, "[scheduler]", ""),
                      FRAME_UNKNOWN);
}
