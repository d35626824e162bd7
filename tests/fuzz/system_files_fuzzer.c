/* A libFuzzer target for the small formats that come from the kernel, a linker or a profiled
 * program. */
#include "scratch.h"
#include "support.h"
#include "type_support.h"

#include "obj/zip.h"
#include "probe/tracepoint_format.h"
#include "probe/usdt_operand.h"
#include "runtime/python/codes.h"
#include "service/linker_map_syntax.h"
#include "symbol/demangle.h"
#include "symbol/kallsyms.h"
#include "symbol/perf_map.h"
#include "sys/library_cache.h"

enum {
    QUESTION_LIMIT = 16
};

/* The number that the next line starts with, which is where a list of symbols has its addresses. */
static bool next_address(const char **at, uint64_t *address)
{
    if (!**at)
        return false;
    *address = strtoull(*at, NULL, 16) + 1;
    *at += strcspn(*at, "\n");
    *at += **at != '\0';
    return true;
}

static void read_btf_function(void *types, const struct kernel_function *function)
{
    struct signature signature = kernel_types_signature(types, function);

    kernel_types_count_parameters(types, function);
    use_signature(&signature);
}

static void read_btf_type(void *types, const char *name)
{
    SCOPED_BUFFER(definition);

    kernel_types_append_definition(types, name, &definition);
    use_type(kernel_types_find(types, name), TYPE_DEPTH);
}

static void read_btf(const uint8_t *data, size_t size)
{
    SCOPED_ARENA(arena);
    SCOPED_FD fd = file_of(data, size);
    SCOPED_FREE char *path = path_of(fd);
    struct kernel_types *types = kernel_types_new(&arena, path);
    uint64_t value;
    uint32_t id;

    kernel_types_each_function(types, read_btf_function, types);
    kernel_types_each_name(types, read_btf_type, types);
    use_type(kernel_types_find_constant(types, "MOOD_LOW", &value), TYPE_DEPTH);
    use_type(kernel_types_find_variable(types, "sample_head", &id), TYPE_DEPTH);
    kernel_types_free(types);
}

static void read_kallsyms(const uint8_t *data, size_t size)
{
    SCOPED_FD fd = file_of(data, size);
    SCOPED_FREE char *path = path_of(fd);
    SCOPED_FREE char *text = text_of(data, size);
    struct kallsyms *list = kallsyms_new(path);
    struct kernel_symbol symbol;
    const char *at = text;
    uint64_t address;

    kallsyms_is_hidden(list);
    kallsyms_address_of(list, "_stext");
    for (int i = 0; i < QUESTION_LIMIT && next_address(&at, &address); i++) {
        if (kallsyms_find(list, address, &symbol)) {
            use_text(symbol.name);
            use_text(symbol.module);
        }
    }
    kallsyms_free(list);
}

/* The file grows in two steps. */
static void follow_perf_map(struct file_view *view, int fd, const uint8_t *data, size_t size)
{
    SCOPED_FREE char *text = text_of(data, size);
    struct perf_map *map = perf_map_new(view, 1);
    struct perf_map_entry entry;
    const char *at = text;
    uint64_t address;

    fd_write_all(fd, data, size / 2);
    error_free(perf_map_refresh(map));
    fd_write_all(fd, data + size / 2, size - size / 2);
    error_free(perf_map_refresh(map));
    for (int i = 0; i < QUESTION_LIMIT && next_address(&at, &address); i++)
        if (perf_map_find(map, address, &entry))
            use_text(entry.name);
    perf_map_free(map);
}

static void read_perf_map(const uint8_t *data, size_t size)
{
    CLEANUP(remove_scratch) char *root = make_scratch();
    SCOPED_FREE char *folder = xasprintf("%s/tmp", root);

    if (mkdir(folder, 0700) != 0)
        abort();

    SCOPED_FD fd = create_in(folder, "perf-1.map");
    struct file_view *view = file_view_at(root);

    follow_perf_map(view, fd, data, size);
    file_view_release(view);
}

static void read_linker_map(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *text = text_of(data, size);
    CLEANUP(link_layout_deinit) struct link_layout layout = {0};

    link_layout_parse(&layout, text);
    use_text(layout.output);
    VECTOR_EACH (code, &layout.code)
        use_text(code->name);
}

static bool find_symbol(void *context, const char *name, uint64_t *address)
{
    (void)context;
    *address = strlen(name) << 12;
    return name[0] != 'z';
}

static void read_usdt_operands(const uint8_t *data, size_t size)
{
    SCOPED_ARENA(arena);
    SCOPED_FREE char *text = text_of(data, size);
    struct operand_scope scope = {0x1000, find_symbol, NULL};
    struct argument argument;

    for (unsigned number = 0; number < 4; number++)
        error_free(usdt_parse_operand(&arena, text, number, &scope, &argument));
}

static void read_tracepoint_format(const uint8_t *data, size_t size)
{
    SCOPED_ARENA(arena);
    SCOPED_FREE char *text = text_of(data, size);
    struct kernel_types *kernel = kernel_types_new(&arena, "/dev/null");
    struct tracepoint_format format;

    if (tracepoint_format_parse(&arena, text, &format))
        for (size_t i = 0; i < format.count; i++)
            use_type(format_field_argument(&arena, &format.fields[i], kernel, SPACE_USER).type, 1);
    kernel_types_free(kernel);
}

static bool pass_over_library(void *context, const char *path)
{
    (void)context;
    use_text(path);
    return false;
}

static void read_library_cache(const uint8_t *data, size_t size)
{
    SCOPED_FD fd = file_of(data, size);

    library_cache_search(fd, pass_over_library, NULL);
}

static void read_zip(const uint8_t *data, size_t size)
{
    SCOPED_FD fd = file_of(data, size);
    uint64_t offset, member_size;

    error_free(zip_find_member(fd, "lib/a.so", &offset, &member_size));
}

static void read_symbol(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *symbol = text_of(data, size);
    SCOPED_BUFFER(name);

    demangle(symbol, &name);
    demangle_in_full(symbol, &name);
}

/* The same bytes are a code object's lines, its file and its name. */
static void read_python_code(const uint8_t *data, size_t size)
{
    CLEANUP(python_codes_deinit) struct python_codes codes = {0};
    struct python_chunk chunk = {.id = 100,
                                 .first_line = 1,
                                 .size = (uint32_t)MIN(size, sizeof(chunk.data)),
                                 .minor_version = size ? 9 + data[0] % 3 : 9,
                                 .width = size ? 1 << data[0] / 3 % 3 : 1};
    struct python_position position;

    memcpy(chunk.data, data, chunk.size);
    for (; chunk.part < PYTHON_PART_COUNT; chunk.part++) {
        chunk.is_last = chunk.part == PYTHON_NAME;
        python_codes_add(&codes, &chunk, chunk.size);
    }
    for (uint64_t place = 0; place < 1000; place = place * 3 + 1)
        if (python_codes_find(&codes, python_frame_word(chunk.id, place), &position))
            use_text(position.function);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzzed_reader READERS[] = {
        {'b', read_btf},           {'k', read_kallsyms},      {'p', read_perf_map},
        {'m', read_linker_map},    {'u', read_usdt_operands}, {'t', read_tracepoint_format},
        {'c', read_library_cache}, {'z', read_zip},           {'s', read_symbol},
        {'y', read_python_code},
    };

    run_chosen_reader(READERS, COUNT_OF(READERS), data, size);
    return 0;
}
