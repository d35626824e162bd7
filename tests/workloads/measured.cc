/* Burns time in each function until its input has a byte, and then calls each a known number of
 * times, between two checkpoints. */
#include "workload.h"

#include <poll.h>

static volatile int turns;

static inline __attribute__((always_inline)) void melted()
{
    for (int i = 0; i < turns; i++)
        __asm__ volatile("");
}

namespace shop
{

FRAME int descend(int depth)
{
    melted();

    int below = depth ? descend(depth - 1) : usleep(turns ? 0 : 20000);

    __asm__ volatile("");
    return below + 1;
}

FRAME int price(int item)
{
    melted();
    if (item % 4 == 0)
        throw item;
    return item;
}

FRAME double price(double weight)
{
    melted();
    return weight * 2;
}

FRAME int forward(int item)
{
    melted();
    return price(4 * item + 1);
}

} // namespace shop

static FRAME void round_of_calls()
{
    shop::descend(4);
    for (int item = 0; item < 8; item++) {
        try {
            shop::price(item);
        } catch (int) {
        }
    }
    shop::price(1.5);
    shop::forward(1);
}

// NOLINTNEXTLINE(bugprone-exception-escape): `forward` passes no item that throws.
int main()
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};

    turns = 100000;
    while (!poll(&input, 1, 0))
        round_of_calls();
    turns = 0;
    checkpoint("burnt");
    checkpoint("ready");
    for (int i = 0; i < 3; i++)
        round_of_calls();
    checkpoint("called");
}
