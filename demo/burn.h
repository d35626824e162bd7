/* What the demos of `hotline top` share. */
#pragma once

#include <stdlib.h>
#include <time.h>

/* A function that keeps its own name and its own frame, however small it is. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

static FRAME double seconds_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A macro, so that the time belongs to the function and the line that use it. */
#define BURN(thousands)                                           \
    for (long round_ = 0; round_ < 1000L * (thousands); round_++) \
    __asm__ volatile("")

/* Repeats the statement that follows for that long by the wall clock. */
#define DURING(seconds) \
    for (double end_ = seconds_on(CLOCK_MONOTONIC) + (seconds); seconds_on(CLOCK_MONOTONIC) < end_;)

/* When to stop: after the seconds in the first argument, or else ten minutes. */
static inline double closing_time(int argc, char **argv)
{
    return seconds_on(CLOCK_MONOTONIC) + (argc > 1 ? strtod(argv[1], NULL) : 600);
}
