#include "trace/stacks.h"

#include "base/file.h"
#include "trace/stack_collector.h"
#include "trace/stack_names.h"

#include <inttypes.h>

enum {
    BUILD_ID_SIZE = 20,
    /* Remembered beside those that the script's maps have room for. */
    SPARE_STACKS = 16384,
    /* Stacks are told apart, so as to count each once, until there are this many. */
    FLAWED_LIMIT = 65536,
};

static const char LOST_STACK[] = "[lost stack]";

struct stacks {
    bool shows_debug_info;
    struct stack_needs needs;
    struct stack_library library;
    struct stack_collector *collector; /* NULL if the script has no use for one */
    struct stack_names names;

    struct buffer text; /* the lines, each with its terminator */
    VECTOR(const char *) lines;

    /* Of the stacks that have been shown. */
    struct map flawed;
    uint64_t lost;
    uint64_t cut[CUT_REASON_COUNT];
};

static void add_probed_files(struct stack_needs *needs, const struct attach_points *points)
{
    for (size_t i = 0; i < points->count; i++) {
        const char *path = points->items[i].binary;

        if (path && (!needs->files.count || strcmp(path, VECTOR_LAST(&needs->files)) != 0))
            VECTOR_PUSH(&needs->files, path);
    }
}

static struct error *start_collecting(struct stacks *stacks, const struct plan *plan,
                                      const struct stacks_options *options)
{
    struct stack_needs *needs = &stacks->needs;

    needs->user_stacks = plan->uses_user_stacks;
    needs->python_frames = plan->uses_user_stacks && !options->is_native_only;
    needs->processes = plan->uses_user_stacks || plan->uses_user_symbols;
    needs->stack_limit = SPARE_STACKS;
    /* A key may hold a kernel stack and a user one. */
    for (size_t i = 0; i < plan->map_count; i++)
        needs->stack_limit += 2 * (size_t)plan->maps[i].capacity;
    for (size_t i = 0; i < options->pid_count; i++)
        VECTOR_PUSH(&needs->pids, (uint32_t)options->pids[i]);
    for (size_t i = 0; i < plan->program_count; i++)
        add_probed_files(needs, &plan->programs[i].points);
    TRY(stack_library_open(needs, &stacks->library));
    return stack_collector_start(needs, &stacks->library, &stacks->collector);
}

struct error *stacks_open(const struct plan *plan, const struct stacks_options *options,
                          struct stacks **opened)
{
    struct stacks *stacks = xcalloc(1, sizeof(*stacks));
    struct error *error = NULL;

    stacks->shows_debug_info = plan->config.show_debug_info;
    stacks->names.demangles = plan->config.cpp_demangle;
    stacks->names.debug_folders = options->debug_folders;
    stacks->names.debug_source = options->debug_source;
    if (plan->uses_kernel_stacks || plan->uses_user_stacks || plan->uses_user_symbols)
        error = start_collecting(stacks, plan, options);
    if (error)
        stacks_close(TAKE(stacks));
    *opened = stacks;
    return error;
}

void stacks_close(struct stacks *stacks)
{
    if (!stacks)
        return;
    stack_collector_free(stacks->collector);
    stack_library_close(&stacks->library);
    stack_names_deinit(&stacks->names);
    buffer_deinit(&stacks->text);
    VECTOR_FREE(&stacks->needs.pids);
    VECTOR_FREE(&stacks->needs.files);
    VECTOR_FREE(&stacks->lines);
    map_deinit(&stacks->flawed);
    free(stacks);
}

struct error *stacks_load(struct stacks *stacks, struct ebpf_load_request request,
                          struct ebpf_verdict *verdict, int *fd)
{
    request.library = stacks->library.code;
    return stacks->collector ? stack_collector_load(stacks->collector, &request, verdict, fd)
                             : ebpf_load(&request, verdict, fd);
}

void stacks_finish_loading(struct stacks *stacks)
{
    if (stacks->collector)
        stack_collector_finish_loading(stacks->collector);
}

static void append_count(struct buffer *out, uint64_t count, const char *what, const char *why)
{
    if (count)
        buffer_printf(out, "WARNING: %" PRIu64 " %s %s: %s\n", count,
                      count == 1 ? "stack was" : "stacks were", what, why);
}

void stacks_append_notices(struct stacks *stacks, struct buffer *out)
{
    if (!stacks->collector)
        return;
    append_count(out, __atomic_load_n(&stacks->library.state->skipped, __ATOMIC_RELAXED),
                 "left empty", "too many probes were under way on one CPU");
    append_count(out, stacks->lost, "lost",
                 "new ones came faster than they could be read, or more than max_map_keys allows");
    for (unsigned reason = CUT_NONE + 1; reason < CUT_REASON_COUNT; reason++)
        append_count(out, stacks->cut[reason], "cut short", cut_reason_describe(reason)->cause);
    if (stack_collector_has_lost_history(stacks->collector))
        buffer_append_string(out,
                             "WARNING: records of new processes and libraries came too fast and "
                             "some were lost, so some stacks may be cut or misnamed\n");
    stack_collector_append_notices(stacks->collector, out);
    buffer_append(out, stacks->names.warnings.data, stacks->names.warnings.size);
}

uint64_t stacks_canonical_id(struct stacks *stacks, uint64_t id)
{
    return id && stacks->collector ? stack_collector_canonical_id(stacks->collector, id) : id;
}

static void count_flaw(struct stacks *stacks, uint64_t id, uint64_t *count)
{
    if (stacks->flawed.count == FLAWED_LIMIT)
        map_deinit(&stacks->flawed);
    *count += map_insert(&stacks->flawed, id >> 1)->number++ == 0;
}

static void end_line(struct stacks *stacks)
{
    buffer_append_byte(&stacks->text, '\0');
}

/* Starts the lines afresh. Returns NULL if they need no more. */
static const struct known_stack *begin_lines(struct stacks *stacks, uint64_t id)
{
    stacks->text.size = 0;
    if (!id || !stacks->collector)
        return NULL;

    const struct known_stack *stack = stack_collector_find(stacks->collector, id);

    if (!stack) {
        count_flaw(stacks, id, &stacks->lost);
        buffer_append(&stacks->text, LOST_STACK, sizeof(LOST_STACK));
    } else if (stack->cut) {
        count_flaw(stacks, id, &stacks->cut[stack->cut % CUT_REASON_COUNT]);
    }
    return stack;
}

static struct stack_lines finish_lines(struct stacks *stacks)
{
    const char *text = (const char *)stacks->text.data;

    stacks->lines.count = 0;
    for (size_t at = 0; at < stacks->text.size; at += strlen(text + at) + 1)
        VECTOR_PUSH(&stacks->lines, text + at);
    return (struct stack_lines){stacks->lines.items, stacks->lines.count};
}

void stacks_allow_waiting(struct stacks *stacks)
{
    stacks->names.may_wait = true;
}

static uint64_t pc_of(const struct known_frame *frame)
{
    return frame->address + frame->is_return;
}

static struct frame_name name_of(struct stacks *stacks, const struct known_stack *stack,
                                 const struct known_frame *frame)
{
    return stack_names_of_frame(&stacks->names, stack, frame,
                                stacks->shows_debug_info ? NAMES_AND_LINES : NAMES_ONLY);
}

static void append_function(struct buffer *out, const struct frame_name *name,
                            const struct known_frame *frame)
{
    if (name->count)
        buffer_printf(out, "%s+%" PRIu64, name->in_full, name->offset + frame->is_return);
    else
        buffer_printf(out, "0x%" PRIx64, pc_of(frame));
}

static void append_position(struct buffer *out, const struct source_location *location)
{
    if (location->file)
        buffer_printf(out, "@%s:%" PRIu32, location->file, location->line);
}

typedef void frame_writer(struct stacks *stacks, const struct known_stack *stack,
                          const struct known_frame *frame);

static void write_plain(struct stacks *stacks, const struct known_stack *stack,
                        const struct known_frame *frame)
{
    struct frame_name name = name_of(stacks, stack, frame);

    for (size_t i = 0; i + 1 < name.count; i++) {
        buffer_printf(&stacks->text, "[inlined] %s", name.locations[i].function);
        append_position(&stacks->text, &name.locations[i]);
        end_line(stacks);
    }
    append_function(&stacks->text, &name, frame);
    if (name.count)
        append_position(&stacks->text, &name.locations[name.count - 1]);
}

static void write_like_perf(struct stacks *stacks, const struct known_stack *stack,
                            const struct known_frame *frame)
{
    struct frame_name name = name_of(stacks, stack, frame);

    for (size_t i = 0; i + 1 < name.count; i++) {
        buffer_printf(&stacks->text, "%" PRIx64 " %s (inlined)", pc_of(frame),
                      name.locations[i].function);
        end_line(stacks);
    }
    buffer_printf(&stacks->text, "%" PRIx64 " ", pc_of(frame));
    append_function(&stacks->text, &name, frame);
    if (stack->process)
        buffer_printf(&stacks->text, " (%s)", frame->object ? frame->object->path : "[unknown]");
}

static void write_raw(struct stacks *stacks, const struct known_stack *stack,
                      const struct known_frame *frame)
{
    (void)stack;
    buffer_printf(&stacks->text, "%" PRIx64, pc_of(frame));
}

static void write_build_id(struct stacks *stacks, const struct known_stack *stack,
                           const struct known_frame *frame)
{
    const struct elf_file *file = frame->object ? frame->object->file : NULL;

    if (!file || !file->build_id_size) {
        write_raw(stacks, stack, frame);
        return;
    }
    buffer_append_hex(&stacks->text, file->build_id, file->build_id_size);
    for (size_t size = file->build_id_size; size < BUILD_ID_SIZE; size++)
        buffer_append_string(&stacks->text, "00");
    buffer_printf(&stacks->text, " 0x%02" PRIx64, pc_of(frame) - frame->bias);
}

static void write_folded(struct stacks *stacks, const struct known_stack *stack,
                         const struct known_frame *frame)
{
    struct frame_name name = name_of(stacks, stack, frame);

    for (size_t i = 0; i + 1 < name.count; i++) {
        buffer_printf(&stacks->text, "%s_[i]", name.locations[i].function);
        end_line(stacks);
    }
    if (name.count)
        buffer_append_string(&stacks->text, name.locations[name.count - 1].function);
    else if (frame->object)
        buffer_printf(&stacks->text, "[%s+0x%" PRIx64 "]", path_basename(frame->object->path),
                      frame->address - frame->bias);
    else
        buffer_append_string(&stacks->text, "[unknown]");
    if (!stack->process)
        buffer_append_string(&stacks->text, "_[k]");
}

/* It has no address, so it looks the same in every mode. */
static void write_interpreted(struct stacks *stacks, const struct known_frame *frame)
{
    buffer_append_string(&stacks->text, frame->interpreted->function);
    append_position(&stacks->text, frame->interpreted);
}

static void write_frames(struct stacks *stacks, const struct known_stack *stack,
                         const struct type *type, frame_writer *write)
{
    for (size_t i = 0; stack && i < stack->count && i < type->stack_limit; i++) {
        if (stack->frames[i].interpreted && write != write_folded)
            write_interpreted(stacks, &stack->frames[i]);
        else
            write(stacks, stack, &stack->frames[i]);
        end_line(stacks);
    }
}

struct stack_lines stacks_describe(struct stacks *stacks, const struct type *type, uint64_t id)
{
    static frame_writer *const writers[] = {[STACK_BPFTRACE] = write_plain,
                                            [STACK_PERF] = write_like_perf,
                                            [STACK_RAW] = write_raw,
                                            [STACK_BUILD_ID] = write_build_id};

    write_frames(stacks, begin_lines(stacks, id), type, writers[type->stack_mode]);
    return finish_lines(stacks);
}

struct stack_lines stacks_fold(struct stacks *stacks, const struct type *type, uint64_t id)
{
    const struct known_stack *stack = begin_lines(stacks, id);

    write_frames(stacks, stack, type, write_folded);
    if (stack && stack->cut) {
        buffer_append_string(&stacks->text, "[truncated]");
        end_line(stacks);
    }
    return finish_lines(stacks);
}

static void append_symbol(struct frame_name name, uint64_t address, struct buffer *out)
{
    if (name.count)
        buffer_append_string(out, name.in_full);
    else
        buffer_printf(out, "%#" PRIx64, address);
}

void stacks_append_kernel_symbol(struct stacks *stacks, uint64_t address, struct buffer *out)
{
    append_symbol(stack_names_of_kernel(&stacks->names, address), address, out);
}

void stacks_append_user_symbol(struct stacks *stacks, struct usym_value value, struct buffer *out)
{
    const struct known_stack *place =
        stacks->collector ? stack_collector_locate(stacks->collector, value.process, value.address)
                          : NULL;

    append_symbol(place ? stack_names_of_frame(&stacks->names, place, place->frames, NAMES_ONLY)
                        : (struct frame_name){0},
                  value.address, out);
}
