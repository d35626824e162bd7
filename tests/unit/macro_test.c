#include "script_support.h"

#include "lang/macro.h"

/* Expands the first statement of the first probe, then the first statement of that, and so on. */
static struct error *expand(struct arena *arena, const char *text, struct node **node)
{
    struct script script;
    const struct macro *macro;

    TRY(try_parse(arena, text, &script));
    for (const struct node *call = script.clauses[0].body->children[0]; call->kind == NODE_CALL;
         call = (*node)->children[0]) {
        TRY(macro_choose(script.macros, script.macro_count, call, &macro));
        if (!macro)
            return NULL;
        TRY(macro_expand(arena, macro, call, 7, node));
    }
    return NULL;
}

static void arguments_take_the_place_of_parameters(void **state)
{
    static const char *const cases[][2] = {
        {"macro m(a) { (a) - a } begin { m(f()) }", "binary -(call f, call f)"},
        {"macro m(@a, $b) { @a[$b]++ } begin { m(@x, $y) }", "unary ++ after(map @x(variable $y))"},
        {"macro m(a) { $x = a } begin { m($x) }", "assign(variable $x#7, variable $x)"},
        {"macro m(a, b) { a } begin { m(b, 1) }", "name b"},
        {"macro m(t) { (t)sizeof(t) } begin { m(int8) }", "cast(type int8, sizeof(type int8))"},
        {"macro m(f) { offsetof(f, f) } begin { m(g) }", "offsetof(name g, name f)"},
        {"macro m($a) { 1 } macro m(a) { 2 } begin { m($x) }", "integer 1"},
        {"macro m(@a) { 1 } macro m(a) { 2 } begin { m(@x[1]) }", "integer 2"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct node *block;

        assert_succeeds(expand(*state, cases[i][0], &block));
        assert_string_equal(outline(*state, block->children[0]), cases[i][1]);
    }
}

static void misuse_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"macro m() { @a = 1 } begin { m() }", "Unhygienic access to map: @a"},
        {"macro m() { @a = 1 } begin { m() }", "stdin:1:30-33: ERROR: expanded from"},
        {"macro m($a) { let $a; } begin { m($b) }", "shadows"},
        {"macro m($a) { } begin { m(1) }", "expects a variable"},
        {"macro m(a) { } begin { m() }", "takes 1 argument, but was given 0"},
        {"macro m(a, a) { }", "already has a parameter"},
        {"macro m(a) { } macro m($a) { }", "Redefinition"},
        {"macro a() { b() } macro b() { a() } begin { a() }", "Recursive"},
        {"macro m(a) { m(a + a) } begin { m(1) }", "expand past the limit"},
    };
    struct node *block;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(expand(*state, cases[i][0], &block), cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(arguments_take_the_place_of_parameters),
        ARENA_TEST(misuse_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
