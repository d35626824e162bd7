/* events (KIND AMOUNT)...: causes known amounts of kernel events, between the checkpoints "ready"
 * and "done". */
#include "workload.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

enum {
    PAGE = 4096
};

/* Nothing else is likely to make this system call. */
static FRAME void make_calls(long count)
{
    for (long i = 0; i < count; i++)
        sched_get_priority_max(SCHED_OTHER);
}

static FRAME void touch_pages(long count)
{
    volatile char *pages =
        mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    madvise((void *)pages, count * PAGE, MADV_NOHUGEPAGE);
    for (long i = 0; i < count; i++)
        pages[i * PAGE] = 1;
}

static FRAME void take_naps(long count)
{
    for (long i = 0; i < count; i++)
        usleep(2000);
}

static FRAME void change_cpus(long count)
{
    cpu_set_t allowed, others;

    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (long i = 0; i < count; i++) {
        others = allowed;
        CPU_CLR(sched_getcpu(), &others);
        CHECK(sched_setaffinity(0, sizeof others, &others) == 0);
    }
}

static FRAME void compute(long milliseconds)
{
    BURN(milliseconds);
}

static FRAME void stay_in_kernel(long milliseconds)
{
    static char buffer[1 << 16];
    int fd = open("/dev/urandom", O_RDONLY);
    REPEAT_FOR(milliseconds, 1, CHECK(read(fd, buffer, sizeof buffer) > 0));
}

static FRAME void open_files(long milliseconds)
{
    REPEAT_FOR(milliseconds, 10, close(open("/bin/sh", O_RDONLY)));
}

static const struct {
    const char *name;
    void (*cause)(long amount);
} kinds[] = {
    {"calls", make_calls},       {"faults", touch_pages}, {"naps", take_naps},
    {"migrations", change_cpus}, {"user-ms", compute},    {"kernel-ms", stay_in_kernel},
    {"open-ms", open_files},
};

int main(int argc, char **argv)
{
    checkpoint("ready");
    for (int i = 1; i + 1 < argc; i += 2)
        for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++)
            if (strcmp(argv[i], kinds[k].name) == 0)
                kinds[k].cause(number(argv[i + 1]));
    checkpoint("done");
    return 0;
}
