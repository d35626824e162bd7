/* Spends 60%, 30% and 10% of its CPU time under three functions, by the kernel's own account. */
#include <stdint.h>
#include <time.h>

static int64_t cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* A tenth of a round is no multiple of the sampling period, so the two do not beat together. */
#define SHARE(name, tenths)                                       \
    __attribute__((noinline)) static void name(int64_t *deadline) \
    {                                                             \
        *deadline += (tenths)*INT64_C(3370000);                   \
        while (cpu_ns() < *deadline)                              \
            for (volatile int i = 0; i < 10000; i++)              \
                continue;                                         \
    }
SHARE(share_60, 6)
SHARE(share_30, 3)
SHARE(share_10, 1)

int main(void)
{
    for (int64_t deadline = cpu_ns();;) {
        share_60(&deadline);
        share_30(&deadline);
        share_10(&deadline);
    }
}
