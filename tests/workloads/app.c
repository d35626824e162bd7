/* app [MILLISECONDS]: the program that the manual's examples profile. It parses, sorts, opens a
 * file that is missing, and sleeps. */
#include "workload.h"

#include <fcntl.h>

static FRAME void parse(void)
{
    BURN(15);
}

static FRAME void sort(void)
{
    BURN(5);
}

int main(int count, char **arguments)
{
    double end = count > 1 ? number(arguments[1]) : 300;

    while (cpu_milliseconds() < end) {
        parse();
        sort();
        CHECK(open("/no/such/file", O_RDONLY) < 0);
        usleep(10000);
    }
    return 0;
}
