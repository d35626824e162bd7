#include "script_support.h"

static const char *outline_of(struct arena *arena, const char *text)
{
    struct node *node;

    assert_succeeds(parse_expression(arena, source_of(arena, text), &node));
    return outline(arena, node);
}

static void assert_outlines(struct arena *arena, const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_string_equal(outline_of(arena, cases[i][0]), cases[i][1]);
}

static void operators_bind_as_in_c(void **state)
{
    static const char *const cases[][2] = {
        {"1 || 2 && 3 | 4 ^ 5 & 6 == 7 < 8 << 9 + 1 * 2",
         "1 || (2 && (3 | (4 ^ (5 & (6 == (7 < (8 << (9 + (1 * 2)))))))))"},
        {"1 - 2 - 3 / 4 % 5", "(1 - 2) - ((3 / 4) % 5)"},
        {"1 ? 2 : 3 ? 4 : 5", "1 ? 2 : (3 ? 4 : 5)"},
        {"-*$p->a[1] + 2", "(-(*((($p).a)[1]))) + 2"},
        {"(uint8)$a.b + 1", "((uint8)($a.b)) + 1"},
        {"$a+++$b", "($a++) + $b"},
        {"$t.0.1", "$t[0][1]"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(outline_of(*state, cases[i][0]), outline_of(*state, cases[i][1]));
}

static void literals_have_their_values(void **state)
{
    static const char *const cases[][2] = {
        {"0x1F", "integer 31"},
        {"017", "integer 15"},
        {"1_000", "integer 1000"},
        {"2e6", "integer 2000000"},
        {"10ULL", "integer 10"},
        {"3ms", "integer 3000000"},
        {"2m", "integer 120000000000"},
        {"0x1d", "integer 29"},
        {"18446744073709551615", "integer 18446744073709551615"},
        {"-9223372036854775808", "integer -9223372036854775808"},
        {"1 -1", "binary -(integer 1, integer 1)"},
        {"\"\\x41\\102\\\"\"", "string \"AB\"\""},
    };

    assert_outlines(*state, cases, COUNT_OF(cases));
}

static void parentheses_are_told_apart(void **state)
{
    static const char *const cases[][2] = {
        {"(1,)", "tuple(integer 1)"},
        {"(a=1, b=$2)", "record(named a(integer 1), named b(parameter 2))"},
        {"@m[1, 2]", "map @m(tuple(integer 1, integer 2))"},
        {"(pid_t)-1", "cast(type pid_t, integer -1)"},
        {"(cpu) - 1", "binary -(name cpu, integer 1)"},
        {"(arg10) * 2", "binary *(name arg10, integer 2)"},
        {"(LIMIT * 2)", "binary *(name LIMIT, integer 2)"},
        {"(LIMIT) + 2", "binary +(name LIMIT, integer 2)"},
        {"(const struct a *const *)0", "cast(pointer-to(pointer-to(type struct a)), integer 0)"},
        {"(unsigned long)@", "cast(type unsigned long, map @)"},
        {"(int8[])1", "cast(array-of 0(type int8), integer 1)"},
        {"(typeof($a))1", "cast(typeof(variable $a), integer 1)"},
        {"sizeof(comm[0])", "sizeof(index(name comm, integer 0))"},
        {"sizeof(pid_t[2])", "sizeof(array-of 2(type pid_t))"},
        {"sizeof(pid_t)", "sizeof(name pid_t)"},
        {"offsetof(struct a, b.c)", "offsetof(type struct a, name b, name c)"},
    };

    assert_outlines(*state, cases, COUNT_OF(cases));
}

static void only_a_last_expression_gives_a_block_its_value(void **state)
{
    static const char *const cases[][2] = {
        {"{ 1 }", "block with value(integer 1)"},
        {"{ 1; }", "block(integer 1)"},
        {"{ $a <<= 1 }", "block(assign <<(variable $a, integer 1))"},
        {"{ if (a) { 1 } 2 }", "block with value(if(name a, block(integer 1)), integer 2)"},
        {"{ if a {} *$p; }", "block(if(name a, block), unary *(variable $p))"},
        {"{ { 1 } + 2 }", "block with value(binary +(block with value(integer 1), integer 2))"},
        {"{ let $a: int8 = 1; }", "block(let with value(variable $a, type int8, integer 1))"},
        {"{ for $i : 0..$n { break } }",
         "block(for-range(variable $i, integer 0, variable $n, block(break)))"},
    };

    assert_outlines(*state, cases, COUNT_OF(cases));
    assert_false(parsed(*state, "begin { 1 }").clauses[0].body->has_value);
}

static void a_slash_is_a_path_a_predicate_or_a_division(void **state)
{
    struct script script = parsed(*state, "u:/bin/a:net/http.Get /pid / 2/ {} k:f/1/{} end/2/{}");

    assert_string_equal(script.clauses[0].patterns[0].parts[1], "/bin/a");
    assert_string_equal(script.clauses[0].patterns[0].parts[2], "net/http.Get");
    assert_string_equal(outline(*state, script.clauses[0].predicate),
                        "binary /(name pid, integer 2)");
    assert_string_equal(script.clauses[1].patterns[0].parts[1], "f");
    assert_int_equal(script.clauses[2].predicate->number, 2);
}

static void probe_names_take_labels_quotes_and_parameters(void **state)
{
    struct parse_options options = {.parameters = (const char *[]){"ms:5"}, .parameter_count = 1};
    struct script script;

    assert_succeeds(parse_script(*state, source_of(*state, "a=u:\"/x y:$1\":f+4, i:$1, {}"),
                                 &options, &script));

    const struct probe_pattern *patterns = script.clauses[0].patterns;

    assert_int_equal(script.clauses[0].pattern_count, 2);
    assert_string_equal(patterns[0].label, "a");
    assert_string_equal(patterns[0].parts[1], "/x y:$1");
    assert_string_equal(patterns[0].parts[2], "f+4");
    assert_string_equal(patterns[1].parts[2], "5");
}

static void c_text_is_collected_wherever_it_stands(void **state)
{
    SCOPED_BUFFER(text);
    struct script script =
        parsed(*state, "#!/bin/x\n#ifndef A\nstruct a { int x; /* } */ }\n#endif\n"
                       "begin {}\n#define B \\\n 1\ntypedef int c; end {}");

    for (const struct span *span = script.c_text; span < script.c_text + script.c_text_count;
         span++)
        buffer_printf(&text, "%.*s|", (int)(span->end - span->start),
                      span->source->text + span->start);
    assert_string_equal(buffer_string(&text), "#ifndef A|struct a { int x; /* } */ }|;|#endif|"
                                              "#define B \\\n 1|typedef int c;|");
    assert_int_equal(script.clause_count, 2);
}

static void an_error_points_at_its_cause_in_the_clean_file(void **state)
{
    struct script script;
    struct error *error = try_parse(*state,
                                    "\xef\xbb\xbf"
                                    "begin {\r\n\t\"\xc3\xa9\" oops\r\n}",
                                    &script);

    assert_string_equal(error->message, "stdin:2:7-11: ERROR: syntax: expected ';'\n"
                                        "    \"\xc3\xa9\" oops\n"
                                        "        ^~~~");
    error_free(error);
}

static void mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"begin { 18446744073709551616 }", "overflow"},
        {"begin { -9223372036854775809 }", "overflow"},
        {"begin { 1e20 }", "overflow"},
        {"begin { 08 }", "invalid digit"},
        {"begin { 1.5 }", "fractions"},
        {"begin { \"a }", "unterminated string"},
        {"begin { } /* a", "unterminated comment"},
        {"begin { \"\\q\" }", "invalid escape"},
        {"begin { 'a' }", "double quotes"},
        {"begin { $0 }", "first parameter is $1"},
        {"begin { x = 1 }", "$x or the map @x"},
        {"begin { $t.0 = 1 }", "immutable"},
        {"begin { whlie (1) { } }", "did you mean while?"},
        {"begin { if ($a = 1) { } }", "write =="},
        {"begin { (a=1, a=2) }", "already has a field"},
        {"begin { exit();", "expected '}', but the script ends"},
        {"begin { import \"a.bpf.c\"; }", "C compiler"},
        {"begin { \x1b }", "begin { \\x1b }"},
        {"#if 0\nbegin {}\n#endif", "expected #endif"},
        {"struct a { int x;", "never closed"},
        {"begin {} config = {}", "before probes"},
        {"config = { max_strlem = 1 }", "did you mean max_strlen?"},
        {"config = { max_strlen = 0 }", "not between"},
        {"config = { stack_mode = fast }", "bpftrace, perf, raw"},
    };
    struct script script;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(try_parse(*state, cases[i][0], &script), cases[i][1]);
}

static struct error *parse_repeated(struct arena *arena, const char *const parts[3], size_t count)
{
    SCOPED_BUFFER(text);
    struct script script;

    buffer_append_string(&text, "begin {");
    for (size_t i = 0; i < 2 * count + 1; i++)
        buffer_append_string(&text, parts[(i >= count) + (i > count)]);
    buffer_append_string(&text, "}");
    return try_parse(arena, buffer_string(&text), &script);
}

static void every_way_to_nest_has_a_limit(void **state)
{
    static const char *const shapes[][3] = {
        {"(", "1", ")"},        {"{", "", "}"},
        {"1+", "1", ""},        {"!", "1", ""},
        {"", "$a", ".b"},       {"(int8)", "1", ""},
        {"1?1:", "1", ""},      {"if a{}else ", "{}", ""},
        {"while a{", "", "}"},  {"f(", "", ")"},
        {"comptime ", "1", ""}, {"sizeof(typeof(", "1", "))"},
    };

    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        assert_succeeds(parse_repeated(*state, shapes[i], 200));
        assert_fails_with(parse_repeated(*state, shapes[i], 100000), "limit of 1000");
    }
    assert_fails_with(parse_repeated(*state, (const char *[]){"1;", "", ""}, 3000000), "4 MiB");
}

static void the_environment_overrides_the_config_block(void **state)
{
    SCOPED_BUFFER(warnings);
    struct parse_options options = {
        .environment = (char *[]){"BPFTRACE_MAX_STRLEN=70", "BPFTRACE_STRLEN=60",
                                  "BPFTRACE_NO_CPP_DEMANGLE=1", "BPFTRACE_OTHER=x", NULL},
        .warnings = &warnings,
    };
    const char *text = "config = { max_strlen = 50; BPFTRACE_STACK_MODE = raw; map_keys_max = 1e3;"
                       "lazy_symbolication = true; str_trunc_trailer = \"~\" }";
    struct script script;

    assert_succeeds(parse_script(*state, source_of(*state, text), &options, &script));
    assert_int_equal(script.config.max_strlen, 70);
    assert_int_equal(script.config.max_map_keys, 1000);
    assert_int_equal(script.config.stack_mode, STACK_RAW);
    assert_false(script.config.cpp_demangle);
    assert_string_equal(script.config.str_trunc_trailer, "~");
    assert_non_null(strstr(buffer_string(&warnings), "please use max_map_keys"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(operators_bind_as_in_c),
        ARENA_TEST(literals_have_their_values),
        ARENA_TEST(parentheses_are_told_apart),
        ARENA_TEST(only_a_last_expression_gives_a_block_its_value),
        ARENA_TEST(a_slash_is_a_path_a_predicate_or_a_division),
        ARENA_TEST(probe_names_take_labels_quotes_and_parameters),
        ARENA_TEST(c_text_is_collected_wherever_it_stands),
        ARENA_TEST(an_error_points_at_its_cause_in_the_clean_file),
        ARENA_TEST(mistakes_are_named),
        ARENA_TEST(every_way_to_nest_has_a_limit),
        ARENA_TEST(the_environment_overrides_the_config_block),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
