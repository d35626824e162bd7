#include "capture/jit_frames.h"

#include "symbol/perf_map.h"

#include <inttypes.h>

struct runtime {
    struct perf_map *map; /* NULL if the process was gone before we could look at it */
    uint32_t object;
    uint64_t round;
    VECTOR(uint32_t) unnamed;
};

static void refresh(struct jit_frames *jit, struct runtime *runtime)
{
    struct error *error = runtime->map ? perf_map_refresh(runtime->map) : NULL;

    runtime->round = jit->round;
    if (error)
        profile_add_notice(jit->profile, error->message);
    error_free(error);
}

static struct runtime *get_runtime(struct jit_frames *jit, struct process *process)
{
    struct map_entry *entry = map_insert(&jit->runtimes, process->pid);
    struct runtime *runtime = entry->pointer;

    if (!runtime) {
        SCOPED_FREE char *identity =
            xasprintf("pid-%" PRIu32 "-%" PRIu64, process->pid, process->image);

        entry->pointer = runtime = xcalloc(1, sizeof(*runtime));
        runtime->object = profile_object(jit->profile, "[jit]", identity);
        /* A server may have given up root since it started. */
        tracker_refresh_view(jit->tracker, process);
        if (process->view)
            runtime->map = perf_map_new(process->view, process->inner_pid);
    }
    if (runtime->round != jit->round)
        refresh(jit, runtime);
    return runtime;
}

static void name_frame(struct profile *profile, uint32_t frame, uint32_t function)
{
    profile_name_frame(profile, frame,
                       profile_location(profile, (struct location){.function = function}));
}

uint32_t jit_frames_get(struct jit_frames *jit, struct process *process, uint64_t address)
{
    struct profile *profile = jit->profile;
    struct runtime *runtime = get_runtime(jit, process);
    struct perf_map_entry entry;
    bool is_named = runtime->map && perf_map_find(runtime->map, address, &entry);
    uint32_t frame =
        profile_frame(profile, (struct frame){
                                   .address = address,
                                   .object = runtime->object,
                                   .kind = FRAME_JIT,
                                   .variant = is_named ? entry.serial % FRAME_VARIANT_LIMIT + 1 : 0,
                               });

    if (profile->frames.items[frame].location)
        return frame;
    if (is_named) {
        name_frame(profile, frame, profile_function(profile, entry.name, runtime->object));
    } else {
        name_frame(profile, frame, profile_unknown_function(profile, runtime->object));
        profile->objects.items[runtime->object].problem = OBJECT_NO_MAP;
        VECTOR_PUSH(&runtime->unnamed, frame);
    }
    return frame;
}

static void retry(struct jit_frames *jit, struct runtime *runtime)
{
    struct profile *profile = jit->profile;
    size_t kept = 0;

    if (!runtime->map || runtime->unnamed.count == 0)
        return;
    refresh(jit, runtime);
    VECTOR_EACH (frame, &runtime->unnamed) {
        struct perf_map_entry entry;

        if (perf_map_find(runtime->map, profile->frames.items[*frame].address, &entry))
            name_frame(profile, *frame, profile_function(profile, entry.name, runtime->object));
        else
            runtime->unnamed.items[kept++] = *frame;
    }
    runtime->unnamed.count = kept;
    if (kept == 0)
        profile->objects.items[runtime->object].problem = OBJECT_FINE;
}

void jit_frames_retry(struct jit_frames *jit)
{
    MAP_EACH (entry, &jit->runtimes)
        retry(jit, entry->pointer);
}

static void free_runtime(struct runtime *runtime)
{
    if (runtime->map)
        perf_map_free(runtime->map);
    VECTOR_FREE(&runtime->unnamed);
    free(runtime);
}

void jit_frames_forget(struct jit_frames *jit, uint32_t pid)
{
    struct runtime *runtime = map_get_pointer(&jit->runtimes, pid);

    if (!runtime)
        return;
    retry(jit, runtime);
    free_runtime(runtime);
    map_remove(&jit->runtimes, pid);
}

void jit_frames_deinit(struct jit_frames *jit)
{
    MAP_EACH (entry, &jit->runtimes)
        free_runtime(entry->pointer);
    map_deinit(&jit->runtimes);
}
