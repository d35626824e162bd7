/* edges MILLISECONDS KIND: spends its time at one kind of place that is hard to unwind from. Each
 * kind is a function that main calls. Needs edges_asm.S. */
#include "workload.h"

#include <sys/wait.h>

void all_prologue(void);
void ends_in_call(void (*never_returns)(void));
void fault_in_plt(void);
void without_tables(long frame_bytes);

static double milliseconds;

static FRAME void prologues(void)
{
    REPEAT_FOR(milliseconds, 10000, all_prologue());
}

/* gcc finds this function's caller through an expression, not a register and an offset. */
static FRAME void realigned(int size)
{
    _Alignas(64) char aligned[64];
    char variable[size];
    __asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
    BURN(milliseconds);
}

static FRAME void realignment(void)
{
    realigned(100);
}

static FRAME void plt_calls(void)
{
    for (int i = 0; i < 10; i++) {
        BURN(milliseconds / 10);
        fault_in_plt();
    }
}

static FRAME void vdso_calls(void)
{
    struct timespec now;
    REPEAT_FOR(milliseconds / 2, 1000, clock_gettime(CLOCK_MONOTONIC, &now));
    REPEAT_FOR(milliseconds / 2, 10000, time(NULL));
}

static FRAME void vfork_once(void)
{
    if (vfork() == 0)
        _exit(0);
    wait(NULL);
}

static FRAME void vforks(void)
{
    REPEAT_FOR(milliseconds, 1, vfork_once());
}

static FRAME void never_returns(void)
{
    BURN(milliseconds);
    exit(0);
}

static FRAME void last_call(void)
{
    ends_in_call(never_returns);
}

static FRAME void no_tables(void)
{
    REPEAT_FOR(milliseconds, 1, without_tables(64));
}

static const struct {
    const char *name;
    void (*run)(void);
} kinds[] = {
    {"prologues", prologues},   {"realignment", realignment}, {"plt_calls", plt_calls},
    {"vdso_calls", vdso_calls}, {"vforks", vforks},           {"last_call", last_call},
    {"no_tables", no_tables},
};

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    milliseconds = number(argv[1]);
    for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++)
        if (strcmp(argv[2], kinds[k].name) == 0)
            kinds[k].run();
    return 0;
}
