/* docs/trace-reference.md is made from the tables of providers and builtins. With HOTLINE_UPDATE=1
 * in the environment, this writes it before it checks it. */
#include "base/file.h"
#include "compile/compile.h"
#include "probe/machine.h"

#include <fcntl.h>
#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

#define PAGE TESTS_DIR "/../docs/trace-reference.md"

static void the_reference_is_current(void **state)
{
    SCOPED_BUFFER(page);

    (void)state;
    buffer_append_string(&page,
                         "# Probes and builtins\n\n"
                         "For `hotline trace`; [language.md](language.md) has the language. "
                         "This page is generated from\nthe program's own tables.\n\n## Probes\n\n");
    probe_append_reference(&page);
    buffer_append_string(&page, "\n## Builtins\n\n");
    compile_append_reference(&page);
    if (getenv("HOTLINE_UPDATE")) {
        SCOPED_FD fd = open(PAGE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

        assert_true(fd_write_all(fd, page.data, page.size));
    }

    SCOPED_FREE char *saved = file_read_text("%s", PAGE);

    if (!saved || strcmp(saved, buffer_string(&page)) != 0)
        fail_msg("docs/trace-reference.md is out of date: run this test with HOTLINE_UPDATE=1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_reference_is_current)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
