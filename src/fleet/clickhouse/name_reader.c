#include "fleet/clickhouse/name_reader.h"

#include "fleet/clickhouse/schema.h"

void name_reader_deinit(struct name_reader *names)
{
    map_deinit(&names->missing_stacks);
    map_deinit(&names->missing_frames);
}

/* The writer gives nothing the one id that a map cannot hold. */
static uint64_t key_of(uint64_t id)
{
    return id == MAP_NO_KEY ? STACK_LOST : id;
}

void name_reader_add_sum(struct name_reader *names, uint64_t stack_id, struct sample sum)
{
    map_insert(&names->missing_stacks, key_of(stack_id))->number =
        names->profile->new_samples.count;
    VECTOR_PUSH(&names->profile->new_samples, sum);
}

/* False if it was not missing. */
static bool take_missing(struct map *missing, uint64_t id, size_t *place)
{
    const struct map_entry *entry = map_find(missing, key_of(id));

    if (!entry)
        return false;
    *place = entry->number;
    map_remove(missing, key_of(id));
    return true;
}

static uint32_t frame_for(struct name_reader *names, uint64_t id)
{
    struct map_entry *entry = map_insert(&names->missing_frames, key_of(id));

    if (!entry->number) {
        entry->number = names->profile->frames.count;
        VECTOR_PUSH(&names->profile->frames, (struct frame){0});
    }
    return (uint32_t)entry->number;
}

/* The stack before, from its root. */
struct trail {
    VECTOR(struct step {
        uint64_t frame_id;
        uint32_t stack;
    }) steps;
};

/* The table is sorted by frames, so most of a stack is that of the row before. */
static uint32_t add_stack(struct name_reader *names, struct trail *trail, struct native_array ids)
{
    size_t shared = 0;

    while (shared < ids.count && shared < trail->steps.count &&
           trail->steps.items[shared].frame_id == ids.items[shared].number)
        shared++;
    trail->steps.count = shared;

    uint32_t stack = shared ? VECTOR_LAST(&trail->steps).stack : 0;

    for (size_t i = shared; i < ids.count; i++) {
        stack = profile_stack(names->profile, stack, frame_for(names, ids.items[i].number));
        VECTOR_PUSH(&trail->steps, (struct step){ids.items[i].number, stack});
    }
    return stack;
}

void name_reader_take_stacks(struct name_reader *names, const struct native_rows *stacks)
{
    struct trail trail = {0};

    for (size_t row = 0, place; row < stacks->count; row++) {
        if (!take_missing(&names->missing_stacks, native_number(stacks, row, STACKS_ID), &place))
            continue;

        struct sample *sum = &names->profile->new_samples.items[place];

        sum->thread = profile_thread(names->profile, 0, 0, native_text(stacks, row, STACKS_THREAD));
        sum->stack = add_stack(names, &trail, native_array(stacks, row, STACKS_FRAMES));
    }
    VECTOR_FREE(&trail.steps);
}

static uint32_t add_object(struct profile *profile, const struct native_rows *frames, size_t row)
{
    const char *path = native_text(frames, row, FRAMES_OBJECT);
    uint64_t problem = native_number(frames, row, FRAMES_PROBLEM);
    uint32_t object = profile_object(profile, path, native_text(frames, row, FRAMES_BUILD_ID));

    if (object && problem != OBJECT_FINE && problem <= OBJECT_NO_MAP)
        profile->objects.items[object].problem = (uint32_t)problem;
    return object;
}

static uint32_t add_location(struct profile *profile, uint32_t object,
                             const struct native_rows *frames, size_t row)
{
    struct native_array functions = native_array(frames, row, FRAMES_FUNCTIONS);
    struct native_array unnamed = native_array(frames, row, FRAMES_UNNAMED);
    struct native_array files = native_array(frames, row, FRAMES_FILES);
    struct native_array lines = native_array(frames, row, FRAMES_LINES);
    uint32_t outer = 0;

    for (size_t i = functions.count; i-- > 0;) {
        const char *name = functions.items[i].text;
        struct location location = {
            .function = i < unnamed.count && unnamed.items[i].number
                            ? profile_function_without_symbol(profile, name, object)
                            : profile_function(profile, name, object),
            .file = i < files.count ? profile_string(profile, files.items[i].text) : 0,
            .line = i < lines.count ? (uint32_t)lines.items[i].number : 0,
            .inlined_into = outer,
        };

        outer = profile_location(profile, location);
    }
    return outer;
}

/* Most frames have no address, so the variant tells them apart. */
static struct frame located(struct frame frame, uint32_t location)
{
    frame.location = location;
    frame.variant = location % FRAME_VARIANT_LIMIT;
    return frame;
}

static struct frame read_frame(struct profile *profile, const struct native_rows *frames,
                               size_t row)
{
    uint64_t kind = native_number(frames, row, FRAMES_KIND);
    struct frame frame = {.address = native_number(frames, row, FRAMES_ADDRESS),
                          .kind = kind < FRAME_KIND_COUNT ? kind : FRAME_UNKNOWN};

    if (kind == FRAME_CUT) {
        frame.address = frame.address < CUT_REASON_COUNT ? frame.address : CUT_NONE;
        return frame;
    }
    frame.object = add_object(profile, frames, row);
    return located(frame, add_location(profile, frame.object, frames, row));
}

void name_reader_take_frames(struct name_reader *names, const struct native_rows *frames)
{
    for (size_t row = 0, place; row < frames->count; row++)
        if (take_missing(&names->missing_frames, native_number(frames, row, FRAMES_ID), &place))
            names->profile->frames.items[place] = read_frame(names->profile, frames, row);
}

static struct frame stand_in_frame(struct profile *profile, const char *name)
{
    struct location location = {.function = profile_function(profile, name, 0)};

    return located((struct frame){0}, profile_location(profile, location));
}

void give_stand_in(struct profile *profile, struct sample *sum, const char *name)
{
    sum->thread = profile_thread(profile, 0, 0, name);
    sum->stack = profile_stack(profile, 0, profile_frame(profile, stand_in_frame(profile, name)));
}

void name_reader_finish(struct name_reader *names)
{
    struct profile *profile = names->profile;

    MAP_EACH (frame, &names->missing_frames)
        profile->frames.items[frame->number] = stand_in_frame(profile, MISSING_NAME);
    MAP_EACH (stack, &names->missing_stacks)
        give_stand_in(profile, &profile->new_samples.items[stack->number], MISSING_NAME);
    if (names->missing_stacks.count || names->missing_frames.count)
        profile_add_noticef(profile,
                            "%zu stacks and %zu frames show as " MISSING_NAME
                            ": their rows were removed from the store.",
                            names->missing_stacks.count, names->missing_frames.count);
}
