#include "import/perf_data/kernel.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/kallsyms.h"

#include <fcntl.h>

/* One of `list` and `running` answers, if either is set. */
struct kernel_names {
    int fd;
    struct kallsyms *list;
    struct kernel_symbols *running;
    uint64_t shift; /* from a recorded address to theirs */
};

void recorded_kernel_deinit(struct recorded_kernel *kernel)
{
    VECTOR_FREE(&kernel->ranges);
}

/* "/lib/modules/6.1/nf-nat.ko.xz" is "[nf_nat]". */
static uint32_t module_name(struct profile *profile, const char *path)
{
    const char *file = path_basename(path);
    SCOPED_FREE char *name =
        *path == '/' ? xasprintf("[%.*s]", (int)strcspn(file, "."), file) : xstrdup(path);

    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return profile_string(profile, name);
}

void recorded_kernel_add_mapping(struct recorded_kernel *kernel, struct perf_run *run,
                                 const struct code_range *range)
{
    struct profile *profile = run->import->profile;

    if (text_starts_with(range->path, KERNEL_PATH)) {
        /* perf appends the name of a symbol, and gives its address as the offset. */
        kernel->anchor = profile_string(profile, range->path + strlen(KERNEL_PATH));
        kernel->anchor_address = range->offset;
        if (range->build_id)
            perf_run_set_build_id(run, KERNEL_PATH, range->build_id);
    } else if (range->path[0] == '/' || range->path[0] == '[') {
        VECTOR_PUSH(&kernel->ranges, (struct kernel_range){range->start, range->end,
                                                           module_name(profile, range->path), 0});
    }
}

void recorded_kernel_add_symbol(struct recorded_kernel *kernel, struct profile *profile,
                                struct reader body)
{
    const uint16_t type_bpf = 1;
    const uint16_t flag_unregister = 1;
    struct kernel_range range = {.start = reader_u64(&body)};

    range.end = range.start + reader_u32(&body);
    range.object = profile_string(profile, reader_u16(&body) == type_bpf ? "[bpf]" : "[kernel]");
    if (reader_u16(&body) & flag_unregister)
        return;
    range.function = profile_string(profile, reader_string(&body));
    VECTOR_PUSH(&kernel->ranges, range);
}

static bool runs_build(const char *build_id)
{
    SCOPED_FD fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
    SCOPED_BUFFER(content);
    SCOPED_BUFFER(hex);

    if (fd < 0 || !fd_read_all(fd, MIB, &content))
        return false;
    for (struct reader notes = reader_of(content.data, content.size, HOST_IS_BIG_ENDIAN);
         reader_left(&notes) > 0 && hex.size == 0;) {
        uint64_t name_size = reader_u32(&notes);
        uint64_t size = reader_u32(&notes);
        uint32_t type = reader_u32(&notes);
        struct reader name = reader_slice(&notes, name_size + -name_size % 4);
        const uint8_t *bytes = reader_bytes(&notes, size + -size % 4);

        if (bytes && type == NT_GNU_BUILD_ID && strcmp(reader_string(&name), "GNU") == 0)
            buffer_append_hex(&hex, bytes, size);
    }
    return hex.size > 0 && build_id_matches(build_id, buffer_string(&hex));
}

static int open_copy(const struct binaries *binaries, const char *build_id)
{
    int fd = build_id ? binaries_open_cached(binaries, build_id, "kallsyms") : -1;

    if (fd < 0 && strcmp(binaries->root.path, "/") != 0)
        fd = file_view_open(binaries->root.view, "/proc/kallsyms", FOLLOW_LINKS);
    VECTOR_EACH (place, &binaries->debug_dirs)
        if (fd < 0)
            fd = file_view_open(place->view, "/kallsyms", FOLLOW_LINKS);
    return fd;
}

static struct kernel_names open_names(const struct recorded_kernel *kernel,
                                      const struct binaries *binaries)
{
    struct import *import = binaries->run->import;
    const char *build_id = perf_run_build_id(binaries->run, KERNEL_PATH);
    bool is_running = build_id ? runs_build(build_id) : binaries_share_release(binaries);
    struct kernel_names names = {.fd = is_running && build_id ? -1 : open_copy(binaries, build_id)};

    if (names.fd < 0 && !is_running) {
        profile_add_noticef(import->profile,
                            "the kernel's functions have no names, as another kernel was "
                            "recorded; copy its /proc/kallsyms into a folder for --debug-dir");
        return names;
    }

    SCOPED_FREE char *path =
        names.fd < 0 ? xstrdup("/proc/kallsyms") : xasprintf("/proc/self/fd/%d", names.fd);

    names.list = kallsyms_new(path);

    uint64_t address =
        kernel->anchor_address
            ? kallsyms_address_of(names.list, profile_text(import->profile, kernel->anchor))
            : 0;

    names.shift = address ? address - kernel->anchor_address : 0;
    if (names.fd < 0)
        names.running = kernel_symbols_new();
    return names;
}

static void close_names(struct kernel_names *names)
{
    if (names->list)
        kallsyms_free(names->list);
    kernel_symbols_free(names->running);
    fd_close(&names->fd);
}

static bool look_up(struct kernel_names *names, uint64_t address, struct kernel_symbol *symbol)
{
    if (names->running)
        return kernel_symbols_find(names->running, address + names->shift, symbol);
    return names->list && kallsyms_find(names->list, address + names->shift, symbol);
}

/* Modules move by themselves from one boot to the next, so theirs are believed only in the same. */
static bool is_believable(const struct kernel_names *names, const struct kernel_symbol *symbol,
                          const char *recorded_module)
{
    if (!symbol->module)
        return !recorded_module;
    return names->shift == 0 &&
           (!recorded_module || text_starts_with(recorded_module + 1, symbol->module));
}

static uint32_t function_at(const struct recorded_kernel *kernel, struct kernel_names *names,
                            struct profile *profile, struct frame frame)
{
    size_t after = VECTOR_UPPER_BOUND(&kernel->ranges, start, frame.address);
    const struct kernel_range *range = after && frame.address < kernel->ranges.items[after - 1].end
                                           ? &kernel->ranges.items[after - 1]
                                           : NULL;
    const char *module = range ? profile_text(profile, range->object) : NULL;
    uint32_t object = module ? profile_object(profile, module, "") : frame.object;
    struct kernel_symbol symbol;

    if (range && range->function)
        return profile_function(profile, profile_text(profile, range->function), object);
    if (look_up(names, frame.address, &symbol) && is_believable(names, &symbol, module))
        return profile_function(profile, symbol.name, object);
    return profile_unnamed_function(profile, object, frame.address - (range ? range->start : 0));
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct kernel_range *)a)->start,
                   ((const struct kernel_range *)b)->start);
}

void recorded_kernel_name_frames(struct recorded_kernel *kernel, const struct binaries *binaries)
{
    struct profile *profile = binaries->run->import->profile;
    CLEANUP(close_names) struct kernel_names names = {.fd = -1};
    uint32_t object = 0;

    VECTOR_SORT(&kernel->ranges, compare_ranges);
    VECTOR_EACH (frame, &profile->frames) {
        if (frame->kind != FRAME_KERNEL)
            continue;
        if (!object)
            names = open_names(kernel, binaries);
        object = frame->object;
        frame->location = profile_location(
            profile, (struct location){.function = function_at(kernel, &names, profile, *frame)});
    }
    if (names.running && kernel_symbols_are_hidden(names.running))
        profile->objects.items[object].problem = OBJECT_HIDDEN;
}
