/* walk_check FILE   Walks the stacks that tests/workloads/frames.c saved, and prints them folded.
 * An object is named from the file beside it that ends in ".full", if there is one. */
#include "base/file.h"
#include "process/tracker.h"
#include "process/walk.h"
#include "symbol/native_symbols.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    ROW_CAPACITY = 1 << 20
};

static const struct task_id TASK = {1, 1};

static struct elf_file *open_elf(const char *path)
{
    struct elf_file *file;

    return failed(elf_file_open(open(path, O_RDONLY), &file)) ? NULL : file;
}

static struct elf_file *find_object(void *context, const struct code_object *object)
{
    (void)context;
    return open_elf(object->path);
}

static void forget_image(void *context, struct process *process)
{
    (void)context;
    (void)process;
}

static void add_mappings(struct tracker *tracker, char *maps)
{
    for (char *line; (line = strsep(&maps, "\n")) && *line;) {
        /* The only code without a file is the emulator's page of signal trampolines. */
        struct code_range range = {.path = strchr(line, '/') ? strchr(line, '/') : "[sigpage]"};

        range.start = strtoull(line, &line, 16);
        range.end = strtoull(line + 1, &line, 16);
        range.offset = strtoull(line + strlen(" r-xp"), NULL, 16);
        /* A handler returns to that page's first byte, and is looked up by the byte before. */
        range.start -= range.path[0] == '[';
        if (line[3] == 'x')
            tracker_on_map(tracker, TASK, &range, 0);
    }
}

static void print_name(void *context, size_t index, const struct resolution *resolution)
{
    const char *name = resolution->locations[resolution->count - 1].function;

    (void)index;
    if (name)
        printf(";%s", name);
    else
        printf(";[%s+0x%" PRIx64 "]", (const char *)context, resolution->function_start);
}

static void print_frame(struct native_symbols *symbols, struct address_space *space,
                        uint64_t address)
{
    const struct mapping *mapping = address_space_find(space, address);

    if (!mapping || !mapping->object) {
        printf(";[unknown]");
        return;
    }

    const struct code_object *object = mapping->object;
    SCOPED_FREE char *full_path = xasprintf("%s.full", object->path);
    struct elf_file *full = open_elf(full_path);
    struct native_object native = {full ? full : object->file, object->path, object->identity,
                                   NULL};
    uint64_t offset = address - mapping->bias;

    native_symbols_resolve(symbols, &native, &offset, 1, NAMES_ONLY, print_name,
                           strrchr(object->path, '/') + 1);
    elf_file_release(full);
}

static struct unwind_state read_sample(struct reader *input, struct buffer *pieces)
{
    struct unwind_state state;
    uint64_t words[ARCH_PERF_WORDS];

    for (size_t i = 0; i < ARCH_PERF_WORDS; i++)
        words[i] = reader_u64(input);
#define COPY_REGISTER(number, word) state.registers[number] = words[word];
    ARCH_PERF_REGISTERS(COPY_REGISTER)
    state.pc = words[ARCH_PERF_PC];
    unwind_begin(&state);

    struct reader stack = reader_slice(input, reader_u64(input));

    stack_piece_append(pieces, state.registers[ARCH_SP], stack.at, reader_left(&stack));
    return state;
}

static void print_stacks(struct reader *input, struct address_space *space)
{
    struct native_symbols *symbols = native_symbols_new(NULL, 0);
    SCOPED_FREE struct unwind_tables *tables = xcalloc(1, unwind_tables_size(ROW_CAPACITY));
    struct unwind_cache cache;

    unwind_cache_init(&cache, tables, ROW_CAPACITY);
    while (reader_left(input)) {
        SCOPED_BUFFER(pieces);
        struct unwind_state state = read_sample(input, &pieces);
        struct stack_copy copy = {
            .pieces = pieces.data, .size = pieces.size, .beyond = CUT_COPY_LIMIT};
        struct user_stack stack = {0};

        printf(walk_stack(&cache, space, state, &copy, &stack) ? "frames;[truncated]" : "frames");
        for (size_t i = stack.frames.count; i-- > 0;)
            print_frame(symbols, space, stack.frames.items[i]);
        puts(" 1");
        VECTOR_FREE(&stack.frames);
    }
    unwind_cache_deinit(&cache);
    native_symbols_free(symbols);
}

int main(int argc, char **argv)
{
    const struct object_finder finder = {.find = find_object};
    SCOPED_BUFFER(content);
    SCOPED_FD fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;

    if (fd < 0 || !fd_read_all(fd, SIZE_MAX / 2, &content))
        return 2;

    struct tracker *tracker =
        tracker_new_for_replay(&finder, (struct tracker_listener){forget_image, NULL});
    struct reader input = reader_of(content.data, content.size, HOST_IS_BIG_ENDIAN);
    SCOPED_FREE char *maps = xstrdup(reader_string(&input));
    struct process *process = tracker_get(tracker, TASK.pid);

    add_mappings(tracker, maps);
    print_stacks(&input, &process->space);
    tracker_free(tracker);
    return input.failed;
}
