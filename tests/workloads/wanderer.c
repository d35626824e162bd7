/* wanderer MILLISECONDS: between two checkpoints, burns at the end of ever new stacks. */
#include "workload.h"

enum {
    DEPTH = 200
};

static void left(int depth);
static void right(int depth);

static FRAME void arrive(void)
{
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("");
}

#define GO_ON(depth) ((depth) == 0 ? arrive() : random() & 1 ? left((depth)-1) : right((depth)-1))

static FRAME void left(int depth)
{
    GO_ON(depth);
}

static FRAME void right(int depth)
{
    GO_ON(depth);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    checkpoint("ready");
    REPEAT_FOR(number(argv[1]), 10, left(DEPTH));
    checkpoint("done");
    return 0;
}
