#include "capture/target.h"

struct error *target_of_process(const struct procfs *procfs, uint32_t id, struct target *target,
                                char **description)
{
    uint32_t folder = proc_folder(procfs, id);
    SCOPED_STATUS(status);

    if (!proc_read_status(procfs, folder, &status))
        return error_hint(error_new("cannot sample process %u: there is no such process", id),
                          "find its id with `pgrep -a NAME`");
    if (proc_has_exited(procfs, status.pid))
        return error_hint(error_new("cannot sample process %u: it has exited", id),
                          "hotline record -- COMMAND, to sample it from its start");

    SCOPED_FREE char *command_line = proc_read_command_line(folder);

    *target = (struct target){TARGET_PROCESS, status.pid, NULL};
    *description = xasprintf("process %u%s%s", status.pid, *command_line ? ": " : "", command_line);
    return NULL;
}
