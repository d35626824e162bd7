#include "symbol/kernel_lookup.h"

#include "base/file.h"
#include "base/text.h"

#include <bpf/bpf.h>
#include <string.h>

enum {
    ANSWER_SIZE = 640, /* the longest symbol and module names, and two numbers */
    PROGRAM_TAG_DIGITS = 16,
};

struct kernel_lookup {
    int program_fd;
    int answer_fd;
    char answer[ANSWER_SIZE];
};

/* The helper takes its format only from a map that can no longer change. */
static int create_format_map(void)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_RDONLY_PROG);
    const char format[8] = "%pS";
    const uint32_t key = 0;
    SCOPED_FD fd =
        bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(key), sizeof(format), 1, &options);

    if (fd < 0 || bpf_map_update_elem(fd, &key, format, BPF_ANY) != 0 || bpf_map_freeze(fd) != 0)
        return -1;
    return fd_take(&fd);
}

/* bpf_snprintf(answer, ANSWER_SIZE, format, &first_argument, 8) */
static int load_program(int answer_fd, int format_fd)
{
    const struct bpf_insn code[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_1, 0, 0},
        {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_1, -8, 0},
        {BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, answer_fd},
        {0},
        {BPF_ALU64 | BPF_MOV, BPF_REG_2, 0, 0, ANSWER_SIZE},
        {BPF_LD | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, format_fd},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0},
        {BPF_ALU64 | BPF_ADD, BPF_REG_4, 0, 0, -8},
        {BPF_ALU64 | BPF_MOV, BPF_REG_5, 0, 0, 8},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_snprintf},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };

    return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "hotline_name", "Dual MIT/GPL", code,
                         COUNT_OF(code), NULL);
}

static bool ask(struct kernel_lookup *lookup, uint64_t address)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
    const uint32_t key = 0;

    return bpf_prog_test_run_opts(lookup->program_fd, &run) == 0 && (int32_t)run.retval > 0 &&
           bpf_map_lookup_elem(lookup->answer_fd, &key, lookup->answer) == 0;
}

struct kernel_lookup *kernel_lookup_open(void)
{
    SCOPED_FD format_fd = create_format_map();

    if (format_fd < 0)
        return NULL;

    struct kernel_lookup *lookup = xcalloc(1, sizeof(*lookup));

    lookup->answer_fd =
        bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(uint32_t), ANSWER_SIZE, 1, NULL);
    lookup->program_fd = lookup->answer_fd < 0 ? -1 : load_program(lookup->answer_fd, format_fd);
    if (lookup->program_fd < 0 || !ask(lookup, 0))
        kernel_lookup_close(TAKE(lookup));
    return lookup;
}

void kernel_lookup_close(struct kernel_lookup *lookup)
{
    if (!lookup)
        return;
    fd_close(&lookup->program_fd);
    fd_close(&lookup->answer_fd);
    free(lookup);
}

/* The kernel names no module for these. It also has functions of its own that start alike. */
static bool is_generated_by_bpf(const char *name)
{
    if (text_starts_with(name, "bpf_prog_"))
        return strspn(name + strlen("bpf_prog_"), "0123456789abcdef") == PROGRAM_TAG_DIGITS;
    return text_starts_with(name, "bpf_trampoline_") &&
           strspn(name + strlen("bpf_trampoline_"), "0123456789") > 0;
}

/* The answer is "name+0x1f/0x80 [module]", or the bare address when it has no name. */
bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address,
                        struct kernel_symbol *symbol)
{
    char *name = lookup->answer;
    char *offset = ask(lookup, address) ? strchr(name, '+') : NULL;

    if (!offset)
        return false;

    char *module = strchr(offset, '[');

    symbol->offset = strtoull(offset + 1, NULL, 16);
    *offset = '\0';
    if (module)
        module[strcspn(module, " ]")] = '\0';
    symbol->name =
        text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_") ? name + 6 : name;
    symbol->module = module ? module + 1 : is_generated_by_bpf(name) ? "bpf" : NULL;
    return true;
}
