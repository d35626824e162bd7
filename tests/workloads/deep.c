/* deep WARM_UP MILLISECONDS DEPTH: burns near the root, and then under DEPTH calls of `recurse`,
 * each with a frame of FRAME_BYTES. */
#include "workload.h"

#ifndef FRAME_BYTES
#define FRAME_BYTES 8
#endif

static FRAME void warm_up(double milliseconds)
{
    BURN(milliseconds);
}

static FRAME void bottom(double milliseconds)
{
    BURN(milliseconds);
}

static FRAME void recurse(int depth, double milliseconds)
{
    char padding[FRAME_BYTES] = {0};
    __asm__ volatile("" : : "r"(padding) : "memory");
    if (depth > 1)
        recurse(depth - 1, milliseconds);
    else
        bottom(milliseconds);
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    checkpoint("ready");
    warm_up(number(argv[1]));
    recurse(number(argv[3]), number(argv[2]));
    return 0;
}
