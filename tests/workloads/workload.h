/* What the workloads share. They burn CPU time, not wall time or iterations, and wait for the test
 * at checkpoints, so that a slow or busy machine gives the same profile. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its own name and its own frame. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(99)))

static FRAME __attribute__((unused)) double cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Repeats `statement` until this thread has used that much more CPU time. These are macros so that
 * the time belongs to the function and the line that use them. */
#define REPEAT_FOR(milliseconds, batch, statement)                                      \
    for (double end_ = cpu_milliseconds() + (milliseconds); cpu_milliseconds() < end_;) \
        for (int i_ = 0; i_ < (batch); i_++)                                            \
    statement

#define BURN(milliseconds) REPEAT_FOR(milliseconds, 300000, __asm__ volatile(""))

static inline double number(const char *argument)
{
    CHECK(argument != NULL);
    return strtod(argument, NULL);
}

/* Prints `name`, then waits for a byte of input or its end. */
static inline void checkpoint(const char *name)
{
    char byte;
    puts(name);
    fflush(stdout);
    CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
}
