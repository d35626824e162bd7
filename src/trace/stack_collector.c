#include "trace/stack_collector.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "sys/host.h"
#include "trace/stack_feed.h"
#include "trace/stack_python.h"
#include "trace/stack_rules.h"
#include "trace/stack_store.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    /* After a record of history, later ones wait this long, so that a build does not wake us for
     * each. */
    BUSY_WAIT_MS = 2,
    /* The descriptors that are polled before those of history. */
    OWN_FD_COUNT = 2,
};

/* A process that ran before us may exit right after its first event, taking its mappings along. So
 * all are read, but only once the script is under way. */
static const uint64_t CENSUS_DELAY_NS = 50 * NS_PER_MS;

struct stack_collector {
    const struct stack_needs *needs;
    struct stack_library *library;
    struct procfs procfs;
    int stop_fd;
    pthread_t thread;
    bool is_running;
    _Atomic bool has_lost_history;
    _Atomic bool is_awaited; /* the script's start needs the lock, so nothing is done ahead */

    pthread_mutex_t lock; /* over what follows */
    struct stack_feed feed;
    struct record_batch batch;
    struct tracker *tracker; /* NULL when there are only kernel stacks */
    struct stack_rules rules;
    struct stack_python python;
    struct stack_store store;
    struct user_stack walked;
    struct known_stack *lent;
    uint64_t census_ns; /* UINT64_MAX when none is due */
    struct proc_tasks unread;
};

static void on_image_end(void *context, struct process *process)
{
    struct stack_collector *collector = context;

    stack_store_end_process(&collector->store, process);
    stack_python_forget(&collector->python, process);
    if (collector->needs->user_stacks)
        stack_rules_withdraw(&collector->rules, process);
}

static struct known_stack *build_user_stack(struct stack_collector *collector,
                                            struct process *process, const struct record *record)
{
    const struct record_batch *batch = &collector->batch;
    const struct sample_record *sample = &record->sample;
    const struct stack_message *message = record_batch_bytes(batch, sample->state);
    struct stack_copy copy = {.pieces = record_batch_bytes(batch, sample->pieces),
                              .size = sample->pieces.size};
    struct user_stack *walked = &collector->walked;

    walked->frames.count = 0;
    for (size_t i = 0; i < message->count; i++)
        VECTOR_PUSH(&walked->frames,
                    ((const uint64_t *)record_batch_bytes(batch, sample->user_frames))[i]);

    enum cut_reason cut = stack_rules_finish(&collector->rules, process, message, copy, walked);

    cut = stack_python_weave(&collector->python, process, message,
                             record_batch_bytes(batch, sample->python_frames), cut, walked);

    struct known_stack *stack =
        known_stack_new(process, message->process, walked->frames.items, walked->frames.count);

    stack_python_name(&collector->python, stack);
    stack->cut = cut;
    return stack;
}

static void apply_message(struct stack_collector *collector, const struct record *record)
{
    const struct stack_message *message =
        record_batch_bytes(&collector->batch, record->sample.state);
    struct process *process =
        record->task.pid ? tracker_get(collector->tracker, record->task.pid) : NULL;
    struct known_stack *stack;

    if (message->kind == MESSAGE_PROCESS) {
        if (process)
            stack_store_add_process(&collector->store, message->process, process);
        return;
    }
    if (process) {
        stack = build_user_stack(collector, process, record);
    } else {
        stack = known_stack_new(NULL, message->process,
                                record_batch_bytes(&collector->batch, record->sample.user_frames),
                                message->count);
        stack->cut = message->cut;
    }
    stack_store_add(&collector->store, message->id, stack);
}

static void offer_new_mapping(struct stack_collector *collector, const struct record *record)
{
    struct process *process = tracker_find(collector->tracker, record->task.pid);
    const struct mapping *mapping =
        process ? address_space_find(&process->space, record->map.range.start) : NULL;

    if (mapping)
        stack_rules_offer(&collector->rules, mapping->object);
}

static void apply(struct stack_collector *collector, const struct record *record)
{
    if (collector->tracker)
        tracker_advance(collector->tracker, record->time_ns);
    if (record->type == RECORD_SAMPLE)
        apply_message(collector, record);
    else
        history_apply(collector->tracker, &collector->batch, record);
    if (record->type == RECORD_MAP ||
        (record->type == RECORD_FORK && record->task.pid != record->parent.pid))
        stack_python_meet(&collector->python, tracker_find(collector->tracker, record->task.pid));
    if (record->type == RECORD_HISTORY_LOST)
        collector->has_lost_history = true;
    if (record->type == RECORD_MAP && collector->needs->user_stacks)
        VECTOR_EACH (pid, &collector->needs->pids)
            if (*pid == record->task.pid)
                offer_new_mapping(collector, record);
}

/* Returns whether any history came. */
static bool catch_up(struct stack_collector *collector)
{
    bool has_history = false;

    stack_feed_take(&collector->feed, &collector->batch);
    VECTOR_EACH (record, &collector->batch.records) {
        apply(collector, record);
        has_history |= record->type != RECORD_SAMPLE;
    }
    if (collector->needs->user_stacks)
        VECTOR_EACH (record, &collector->batch.records) {
            struct process *process = tracker_find(collector->tracker, record->task.pid);

            if (process && (process->is_published || record->type == RECORD_SAMPLE))
                stack_rules_publish(&collector->rules, process);
        }
    return has_history;
}

static bool is_c_runtime(const struct code_object *object)
{
    const char *name = path_basename(object->path);

    return text_starts_with(name, "libc.so") || text_starts_with(name, "ld-");
}

/* A command is a copy of ourselves until its exec. */
static bool is_our_copy(const struct process *process, const struct process *ours)
{
    return process->space.mappings.count && ours->space.mappings.count &&
           process->space.mappings.items[0].object == ours->space.mappings.items[0].object;
}

/* Queues the rules that are sure to be needed, so that even the first stacks are walked whole. */
static void offer_known_code(struct stack_collector *collector)
{
    const struct process *ours = tracker_get(collector->tracker, (uint32_t)getpid());

    VECTOR_EACH (path, &collector->needs->files) {
        struct code_object *object = tracker_open_file(collector->tracker, *path);

        stack_rules_offer(&collector->rules, object);
        code_object_release(object);
    }
    VECTOR_EACH (mapping, &ours->space.mappings)
        if (mapping->object && is_c_runtime(mapping->object))
            stack_rules_offer(&collector->rules, mapping->object);
    VECTOR_EACH (pid, &collector->needs->pids) {
        const struct process *process = tracker_get(collector->tracker, *pid);

        if (!is_our_copy(process, ours))
            VECTOR_EACH (mapping, &process->space.mappings)
                stack_rules_offer(&collector->rules, mapping->object);
    }
}

/* Does a little of what can wait. Returns false if there was nothing. */
static bool work_ahead(struct stack_collector *collector)
{
    if (stack_rules_work_ahead(&collector->rules))
        return true;
    /* After a slow start, the census must still find the interpreters. */
    if (collector->needs->python_frames && !collector->python.python &&
        clock_now(CLOCK_MONOTONIC) >= collector->census_ns) {
        collector->census_ns += CENSUS_DELAY_NS;
    } else if (clock_now(CLOCK_MONOTONIC) >= collector->census_ns) {
        proc_list_processes(&collector->procfs, &collector->unread);
        collector->census_ns = UINT64_MAX;
    }
    if (!collector->unread.list.count)
        return false;
    stack_python_meet(&collector->python,
                      tracker_get(collector->tracker,
                                  collector->unread.list.items[--collector->unread.list.count].id));
    return true;
}

static void *run(void *context)
{
    struct stack_collector *collector = context;
    SCOPED_VECTOR(struct pollfd) fds = {0};

    thread_raise_priority();
    VECTOR_PUSH(&fds, (struct pollfd){collector->stop_fd, POLLIN, 0});
    VECTOR_PUSH(&fds, (struct pollfd){collector->library->ring_fd, POLLIN, 0});
    VECTOR_EACH (ring, &collector->feed.histories)
        VECTOR_PUSH(&fds, (struct pollfd){ring->fd, POLLIN, 0});
    pthread_mutex_lock(&collector->lock);
    if (collector->tracker)
        VECTOR_EACH (pid, &collector->needs->pids)
            tracker_get(collector->tracker, *pid);
    if (collector->needs->user_stacks)
        offer_known_code(collector);
    while (!fds.items[0].revents) {
        bool is_busy = catch_up(collector);
        int wait_ms = is_busy ? BUSY_WAIT_MS : clock_timeout_ms(collector->census_ns);

        if (collector->is_awaited)
            wait_ms = 1;
        else if (work_ahead(collector))
            wait_ms = 0;
        pthread_mutex_unlock(&collector->lock);
        poll(fds.items, is_busy ? OWN_FD_COUNT : fds.count, wait_ms);
        pthread_mutex_lock(&collector->lock);
    }
    pthread_mutex_unlock(&collector->lock);
    return NULL;
}

/* Signals are the main thread's business. */
static struct error *start_thread(struct stack_collector *collector)
{
    collector->stop_fd = eventfd(0, EFD_CLOEXEC);

    int number = collector->stop_fd < 0
                     ? errno
                     : thread_start_without_signals(&collector->thread, run, collector);

    collector->is_running = number == 0;
    return number ? error_system(number, "cannot start a thread") : NULL;
}

struct error *stack_collector_start(const struct stack_needs *needs, struct stack_library *library,
                                    struct stack_collector **started)
{
    struct stack_collector *collector = xcalloc(1, sizeof(*collector));

    *started = collector;
    collector->needs = needs;
    collector->library = library;
    collector->python.library = library;
    collector->stop_fd = -1;
    collector->census_ns = UINT64_MAX;
    pthread_mutex_init(&collector->lock, NULL);
    stack_store_init(&collector->store, library->state, needs->stack_limit);
    if (needs->user_stacks)
        stack_rules_init(&collector->rules, library);
    if (needs->processes) {
        host_raise_file_limit();
        TRY(procfs_init(&collector->procfs));
        collector->tracker = tracker_new(&collector->procfs, true,
                                         (struct tracker_listener){on_image_end, collector});
        if (!needs->pids.count)
            collector->census_ns = clock_now(CLOCK_MONOTONIC) + CENSUS_DELAY_NS;
    }
    TRY(stack_feed_open(&collector->feed, &library->ring, needs->processes));
    return start_thread(collector);
}

struct error *stack_collector_load(struct stack_collector *collector,
                                   const struct ebpf_load_request *request,
                                   struct ebpf_verdict *verdict, int *fd)
{
    return collector->needs->user_stacks
               ? stack_python_load(&collector->python, *request, verdict, fd)
               : ebpf_load(request, verdict, fd);
}

void stack_collector_finish_loading(struct stack_collector *collector)
{
    if (!collector->needs->python_frames)
        return;
    collector->is_awaited = true;
    pthread_mutex_lock(&collector->lock);
    collector->is_awaited = false;
    stack_python_start(&collector->python, collector->tracker);
    VECTOR_EACH (pid, &collector->needs->pids)
        stack_python_meet(&collector->python, tracker_get(collector->tracker, *pid));
    pthread_mutex_unlock(&collector->lock);
}

void stack_collector_free(struct stack_collector *collector)
{
    if (!collector)
        return;
    if (collector->is_running) {
        eventfd_write(collector->stop_fd, 1);
        pthread_join(collector->thread, NULL);
    }
    known_stack_release(collector->lent);
    tracker_free(collector->tracker);
    stack_python_deinit(&collector->python);
    stack_store_deinit(&collector->store);
    stack_rules_deinit(&collector->rules);
    stack_feed_close(&collector->feed);
    record_batch_deinit(&collector->batch);
    proc_tasks_deinit(&collector->unread);
    VECTOR_FREE(&collector->walked.frames);
    pthread_mutex_destroy(&collector->lock);
    fd_close(&collector->stop_fd);
    free(collector);
}

/* A message is sent before its id is handed out, so one round finds it. */
static struct known_stack *find(struct stack_collector *collector, uint64_t id)
{
    if (!stack_store_find(&collector->store, id))
        catch_up(collector);
    return stack_store_find(&collector->store, id);
}

const struct known_stack *stack_collector_find(struct stack_collector *collector, uint64_t id)
{
    pthread_mutex_lock(&collector->lock);
    known_stack_release(collector->lent);
    collector->lent = find(collector, id);
    if (collector->lent)
        collector->lent->references++;
    pthread_mutex_unlock(&collector->lock);
    return collector->lent;
}

const struct known_stack *stack_collector_locate(struct stack_collector *collector,
                                                 uint64_t process, uint64_t address)
{
    pthread_mutex_lock(&collector->lock);
    known_stack_release(collector->lent);
    collector->lent = stack_store_locate(&collector->store, process, address);
    if (!collector->lent) {
        catch_up(collector);
        collector->lent = stack_store_locate(&collector->store, process, address);
    }
    pthread_mutex_unlock(&collector->lock);
    return collector->lent;
}

uint64_t stack_collector_canonical_id(struct stack_collector *collector, uint64_t id)
{
    pthread_mutex_lock(&collector->lock);
    if (find(collector, id))
        id = stack_store_canonical_id(&collector->store, id);
    pthread_mutex_unlock(&collector->lock);
    return id;
}

void stack_collector_append_notices(struct stack_collector *collector, struct buffer *out)
{
    pthread_mutex_lock(&collector->lock);
    stack_python_append_notices(&collector->python, out);
    pthread_mutex_unlock(&collector->lock);
}

bool stack_collector_has_lost_history(const struct stack_collector *collector)
{
    return collector->has_lost_history;
}
