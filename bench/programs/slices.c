/* For each line of input, does that many rounds of fixed work, and prints the nanoseconds it took.
 * The work is done 32 calls deep, by ever-changing paths through 8 functions. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    DEPTH = 32,
    TABLE_SIZE = 32 * 1024,
    STEPS_PER_ROUND = 2000
};

typedef uint64_t level(uint64_t *table, uint64_t state, int depth);
static level *choose_level(uint64_t state);

static uint64_t scramble(uint64_t state)
{
    return state * 6364136223846793005U + 1442695040888963407U;
}

static uint64_t work(uint64_t *table, uint64_t state)
{
    for (int i = 0; i < STEPS_PER_ROUND; i++) {
        state = scramble(state);
        table[(state >> 40) % TABLE_SIZE] += state;
    }
    return state;
}

#define LEVEL(words)                                                                          \
    static uint64_t level_##words(uint64_t *table, uint64_t state, int depth)                 \
    {                                                                                         \
        volatile uint64_t frame[words];                                                       \
        frame[0] = scramble(state);                                                           \
        state = depth ? choose_level(state)(table, frame[0], depth - 1) : work(table, state); \
        return state + frame[0];                                                              \
    }
LEVEL(1)
LEVEL(3)
LEVEL(5)
LEVEL(9)
LEVEL(13)
LEVEL(21)
LEVEL(33)
LEVEL(55)

static level *choose_level(uint64_t state)
{
    static level *const levels[] = {level_1,  level_3,  level_5,  level_9,
                                    level_13, level_21, level_33, level_55};

    return levels[state >> 61];
}

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int main(void)
{
    static uint64_t table[TABLE_SIZE];
    char line[32];

    while (fgets(line, sizeof(line), stdin)) {
        int64_t start = now_ns();
        uint64_t state = 1;

        for (long rounds = strtol(line, NULL, 10); rounds > 0; rounds--)
            state = choose_level(state)(table, state, DEPTH);
        printf("%" PRId64 "\n", now_ns() - start);
        fflush(stdout);
    }
    return 0;
}
