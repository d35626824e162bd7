/* A libFuzzer target for an ELF file's headers, symbols, PLT, MiniDebugInfo, compressed sections
 * and USDT notes, as the profiler and the tracer read them. */
#include "in_place.h"
#include "support.h"

#include "obj/section.h"
#include "probe/machine.h"
#include "probe/provider.h"
#include "symbol/function_names.h"

enum {
    ADDRESS_COUNT = 24,
    POINT_LIMIT = 4,
};

static void name_address(void *names, uint64_t address)
{
    uint64_t start;

    use_text(function_names_find(names, address, &start));
}

static void read_names(struct elf_file *file)
{
    CLEANUP(demangled_names_deinit) struct demangled_names demangled = {0};
    struct function_names *names = function_names_open(file, NULL, &demangled);

    each_code_address(file, ADDRESS_COUNT, name_address, names);
    function_names_close(names);
    free(elf_file_identity(file));
    elf_file_names_hash(file);
    elf_file_has_code(file);
}

static void read_section(const struct elf_file *file)
{
    struct section_cache *cache = section_cache_new();
    struct section *section = section_open(cache, file, "debug_str");
    SCOPED_BUFFER(text);
    uint64_t value;

    section_read_uint(section, section_size(section) - 8, 8, &value);
    section_read_string(section, section_size(section) / 2, &text);
    section_read_string(section, 0, &text);
    section_close(section);
    section_cache_free(cache);
}

/* Nothing is attached. */
static void find_probes(struct machine *machine, const char *const parts[3])
{
    const struct target *target = machine_target(machine);
    struct probe_pattern pattern = {.parts = parts, .part_count = 3};
    struct attach_points points;
    struct argument argument;

    if (failed(target->expand(target->self, &pattern, &points)))
        return;
    for (unsigned i = 0; i < points.count && i < POINT_LIMIT; i++) {
        use_text(points.items[i].name);
        error_free(target->numbered_argument(target->self, &points.items[i], i, &argument));
    }
}

static void read_probes(const uint8_t *data, size_t size)
{
    SCOPED_ARENA(arena);
    SCOPED_FD fd = file_of(data, size);
    SCOPED_FREE char *path = path_of(fd);
    struct config config = {0};
    struct machine_options options = {.btf_path = "/dev/null", .config = &config};
    struct machine *machine;

    if (failed(machine_open(&arena, &options, &machine)))
        abort();
    find_probes(machine, (const char *[]){"usdt", path, "*"});
    find_probes(machine, (const char *[]){"uretprobe", path, "*"});
    find_probes(machine, (const char *[]){"uprobe", path, "chosen"});
    find_probes(machine, (const char *[]){"uprobe", path, "large_frame+7"});
    machine_close(machine);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_file *file;

    if (failed(elf_file_from_memory(data, size, &file)))
        return 0;
    read_names(file);
    read_section(file);
    elf_file_release(file);
    read_probes(data, size);
    return 0;
}
