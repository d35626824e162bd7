/* A 32-bit program that needs no 32-bit C library. It burns in _start > outer > leaf until it has
 * used MILLISECONDS. */

enum {
    MILLISECONDS = 200,
    SYS_EXIT = 1,
    SYS_CLOCK_GETTIME = 265,
    CLOCK_THREAD_CPUTIME = 3,
};

static inline __attribute__((always_inline)) void system_call(int code, int first, void *second)
{
    __asm__ volatile("int $0x80" : "+a"(code) : "b"(first), "c"(second) : "memory");
}

static __attribute__((noinline)) void leaf(void)
{
    struct {
        int seconds, nanoseconds;
    } used = {0, 0};

    while (used.seconds * 1000 + used.nanoseconds / 1000000 < MILLISECONDS) {
        for (int i = 0; i < 300000; i++)
            __asm__ volatile("");
        system_call(SYS_CLOCK_GETTIME, CLOCK_THREAD_CPUTIME, &used);
    }
}

static __attribute__((noinline)) void outer(void)
{
    leaf();
}

void _start(void)
{
    outer();
    system_call(SYS_EXIT, 0, 0);
}
