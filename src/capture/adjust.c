/* Changes to a capture that is under way. */
#include "base/clock.h"
#include "capture/state.h"

#include <inttypes.h>

enum {
    RETIMING_TRIES = 8
};

void capture_set_paused(struct capture *capture, bool is_paused)
{
    if (is_paused && capture->waits)
        waits_stop(capture->waits);
    if (is_paused)
        sampler_stop(capture->sampler);
    else if (capture->waits)
        waits_start(capture->waits);
    else
        sampler_start(capture->sampler);
}

static void add_if_alive(void *context, uint32_t tid, struct process_thread *thread)
{
    if (!thread->has_exited)
        VECTOR_PUSH(&((struct proc_tasks *)context)->list, (struct proc_task){.id = tid});
}

/* A task that is born meanwhile may lack the new events, so it starts again until none was. */
static struct error *prepare_frequency(struct capture *capture, uint64_t frequency)
{
    for (int tries = 0; tries < RETIMING_TRIES; tries++) {
        uint64_t forks = capture->forks;
        SCOPED_TASKS(threads);

        tracker_each_thread(capture->tracker, add_if_alive, &threads);
        TRY(sampler_prepare_frequency(capture->sampler, frequency, &threads));
        capture_update_totals(capture);
        if (capture->forks == forks || !capture_describe(capture).follows_tasks)
            return NULL;
    }
    profile_add_notice(capture->profile, "threads were being created while the rate was changed, "
                                         "and some may not have been sampled after that");
    return NULL;
}

struct error *capture_set_frequency(struct capture *capture, uint64_t frequency)
{
    SCOPED_FREE char *rate = xasprintf("%" PRIu64, frequency);

    capture_take_records(capture);
    TRY(prepare_frequency(capture, frequency));
    sampler_change_frequency(capture->sampler);
    capture->request.frequency = frequency;
    capture->clock.period_ns = NS_PER_SECOND / frequency;
    profile_set_property(capture->profile, "frequency", rate);
    return NULL;
}

void capture_limit_samples(struct capture *capture, size_t limit)
{
    capture->sample_limit = limit;
}

bool capture_awaits_runtime(const struct capture *capture)
{
    return jit_frames_await_names(&capture->builder.jit);
}

/* They keep their ids. */
static void copy_objects(const struct profile *old, struct profile *profile)
{
    for (size_t i = 1; i < old->objects.count; i++) {
        struct object object = old->objects.items[i];

        object.path = profile_string(profile, profile_text(old, object.path));
        object.identity = profile_string(profile, profile_text(old, object.identity));
        VECTOR_PUSH(&profile->objects, object);
    }
}

static void forget_row(void *context, uint32_t tid, struct process_thread *thread)
{
    (void)context;
    (void)tid;
    thread->profile_thread = 0;
}

static void change_profile(struct capture *capture, struct profile *profile)
{
    profile_copy_facts(profile, capture->profile);
    capture->profile = profile;
    capture->clock.thread = 0;
    if (capture->waits)
        waits_forget_stacks(capture->waits);
    stack_builder_move_to(&capture->builder, profile);
    tracker_each_thread(capture->tracker, forget_row, NULL);
}

void capture_move_to(struct capture *capture, struct profile *profile)
{
    copy_objects(capture->profile, profile);
    change_profile(capture, profile);
}

static void forget_object_row(void *context, struct code_object *object)
{
    (void)context;
    object->profile_object = object->variant = 0;
}

void capture_move_to_afresh(struct capture *capture, struct profile *profile)
{
    tracker_each_object(capture->tracker, forget_object_row, NULL);
    stack_builder_forget_objects(&capture->builder, profile);
    change_profile(capture, profile);
}

static void note_file(void *files, struct code_object *object)
{
    map_insert(files, (uintptr_t)object->file);
}

void capture_release_idle_files(struct capture *capture)
{
    SCOPED_MAP(files);

    tracker_release_idle(capture->tracker);
    tracker_each_object(capture->tracker, note_file, &files);
    namer_keep_only(capture->namer, &files);
}

bool capture_follows(const struct capture *capture, uint32_t pid)
{
    return tracker_find(capture->tracker, pid) != NULL;
}
