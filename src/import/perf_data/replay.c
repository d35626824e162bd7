#include "import/perf_data/replay.h"

#include "base/clock.h"
#include "base/hash.h"
#include "capture/stack_builder.h"
#include "import/perf_data/frames.h"
#include "import/perf_data/kernel.h"
#include "sys/host.h"

#include <inttypes.h>

enum {
    ROW_CAPACITY = 1 << 21,
    SAMPLES_PER_NAMING = 8192,
    MISC_MAPPING_HAS_BUILD_ID = 1 << 14,
    MISC_FILTERED_BY_BPF = 1 << 15,
};

#define NOT_SHOWN UINT32_MAX

struct event_account {
    uint32_t id; /* in the profile, or NOT_SHOWN */
    uint64_t samples;
    /* New versions of perf report the same losses in both ways. */
    uint64_t lost_records;
    uint64_t lost_samples;
};

struct replay {
    struct perf_run *run;
    struct import *import;
    struct binaries binaries;
    struct recorded_kernel kernel;
    struct tracker *tracker;
    struct unwind_tables *tables;
    struct stack_builder builder;
    struct frame_gatherer gatherer;
    VECTOR(struct event_account) accounts;
    struct map counter_values; /* the last of each, by id */
    uint64_t samples;
    uint64_t malformed;
};

static void on_image_end(void *context, struct process *process)
{
    jit_frames_forget(&((struct replay *)context)->builder.jit, process->pid);
}

struct error *replay_open(struct perf_run *run, struct replay **opened)
{
    struct replay *replay = *opened = xcalloc(1, sizeof(*replay));
    struct profile *profile = run->import->profile;
    const struct symbol_places *places = &run->import->options->places;

    replay->run = run;
    replay->import = run->import;
    host_raise_file_limit();
    TRY(binaries_init(&replay->binaries, run));
    replay->tracker = tracker_new_for_replay(&replay->binaries.finder,
                                             (struct tracker_listener){on_image_end, replay});
    replay->builder = (struct stack_builder){
        .profile = profile,
        .jit = {.profile = profile,
                .tracker = replay->tracker,
                .access = CODE_IS_RECORDED,
                .round = 1},
        .has_other_kernel = true,
        .kernel_depth_limit = SIZE_MAX,
    };
    return namer_start(profile, places->debug_dirs, places->debug_dir_count, NAMING_WITH_LINES,
                       &replay->builder.namer);
}

void replay_close(struct replay *replay)
{
    if (!replay)
        return;
    namer_free(replay->builder.namer);
    tracker_free(replay->tracker);
    stack_builder_deinit(&replay->builder);
    free(replay->tables);
    frame_gatherer_deinit(&replay->gatherer);
    recorded_kernel_deinit(&replay->kernel);
    binaries_deinit(&replay->binaries);
    VECTOR_FREE(&replay->accounts);
    map_deinit(&replay->counter_values);
    free(replay);
}

/* Events of one name are kept apart too. */
static struct error *add_event(struct replay *replay, const struct recorded_event *event,
                               uint32_t *id)
{
    size_t known = replay->import->profile->events.count;
    SCOPED_FREE char *name = recorded_event_name(event);
    SCOPED_FREE char *numbered = xasprintf("%s#%zu", name, known + 1);

    TRY(import_event(replay->import, name, id));
    return *id < known ? import_event(replay->import, numbered, id) : NULL;
}

/* As late as can be, since a pipe names its events after it has described them. */
static struct error *open_accounts(struct replay *replay)
{
    while (replay->accounts.count < replay->run->events.count) {
        const struct recorded_event *event = &replay->run->events.items[replay->accounts.count];
        struct event_account account = {.id = NOT_SHOWN};

        /* The dummy event only carries history. */
        if (event->type != PERF_TYPE_SOFTWARE || event->config != PERF_COUNT_SW_DUMMY)
            TRY(add_event(replay, event, &account.id));
        VECTOR_PUSH(&replay->accounts, account);
    }
    return NULL;
}

static uint32_t thread_of(struct replay *replay, struct process *process, uint32_t tid)
{
    struct process_thread *thread = tracker_get_thread(replay->tracker, process, tid);

    if (!thread->profile_thread)
        thread->profile_thread = profile_thread(replay->import->profile, process->pid, tid,
                                                process->pid ? thread->name : "swapper");
    return thread->profile_thread;
}

static struct error *count_sample(struct replay *replay, size_t event, struct sample sample)
{
    struct event_account *account = &replay->accounts.items[event];

    if (account->id == NOT_SHOWN)
        TRY(add_event(replay, &replay->run->events.items[event], &account->id));
    account->samples++;
    sample.event = account->id;
    return import_add(replay->import, sample);
}

/* When a group is read at each sample, every member that has moved on gets one. */
static struct error *count_members(struct replay *replay, const struct perf_sample *taken,
                                   struct sample sample)
{
    for (struct reader counters = taken->counters; reader_left(&counters) > 0;) {
        struct reader counter = reader_slice(&counters, taken->counter_size);
        uint64_t value = reader_u64(&counter);

        reader_seek(&counter, taken->id_offset);

        uint64_t id = reader_u64(&counter);
        const struct map_entry *event = map_find(&replay->run->events_by_id, id);

        if (!event)
            continue;

        /* An inherited counter counts for each thread by itself. */
        bool is_inherited = replay->run->events.items[event->number].is_inherited;
        struct map_entry *last = map_insert(&replay->counter_values,
                                            hash_combine(id, is_inherited ? taken->tid : 0) >> 1);

        sample.period = value >= last->number ? value - last->number : value;
        last->number = value;
        if (sample.period)
            TRY(count_sample(replay, event->number, sample));
    }
    return NULL;
}

static void prepare_unwinding(struct replay *replay)
{
    /* Pages of this that are never written cost nothing. */
    replay->tables = xcalloc(1, unwind_tables_size(ROW_CAPACITY));
    unwind_cache_init(&replay->builder.unwind, replay->tables, ROW_CAPACITY);
}

static struct error *replay_sample(struct replay *replay, struct perf_record record)
{
    struct stack_builder *builder = &replay->builder;
    struct perf_sample taken;
    bool is_cut;

    if (!perf_sample_parse(replay->run, record.body, &taken)) {
        replay->malformed++;
        return NULL;
    }
    TRY(open_accounts(replay));

    struct process *process = tracker_get(replay->tracker, taken.pid);
    struct record restated = {
        .task = {taken.pid, taken.tid},
        .sample = frame_gatherer_take(&replay->gatherer, replay->run, &taken, record.misc),
    };

    if (restated.sample.needs_walk && !replay->tables)
        prepare_unwinding(replay);

    struct sample sample = {
        .time_ns = taken.time_ns == NO_TIME ? 0 : import_time(replay->import, taken.time_ns),
        .period = taken.period,
        .thread = thread_of(replay, process, taken.tid),
        .stack = stack_builder_build(builder, process, &replay->gatherer.batch, &restated, &is_cut),
    };

    /* Names are found while the samples go on. */
    if (builder->has_new_object || ++replay->samples % SAMPLES_PER_NAMING == 0)
        namer_submit(builder->namer);
    builder->has_new_object = false;
    return reader_left(&taken.counters) > 0 ? count_members(replay, &taken, sample)
                                            : count_sample(replay, taken.event, sample);
}

static struct task_id read_task(struct reader *body)
{
    uint32_t pid = reader_u32(body);

    return (struct task_id){pid, reader_u32(body)};
}

static void read_file_identity(struct perf_record *record, struct code_range *range,
                               struct buffer *build_id)
{
    struct reader identity = reader_slice(&record->body, BUILD_ID_BYTES + 4);

    if (record->misc & MISC_MAPPING_HAS_BUILD_ID) {
        uint8_t size = reader_u8(&identity);

        if (reader_bytes(&identity, 3) && size <= BUILD_ID_BYTES)
            buffer_append_hex(build_id, identity.at, size);
    } else {
        range->device = reader_u64(&identity);
        range->inode = reader_u64(&identity);
    }
    reader_u64(&record->body); /* protection and flags */
}

static void replay_mapping(struct replay *replay, struct perf_record record)
{
    unsigned mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct task_id task = read_task(&record.body);
    struct code_range range = {.start = reader_u64(&record.body)};
    SCOPED_BUFFER(build_id);

    range.end = range.start + reader_u64(&record.body);
    range.offset = reader_u64(&record.body);
    if (record.type == PERF_RECORD_MMAP2)
        read_file_identity(&record, &range, &build_id);
    range.path = reader_string(&record.body);
    range.build_id =
        build_id.size ? buffer_string(&build_id) : perf_run_build_id(replay->run, range.path);
    if (record.body.failed)
        replay->malformed++;
    else if (mode == PERF_RECORD_MISC_KERNEL)
        recorded_kernel_add_mapping(&replay->kernel, replay->run, &range);
    else if (mode < PERF_RECORD_MISC_GUEST_KERNEL && !(record.misc & PERF_RECORD_MISC_MMAP_DATA))
        tracker_on_map(replay->tracker, task, &range, 0);
}

static void replay_name(struct replay *replay, struct perf_record record)
{
    struct task_id task = read_task(&record.body);
    const char *name = reader_string(&record.body);

    if (record.body.failed)
        replay->malformed++;
    else if (record.misc & PERF_RECORD_MISC_COMM_EXEC)
        tracker_on_exec(replay->tracker, task, name);
    else
        tracker_on_rename(replay->tracker, task, name);
}

static void replay_task(struct replay *replay, struct perf_record record)
{
    struct task_id task = {.pid = reader_u32(&record.body)};
    struct task_id parent = {.pid = reader_u32(&record.body)};

    task.tid = reader_u32(&record.body);
    parent.tid = reader_u32(&record.body);
    if (record.body.failed)
        replay->malformed++;
    else if (record.type == PERF_RECORD_EXIT)
        tracker_on_exit(replay->tracker, task);
    /* perf makes up a fork for what ran before it started, which has inherited nothing. */
    else if (!(record.misc & PERF_RECORD_MISC_FORK_EXEC))
        tracker_on_fork(replay->tracker, parent, task);
}

static struct error *replay_loss(struct replay *replay, struct perf_record record)
{
    size_t event = perf_trailer_parse(replay->run, record.body).event;

    TRY(open_accounts(replay));
    if (event >= replay->accounts.count)
        return NULL;
    if (record.type == PERF_RECORD_LOST) {
        reader_u64(&record.body); /* the event's id */
        replay->accounts.items[event].lost_records += reader_u64(&record.body);
    } else if (!(record.misc & MISC_FILTERED_BY_BPF)) {
        replay->accounts.items[event].lost_samples += reader_u64(&record.body);
    }
    return NULL;
}

struct error *replay_record(void *context, struct perf_record record, uint64_t time_ns)
{
    struct replay *replay = context;

    if (time_ns != NO_TIME)
        tracker_advance(replay->tracker, time_ns);
    switch (record.type) {
    case PERF_RECORD_SAMPLE:
        return replay_sample(replay, record);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        return replay_loss(replay, record);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        replay_mapping(replay, record);
        break;
    case PERF_RECORD_COMM:
        replay_name(replay, record);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        replay_task(replay, record);
        break;
    case PERF_DATA_KSYMBOL:
        recorded_kernel_add_symbol(&replay->kernel, replay->import->profile, record.body);
        break;
    case PERF_RECORD_THROTTLE:
        profile_add_noticef(replay->import->profile,
                            "the kernel paused sampling at times because the rate was "
                            "too high for it, so samples are missing");
        break;
    case PERF_DATA_CALLCHAIN_DEFERRED:
        profile_add_noticef(replay->import->profile,
                            "call chains that the kernel deferred are not read, so some "
                            "stacks lack their user part; record without 'defer'");
        break;
    default:
        break;
    }
    return NULL;
}

static void settle_events(struct replay *replay)
{
    struct import *import = replay->import;
    bool has_default = false;
    bool counts_samples = false;
    uint64_t unowned = 0;

    VECTOR_EACH (account, &replay->accounts)
        counts_samples |= account->lost_samples > 0;
    VECTOR_EACH (account, &replay->accounts) {
        const struct recorded_event *event =
            &replay->run->events.items[account - replay->accounts.items];
        uint64_t lost = counts_samples ? account->lost_samples : account->lost_records;

        if (account->id == NOT_SHOWN)
            unowned += lost;
        else
            import->profile->events.items[account->id].lost = lost;
        if (has_default || account->samples == 0)
            continue;

        SCOPED_FREE char *rate = xasprintf("%" PRIu64, event->period);

        has_default = true;
        import->outcome.default_event = account->id;
        profile_set_property(import->profile, event->has_frequency ? "frequency" : "period", rate);
    }
    /* A buffer's losses go by whichever event writes to it next, and most are samples. */
    if (!counts_samples && has_default)
        import->profile->events.items[import->outcome.default_event].lost += unowned;
    else if (unowned)
        profile_add_noticef(import->profile,
                            "perf lost %" PRIu64 " records that may have told of new processes "
                            "and libraries, so some stacks may be cut or misnamed",
                            unowned);
}

struct error *replay_finish(struct replay *replay)
{
    TRY(open_accounts(replay));
    settle_events(replay);
    namer_submit(replay->builder.namer);
    recorded_kernel_name_frames(&replay->kernel, &replay->binaries);
    while (!namer_collect(replay->builder.namer, NS_PER_SECOND))
        continue;
    if (replay->malformed)
        profile_add_noticef(replay->import->profile,
                            "%" PRIu64
                            " of the records in %s are left out: they are malformed, or of an "
                            "event that it does not describe",
                            replay->malformed, replay->import->name);
    return NULL;
}
