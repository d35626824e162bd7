/* Facts about this machine and our rights on it. Nothing here changes the machine. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct cpu_list {
    VECTOR(int) online;
};

void host_list_cpus(struct cpu_list *cpus);

/* A number from /proc/sys/kernel, or `fallback` if there is none. */
long host_setting(const char *name, long fallback);
/* In effect for the whole machine, rather than inside a user namespace. */
bool host_has_capability(unsigned capability);
/* Whether kernel.perf_event_paranoid does not apply to us. */
bool host_may_monitor(void);
bool host_may_load_bpf(void);
bool host_has_btf(void);

enum lockdown {
    LOCKDOWN_NONE,
    LOCKDOWN_INTEGRITY,
    LOCKDOWN_CONFIDENTIALITY
};
enum lockdown host_lockdown(void);

/* Takes as many descriptors as we are allowed. Children started later inherit that. */
void host_raise_file_limit(void);

/* What a time namespace adds to the kernel's monotonic clock. */
int64_t host_clock_offset_ns(void);
/* The inode that identifies our PID namespace, or 0 for the machine's own. */
uint32_t host_pid_namespace(void);
