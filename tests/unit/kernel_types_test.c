/* Reads the BTF that clang writes, the running kernel's, and damaged copies. */
#include "types_support.h"

#include "base/hash.h"
#include "lang/kernel_types.h"
#include "obj/btf.h"

#include <bpf/btf.h>
#include <fcntl.h>

#define BUILD_SAMPLE "clang -target bpf -O2 -g -c -o sample.o " FIXTURES "/types_sample.c"

static void write_file(const char *path, const void *data, size_t size)
{
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    assert_true(fd_write_all(fd, data, size));
}

static void write_btf(const char *path, const struct btf *btf)
{
    uint32_t size;
    const void *data = btf__raw_data(btf, &size);

    write_file(path, data, size);
}

static void types_have_the_compilers_layout(void **state)
{
    SCOPED_ARENA(arena);
    struct kernel_types *types = kernel_types_new(&arena, "sample.o");
    uint64_t value;
    uint32_t id;

    (void)state;
    shell(BUILD_SAMPLE);
    assert_null(kernel_types_check(types));
    assert_sample(kernel_types_find(types, "struct sample"));
    assert_ptr_equal(kernel_types_find(types, "sample_t"),
                     kernel_types_find(types, "struct sample"));
    assert_null(kernel_types_find(types, "union sample"));
    assert_string_equal(kernel_types_find_constant(types, "MOOD_HIGH", &value)->name,
                        "enum sample_mood");
    assert_int_equal(value, MOOD_HIGH);
    assert_int_equal(kernel_types_find_variable(types, "sample_total", &id)->size, sizeof(long));
    kernel_types_free(types);
}

static void listings_are_in_c(void **state)
{
    SCOPED_ARENA(arena);
    SCOPED_BUFFER(text);
    struct kernel_types *types = kernel_types_new(&arena, "sample.o");
    struct kernel_function function;

    (void)state;
    shell(BUILD_SAMPLE);
    assert_true(kernel_types_find_function(types, NULL, "sample_visit", &function));

    struct signature signature = kernel_types_signature(types, &function);

    assert_int_equal(signature.count, 3);
    assert_string_equal(signature.parameters[1].declaration, "const char *const * names");
    assert_string_equal(signature.result.declaration, "long retval");
    kernel_types_append_definition(types, "struct sample", &text);
    assert_non_null(strstr(buffer_string(&text), "\n\tint (*call)(int, ...);\n"));
    assert_non_null(strstr(buffer_string(&text), "\n\t\t\tshort high;\n\t\t};\n"));
    assert_non_null(strstr(buffer_string(&text), "\n\tunsigned int level: 9;\n"));
    kernel_types_free(types);
}

static void declarations_and_user_tags_are_followed(void **state)
{
    SCOPED_ARENA(arena);
    struct btf *btf = btf__new_empty();
    int declared = btf__add_fwd(btf, "inner", BTF_FWD_STRUCT);
    int pointer = btf__add_ptr(btf, btf__add_type_tag(btf, "user", declared));

    (void)state;
    btf__add_struct(btf, "outer", 8);
    btf__add_field(btf, "link", pointer, 0, 0);
    btf__add_struct(btf, "inner", 24);
    write_btf("raw", btf);
    btf__free(btf);

    struct kernel_types *types = kernel_types_new(&arena, "raw");
    const struct type *link = field_of(kernel_types_find(types, "struct outer"), "link")->type;

    assert_int_equal(link->space, SPACE_USER);
    assert_int_equal(link->element->size, 24);
    kernel_types_free(types);
}

static void enumerators_keep_their_width_and_sign(void **state)
{
    SCOPED_ARENA(arena);
    struct btf *btf = btf__new_empty();
    uint64_t value;

    (void)state;
    btf__add_enum64(btf, "wide", 8, false);
    btf__add_enum64_value(btf, "WIDE", MASK_WIDE);
    btf__add_enum(btf, "narrow", 4);
    btf__add_enum_value(btf, "BELOW", -2);
    write_btf("raw", btf);
    btf__free(btf);

    struct kernel_types *types = kernel_types_new(&arena, "raw");

    assert_int_equal(kernel_types_find(types, "enum wide")->enumerators->value, MASK_WIDE);
    assert_true(kernel_types_find_constant(types, "BELOW", &value)->is_signed);
    assert_int_equal(value, -2);
    kernel_types_free(types);
}

static void a_module_continues_its_base(void **state)
{
    struct btf *first = btf__new_empty();
    int integer = btf__add_int(first, "int", 4, BTF_INT_SIGNED);
    struct btf *second = btf__new_empty_split(first);
    int device = btf__add_struct(second, "device", 8);
    struct btf_file *base, *module;
    SCOPED_BUFFER(text);
    uint32_t offset;

    (void)state;
    btf__add_field(second, "irq", integer, 32, 0);
    write_btf("base", first);
    write_btf("module", second);
    assert_null(btf_file_open("base", NULL, &base));
    assert_null(btf_file_open("module", base, &module));
    assert_int_equal(btf_file_find(module, BTF_KIND_STRUCT, "device"), device);
    assert_true(btf_file_member_offset(module, "device", "irq", &offset));
    assert_int_equal(offset, 4);
    assert_false(btf_file_member_offset(module, "device", "bus", &offset));
    btf_append_definition(&text, module, (uint32_t)device);
    assert_string_equal(buffer_string(&text), "struct device {\n\tint irq;\n};\n");
    btf_file_close(module);
    btf_file_close(base);
    btf__free(second);
    btf__free(first);
}

static void the_running_kernel_agrees_with_libbpf(void **state)
{
    struct btf *peer = btf__parse_raw(KERNEL_BTF_PATH);
    struct btf_file *file;

    (void)state;
    if (!peer) {
        print_message("libbpf cannot read this kernel's BTF\n");
        skip();
    }
    assert_null(btf_file_open(KERNEL_BTF_PATH, NULL, &file));
    assert_int_equal(btf_file_end_id(file), btf__type_cnt(peer));
    /* Enough searches that the later ones go through the index. */
    for (uint32_t id = 1; id < btf__type_cnt(peer); id += 499) {
        const struct btf_type *type = btf__type_by_id(peer, id);
        const char *name = btf__name_by_offset(peer, type->name_off);

        if (*name && (btf_is_func(type) || btf_is_struct(type)))
            assert_int_equal(btf_file_find(file, btf_kind(type), name),
                             btf__find_by_name_kind(peer, name, btf_kind(type)));
    }
    btf_file_close(file);
    btf__free(peer);
}

static void a_missing_file_is_named(void **state)
{
    SCOPED_ARENA(arena);
    struct kernel_types *types = kernel_types_new(&arena, "absent");

    (void)state;
    assert_false(kernel_types_exist(types));
    assert_error_has(kernel_types_check(types), "absent: No such file");
    assert_null(kernel_types_find(types, "struct task_struct"));
    kernel_types_free(types);
}

static void use_type(void *context, const char *name)
{
    const struct type *type = kernel_types_find(context, name);
    SCOPED_BUFFER(text);

    if (type)
        type_members(type);
    kernel_types_append_definition(context, name, &text);
}

static void use_function(void *context, const struct kernel_function *function)
{
    kernel_types_signature(context, function);
}

static void damage_is_refused_or_harmless(void **state)
{
    enum {
        ROUNDS = 2000
    };
    size_t refused = 0;
    uint32_t size;

    (void)state;
    shell(BUILD_SAMPLE);

    struct btf *btf = btf__parse_elf("sample.o", NULL);
    const void *whole = btf__raw_data(btf, &size);

    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        SCOPED_ARENA(arena);
        uint8_t *copy = arena_copy(&arena, whole, size);
        struct kernel_types *types = kernel_types_new(&arena, "damaged");

        /* Small numbers in whole words make types lead to one another in circles. */
        for (uint64_t i = 0; i < 3; i++)
            copy[hash_combine(seed, i) % size & (seed % 2 ? ~3U : ~0U)] =
                hash_combine(i, seed) % 48;
        write_file("damaged", copy, seed % 16 ? size : seed % size);
        refused += failed(kernel_types_check(types));
        kernel_types_each_name(types, use_type, types);
        kernel_types_each_function(types, use_function, types);
        kernel_types_free(types);
    }
    assert_in_range(refused, ROUNDS / 16, ROUNDS - 1);
    btf__free(btf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(types_have_the_compilers_layout),
        SCRATCH_TEST(listings_are_in_c),
        SCRATCH_TEST(declarations_and_user_tags_are_followed),
        SCRATCH_TEST(enumerators_keep_their_width_and_sign),
        SCRATCH_TEST(a_module_continues_its_base),
        cmocka_unit_test(the_running_kernel_agrees_with_libbpf),
        SCRATCH_TEST(a_missing_file_is_named),
        SCRATCH_TEST(damage_is_refused_or_harmless),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
