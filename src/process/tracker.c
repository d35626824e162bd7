#include "process/tracker.h"

#include "base/clock.h"
#include "base/text.h"
#include "process/view_table.h"

#include <stdio.h>
#include <sys/stat.h>

static const uint64_t EXIT_GRACE_NS = 200 * NS_PER_MS;

struct departure {
    struct task_id task;
    uint64_t forget_ns;
};

struct tracker {
    struct procfs procfs;
    bool follows_all;
    bool defers_views;
    const struct object_finder *finder; /* only in a replay */
    struct tracker_listener listener;
    struct map processes; /* by pid */
    struct object_table objects;
    struct view_table views;
    VECTOR(struct departure) departures; /* oldest first */
    uint64_t now_ns;
    uint64_t last_image;
};

struct tracker *tracker_new(const struct procfs *procfs, bool follows_all,
                            struct tracker_listener listener)
{
    struct tracker *tracker = xcalloc(1, sizeof(*tracker));

    tracker->procfs = *procfs;
    tracker->follows_all = follows_all;
    tracker->listener = listener;
    return tracker;
}

struct tracker *tracker_new_for_replay(const struct object_finder *finder,
                                       struct tracker_listener listener)
{
    struct tracker *tracker = tracker_new(&(struct procfs){0}, true, listener);

    tracker->finder = finder;
    return tracker;
}

void tracker_defer_views(struct tracker *tracker)
{
    tracker->defers_views = true;
}

static void end_image(struct tracker *tracker, struct process *process)
{
    if (tracker->listener.image_ends)
        tracker->listener.image_ends(tracker->listener.context, process);
    address_space_clear(&process->space);
    MAP_EACH (entry, &process->threads)
        free(entry->pointer);
    map_deinit(&process->threads);
    process->live_threads = 0;
    process->image = ++tracker->last_image;
}

static void free_process(struct tracker *tracker, struct process *process)
{
    if (!process)
        return;
    end_image(tracker, process);
    file_view_release(process->view);
    free(process);
}

void tracker_free(struct tracker *tracker)
{
    if (!tracker)
        return;
    MAP_EACH (entry, &tracker->processes)
        free_process(tracker, entry->pointer);
    map_deinit(&tracker->processes);
    object_table_deinit(&tracker->objects);
    view_table_deinit(&tracker->views);
    VECTOR_FREE(&tracker->departures);
    free(tracker);
}

struct process *tracker_find(const struct tracker *tracker, uint32_t pid)
{
    return map_get_pointer(&tracker->processes, pid);
}

static struct process *add_process(struct tracker *tracker, uint32_t pid)
{
    struct process *process = xcalloc(1, sizeof(*process));

    free_process(tracker, tracker_find(tracker, pid));
    map_insert(&tracker->processes, pid)->pointer = process;
    process->pid = process->inner_pid = pid;
    process->image = ++tracker->last_image;
    process->view_is_inherited = true;
    return process;
}

void process_thread_rename(struct process_thread *thread, const char *name)
{
    if (strncmp(thread->name, name, sizeof(thread->name) - 1) == 0)
        return;
    snprintf(thread->name, sizeof(thread->name), "%s", name);
    thread->profile_thread = 0;
}

static struct process_thread *add_thread(struct process *process, uint32_t tid, const char *name)
{
    struct map_entry *entry = map_insert(&process->threads, tid);
    struct process_thread *thread = entry->pointer;

    if (!thread || thread->has_exited)
        process->live_threads++;
    if (!thread)
        entry->pointer = thread = xcalloc(1, sizeof(*thread));
    thread->has_exited = false;
    process_thread_rename(thread, name);
    return thread;
}

static void mark_exited(struct tracker *tracker, struct process *process, uint32_t tid)
{
    struct process_thread *thread = map_get_pointer(&process->threads, tid);

    if (thread && !thread->has_exited) {
        thread->has_exited = true;
        process->live_threads--;
    }
    VECTOR_PUSH(&tracker->departures,
                (struct departure){{process->pid, tid}, tracker->now_ns + EXIT_GRACE_NS});
}

static uint32_t folder_of(const struct tracker *tracker, struct task_id task)
{
    return tracker->procfs.depth ? proc_folder(&tracker->procfs, task.pid) : task.tid;
}

static bool refresh_view_from(struct tracker *tracker, struct process *process, uint32_t folder)
{
    SCOPED_STATUS(status);

    if (tracker->finder) {
        if (!process->view)
            process->view = file_view_retain(tracker->finder->view);
        return true;
    }
    if (!proc_read_status(&tracker->procfs, folder, &status) || status.pid != process->pid)
        return false;

    struct file_view *view = view_table_get(&tracker->views, folder, &status);

    if (!view)
        return false;
    file_view_release(process->view);
    process->view = view;
    process->view_is_inherited = process->view_is_due = false;
    process->inner_pid = status.inner_pid;
    return true;
}

void tracker_refresh_view(struct tracker *tracker, struct process *process)
{
    SCOPED_TASKS(threads);

    if (refresh_view_from(tracker, process, proc_folder(&tracker->procfs, process->pid)))
        return;
    /* A main thread that has exited shows nothing, while the others go on. */
    proc_list_threads(&tracker->procfs, process->pid, &threads);
    VECTOR_EACH (thread, &threads.list)
        if (refresh_view_from(tracker, process, thread->folder))
            return;
}

/* NULL once that has ended, or runs another program. */
static struct process *parent_of(const struct tracker *tracker, const struct process *process)
{
    struct process *parent = tracker_find(tracker, process->parent_pid);

    return parent && parent->image == process->parent_image ? parent : NULL;
}

/* For a process that is gone: what it would have inherited, had its ancestors been looked at. */
static void inherit_deferred_view(struct tracker *tracker, struct process *process)
{
    for (struct process *above = process; (above = parent_of(tracker, above));) {
        uint32_t folder = folder_of(tracker, (struct task_id){above->pid, above->pid});

        if (above->view_is_due && !refresh_view_from(tracker, above, folder))
            continue;
        file_view_release(process->view);
        process->view = file_view_retain(above->view);
        return;
    }
}

struct map_request {
    struct tracker *tracker;
    struct process *process;
    uint32_t folder;
    uint64_t unix_ns;
    bool view_is_current;
};

static struct code_object *get_object(struct map_request *request, const struct code_range *range)
{
    struct tracker *tracker = request->tracker;
    struct process *process = request->process;
    struct code_object *object = object_table_find(&tracker->objects, range);

    if (object)
        return object;
    if (!request->view_is_current && !refresh_view_from(tracker, process, request->folder)) {
        process->view_is_inherited = true;
        if (process->view_is_due)
            inherit_deferred_view(tracker, process);
    }
    request->view_is_current = true;
    if (!process->view)
        process->view = file_view_at("/");
    return object_table_open(&tracker->objects, range,
                             &(struct mapper){request->folder, process->view,
                                              process->view_is_inherited, request->unix_ns});
}

static bool is_file(const char *path)
{
    return path[0] == '/' && path[1] != '/' && !text_starts_with(path, "/dev/zero") &&
           !text_starts_with(path, "/SYSV") && !text_starts_with(path, "/anon_hugepage");
}

static bool is_recorded_file(const char *path)
{
    return (is_file(path) && !text_starts_with(path, "/memfd:")) || strcmp(path, "[vdso]") == 0;
}

static enum kernel_page kernel_page_of(const char *path)
{
    if (ARCH_HAS_LINK_REGISTER && strcmp(path, "[sigpage]") == 0)
        return PAGE_OF_SIGNAL_RETURNS;
    return ARCH_HAS_THUMB && strcmp(path, "[vectors]") == 0 ? PAGE_OF_LEAVES : PAGE_OF_PROGRAM;
}

static void add_range(void *context, const struct code_range *range)
{
    struct map_request *request = context;
    struct mapping mapping = {.start = range->start, .end = range->end, .kind = MAPPING_FILE};

    if (range->start >= range->end)
        return;
    if (request->tracker->finder && is_recorded_file(range->path)) {
        mapping.object =
            object_table_recorded(&request->tracker->objects, range, request->tracker->finder);
        mapping.bias = range->start - (is_file(range->path) ? range->offset : 0);
    } else if (is_file(range->path) && !request->tracker->finder) {
        mapping.object = get_object(request, range);
        mapping.bias = range->start - range->offset;
    } else if (strcmp(range->path, "[vdso]") == 0 &&
               (range->start > UINT32_MAX) == (ARCH_WORD == 8)) {
        mapping.object = object_table_vdso(&request->tracker->objects);
        mapping.bias = range->start;
    } else {
        mapping.kind =
            text_starts_with(range->path, "[uprobes") ? MAPPING_UPROBES : MAPPING_GENERATED;
        mapping.kernel_page = kernel_page_of(range->path);
    }
    address_space_add(&request->process->space, mapping);
}

static void read_from_proc(struct tracker *tracker, struct process *process)
{
    SCOPED_TASKS(threads);
    bool has_mappings = false;

    proc_list_threads(&tracker->procfs, process->pid, &threads);
    VECTOR_EACH (thread, &threads.list) {
        struct map_request request = {tracker, process, thread->folder, 0, false};
        char name[THREAD_NAME_SIZE];

        if (proc_read_name(thread->folder, name))
            add_thread(process, thread->id, name);
        if (has_mappings)
            continue;
        process->view_is_due = tracker->defers_views;
        request.view_is_current =
            !tracker->defers_views && refresh_view_from(tracker, process, thread->folder);
        has_mappings = proc_read_code_ranges(thread->folder, add_range, &request) > 0;
        /* A main thread that has exited stays listed, and its exit is not reported again. */
        if (!has_mappings && threads.list.count > 1)
            mark_exited(tracker, process, thread->id);
    }
    if (threads.list.count == 0) {
        MAP_EACH (entry, &process->threads)
            mark_exited(tracker, process, (uint32_t)entry->key);
        mark_exited(tracker, process, process->pid);
    }
}

struct process *tracker_get(struct tracker *tracker, uint32_t pid)
{
    struct process *process = tracker_find(tracker, pid);

    if (!process) {
        process = add_process(tracker, pid);
        if (!tracker->finder)
            read_from_proc(tracker, process);
    }
    return process;
}

struct process_thread *tracker_get_thread(struct tracker *tracker, struct process *process,
                                          uint32_t tid)
{
    struct process_thread *thread = map_get_pointer(&process->threads, tid);
    char name[THREAD_NAME_SIZE] = "[unknown]";

    if (thread)
        return thread;
    if (tracker->finder)
        return add_thread(process, tid, name);

    bool exists = proc_read_name(folder_of(tracker, (struct task_id){process->pid, tid}), name);

    thread = add_thread(process, tid, name);
    if (!exists)
        mark_exited(tracker, process, tid);
    return thread;
}

void tracker_each_thread(const struct tracker *tracker, thread_visitor *visit, void *context)
{
    MAP_EACH (process, &tracker->processes)
        MAP_EACH (thread, &((struct process *)process->pointer)->threads)
            visit(context, (uint32_t)thread->key, thread->pointer);
}

void tracker_each_process(const struct tracker *tracker, process_visitor *visit, void *context)
{
    MAP_EACH (entry, &tracker->processes)
        visit(context, entry->pointer);
}

void tracker_each_object(const struct tracker *tracker, object_visitor *visit, void *context)
{
    MAP_EACH (entry, &tracker->objects.by_file)
        visit(context, entry->pointer);
    if (tracker->objects.vdso)
        visit(context, tracker->objects.vdso);
    MAP_EACH (entry, &tracker->processes)
        VECTOR_EACH (mapping, &((struct process *)entry->pointer)->space.mappings)
            if (mapping->object)
                visit(context, mapping->object);
}

void tracker_release_idle(struct tracker *tracker)
{
    object_table_release_idle(&tracker->objects);
    view_table_deinit(&tracker->views);
}

void tracker_resynchronise(struct tracker *tracker)
{
    MAP_EACH (entry, &tracker->processes)
        read_from_proc(tracker, entry->pointer);
}

struct code_object *tracker_open_file(struct tracker *tracker, const char *path)
{
    SCOPED_FREE char *full_path = realpath(path, NULL);
    struct stat status;

    if (!full_path || stat(full_path, &status) != 0)
        return NULL;

    struct code_range range = {.device = status.st_dev, .inode = status.st_ino, .path = full_path};
    struct code_object *object = object_table_find(&tracker->objects, &range);

    if (object)
        return object;

    struct mapper mapper = {.view = file_view_at("/"), .view_is_inherited = true};

    object = object_table_open(&tracker->objects, &range, &mapper);
    file_view_release(mapper.view);
    return object;
}

static struct process *followed(struct tracker *tracker, uint32_t pid)
{
    return tracker->follows_all && pid ? tracker_get(tracker, pid) : tracker_find(tracker, pid);
}

void tracker_on_fork(struct tracker *tracker, struct task_id parent, struct task_id child)
{
    struct process *from = followed(tracker, parent.pid);
    struct process *process = from;

    if (!from)
        return;
    if (child.pid != parent.pid) {
        process = add_process(tracker, child.pid);
        address_space_copy(&process->space, &from->space);
        process->view = file_view_retain(from->view);
        process->view_is_due = from->view_is_due;
        process->parent_pid = from->pid;
        process->parent_image = from->image;
    }
    add_thread(process, child.tid, tracker_get_thread(tracker, from, parent.tid)->name);
}

void tracker_on_exec(struct tracker *tracker, struct task_id task, const char *name)
{
    struct process *process = tracker_find(tracker, task.pid);

    if (process)
        end_image(tracker, process);
    else if (tracker->follows_all && task.pid)
        process = add_process(tracker, task.pid);
    else
        return;
    add_thread(process, task.tid, name);
    process->is_starting = true;
    process->view_is_inherited = true;
    process->view_is_due = tracker->defers_views;
    if (!tracker->defers_views)
        refresh_view_from(tracker, process, folder_of(tracker, task));
}

void tracker_on_rename(struct tracker *tracker, struct task_id task, const char *name)
{
    struct process *process = followed(tracker, task.pid);

    if (process)
        process_thread_rename(tracker_get_thread(tracker, process, task.tid), name);
}

void tracker_on_map(struct tracker *tracker, struct task_id task, const struct code_range *range,
                    uint64_t unix_ns)
{
    struct process *process = followed(tracker, task.pid);

    /* All processes outside our PID namespace have the id 0, so their mappings would be mixed. */
    if (process && task.pid)
        add_range(&(struct map_request){tracker, process, folder_of(tracker, task), unix_ns, false},
                  range);
}

void tracker_on_exit(struct tracker *tracker, struct task_id task)
{
    struct process *process = tracker_find(tracker, task.pid);

    if (process)
        mark_exited(tracker, process, task.tid);
}

static void forget_thread(struct tracker *tracker, struct task_id task)
{
    struct process *process = tracker_find(tracker, task.pid);
    struct process_thread *thread = process ? map_get_pointer(&process->threads, task.tid) : NULL;

    if (thread && thread->has_exited) {
        free(thread);
        map_remove(&process->threads, task.tid);
    }
    if (process && process->threads.count == 0) {
        free_process(tracker, process);
        map_remove(&tracker->processes, task.pid);
    }
}

void tracker_advance(struct tracker *tracker, uint64_t time_ns)
{
    size_t due = VECTOR_UPPER_BOUND(&tracker->departures, forget_ns, time_ns);

    tracker->now_ns = time_ns;
    if (due == 0)
        return;
    for (size_t i = 0; i < due; i++)
        forget_thread(tracker, tracker->departures.items[i].task);
    tracker->departures.count -= due;
    memmove(tracker->departures.items, tracker->departures.items + due,
            tracker->departures.count * sizeof(*tracker->departures.items));
}
