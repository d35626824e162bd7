/* Who runs what. The tracker is told of forks, execs, mappings and exits in the order of their
 * times, so that when a sample's turn comes it shows the process as it was at that moment. */
#pragma once

#include "process/address_space.h"

struct process_thread {
    char name[THREAD_NAME_SIZE];
    bool has_exited;
    uint32_t profile_thread; /* for the tracker's owner; 0 at first and after each renaming */
};

struct process {
    uint32_t pid;
    uint32_t inner_pid;
    struct map threads; /* by id */
    size_t live_threads;
    struct address_space space;
    uint64_t image;   /* different for each process, and after each exec */
    bool is_starting; /* it has called exec, and not yet been seen in its new program */

    struct file_view *view;
    bool view_is_inherited;
    /* See `tracker_defer_views`. */
    bool view_is_due;
    uint32_t parent_pid;
    uint64_t parent_image;

    /* For the BPF sampler: the kernel's count of its execs, as last told. */
    uint64_t exec_id;
    bool is_published;
};

struct tracker_listener {
    /* The process is about to be forgotten, or to run another program. */
    void (*image_ends)(void *context, struct process *process);
    void *context;
};

struct tracker;

/* With `follows_all`, any process that is mentioned is looked up in /proc. Otherwise only those
 * that are asked for are, and their descendants are followed. */
struct tracker *tracker_new(const struct procfs *procfs, bool follows_all,
                            struct tracker_listener listener);
/* For the history of another time or machine, so it never looks in /proc. `finder` must outlive it.
 */
struct tracker *tracker_new_for_replay(const struct object_finder *finder,
                                       struct tracker_listener listener);
void tracker_free(struct tracker *tracker);
/* Looks at a process's root and user only once it, or a descendant that is gone, maps an
 * unknown file. Most short processes never do, and looking is much of what they cost. */
void tracker_defer_views(struct tracker *tracker);

/* Looks the process up in /proc if it is new. Never NULL: one that is gone has no mappings. */
struct process *tracker_get(struct tracker *tracker, uint32_t pid);
/* NULL unless it is being followed. */
struct process *tracker_find(const struct tracker *tracker, uint32_t pid);
struct process_thread *tracker_get_thread(struct tracker *tracker, struct process *process,
                                          uint32_t tid);
typedef void thread_visitor(void *context, uint32_t tid, struct process_thread *thread);
void tracker_each_thread(const struct tracker *tracker, thread_visitor *visit, void *context);
typedef void process_visitor(void *context, struct process *process);
void tracker_each_process(const struct tracker *tracker, process_visitor *visit, void *context);
/* Every object that is held or mapped, some more than once. */
typedef void object_visitor(void *context, struct code_object *object);
void tracker_each_object(const struct tracker *tracker, object_visitor *visit, void *context);
/* Closes the files and roots that no process has used since the last call. */
void tracker_release_idle(struct tracker *tracker);
/* Looks at the process's root, user and inner pid again, if it still lives. */
void tracker_refresh_view(struct tracker *tracker, struct process *process);
/* Reads the mappings of every process again, after records of them were lost. */
void tracker_resynchronise(struct tracker *tracker);

/* A file of our own view, which processes may map later. Returns a new reference, or NULL. */
struct code_object *tracker_open_file(struct tracker *tracker, const char *path);

struct task_id {
    uint32_t pid;
    uint32_t tid;
};

void tracker_on_fork(struct tracker *tracker, struct task_id parent, struct task_id child);
void tracker_on_exec(struct tracker *tracker, struct task_id task, const char *name);
void tracker_on_rename(struct tracker *tracker, struct task_id task, const char *name);
void tracker_on_map(struct tracker *tracker, struct task_id task, const struct code_range *range,
                    uint64_t unix_ns);
void tracker_on_exit(struct tracker *tracker, struct task_id task);
/* Forgets the threads that exited a while before `time_ns`. A thread is still sampled for a moment
 * after its exit is reported. */
void tracker_advance(struct tracker *tracker, uint64_t time_ns);

void process_thread_rename(struct process_thread *thread, const char *name);
