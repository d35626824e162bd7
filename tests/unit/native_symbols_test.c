/* Builds a small program in many ways, and compares its names with those of LLVM and binutils. */
#include "names_support.h"

#include "base/hash.h"
#include "symbol/native_symbols.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>

#define OTHER " " TESTS_DIR "/unit/fixtures/names_other.c "
#define SOURCES " -O2 " TESTS_DIR "/unit/fixtures/names_main.cc -x c++" OTHER
#define GCC "g++" SOURCES
#define CLANG "clang++" SOURCES
#define SPLIT_OFF "objcopy --only-keep-debug ref p.debug && strip -o p ref && "
#define BY_ID(dir)                                                \
    "id=$(readelf -n ref | sed -n 's/.*Build ID: //p') && d=" dir \
    "/.build-id/${id%${id#??}} && mkdir -p $d && mv p.debug $d/${id#??}.debug"

struct addresses {
    VECTOR(uint64_t) list;
};

struct answers {
    char **texts;
    uint64_t last_start;
};

/* As llvm-symbolizer writes it, with the last part of each path. */
static void describe(void *context, size_t index, const struct resolution *resolution)
{
    SCOPED_BUFFER(text);
    struct answers *answers = context;

    assert_true(resolution->count > 0);
    assert_null(answers->texts[index]);
    for (size_t i = 0; i < resolution->count; i++) {
        const struct source_location *at = &resolution->locations[i];

        buffer_printf(&text, "%s\n%s:%u\n", at->function ? at->function : "??",
                      at->file ? path_basename(at->file) : "??", at->line);
    }
    answers->texts[index] = buffer_take_string(&text);
    answers->last_start = resolution->function_start;
}

/* The scratch directory is the process's root, and "debug" in it a debug directory. */
static char *resolve_in(struct elf_file *file, const struct addresses *addresses,
                        enum name_detail detail, uint64_t *last_start)
{
    SCOPED_BUFFER(all);
    size_t count = addresses->list.count;
    SCOPED_FREE uint64_t *offsets = xcalloc(count, sizeof(*offsets));
    struct answers answers = {xcalloc(count, sizeof(char *)), 0};
    struct native_symbols *symbols = native_symbols_new((const char *[]){"debug"}, 1);
    struct native_object object = {file, "/p", "id", file_view_at(".")};

    for (size_t i = 0; i < count; i++)
        elf_file_offset_of(file, addresses->list.items[i], &offsets[i]);
    native_symbols_resolve(symbols, &object, offsets, count, detail, describe, &answers);
    for (size_t i = 0; i < count; i++) {
        assert_non_null(answers.texts[i]);
        buffer_append_string(&all, answers.texts[i]);
        free(answers.texts[i]);
    }
    if (last_start)
        elf_file_address_of(file, answers.last_start, last_start);
    free(answers.texts);
    native_symbols_free(symbols);
    file_view_release(object.view);
    return buffer_take_string(&all);
}

static char *resolve(const struct addresses *addresses, enum name_detail detail, uint64_t *start)
{
    struct elf_file *file;

    if (failed(elf_file_open(open("p", O_RDONLY | O_CLOEXEC), &file)))
        return NULL;

    char *text = resolve_in(file, addresses, detail, start);

    elf_file_release(file);
    return text;
}

/* Every byte of the fixture's functions in `ref`, also written to the file "addresses". */
static struct addresses all_addresses(void)
{
    SCOPED_FREE char *symbols =
        output_of("nm -S ref | awk '$3 ~ /^[tTW]$/ && $4 ~ /main$|Grid|step|unexp|other_unit/ "
                  "{print $1, $2}'");
    struct addresses addresses = {0};
    FILE *list = fopen("addresses", "we");
    char *at = symbols;

    for (uint64_t start; (start = strtoull(at, &at, 16));) {
        for (uint64_t size = strtoull(at, &at, 16); size > 0; size--, start++) {
            VECTOR_PUSH(&addresses.list, start);
            fprintf(list, "0x%" PRIx64 "\n", start);
        }
    }
    fclose(list);
    assert_true(addresses.list.count > 100);
    return addresses;
}

static uint64_t number_from(const char *command)
{
    SCOPED_FREE char *text = output_of(command);
    uint64_t number = strtoull(text, NULL, 16);

    assert_true(number != 0);
    return number;
}

/* Returns where the function starts. */
static uint64_t assert_named(uint64_t address, const char *name)
{
    struct addresses one = {{&address, 1, 1}};
    uint64_t start = 0;
    SCOPED_FREE char *text = resolve(&one, NAMES_ONLY, &start);

    text[strcspn(text, "\n")] = '\0';
    assert_string_equal(text, name);
    return start;
}

/* `build` leaves `p` to be named, and `ref`, the same code in a form that the oracle reads. */
static void assert_matches_oracle(const char *build)
{
    shell("rm -rf ./*");
    shell(build);
    shell("test -e p || cp ref p");

    struct addresses addresses = all_addresses();
    /* LLVM gives gcc's private function its bare name, where we give that of its symbol. */
    SCOPED_FREE char *expected =
        output_of("llvm-symbolizer --no-demangle -e ref <addresses | c++filt -p | sed -E '/^$/d; "
                  "s,.*/,,; s/:[0-9]+$//; s/^private_step<long.*/shapes::(anonymous "
                  "namespace)::private_step<long>/' "
                  ">expected && cat expected");
    SCOPED_FREE char *actual = resolve(&addresses, NAMES_AND_LINES, NULL);
    size_t same = 0;

    shell("grep -q inner_step expected");
    VECTOR_FREE(&addresses.list);
    while (actual[same] && actual[same] == expected[same])
        same++;
    same -= same < 60 ? same : 60;
    if (strcmp(actual, expected) != 0)
        fail_msg("%s\nours: %.200s\nLLVM's: %.200s", build, actual + same, expected + same);
}

#define MATCHES_ORACLE(name, ...)                     \
    static void name(void **state)                    \
    {                                                 \
        const char *builds[] = {__VA_ARGS__};         \
        (void)state;                                  \
        for (size_t i = 0; i < COUNT_OF(builds); i++) \
            assert_matches_oracle(builds[i]);         \
    }

MATCHES_ORACLE(every_dwarf_version_is_read, GCC "-gdwarf-2 -o ref", GCC "-gdwarf-3 -o ref",
               GCC "-gdwarf-4 -o ref", GCC "-gdwarf-5 -o ref", GCC "-g -gdwarf64 -o ref",
               CLANG "-gdwarf-4 -o ref", CLANG "-gdwarf-5 -ffunction-sections -o ref")

MATCHES_ORACLE(function_inside_another_has_its_inlined_calls,
               "gcc -g -o ref " TESTS_DIR "/unit/fixtures/names_nested.c")

MATCHES_ORACLE(every_linker_and_layout_gives_the_same_names,
               GCC "-g -fuse-ld=lld -ffunction-sections -Wl,--gc-sections -o ref",
               GCC "-g -fuse-ld=mold -o ref", GCC "-g -no-pie -o ref",
               GCC "-gdwarf-4 -ffunction-sections -Wl,--gc-sections -o ref")

MATCHES_ORACLE(link_time_optimisation_is_followed_across_units, GCC "-g -flto -rdynamic -o ref",
               CLANG "-g -flto -fuse-ld=lld -rdynamic -o ref")

MATCHES_ORACLE(compressed_sections_are_read,
               GCC "-g -o ref && objcopy --compress-debug-sections=zlib ref p",
               GCC "-g -o ref && objcopy --compress-debug-sections=zlib-gnu ref p",
               GCC "-g -o ref && objcopy --compress-debug-sections=zstd ref p")

MATCHES_ORACLE(debug_files_are_found_by_link_and_by_build_id,
               GCC "-g -Wl,--build-id=none -o ref && " SPLIT_OFF
                   "objcopy --add-gnu-debuglink=p.debug p",
               GCC "-g -Wl,--build-id -o ref && " SPLIT_OFF BY_ID("usr/lib/debug"),
               GCC "-g -Wl,--build-id -o ref && " SPLIT_OFF BY_ID("debug"))

MATCHES_ORACLE(split_dwarf_is_read, GCC "-g -o ref && " GCC "-g -gsplit-dwarf -o p",
               GCC "-g -o ref && " GCC "-gdwarf-4 -gsplit-dwarf -o p",
               GCC "-g -o ref && " GCC "-gdwarf-4 -gsplit-dwarf -o p && dwp -e p && rm *.dwo",
               CLANG "-g -c && clang++ *.o -o ref && " CLANG
                     "-g -gsplit-dwarf -c && clang++ *.o -o p",
               CLANG
               "-g -c && clang++ *.o -o ref && " CLANG
               "-g -gsplit-dwarf -c && clang++ *.o -o p && llvm-dwp *.dwo -o p.dwp && rm *.dwo")

MATCHES_ORACLE(information_shared_by_dwz_is_read,
               GCC "-g -o ref && cp ref p && cp ref q && mkdir -p debug/.dwz && "
                   "dwz -m debug/.dwz/common -M /usr/lib/debug/.dwz/common p q")

#define ADDRESS_OF(symbol) number_from("nm ref | grep ' " symbol "$'")

static void debug_file_of_another_build_is_never_used(void **state)
{
    (void)state;
    shell(GCC "-g -Wl,--build-id=none -o ref && " SPLIT_OFF
              "objcopy --add-gnu-debuglink=p.debug p");
    assert_named(ADDRESS_OF("other_unit"), "other_unit");
    shell("echo >>p.debug");
    assert_named(ADDRESS_OF("other_unit"), "??");
    shell("rm p.debug && mkfifo p.debug");
    assert_named(ADDRESS_OF("other_unit"), "??");
    shell("rm p.debug && " GCC "-Wl,--build-id -o ref && strip -o p ref && " GCC
          "-g -Wl,--build-id=0x12345678 -o p.debug && " BY_ID("debug"));
    assert_named(ADDRESS_OF("other_unit"), "??");
}

static void mini_debug_info_names_a_stripped_program(void **state)
{
    (void)state;
    shell(GCC "-o ref && " SPLIT_OFF
              "xz p.debug && objcopy --add-section .gnu_debugdata=p.debug.xz p");
    assert_named(ADDRESS_OF("other_unit") + 1, "other_unit");
}

static void uncovered_code_is_grouped_and_takes_no_neighbours_name(void **state)
{
    const char *forms[] = {"cp ref p", "strip -o p ref", "llvm-objcopy --strip-sections ref p"};

    (void)state;
    shell("gcc -O2 -shared -fPIC -Wl,--hash-style=gnu -o ref" OTHER);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        uint64_t unsized = ADDRESS_OF("unsized");
        uint64_t unexported = ADDRESS_OF("unexported");

        shell(forms[i]);
        assert_named(ADDRESS_OF("plain") + 2, "plain");
        assert_int_equal(assert_named(unsized + 7, "unsized"), unsized);
        assert_int_equal(assert_named(unsized + 11, "??"), unsized + 8);
        assert_int_equal(assert_named(unexported + 5, i ? "??" : "unexported"), unexported);
    }
}

static void stubs_are_named_for_their_targets(void **state)
{
    const char *builds[] = {
        GCC "-o p",
        GCC "-fuse-ld=lld -o p",
        GCC "-fuse-ld=mold -o p",
        GCC "-no-pie -o p",
        GCC "-fcf-protection -Wl,-z,ibtplt -o p",
        GCC "-fuse-ld=mold -Wl,-z,now -o p",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        shell(builds[i]);

        /* The last direct call in main is to puts. */
        uint64_t stub =
            number_from("objdump --disassemble=main --no-show-raw-insn p | "
                        "awk '$2 == \"call\" && $3 !~ /[*]/ {last = $3} END {print last}'");

        assert_int_equal(assert_named(stub + 5, "puts@plt"), stub);
    }
    shell(GCC "-o p");
    assert_named(number_from("objdump -d -j .plt.got p | grep '<__cxa_finalize@plt>:'"),
                 "__cxa_finalize@plt");
    shell(GCC "-static -o p");
    assert_named(number_from("objdump --disassemble=main --no-show-raw-insn p | "
                             "awk '$2 == \"call\" && $4 ~ /[+]0x/ {print $3; exit}'"),
                 "strlen@plt");
}

static void vdso_is_named(void **state)
{
    const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR); /* NOLINT */
    SCOPED_FD fd = open("p", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    (void)state;
    assert_true(fd_write_all(fd, image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)));
    assert_named(number_from("nm -D p | grep __vdso_clock_gettime"), "clock_gettime");
}

static void corrupt_files_are_survived(void **state)
{
    const char *builds[] = {
        GCC "-g -o ref",
        CLANG "-gdwarf-4 -ffunction-sections -o ref",
        GCC "-g -gz -o ref",
        CLANG "-g -gsplit-dwarf -c && clang++ *.o -o ref && llvm-dwp *.dwo -o p.dwp && rm *.dwo",
    };
    uint64_t seed = 1;
    size_t answered = 0;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        SCOPED_BUFFER(whole);

        shell(builds[i]);
        shell("cp ref p");

        struct addresses addresses = all_addresses();
        SCOPED_FD fd = open(access("p.dwp", F_OK) == 0 ? "p.dwp" : "p", O_RDWR | O_CLOEXEC);

        assert_true(fd_read_all(fd, 16 * MIB, &whole));
        for (int round = 0; round < 150; round++) {
            assert_int_equal(pwrite(fd, whole.data, whole.size, 0), whole.size);
            for (int damage = 0; damage <= round % 64; damage++) {
                uint8_t byte = (uint8_t)(hash_u64(seed++) % 3 ? hash_u64(seed++) : 0xff);

                assert_int_equal(pwrite(fd, &byte, 1, (off_t)(hash_u64(seed++) % whole.size)), 1);
            }

            SCOPED_FREE char *text = resolve(&addresses, NAMES_AND_LINES, NULL);

            answered += text && strstr(text, "inner_step");
        }
        VECTOR_FREE(&addresses.list);
    }
    assert_true(answered > 100); /* or the damage would not be reaching the DWARF reader */
}

static void file_cut_while_open_gives_no_names(void **state)
{
    struct elf_file *file;

    (void)state;
    shell(GCC "-g -o ref && cp ref p");
    assert_null(elf_file_open(open("p", O_RDONLY | O_CLOEXEC), &file));
    assert_int_equal(truncate("p", 5000), 0);

    uint64_t address = ADDRESS_OF("main");
    SCOPED_FREE char *text =
        resolve_in(file, &(struct addresses){{&address, 1, 1}}, NAMES_AND_LINES, NULL);

    assert_string_equal(text, "??\n??:0\n");
    elf_file_release(file);
}

static void ignore(void *context, size_t index, const struct resolution *resolution)
{
    (void)context, (void)index, (void)resolution;
}

static void open_files_stay_bounded(void **state)
{
    struct native_symbols *symbols = native_symbols_new(NULL, 0);
    SCOPED_FREE char *count = xasprintf("test $(ls /proc/%d/fd | wc -l) -lt 110", getpid());
    uint64_t offset = 0x1100;

    (void)state;
    shell(GCC "-g -o p");
    for (int i = 0; i < 500; i++) {
        SCOPED_FREE char *identity = xasprintf("%d", i);
        struct native_object object = {NULL, "/p", identity, file_view_at(".")};

        assert_null(elf_file_open(open("p", O_RDONLY | O_CLOEXEC), &object.file));
        assert_true(
            native_symbols_resolve(symbols, &object, &offset, 1, NAMES_AND_LINES, ignore, NULL));
        elf_file_release(object.file);
        file_view_release(object.view);
    }
    shell(count);
    native_symbols_free(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_dwarf_version_is_read),
        SCRATCH_TEST(function_inside_another_has_its_inlined_calls),
        SCRATCH_TEST(every_linker_and_layout_gives_the_same_names),
        SCRATCH_TEST(link_time_optimisation_is_followed_across_units),
        SCRATCH_TEST(compressed_sections_are_read),
        SCRATCH_TEST(debug_files_are_found_by_link_and_by_build_id),
        SCRATCH_TEST(split_dwarf_is_read),
        SCRATCH_TEST(information_shared_by_dwz_is_read),
        SCRATCH_TEST(debug_file_of_another_build_is_never_used),
        SCRATCH_TEST(mini_debug_info_names_a_stripped_program),
        SCRATCH_TEST(uncovered_code_is_grouped_and_takes_no_neighbours_name),
        SCRATCH_TEST(stubs_are_named_for_their_targets),
        SCRATCH_TEST(vdso_is_named),
        SCRATCH_TEST(corrupt_files_are_survived),
        SCRATCH_TEST(file_cut_while_open_gives_no_names),
        SCRATCH_TEST(open_files_stay_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
