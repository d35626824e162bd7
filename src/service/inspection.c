#include "service/inspection.h"

#include "capture/target.h"
#include "debuginfod/client.h"
#include "process/view_table.h"
#include "profile/excerpt.h"
#include "service/better_names.h"

/* At first, and while names are on the way, there is news more often than once a window. */
static const uint64_t EAGER_INTERVAL_NS = 50 * NS_PER_MS;
static const uint64_t EAGER_START_NS = 200 * NS_PER_MS;
/* Most names come within this, and waiting for them saves showing rows that are about to go. */
static const uint64_t NAME_GRACE_NS = 15 * NS_PER_MS;
static const uint64_t SLICE_NS = 2 * NS_PER_MS;

static const struct settled_rows ALL_SETTLED = {SIZE_MAX, SIZE_MAX};

static struct inspection *new_inspection(enum inspection_state state)
{
    struct inspection *inspection = xcalloc(1, sizeof(*inspection));

    profile_init(&inspection->profile);
    inspection->profile.stack_index.grows_gradually = true;
    inspection->log = sample_log_new(&inspection->profile);
    inspection->state = state;
    inspection->is_complete = true;
    return inspection;
}

/* A clock's samples are counted. One late tick has a longer period, and would turn every figure on
 * the screen into nanoseconds. */
static struct selection selection_of(const struct profile *profile, uint32_t event)
{
    bool is_clock =
        event < profile->events.count &&
        strcmp(profile_text(profile, profile->events.items[event].unit), "nanoseconds") == 0;

    return (struct selection){
        .event = event, .time = ALL_TIME, .weighting = is_clock ? WEIGHT_SAMPLES : WEIGHT_AUTO};
}

static void start_counting(struct inspection *inspection, uint32_t event)
{
    struct live_tree old = inspection->tree;

    live_tree_deinit(&inspection->tree);
    tally_deinit(&inspection->tally);
    timeline_clear(&inspection->timeline);
    tally_init(&inspection->tally, &inspection->profile, selection_of(&inspection->profile, event));
    live_tree_init(&inspection->tree, &inspection->profile, &inspection->tally);
    inspection->tree.only_tid = old.only_tid;
    inspection->tree.settled = old.settled;
    inspection->tree.version = old.version + 1;
}

static struct error *add_samples(void *context, const struct sample *samples, size_t count)
{
    struct inspection *inspection = context;

    TRY(tally_add(&inspection->tally, samples, count));
    return sample_log_add(inspection->log, samples, count);
}

static void count_truncated(struct inspection *inspection)
{
    const struct tree_node *nodes = inspection->tree.nodes.items;

    inspection->truncated = 0;
    for (uint32_t thread = nodes[0].first_child; thread; thread = nodes[thread].next_sibling)
        for (uint32_t at = nodes[thread].first_child; at; at = nodes[at].next_sibling)
            if (nodes[at].style == LABEL_CUT)
                inspection->truncated += nodes[at].total;
}

static void update_tree(struct inspection *inspection, bool takes_new)
{
    live_tree_update(&inspection->tree, takes_new);
    if (takes_new)
        inspection->shown_ns = inspection->profile.duration_ns + 1;
    count_truncated(inspection);
}

static bool is_downloading(const struct inspection *inspection)
{
    SCOPED_FREE char *status = debuginfod_status(inspection->places.debuginfod);

    return status != NULL;
}

/* Returns whether a name changed. One download may show the need for another. */
static bool name_file_by_download(struct inspection *inspection, enum patience patience)
{
    struct debuginfod *client = inspection->places.debuginfod;
    uint64_t last_ended = debuginfod_last_ended(client);
    size_t improved =
        improve_names_by_download(&inspection->profile, &inspection->places, patience);

    inspection->awaits_downloads =
        is_downloading(inspection) || debuginfod_last_ended(client) != last_ended;
    return improved > 0;
}

static void forget_names(struct inspection *inspection)
{
    live_tree_forget_names(&inspection->tree);
    timeline_clear(&inspection->timeline);
}

static void follow_downloads(struct inspection *inspection, uint64_t now)
{
    inspection->due_ns = now + WINDOW_NS;
    if (!is_downloading(inspection) && name_file_by_download(inspection, WAIT_NEVER)) {
        forget_names(inspection);
        update_tree(inspection, true);
    }
}

static struct error *read_file(struct inspection *inspection, const char *path,
                               const struct import_options *options)
{
    struct import_outcome outcome;

    TRY(import_profile(path, options, &inspection->profile, sample_log_add, inspection->log,
                       &outcome));
    inspection->places = options->places;
    name_file_by_download(inspection, WAIT_NEVER);
    inspection->is_complete = outcome.is_complete;
    inspection->tree.settled = ALL_SETTLED;
    return inspection_show_event(inspection, outcome.default_event);
}

static struct file_view *view_of_process(const struct procfs *procfs, uint32_t pid)
{
    CLEANUP(view_table_deinit) struct view_table views = {0};
    uint32_t folder = proc_folder(procfs, pid);
    SCOPED_STATUS(status);

    return proc_read_status(procfs, folder, &status) ? view_table_get(&views, folder, &status)
                                                     : NULL;
}

static struct error *start_capture(struct inspection *inspection)
{
    struct live_options *options = &inspection->options;
    bool is_process = options->target.kind == TARGET_PROCESS;
    SCOPED_FREE char *description = NULL;

    TRY(procfs_init(&inspection->procfs));
    TRY(event_kind_find("cpu-clock", &inspection->event));
    if (is_process) {
        TRY(target_of_process(&inspection->procfs, options->target.pid, &options->target,
                              &description));
        inspection->target_view = view_of_process(&inspection->procfs, options->target.pid);
    }

    struct capture_options capture = {
        .request = {.target = options->target,
                    .sampler = options->sampler,
                    .is_native_only = options->is_native_only,
                    .mode = options->mode,
                    .events = &inspection->event,
                    .event_count = 1,
                    .frequency = options->frequency,
                    .is_polled = true},
        .description = is_process ? description : "the whole system",
        .debug_dirs = options->debug_dirs,
        .debug_dir_count = options->debug_dir_count,
        .debug_source = debuginfod_source(options->debuginfod),
        .spares_jvms = options->spares_jvms,
        .naming = NAMING_BEFORE_LINES,
    };
    struct error *error =
        capture_open(&capture, &inspection->procfs, &inspection->profile, &inspection->capture);

    if (error)
        return is_process ? error_context(error, "cannot sample process %u", options->target.pid)
                          : error_context(error, "cannot sample the whole system");
    start_counting(inspection, 0);
    capture_start(inspection->capture);

    uint64_t now = clock_now(CLOCK_MONOTONIC);

    inspection->due_ns = now + EAGER_INTERVAL_NS / 2;
    inspection->end_ns = options->duration_ns ? now + options->duration_ns : UINT64_MAX;
    return NULL;
}

static struct error *finish_opening(struct error *error, struct inspection **inspection)
{
    if (error)
        inspection_close(TAKE(*inspection));
    return error;
}

struct error *inspection_open_live(const struct live_options *options,
                                   struct inspection **inspection)
{
    *inspection = new_inspection(INSPECTION_SAMPLING);
    (*inspection)->options = *options;
    return finish_opening(start_capture(*inspection), inspection);
}

struct error *inspection_open_file(const char *path, const struct import_options *options,
                                   struct inspection **inspection)
{
    *inspection = new_inspection(INSPECTION_OF_FILE);
    return finish_opening(read_file(*inspection, path, options), inspection);
}

void inspection_close(struct inspection *inspection)
{
    if (!inspection)
        return;
    capture_close(inspection->capture);
    file_view_release(inspection->target_view);
    timeline_clear(&inspection->timeline);
    live_tree_deinit(&inspection->tree);
    tally_deinit(&inspection->tally);
    sample_log_free(inspection->log);
    profile_deinit(&inspection->profile);
    free(inspection);
}

int inspection_fd(const struct inspection *inspection)
{
    return inspection->capture && inspection->step == ROUND_NOT_DUE
               ? capture_fd(inspection->capture)
               : -1;
}

uint64_t inspection_due_ns(const struct inspection *inspection)
{
    if (!inspection->capture)
        return inspection->awaits_downloads ? inspection->due_ns : UINT64_MAX;
    return inspection->has_backlog || inspection->step == ROUND_PLACING ? 0 : inspection->due_ns;
}

static void stop_sampling(struct inspection *inspection, enum inspection_state state)
{
    if (inspection->state != INSPECTION_SAMPLING)
        return;
    capture_stop(inspection->capture);
    inspection->state = state;
    inspection->step = ROUND_NOT_DUE;
    inspection->due_ns = 0;
}

void inspection_stop(struct inspection *inspection)
{
    stop_sampling(inspection, INSPECTION_TIME_IS_UP);
}

/* Takes in all samples so far and asks for their names. Returns whether it has them already. */
static bool gather(struct inspection *inspection, uint64_t now)
{
    const struct target *target = &inspection->options.target;

    if (now >= inspection->end_ns)
        stop_sampling(inspection, INSPECTION_TIME_IS_UP);
    if (target->kind == TARGET_PROCESS && proc_has_exited(&inspection->procfs, target->pid))
        stop_sampling(inspection, INSPECTION_TARGET_EXITED);
    if (capture_collect_names(inspection->capture))
        inspection->tree.settled = inspection->submitted;

    bool is_named = capture_settle(inspection->capture, 0);

    inspection->submitted =
        (struct settled_rows){inspection->profile.frames.count, inspection->profile.stacks.count};
    return is_named;
}

static struct error *count_new_samples(struct inspection *inspection)
{
    struct profile *profile = &inspection->profile;
    uint64_t late_names = capture_late_names(inspection->capture).arrivals;
    bool is_renamed = late_names != inspection->late_names;

    inspection->late_names = late_names;
    /* A perf map too can name code long after it ran. */
    VECTOR_EACH (frame, &profile->newly_named)
        is_renamed |= *frame < inspection->tree.settled.frames &&
                      profile->frames.items[*frame].kind == FRAME_JIT;
    if (is_renamed)
        forget_names(inspection);
    profile->newly_named.count = 0;
    if (inspection->is_named)
        inspection->tree.settled = inspection->submitted;
    TRY(add_samples(inspection, profile->new_samples.items, profile->new_samples.count));
    profile->new_samples.count = 0;
    inspection->tree.next_placement = 0;
    inspection->step = ROUND_PLACING;
    return NULL;
}

/* Returns whether the round is over. */
static bool place_new_samples(struct inspection *inspection, uint64_t deadline_ns)
{
    if (!inspection->is_frozen) {
        if (!live_tree_advance(&inspection->tree, deadline_ns))
            return false;
        inspection->shown_ns = inspection->profile.duration_ns + 1;
        count_truncated(inspection);
    }
    inspection->step = ROUND_NOT_DUE;
    if (inspection->is_named && inspection->state != INSPECTION_SAMPLING &&
        !capture_late_names(inspection->capture).are_awaited)
        capture_close(TAKE(inspection->capture));
    return true;
}

/* Just after the next window ends, so that each update completes one. */
static uint64_t next_due_ns(const struct inspection *inspection, uint64_t now, bool is_named)
{
    uint64_t elapsed_ns = inspection->profile.duration_ns;
    uint64_t due_ns = !is_named || elapsed_ns < EAGER_START_NS
                          ? now + EAGER_INTERVAL_NS
                          : now + WINDOW_NS - elapsed_ns % WINDOW_NS;

    return inspection->state == INSPECTION_SAMPLING && inspection->end_ns < due_ns
               ? inspection->end_ns
               : due_ns;
}

struct error *inspection_work(struct inspection *inspection, bool *has_news)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    uint64_t deadline_ns = now + SLICE_NS;
    bool is_due = now >= inspection->due_ns;

    if (inspection->awaits_downloads && is_due) {
        follow_downloads(inspection, now);
        *has_news = true;
    }
    if (!inspection->capture)
        return NULL;
    if (inspection->step == ROUND_NOT_DUE || inspection->has_backlog) {
        if (is_due && !inspection->has_backlog)
            inspection->step = ROUND_GATHERING;
        inspection->has_backlog = !capture_advance(inspection->capture, is_due, deadline_ns);
        if (inspection->has_backlog)
            return NULL;
    }
    if (inspection->step == ROUND_GATHERING) {
        inspection->is_named = gather(inspection, now);
        inspection->step = ROUND_AWAITING_NAMES;
        inspection->due_ns = inspection->is_named ? now : now + NAME_GRACE_NS;
    }
    if (inspection->step == ROUND_AWAITING_NAMES && now >= inspection->due_ns) {
        uint64_t gathered_ns = inspection->is_named ? now : now - NAME_GRACE_NS;

        inspection->is_named = capture_collect_names(inspection->capture);
        inspection->due_ns = next_due_ns(inspection, gathered_ns, inspection->is_named);
        TRY(count_new_samples(inspection));
    }
    if (inspection->step == ROUND_PLACING && place_new_samples(inspection, deadline_ns))
        *has_news = true;
    return NULL;
}

/* What is frozen or saved has all the samples up to some moment. */
static void finish_placing(struct inspection *inspection)
{
    if (inspection->step == ROUND_PLACING)
        place_new_samples(inspection, UINT64_MAX);
}

void inspection_freeze(struct inspection *inspection, bool is_frozen)
{
    finish_placing(inspection);
    inspection->is_frozen = is_frozen;
    if (!is_frozen)
        update_tree(inspection, true);
}

void inspection_show_thread(struct inspection *inspection, uint32_t tid)
{
    inspection->tree.only_tid = tid;
    update_tree(inspection, false);
}

struct error *inspection_show_event(struct inspection *inspection, uint32_t event)
{
    start_counting(inspection, event);

    struct error *error = sample_log_read(inspection->log, ALL_TIME, tally_add, &inspection->tally);

    update_tree(inspection, true);
    return error;
}

struct saving {
    const struct inspection *inspection;
    struct time_range range;
    struct excerpt *excerpt;
    uint64_t samples;
};

static struct error *save_shown(void *context, const struct sample *samples, size_t count)
{
    struct saving *saving = context;
    SCOPED_VECTOR(struct sample) shown = {0};

    for (size_t i = 0; i < count; i++)
        if (samples[i].time_ns < saving->range.to_ns &&
            live_tree_shows_thread(&saving->inspection->tree, samples[i].thread))
            VECTOR_PUSH(&shown, samples[i]);
    saving->samples += shown.count;
    return shown.count ? excerpt_add(saving->excerpt, shown.items, shown.count) : NULL;
}

struct error *inspection_save(struct inspection *inspection, const struct recording_options *file,
                              uint64_t *samples)
{
    struct saving saving = {.inspection = inspection, .range = ALL_TIME};
    uint64_t file_size;

    finish_placing(inspection);
    if (inspection->is_frozen && inspection->state != INSPECTION_OF_FILE)
        saving.range.to_ns = inspection->shown_ns;
    TRY(excerpt_open(&inspection->profile, saving.range, file, &saving.excerpt));

    struct error *error = sample_log_read(inspection->log, saving.range, save_shown, &saving);

    if (!error)
        error = excerpt_finish(saving.excerpt, &file_size);
    excerpt_close(saving.excerpt);
    *samples = saving.samples;
    return error;
}
