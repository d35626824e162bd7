/* Calls bpf() itself: libbpf's wrappers first probe the kernel, which takes time. */
#include "ebpf/image.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DEFAULT_LOG_SIZE = 1 << 20,
    SMALLEST_LOG_SIZE = 128,
    /* Before Linux 6.4 a full log loses its end, which holds the reason. */
    LARGEST_LOG_SIZE = 1 << 27,
    LOG_GROWTH = 8,
    /* The verifier gives up when a signal is pending. */
    ATTEMPT_LIMIT = 5,
};

static int call_bpf(enum bpf_cmd command, union bpf_attr *attributes)
{
    long result = -1;

    for (int attempt = 0; attempt < ATTEMPT_LIMIT; attempt++) {
        result = syscall(SYS_bpf, command, attributes, sizeof(*attributes));
        if (result >= 0 || errno != EAGAIN)
            break;
    }
    return result < 0 ? -errno : (int)result;
}

static void image_deinit(struct image *image)
{
    VECTOR_FREE(&image->instructions);
    VECTOR_FREE(&image->functions);
}

static struct error *build_image(const struct ebpf_load_request *request, struct image *image)
{
    const struct ebpf_code *code = request->code;

    if (code->stack_size > EBPF_STACK_LIMIT)
        return error_new("the program needs %u bytes of stack, and BPF has %d", code->stack_size,
                         EBPF_STACK_LIMIT);
    for (size_t i = 0; i < code->count; i++) {
        struct bpf_insn instruction = code->instructions[i];

        if (instruction.code == (BPF_LD | BPF_IMM | BPF_DW) &&
            (instruction.src_reg == BPF_PSEUDO_MAP_FD ||
             instruction.src_reg == BPF_PSEUDO_MAP_VALUE))
            instruction.imm = request->map_fds[instruction.imm];
        VECTOR_PUSH(&image->instructions, instruction);
    }
    for (size_t i = 0; i < code->function_count; i++) {
        const char *name = i == 0 ? request->name : code->functions[i].name;

        VECTOR_PUSH(&image->functions,
                    (struct image_function){.name = name, .start = code->functions[i].start});
    }
    if (!code->library_call_count)
        return NULL;
    if (!request->library)
        return error_new("no library has the function %s", code->library_calls[0].name);
    return library_link(request, image);
}

static struct error *load_btf(const struct image *image, struct bpf_func_info *infos, int *fd)
{
    SCOPED_BUFFER(btf);
    union bpf_attr attributes;

    image_describe(image, &btf, infos);
    memset(&attributes, 0, sizeof(attributes));
    attributes.btf = (uintptr_t)btf.data;
    attributes.btf_size = btf.size;
    *fd = call_bpf(BPF_BTF_LOAD, &attributes);
    return *fd < 0 ? error_system(-*fd, "cannot load the program's BTF") : NULL;
}

static void describe_program(const struct ebpf_load_request *request, const struct image *image,
                             union bpf_attr *attributes)
{
    const char *name = request->name;

    memset(attributes, 0, sizeof(*attributes));
    attributes->prog_type = request->hook.type;
    attributes->expected_attach_type = request->hook.attach_type;
    attributes->attach_btf_id = request->hook.attach_btf_id;
    attributes->attach_prog_fd = request->hook.attach_fd;
    attributes->prog_flags = request->hook.flags;
    attributes->insns = (uintptr_t)image->instructions.items;
    attributes->insn_cnt = image->instructions.count;
    attributes->license = (uintptr_t)(request->license ? request->license : "GPL");
    attributes->func_info_rec_size = sizeof(struct bpf_func_info);
    attributes->func_info_cnt = image->functions.count;
    for (size_t i = 0; name[i] && i < sizeof(attributes->prog_name) - 1; i++)
        attributes->prog_name[i] = identifier_character(name[i]);
}

static int load_with_log(union bpf_attr *attributes, size_t size, struct buffer *log)
{
    int result;

    size = size ? size : DEFAULT_LOG_SIZE;
    size = size < SMALLEST_LOG_SIZE ? SMALLEST_LOG_SIZE : size;
    do {
        size = size > LARGEST_LOG_SIZE ? LARGEST_LOG_SIZE : size;
        log->size = 0;
        *buffer_reserve(log, size) = 0;
        attributes->log_level = 1;
        attributes->log_buf = (uintptr_t)log->data;
        attributes->log_size = size;
        result = call_bpf(BPF_PROG_LOAD, attributes);
        log->size = strnlen((const char *)log->data, size);
        size *= LOG_GROWTH;
    } while (result == -ENOSPC && attributes->log_size < LARGEST_LOG_SIZE);
    return result;
}

static bool is_statistics(const char *line)
{
    static const char *const openings[] = {"processed ", "verification time ", "stack depth "};

    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (strncmp(line, openings[i], strlen(openings[i])) == 0)
            return true;
    return false;
}

/* The log lists the path that failed, a line like "12: (85) call ..." for each instruction. The
 * reason follows, sometimes over several lines. */
static void read_log(const char *log, const struct ebpf_code *code, struct buffer *reason,
                     uint32_t *origin)
{
    while (*log) {
        size_t length = strcspn(log, "\n");
        char *after;
        size_t index = strtoul(log, &after, 10);

        if (after != log && *after == ':') {
            reason->size = 0;
            if (strncmp(after, ": (", 3) == 0 && index < code->count)
                *origin = code->origins[index];
        } else if (length && !is_statistics(log)) {
            buffer_printf(reason, "%s%.*s", reason->size ? "; " : "", (int)length, log);
        }
        log += length + (log[length] != 0);
    }
}

static struct error *explain(int number, const struct ebpf_code *code, struct ebpf_verdict *verdict)
{
    SCOPED_BUFFER(reason);
    struct error *error;

    read_log(buffer_string(&verdict->log), code, &reason, &verdict->origin);
    if (!reason.size)
        return error_system(number, "the kernel refused the program");
    error = error_new("the kernel's verifier rejected the program: %s", buffer_string(&reason));
    error->number = number;
    return error;
}

static struct error *load_image(const struct ebpf_load_request *request, const struct image *image,
                                struct ebpf_verdict *verdict, int *fd)
{
    SCOPED_FREE struct bpf_func_info *infos = xcalloc(image->functions.count, sizeof(*infos));
    union bpf_attr attributes;
    int btf_fd, result = -1;

    TRY(load_btf(image, infos, &btf_fd));
    describe_program(request, image, &attributes);
    attributes.func_info = (uintptr_t)infos;
    attributes.prog_btf_fd = btf_fd;
    if (!request->wants_log)
        result = call_bpf(BPF_PROG_LOAD, &attributes);
    if (result < 0)
        result = load_with_log(&attributes, request->log_size, &verdict->log);
    close(btf_fd);
    if (result < 0)
        return explain(-result, request->code, verdict);
    *fd = result;
    return NULL;
}

struct error *ebpf_load(const struct ebpf_load_request *request, struct ebpf_verdict *verdict,
                        int *fd)
{
    CLEANUP(image_deinit) struct image image = {0};

    *verdict = (struct ebpf_verdict){0};
    TRY(build_image(request, &image));
    return load_image(request, &image, verdict, fd);
}

struct error *ebpf_load_function(struct ebpf_library *library, const char *name,
                                 const struct ebpf_hook *hook, int *fd)
{
    CLEANUP(image_deinit) struct image image = {0};
    const struct ebpf_load_request request = {
        .code = &(struct ebpf_code){0}, .name = name, .hook = *hook};
    struct ebpf_verdict verdict = {0};

    TRY(library_link_alone(library, name, &image));

    struct error *error = load_image(&request, &image, &verdict, fd);

    buffer_deinit(&verdict.log);
    return error;
}
