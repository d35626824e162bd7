/* phases MILLISECONDS: burns in two functions, with the checkpoints "ready", "between" and "done".
 */
#include "workload.h"

static FRAME void first_phase(double milliseconds)
{
    BURN(milliseconds);
}

static FRAME void second_phase(double milliseconds)
{
    BURN(milliseconds);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    checkpoint("ready");
    first_phase(number(argv[1]));
    checkpoint("between");
    second_phase(number(argv[1]));
    checkpoint("done");
    return 0;
}
