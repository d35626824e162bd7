/* chain MILLISECONDS [STATUS]: burns in main > outer > middle > leaf, between the checkpoints
 * "ready" and "done". -DLEAF=name makes another build with the same layout. */
#include "workload.h"

#ifndef LEAF
#define LEAF leaf
#endif

static FRAME void LEAF(double milliseconds)
{
    BURN(milliseconds); /* the hot line */
}

static FRAME void middle(double milliseconds)
{
    LEAF(milliseconds);
}

static FRAME void outer(double milliseconds)
{
    middle(milliseconds);
}

int main(int argc, char **argv)
{
    checkpoint("ready");
    outer(number(argv[1]));
    checkpoint("done");
    return argc > 2 ? (int)number(argv[2]) : 0;
}
