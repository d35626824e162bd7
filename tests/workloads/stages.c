/* stages MILLISECONDS: after each of the checkpoints "1", "2" and "3", a child that was born after
 * "ready" burns that long in a function of its own. It ends after the checkpoint "done". */
#include "workload.h"

#include <sys/wait.h>

static FRAME void first(double milliseconds)
{
    BURN(milliseconds);
}

static FRAME void second(double milliseconds)
{
    BURN(milliseconds);
}

static FRAME void third(double milliseconds)
{
    BURN(milliseconds);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    checkpoint("ready");
    if (fork() != 0)
        return wait(NULL) < 0;
    checkpoint("1");
    first(number(argv[1]));
    checkpoint("2");
    second(number(argv[1]));
    checkpoint("3");
    third(number(argv[1]));
    checkpoint("done");
    return 0;
}
