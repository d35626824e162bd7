#include "probe/user_site.h"

#include "base/map.h"
#include "probe/link.h"

#include <errno.h>
#include <inttypes.h>

enum {
    SEMAPHORE_SHIFT = 32 /* in a uprobe event's `config` */
};

struct error *user_site_find_binaries(struct probe_search *search, const char *name,
                                      struct binary_list *found)
{
    const char *provider = probe_kind_name(search->provider->kind);

    if (!*name && !search->machine->options->pid)
        return error_hint(error_new("%s should have a target", provider),
                          "name a file, or * for every running program, or give -p PID");
    TRY(binaries_find(search->machine, name, found));
    if (found->list.count || pattern_has_wildcard(name))
        return NULL;

    struct error *error =
        error_new("%s target file '%s' does not exist or is not executable", provider, name);

    error->number = ENOENT;
    return error;
}

struct user_site *user_site_new(struct arena *arena, struct binary *binary, uint64_t address)
{
    struct user_site *site =
        ARENA_NEW(arena, struct user_site, .binary = binary, .address = address);

    if (!binary_offset_of(binary, address, &site->offset))
        site->refusal =
            arena_printf(arena, "Could not resolve address: %s:0x%" PRIx64, binary->name, address);
    return site;
}

struct error *user_site_load(struct machine *machine, struct loaded_program *loaded)
{
    struct ebpf_hook hook = {.type = BPF_PROG_TYPE_KPROBE};

    loaded->uses_multi_link = features_has(&machine->features, KERNEL_UPROBE_MULTI);
    if (loaded->uses_multi_link)
        hook.attach_type = ATTACH_UPROBE_MULTI;
    return program_load(loaded, &hook, 0, loaded->program->points.count);
}

static const struct user_site *site_at(const struct loaded_program *loaded, size_t index)
{
    return program_point(loaded, index)->detail;
}

static bool tells_points_apart(const struct ebpf_code *code)
{
    for (size_t i = 0; i < code->count; i++) {
        const struct bpf_insn *instruction = &code->instructions[i];

        if (instruction->code == (BPF_JMP | BPF_CALL) && !instruction->src_reg &&
            instruction->imm == BPF_FUNC_get_attach_cookie)
            return true;
    }
    return false;
}

/* The sites of one program in one file. */
struct batch {
    VECTOR(uint64_t) offsets;
    VECTOR(uint64_t) semaphores;
    VECTOR(uint64_t) indexes;
};

static void batch_deinit(struct batch *batch)
{
    VECTOR_FREE(&batch->offsets);
    VECTOR_FREE(&batch->semaphores);
    VECTOR_FREE(&batch->indexes);
}

/* A function with several names fires once, unless the program asks which name fired. */
static struct error *gather(struct machine *machine, struct loaded_program *loaded,
                            const struct binary *binary, struct batch *batch)
{
    bool keeps_aliases = tells_points_apart(&loaded->program->code);
    SCOPED_MAP(taken);

    for (size_t i = 0; i < loaded->program->points.count; i++) {
        const struct user_site *site = site_at(loaded, i);

        if (site->binary != binary)
            continue;
        if (site->refusal) {
            TRY(program_refuse(machine, loaded, i, error_new("%s", site->refusal)));
        } else if (keeps_aliases || !map_insert(&taken, site->offset)->number++) {
            VECTOR_PUSH(&batch->offsets, site->offset);
            VECTOR_PUSH(&batch->semaphores, site->semaphore);
            VECTOR_PUSH(&batch->indexes, i);
        }
    }
    return NULL;
}

static struct error *attach_event(struct machine *machine, const struct loaded_program *loaded,
                                  size_t index, const char *path)
{
    const struct user_site *site = site_at(loaded, index);
    struct perf_event_attr attributes;

    TRY(link_probe_attributes("uprobe", loaded->provider->is_return, &attributes));
    attributes.config |= site->semaphore << SEMAPHORE_SHIFT;
    attributes.uprobe_path = (uintptr_t)path;
    attributes.probe_offset = site->offset;
    return link_event(machine, loaded, index, attributes, link_any_cpu(machine->options->pid));
}

static struct error *attach_in_binary(struct machine *machine, struct loaded_program *loaded,
                                      const struct binary *binary)
{
    /* This leads to the file that we read, whatever has become of its name. */
    SCOPED_FREE char *path = xasprintf("/proc/self/fd/%d", binary->fd);
    CLEANUP(batch_deinit) struct batch batch = {0};

    TRY(gather(machine, loaded, binary, &batch));
    if (loaded->uses_multi_link)
        return link_many(machine, loaded, multi_link_uprobes,
                         (struct multi_link){
                             .program = program_fd(loaded, 0),
                             .is_return = loaded->provider->is_return,
                             .count = batch.offsets.count,
                             .places = batch.offsets.items,
                             .cookies = batch.indexes.items,
                             .path = path,
                             .semaphores = batch.semaphores.items,
                             .pid = machine->options->pid,
                         });
    VECTOR_EACH (index, &batch.indexes) {
        struct error *error = attach_event(machine, loaded, *index, path);

        if (error)
            TRY(program_refuse(machine, loaded, *index, error));
    }
    return NULL;
}

struct error *user_site_attach(struct machine *machine, struct loaded_program *loaded)
{
    SCOPED_MAP(done);

    for (size_t i = 0; i < loaded->program->points.count; i++) {
        const struct binary *binary = site_at(loaded, i)->binary;

        if (!map_insert(&done, (uintptr_t)binary)->number++)
            TRY(attach_in_binary(machine, loaded, binary));
    }
    return NULL;
}
