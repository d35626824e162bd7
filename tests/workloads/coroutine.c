/* coroutine MILLISECONDS: burns CPU time on a stack that makecontext set up. */
#include "workload.h"

#include <ucontext.h>

static double milliseconds;

static FRAME void in_coroutine(void)
{
    BURN(milliseconds);
}

int main(int argc, char **argv)
{
    static char stack[1 << 16];
    ucontext_t caller, coroutine;

    CHECK(argc == 2 && getcontext(&coroutine) == 0);
    milliseconds = number(argv[1]);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, in_coroutine, 0);
    return swapcontext(&caller, &coroutine);
}
