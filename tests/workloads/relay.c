/* relay MILLISECONDS [COMMAND...]: burns in LEAF, then becomes COMMAND. */
#include "workload.h"

#ifndef LEAF
#define LEAF leaf
#endif

static FRAME void LEAF(double milliseconds)
{
    BURN(milliseconds);
}

int main(int argc, char **argv)
{
    LEAF(number(argv[1]));
    if (argc > 2)
        CHECK(execv(argv[2], argv + 2) == 0);
    return 0;
}
