/* For the tests of names: a scratch directory to work in, and shell commands run there. */
#pragma once

#include "base/buffer.h"
#include "base/file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

/* The command must succeed. Returns its output, for the caller to free. */
static inline char *output_of(const char *command)
{
    SCOPED_BUFFER(output);
    FILE *pipe = popen(command, "r"); /* NOLINT(cert-env33-c) */

    assert_non_null(pipe);
    assert_true(fd_read_all(fileno(pipe), 64 * MIB, &output));
    if (pclose(pipe) != 0)
        fail_msg("failed: %s", command);
    return buffer_take_string(&output);
}

static inline void shell(const char *command)
{
    free(output_of(command));
}

static inline int enter_scratch(void **state)
{
    *state = xstrdup("/tmp/hotline-names-XXXXXX");
    return !mkdtemp(*state) || chdir(*state) != 0;
}

static inline int leave_scratch(void **state)
{
    SCOPED_FREE char *command = xasprintf("rm -rf %s", (char *)*state);

    free(*state);
    shell(command);
    return chdir("/");
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)
