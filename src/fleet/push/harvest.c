#include "fleet/push/harvest.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/thread.h"
#include "fleet/push/draft.h"
#include "profile/table_bytes.h"
#include "sys/perf_features.h"

#include <unistd.h>

/* Names cost less when many are looked up together. */
static const uint64_t SETTLING_NS = 10 * NS_PER_SECOND;
static const uint64_t HASTY_TICK_NS = 200 * NS_PER_MS;
/* After its interval, a batch waits a little for runtimes to name their code, and longer for debug
 * files that are being read. */
static const uint64_t RUNTIME_WAIT_NS = 250 * NS_PER_MS;
static const uint64_t NAMING_WAIT_NS = 5 * NS_PER_SECOND;
/* A file that nobody runs stays open for one or two of these. */
static const uint64_t LONGEST_IDLE_NS = 30 * NS_PER_SECOND;
static const uint64_t INTERVALS_IN_IDLE = 2;
/* A wall clock that is further than this from where it should be has been set. */
static const uint64_t CLOCK_STEP_NS = 250 * NS_PER_MS;
/* Names are kept from batch to batch, as finding them is costly, until they take this much. */
static const size_t TABLE_LIMIT = 4 * MIB;
/* Or this much, while a name may still come. */
static const size_t WAITING_TABLE_LIMIT = 6 * MIB;
/* After a stall many are due, and must not come faster than they can be spooled. */
static const size_t BATCHES_AT_ONCE = 4;

struct interval {
    struct draft *draft;
    uint64_t from_unix_ns;
    uint64_t to_unix_ns;
    uint64_t end_ns; /* the same as that, on the monotonic clock */
};

/* Taken in an exec, before the new program was mapped. */
struct early_sample {
    struct record record;
    struct sample sample;
};

struct harvest {
    struct harvest_options options;
    struct procfs procfs;
    struct event_kind clock;
    struct profile *profile;
    struct capture *capture;
    struct origins *origins;

    VECTOR(struct interval) intervals; /* all but the last are over, and wait for names */
    VECTOR(struct early_sample) early;
    uint64_t run_id[2]; /* random; batches' ids are made from it */
    uint64_t batch_count;
    uint64_t lost; /* that batches have told of */
    uint64_t settle_ns;
    uint64_t sweep_ns;
    uint64_t release_ns;
    uint64_t due_ns;
};

static struct profile *new_profile(void)
{
    struct profile *profile = xmalloc(sizeof(*profile));

    profile_init(profile);
    return profile;
}

static void free_profile(struct profile *profile)
{
    profile_deinit(profile);
    free(profile);
}

static bool is_on_time(uint64_t unix_ns, uint64_t expected_unix_ns)
{
    return unix_ns + CLOCK_STEP_NS > expected_unix_ns && unix_ns < expected_unix_ns + CLOCK_STEP_NS;
}

/* `expected_unix_ns` is where the interval before it ended. */
static void begin_interval(struct harvest *harvest, uint64_t start_ns, uint64_t expected_unix_ns)
{
    uint64_t length = harvest->options.interval_ns;
    uint64_t offset = clock_difference(CLOCK_REALTIME, CLOCK_MONOTONIC);
    uint64_t from = start_ns + offset;

    if (is_on_time(from, expected_unix_ns))
        from = expected_unix_ns;

    uint64_t to = (from / length + 1) * length;

    VECTOR_PUSH(&harvest->intervals,
                (struct interval){draft_new(harvest->options.labels), from, to, to - offset});
}

static void advance_to(struct harvest *harvest, uint64_t time_ns)
{
    for (struct interval last; (last = VECTOR_LAST(&harvest->intervals)).end_ns <= time_ns;)
        begin_interval(harvest, last.end_ns, last.to_unix_ns);
}

static void cut_interval_short(struct harvest *harvest, uint64_t end_ns)
{
    struct interval *last = &VECTOR_LAST(&harvest->intervals);
    uint64_t to_unix_ns = last->to_unix_ns - (last->end_ns - end_ns);

    last->to_unix_ns = to_unix_ns > last->from_unix_ns ? to_unix_ns : last->from_unix_ns + 1;
    last->end_ns = end_ns;
}

/* After a suspend, or when the clock is set, the rest of a long interval would be misdated. */
static void follow_wall_clock(struct harvest *harvest, uint64_t now)
{
    struct interval last = VECTOR_LAST(&harvest->intervals);

    if (is_on_time(last.end_ns + clock_difference(CLOCK_REALTIME, CLOCK_MONOTONIC),
                   last.to_unix_ns))
        return;
    cut_interval_short(harvest, now);
    begin_interval(harvest, now, 0);
}

static void count_sample(struct harvest *harvest, struct origin origin, const struct sample *sample)
{
    const struct profile *profile = harvest->profile;

    draft_count(VECTOR_LAST(&harvest->intervals).draft, origin,
                profile_text(profile, profile->threads.items[sample->thread].name), sample->stack);
}

/* With `is_last`, also those whose programs will never be known. */
static void count_early_samples(struct harvest *harvest, bool is_last)
{
    size_t kept = 0;

    VECTOR_EACH (early, &harvest->early) {
        if (!is_last && !origins_program(harvest->origins, early->record.task.pid)) {
            harvest->early.items[kept++] = *early;
            continue;
        }

        struct origin origin = origins_of_sample(harvest->origins, &early->record);

        origin.program = origin.program ? origin.program : ORIGIN_UNKNOWN;
        count_sample(harvest, origin, &early->sample);
    }
    harvest->early.count = kept;
}

static void see_sample(struct harvest *harvest, const struct record *record)
{
    struct origin origin = origins_of_sample(harvest->origins, record);

    advance_to(harvest, record->time_ns);
    VECTOR_EACH (sample, &harvest->profile->new_samples) {
        if (origin.program)
            count_sample(harvest, origin, sample);
        else
            VECTOR_PUSH(&harvest->early, (struct early_sample){*record, *sample});
    }
    harvest->profile->new_samples.count = 0;
}

static void see_record(void *context, const struct record_batch *batch, const struct record *record)
{
    struct harvest *harvest = context;

    if (record->type == RECORD_SAMPLE) {
        see_sample(harvest, record);
        return;
    }
    origins_see(harvest->origins, batch, record);
    count_early_samples(harvest, false);
}

static struct error *open_capture(struct harvest *harvest)
{
    struct capture_options *options = &harvest->options.capture;

    TRY(random_fill(harvest->run_id, sizeof(harvest->run_id)));
    TRY(procfs_init(&harvest->procfs));
    TRY(event_kind_find("cpu-clock", &harvest->clock));
    options->description = "the whole system";
    options->observer = (struct capture_observer){see_record, harvest};
    options->request.target.kind = TARGET_SYSTEM;
    options->request.events = &harvest->clock;
    options->request.event_count = 1;
    options->request.is_polled = options->request.is_lasting = true;
    options->request.notes_cgroups = perf_has_feature(FEATURE_CGROUPS);
    TRY(capture_open(options, &harvest->procfs, harvest->profile, &harvest->capture));
    harvest->origins = origins_new(&harvest->procfs);
    return NULL;
}

struct error *harvest_open(const struct harvest_options *options, struct harvest **opened)
{
    struct harvest *harvest = xcalloc(1, sizeof(*harvest));

    harvest->options = *options;
    harvest->profile = new_profile();

    struct error *error = open_capture(harvest);

    if (error)
        harvest_close(TAKE(harvest));
    *opened = harvest;
    return error ? error_context(error, "cannot sample the whole system") : NULL;
}

void harvest_close(struct harvest *harvest)
{
    if (!harvest)
        return;
    capture_close(harvest->capture);
    origins_free(harvest->origins);
    VECTOR_EACH (interval, &harvest->intervals)
        draft_free(interval->draft);
    VECTOR_FREE(&harvest->intervals);
    VECTOR_FREE(&harvest->early);
    free_profile(harvest->profile);
    free(harvest);
}

struct sampler_facts harvest_describe(const struct harvest *harvest)
{
    return capture_describe(harvest->capture);
}

void harvest_start(struct harvest *harvest)
{
    /* Until this thread has met a process, each of its samples takes a copy of its stack. */
    thread_raise_priority();
    begin_interval(harvest, clock_now(CLOCK_MONOTONIC), 0);
    capture_start(harvest->capture);
}

int harvest_fd(const struct harvest *harvest)
{
    return capture_fd(harvest->capture);
}

uint64_t harvest_due_ns(const struct harvest *harvest)
{
    return harvest->due_ns;
}

static void deliver_oldest(struct harvest *harvest)
{
    struct interval interval = harvest->intervals.items[0];
    struct batch *batch = draft_finish(interval.draft, harvest->profile);
    uint64_t lost = capture_totals(harvest->capture).lost;
    uint64_t number = harvest->batch_count++;
    const uint64_t id[] = {hash_combine(harvest->run_id[0], number),
                           hash_combine(harvest->run_id[1], number)};

    memmove(harvest->intervals.items, harvest->intervals.items + 1,
            --harvest->intervals.count * sizeof(interval));
    memcpy(batch->id, id, sizeof(batch->id));
    batch->period_ns = NS_PER_SECOND / sample_request_frequency(&harvest->options.capture.request);
    batch->lost = lost - harvest->lost;
    batch->profile.started_unix_ns = interval.from_unix_ns;
    batch->profile.duration_ns = interval.to_unix_ns - interval.from_unix_ns;
    harvest->lost = lost;
    harvest->profile->notices.count = 0;
    harvest->options.deliver(harvest->options.context, batch);
}

static void shed_tables_if_large(struct harvest *harvest)
{
    struct profile *old = harvest->profile;
    bool awaits_names = harvest->intervals.count > 1 || capture_awaits_runtime(harvest->capture);

    if (profile_table_bytes(old) < (awaits_names ? WAITING_TABLE_LIMIT : TABLE_LIMIT) ||
        harvest->early.count)
        return;
    VECTOR_EACH (interval, &harvest->intervals)
        draft_take_stacks(interval->draft, old);
    harvest->profile = new_profile();
    capture_move_to_afresh(harvest->capture, harvest->profile);
    free_profile(old);
}

static void release_idle_files(struct harvest *harvest, uint64_t now)
{
    if (now < harvest->release_ns)
        return;
    capture_release_idle_files(harvest->capture);
    harvest->release_ns = now + INTERVALS_IN_IDLE * harvest->options.interval_ns;
    clock_keep_earlier(&harvest->release_ns, now + LONGEST_IDLE_NS);
}

static void settle(struct harvest *harvest, uint64_t now)
{
    const uint64_t names_wait_ns = 100 * NS_PER_MS;
    bool is_named = capture_settle(harvest->capture, names_wait_ns);
    uint64_t wait_ns = is_named ? RUNTIME_WAIT_NS : NAMING_WAIT_NS;

    advance_to(harvest, now);
    follow_wall_clock(harvest, now);
    for (size_t i = 0; i < BATCHES_AT_ONCE && harvest->intervals.count > 1 &&
                       harvest->intervals.items[0].end_ns + wait_ns <= now;
         i++)
        deliver_oldest(harvest);
    harvest->profile->newly_named.count = 0;
    if (is_named) {
        shed_tables_if_large(harvest);
        release_idle_files(harvest, now);
    }

    harvest->settle_ns = now + (harvest->intervals.count > 1 ? RUNTIME_WAIT_NS : SETTLING_NS);
    clock_keep_earlier(&harvest->settle_ns, VECTOR_LAST(&harvest->intervals).end_ns);
}

void harvest_work(struct harvest *harvest)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (now >= harvest->settle_ns)
        settle(harvest, now);
    else
        capture_advance(harvest->capture, now >= harvest->due_ns, UINT64_MAX);
    if (now >= harvest->sweep_ns) {
        origins_sweep(harvest->origins, harvest->capture);
        harvest->sweep_ns = now + NS_PER_SECOND;
    }
    harvest->due_ns = harvest->settle_ns;
    if (origins_need_haste(harvest->origins))
        clock_keep_earlier(&harvest->due_ns, now + HASTY_TICK_NS);
}

void harvest_finish(struct harvest *harvest)
{
    capture_stop(harvest->capture);

    uint64_t end_ns = clock_now(CLOCK_MONOTONIC);

    capture_settle(harvest->capture, NAMING_WAIT_NS);
    count_early_samples(harvest, true);
    advance_to(harvest, end_ns);
    cut_interval_short(harvest, end_ns);
    while (harvest->intervals.count)
        deliver_oldest(harvest);
}
