/* The unwinder, against binutils' reading of the C library and against its own stack. */
#include "arch/code.h"
#include "arch/x86_64_decode.h"
#include "base/file.h"
#include "base/text.h"
#include "process/tracker.h"
#include "process/walk.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    ROOMY = 1 << 20,
    CRAMPED = 2 << BLOCK_BITS
};

struct fixture {
    const char *path;
    struct elf_file *file;
    struct unwind_source source;
    struct unwind_cache cache;
};

static void open_cache(struct unwind_cache *cache, uint32_t rows)
{
    unwind_cache_init(cache, xcalloc(1, unwind_tables_size(rows)), rows);
}

static void close_cache(struct unwind_cache *cache)
{
    free(cache->tables);
    unwind_cache_deinit(cache);
}

static int open_libc(void **state)
{
    struct fixture *fixture = xcalloc(1, sizeof(*fixture));
    Dl_info library;

    *state = fixture;
    if (!dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library) ||
        failed(elf_file_open(open(library.dli_fname, O_RDONLY), &fixture->file)))
        return -1;
    fixture->path = library.dli_fname;
    unwind_source_init(&fixture->source, 1, fixture->file);
    open_cache(&fixture->cache, ROOMY);
    return 0;
}

static int close_libc(void **state)
{
    struct fixture *fixture = *state;

    close_cache(&fixture->cache);
    unwind_source_deinit(&fixture->source);
    elf_file_release(fixture->file);
    free(fixture);
    return 0;
}

static FILE *run_tool(const char *tool, const char *path)
{
    SCOPED_FREE char *command = xasprintf("%s '%s'", tool, path);
    FILE *output = popen(command, "r"); /* NOLINT(cert-env33-c) */

    assert_non_null(output);
    return output;
}

static uint64_t offset_of(const struct elf_file *file, uint64_t address)
{
    uint64_t offset = 0;

    assert_true(elf_file_offset_of(file, address, &offset));
    return offset;
}

static void describe_cfa(const struct unwind_rule *rule, char *text, size_t size)
{
    static const char *const names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
                                        "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};

    snprintf(text, size, "%s%+d", names[rule->cfa_register % 16], rule->cfa_offset);
}

/* Checks a row such as "0000000000026000 rsp+16   c-16  c-8", whose columns are `header`'s. */
static bool check_row(struct fixture *fixture, struct unwind_cache *cache, const char *header,
                      const char *row)
{
    char *rest;
    uint64_t address = strtoull(row, &rest, 16);
    const char *fp_column = strstr(header, "rbp");
    char expected[32];
    char actual[32];

    if (sscanf(rest, "%31s", expected) != 1 || strcmp(expected, "exp") == 0)
        return false;

    struct unwind_rule rule =
        unwind_cache_find(cache, &fixture->source, offset_of(fixture->file, address), false);

    if (text_ends_with(row, "u     \n")) {
        assert_int_equal(rule.kind, RULE_ROOT);
        return true;
    }
    describe_cfa(&rule, actual, sizeof(actual));
    assert_int_equal(rule.kind, RULE_PLAIN);
    assert_string_equal(actual, expected);
    /* Columns line up until a register is held in another. */
    if (fp_column && !strchr(row, '(') && row[fp_column - header] == 'c') {
        assert_int_equal(rule.saved[SAVED_FP].kind, LOCATION_AT_CFA);
        assert_int_equal(rule.saved[SAVED_FP].offset,
                         strtol(row + (fp_column - header) + 1, 0, 10));
    }
    return true;
}

static size_t check_against_readelf(struct fixture *fixture, struct unwind_cache *cache)
{
    FILE *output = run_tool("readelf --debug-dump=no-follow-links,frames-interp", fixture->path);
    char line[512];
    char header[512] = "";
    uint64_t end = 0;
    size_t checked = 0;

    while (fgets(line, sizeof(line), output)) {
        const char *range = strstr(line, "..");

        if (strstr(line, " CIE") || strstr(line, " FDE"))
            end = range ? strtoull(range + 2, NULL, 16) : 0;
        else if (strstr(line, "LOC"))
            memcpy(header, line, sizeof(header));
        else if (strspn(line, "0123456789abcdef") == 16 && strtoull(line, NULL, 16) < end)
            checked += check_row(fixture, cache, header, line);
    }
    pclose(output);
    return checked;
}

static void rules_are_those_that_readelf_shows(void **state)
{
    struct fixture *fixture = *state;

    assert_true(check_against_readelf(fixture, &fixture->cache) > 10000);
    assert_int_equal(fixture->cache.tables->epoch, 0);
}

static void rules_stay_right_when_full_tables_start_again(void **state)
{
    struct unwind_cache cache;

    open_cache(&cache, CRAMPED);
    assert_true(check_against_readelf(*state, &cache) > 10000);
    assert_true(cache.tables->epoch >= 2 && cache.tables->epoch % 2 == 0);
    close_cache(&cache);
}

static void instruction_lengths_are_those_that_objdump_shows(void **state)
{
    const struct fixture *fixture = *state;
    FILE *output = run_tool("objdump -d -w -j .text", fixture->path);
    char line[512];
    size_t checked = 0;

    while (fgets(line, sizeof(line), output)) {
        char *at = strstr(line, ":\t");
        uint8_t bytes[32] = {0};
        size_t length = 0;
        struct x86_instruction instruction;

        for (at = at ? at + 2 : ""; strspn(at, "0123456789abcdef") == 2; at += 3)
            bytes[length++] = (uint8_t)strtoul(at, NULL, 16);
        /* objdump joins `fwait` to the instruction after it. */
        if (length == 0 || bytes[0] == 0x9b || strstr(line, "(bad)"))
            continue;

        struct reader code = reader_of(bytes, sizeof(bytes), false);

        if (!x86_decode(&code, &instruction) || reader_position(&code) != length)
            fail_msg("decoded %zu bytes of %s", reader_position(&code), line);
        checked++;
    }
    pclose(output);
    assert_true(checked > 100000);
}

/* Where there are tables, they say what reading the code should have found. */
static void frames_inferred_from_code_agree_with_tables(void **state)
{
    struct fixture *fixture = *state;
    const struct elf_section *text = elf_file_section(fixture->file, ".text");
    SCOPED_BUFFER(bytes);
    struct frame_entry entry;
    size_t tried = 0;
    size_t agreed = 0;
    size_t differed = 0;

    assert_true(elf_file_load(fixture->file, text->offset, text->size, &bytes));

    struct code code = {bytes.data, bytes.size, text->address, false};

    for (uint64_t address = text->address;
         frame_info_find_from(fixture->source.frames, address, &entry) &&
         entry.end <= text->address + text->size;
         address = entry.end) {
        struct reader function =
            reader_of(bytes.data + (entry.start - text->address), entry.end - entry.start, false);
        struct x86_instruction instruction;
        uint64_t end = entry.end;

        for (uint64_t start = entry.start, i = 0; x86_decode(&function, &instruction); i++) {
            uint64_t pc = start + reader_position(&function);
            struct frame_shape shape;

            if (i % 16 || pc == end)
                continue;

            struct unwind_rule rule = unwind_cache_find(&fixture->cache, &fixture->source,
                                                        offset_of(fixture->file, pc), false);

            tried++;
            if (code_infer_frame(&code, pc, false, &shape) &&
                shape.base_register == rule.cfa_register)
                *(shape.offset == rule.cfa_offset ? &agreed : &differed) += 1;
        }
    }
    print_message("%zu addresses: %zu agree, %zu differ\n", tried, agreed, differed);
    assert_true(agreed > tried * 8 / 10);
    assert_true(differed < tried * 3 / 100);
}

static void damaged_tables_give_some_rule_for_every_address(void **state)
{
    const struct fixture *fixture = *state;
    const struct elf_section *text = elf_file_section(fixture->file, ".text");
    const struct elf_section *targets[] = {elf_file_section(fixture->file, ".eh_frame"),
                                           elf_file_section(fixture->file, ".eh_frame_hdr")};
    SCOPED_BUFFER(image);
    unsigned seed = 1;
    size_t unsupported = 0;

    for (unsigned round = 0; round < 24; round++) {
        const struct elf_section *target = targets[round % 3 == 2];
        struct elf_file *file;
        struct unwind_source source;
        struct unwind_cache cache;

        assert_true(elf_file_load(fixture->file, 0, fixture->file->size, &image));
        for (unsigned i = 0; i < 4U << round / 2; i++)
            image.data[target->offset + (size_t)rand_r(&seed) % target->size] =
                (uint8_t)rand_r(&seed);
        assert_null(elf_file_from_memory(image.data, image.size, &file));
        unwind_source_init(&source, 1, file);
        open_cache(&cache, CRAMPED);
        for (uint64_t offset = text->offset; offset < text->offset + text->size; offset += 9001) {
            uint8_t kind = unwind_cache_find(&cache, &source, offset, false).kind;

            assert_in_range(kind, RULE_UNSUPPORTED, RULE_FRAME_LIST);
            unsupported += kind == RULE_UNSUPPORTED;
        }
        close_cache(&cache);
        unwind_source_deinit(&source);
        elf_file_release(file);
    }
    assert_true(unsupported > 0);
}

static void an_index_larger_than_its_file_is_not_used(void **state)
{
    const struct fixture *fixture = *state;
    const uint32_t count = 8000000;
    const size_t count_offset = 8;
    const struct elf_section *text = elf_file_section(fixture->file, ".text");
    struct elf_file *file;
    SCOPED_BUFFER(image);

    assert_true(elf_file_load(fixture->file, 0, fixture->file->size, &image));

    const Elf64_Ehdr *header = (const void *)image.data;
    Elf64_Phdr *segment = (void *)(image.data + header->e_phoff);

    while (segment->p_type != PT_GNU_EH_FRAME)
        segment++;
    memset(image.data + segment->p_offset + count_offset, 0, segment->p_filesz - count_offset);
    segment->p_filesz = UINT32_MAX;
    memcpy(image.data + segment->p_offset + count_offset, &count, sizeof(count));
    assert_null(elf_file_from_memory(image.data, image.size, &file));

    struct frame_info *frames = frame_info_open(file);

    for (uint64_t address = text->address; address < text->address + text->size; address += 9001) {
        struct frame_entry expected, entry;

        assert_true(frame_info_find_from(fixture->source.frames, address, &expected));
        assert_true(frame_info_find_from(frames, address, &entry));
        assert_int_equal(entry.start, expected.start);
    }
    frame_info_close(frames);
    elf_file_release(file);
}

/* A snapshot of this thread, and what libgcc's unwinder makes of the same stack. */
static struct {
    struct unwind_state state;
    struct buffer pieces;
    void *expected[64];
    int expected_count;
} snapshot;

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier,cert-*) */

__attribute__((noinline, no_sanitize("address"))) static int take_snapshot(const void *a,
                                                                           const void *b)
{
    static ucontext_t context;
    const uint64_t *words = (const uint64_t *)&context;

    getcontext(&context);
#define COPY_REGISTER(number, word) snapshot.state.registers[number] = words[word];
    ARCH_SIGNAL_REGISTERS(COPY_REGISTER)
    snapshot.state.pc = words[ARCH_SIGNAL_PC];
    unwind_begin(&snapshot.state);

    struct stack_piece piece = {.address = snapshot.state.registers[ARCH_SP]};
    SCOPED_FD memory = open("/proc/self/mem", O_RDONLY);

    piece.size = ((uintptr_t)__libc_stack_end - piece.address) / 8 * 8;
    snapshot.pieces.size = 0;
    buffer_append(&snapshot.pieces, &piece, sizeof(piece));
    snapshot.pieces.size +=
        fd_read_at(memory, buffer_reserve(&snapshot.pieces, piece.size), piece.size, piece.address);
    snapshot.expected_count = backtrace(snapshot.expected, COUNT_OF(snapshot.expected));
    return a == b;
}

static enum cut_reason walk_snapshot(size_t size, struct user_stack *stack)
{
    struct procfs procfs;

    assert_null(procfs_init(&procfs));

    struct tracker *tracker = tracker_new(&procfs, false, (struct tracker_listener){0});
    struct stack_copy copy = {snapshot.pieces.data, sizeof(struct stack_piece) + size,
                              .beyond = CUT_COPY_LIMIT};
    struct unwind_cache cache;

    ((struct stack_piece *)snapshot.pieces.data)->size = size;
    open_cache(&cache, ROOMY);
    stack->frames.count = 0;

    enum cut_reason reason = walk_stack(&cache, &tracker_get(tracker, (uint32_t)getpid())->space,
                                        snapshot.state, &copy, stack);

    close_cache(&cache);
    tracker_free(tracker);
    return reason;
}

static void own_stack_matches_libgcc_and_a_short_copy_is_never_whole(void **state)
{
    int numbers[] = {3, 1, 4, 1, 5, 9, 2, 6};
    struct user_stack stack = {0};

    (void)state;
    qsort(numbers, COUNT_OF(numbers), sizeof(*numbers), take_snapshot);

    size_t size = snapshot.pieces.size - sizeof(struct stack_piece);

    assert_int_equal(walk_snapshot(size, &stack), CUT_NONE);
    assert_in_range(stack.frames.count, 6, snapshot.expected_count);
    /* From the root inwards, since a sanitizer adds a frame of its own to libgcc's. */
    for (size_t i = 1; i < stack.frames.count; i++)
        assert_int_equal(stack.frames.items[stack.frames.count - i] + 1,
                         (uintptr_t)snapshot.expected[(size_t)snapshot.expected_count - i]);
    assert_int_equal(walk_snapshot(size / 16 * 8, &stack), CUT_COPY_LIMIT);
    VECTOR_FREE(&stack.frames);
    buffer_deinit(&snapshot.pieces);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_are_those_that_readelf_shows),
        cmocka_unit_test(rules_stay_right_when_full_tables_start_again),
        cmocka_unit_test(instruction_lengths_are_those_that_objdump_shows),
        cmocka_unit_test(frames_inferred_from_code_agree_with_tables),
        cmocka_unit_test(damaged_tables_give_some_rule_for_every_address),
        cmocka_unit_test(an_index_larger_than_its_file_is_not_used),
        cmocka_unit_test(own_stack_matches_libgcc_and_a_short_copy_is_never_whole),
    };

    return cmocka_run_group_tests(tests, open_libc, close_libc);
}
