/* ledger AUDITS: runs for two minutes. One line of `checksum` takes most of the time, unless AUDITS
 * is raised from 1, which makes `audit` that many times as costly. */
#include <stdlib.h>
#include <unistd.h>

static volatile unsigned long sink;

static __attribute__((noinline)) void checksum(unsigned long value)
{
    /* clang-format off */
    for (int i = 0; i < 90000; i++) value = value * 31 + 1000003 % (value | 1); /* planted */
    /* clang-format on */
    sink = value;
}

static __attribute__((noinline)) void audit(unsigned long value, long audits)
{
    for (long i = 0; i < 10000 * audits; i++)
        value = value * 17 + 1000033 % (value | 1);
    sink = value;
}

static __attribute__((noinline)) void settle(long audits)
{
    checksum(sink);
    audit(sink, audits);
    usleep(200);
    sink++;
}

int main(int argc, char **argv)
{
    long audits = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

    alarm(120);
    for (;;)
        settle(audits);
}
