/* A library that burns in plugin_run > LEAF. Builds with different FRAME_BYTES have the same code
 * addresses but unwind differently. */
#include "workload.h"

#ifndef LEAF
#define LEAF plugin_leaf
#define FRAME_BYTES 16
#endif

static FRAME void LEAF(double milliseconds)
{
    char padding[FRAME_BYTES] = {0};
    __asm__ volatile("" : : "r"(padding) : "memory");
    BURN(milliseconds);
}

void plugin_run(double milliseconds)
{
    LEAF(milliseconds);
}
