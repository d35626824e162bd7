#include "probe/multi_link.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RETURN_FLAG = 1
};

struct link_attributes {
    uint32_t program;
    uint32_t target;
    uint32_t attach_type;
    uint32_t flags;
    union {
        struct {
            uint64_t path;
            uint64_t offsets;
            uint64_t semaphores;
            uint64_t cookies;
            uint32_t count;
            uint32_t flags;
            uint32_t pid;
            uint32_t padding;
        } uprobes;
        struct {
            uint32_t flags;
            uint32_t count;
            uint64_t names;
            uint64_t addresses;
            uint64_t cookies;
        } kprobes;
    };
};

static int create(struct link_attributes *attributes, int program, uint32_t attach_type)
{
    attributes->program = (uint32_t)program;
    attributes->attach_type = attach_type;
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, attributes, sizeof(*attributes));
}

int multi_link_kprobes(const struct multi_link *link)
{
    struct link_attributes attributes = {0};

    attributes.kprobes.flags = link->is_return ? RETURN_FLAG : 0;
    attributes.kprobes.count = (uint32_t)link->count;
    attributes.kprobes.names = (uintptr_t)link->places;
    attributes.kprobes.cookies = (uintptr_t)link->cookies;
    return create(&attributes, link->program, ATTACH_KPROBE_MULTI);
}

int multi_link_uprobes(const struct multi_link *link)
{
    struct link_attributes attributes = {.uprobes = {
                                             .path = (uintptr_t)link->path,
                                             .offsets = (uintptr_t)link->places,
                                             .semaphores = (uintptr_t)link->semaphores,
                                             .cookies = (uintptr_t)link->cookies,
                                             .count = (uint32_t)link->count,
                                             .flags = link->is_return ? RETURN_FLAG : 0,
                                             .pid = (uint32_t)link->pid,
                                         }};

    return create(&attributes, link->program, ATTACH_UPROBE_MULTI);
}
