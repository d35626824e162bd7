#include "trace/print/gfp_flags.h"

#include <inttypes.h>

/* From linux/gfp_types.h, with combinations before their parts. */
static const struct {
    const char *name;
    uint64_t bits;
} NAMES[] = {
    {"GFP_TRANSHUGE", 0x21c24ca},
    {"GFP_TRANSHUGE_LIGHT", 0x21c20ca},
    {"GFP_HIGHUSER_MOVABLE", 0x2100cca},
    {"GFP_HIGHUSER", 0x100cc2},
    {"GFP_USER", 0x100cc0},
    {"GFP_KERNEL_ACCOUNT", 0x400cc0},
    {"GFP_KERNEL", 0xcc0},
    {"GFP_NOFS", 0xc40},
    {"GFP_ATOMIC", 0x820},
    {"GFP_NOIO", 0xc00},
    {"GFP_NOWAIT", 0x2800},
    {"GFP_DMA", 1 << 0},
    {"__GFP_HIGHMEM", 1 << 1},
    {"GFP_DMA32", 1 << 2},
    {"__GFP_HIGH", 1 << 5},
    {"__GFP_IO", 1 << 6},
    {"__GFP_FS", 1 << 7},
    {"__GFP_ZERO", 1 << 8},
    {"__GFP_DIRECT_RECLAIM", 1 << 10},
    {"__GFP_KSWAPD_RECLAIM", 1 << 11},
    {"__GFP_WRITE", 1 << 12},
    {"__GFP_NOWARN", 1 << 13},
    {"__GFP_RETRY_MAYFAIL", 1 << 14},
    {"__GFP_NOFAIL", 1 << 15},
    {"__GFP_NORETRY", 1 << 16},
    {"__GFP_MEMALLOC", 1 << 17},
    {"__GFP_COMP", 1 << 18},
    {"__GFP_NOMEMALLOC", 1 << 19},
    {"__GFP_HARDWALL", 1 << 20},
    {"__GFP_THISNODE", 1 << 21},
    {"__GFP_ACCOUNT", 1 << 22},
    {"__GFP_ZEROTAGS", 1 << 23},
    {"__GFP_SKIP_ZERO", 1 << 24},
    {"__GFP_SKIP_KASAN", 1 << 25},
    {"__GFP_NO_OBJ_EXT", 1 << 26},
};

void append_gfp_flags(struct buffer *out, uint64_t flags)
{
    if (flags == 0)
        buffer_append_byte(out, '0');
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if ((flags & NAMES[i].bits) != NAMES[i].bits)
            continue;
        flags &= ~NAMES[i].bits;
        buffer_append_string(out, NAMES[i].name);
        if (flags)
            buffer_append_byte(out, '|');
    }
    if (flags)
        buffer_printf(out, "0x%" PRIx64, flags);
}
