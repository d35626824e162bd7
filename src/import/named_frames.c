#include "import/named_frames.h"

#include "base/text.h"

static bool is_spelt_as_unnamed(const char *name)
{
    return name[0] == '[' && strstr(name, "+0x") && text_ends_with(name, "]");
}

struct named_call named_call_of(struct profile *profile, const char *name, uint32_t object,
                                enum frame_kind kind)
{
    struct named_call call = {.object = object, .kind = kind};

    if (strcmp(name, "[truncated]") == 0)
        return (struct named_call){.kind = FRAME_CUT};
    if (!*name || strcmp(name, "[unknown]") == 0)
        call.function = profile_unknown_function(profile, object);
    else if (is_spelt_as_unnamed(name))
        call.function = profile_function_without_symbol(profile, name, object);
    else
        call.function = profile_function(profile, name, object);
    return call;
}

uint32_t named_object(struct profile *profile, const char *path, const char *identity)
{
    uint32_t object = profile_object(profile, path, identity);

    if (object)
        profile->objects.items[object].problem = OBJECT_NAMED_ELSEWHERE;
    return object;
}

enum frame_kind frame_kind_of_object(const char *path)
{
    if (text_starts_with(path, "[kernel") || text_starts_with(path, "[guest.kernel") ||
        strstr(path, "/vmlinux") || text_ends_with(path, ".ko") || strstr(path, ".ko."))
        return FRAME_KERNEL;
    if (strcmp(path, "[jit]") == 0 || text_starts_with(path, "[JIT]") || strstr(path, "/jitted-") ||
        (strstr(path, "/perf-") && text_ends_with(path, ".map")))
        return FRAME_JIT;
    return FRAME_NATIVE;
}

void named_stack_deinit(struct named_stack *stack)
{
    VECTOR_FREE(&stack->calls);
    VECTOR_FREE(&stack->levels);
    VECTOR_FREE(&stack->by_function);
}

void named_stack_add(struct named_stack *stack, struct named_call call)
{
    /* A caller's address is that of the instruction after its call. */
    if (!stack->import->options->keeps_symbol_offsets || call.kind != FRAME_NATIVE)
        call.symbol_offset = 0;
    else if (stack->calls.count > 0 && call.symbol_offset > 1)
        call.symbol_offset--;
    if (stack->calls.count < STACK_DEPTH_LIMIT - 1)
        VECTOR_PUSH(&stack->calls, call);
    else
        stack->is_too_deep = true;
}

static bool calls_match(const struct named_call *a, const struct named_call *b)
{
    return a->function == b->function && a->file == b->file && a->line == b->line &&
           a->object == b->object && a->kind == b->kind && a->is_inlined == b->is_inlined &&
           a->symbol_offset == b->symbol_offset;
}

/* With no offset to tell frames apart by, their location does it. */
static uint32_t frame_at(struct profile *profile, const struct named_call *call, uint32_t location)
{
    if (call->kind == FRAME_CUT)
        return profile_frame(profile, (struct frame){.address = CUT_NONE, .kind = FRAME_CUT});

    uint64_t address =
        (uint64_t)call->symbol_offset << SYMBOL_OFFSET_SHIFT | location / FRAME_VARIANT_LIMIT;

    return profile_frame(profile, (struct frame){.address = address,
                                                 .object = call->object,
                                                 .kind = call->kind,
                                                 .variant = location % FRAME_VARIANT_LIMIT + 1,
                                                 .location = location});
}

static size_t inline_depth(const struct profile *profile, uint32_t location)
{
    size_t depth = 0;

    for (; location; location = profile->locations.items[location].inlined_into)
        depth++;
    return depth;
}

static const struct known_call *look_up(struct named_stack *stack, struct named_call call,
                                        uint32_t inlined_into)
{
    struct profile *profile = stack->import->profile;

    if (call.function >= stack->by_function.count)
        VECTOR_RESIZE(&stack->by_function, profile->functions.count);

    struct known_call *known = &stack->by_function.items[call.function];
    struct location location = {.function = call.function,
                                .file = call.file,
                                .line = call.line,
                                .inlined_into = inlined_into};

    if (!known->frame || known->inlined_into != inlined_into || !calls_match(&known->call, &call)) {
        *known = (struct known_call){.call = call, .inlined_into = inlined_into};
        known->location = call.kind == FRAME_CUT ? 0 : profile_location(profile, location);
        known->frame = frame_at(profile, &call, known->location);
    }
    return known;
}

/* An inlined call takes the place of the frame that it is in. */
static struct named_level level_after(struct named_stack *stack, struct named_level outer,
                                      struct named_call call)
{
    struct profile *profile = stack->import->profile;
    bool is_inside = call.is_inlined && outer.location &&
                     (outer.call.kind == FRAME_KERNEL) == (call.kind == FRAME_KERNEL) &&
                     inline_depth(profile, outer.location) < INLINE_DEPTH_LIMIT;
    const struct known_call *known = look_up(stack, call, is_inside ? outer.location : 0);
    uint32_t caller = is_inside ? outer.caller : outer.stack;

    return (struct named_level){call, known->location, caller,
                                profile_stack(profile, caller, known->frame)};
}

uint32_t named_stack_finish(struct named_stack *stack)
{
    size_t shared = 0;

    if (stack->is_too_deep) {
        VECTOR_PUSH(&stack->calls, (struct named_call){.kind = FRAME_CUT});
        profile_add_noticef(stack->import->profile,
                            "stacks were truncated at the limit of 65,536 frames");
        stack->is_too_deep = false;
    }
    for (; stack->calls.count && shared < stack->levels.count &&
           calls_match(&VECTOR_LAST(&stack->calls), &stack->levels.items[shared].call);
         stack->calls.count--)
        shared++;
    stack->levels.count = shared;

    struct named_level level = shared ? VECTOR_LAST(&stack->levels) : (struct named_level){0};

    for (; stack->calls.count; stack->calls.count--) {
        level = level_after(stack, level, VECTOR_LAST(&stack->calls));
        VECTOR_PUSH(&stack->levels, level);
    }
    return level.stack;
}
