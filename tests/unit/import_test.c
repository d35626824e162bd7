#include "script_support.h"

#include "base/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void write_file(const char *path, const char *text)
{
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

    assert_true(fd_write_all(fd, text, strlen(text)));
}

static void imports_come_first_and_once(void **state)
{
    const char *text = "import \"lib\"; import \"./lib/a.bt\"; main {}";
    const char *const order[] = {"inner", "a", "b", "main"};
    struct script script;

    assert_int_equal(mkdir("lib", 0755) | mkdir("lib/sub", 0755), 0);
    write_file("main.bt", text);
    write_file("lib/b.bt", "import \"../main.bt\"; b {}");
    write_file("lib/a.bt", "import \"sub/inner.bt\"; a {}");
    write_file("lib/c.h", "#define C 1");
    write_file("lib/notes.txt", "not a script");
    write_file("lib/sub/inner.bt", "inner {}");
    write_file("lib/sub/unused.bt", "unused {}");
    assert_succeeds(parse_script(*state, source_new(*state, "main.bt", text, strlen(text)),
                                 &(struct parse_options){0}, &script));
    assert_int_equal(script.clause_count, COUNT_OF(order));
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_string_equal(script.clauses[i].patterns[0].parts[0], order[i]);
    assert_int_equal(script.c_text_count, 1);
    assert_string_equal(script.c_text[0].source->text, "#define C 1");
}

static void what_cannot_be_imported_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"missing.bt", "No such file"},
        {"a.bpf.c", "needs a C compiler"},
        {"a.txt", "unknown import type"},
        {"pipe.bt", "not a regular file"},
        {"public/a.bt", "global write permissions"},
        {"config.bt", "config.bt:1:12-26: ERROR: invalid `config`"},
    };
    struct script script;

    assert_int_equal(mkdir("public", 0755) | chmod("public", 0777) | mkfifo("pipe.bt", 0644), 0);
    write_file("public/a.bt", "");
    write_file("a.bpf.c", "");
    write_file("a.txt", "");
    write_file("config.bt", "config = { max_strlen = 9 }");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(
            try_parse(*state, arena_printf(*state, "import \"%s\";", cases[i][0]), &script),
            cases[i][1]);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(imports_come_first_and_once),
        ARENA_TEST(what_cannot_be_imported_is_refused),
    };
    char folder[] = "/tmp/hotline-import-XXXXXX";

    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;

    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failures;
}
