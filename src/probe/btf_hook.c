#include "probe/btf_hook.h"

#include "base/file.h"
#include "probe/link.h"

#include <bpf/bpf.h>
#include <errno.h>

enum {
    WORD = 8,
    MODULE_NAME_SIZE = 64
};

struct signature btf_site_signature(struct machine *machine, const struct attach_point *point)
{
    const struct btf_site *site = point->detail;

    return kernel_types_signature(machine->target.kernel, &site->function);
}

const struct type *btf_trusted_type(struct arena *arena, const struct type *type)
{
    if (type->kind != TYPE_POINTER || type->element->kind != TYPE_STRUCT ||
        !type->element->members || type->space == SPACE_USER)
        return type;

    struct type *trusted = type_variant(arena, type);

    trusted->is_trusted = true;
    return trusted;
}

struct arguments btf_place_arguments(struct arena *arena, const struct signature *signature,
                                     size_t first, bool is_trusted, int32_t *size)
{
    size_t count = signature->count > first ? signature->count - first : 0;
    struct argument *items = arena_alloc(arena, count * sizeof(*items));

    *size = 0;
    for (size_t i = 0; i < count; i++) {
        const struct parameter *parameter = &signature->parameters[first + i];

        items[i] = (struct argument){
            .name = parameter->name,
            .type = is_trusted ? btf_trusted_type(arena, parameter->type) : parameter->type,
            .kind = OPERAND_CONTEXT,
            .offset = *size,
        };
        *size += parameter->type->size > WORD ? 2 * WORD : WORD;
    }
    return (struct arguments){items, count};
}

static int open_module_btf(const char *module)
{
    for (uint32_t id = 0; bpf_btf_get_next_id(id, &id) == 0;) {
        char name[MODULE_NAME_SIZE] = "";
        struct bpf_btf_info info = {.name = (uintptr_t)name, .name_len = sizeof(name)};
        uint32_t size = sizeof(info);
        SCOPED_FD fd = bpf_btf_get_fd_by_id(id);

        if (fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.kernel_btf &&
            strcmp(name, module) == 0)
            return fd_take(&fd);
    }
    return -1;
}

struct error *btf_hook_open(const struct attach_point *point, struct ebpf_hook *hook)
{
    const struct btf_site *site = point->detail;

    *hook = (struct ebpf_hook){
        .type = BPF_PROG_TYPE_TRACING,
        .attach_type = point->kind == PROBE_FENTRY  ? BPF_TRACE_FENTRY
                       : point->kind == PROBE_FEXIT ? BPF_TRACE_FEXIT
                                                    : BPF_TRACE_ITER,
        .attach_btf_id = site->function.btf_id,
    };
    if (site->program_id)
        hook->attach_fd = bpf_prog_get_fd_by_id(site->program_id);
    else if (strcmp(site->function.module, "vmlinux") != 0)
        hook->attach_fd = open_module_btf(site->function.module);
    return hook->attach_fd < 0 ? link_error(errno, "Cannot open the code to be probed") : NULL;
}

void btf_hook_close(struct ebpf_hook *hook)
{
    if (hook->attach_fd > 0)
        fd_close(&hook->attach_fd);
}

static struct error *load_point(struct machine *machine, struct loaded_program *loaded,
                                size_t index)
{
    CLEANUP(btf_hook_close) struct ebpf_hook hook = {0};
    struct error *error = btf_hook_open(program_point(loaded, index), &hook);

    if (!error) {
        error = program_load(loaded, &hook, index, 1);
        if (!error || features_allow_hook(&hook))
            return error;

        /* Even an empty program is refused, so the script is not at fault. */
        int number = errno;

        error_free(error);
        error = link_error(number, "The kernel takes no program for this function");
    }
    return program_refuse(machine, loaded, index, error);
}

struct error *btf_hook_load(struct machine *machine, struct loaded_program *loaded)
{
    for (size_t i = 0; i < loaded->program->points.count; i++)
        TRY(load_point(machine, loaded, i));
    return NULL;
}
