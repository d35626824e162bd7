/* cave [SECONDS]: hangs stalactites from the top of the stream view of `hotline top`, by working
 * at a depth of recursion that changes with time. */
#include "burn.h"

#include <unistd.h>

static const double COLUMN_SECONDS = 0.4;

static FRAME void drip(void)
{
    DURING(COLUMN_SECONDS) BURN(500);
}

static FRAME void descend(int depth)
{
    if (depth > 0)
        descend(depth - 1);
    else
        drip();
}

static FRAME void stalactite(int length)
{
    for (int step = -length; step <= length; step++)
        descend(length - abs(step));
}

static FRAME void terraces(void)
{
    for (int step = 0; step < 12; step++)
        descend(step / 3 * 3);
}

int main(int argc, char **argv)
{
    for (double end = closing_time(argc, argv); seconds_on(CLOCK_MONOTONIC) < end;) {
        stalactite(9);
        stalactite(4);
        terraces();
        sleep(2);
    }
    return EXIT_SUCCESS;
}
