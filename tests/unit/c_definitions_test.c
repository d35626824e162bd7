/* Reads C text and headers, and compares the result with what the compiler makes of them. */
#include "types_support.h"

#include "base/hash.h"
#include "lang/c_definitions.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <syscall.h>

struct reading {
    struct arena arena;
    struct buffer warnings;
    struct kernel_types *kernel;
    struct c_definitions *definitions;
};

static void reading_deinit(struct reading *reading)
{
    c_definitions_free(reading->definitions);
    kernel_types_free(reading->kernel);
    buffer_deinit(&reading->warnings);
    arena_deinit(&reading->arena);
}

#define SCOPED_READING(name) CLEANUP(reading_deinit) struct reading name = {0}

static struct error *try_text(struct reading *reading, const char *text)
{
    const struct source *source = source_new(&reading->arena, "stdin", text, strlen(text));
    struct c_options options = {(const char *[]){"first", "second"}, 2, .kernel = reading->kernel,
                                .warnings = &reading->warnings};

    return c_definitions_parse(&reading->arena, &(struct span){source, 0, source->size, NULL}, 1,
                               &options, &reading->definitions);
}

static struct c_definitions *read_text(struct reading *reading, const char *text)
{
    struct error *error = try_text(reading, text);

    if (error)
        fail_msg("%s", error->message);
    assert_string_equal(buffer_string(&reading->warnings), "");
    return reading->definitions;
}

static void assert_macro(struct c_definitions *definitions, const char *name, long long expected)
{
    const char *text = c_expand_macro(definitions, name);

    if (!text || strtoll(text, NULL, 10) != expected)
        fail_msg("%s is %s, not %lld", name, text, expected);
}

#define ASSERT_SAME_MACRO(definitions, name) assert_macro(definitions, #name, name)
#define ASSERT_SAME_SIZE(definitions, name) \
    assert_int_equal(c_find_type(definitions, #name)->size, sizeof(name))

static void types_have_the_compilers_layout(void **state)
{
    SCOPED_READING(reading);
    struct c_definitions *definitions =
        read_text(&reading, "#include \"" FIXTURES "/types_sample.h\"\n"
                            "#include \"" FIXTURES "/types_sample.c\"");

    (void)state;
    assert_sample(c_find_type(definitions, "struct sample"));
    assert_sample(c_find_type(definitions, "sample_t"));
    assert_null(c_find_type(definitions, "struct sample_opaque"));
    assert_int_equal(c_find_type(definitions, "enum sample_mask")->enumerators->value, MASK_WIDE);
    ASSERT_SAME_SIZE(definitions, unsigned long long int);
}

static unsigned pick(uint64_t *seed, unsigned count)
{
    return (unsigned)(hash_u64(++*seed) % count);
}

enum {
    RANDOM_TYPES = 400,
    RANDOM_MEMBERS = 6
};

/* The program prints which bits each member takes, by filling it with ones. */
static void add_random_member(uint64_t *seed, unsigned type, unsigned member, struct buffer *text,
                              struct buffer *program)
{
    static const char *const integers[] = {"char", "short", "unsigned", "long"};
    static const char *const attributes[] = {
        "__attribute__((packed))", "__attribute__((aligned(2)))", "__attribute__((aligned(16)))"};
    unsigned width = pick(seed, 4), form = pick(seed, 8), attribute = pick(seed, 16);
    const char *suffix = attribute < COUNT_OF(attributes) ? attributes[attribute] : "";

    if (form == 0)
        buffer_printf(text, "%s : %u; ", integers[pick(seed, 4)], pick(seed, 3) * 4);
    if (form < 5) {
        buffer_printf(text, "%s m%u : %u %s; ", integers[width], member,
                      1 + pick(seed, 8U << width), suffix);
        buffer_printf(program, "SHOW(t%u, v.m%u = -1)\n", type, member);
        return;
    }
    if (form == 5 && type)
        buffer_printf(text, "t%u m%u %s; ", pick(seed, type < 20 ? type : 20), member, suffix);
    else
        buffer_printf(text, "%s m%u[%u] %s; ", integers[width], member, 1 + pick(seed, 3), suffix);
    buffer_printf(program, "SHOW(t%u, memset(&v.m%u, -1, sizeof(v.m%u)))\n", type, member, member);
}

static void write_random_types(struct buffer *text, struct buffer *program)
{
    uint64_t seed = 0;

    for (unsigned type = 0; type < RANDOM_TYPES; type++) {
        if (!pick(&seed, 4))
            buffer_printf(text, "#pragma pack(%u)\n", 1U << pick(&seed, 4));
        buffer_printf(text, "typedef %s { ", pick(&seed, 6) ? "struct" : "union");
        for (unsigned member = 0; member < RANDOM_MEMBERS; member++)
            add_random_member(&seed, type, member, text, program);
        buffer_printf(text, "} %s t%u;\n#pragma pack()\n",
                      pick(&seed, 5) ? "" : "__attribute__((packed))", type);
    }
}

static void random_structs_match_gcc(void **state)
{
    SCOPED_READING(reading);
    SCOPED_BUFFER(text);
    SCOPED_BUFFER(program);
    FILE *file = fopen("layout.c", "we");

    (void)state;
    write_random_types(&text, &program);
    fprintf(
        file,
        "#include <stdio.h>\n#include <string.h>\n%s"
        "void show(char *v, int size, int alignment) { int first = 0, count = 0;\n"
        "for (int i = 0; i < size * 8; i++) if (v[i / 8] >> i %% 8 & 1 && !count++) first = i;\n"
        "printf(\"%%d %%d %%d %%d\\n\", size, alignment, first, count); }\n"
        "#define SHOW(t, fill) { static t v; fill; show((char *)&v, sizeof v, _Alignof(t)); }\n"
        "int main(void) { %s }\n",
        buffer_string(&text), buffer_string(&program));
    fclose(file);

    SCOPED_FREE char *expected =
        output_of("gcc -w -Wno-packed-bitfield-compat layout.c && ./a.out");
    struct c_definitions *definitions = read_text(&reading, buffer_string(&text));
    char *rest = expected;

    for (unsigned i = 0; i < RANDOM_TYPES * RANDOM_MEMBERS; i++) {
        const struct type *type =
            c_find_type(definitions, arena_printf(&reading.arena, "t%u", i / RANDOM_MEMBERS));
        const struct field *field = &type_members(type)->fields[i % RANDOM_MEMBERS];

        assert_string_equal(arena_printf(&reading.arena, "%u %u %u %u", type->size, type->alignment,
                                         field->offset * 8 + field->bit_offset,
                                         field->bit_size ? field->bit_size : field->type->size * 8),
                            strsep(&rest, "\n"));
    }
}

static void system_headers_are_read(void **state)
{
    SCOPED_READING(reading);
    struct c_definitions *definitions =
        read_text(&reading, "#include <errno.h>\n#include <signal.h>\n#include <syscall.h>\n"
                            "#include <fcntl.h>\n#include <netinet/in.h>\n#include <limits.h>\n"
                            "#include <sys/epoll.h>\n#include <sys/stat.h>\n#include <stdio.h>\n"
                            "#include <linux/fs.h>\n#include <linux/in.h>\n#include <stdlib.h>");
    uint64_t value;

    (void)state;
    ASSERT_SAME_MACRO(definitions, EHOSTUNREACH);
    ASSERT_SAME_MACRO(definitions, SYS_openat);
    ASSERT_SAME_MACRO(definitions, AT_FDCWD);
    ASSERT_SAME_MACRO(definitions, INADDR_LOOPBACK);
    ASSERT_SAME_MACRO(definitions, INT_MIN);
    ASSERT_SAME_MACRO(definitions, PATH_MAX);
    ASSERT_SAME_MACRO(definitions, FS_IOC_GETFLAGS);
    ASSERT_SAME_SIZE(definitions, struct epoll_event);
    ASSERT_SAME_SIZE(definitions, struct sockaddr_storage);
    ASSERT_SAME_SIZE(definitions, siginfo_t);
    ASSERT_SAME_SIZE(definitions, FILE);
    ASSERT_MEMBER(c_find_type(definitions, "struct stat"), struct stat, st_mtim, TYPE_STRUCT);
    assert_null(c_expand_macro(definitions, "IPPROTO_UDP"));
    assert_non_null(c_find_constant(definitions, "IPPROTO_UDP", &value));
    assert_int_equal(value, IPPROTO_UDP);
}

static void macros_expand_as_the_standard_says(void **state)
{
    static const char *const cases[][2] = {
        {"#define x 2\n#define f(a) f(x * (a))\n#define g f\n#define z z[0]\n#define t(a) a\n"
         "#define M f(y+1) + f(f(z)) % t(t(g)(0) + t)(1)",
         "f(2 * (y+1)) + f(2 * (f(2 * (z[0])))) % f(2 * (0)) + t(1)"},
        {"#define t(x,y,z) x ## y ## z\n#define M t(1,2,3), t(,4,5), t(6,,7), t(8,9,), t(,,)",
         "123, 45, 67, 89,"},
        {"#define s(x) #x\n#define M s(f(\"a\\n\",  'b')   c)", "\"f(\\\"a\\\\n\\\", 'b') c\""},
        {"#define p(f, a...) q(f, ## a)\n#define M p(1) p(1, 2, 3)", "q(1) q(1, 2, 3)"},
        {"#define p(...) q(0 __VA_OPT__(,) __VA_ARGS__)\n#define M p() p(a)", "q(0) q(0 , a)"},
        {"#define M \"a\" /* b */ \\\n \"c\" // d", "\"ac\""},
        {"#define N 3\n#define M @N[$N] + N", "@N[$N] + 3"},
        {"#define M (1 << 40) - 'a'", "1099511627679"},
        {"#define A\n#if defined A && !defined(B) && -1 > 0u && (1 || 1 / 0)\n#if 0\ndon't\n"
         "#elif __has_include(<stddef.h>) && !__has_include(\"absent.h\")\n#define M 1\n"
         "#else\n#error no\n#endif\n#endif",
         "1"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_READING(reading);

        assert_string_equal(c_expand_macro(read_text(&reading, cases[i][0]), "M"), cases[i][1]);
    }
}

#define EXPRESSION(...)             \
    {                               \
#__VA_ARGS__, (__VA_ARGS__) \
    }

static void constant_expressions_match_the_compiler(void **state)
{
    static const struct {
        const char *text;
        long long value;
    } cases[] = {
        EXPRESSION(-7 / 2 * 10 + -7 % 2),
        EXPRESSION(~0U >> 1),
        EXPRESSION(-8 >> 1),
        EXPRESSION((unsigned char)-1 + (signed char)200 + '\377' + '\x41'),
        EXPRESSION(0xffffffff + 1 + 017 + 0b101),
        EXPRESSION(4294967295 + 1),
        EXPRESSION((2 <= 2) + (3 >= 4) * 2 + (1 != 2) * 4 + (5 == 5) * 8 + (1 < 0) * 16),
        EXPRESSION(MOOD_LOW ? MOOD_HIGH | 3 : 1 ^ 5),
        EXPRESSION(sizeof(int(*[3])[5]) + sizeof(long double) + _Alignof(struct sample)),
        EXPRESSION(sizeof(((struct sample *)0)->grid[1])),
        EXPRESSION(sizeof(__typeof__(((sample_t *)0)->first->value))),
        EXPRESSION(__builtin_offsetof(struct sample, grid[1][2])),
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_READING(reading);
        SCOPED_FREE char *text =
            xasprintf("#include <" FIXTURES "/types_sample.h>\nenum { E = %s };", cases[i].text);
        uint64_t value;

        assert_non_null(c_find_constant(read_text(&reading, text), "E", &value));
        assert_int_equal(value, cases[i].value);
    }
}

static void folders_are_searched_in_order(void **state)
{
    SCOPED_READING(reading);

    (void)state;
    shell(
        "mkdir first second third && printf '#include_next <a.h>\\n#define A (B + 1)' > first/a.h "
        "&& printf '#include \"c.h\"\\n#define B (C * 2)' > second/a.h && "
        "echo '#define C 0' > first/c.h && echo '#include <d.h>' > second/c.h && "
        "echo '#define C 20' > third/d.h");
    setenv("CPATH", "absent:third", 1);
    assert_macro(read_text(&reading, "#include <a.h>"), "A", 41);
    unsetenv("CPATH");
}

static void the_kernel_supplies_what_the_text_lacks(void **state)
{
    SCOPED_READING(reading);

    (void)state;
    shell("echo 'struct sockaddr_in { char c[3]; } a; struct in_addr { char c[5]; } b; "
          "struct kept { long l; } c; typedef short half; half d; enum { LENGTH = 7 } e;' | "
          "clang -target bpf -g -c -o kernel.o -x c -");
    reading.kernel = kernel_types_new(&reading.arena, "kernel.o");

    struct c_definitions *definitions = read_text(
        &reading, "#include <net/sock.h>\n#include <linux/in.h>\n#ifdef BPFTRACE_HAVE_BTF\n"
                  "struct kept { char c }\n"
                  "struct own { struct sockaddr_in to; half h[LENGTH]; u8 __user *p;\n"
                  "char name[TASK_COMM_LEN]; struct kept k }\n#endif");
    const struct type *own = c_find_type(definitions, "struct own");

    assert_int_equal(field_of(own, "to")->type->size, 3);
    assert_int_equal(field_of(own, "h")->type->size, 14);
    assert_int_equal(field_of(own, "p")->type->space, SPACE_USER);
    assert_int_equal(field_of(own, "name")->type->size, 16);
    assert_int_equal(field_of(own, "k")->type->size, 1);
    assert_int_equal(c_find_type(definitions, "struct in_addr")->size, 5);
    ASSERT_SAME_MACRO(definitions, AF_INET6);
    ASSERT_SAME_MACRO(definitions, S_IFMT);
    assert_macro(definitions, "PAGE_SIZE", getpagesize());
}

static void mistakes_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"#include <lol/no.h>", "'lol/no.h' file not found"},
        {"\nstruct a { thing b; };", "stdin:2:12-17: ERROR: unknown type name 'thing'"},
        {"struct a { struct a b; };", "'struct a' is used before it is defined"},
        {"struct a { int b; }; struct a { int c; };", "redefinition of 'a'"},
        {"struct a { int b; union { int b; }; };", "duplicate member 'b'"},
        {"struct a { char b : 9; };", "from 1 to 8 bits"},
        {"struct a { int b[-1]; };", "from 0 to 2 GB"},
        {"struct a { int b[1 / 0]; };", "division by zero"},
        {"struct a { int b int c; };", "expected ';', not 'int'"},
        {"#if 1\n", "no #endif"},
        {"#else", "#else without #if"},
        {"#error not here", "not here"},
        {"#inclde <a.h>", "unknown directive"},
        {"#define f(a) a\nf(1, 2)", "takes 1 arguments, not 2"},
        {"#include \"itself.h\"", "nests more than 64 deep"},
        {"#define a(x) x x x x x x x x\na(a(a(a(a(a(a(a(a(a(;))))))))))", "expand to more than"},
    };

    (void)state;
    shell("echo '#include \"itself.h\"' > itself.h");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_READING(reading);

        assert_error_has(try_text(&reading, cases[i][0]), cases[i][1]);
    }
}

static void deep_nesting_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"enum { a = ", "("}, {"enum { a = ", "~"},    {"enum { a = ", "1 ? 1 : "},
        {"", "struct { "},    {"int ", "*"},           {"int a", "[1]"},
        {"", "typeof("},      {"", "_Alignas(const "},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_READING(reading);
        SCOPED_BUFFER(text);

        buffer_append_string(&text, cases[i][0]);
        for (int depth = 0; depth < 10000; depth++)
            buffer_append_string(&text, cases[i][1]);
        assert_error_has(try_text(&reading, buffer_string(&text)), "nests more than");
    }
}

static void scrambled_text_is_refused_or_read(void **state)
{
    enum {
        ROUNDS = 3000
    };
    static const char marks[] = "(){}[]*#,;:\n\"'\\ 0.?";
    SCOPED_FREE char *sample =
        output_of("printf '#define P(a, ...) a ## _t __VA_OPT__(#a)\\n#if defined(P) && 2 > 1\\n"
                  "typedef int P(x)[sizeof(struct { int a; }) ? 2 : 3];\\n#endif\\n'; cat " FIXTURES
                  "/types_sample.h");
    size_t refused = 0;
    uint64_t seed = 0;

    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED_READING(reading);
        char *text = arena_strdup(&reading.arena, sample);

        for (int i = 0; i < 3; i++)
            text[pick(&seed, (unsigned)strlen(text))] = marks[pick(&seed, sizeof(marks) - 1)];
        refused += failed(try_text(&reading, text));
    }
    assert_in_range(refused, 1, ROUNDS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_have_the_compilers_layout),
        SCRATCH_TEST(random_structs_match_gcc),
        cmocka_unit_test(system_headers_are_read),
        cmocka_unit_test(macros_expand_as_the_standard_says),
        cmocka_unit_test(constant_expressions_match_the_compiler),
        SCRATCH_TEST(folders_are_searched_in_order),
        SCRATCH_TEST(the_kernel_supplies_what_the_text_lacks),
        SCRATCH_TEST(mistakes_are_explained),
        cmocka_unit_test(deep_nesting_is_refused),
        cmocka_unit_test(scrambled_text_is_refused_or_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
