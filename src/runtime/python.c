#include "runtime/python.h"

#include "base/file.h"
#include "base/text.h"
#include "runtime/python/live.h"
#include "runtime/python/weave.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

static const size_t CODES_MEMORY_LIMIT = 16 * MIB;
static const size_t EXAMINED_LIMIT = 65536;

struct python_process {
    struct python_interpreter interpreter;
    const struct python_build *build;
    const struct code_object *object; /* only to compare with */
    bool has_greenlets;
};

struct python {
    const struct runtime_host *host;
    bool is_enabled;
    struct python_connector connector;
    /* These wait for the first interpreter. */
    bool has_tried_kernel;
    struct python_maps maps;
    struct python_state *state; /* NULL unless connected */
    struct ring_buffer *ring;

    struct map builds;    /* by object number */
    struct map examined;  /* the numbers of objects that are no interpreter */
    struct map processes; /* by pid */
    struct python_codes codes;
    struct user_stack live_words;
    uint64_t stacks;
    uint64_t flawed_stacks;
    uint64_t early_stacks; /* taken before the kernel knew of their interpreter */
    bool has_blamed_sampler;
};

static void *open_python(const struct runtime_host *host)
{
    struct python *python = xcalloc(1, sizeof(*python));

    python->host = host;
    return python;
}

static void free_values(struct map *map)
{
    MAP_EACH (entry, map)
        free(entry->pointer);
    map_deinit(map);
}

static void close_python(void *state)
{
    struct python *python = state;

    ring_buffer__free(python->ring);
    if (python->state)
        munmap(python->state, sizeof(*python->state));
    free_values(&python->builds);
    free_values(&python->processes);
    map_deinit(&python->examined);
    python_codes_deinit(&python->codes);
    VECTOR_FREE(&python->live_words.frames);
    free(python);
}

void python_enable(struct python *python, struct python_connector connector)
{
    python->is_enabled = true;
    python->connector = connector;
}

bool python_runs_in(const struct python *python, uint32_t pid)
{
    return map_find(&python->processes, pid) != NULL;
}

static int take_chunk(void *context, void *data, size_t size)
{
    const size_t header_size = offsetof(struct python_chunk, data);

    if (size >= header_size)
        python_codes_add(context, data, size - header_size);
    return 0;
}

static struct error *connect_to_kernel(struct python *python)
{
    TRY(python->connector.connect(python->connector.context, &python->maps));
    python->ring = ring_buffer__new(python->maps.ring, take_chunk, &python->codes, NULL);

    void *state = python->ring ? mmap(NULL, sizeof(*python->state), PROT_READ | PROT_WRITE,
                                      MAP_SHARED, python->maps.state, 0)
                               : MAP_FAILED;

    if (state == MAP_FAILED)
        return error_system(errno, "cannot share memory with the kernel");
    python->state = state;
    return NULL;
}

static bool reach_kernel(struct python *python)
{
    struct error *error =
        python->connector.connect && !python->has_tried_kernel ? connect_to_kernel(python) : NULL;

    python->has_tried_kernel = true;
    if (error)
        runtime_notice(python->host, "Python's functions are missing: %s", error->message);
    error_free(error);
    return python->state != NULL;
}

static bool has_telling_name(const struct code_object *object)
{
    const char *name = path_basename(object->path);

    return text_starts_with(name, "python") || text_starts_with(name, "libpython");
}

static const struct python_build *build_of(struct python *python, struct code_object *object)
{
    struct python_build *build = map_get_pointer(&python->builds, object->number);

    if (build || map_find(&python->examined, object->number) ||
        (object->state == OBJECT_IS_OPEN && !has_telling_name(object)) ||
        code_object_load(object) != OBJECT_IS_ELF)
        return build;
    build = python_build_read(object);
    if (python->examined.count == EXAMINED_LIMIT)
        map_deinit(&python->examined);
    map_insert(build ? &python->builds : &python->examined, object->number)->pointer = build;
    return build;
}

static void add_process(struct python *python, uint32_t pid, const struct mapping *mapping,
                        const struct python_build *build)
{
    uint64_t loop = build->loop_parts[0].start + mapping->bias;

    if (loop < mapping->start || loop >= mapping->end)
        return;

    struct python_process *known = xmalloc(sizeof(*known));
    uint64_t shift = loop - build->loop_address;

    *known = (struct python_process){
        {build->runtime_address + shift, build->code_type_address + shift, build->layout},
        build,
        mapping->object,
        false};
    map_insert(&python->processes, pid)->pointer = known;
    if (reach_kernel(python) &&
        bpf_map_update_elem(python->maps.processes, &pid, &known->interpreter, BPF_ANY) != 0)
        runtime_notice(python->host,
                       "some Python processes have only native frames: there were more than %d, "
                       "or memory ran out",
                       PYTHON_PROCESS_LIMIT);
}

static void recognise(void *state, struct process *process, const struct mapping *mapping)
{
    struct python *python = state;
    struct python_process *known = map_get_pointer(&python->processes, process->pid);

    if (known)
        known->has_greenlets |= strstr(mapping->object->path, "/_greenlet.") != NULL;
    if (known || !python->is_enabled)
        return;

    const struct python_build *build = build_of(python, mapping->object);

    if (!build)
        return;
    if (!build->refusal[0])
        add_process(python, process->pid, mapping, build);
    /* Of a whole system, only those that were sampled matter. */
    else if (mapping->is_wanted)
        runtime_notice(python->host,
                       "%s is %s, so it has only native frames; hotline reads the usual builds of "
                       "3.9 to 3.13",
                       mapping->object->path, build->refusal);
}

static void forget(void *state, const struct process *process)
{
    struct python *python = state;
    struct python_process *known = map_get_pointer(&python->processes, process->pid);

    if (!known)
        return;
    if (python->state)
        bpf_map_delete_elem(python->maps.processes, &process->pid);
    map_remove(&python->processes, process->pid);
    free(known);
}

static void tick(void *state, bool is_last)
{
    const struct python *python = state;

    /* A few are caught while the interpreter relinks its frames. */
    if (is_last && python->flawed_stacks > 1 && python->flawed_stacks * 100 > python->stacks)
        runtime_notice(python->host,
                       "in %" PRIu64 " of %" PRIu64 " Python stacks, some frames could not be read",
                       python->flawed_stacks, python->stacks);
    if (is_last && python->early_stacks > 1 && python->early_stacks * 100 > python->stacks)
        runtime_notice(python->host,
                       "%" PRIu64 " of %" PRIu64
                       " Python stacks have only native frames, as happens in the "
                       "first milliseconds of an interpreter",
                       python->early_stacks, python->stacks);
}

const struct runtime runtime_python = {
    .open = open_python,
    .close = close_python,
    .recognise = recognise,
    .forget = forget,
    .tick = tick,
};

/* Returns whether the code of every frame is known. */
static bool fetch_codes(struct python *python, const struct python_frames *frames)
{
    /* Also when all is known: codes that lose their place in `seen` are described again, and
     * would leave no room for a new one. */
    if (python->ring)
        ring_buffer__consume(python->ring);
    for (size_t i = 0; i < frames->count; i++) {
        uint64_t id = python_frame_id(frames->words[i]);

        if (id != PYTHON_ID_NONE && id != PYTHON_ID_TOO_DEEP &&
            !python_codes_find(&python->codes, frames->words[i], NULL))
            return false;
    }
    return true;
}

/* For a program that makes code without end. What it still runs is described again. */
static void bound_codes(struct python *python)
{
    if (python->codes.memory < CODES_MEMORY_LIMIT)
        return;
    python_codes_deinit(&python->codes);
    if (python->state)
        memset(python->state->seen, 0, sizeof(python->state->seen));
}

/* 3.13 runs a frame of its own, with no source, between a class's caller and its `__init__`. */
static void drop_trampolines(const struct python *python, struct user_stack *stack)
{
    size_t kept = 0;

    VECTOR_EACH (frame, &stack->frames)
        if (!python_is_frame(*frame) || !python_codes_is_trampoline(&python->codes, *frame))
            stack->frames.items[kept++] = *frame;
    stack->frames.count = kept;
}

/* For a stack that runs Python code, and came with none of its frames. */
static void note_unread(struct python *python)
{
    if (python->state) {
        python->stacks++;
        python->early_stacks++;
    } else if (!python->connector.connect && !python->has_blamed_sampler) {
        python->has_blamed_sampler = true;
        runtime_notice(python->host,
                       "running Python code has only native frames with the perf sampler; its own "
                       "need --sampler bpf, and so root");
    }
}

enum cut_reason python_weave(struct python *python, struct process *process,
                             struct python_frames frames, enum cut_reason cut,
                             struct user_stack *stack)
{
    const struct python_process *known = map_get_pointer(&python->processes, process->pid);

    if (!known)
        return cut;
    bound_codes(python);
    if (!frames.count && frames.blocked_tid) {
        python->live_words.frames.count = 0;
        python_read_live(&known->interpreter, frames.blocked_tid, &python->codes,
                         &python->live_words);
        frames.words = python->live_words.frames.items;
        frames.count = python->live_words.frames.count;
    }

    const struct python_weaving weaving = {known->build,    known->object,
                                           &process->space, frames.words,
                                           frames.count,    !cut && !known->has_greenlets,
                                           cut != CUT_NONE};

    if (!frames.count) {
        if (python_runs_loop(&weaving, stack))
            note_unread(python);
        return cut;
    }

    bool is_named = fetch_codes(python, &frames);
    enum weaving_outcome outcome = python_weave_frames(&weaving, stack);

    python->stacks++;
    python->flawed_stacks += !is_named || outcome == WEAVING_FAILED;
    if (known->build->layout.minor_version >= 13)
        drop_trampolines(python, stack);
    return outcome == WEAVING_TOO_DEEP ? CUT_DEPTH_LIMIT : cut;
}

bool python_locate(const struct python *python, uint64_t frame, struct python_position *position)
{
    *position = (struct python_position){"[unknown Python function]", "", 0};
    return python_codes_find(&python->codes, frame, position);
}
