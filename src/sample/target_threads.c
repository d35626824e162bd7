#include "sample/target_threads.h"

#include "sys/cgroup.h"

static void add_process(void *context, struct process *process)
{
    if (process->live_threads)
        VECTOR_PUSH(&((struct proc_tasks *)context)->list, (struct proc_task){.id = process->pid});
}

void target_list_threads(const struct session *session, const struct tracker *tracker,
                         struct task_ids *ids)
{
    SCOPED_TASKS(processes);
    SCOPED_TASKS(threads);

    if (target_is_family(&session->request.target))
        tracker_each_process(tracker, add_process, &processes);
    else if (session->cgroup_fd >= 0)
        cgroup_list_processes(session->cgroup_fd, &processes);
    else
        proc_list_processes(&session->procfs, &processes);
    VECTOR_EACH (process, &processes.list) {
        proc_list_threads(&session->procfs, process->id, &threads);
        VECTOR_EACH (thread, &threads.list)
            VECTOR_PUSH(&ids->list, (struct task_id){process->id, thread->id});
    }
}
