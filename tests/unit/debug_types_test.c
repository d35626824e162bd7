/* Reads the types, signatures and lines of small programs, built in many ways. */
#include "types_support.h"

#include "base/file_view.h"
#include "base/hash.h"
#include "lang/debug_types.h"

#include <fcntl.h>

#define SAMPLE " -shared -fPIC -o p " FIXTURES "/types_sample.c"
#define CALLS " -o p " FIXTURES "/types_calls.cc"

static struct elf_file *open_elf(const char *path)
{
    struct elf_file *file = NULL;
    int fd = open_regular_file(path);

    if (fd >= 0)
        error_free(elf_file_open(fd, &file));
    return file;
}

static void find_split(void *context, const char *path, dwarf_file_taker *take, void *take_context)
{
    struct elf_file *file = open_elf(path ? path : "p.dwp");

    (void)context;
    if (file)
        take(take_context, file);
    elf_file_release(file);
}

static struct debug_types *open_program(struct arena *arena)
{
    struct elf_file *file = open_elf("p"), *shared = open_elf("common");
    struct debug_types *types =
        debug_types_open(arena, file, shared, (struct dwarf_finder){find_split, NULL});

    elf_file_release(file);
    elf_file_release(shared);
    return types;
}

static struct debug_types *build(struct arena *arena, const char *command)
{
    shell("rm -f ./*");
    shell(command);

    struct debug_types *types = open_program(arena);

    assert_non_null(types);
    return types;
}

static uint64_t number_from(const char *command, int base)
{
    SCOPED_FREE char *output = output_of(command);

    return strtoull(output, NULL, base);
}

static void types_have_the_compilers_layout(void **state)
{
    static const char *const builds[] = {
        "gcc -gdwarf-2" SAMPLE,
        "gcc -gdwarf-4" SAMPLE,
        "gcc -gdwarf-5 -O2 -gz" SAMPLE,
        "clang -gdwarf-4" SAMPLE,
        "clang -gdwarf-5 -O2" SAMPLE,
        "gcc -gdwarf-5 -gsplit-dwarf" SAMPLE,
        "gcc -gdwarf-4 -gsplit-dwarf" SAMPLE " && dwp -e p && rm ./*.dwo",
        "gcc -gdwarf-4" SAMPLE " && cp p q && dwz -m common p q",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        SCOPED_ARENA(arena);
        struct debug_types *types = build(&arena, builds[i]);
        struct debug_function function;

        assert_sample(debug_types_find(types, "struct sample"));
        assert_sample(debug_types_find(types, "sample_t"));
        assert_null(debug_types_find(types, "struct sample_opaque"));
        assert_int_equal(debug_types_find(types, "enum sample_mask")->enumerators->value,
                         MASK_WIDE);
        assert_true(debug_types_find_function(types, "sample_visit", &function));
        assert_int_equal(function.signature.count, 3);
        assert_string_equal(function.signature.parameters[1].declaration,
                            "const char* const* names");
        assert_string_equal(function.signature.parameters[2].declaration,
                            "struct sample_node* node");
        debug_types_close(types);
    }
}

static void assert_words(struct passing passing, enum word_class first, enum word_class second)
{
    assert_false(passing.is_in_memory);
    assert_int_equal(passing.words[0], first);
    assert_int_equal(passing.words[1], second);
}

static void check_passing(struct debug_types *types)
{
    struct debug_function function;

    assert_true(
        debug_types_function_at(types, number_from("nm p | grep every_kind$", 16) + 1, &function));
    assert_int_equal(function.signature.count, 7);
    assert_words(function.passing[0], WORD_FLOAT, WORD_NONE);
    assert_words(function.passing[1], WORD_FLOAT, WORD_INTEGER);
    assert_true(function.passing[2].is_in_memory);
    assert_words(function.passing[3], WORD_INTEGER, WORD_NONE);
    assert_int_equal(function.signature.parameters[3].type->kind, TYPE_POINTER);
    assert_int_equal(function.signature.parameters[4].type->kind, TYPE_POINTER);
    assert_true(function.passing[5].is_in_memory && function.passing[5].is_long_double);
    assert_true(function.result_passing.is_in_memory);
    /* Only the other file defines it, after a Keeper outside the namespace. */
    assert_int_equal(function.signature.parameters[6].type->element->size, 3);
}

static void check_classes(struct debug_types *types)
{
    const struct type *cat = debug_types_find(types, "struct zoo::Cat");
    struct debug_function function;

    assert_ptr_equal(debug_types_find(types, "struct Cat"), cat);
    assert_int_equal(type_members(cat)->count, 3);
    assert_int_equal(field_of(cat, "legs")->offset, 0);
    assert_int_equal(field_of(cat, "tag")->offset, 8);
    assert_int_equal(field_of(cat, "age")->offset, 16);
    assert_true(debug_types_find_function(types, "_ZN3zoo3Cat3petEi", &function));
    assert_int_equal(function.signature.count, 2);
    assert_string_equal(function.signature.parameters[0].name, "this");
    assert_ptr_equal(function.signature.parameters[0].type->element, cat);
    assert_string_equal(function.signature.parameters[1].declaration, "int times");
}

static struct error *find_marked(struct debug_types *types, const char *file, const char *mark,
                                 size_t *count)
{
    SCOPED_FREE char *search = xasprintf("grep -n '// %s' " FIXTURES "/types_calls.cc", mark);
    uint32_t line = (uint32_t)number_from(search, 10);
    const uint64_t *addresses;

    TRY(debug_types_find_line(types, file, line, 0, &addresses, count));
    for (size_t i = 0; i < *count; i++) {
        SCOPED_FREE char *command =
            xasprintf("readelf -W --debug-dump=decodedline p 2>&1 | awk '$2 == "
                      "%u && $3 == \"%#lx\"' | wc -l",
                      line, addresses[i]);

        assert_true(number_from(command, 10) > 0);
    }
    return NULL;
}

static void check_lines(struct debug_types *types)
{
    size_t count = 0;

    assert_null(find_marked(types, "types_calls.cc", "inlined twice", &count));
    assert_int_equal(count, 2);
    assert_null(find_marked(types, "fixtures/types_calls.cc", "a loop", &count));
    assert_int_equal(count, 1);
    assert_error_has(find_marked(types, "types_calls.cc", "no code", &count), "no statement");
    assert_error_has(find_marked(types, "calls.cc", "a loop", &count), "no source file");
}

static void classes_calls_and_lines_are_understood(void **state)
{
    static const char *const compilers[] = {"g++ -gdwarf-4", "g++ -gdwarf-5 -O2",
                                            "clang++ -gdwarf-4 -O2", "clang++ -gdwarf-5"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        SCOPED_ARENA(arena);
        struct debug_types *types = build(
            &arena, arena_printf(&arena,
                                 "echo 'struct Keeper { long a; } b; namespace zoo { struct Keeper "
                                 "{ char c[3]; } d; }' > other.cc && %s" CALLS " other.cc",
                                 compilers[i]));

        check_passing(types);
        check_classes(types);
        check_lines(types);
        debug_types_close(types);
    }
}

static void a_name_that_fits_two_files_is_refused(void **state)
{
    SCOPED_ARENA(arena);
    struct debug_types *types =
        build(&arena, "mkdir a b && echo 'int f(void) { return 1; }' > a/x.c && "
                      "echo 'int main(void) { return 0; }' > b/x.c && gcc -g -o p a/x.c b/x.c");
    const uint64_t *addresses;
    size_t count;

    (void)state;
    assert_error_has(debug_types_find_line(types, "x.c", 1, 0, &addresses, &count), "could be");
    assert_null(debug_types_find_line(types, "a/x.c", 1, 0, &addresses, &count));
    assert_int_equal(addresses[0], number_from("nm p | grep ' f$'", 16));
    debug_types_close(types);
}

/* Returns whether the class could still be read. */
static bool use_everything(void)
{
    SCOPED_ARENA(arena);
    struct debug_types *types = open_program(&arena);
    const struct type *cat = debug_types_find(types, "struct Cat");
    bool is_whole = cat && type_members(cat)->count == 3;
    struct debug_function function;
    const uint64_t *addresses;
    size_t count;

    if (debug_types_find_function(types, "every_kind", &function))
        for (size_t i = 0; i < function.signature.count; i++)
            type_members(function.signature.parameters[i].type);
    error_free(debug_types_find_line(types, "types_calls.cc", 50, 0, &addresses, &count));
    debug_types_close(types);
    return is_whole;
}

static void damage_is_harmless(void **state)
{
    enum {
        ROUNDS = 1000
    };
    size_t whole = 0;

    (void)state;
    shell("g++ -g -O2" CALLS);

    struct elf_file *file = open_elf("p");
    SCOPED_FD fd = open("p", O_RDWR | O_CLOEXEC);

    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        const struct elf_section *section =
            elf_file_section(file, seed % 4 ? ".debug_info" : ".debug_abbrev");
        off_t offset = (off_t)(section->offset + hash_combine(seed, 0) % section->size);
        uint8_t before, after = (uint8_t)hash_combine(seed, 1);

        assert_int_equal(pread(fd, &before, 1, offset), 1);
        assert_int_equal(pwrite(fd, &after, 1, offset), 1);
        whole += use_everything();
        assert_int_equal(pwrite(fd, &before, 1, offset), 1);
    }
    assert_in_range(whole, 1, ROUNDS - 1);
    elf_file_release(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(types_have_the_compilers_layout),
        SCRATCH_TEST(classes_calls_and_lines_are_understood),
        SCRATCH_TEST(a_name_that_fits_two_files_is_refused),
        SCRATCH_TEST(damage_is_harmless),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
