/* neighbours MILLISECONDS: burns in two local functions that lie between exported ones, which never
 * run. Built with -rdynamic -fno-toplevel-reorder and stripped, only the idle ones have names. */
#include "workload.h"

FRAME void idle_before(void)
{
    puts("before");
}

static FRAME void first_local(double milliseconds)
{
    BURN(milliseconds / 2);
    BURN(milliseconds / 2);
}

static FRAME void second_local(double milliseconds)
{
    BURN(milliseconds / 2);
    BURN(milliseconds / 2);
}

FRAME void idle_after(void)
{
    puts("after");
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    first_local(number(argv[1]));
    second_local(number(argv[1]));
    return 0;
}
