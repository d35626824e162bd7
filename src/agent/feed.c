#include "agent/feed.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"
#include "capture/capture.h"
#include "capture/target.h"
#include "format/json_values.h"

#include <inttypes.h>
#include <unistd.h>

static const uint64_t BATCH_INTERVAL_NS = 333 * NS_PER_MS;
static const uint64_t FIRST_BATCH_NS = 100 * NS_PER_MS;
static const uint64_t TOTALS_INTERVAL_NS = 1900 * NS_PER_MS;
/* Samples wait for their names, which a broken link could otherwise part them from for good. */
static const uint64_t NAMING_WAIT_NS = 20 * NS_PER_MS;
static const uint64_t HOLDING_LIMIT_NS = 500 * NS_PER_MS;
static const uint64_t LAST_NAMING_WAIT_NS = 3 * NS_PER_SECOND;
/* The tables' limit is in proportion to that on samples, and a part takes a third of it. */
static const size_t TABLE_BYTES_PER_SAMPLE = 64;
static const size_t SMALLEST_TABLE_LIMIT = MIB;
static const size_t PARTS_WITHIN_LIMIT = 3;
/* It may take half, while a runtime has yet to write the names of its code. */
static const size_t WAITING_PARTS_WITHIN_LIMIT = 2;
static const size_t CARRIED_SHARE_OF_LIMIT = 8;

/* A timer's jitter would be a third of a sample's bytes. Times are moved by at most this. */
static const uint64_t JITTER_LIMIT_US = 200;

enum {
    BEAT_COUNT = 64
};

struct feed {
    const struct agent_options *options;
    struct outbox *outbox;
    struct procfs procfs;
    struct target target;
    char *cgroup;
    char *description;
    VECTOR(struct event_kind) events;

    json_t *header;
    struct capture *capture;
    struct profile *profile; /* the outbox's newest */
    size_t first_table_bytes;
    bool is_paused;
    uint64_t batch_due_ns;
    uint64_t totals_due_ns;
    uint64_t released_ns;
    uint64_t beats_us[BEAT_COUNT]; /* the last sample's time, by thread and event */
};

static void feed_free(struct feed *feed)
{
    json_decref(feed->header);
    VECTOR_FREE(&feed->events);
    free(feed->description);
    free(feed->cgroup);
    free(feed);
}

struct error *agent_find_process(const struct procfs *procfs, uint32_t pid, struct target *target,
                                 char **description)
{
    if (failed(target_of_process(procfs, pid, target, description)))
        return error_hint(error_new("process %u not found", pid), "the id of one that is running");
    return NULL;
}

static struct error *choose_target(struct feed *feed, const struct agent_order *order)
{
    if (order->pid)
        return agent_find_process(&feed->procfs, order->pid, &feed->target, &feed->description);
    if (order->cgroup) {
        feed->cgroup = xstrdup(order->cgroup);
        feed->target = (struct target){.kind = TARGET_CGROUP, .cgroup = feed->cgroup};
        feed->description = xasprintf("cgroup %s", order->cgroup);
    } else {
        feed->target.kind = TARGET_SYSTEM;
        feed->description = xstrdup("the whole system");
    }
    return NULL;
}

static struct error *add_event(struct feed *feed, const char *name)
{
    struct event_kind kind;

    TRY(event_kind_find(name, &kind));
    VECTOR_EACH (known, &feed->events)
        if (strcmp(known->name, kind.name) == 0)
            return NULL;
    VECTOR_PUSH(&feed->events, kind);
    return NULL;
}

static struct error *choose_events(struct feed *feed, const struct agent_order *order)
{
    for (size_t i = 0; i < order->event_count; i++) {
        SCOPED_FREE char *names = xstrdup(order->events[i]);

        for (char *rest = names, *name; (name = strsep(&rest, ","));)
            TRY(add_event(feed, name));
    }
    if (!feed->events.count)
        TRY(add_event(feed, "cpu-clock"));
    if (order->mode != MODE_CPU &&
        (feed->events.count > 1 || strcmp(feed->events.items[0].name, "cpu-clock") != 0))
        return error_hint(
            error_new("mode %s measures time, so events do not apply", mode_names[order->mode]),
            "mode cpu, to sample events");
    return NULL;
}

static struct profile *new_profile(void)
{
    struct profile *profile = xmalloc(sizeof(*profile));

    profile_init(profile);
    return profile;
}

static struct error *open_capture(struct feed *feed, const struct agent_order *order)
{
    bool reads_lines = feed->options->reads_lines;
    struct capture_options options = {
        .request = {.target = feed->target,
                    .sampler = order->sampler,
                    .mode = order->mode,
                    .events = feed->events.items,
                    .event_count = feed->events.count,
                    .frequency = order->frequency,
                    .is_polled = true,
                    .is_frugal = !reads_lines},
        .description = feed->description,
        .naming = reads_lines ? NAMING_BEFORE_LINES : NAMING_WITHOUT_LINES,
    };
    struct profile *profile = new_profile();
    struct error *error = capture_open(&options, &feed->procfs, profile, &feed->capture);

    if (!error) {
        feed->profile = profile;
        return NULL;
    }
    profile_deinit(profile);
    free(profile);
    return order->pid ? error_context(error, "cannot sample process %u", feed->target.pid)
                      : error_context(error, "cannot sample %s", feed->description);
}

static json_t *make_header(const struct feed *feed, const char *id, uint64_t frequency)
{
    json_t *events = json_array();

    VECTOR_EACH (event, &feed->profile->events)
        json_array_append_new(events, text_value(profile_text(feed->profile, event->name)));
    return json_pack(
        "{ss so so so so ss sf}", "capture", id, "target", text_value(feed->description), "pid",
        feed->target.pid ? count_value(feed->target.pid) : json_null(), "frequency",
        count_value(frequency), "events", events, "sampler", capture_describe(feed->capture).name,
        "started", (double)feed->profile->started_unix_ns / NS_PER_SECOND);
}

static void add_part(struct feed *feed)
{
    feed->first_table_bytes = profile_table_bytes(feed->profile);
    outbox_add_part(feed->outbox, feed->header, feed->profile);
}

static struct error *begin(struct feed *feed, const struct agent_order *order)
{
    SCOPED_FREE char *id = NULL;

    TRY(procfs_init(&feed->procfs));
    TRY(random_token(&id));
    TRY(choose_target(feed, order));
    TRY(choose_events(feed, order));
    TRY(open_capture(feed, order));
    /* With little memory to hold samples in, a busy machine must not starve us. */
    if (!feed->options->reads_lines)
        thread_raise_priority();
    capture_start(feed->capture);
    feed->header = make_header(feed, id, order->frequency);
    feed->released_ns = clock_now(CLOCK_MONOTONIC);
    feed->batch_due_ns = feed->released_ns + FIRST_BATCH_NS;
    add_part(feed);
    agent_say(&feed->options->log, "sampling %s at %" PRIu64 " Hz with the %s sampler",
              feed->description, order->frequency, capture_describe(feed->capture).name);
    return NULL;
}

struct error *feed_start(const struct agent_order *order, const struct agent_options *options,
                         struct outbox *outbox, struct feed **started)
{
    struct feed *feed = xcalloc(1, sizeof(*feed));

    feed->options = options;
    feed->outbox = outbox;

    struct error *error = begin(feed, order);

    if (error)
        feed_free(TAKE(feed));
    *started = feed;
    return error;
}

int feed_fd(const struct feed *feed)
{
    return capture_fd(feed->capture);
}

uint64_t feed_due_ns(const struct feed *feed)
{
    return feed->batch_due_ns;
}

static size_t table_limit(const struct feed *feed)
{
    size_t bytes = feed->options->buffer_samples * TABLE_BYTES_PER_SAMPLE;

    return bytes > SMALLEST_TABLE_LIMIT ? bytes : SMALLEST_TABLE_LIMIT;
}

static void limit_samples(const struct feed *feed)
{
    struct outbox_load load = outbox_measure(feed->outbox);
    size_t limit = feed->options->buffer_samples;
    size_t of_older_parts = load.samples - feed->profile->new_samples.count;
    bool is_full = load.table_bytes >= table_limit(feed) || of_older_parts >= limit;

    capture_limit_samples(feed->capture, is_full ? 0 : limit - of_older_parts);
}

static bool settle(struct feed *feed, uint64_t wait_ns)
{
    bool is_named = capture_settle(feed->capture, wait_ns);

    if (capture_totals(feed->capture).dropped)
        profile_add_notice(feed->profile,
                           "the link was down or too slow for longer than the agent's buffer "
                           "lasts, so samples were lost; raise --buffer, or lower the rate");
    return is_named;
}

static void renew_tables_if_large(struct feed *feed)
{
    size_t growth = profile_table_bytes(feed->profile) - feed->first_table_bytes;

    if (growth < table_limit(feed) / PARTS_WITHIN_LIMIT ||
        (growth < table_limit(feed) / WAITING_PARTS_WITHIN_LIMIT &&
         capture_awaits_runtime(feed->capture)))
        return;

    /* Objects are carried over, but those of a machine that runs ever new programs would fill the
     * tables by themselves. */
    bool carries_objects =
        profile_object_bytes(feed->profile) < table_limit(feed) / CARRIED_SHARE_OF_LIMIT;

    feed->profile = new_profile();
    if (carries_objects)
        capture_move_to(feed->capture, feed->profile);
    else
        capture_move_to_afresh(feed->capture, feed->profile);
    add_part(feed);
}

static void release_samples(struct feed *feed)
{
    const struct profile *profile = feed->profile;

    for (size_t i = outbox_count_released(feed->outbox); i < profile->new_samples.count; i++) {
        struct sample *sample = &profile->new_samples.items[i];
        uint64_t *beat_us =
            &feed->beats_us[(sample->thread * feed->events.count + sample->event) % BEAT_COUNT];
        uint64_t period_us = sample->period / NS_PER_US;
        uint64_t leeway_us = period_us / 8 < JITTER_LIMIT_US ? period_us / 8 : JITTER_LIMIT_US;
        uint64_t time_us = sample->time_ns / NS_PER_US;
        uint64_t expected_us = *beat_us + period_us;
        bool is_on_beat = time_us + leeway_us >= expected_us && time_us <= expected_us + leeway_us;

        *beat_us = is_on_beat ? expected_us : time_us;
        sample->time_ns = *beat_us * NS_PER_US;
    }
    outbox_release(feed->outbox);
}

static bool has_target(const struct feed *feed)
{
    return !feed->target.pid || !proc_has_exited(&feed->procfs, feed->target.pid);
}

static bool make_batch(struct feed *feed, uint64_t now)
{
    bool wants_totals = now >= feed->totals_due_ns;
    uint64_t samples_before = capture_totals(feed->capture).samples;
    bool is_named = wants_totals ? settle(feed, NAMING_WAIT_NS)
                                 : capture_catch_up(feed->capture, NAMING_WAIT_NS);
    bool is_starting =
        !capture_totals(feed->capture).samples && feed->profile->duration_ns < NS_PER_SECOND;

    if (wants_totals)
        feed->totals_due_ns = now + TOTALS_INTERVAL_NS;
    feed->batch_due_ns = now + (is_named && !is_starting ? BATCH_INTERVAL_NS : FIRST_BATCH_NS);
    if (is_named || now - feed->released_ns >= HOLDING_LIMIT_NS) {
        release_samples(feed);
        feed->released_ns = now;
    }
    if (is_named)
        renew_tables_if_large(feed);
    /* While it gives samples, there is less need to look. */
    return (!wants_totals && capture_totals(feed->capture).samples > samples_before) ||
           has_target(feed);
}

bool feed_work(struct feed *feed)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    limit_samples(feed);
    if (now >= feed->batch_due_ns)
        return make_batch(feed, now);
    capture_process(feed->capture);
    return true;
}

const json_t *feed_header(const struct feed *feed)
{
    return feed->header;
}

uint32_t feed_pid(const struct feed *feed)
{
    return feed->target.pid;
}

bool feed_is_paused(const struct feed *feed)
{
    return feed->is_paused;
}

void feed_set_paused(struct feed *feed, bool is_paused)
{
    capture_set_paused(feed->capture, is_paused);
    feed->is_paused = is_paused;
    feed->batch_due_ns = feed->totals_due_ns = 0;
}

struct error *feed_set_frequency(struct feed *feed, uint64_t frequency)
{
    limit_samples(feed);
    TRY(capture_set_frequency(feed->capture, frequency));
    set_member(feed->header, "frequency", count_value(frequency));
    return NULL;
}

static void log_totals(const struct feed *feed, const char *reason)
{
    const struct agent_log *log = &feed->options->log;
    const struct profile *profile = feed->profile;
    struct capture_totals totals = capture_totals(feed->capture);

    agent_say(log, "%s: %" PRIu64 " samples in %.1f s, %" PRIu64 " lost, %" PRIu64 " truncated",
              reason, totals.samples, (double)profile->duration_ns / NS_PER_SECOND, totals.lost,
              totals.truncated);
    VECTOR_EACH (notice, &profile->notices)
        agent_say(log, "%s", profile_text(profile, *notice));
}

void feed_end(struct feed *feed, const char *reason)
{
    capture_stop(feed->capture);
    limit_samples(feed);
    settle(feed, LAST_NAMING_WAIT_NS);
    log_totals(feed, reason);
    capture_close(feed->capture);
    outbox_end_capture(feed->outbox, reason);
    feed_free(feed);
}
