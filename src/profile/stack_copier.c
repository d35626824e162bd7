#include "profile/stack_copier.h"

void stack_copier_init(struct stack_copier *copier, const struct profile *source,
                       struct profile *copy)
{
    *copier = (struct stack_copier){
        .source = source,
        .copy = copy,
        .locations = xcalloc(source->locations.count, sizeof(uint32_t)),
        .frames = xcalloc(source->frames.count, sizeof(uint32_t)),
        .stacks = xcalloc(source->stacks.count, sizeof(uint32_t)),
    };
}

void stack_copier_deinit(struct stack_copier *copier)
{
    free(copier->locations);
    free(copier->frames);
    free(copier->stacks);
}

static const char *text_of(const struct stack_copier *copier, uint32_t string)
{
    return profile_text(copier->source, string);
}

static uint32_t copy_object(struct stack_copier *copier, uint32_t id)
{
    const struct object *object = &copier->source->objects.items[id];
    uint32_t copy = profile_object(copier->copy, text_of(copier, object->path),
                                   text_of(copier, object->identity));

    copier->copy->objects.items[copy].problem = object->problem;
    return copy;
}

static uint32_t copy_function(struct stack_copier *copier, uint32_t id)
{
    struct function function = copier->source->functions.items[id];

    function.name = profile_string(copier->copy, text_of(copier, function.name));
    function.object = copy_object(copier, function.object);
    return INTERN_ROW(&copier->copy->function_index, &copier->copy->functions, sizeof(function),
                      &function);
}

static uint32_t copy_location(struct stack_copier *copier, uint32_t id)
{
    const struct location *rows = copier->source->locations.items;
    SCOPED_VECTOR(uint32_t) missing = {0};

    for (uint32_t at = id; at && !copier->locations[at]; at = rows[at].inlined_into)
        VECTOR_PUSH(&missing, at);
    while (missing.count > 0) {
        uint32_t at = missing.items[--missing.count];
        struct location location = rows[at];

        location.relative_part = 0;
        location.function = copy_function(copier, location.function);
        location.file = profile_string(copier->copy, text_of(copier, location.file));
        location.inlined_into = copier->locations[location.inlined_into];
        copier->locations[at] = profile_location(copier->copy, location);
    }
    return copier->locations[id];
}

static uint32_t copy_frame(struct stack_copier *copier, uint32_t id)
{
    struct frame frame = copier->source->frames.items[id];

    if (!copier->frames[id]) {
        frame.object = copy_object(copier, frame.object);
        frame.location = copy_location(copier, frame.location);
        copier->frames[id] = profile_frame(copier->copy, frame);
    }
    return copier->frames[id];
}

uint32_t stack_copier_copy(struct stack_copier *copier, uint32_t id)
{
    const struct stack *rows = copier->source->stacks.items;
    SCOPED_VECTOR(uint32_t) missing = {0};

    for (uint32_t at = id; at && !copier->stacks[at]; at = rows[at].caller)
        VECTOR_PUSH(&missing, at);
    while (missing.count > 0) {
        uint32_t at = missing.items[--missing.count];

        copier->stacks[at] = profile_stack(copier->copy, copier->stacks[rows[at].caller],
                                           copy_frame(copier, rows[at].frame));
    }
    return copier->stacks[id];
}
