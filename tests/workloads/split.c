/* split MILLISECONDS: spends 60%, 30% and 10% of the time in three functions, and prints the CPU
 * time that it used in all. */
#include "workload.h"

enum {
    ROUNDS = 3
};

static FRAME void sixty(double milliseconds)
{
    BURN(milliseconds * 0.6);
}

static FRAME void thirty(double milliseconds)
{
    BURN(milliseconds * 0.3);
}

static FRAME void ten(double milliseconds)
{
    BURN(milliseconds * 0.1);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    double milliseconds = number(argv[1]) / ROUNDS;
    for (int round = 0; round < ROUNDS; round++) {
        sixty(milliseconds);
        thirty(milliseconds);
        ten(milliseconds);
    }
    printf("%f\n", cpu_milliseconds());
    return 0;
}
