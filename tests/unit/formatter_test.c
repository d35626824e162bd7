#include "script_support.h"

#include "lang/formatter.h"

static void assert_formats(struct arena *arena, const char *text, const char *expected)
{
    SCOPED_BUFFER(once);
    SCOPED_BUFFER(twice);

    assert_succeeds(script_format(source_of(arena, text), &once));
    assert_string_equal(buffer_string(&once), expected);
    assert_succeeds(script_format(source_of(arena, expected), &twice));
    assert_string_equal(buffer_string(&twice), expected);
}

static void a_one_liner_is_laid_out(void **state)
{
    assert_formats(*state,
                   "import \"absent.bt\";k:a,k:b/pid>1/{if($a){@[1,2]=(struct a*)arg0;}\nelse{"
                   "$b=if $c{1}else{-2};}for($i:0..3){}}end{}",
                   "import \"absent.bt\";\n"
                   "k:a,\n"
                   "k:b /pid > 1/\n"
                   "{\n"
                   "  if ($a) {\n"
                   "    @[1, 2] = (struct a *)arg0;\n"
                   "  } else {\n"
                   "    $b = if $c { 1 } else { -2 };\n"
                   "  }\n"
                   "  for ($i : 0..3) {}\n"
                   "}\n"
                   "\n"
                   "end\n"
                   "{}\n");
}

static void comments_and_c_text_stay(void **state)
{
    assert_formats(*state,
                   "#!/bin/x\n/* a\n * b */\n#define  A 1\nbegin{f(/*c*/1);// d\n\n\n// e\n}// f",
                   "#!/bin/x\n/* a\n * b */\n#define  A 1\n"
                   "begin\n{\n  f( /*c*/ 1); // d\n\n  // e\n} // f\n");
}

static void the_empty_line_that_ends_a_directive_stays(void **state)
{
    assert_formats(*state, "#define A 1 \\\n\nbegin{}", "#define A 1 \\\n\nbegin\n{}\n");
    assert_formats(*state, "#define A 1 \\", "#define A 1 \\\n");
}

static void tokens_that_would_merge_stay_apart(void **state)
{
    assert_formats(*state, "k:a / *arg0 / { - -$a }", "k:a / *arg0/\n{\n  - -$a\n}\n");
}

static void long_lists_wrap_under_their_bracket(void **state)
{
    assert_formats(*state,
                   "begin{printf(\"a format string that fills most of a line of eighty: %d %d\","
                   "pid,f(1000,2000));}",
                   "begin\n{\n"
                   "  printf(\"a format string that fills most of a line of eighty: %d %d\", pid,\n"
                   "         f(1000, 2000));\n}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_one_liner_is_laid_out),
        ARENA_TEST(comments_and_c_text_stay),
        ARENA_TEST(the_empty_line_that_ends_a_directive_stays),
        ARENA_TEST(tokens_that_would_merge_stay_apart),
        ARENA_TEST(long_lists_wrap_under_their_bracket),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
