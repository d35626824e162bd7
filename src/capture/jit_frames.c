#include "capture/jit_frames.h"

#include "base/clock.h"
#include "base/hash.h"

#include <inttypes.h>

static const uint64_t FINISH_WAIT_NS = 3 * NS_PER_SECOND;
static const uint64_t SHORTEST_PERIOD_NS = 50 * NS_PER_MS;
static const uint64_t PERIODS_IN_AGE = 30;

/* A frame whose name may change, with the time of its first sample. */
struct open_frame {
    uint32_t frame;
    uint64_t time_ns;
    struct code_identity identity;
};

struct jit_process {
    struct generated_code *code;
    uint32_t object;
    uint64_t round;
    uint64_t changes; /* of its address space */
    VECTOR(struct open_frame) open;
    size_t unnamed_count;

    /* Samples whose names may change share frames only within a period. Periods lengthen, so that
     * the frames of a long run do not grow with it. */
    uint64_t first_ns;
    uint64_t period_ns; /* when the current one began */
};

static void add_notice(void *context, const char *text)
{
    profile_add_notice(((struct jit_frames *)context)->profile, text);
}

static struct jit_process *add_process(struct jit_frames *jit, struct process *process)
{
    struct jit_process *known = xcalloc(1, sizeof(*known));
    SCOPED_FREE char *identity =
        xasprintf("pid-%" PRIu32 "-%" PRIu64, process->pid, process->image);

    /* A server may have given up root since it started. */
    tracker_refresh_view(jit->tracker, process);
    known->code = generated_code_new(code_home_of(process), jit->access,
                                     (struct runtime_host){jit->tracker, add_notice, jit});
    known->object = profile_object(jit->profile, "[jit]", identity);
    known->first_ns = known->period_ns = jit->time_ns;
    return known;
}

static struct jit_process *get_process(struct jit_frames *jit, struct process *process)
{
    struct jit_process *known = map_get_pointer(&jit->processes, process->pid);

    if (!known)
        map_insert(&jit->processes, process->pid)->pointer = known = add_process(jit, process);
    if (known->round == jit->round)
        return known;
    if (known->changes != process->space.changes)
        generated_code_update_home(known->code, code_home_of(process));
    known->changes = process->space.changes;
    known->round = jit->round;
    generated_code_refresh(known->code);
    return known;
}

static uint64_t period_of(struct jit_process *known, uint64_t time_ns)
{
    uint64_t length = SHORTEST_PERIOD_NS + (known->period_ns - known->first_ns) / PERIODS_IN_AGE;

    if (known->code->has_snapshots)
        return known->code->snapshot_ns + 1;
    if (time_ns > known->period_ns + length)
        known->period_ns = time_ns;
    return known->code->dump ? known->period_ns : 0;
}

static uint32_t variant_of(struct jit_process *known, struct code_identity identity,
                           uint64_t time_ns)
{
    uint64_t code = (uint64_t)identity.serial << 1 | identity.is_from_dump;
    uint64_t period = identity.is_final ? 0 : period_of(known, time_ns);

    if (!code && !period)
        return 0;
    return (uint32_t)((period ? hash_combine(code, period) : code) % FRAME_VARIANT_LIMIT) + 1;
}

static bool is_unnamed(const struct profile *profile, uint32_t frame)
{
    uint32_t function = profile->locations.items[profile->frames.items[frame].location].function;

    return profile->functions.items[function].is_unnamed;
}

/* A frame keeps the name that it has if there is no other. */
static void name_frame(struct profile *profile, struct jit_process *known, uint32_t frame,
                       struct code_identity identity)
{
    const struct frame raw = profile->frames.items[frame];
    struct code_description code;
    struct location location = {0};

    if (generated_code_describe(known->code, identity, raw.address, &code)) {
        /* Many scripts have a function of one name, and many processes run one script. */
        uint32_t object = code.script ? profile_object(profile, code.script, "") : known->object;

        known->unnamed_count -= raw.location && is_unnamed(profile, frame);
        location.function = profile_function(profile, code.location.function, object);
        location.file = code.location.file ? profile_string(profile, code.location.file) : 0;
        location.line = code.location.line;
    } else if (!raw.location) {
        known->unnamed_count++;
        location.function = profile_unknown_function(profile, known->object);
    } else {
        return;
    }

    uint32_t id = profile_location(profile, location);

    if (id != raw.location)
        profile_name_frame(profile, frame, id);
    profile->objects.items[known->object].problem =
        known->unnamed_count ? OBJECT_NO_MAP : OBJECT_FINE;
}

uint32_t jit_frames_get(struct jit_frames *jit, struct process *process, uint64_t address)
{
    struct profile *profile = jit->profile;
    struct jit_process *known = get_process(jit, process);
    struct code_identity identity = generated_code_find(known->code, address, jit->time_ns);
    uint32_t frame =
        profile_frame(profile, (struct frame){
                                   .address = address,
                                   .object = known->object,
                                   .kind = FRAME_JIT,
                                   .variant = variant_of(known, identity, jit->time_ns),
                               });

    if (profile->frames.items[frame].location)
        return frame;
    name_frame(profile, known, frame, identity);
    if (!identity.is_final)
        VECTOR_PUSH(&known->open, (struct open_frame){frame, jit->time_ns, identity});
    return frame;
}

static void look_up_again(struct profile *profile, struct jit_process *known)
{
    size_t kept = 0;

    /* The map is half written. */
    if (known->code->is_writing)
        return;
    known->code->lacked_name = false;
    VECTOR_EACH (open, &known->open) {
        struct code_identity identity = generated_code_find(
            known->code, profile->frames.items[open->frame].address, open->time_ns);

        if (identity.serial != open->identity.serial ||
            identity.is_from_dump != open->identity.is_from_dump)
            name_frame(profile, known, open->frame, identity);
        if (!identity.is_final)
            known->open.items[kept++] = (struct open_frame){open->frame, open->time_ns, identity};
    }
    known->open.count = kept;
}

static void retry(struct jit_frames *jit, struct jit_process *known)
{
    if (known->open.count == 0 && known->code->state && !known->code->is_writing)
        return;
    generated_code_refresh(known->code);
    look_up_again(jit->profile, known);
}

void jit_frames_retry(struct jit_frames *jit)
{
    MAP_EACH (entry, &jit->processes)
        retry(jit, entry->pointer);
}

static void await_all(struct jit_frames *jit, uint64_t deadline_ns)
{
    MAP_EACH (entry, &jit->processes) {
        struct jit_process *known = entry->pointer;

        generated_code_await(known->code, deadline_ns);
        look_up_again(jit->profile, known);
    }
}

void jit_frames_finish(struct jit_frames *jit)
{
    uint64_t deadline_ns = clock_now(CLOCK_MONOTONIC) + FINISH_WAIT_NS;

    if (jit->has_finished)
        return;
    jit->has_finished = true;
    /* A request that is under way may be older than the last samples. */
    jit_frames_retry(jit);
    await_all(jit, deadline_ns);
    MAP_EACH (entry, &jit->processes) {
        struct generated_code *code = ((struct jit_process *)entry->pointer)->code;

        code->is_ending = true;
        generated_code_refresh(code);
    }
    await_all(jit, deadline_ns);
}

bool jit_frames_await_names(const struct jit_frames *jit)
{
    MAP_EACH (entry, &jit->processes)
        VECTOR_EACH (open, &((const struct jit_process *)entry->pointer)->open)
            if (!open->identity.serial)
                return true;
    return false;
}

/* Frames that have no name stay so, and still count towards their object's warning. */
void jit_frames_move_to(struct jit_frames *jit, struct profile *profile)
{
    jit->profile = profile;
    MAP_EACH (entry, &jit->processes)
        VECTOR_FREE(&((struct jit_process *)entry->pointer)->open);
}

void jit_frames_copy_objects(struct jit_frames *jit, struct profile *profile)
{
    const struct profile *old = jit->profile;

    MAP_EACH (entry, &jit->processes) {
        struct jit_process *known = entry->pointer;
        const struct object *object = &old->objects.items[known->object];

        known->object = profile_object(profile, profile_text(old, object->path),
                                       profile_text(old, object->identity));
    }
}

static void free_process(struct jit_process *known)
{
    generated_code_free(known->code);
    VECTOR_FREE(&known->open);
    free(known);
}

void jit_frames_forget(struct jit_frames *jit, uint32_t pid)
{
    struct jit_process *known = map_get_pointer(&jit->processes, pid);

    if (!known)
        return;
    generated_code_end(known->code);
    look_up_again(jit->profile, known);
    free_process(known);
    map_remove(&jit->processes, pid);
}

void jit_frames_deinit(struct jit_frames *jit)
{
    MAP_EACH (entry, &jit->processes)
        free_process(entry->pointer);
    map_deinit(&jit->processes);
}
