/* chores ROUNDS SORTS: a fixed amount of real work, whose cost varies from run to run as a timed
 * loop's does not. SORTS is how many times each round sorts. */
#include "workload.h"

enum {
    COUNT = 2000,
    TABLE_SIZE = 4096 /* in the cache: the cost of memory can double from one run to the next */
};

static unsigned table[TABLE_SIZE];

static int compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(unsigned));
}

static FRAME void sort(unsigned seed)
{
    unsigned numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = seed = seed * 1664525 + 1013904223;
    qsort(numbers, COUNT, sizeof(*numbers), compare);
    table[0] += numbers[0];
}

static FRAME void scatter(unsigned seed)
{
    for (int i = 0; i < 200 * COUNT; i++) {
        seed = seed * 1664525 + 1013904223;
        table[(seed >> 8) % TABLE_SIZE]++;
    }
}

static FRAME void format(unsigned seed)
{
    char text[32];
    for (int i = 0; i < COUNT; i++)
        table[1] += (unsigned)snprintf(text, sizeof(text), "%g", (seed + i) / 7.0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    for (unsigned round = 0; round < number(argv[1]); round++) {
        for (int i = 0; i < number(argv[2]); i++)
            sort(round);
        scatter(round);
        format(round);
    }
    return 0;
}
