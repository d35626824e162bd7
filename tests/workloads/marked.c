/* USDT probes, with arguments in all the places where a compiler leaves them. */
#define _SDT_HAS_SEMAPHORES 1
#include "workload.h"

#include <stdint.h>
#include <sys/sdt.h>

#define SEMAPHORE(name) \
    volatile unsigned short shop_##name##_semaphore __attribute__((section(".probes")))

SEMAPHORE(widths);
SEMAPHORE(memory);
SEMAPHORE(twice);
SEMAPHORE(costly);

struct {
    long first;
    int second;
} totals = {100, -200};
short table[4] = {10, -20, 30, -40};

static FRAME void widths(int8_t a, uint8_t b, int16_t c, uint32_t d, int64_t e, const char *text)
{
    DTRACE_PROBE7(shop, widths, a, b, c, d, e, text, -5);
}

static FRAME void memory(const short *items, long index)
{
    DTRACE_PROBE4(shop, memory, totals.first, totals.second, items[index], table[index]);
}

static FRAME void twice(int value)
{
    DTRACE_PROBE1(shop, twice, value);
    DTRACE_PROBE1(shop, twice, 77);
}

int main(int count, char **arguments)
{
    (void)arguments;
    checkpoint("ready");
    widths(-count, 254 + count, -300 * count, 4000000000U * count, -5000000000 * count, "text");
    memory(table + count, count);
    twice(count);
    if (shop_costly_semaphore)
        DTRACE_PROBE(shop, costly);
    return 0;
}
