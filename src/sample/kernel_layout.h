/* Where the running kernel keeps the fields that a BPF program reads.
 *
 * Left to itself, libbpf copies all of the kernel's BTF twice and searches it for each struct,
 * which is a third of the time to start. So it is given the program's own types, laid out as the
 * kernel's.
 */
#pragma once

#include "obj/btf.h"

struct bpf_object;

struct kernel_layout {
    struct btf_file *kernel;
    int fd;
    char *path; /* for `btf_custom_path`; NULL leaves the work to libbpf */
};

/* libbpf wants the path when it opens an object, and reads the file when it loads it. */
struct kernel_layout kernel_layout_open(void);
bool kernel_layout_write(const struct kernel_layout *layout, const struct bpf_object *object);
void kernel_layout_close(struct kernel_layout *layout);
