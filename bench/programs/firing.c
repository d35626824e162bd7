/* Fires the tracepoints of one system call, from a stack of known depth, as its input asks:
 *
 *   COUNT PAUSE_MICROSECONDS
 *
 * It answers each line with "done". The call is made here, as libc's wrapper has no frame pointer.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DEPTH = 16
};

static inline __attribute__((always_inline)) void fire(long argument)
{
#ifdef __x86_64__
    long number = SYS_sched_get_priority_max;

    __asm__ volatile("syscall" : "+a"(number) : "D"(argument) : "rcx", "r11", "memory");
#else
    syscall(SYS_sched_get_priority_max, argument);
#endif
}

static __attribute__((noinline)) void descend(int depth, long count, long pause)
{
    if (depth > 1)
        descend(depth - 1, count, pause);
    for (long i = 0; depth == 1 && i < count; i++) {
        fire(i & 1023);
        if (pause)
            usleep((unsigned)pause);
    }
    __asm__ volatile("" ::: "memory");
}

int main(void)
{
    char line[64], *rest;

    while (fgets(line, sizeof(line), stdin)) {
        long count = strtol(line, &rest, 10);

        descend(DEPTH, count, strtol(rest, NULL, 10));
        puts("done");
        fflush(stdout);
    }
    return 0;
}
