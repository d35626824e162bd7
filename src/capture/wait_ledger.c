#include "capture/wait_ledger.h"

#include "base/clock.h"
#include "profile/sample_stream.h"

/* A wait that is shorter than this may fall between two looks at its thread. */
static const uint64_t BRIEF_WAIT_NS = 20 * NS_PER_MS;
static const uint64_t UNSEEN_LIMIT_NS = 250 * NS_PER_MS;
static const uint64_t LARGEST_SCALE = 64;

static void add_sample(struct waits *waits, const struct waiter *waiter, struct wait_stack stack,
                       uint64_t time_ns, uint64_t weight_us)
{
    struct capture *capture = waits->capture;

    if (!weight_us || !capture_has_room(capture, 0))
        return;

    struct process *process = tracker_get(capture->tracker, waiter->task.pid);

    VECTOR_PUSH(&capture->profile->new_samples,
                (struct sample){
                    .time_ns = time_ns > capture->started_ns ? time_ns - capture->started_ns : 0,
                    .period = weight_us,
                    .stack = stack.stack,
                    .thread = capture_thread_of(capture, process, waiter->task.tid, ""),
                    .event = capture->events[0],
                });
    capture->totals.samples++;
    capture->totals.truncated += stack.is_cut;
}

static struct wait_stack ended_in(const struct waits *waits, struct wait_stack stack,
                                  enum wait_state state)
{
    stack.stack = wait_stack_end(waits->capture->profile, stack.stack, state);
    return stack;
}

/* A sample belongs to one moment, so a long wait is many. They are longer where threads are many.
 */
static uint64_t slice_ns(const struct waits *waits)
{
    size_t count = waits->waiters.count;

    return count <= 50 ? 10 * NS_PER_MS : count <= 1000 ? 100 * NS_PER_MS : NS_PER_SECOND;
}

static void add_stretch(struct waits *waits, const struct waiter *waiter, struct wait_stack stack,
                        enum wait_state state, struct time_range time)
{
    uint64_t origin_ns = waits->capture->started_ns;
    uint64_t slice = slice_ns(waits);

    if (time.from_ns >= time.to_ns)
        return;
    stack = ended_in(waits, stack, state);
    for (uint64_t at = time.from_ns - origin_ns, end; at < time.to_ns - origin_ns; at = end) {
        end = at - at % slice + slice;
        clock_keep_earlier(&end, time.to_ns - origin_ns);
        add_sample(waits, waiter, stack, origin_ns + at, end / NS_PER_US - at / NS_PER_US);
    }
}

static uint64_t to_microseconds(uint64_t ns)
{
    return (ns + NS_PER_US / 2) / NS_PER_US;
}

static void add_scaled(struct waits *waits, const struct waiter *waiter, struct wait_stack stack,
                       const struct wait_record *wait)
{
    double blocked_share =
        (double)(wait->woken_ns - wait->since_ns) / (double)(wait->until_ns - wait->since_ns);
    uint64_t blocked_us = to_microseconds((uint64_t)((double)wait->weight_ns * blocked_share));

    add_sample(waits, waiter, ended_in(waits, stack, wait->state), wait->since_ns, blocked_us);
    add_sample(waits, waiter, ended_in(waits, stack, WAIT_CPU), wait->woken_ns,
               to_microseconds(wait->weight_ns) - blocked_us);
}

static void add_unseen(struct waits *waits, struct waiter *waiter, struct wait_stack stack,
                       const struct wait_record *wait, uint64_t most_ns)
{
    uint64_t *unseen_ns = &waiter->unseen_ns[wait->state];
    uint64_t weight_ns = *unseen_ns < most_ns ? *unseen_ns : most_ns;

    add_sample(waits, waiter, ended_in(waits, stack, wait->state), wait->since_ns,
               to_microseconds(weight_ns));
    *unseen_ns -= weight_ns;
}

/* The perf sampler times brief waits whose stacks it does not take. Those that have one stand for
 * them, by their length. A look at a thread has chosen by length already. Returns whether the wait
 * is dealt with. */
static bool pool_if_brief(struct waits *waits, struct waiter *waiter,
                          const struct wait_record *wait, bool has_stack)
{
    uint64_t length_ns = wait->until_ns - wait->since_ns;

    if (waits->facts.times_waits || wait->state > WAIT_CPU || length_ns >= BRIEF_WAIT_NS ||
        waiter->counted_ns > wait->since_ns || (has_stack && !waiter->unseen_ns[wait->state]))
        return false;
    waiter->unseen_ns[wait->state] += length_ns;
    if (has_stack)
        add_unseen(waits, waiter, waiter->stack, wait,
                   waits->facts.sees_kernel ? length_ns * LARGEST_SCALE : UINT64_MAX);
    else if (waiter->unseen_ns[wait->state] >= UNSEEN_LIMIT_NS)
        add_unseen(waits, waiter, wait_stack_missing(waits->capture->profile), wait, UINT64_MAX);
    return true;
}

void waiter_replace_stack(struct waiter *waiter, struct wait_stack stack)
{
    if (stack.seen_ns >= waiter->stack.seen_ns + BRIEF_WAIT_NS)
        waiter->earlier_stack = waiter->stack;
    waiter->stack = stack;
}

void ledger_count_wait(struct waits *waits, struct waiter *waiter, struct wait_record wait,
                       uint64_t seen_by_ns)
{
    bool has_stack = wait_stack_was_seen(waiter->stack, wait.since_ns, seen_by_ns);
    uint64_t from_ns = wait.since_ns > waiter->counted_ns ? wait.since_ns : waiter->counted_ns;
    struct wait_stack stack = waiter->stack;

    clock_keep_earlier(&wait.until_ns, waits->ended_ns);
    if (from_ns >= wait.until_ns)
        return;
    if (!wait.woken_ns || wait.woken_ns > wait.until_ns)
        wait.woken_ns = wait.until_ns;
    if (wait.woken_ns < from_ns)
        wait.woken_ns = from_ns;
    if (wait.state == WAIT_FIRST_CPU)
        stack = (struct wait_stack){0};
    else if (!has_stack)
        stack = wait_stack_was_seen(waiter->earlier_stack, wait.since_ns, seen_by_ns)
                    ? waiter->earlier_stack
                    : wait_stack_missing(waits->capture->profile);
    if (wait.weight_ns) {
        add_scaled(waits, waiter, stack, &wait);
    } else if (!pool_if_brief(waits, waiter, &wait, has_stack)) {
        add_stretch(waits, waiter, stack, wait.state, (struct time_range){from_ns, wait.woken_ns});
        add_stretch(waits, waiter, stack, WAIT_CPU,
                    (struct time_range){wait.woken_ns, wait.until_ns});
    }
    waiter->counted_ns = wait.until_ns;
}

void ledger_settle(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    struct wait_stack running = {.stack = waiter->running_stack};

    if (waits->capture->request.mode == MODE_WALL && waiter->ran_ns)
        add_sample(waits, waiter, running.stack ? running : ended_in(waits, running, WAIT_NONE),
                   time_ns, to_microseconds(waiter->ran_ns));
    waiter->ran_ns = 0;
    for (enum wait_state state = WAIT_SLEEP; state <= WAIT_CPU; state++)
        if (waiter->unseen_ns[state])
            add_unseen(waits, waiter, wait_stack_missing(waits->capture->profile),
                       &(struct wait_record){.state = state, .since_ns = time_ns}, UINT64_MAX);
}
