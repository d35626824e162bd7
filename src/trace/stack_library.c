#include "trace/stack_library.h"

#include "base/file.h"
#include "obj/btf.h"
#include "obj/embedded.h"
#include "sys/host.h"
#include "unwind/cache.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

extern const char stacks_bpf[];
extern const char stacks_bpf_end[];

enum {
    SMALL_RING = 512 * KIB,
    RING_FOR_COPIES = 2 * MIB,
    LARGEST_MESSAGE = sizeof(struct stack_message) + sizeof(uint64_t[2][STACK_DEPTH_LIMIT]),
    PROCESS_LIMIT = 4096,
};

struct kernel_field {
    const char *type;
    const char *member;
    size_t setting;
};

#define TEXT_OF(name) #name
#define KERNEL_FIELD(type, member) \
    {#type, TEXT_OF(member), offsetof(struct stack_settings, OFFSET_OF(type, member))},

static const struct kernel_field needed_fields[] = {KERNEL_FIELDS(KERNEL_FIELD)};
static const struct kernel_field uprobe_fields[] = {UPROBE_FIELDS(KERNEL_FIELD)};
static const struct kernel_field trampoline_fields[] = {TRAMPOLINE_FIELDS(KERNEL_FIELD)};

static bool find_offset(struct btf_file *btf, const struct kernel_field *field,
                        struct stack_settings *settings)
{
    return btf_file_member_offset(btf, field->type, field->member,
                                  (uint32_t *)(void *)((char *)settings + field->setting));
}

static struct error *find_offsets(struct stack_settings *settings)
{
    struct btf_file *btf;
    struct error *error = btf_file_open(KERNEL_BTF_PATH, NULL, &btf);

    if (error)
        return error_context(error, "ustack and usym need the kernel's types");
    for (size_t i = 0; i < COUNT_OF(needed_fields) && !error; i++)
        if (!find_offset(btf, &needed_fields[i], settings))
            error = error_new("ustack and usym need the kernel's %s to have a member %s",
                              needed_fields[i].type, needed_fields[i].member);
    for (size_t i = 0; i < COUNT_OF(uprobe_fields); i++)
        if (!find_offset(btf, &uprobe_fields[i], settings))
            settings->OFFSET_OF(task_struct, utask) = 0;
    for (size_t i = 0; ARCH_HAS_LINK_REGISTER && i < COUNT_OF(trampoline_fields); i++)
        if (!find_offset(btf, &trampoline_fields[i], settings))
            settings->OFFSET_OF(task_struct, utask) = 0;
    btf_file_close(btf);
    return error;
}

struct map_shape {
    enum bpf_map_type type;
    size_t key_size;
    size_t value_size;
    size_t capacity;
    uint32_t flags;
};

static struct error *add_map(struct stack_library *library, const char *name,
                             struct map_shape shape)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = shape.flags);
    int fd = bpf_map_create(shape.type, name, (uint32_t)shape.key_size, (uint32_t)shape.value_size,
                            (uint32_t)shape.capacity, &options);

    if (fd < 0)
        return error_system(errno, "cannot create the map %s, which stacks need", name);
    VECTOR_PUSH(&library->fds, fd);
    ebpf_library_bind_map(library->code, name, fd);
    return NULL;
}

static struct map_shape one_value(size_t size, uint32_t flags)
{
    return (struct map_shape){BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), size, 1, flags};
}

static struct error *add_constants(struct stack_library *library, const char *section,
                                   const void *value, size_t size)
{
    const uint32_t key = 0;

    TRY(add_map(library, section, one_value(size, BPF_F_RDONLY_PROG)));
    if (bpf_map_update_elem(VECTOR_LAST(&library->fds), &key, value, BPF_ANY) != 0 ||
        bpf_map_freeze(VECTOR_LAST(&library->fds)) != 0)
        return error_system(errno, "cannot fill the map %s, which stacks need", section);
    return NULL;
}

static struct error *add_shared(struct stack_library *library, const char *name, size_t size,
                                void **memory)
{
    TRY(add_map(library, name, one_value(size, BPF_F_MMAPABLE)));

    void *mapped =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, VECTOR_LAST(&library->fds), 0);

    if (mapped == MAP_FAILED)
        return error_system(errno, "cannot share the map %s, which stacks need", name);
    *memory = mapped;
    return NULL;
}

struct error *stack_library_add_python_maps(struct stack_library *library)
{
    if (library->python.ring)
        return NULL;
    TRY(add_map(library, "python_map",
                (struct map_shape){BPF_MAP_TYPE_HASH, sizeof(uint32_t),
                                   sizeof(struct python_interpreter), PYTHON_PROCESS_LIMIT,
                                   BPF_F_NO_PREALLOC}));
    library->python.processes = VECTOR_LAST(&library->fds);
    TRY(add_map(library, "python_state_map",
                one_value(sizeof(struct python_state), BPF_F_MMAPABLE)));
    library->python.state = VECTOR_LAST(&library->fds);
    TRY(add_map(library, "python_ring_map",
                (struct map_shape){BPF_MAP_TYPE_RINGBUF, 0, 0, PYTHON_RING_SIZE, 0}));
    library->python.ring = VECTOR_LAST(&library->fds);
    return NULL;
}

struct error *stack_library_add_reader_map(struct stack_library *library, int *fd)
{
    TRY(add_map(
        library, "reader_map",
        (struct map_shape){BPF_MAP_TYPE_PROG_ARRAY, sizeof(uint32_t), sizeof(uint32_t), 1, 0}));
    *fd = VECTOR_LAST(&library->fds);
    return NULL;
}

static struct error *add_unwinder_maps(struct stack_library *library)
{
    const struct bpf_settings settings = {.row_mask = STACK_TABLE_ROWS - 1,
                                          .signature_bits = arch_signature_bits()};

    TRY(add_constants(library, ".rodata", &settings, sizeof(settings)));
    TRY(add_shared(library, "tables_map", unwind_tables_size(STACK_TABLE_ROWS),
                   (void **)&library->tables));
    TRY(add_map(library, "processes_map",
                (struct map_shape){BPF_MAP_TYPE_HASH, sizeof(uint32_t), sizeof(struct bpf_process),
                                   PROCESS_LIMIT, BPF_F_NO_PREALLOC}));
    library->processes_fd = VECTOR_LAST(&library->fds);
    TRY(add_map(library, "files_map",
                (struct map_shape){BPF_MAP_TYPE_LRU_HASH, sizeof(struct file_key),
                                   sizeof(struct known_file), KNOWN_FILE_LIMIT, 0}));
    library->files_fd = VECTOR_LAST(&library->fds);
    return NULL;
}

static struct error *add_settings(struct stack_library *library)
{
    struct stack_settings settings = {
        .pid_namespace = host_pid_namespace(),
        .page_size = (uint32_t)sysconf(_SC_PAGESIZE),
        .copy_budget = RING_FOR_COPIES / 4 * 3,
    };

    TRY(find_offsets(&settings));
    return add_constants(library, ".rodata.stacks", &settings, sizeof(settings));
}

struct error *stack_library_open(const struct stack_needs *needs, struct stack_library *library)
{
    size_t ring_size = needs->user_stacks ? RING_FOR_COPIES : SMALL_RING;
    struct embedded_object image =
        embedded_object_unpack(stacks_bpf, stacks_bpf_end, &library->image);

    TRY(ebpf_library_open(image.data, image.size, &library->code));
    TRY(add_map(library, "scratch_map",
                (struct map_shape){BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(uint32_t),
                                   sizeof(struct scratch), SCRATCH_SLOT_LIMIT, 0}));
    TRY(add_shared(library, "state_map", sizeof(*library->state), (void **)&library->state));
    TRY(add_map(library, "ring_map", (struct map_shape){BPF_MAP_TYPE_RINGBUF, 0, 0, ring_size, 0}));
    library->ring_fd = VECTOR_LAST(&library->fds);
    TRY(event_ring_map(&library->ring, library->ring_fd, ring_size, LARGEST_MESSAGE));
    if (needs->processes)
        TRY(add_settings(library));
    return needs->user_stacks ? add_unwinder_maps(library) : NULL;
}

void stack_library_close(struct stack_library *library)
{
    event_ring_close(&library->ring);
    if (library->state)
        munmap(library->state, sizeof(*library->state));
    if (library->tables)
        munmap(library->tables, unwind_tables_size(STACK_TABLE_ROWS));
    VECTOR_EACH (fd, &library->fds)
        fd_close(fd);
    VECTOR_FREE(&library->fds);
    if (library->code)
        ebpf_library_close(library->code);
    buffer_deinit(&library->image);
    *library = (struct stack_library){0};
}
