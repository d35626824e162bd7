#include "profile/profile.h"

#include "base/buffer.h"

#include "base/file.h"

#include <inttypes.h>

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    profile_string(profile, "");
    VECTOR_RESIZE(&profile->objects, 1);
    VECTOR_RESIZE(&profile->functions, 1);
    VECTOR_RESIZE(&profile->locations, 1);
    VECTOR_RESIZE(&profile->frames, 1);
    VECTOR_RESIZE(&profile->stacks, 1);
    VECTOR_RESIZE(&profile->threads, 1);
}

/* The indexes are built again if the copy ever needs them. */
void profile_init_copy(struct profile *profile, const struct profile *source)
{
    *profile = (struct profile){.started_unix_ns = source->started_unix_ns,
                                .duration_ns = source->duration_ns};
    VECTOR_COPY(&profile->strings.texts, &source->strings.texts);
    VECTOR_COPY(&profile->objects, &source->objects);
    VECTOR_COPY(&profile->functions, &source->functions);
    VECTOR_COPY(&profile->locations, &source->locations);
    VECTOR_COPY(&profile->frames, &source->frames);
    VECTOR_COPY(&profile->stacks, &source->stacks);
    VECTOR_COPY(&profile->threads, &source->threads);
    VECTOR_COPY(&profile->events, &source->events);
    VECTOR_COPY(&profile->counters, &source->counters);
    VECTOR_COPY(&profile->properties, &source->properties);
    VECTOR_COPY(&profile->notices, &source->notices);
}

void profile_deinit(struct profile *profile)
{
    string_table_deinit(&profile->strings);
    VECTOR_FREE(&profile->objects);
    VECTOR_FREE(&profile->functions);
    VECTOR_FREE(&profile->locations);
    VECTOR_FREE(&profile->frames);
    VECTOR_FREE(&profile->stacks);
    VECTOR_FREE(&profile->threads);
    VECTOR_FREE(&profile->events);
    VECTOR_FREE(&profile->counters);
    VECTOR_FREE(&profile->properties);
    VECTOR_FREE(&profile->notices);
    VECTOR_FREE(&profile->new_samples);
    VECTOR_FREE(&profile->newly_named);
    row_index_deinit(&profile->object_index);
    row_index_deinit(&profile->function_index);
    row_index_deinit(&profile->location_index);
    row_index_deinit(&profile->frame_index);
    row_index_deinit(&profile->stack_index);
    row_index_deinit(&profile->thread_index);
}

bool is_event_of_waits(const char *name)
{
    return strcmp(name, "off-cpu") == 0 || strcmp(name, "wall") == 0;
}

bool event_has_waits(const struct profile *profile, struct event event)
{
    return is_event_of_waits(profile_text(profile, event.name));
}

uint32_t profile_string(struct profile *profile, const char *text)
{
    return string_table_intern(&profile->strings, text);
}

uint32_t profile_object(struct profile *profile, const char *path, const char *identity)
{
    struct object object = {.path = profile_string(profile, path)};

    object.identity = profile_string(profile, identity);
    return INTERN_ROW(&profile->object_index, &profile->objects, offsetof(struct object, problem),
                      &object);
}

static uint32_t intern_function(struct profile *profile, const char *name, uint32_t object,
                                bool is_unnamed)
{
    struct function function = {profile_string(profile, name), object, is_unnamed};

    return INTERN_ROW(&profile->function_index, &profile->functions, sizeof(function), &function);
}

uint32_t profile_function(struct profile *profile, const char *name, uint32_t object)
{
    return intern_function(profile, name, object, false);
}

uint32_t profile_function_without_symbol(struct profile *profile, const char *name, uint32_t object)
{
    return intern_function(profile, name, object, true);
}

uint32_t profile_unknown_function(struct profile *profile, uint32_t object)
{
    return intern_function(profile, "[unknown]", object, true);
}

char *profile_offset_name(const struct profile *profile, uint32_t object, uint64_t offset)
{
    const char *file = path_basename(profile_text(profile, profile->objects.items[object].path));
    int length = (int)strlen(file);

    /* "[vdso]" gives "[vdso+0x10]". */
    if (file[0] == '[' && file[length - 1] == ']') {
        file++;
        length -= 2;
    }
    return xasprintf("[%.*s+0x%" PRIx64 "]", length, file, offset);
}

uint32_t profile_unnamed_function(struct profile *profile, uint32_t object, uint64_t offset)
{
    if (!object)
        return profile_unknown_function(profile, 0);

    SCOPED_FREE char *name = profile_offset_name(profile, object, offset);

    return intern_function(profile, name, object, true);
}

uint32_t profile_location(struct profile *profile, struct location location)
{
    return INTERN_ROW(&profile->location_index, &profile->locations, sizeof(location), &location);
}

uint32_t profile_frame(struct profile *profile, struct frame frame)
{
    return INTERN_ROW(&profile->frame_index, &profile->frames, offsetof(struct frame, location),
                      &frame);
}

uint32_t profile_stack(struct profile *profile, uint32_t caller, uint32_t frame)
{
    struct stack stack = {caller, frame};
    uint32_t next = caller + 1;

    /* Callees come after their caller, and the first mostly straight after. This spares most
     * look-ups, each of which misses the cache. */
    if (caller && next == profile->stacks.count)
        VECTOR_PUSH(&profile->stacks, stack);
    if (caller && next < profile->stacks.count && profile->stacks.items[next].caller == caller &&
        profile->stacks.items[next].frame == frame)
        return next;
    return INTERN_ROW(&profile->stack_index, &profile->stacks, sizeof(stack), &stack);
}

uint32_t profile_thread(struct profile *profile, uint32_t pid, uint32_t tid, const char *name)
{
    struct thread thread = {pid, tid, profile_string(profile, name)};

    return INTERN_ROW(&profile->thread_index, &profile->threads, sizeof(thread), &thread);
}

uint32_t profile_event(struct profile *profile, const char *name, const char *unit)
{
    uint32_t name_id = profile_string(profile, name);

    VECTOR_EACH (event, &profile->events)
        if (event->name == name_id)
            return (uint32_t)(event - profile->events.items);
    VECTOR_PUSH(&profile->events,
                (struct event){.name = name_id, .unit = profile_string(profile, unit)});
    return (uint32_t)profile->events.count - 1;
}

void profile_name_frame(struct profile *profile, uint32_t frame, uint32_t location)
{
    if (profile->frames.items[frame].location == location)
        return;
    profile->frames.items[frame].location = location;
    VECTOR_PUSH(&profile->newly_named, frame);
}

void profile_set_counter(struct profile *profile, const char *name, uint64_t value)
{
    uint32_t name_id = profile_string(profile, name);

    VECTOR_EACH (counter, &profile->counters) {
        if (counter->name == name_id) {
            counter->value = value;
            return;
        }
    }
    VECTOR_PUSH(&profile->counters, (struct counter){name_id, value});
}

void profile_set_property(struct profile *profile, const char *name, const char *value)
{
    uint32_t name_id = profile_string(profile, name);
    uint32_t value_id = profile_string(profile, value);

    VECTOR_EACH (property, &profile->properties) {
        if (property->name == name_id) {
            property->value = value_id;
            return;
        }
    }
    VECTOR_PUSH(&profile->properties, (struct property){name_id, value_id});
}

const char *thread_name(const struct profile *profile, const struct thread *thread)
{
    return thread->name ? profile_text(profile, thread->name) : "[unknown]";
}

void profile_add_notice(struct profile *profile, const char *text)
{
    uint32_t id = profile_string(profile, text);

    VECTOR_EACH (notice, &profile->notices)
        if (*notice == id)
            return;
    VECTOR_PUSH(&profile->notices, id);
}

void profile_copy_facts(struct profile *profile, const struct profile *source)
{
    profile->started_unix_ns = source->started_unix_ns;
    profile->duration_ns = source->duration_ns;
    VECTOR_EACH (event, &source->events) {
        uint32_t name = profile_string(profile, profile_text(source, event->name));
        uint32_t unit = profile_string(profile, profile_text(source, event->unit));

        VECTOR_PUSH(&profile->events,
                    (struct event){.name = name, .unit = unit, .lost = event->lost});
    }
    VECTOR_EACH (counter, &source->counters)
        profile_set_counter(profile, profile_text(source, counter->name), counter->value);
    VECTOR_EACH (property, &source->properties)
        profile_set_property(profile, profile_text(source, property->name),
                             profile_text(source, property->value));
    VECTOR_EACH (notice, &source->notices)
        profile_add_notice(profile, profile_text(source, *notice));
}

void profile_add_noticef(struct profile *profile, const char *format, ...)
{
    SCOPED_BUFFER(text);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    profile_add_notice(profile, buffer_string(&text));
}
