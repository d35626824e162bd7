#include "runtime/code_home.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "runtime/runtime.h"

#include <stdio.h>

/* A runtime maps its dump as code, so that profilers hear of it. */
struct code_home code_home_of(const struct process *process)
{
    struct code_home home = {.view = process->view,
                             .pid = process->pid,
                             .inner_pid = process->inner_pid,
                             .known_ns = clock_now(CLOCK_BOOTTIME)};
    char dump_name[32];

    snprintf(dump_name, sizeof(dump_name), "jit-%u.dump", process->inner_pid);
    VECTOR_EACH (mapping, &process->space.mappings) {
        const char *name = mapping->object ? path_basename(mapping->object->path) : "";

        if (text_starts_with(name, dump_name) ||
            (!home.dump && text_starts_with(name, "jit-") && text_ends_with(name, ".dump")))
            home.dump = mapping->object;
        else if (!home.runtime)
            home.runtime = runtime_in_file(name);
    }
    return home;
}

struct code_home code_home_retain(struct code_home home)
{
    file_view_retain(home.view);
    code_object_retain(home.dump);
    return home;
}

void code_home_release(struct code_home *home)
{
    file_view_release(home->view);
    code_object_release(home->dump);
    *home = (struct code_home){0};
}
