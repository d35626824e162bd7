/* deep WARM_UP MILLISECONDS DEPTH: burns near the root, and then under DEPTH calls of `recurse`,
 * each with a frame of FRAME_BYTES. */
#include "workload.h"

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
    warm_up(atof(argv[1]));
    recurse(atoi(argv[3]), atof(argv[2]));
    return 0;
}
