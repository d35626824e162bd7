/* Links that put one program in many places at once. The headers that we build with are older
 * than these, so their layout is spelled out here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ATTACH_KPROBE_MULTI = 42,
    ATTACH_UPROBE_MULTI = 48
};

struct multi_link {
    int program;
    bool is_return;
    size_t count;
    const uint64_t *places;  /* pointers to the names of kernel functions, or offsets in a file */
    const uint64_t *cookies; /* may be NULL */

    const char *path;
    const uint64_t *semaphores; /* offsets in the file, 0 for none; may be NULL */
    int pid;                    /* or 0 */
};

/* Each returns a descriptor, or -1 and sets errno. */
int multi_link_kprobes(const struct multi_link *link);
int multi_link_uprobes(const struct multi_link *link);
