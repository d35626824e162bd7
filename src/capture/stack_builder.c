#include "capture/stack_builder.h"

#include "base/hash.h"

void stack_builder_deinit(struct stack_builder *builder)
{
    jit_frames_deinit(&builder->jit);
    unwind_cache_deinit(&builder->unwind);
    map_deinit(&builder->first_names);
    map_deinit(&builder->python_frames);
    VECTOR_FREE(&builder->user.frames);
    for (size_t i = 0; i < RECENT_STACK_COUNT; i++)
        VECTOR_FREE(&builder->recent[i].levels);
}

void stack_builder_move_to(struct stack_builder *builder, struct profile *profile)
{
    builder->profile = profile;
    namer_move_to(builder->namer, profile);
    map_deinit(&builder->python_frames);
    jit_frames_move_to(&builder->jit, profile);
    for (size_t i = 0; i < RECENT_STACK_COUNT; i++)
        builder->recent[i].levels.count = 0;
}

void stack_builder_forget_objects(struct stack_builder *builder, struct profile *profile)
{
    builder->kernel_object = 0;
    map_deinit(&builder->first_names);
    namer_forget_objects(builder->namer);
    jit_frames_copy_objects(&builder->jit, profile);
}

/* Takes the frames that were walked in the kernel, as far as its idea of the mappings was right.
 * The first frame in a mapping that it did not know is still right; what it led to is not. */
static bool take_kernel_walk(struct stack_builder *builder, struct process *process,
                             const struct record_batch *batch, const struct sample_record *sample)
{
    const uint64_t *addresses = record_batch_bytes(batch, sample->user_frames);
    const struct mapping *mapping = NULL;

    for (size_t i = 0; i < sample->user_frames.size / sizeof(*addresses); i++) {
        VECTOR_PUSH(&builder->user.frames, addresses[i]);
        if (sample->has_given_frames ||
            (mapping && addresses[i] >= mapping->start && addresses[i] < mapping->end))
            continue;

        struct mapping *found = address_space_find(&process->space, addresses[i]);

        if (!found || !found->first_version || found->first_version > sample->version)
            return false;
        mapping = found;
    }
    return true;
}

static enum cut_reason find_user_frames(struct stack_builder *builder, struct process *process,
                                        const struct record_batch *batch,
                                        const struct record *record)
{
    const struct sample_record *sample = &record->sample;

    if (!take_kernel_walk(builder, process, batch, sample))
        return CUT_MAPPING_CHANGED;
    if (!sample->needs_walk)
        return sample->cut;

    struct stack_copy copy = {
        .pieces = record_batch_bytes(batch, sample->pieces),
        .size = sample->pieces.size,
        .beyond = sample->cut,
        .chain = record_batch_bytes(batch, sample->pointer_chain),
        .chain_count = sample->pointer_chain.size / sizeof(uint64_t),
        .live_tid = builder->reads_live_stacks ? record->task.tid : 0,
    };

    return walk_stack(&builder->unwind, &process->space,
                      *(const struct unwind_state *)record_batch_bytes(batch, sample->state), &copy,
                      &builder->user);
}

/* Not 0 for a file that has the path and build id of an earlier one, and other symbols. */
static uint32_t variant_of(struct stack_builder *builder, const struct code_object *object)
{
    uint32_t hash = elf_file_names_hash(object->file);
    struct map_entry *first = map_insert(&builder->first_names, object->profile_object);

    if (!first->number)
        first->number = hash + UINT64_C(1);
    return first->number == hash + UINT64_C(1) ? 0 : hash % FRAME_VARIANT_LIMIT + 1;
}

static uint32_t profile_object_of(struct stack_builder *builder, struct code_object *object)
{
    struct profile *profile = builder->profile;

    if (object->profile_object)
        return object->profile_object;
    object->profile_object =
        profile_object(profile, object->path, object->identity ? object->identity : "");
    if (object->file)
        object->variant = variant_of(builder, object);
    else
        profile->objects.items[object->profile_object].problem =
            object->finder ? OBJECT_NOT_FOUND : OBJECT_UNREADABLE;
    builder->has_new_object = true;
    return object->profile_object;
}

/* Adds the frame, and asks for its name if it is new. */
static uint32_t add_frame(struct stack_builder *builder, struct frame frame,
                          struct code_object *object)
{
    size_t known = builder->profile->frames.count;
    uint32_t id = profile_frame(builder->profile, frame);

    if (id == known && (object ? object->file != NULL : !builder->has_other_kernel))
        namer_add(builder->namer, id, object);
    return id;
}

static uint32_t unknown_frame(struct profile *profile)
{
    /* Row 0 has the key of zeros, and means "none". */
    return profile_frame(profile, (struct frame){.kind = FRAME_UNKNOWN, .variant = 1});
}

/* Its object is its source file. Its address is its line, below a hash of its function's name. */
static uint32_t python_frame(struct stack_builder *builder, uint64_t word)
{
    const unsigned line_bits = 20;
    struct profile *profile = builder->profile;
    const struct map_entry *known = map_find(&builder->python_frames, word);
    struct python_position position;

    if (known)
        return (uint32_t)known->number;

    bool is_found = python_locate(builder->python, word, &position);
    uint64_t name = hash_bytes(position.function, strlen(position.function), 0) >> (line_bits + 1);
    uint32_t object = profile_object(profile, position.file[0] ? position.file : "[python]", "");
    uint32_t frame =
        profile_frame(profile, (struct frame){.address = (name << line_bits) + position.line,
                                              .object = object,
                                              .kind = FRAME_INTERPRETED});
    struct location location = {.function = profile_function(profile, position.function, object),
                                .file = profile_string(profile, position.file),
                                .line = position.line};

    if (!profile->frames.items[frame].location)
        profile_name_frame(profile, frame, profile_location(profile, location));
    if (is_found)
        map_insert(&builder->python_frames, word)->number = frame;
    return frame;
}

static uint32_t user_frame(struct stack_builder *builder, struct process *process,
                           const struct mapping *mapping, uint64_t address)
{
    if (builder->python && python_is_frame(address))
        return python_frame(builder, address);
    if (!mapping || mapping->kind == MAPPING_UPROBES)
        return unknown_frame(builder->profile);
    if (mapping->kind == MAPPING_GENERATED)
        return jit_frames_get(&builder->jit, process, address);

    struct frame frame = {.address = address - mapping->bias, .kind = FRAME_NATIVE};

    frame.object = profile_object_of(builder, mapping->object);
    frame.variant = mapping->object->variant;
    return add_frame(builder, frame, mapping->object);
}

static uint32_t push_user_frames(struct stack_builder *builder, struct process *process,
                                 struct recent_stack *recent, uint32_t stack)
{
    const struct mapping *mapping = NULL;
    size_t left = builder->user.frames.count;
    size_t shared = 0;

    if (recent->image != process->image || recent->changes != process->space.changes ||
        recent->base != stack)
        *recent = (struct recent_stack){process->image,
                                        process->space.changes,
                                        stack,
                                        {recent->levels.items, 0, recent->levels.capacity}};
    for (; left && shared < recent->levels.count &&
           recent->levels.items[shared].address == builder->user.frames.items[left - 1];
         left--)
        stack = recent->levels.items[shared++].stack;
    recent->levels.count = shared;
    for (bool is_lasting = true; left; left--) {
        uint64_t address = builder->user.frames.items[left - 1];

        if (!mapping || address < mapping->start || address >= mapping->end)
            mapping = address_space_find(&process->space, address);
        stack =
            profile_stack(builder->profile, stack, user_frame(builder, process, mapping, address));
        /* Generated code can change without a new mapping. */
        is_lasting &= mapping
                          ? mapping->kind == MAPPING_FILE
                          : python_is_frame(address) && map_find(&builder->python_frames, address);
        if (is_lasting)
            VECTOR_PUSH(&recent->levels, (struct stack_level){address, stack});
    }
    return stack;
}

static struct frame kernel_frame(struct stack_builder *builder, uint64_t address)
{
    if (!builder->kernel_object)
        builder->kernel_object = profile_object(builder->profile, "[kernel]", "");
    return (struct frame){
        .address = address, .object = builder->kernel_object, .kind = FRAME_KERNEL};
}

static uint32_t push_kernel_frames(struct stack_builder *builder, const uint64_t *addresses,
                                   size_t count, uint32_t stack)
{
    for (size_t i = count; i-- > 0;) {
        /* All but the innermost are return addresses. */
        struct frame frame = kernel_frame(builder, addresses[i] - (i > 0));

        stack = profile_stack(builder->profile, stack, add_frame(builder, frame, NULL));
    }
    return stack;
}

uint32_t stack_builder_build(struct stack_builder *builder, struct process *process,
                             const struct record_batch *batch, const struct record *record,
                             bool *is_cut)
{
    struct profile *profile = builder->profile;
    const struct sample_record *sample = &record->sample;
    size_t kernel_count = sample->kernel_frames.size / sizeof(uint64_t);
    enum cut_reason cut = CUT_NONE;
    uint32_t stack = 0;

    builder->jit.time_ns = record->time_ns;
    builder->user.frames.count = 0;
    if (sample->has_user_part)
        cut = find_user_frames(builder, process, batch, record);
    if (sample->precise_pc && builder->user.frames.count)
        builder->user.frames.items[0] = sample->precise_pc;
    /* Between two programs a thread has the old one's registers and the new one's memory. */
    if (kernel_count && cut &&
        (sample->is_in_exec ||
         (process->is_starting && cut == CUT_UNMAPPED_CODE && builder->user.frames.count == 1))) {
        builder->user.frames.count = 0;
        cut = CUT_NONE;
    }
    process->is_starting &= builder->user.frames.count == 0;
    if (builder->python && builder->user.frames.count)
        cut = python_weave(builder->python, process,
                           (struct python_frames){record_batch_bytes(batch, sample->python_frames),
                                                  sample->python_frames.size / sizeof(uint64_t),
                                                  sample->holds_still ? record->task.tid : 0},
                           cut, &builder->user);
    if (!cut && kernel_count >= builder->kernel_depth_limit)
        cut = CUT_KERNEL_DEPTH_LIMIT;
    *is_cut = cut != CUT_NONE;
    if (cut)
        stack = profile_stack(
            profile, 0, profile_frame(profile, (struct frame){.address = cut, .kind = FRAME_CUT}));
    stack = push_user_frames(builder, process,
                             &builder->recent[record->task.tid % RECENT_STACK_COUNT], stack);
    stack = push_kernel_frames(builder, record_batch_bytes(batch, sample->kernel_frames),
                               kernel_count, stack);
    return stack ? stack : profile_stack(profile, 0, unknown_frame(profile));
}

uint32_t stack_builder_unsampled(struct stack_builder *builder)
{
    struct profile *profile = builder->profile;
    struct frame raw = kernel_frame(builder, 0);
    uint32_t frame = profile_frame(profile, raw);
    uint32_t function = profile_function(profile, "[kernel, not sampled]", raw.object);

    profile_name_frame(profile, frame,
                       profile_location(profile, (struct location){.function = function}));
    return profile_stack(profile, 0, frame);
}
