/* Appends prebuilt functions to a program, and points their references at the right places. */
#include "ebpf/library.h"

#include <elf.h>

struct linker {
    const struct ebpf_library *library;
    struct image *image;
    uint32_t *starts; /* by function; 0 until it is appended */
    /* References to the first lead to the second. */
    const struct library_function *replaced, *replacement;
    VECTOR(const struct library_function *) appended;
};

static void linker_deinit(struct linker *linker)
{
    free(linker->starts);
    VECTOR_FREE(&linker->appended);
}

static uint32_t *start_of(const struct linker *linker, const struct library_function *function)
{
    return &linker->starts[function - linker->library->functions.items];
}

static void append(struct linker *linker, const struct library_function *function)
{
    struct image *image = linker->image;
    uint32_t start = image->instructions.count;

    *start_of(linker, function) = start;
    VECTOR_RESIZE(&image->instructions, start + function->count);
    memcpy(image->instructions.items + start, function->code,
           function->count * sizeof(struct bpf_insn));
    VECTOR_PUSH(&image->functions,
                (struct image_function){function->name, start, function->signature});
    VECTOR_PUSH(&linker->appended, function);
}

/* Makes the instruction at `at` refer to a function, which is appended if it is new. */
static void refer(struct linker *linker, size_t at, const struct library_function *function)
{
    if (linker->replacement && function == linker->replaced)
        function = linker->replacement;
    if (!*start_of(linker, function))
        append(linker, function);
    linker->image->instructions.items[at].imm = (int32_t)(*start_of(linker, function) - at - 1);
}

/* NULL if there is none, or `name` is. */
static const struct library_function *find_function(const struct ebpf_library *library,
                                                    const char *name)
{
    VECTOR_EACH (function, &library->functions)
        if (name && strcmp(function->name, name) == 0)
            return function;
    return NULL;
}

static struct error *lack_of(const char *name)
{
    return error_new("the library has no function %s", name);
}

static struct error *refer_by_place(struct linker *linker, size_t at, size_t section,
                                    uint64_t start)
{
    VECTOR_EACH (function, &linker->library->functions) {
        if (function->section == section && function->start == start) {
            refer(linker, at, function);
            return NULL;
        }
    }
    return error_new("the library refers to code that is in no function");
}

static struct error *find_map(const struct ebpf_library *library, const char *name, int32_t *fd)
{
    for (size_t i = library->bindings.count; i-- > 0;) {
        if (strcmp(library->bindings.items[i].name, name) == 0) {
            *fd = library->bindings.items[i].fd;
            return NULL;
        }
    }
    return error_new("the library's map %s was not created", name);
}

/* A static map is referred to by its section and its offset. */
static const char *map_name_at(const struct ebpf_library *library, size_t section, uint64_t offset)
{
    VECTOR_EACH (symbol, &library->symbols)
        if (symbol->is_object && symbol->section == section && symbol->value == offset)
            return symbol->name;
    return "";
}

static bool holds_functions(const struct ebpf_library *library, size_t section)
{
    VECTOR_EACH (function, &library->functions)
        if (function->section == section)
            return true;
    return false;
}

static struct error *relocate_address(struct linker *linker, size_t at,
                                      const struct library_symbol *symbol)
{
    const struct ebpf_library *library = linker->library;
    struct bpf_insn *halves = &linker->image->instructions.items[at];
    uint64_t offset = symbol->value + halves->imm;

    if (holds_functions(library, symbol->section)) {
        halves->src_reg = BPF_PSEUDO_FUNC;
        return refer_by_place(linker, at, symbol->section, offset / sizeof(*halves));
    }
    if (strcmp(symbol->section_name, ".maps") == 0) {
        halves->src_reg = BPF_PSEUDO_MAP_FD;
        return find_map(library, map_name_at(library, symbol->section, offset), &halves->imm);
    }
    halves->src_reg = BPF_PSEUDO_MAP_VALUE;
    halves[1].imm = (int32_t)offset;
    return find_map(library, symbol->section_name, &halves->imm);
}

static struct error *relocate(struct linker *linker, const struct library_function *function)
{
    for (size_t i = 0; i < function->count; i++) {
        size_t at = *start_of(linker, function) + i;
        struct bpf_insn instruction = linker->image->instructions.items[at];
        bool is_call =
            instruction.code == (BPF_JMP | BPF_CALL) && instruction.src_reg == BPF_PSEUDO_CALL;
        bool is_wide = instruction.code == (BPF_LD | BPF_IMM | BPF_DW) && i + 1 < function->count;

        if (!is_call && !is_wide)
            continue;

        const struct library_symbol *symbol =
            library_symbol_for(linker->library, function->section, function->start + i);

        if (symbol && symbol->section == SHN_UNDEF)
            return error_new("the library does not define %s", symbol->name);
        if (symbol && is_wide)
            TRY(relocate_address(linker, at, symbol));
        else if (symbol)
            TRY(refer_by_place(linker, at, symbol->section,
                               symbol->value / sizeof(instruction) + instruction.imm + 1));
        else if (is_call)
            TRY(refer_by_place(linker, at, function->section,
                               function->start + i + instruction.imm + 1));
    }
    return NULL;
}

static struct linker linker_of(const struct ebpf_library *library, struct image *image)
{
    return (struct linker){library, image,
                           .starts = xcalloc(library->functions.count + 1, sizeof(uint32_t))};
}

static struct error *relocate_all(struct linker *linker)
{
    for (size_t i = 0; i < linker->appended.count; i++)
        TRY(relocate(linker, linker->appended.items[i]));
    return NULL;
}

struct error *library_link(const struct ebpf_load_request *request, struct image *image)
{
    const struct ebpf_library *library = request->library;
    const struct ebpf_code *code = request->code;
    CLEANUP(linker_deinit) struct linker linker = linker_of(library, image);

    linker.replaced = find_function(library, request->replaced);
    linker.replacement = find_function(library, request->replacement);
    if (linker.replaced && !linker.replacement)
        return lack_of(request->replacement);
    for (size_t i = 0; i < code->library_call_count; i++) {
        const struct ebpf_library_call *call = &code->library_calls[i];
        const struct library_function *function = find_function(library, call->name);

        if (!function)
            return lack_of(call->name);
        refer(&linker, call->instruction, function);
    }
    return relocate_all(&linker);
}

struct error *library_link_alone(const struct ebpf_library *library, const char *name,
                                 struct image *image)
{
    CLEANUP(linker_deinit) struct linker linker = linker_of(library, image);
    const struct library_function *function = find_function(library, name);

    if (!function)
        return lack_of(name);
    append(&linker, function);
    return relocate_all(&linker);
}
