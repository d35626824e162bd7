#include "runtime/go.h"

static void *open_go(const struct runtime_host *host)
{
    return (void *)host;
}

static void recognise(void *state, struct process *process, const struct mapping *mapping)
{
    const struct code_object *object = mapping->object;

    (void)process;
    if (mapping->is_wanted && object->state == OBJECT_IS_ELF &&
        unwind_source_lacks_go_table(&object->unwind))
        runtime_notice(state,
                       "%s is Go with a function table that hotline cannot read, so its stacks may "
                       "lack callers; it reads those of Go 1.16 to 1.26",
                       object->path);
}

const struct runtime runtime_go = {
    .open = open_go,
    .recognise = recognise,
};
