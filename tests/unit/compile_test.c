/* The compiler, against a machine that is made up: no root, no BTF, no tracefs. */
#include "script_support.h"

#include "compile/compile.h"

#include <errno.h>

/* `tracepoint:N` has N points, and any other provider one. */
static struct error *expand(void *self, const struct probe_pattern *pattern,
                            struct attach_points *points)
{
    enum probe_kind kind = 0;
    size_t count = pattern->part_count > 1 ? strtoul(pattern->parts[1], NULL, 10) : 1;

    while (strcmp(probe_kind_name(kind), pattern->parts[0]) != 0)
        kind++;
    if (!count)
        return error_system(ENOENT, "No matches");

    struct attach_point *items = arena_alloc(self, count * sizeof(*items));

    for (size_t i = 0; i < count; i++)
        items[i] = (struct attach_point){
            .kind = kind, .name = arena_printf(self, "point%zu", i), .span = pattern->span};
    *points = (struct attach_points){items, count};
    return NULL;
}

static struct error *named_arguments(void *self, const struct attach_point *point,
                                     struct arguments *arguments)
{
    (void)point;
    *arguments = (struct arguments){ARENA_NEW(self, struct argument, .name = "length",
                                              .type = type_integer(4, false), .offset = 8),
                                    1};
    return NULL;
}

static bool has_feature(void *self, enum target_feature feature)
{
    (void)self;
    return feature == FEATURE_ATTACH_COOKIE;
}

static struct error *compile_text(struct arena *arena, const char *text, struct plan *plan)
{
    SCOPED_BUFFER(warnings);
    struct script script;
    struct c_definitions *definitions;

    TRY(parse_script(arena, source_of(arena, text), &(struct parse_options){.warnings = &warnings},
                     &script));
    TRY(c_definitions_parse(arena, script.c_text, script.c_text_count,
                            &(struct c_options){.warnings = &warnings}, &definitions));

    struct target target = {.self = arena,
                            .kernel = kernel_types_new(arena, "/dev/null"),
                            .possible_cpus = 4,
                            .expand = expand,
                            .named_arguments = named_arguments,
                            .has_feature = has_feature};
    struct error *error = compile(arena, &script, definitions, &target,
                                  &(struct compile_options){.warnings = &warnings}, plan);

    kernel_types_free(target.kernel);
    c_definitions_free(definitions);
    return error;
}

static struct plan plan_of(struct arena *arena, const char *text)
{
    struct plan plan;

    assert_succeeds(compile_text(arena, text, &plan));
    return plan;
}

static void assert_refused(struct arena *arena, const char *text, const char *expected)
{
    struct plan plan;

    assert_fails_with(compile_text(arena, text, &plan), expected);
}

static void a_map_takes_the_widest_type_stored_anywhere(void **state)
{
    static const char *const cases[][2] = {
        {"begin { @a = 1; }", "int8"},
        {"begin { @a = 1; } end { @a = -1000; }", "int16"},
        {"begin { @a = 1; @a = (uint64)2; }", "uint64"},
        {"begin { @a = (uint8)1; @a = (int8)-1; }", "int16"},
        {"begin { @a = (uint64)1; @a = (int8)-1; }", "int64"},
        {"begin { @a = (uint8)1 + (uint8)2; }", "uint64"},
        {"begin { @a = pid - 1; }", "int64"},
        {"begin { @a++; }", "int64"},
        {"begin { @a += pid; }", "uint64"},
        {"begin { @a = @b; } end { @b = @c; @c = \"four\"; }", "string[5]"},
        {"begin { @a = (1, \"x\"); @a = (300, \"long\"); }", "(int16,string[5])"},
        {"begin { @a = (x=1, y=true); @a = (y=false, x=pid); }",
         "record { .x = uint32, .y = bool }"},
        {"begin { $v = 1; @a = $v; $v = (uint32)2; }", "uint32"},
        {"begin { @a = pid ? 0 : @a + 1; }", "int64"},
        {"begin { @a = sum(1); @a = sum(pid); }", "usum_t"},
        {"begin { $v = 1; if comptime (sizeof($v) == 8) { @a = \"wide\"; } else { @a = 1; }"
         "  $v = (uint64)2; }",
         "string[5]"},
        {"struct s { short n[3]; } begin { @a = ((struct s *)0).n; }", "int16[3]"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(type_name(*state, plan_of(*state, cases[i][0]).maps[0].value),
                            cases[i][1]);
}

static void errors_name_their_place_cause_and_fix(void **state)
{
    static const char *const cases[][2] = {
        {"begin { prinft(\"x\"); }", "1:9-20: ERROR: Unknown function: 'prinft'"},
        {"begin { prinft(\"x\"); }", "did you mean 'printf'?"},
        {"begin { $count = 1; print($cuont); }", "did you mean $count?"},
        {"tracepoint { print(args.lenght); }", "did you mean 'length'?"},
        {"begin { $a = 1; $a = \"x\"; }", "Type mismatch for $a"},
        {"begin { @a[1] = 1; @a[\"x\"] = 1; }", "Argument mismatch for @a"},
        {"begin { @a[1] = 1; @a = 1; }", "without an explicit key"},
        {"begin { @a = count(); @a = 1; }", "Type mismatch for @a"},
        {"begin { $a = count(); }", "must be assigned directly to a map"},
        {"begin { @a = hist(1, 1); @a = hist(1, 2); }", "Different buckets"},
        {"begin { let $a: uint16 = -1; }", "Type mismatch for $a"},
        {"begin { printf(\"%d\", \"x\"); }", "unsupported format specifier"},
        {"begin { printf(\"%d %d\", 1); }", "not enough arguments"},
        {"begin { print((1, 2).2); }", "Invalid tuple index: 2"},
        {"begin { system(\"true\"); }", "--unsafe"},
        {"begin { print(retval); }", "can not be used with \"begin\" probes"},
        {"begin { print(@never); }", "Undefined map: @never"},
        {"begin { strlen(1, 2); }", "it is strlen(string)"},
        {"begin { static_assert(1 > 2, \"no\"); }", "1:9-35: ERROR: no"},
        {"let @a = hash(1); begin { @a[1] = count(); }", "declare it as percpuhash"},
        {"begin { $a = 1; if comptime (sizeof($a) == 1) { $a = 1000; } }", "changes a type"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(*state, cases[i][0], cases[i][1]);
}

static void scripts_past_a_limit_are_refused(void **state)
{
    assert_refused(*state,
                   "begin { unroll(100) { unroll(100) { unroll(100) { unroll(100) { @++; } } } } }",
                   "grows past");
    assert_refused(*state, "begin { $a = *(uint8[4000000] *)0; $b = $a; }",
                   "at most 4194304 bytes");
    assert_refused(*state, "tracepoint:1025 { @++; }", "BPFTRACE_MAX_PROBES");
    assert_refused(*state,
                   "begin { while (pid) { while (pid) { while (pid) { while (pid) { while (pid) {"
                   "  while (pid) { while (pid) { while (pid) { @++; } } } } } } } } }",
                   "too many loops");
}

/* `step` is written for each level from 1, with "%1$d" for that level and "%2$d" for the one below.
 */
static const char *layered(struct arena *arena, const char *first, const char *step, int levels,
                           const char *last)
{
    SCOPED_BUFFER(text);

    buffer_append_string(&text, first);
    for (int level = 1; level <= levels; level++)
        buffer_printf(&text, step, level, level - 1);
    return arena_printf(arena, "%s %s", buffer_string(&text), last);
}

static void small_values_with_countless_parts_are_refused(void **state)
{
    const char *empty = "struct s0 {};", *pair = "struct s%1$d { struct s%2$d a, b; };";
    const char *overlap = "union s%1$d { union s%2$d a, b; };";
    const char *wrapper = "struct s%1$d { struct s%2$d a; };";
    struct arena *arena = *state;

    plan_of(arena, layered(arena, empty, pair, 10, "begin { print(*(struct s10 *)0); }"));
    plan_of(arena, layered(arena, empty, pair, 40, "begin { print(sizeof(struct s40)); }"));
    plan_of(arena, "begin { print(*(uint8[1000000] *)0); }");
    assert_refused(arena, layered(arena, empty, pair, 40, "begin { print(*(struct s40 *)0); }"),
                   "What this prints has more than");
    assert_refused(
        arena,
        layered(arena, "union s0 { char a; };", overlap, 40, "begin { @u = *(union s40 *)0; }"),
        "@u has more than");
    assert_refused(arena,
                   layered(arena, empty, wrapper, 1200,
                           "begin { print(*(struct s600 *)0); print(*(struct s1200 *)0); }"),
                   "nests more than 1000 deep");
    assert_refused(arena,
                   "struct e {}; struct s { struct e a[2000000000][2000000000]; };"
                   "begin { @k[((struct s *)0).a] = 1; }",
                   "@k has more than");
    assert_refused(arena,
                   layered(arena, "struct e {}; begin { $a0 = *(struct e *)0;",
                           "$a%1$d = ($a%2$d, $a%2$d);", 40, "@[$a40] = 1; }"),
                   "at most 4096 values");
}

static void comparing_and_naming_types_with_countless_parts_ends(void **state)
{
    const char *first = "typedef char a0; typedef char b0;";
    const char *step = "typedef union { a%2$d x, y; } a%1$d; typedef union { b%2$d x, y; } b%1$d;";

    plan_of(*state, layered(*state, first, step, 4, "begin { $p = (a4 *)0; $p = (b4 *)0; }"));
    assert_refused(*state,
                   layered(*state, first, step, 60, "begin { $p = (a60 *)0; $p = (b60 *)0; }"),
                   "...}");
}

static void points_share_a_program_unless_it_depends_on_them(void **state)
{
    assert_int_equal(plan_of(*state, "tracepoint:50 { @[probe] = count(); }").program_count, 1);
    assert_int_equal(plan_of(*state, "tracepoint:50 { @ = sum(args.length); }").program_count, 50);
    assert_int_equal(plan_of(*state, "fentry:3 { @[probe] = count(); }").program_count, 3);
    assert_int_equal(plan_of(*state, "tracepoint:3, kprobe:3 { @ = count(); }").program_count, 2);
}

static void a_map_that_only_a_missing_probe_sets_can_be_printed(void **state)
{
    struct plan plan = plan_of(*state, "config = { missing_probes = ignore }"
                                       "kprobe:0 { @a[pid] = count(); } end { print(@a); }");

    assert_int_equal(plan.program_count, 1);
}

static void a_print_takes_over_the_clear_that_follows_it(void **state)
{
    struct plan plan = plan_of(*state, "tracepoint { @a = count(); @b++; }"
                                       "end { print(@a); print(@b); clear(@a); @b++; clear(@b); }");

    assert_int_equal(plan.action_count, 3);
    assert_true(plan.actions[0].also_clears && plan.maps[0].half_offset);
    assert_false(plan.actions[1].also_clears || plan.maps[1].half_offset);
    assert_int_equal(plan.actions[2].kind, ACTION_CLEAR);
}

static void only_large_values_and_loops_need_scratch(void **state)
{
    assert_int_equal(
        plan_of(*state, "tracepoint { @[comm, pid] = hist(args.length); }").scratch_size, 0);
    assert_in_range(
        plan_of(*state, "tracepoint { print(str(nsecs)); print(str(nsecs)); }").scratch_size, 1024,
        2047);
}

static void any_number_of_live_values_fits_the_stack(void **state)
{
    SCOPED_BUFFER(text);

    buffer_append_string(&text, "begin {");
    for (int i = 0; i < 300; i++)
        buffer_printf(&text, "$v%d = nsecs;", i);
    for (int i = 0; i < 300; i++)
        buffer_printf(&text, "@ += $v%d;", i);
    buffer_append_string(&text, "}");
    assert_in_range(plan_of(*state, buffer_string(&text)).programs[0].code.stack_size, 0,
                    EBPF_STACK_LIMIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_map_takes_the_widest_type_stored_anywhere),
        ARENA_TEST(errors_name_their_place_cause_and_fix),
        ARENA_TEST(scripts_past_a_limit_are_refused),
        ARENA_TEST(small_values_with_countless_parts_are_refused),
        ARENA_TEST(comparing_and_naming_types_with_countless_parts_ends),
        ARENA_TEST(points_share_a_program_unless_it_depends_on_them),
        ARENA_TEST(a_map_that_only_a_missing_probe_sets_can_be_printed),
        ARENA_TEST(a_print_takes_over_the_clear_that_follows_it),
        ARENA_TEST(only_large_values_and_loops_need_scratch),
        ARENA_TEST(any_number_of_live_values_fits_the_stack),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
