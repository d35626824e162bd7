/* inlined MILLISECONDS: burns in main > host > inlined_outer > inlined_inner, of which the last two
 * have no frames. */
#include "workload.h"

static inline __attribute__((always_inline)) void inlined_inner(double milliseconds)
{
    BURN(milliseconds); /* the hot line */
}

static inline __attribute__((always_inline)) void inlined_outer(double milliseconds)
{
    inlined_inner(milliseconds);
}

static FRAME void host(double milliseconds)
{
    inlined_outer(milliseconds);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    host(number(argv[1]));
    return 0;
}
