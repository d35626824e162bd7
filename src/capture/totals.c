/* Counters, losses, and the time that has no samples. */
#include "capture/state.h"

#include <inttypes.h>

/* Without privileges, a timer that fires in the kernel gives no sample, but the task clock runs. */
static void add_unsampled_time(struct capture *capture, const struct sampler_totals *totals)
{
    struct clock_account *clock = &capture->clock;
    struct process *process = tracker_find(capture->tracker, capture->request.target.pid);
    uint64_t running_ns = totals->counters[COUNTER_TASK_CLOCK].value;

    if (process && map_find(&process->threads, process->pid))
        clock->thread = capture_thread_of(capture, process, process->pid, "");
    for (; clock->thread && clock->sampled_ns + clock->period_ns <= running_ns;
         clock->sampled_ns += clock->period_ns) {
        if (!capture_has_room(capture, clock->event))
            continue;
        VECTOR_PUSH(&capture->profile->new_samples,
                    (struct sample){
                        .time_ns = capture->profile->duration_ns,
                        .period = clock->period_ns,
                        .stack = stack_builder_unsampled(&capture->builder),
                        .thread = clock->thread,
                        .event = capture->events[clock->event],
                    });
        capture->totals.samples++;
    }
}

/* A task's own timer first fires a whole period after the task starts. */
static void note_shortfall(struct capture *capture, const struct sampler_totals *totals)
{
    const uint64_t least_missing = 10;
    const struct clock_account *clock = &capture->clock;
    uint64_t ticks = totals->counters[COUNTER_TASK_CLOCK].value / clock->period_ns;
    uint64_t taken = clock->sampled_ns / clock->period_ns;

    if (taken + least_missing > ticks || taken > ticks / 20 * 19)
        return;

    SCOPED_FREE char *notice = xasprintf(
        "%" PRIu64 "%% of the CPU time has no samples, as the perf sampler misses the start "
        "of each thread and process; --sampler bpf does not",
        (ticks - taken) * 100 / ticks);

    profile_add_notice(capture->profile, notice);
}

static void store_totals(struct capture *capture, const struct sampler_totals *totals)
{
    struct profile *profile = capture->profile;

    capture->totals.lost = 0;
    for (size_t i = 0; i < capture->request.event_count; i++) {
        uint64_t lost = totals->lost[i] + capture->dropped[i];

        profile->events.items[capture->events[i]].lost = lost;
        capture->totals.lost += lost;
    }
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        if (totals->counters[i].name)
            profile_set_counter(profile, totals->counters[i].name, totals->counters[i].value);
    if (totals->throttles)
        profile_add_notice(profile, "the kernel paused sampling at times because the rate was too "
                                    "high for it, so samples are missing; lower it with -F or -c");
}

void capture_update_totals(struct capture *capture)
{
    struct clock_account *clock = &capture->clock;
    struct sampler_totals totals;

    /* The clock is read first, so that no sample still in a ring passes for unsampled time. */
    sampler_read_totals(capture->sampler, &totals);
    capture_take_records(capture);
    clock->sampled_ns += (totals.lost[clock->event] - clock->lost) * clock->period_ns;
    clock->lost = totals.lost[clock->event];
    if (clock->is_kept && !capture_describe(capture).sees_kernel)
        add_unsampled_time(capture, &totals);
    else if (clock->is_kept && capture->stopped_ns)
        note_shortfall(capture, &totals);
    store_totals(capture, &totals);
}
