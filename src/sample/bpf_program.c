#include "sample/bpf_program.h"

#include "obj/embedded.h"
#include "sample/bpf_waits.h"
#include "sample/kernel_layout.h"
#include "sys/host.h"
#include "unwind/cache.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

extern const char sampler_bpf[];
extern const char sampler_bpf_end[];

struct error *bpf_program_check(void)
{
    if (ARCH_WORD != 8)
        return error_hint(error_new("the BPF sampler needs a 64-bit machine"), "--sampler perf");
    if (!host_may_load_bpf())
        return error_hint(error_new("only root may load BPF programs, and you are %s",
                                    geteuid() ? "not root" : "root only inside a container"),
                          "run it with sudo, or use --sampler perf");
    if (host_lockdown() == LOCKDOWN_CONFIDENTIALITY)
        return error_hint(error_new("the kernel is locked down for confidentiality"),
                          "--sampler perf");
    if (!host_has_btf())
        return error_hint(error_new("this kernel has no BTF (/sys/kernel/btf/vmlinux)"),
                          "--sampler perf, or a kernel built with CONFIG_DEBUG_INFO_BTF");
    return NULL;
}

static struct bpf_map *map_named(const struct loaded_program *program, const char *name)
{
    return bpf_object__find_map_by_name(program->object, name);
}

static struct bpf_program *program_named(const struct loaded_program *program, const char *name)
{
    return bpf_object__find_program_by_name(program->object, name);
}

static void *share(const struct loaded_program *program, const char *name, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(map_named(program, name)), 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static bool configure(const struct bpf_program_needs *needs, struct loaded_program *program)
{
    int cpu_count = libbpf_num_possible_cpus();

    if (cpu_count <= 0)
        return false;
    program->cpu_count = (size_t)cpu_count;
    program->tables_size = unwind_tables_size(needs->settings.row_mask + 1);
    bpf_program__set_autoload(program_named(program, "hotline_sample"), needs->overflows);
    bpf_program__set_autoload(program_named(program, "hotline_tracepoint"), needs->tracepoints);
    bpf_program__set_autoload(program_named(program, "hotline_fork"),
                              needs->settings.tasks == SAMPLE_MEMBERS);
    bpf_waits_configure(program->object, needs->waits);
    bpf_map__set_value_size(map_named(program, "tables_map"), (uint32_t)program->tables_size);
    bpf_map__set_max_entries(map_named(program, "scratch_map"),
                             (uint32_t)needs->settings.slot_count);
    bpf_map__set_max_entries(map_named(program, "cpus_map"), (uint32_t)cpu_count);
    return bpf_map__set_initial_value(map_named(program, ".rodata"), &needs->settings,
                                      sizeof(needs->settings)) == 0;
}

struct error *bpf_program_load(const struct bpf_program_needs *needs,
                               struct loaded_program *program)
{
    CLEANUP(kernel_layout_close) struct kernel_layout layout = kernel_layout_open();
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "hotline",
                .btf_custom_path = layout.path);
    SCOPED_BUFFER(storage);
    struct embedded_object image = embedded_object_unpack(sampler_bpf, sampler_bpf_end, &storage);

    if (!getenv("HOTLINE_BPF_LOG"))
        libbpf_set_print(NULL);
    program->object = bpf_object__open_mem(image.data, image.size, &options);
    if (!program->object || !kernel_layout_write(&layout, program->object) ||
        !configure(needs, program) || bpf_object__load(program->object) != 0)
        return error_hint(error_system(errno, "the kernel refused the BPF sampler, which needs "
                                              "Linux 6.0 or later"),
                          "--sampler perf; HOTLINE_BPF_LOG=1 shows the kernel's reasons");
    program->on_overflow = bpf_program__fd(program_named(program, "hotline_sample"));
    program->on_tracepoint = bpf_program__fd(program_named(program, "hotline_tracepoint"));
    program->on_fork = bpf_program__fd(program_named(program, "hotline_fork"));
    program->processes = bpf_map__fd(map_named(program, "processes_map"));
    program->output = bpf_map__fd(map_named(program, "output_map"));
    program->cgroup = bpf_map__fd(map_named(program, "cgroup_map"));
    program->tables = share(program, "tables_map", program->tables_size);
    program->shared = share(program, "shared_map", sizeof(*program->shared));
    program->cpus = share(program, "cpus_map", program->cpu_count * sizeof(*program->cpus));
    if (!program->tables || !program->shared || !program->cpus)
        return error_system(errno, "cannot map the BPF sampler's tables");
    return NULL;
}

void bpf_program_unload(struct loaded_program *program)
{
    if (program->tables)
        munmap(program->tables, program->tables_size);
    if (program->shared)
        munmap(program->shared, sizeof(*program->shared));
    if (program->cpus)
        munmap(program->cpus, program->cpu_count * sizeof(*program->cpus));
    bpf_object__close(program->object);
    *program = (struct loaded_program){0};
}
