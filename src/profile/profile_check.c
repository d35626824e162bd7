#include "profile/profile_check.h"

/* Views spell out every inlined frame of every stack, so their number is bounded too. */
static const uint64_t EXPANSION_BASE = 1 << 24;
static const uint64_t EXPANSION_PER_STACK = 16;

static struct error *dangling(const char *row)
{
    return error_new("%s refers to something that is not there", row);
}

static struct error *check_ids(const struct profile *profile)
{
    size_t strings = profile->strings.texts.count;

    VECTOR_EACH (object, &profile->objects)
        if (object->path >= strings || object->identity >= strings)
            return dangling("an object");
    VECTOR_EACH (function, &profile->functions)
        if (function->name >= strings || function->object >= profile->objects.count)
            return dangling("a function");
    for (size_t id = 1; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.items[id];

        if (location->function >= profile->functions.count || location->file >= strings ||
            location->inlined_into >= id)
            return dangling("a location");
    }
    VECTOR_EACH (frame, &profile->frames)
        if (frame->object >= profile->objects.count || frame->location >= profile->locations.count)
            return dangling("a frame");
    for (size_t id = 1; id < profile->stacks.count; id++)
        if (profile->stacks.items[id].caller >= id ||
            profile->stacks.items[id].frame >= profile->frames.count)
            return dangling("a stack");
    VECTOR_EACH (thread, &profile->threads)
        if (thread->name >= strings)
            return dangling("a thread");
    return NULL;
}

static struct error *check_depths(const struct profile *profile)
{
    SCOPED_FREE uint32_t *inline_depths = xcalloc(profile->locations.count, sizeof(uint32_t));
    SCOPED_FREE uint32_t *depths = xcalloc(profile->stacks.count, sizeof(uint32_t));
    uint64_t expansion = 0;

    for (size_t id = 1; id < profile->locations.count; id++)
        inline_depths[id] = inline_depths[profile->locations.items[id].inlined_into] + 1;
    inline_depths[0] = 1;
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        uint32_t frames = inline_depths[profile->frames.items[stack->frame].location];

        depths[id] = depths[stack->caller] + frames;
        expansion += frames;
        if (depths[id] > STACK_DEPTH_LIMIT)
            return error_new("a stack has more than %d frames", STACK_DEPTH_LIMIT);
    }
    if (expansion > EXPANSION_BASE + EXPANSION_PER_STACK * profile->stacks.count)
        return error_new("its stacks hold too many inlined frames");
    return NULL;
}

struct error *profile_check(const struct profile *profile)
{
    TRY(check_ids(profile));
    return check_depths(profile);
}
