/* Naming a device's stripped program on the server. `nm` says where the functions are. */
#include "names_support.h"

#include "base/file.h"
#include "base/file_view.h"
#include "base/hash.h"
#include "service/renamer.h"

#include <inttypes.h>

static const char SOURCE[] =
    "static inline int twice(int x) { return x * 2 + 7; }\n"
    "__attribute__((noinline)) int shown(int x) { return twice(x); }\n"
    "__attribute__((noinline)) static int hidden(int x) { return x ^ 5; }\n"
    "int (*volatile pointer)(int) = hidden;\n"
    "void _start(void) { for (int x = 0;;) x = pointer(shown(x)); }\n";

/* Leaves "app.debug", its map "app.map", and "app" as the device has it. */
static void build(const char *compiler, const char *flags)
{
    SCOPED_FREE char *command =
        xasprintf("printf '%%s' '%s' > app.c && %s %s -O1 -g -nostdlib -fomit-frame-pointer "
                  "app.c -o app.debug -Wl,-Map=app.map && llvm-strip app.debug -o app",
                  SOURCE, compiler, flags);

    shell(command);
}

static uint64_t offset_of(const struct elf_file *file, const char *function)
{
    SCOPED_FREE char *command = xasprintf("nm app.debug | grep ' %s$'", function);
    SCOPED_FREE char *line = output_of(command);
    uint64_t offset;

    assert_true(elf_file_offset_of(file, strtoull(line, NULL, 16), &offset));
    return offset;
}

/* Frames 1 and 2 are `within` bytes into shown and hidden, as an agent would send them. */
static struct dataset *sample_device(uint64_t within)
{
    static const char *const FUNCTIONS[] = {"shown", "hidden"};
    struct dataset *dataset = dataset_new();
    struct profile *profile = dataset_profile(dataset);
    struct elf_file *file;

    assert_null(elf_file_open(open_regular_file("app"), &file));

    SCOPED_FREE char *identity = elf_file_identity(file);
    uint32_t object = profile_object(profile, "/on/the/device/app", identity);

    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        uint64_t start = offset_of(file, FUNCTIONS[i]);
        struct location location = {.function = profile_unnamed_function(profile, object, start)};

        profile_frame(profile, (struct frame){.address = start + within,
                                              .object = object,
                                              .kind = FRAME_NATIVE,
                                              .location = profile_location(profile, location)});
    }
    elf_file_release(file);
    return dataset;
}

/* Takes the dataset. `expected` has each frame as "INNER:LINE<OUTER:LINE ", with "?" for no name.
 */
static void assert_named(struct dataset *dataset, struct naming_options options,
                         const char *expected, const char *notice)
{
    const struct profile *profile = dataset_profile(dataset);
    struct renamer *renamer;
    SCOPED_BUFFER(text);

    assert_null(renamer_new(&options, &renamer));
    renamer_apply(renamer, dataset, &(size_t){0});
    for (size_t frame = 1; frame < profile->frames.count; frame++) {
        for (uint32_t id = profile->frames.items[frame].location; id;) {
            const struct location *location = &profile->locations.items[id];
            const struct function *function = &profile->functions.items[location->function];

            id = location->inlined_into;
            buffer_printf(&text, "%s:%u%s",
                          function->is_unnamed ? "?" : profile_text(profile, function->name),
                          location->line, id ? "<" : " ");
        }
    }
    assert_string_equal(buffer_string(&text), expected);
    assert_int_equal(profile->notices.count, notice != NULL);
    assert_true(!notice || strstr(profile_text(profile, profile->notices.items[0]), notice));
    renamer_release(renamer);
    dataset_release(dataset);
}

static const char IN_FULL[] = "twice:1<shown:2 hidden:3 ";
static const char UNNAMED[] = "?:0 ?:0 ";

static void test_the_unstripped_twin_names_it_with_or_without_a_build_id(void **state)
{
    static const char *const FLAGS[] = {"-Wl,--build-id", "-Wl,--build-id=none",
                                        "-Wl,--build-id=none -fuse-ld=lld -no-pie"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++) {
        build("gcc -fcf-protection=none", FLAGS[i]);
        assert_named(sample_device(0), (struct naming_options){0}, UNNAMED, NULL);
        assert_named(sample_device(0), (struct naming_options){.binary = "app.debug"}, IN_FULL,
                     NULL);
    }
    shell("mkdir -p root/on/the/device && cp app.debug root/on/the/device/app");
    assert_named(sample_device(0), (struct naming_options){.places.sysroot = "root"}, IN_FULL,
                 NULL);
    assert_named(sample_device(0),
                 (struct naming_options){.binary = "app.debug", .omits_inlining = true},
                 "shown:2 hidden:3 ", NULL);
}

static void test_another_build_is_not_used(void **state)
{
    (void)state;
    build("gcc", "-Wl,--build-id=none");

    struct dataset *dataset = sample_device(0);

    shell("sed -i 's/x ^ 5/x ^ 6/' app.c && gcc -O1 -g -nostdlib -Wl,--build-id=none app.c -o "
          "app.debug");
    assert_named(dataset, (struct naming_options){.binary = "app.debug"}, UNNAMED,
                 "does not match");
}

/* Before "loaded-", a program with no build id was known by a hash of all its bytes. */
static void test_an_older_recording_of_a_program_with_no_build_id_is_named(void **state)
{
    SCOPED_BUFFER(bytes);

    (void)state;
    build("gcc -fcf-protection=none", "-Wl,--build-id=none");

    SCOPED_FD fd = open_regular_file("app.debug");
    struct dataset *dataset = sample_device(0);
    struct profile *profile = dataset_profile(dataset);

    assert_true(fd_read_all(fd, 64 * KIB, &bytes));

    SCOPED_FREE char *identity =
        xasprintf("content-%016" PRIx64, hash_bytes(bytes.data, bytes.size, bytes.size));

    VECTOR_LAST(&profile->objects).identity = profile_string(profile, identity);
    assert_named(dataset, (struct naming_options){.binary = "app.debug"}, IN_FULL, NULL);
}

static void test_programs_of_other_machines_are_named(void **state)
{
    static const char *const TARGETS[] = {"--target=aarch64_be-linux-gnu",
                                          "--target=armv7a-linux-gnueabihf -mthumb"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(TARGETS); i++) {
        SCOPED_FREE char *flags =
            xasprintf("%s -fuse-ld=lld -static -Wl,--defsym=__aeabi_unwind_cpp_pr0=0", TARGETS[i]);

        build("clang", flags);
        assert_named(sample_device(2), (struct naming_options){.binary = "app.debug"}, IN_FULL,
                     NULL);
    }
}

static void test_a_map_names_what_it_lists_and_no_more(void **state)
{
    static const struct {
        const char *flags, *expected;
    } CASES[] = {
        {"-fuse-ld=bfd", "shown:0 ?:0 "},
        {"-fuse-ld=bfd -no-pie -ffunction-sections", "shown:0 hidden:0 "},
        {"-fuse-ld=gold -no-pie -ffunction-sections", "shown:0 hidden:0 "},
        {"-fuse-ld=lld", "shown:0 hidden:0 "},
        {"-fuse-ld=lld -no-pie", "shown:0 hidden:0 "},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        build("gcc", CASES[i].flags);
        shell("sed -i 's/$/\\r/' app.map");
        assert_named(sample_device(1), (struct naming_options){.map = "app.map"}, CASES[i].expected,
                     NULL);
    }
}

static void test_perf_script_gets_lines_by_symbol_and_offset(void **state)
{
    struct dataset *dataset;

    (void)state;
    build("gcc", "-fcf-protection=none");
    shell("printf 'app 1 1.000000: 1 cycles:\\n\\t1000 shown+0x0 (/bin/app)\\n"
          "\\t2000 hidden+0x1 (/bin/app)\\n\\t3000 shown+0x9999 (/bin/app)\\n\\n' > script");
    assert_null(
        dataset_open("script", &(struct import_options){.keeps_symbol_offsets = true}, &dataset));
    assert_named(dataset, (struct naming_options){.binary = "app.debug"},
                 "shown:0 hidden:3 twice:1<shown:2 ", "no build id");
}

static void test_the_index_lists_functions_and_source_files(void **state)
{
    SCOPED_FREE char *source = xasprintf("%s/app.c", (char *)*state);
    struct renamer *renamer;

    build("gcc", "");
    assert_null(renamer_new(&(struct naming_options){.binary = "app.debug"}, &renamer));

    const struct binary_index *index = renamer_binary_index(renamer);

    assert_int_equal(index->symbol_count, 3);
    assert_int_equal(index->file_count, 1);
    assert_string_equal(index->files[0], source);
    renamer_release(renamer);
    assert_true(failed(renamer_new(&(struct naming_options){.binary = "app.c"}, &renamer)));
    assert_true(failed(renamer_new(&(struct naming_options){.map = "app.c"}, &renamer)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_the_unstripped_twin_names_it_with_or_without_a_build_id),
        SCRATCH_TEST(test_another_build_is_not_used),
        SCRATCH_TEST(test_an_older_recording_of_a_program_with_no_build_id_is_named),
        SCRATCH_TEST(test_programs_of_other_machines_are_named),
        SCRATCH_TEST(test_a_map_names_what_it_lists_and_no_more),
        SCRATCH_TEST(test_perf_script_gets_lines_by_symbol_and_offset),
        SCRATCH_TEST(test_the_index_lists_functions_and_source_files),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
