#include "sys/host.h"

#include "base/clock.h"
#include "base/file.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel gives its initial namespaces these fixed inodes. */
static const ino_t INITIAL_PID_NAMESPACE = 0xeffffffc;
static const ino_t INITIAL_USER_NAMESPACE = 0xeffffffd;

void host_list_cpus(struct cpu_list *cpus)
{
    SCOPED_FREE char *ranges = file_read_text("/sys/devices/system/cpu/online");

    /* "0-3,8,10-11" */
    for (char *at = ranges; at && *at >= '0' && *at <= '9'; at += *at == ',') {
        long first = strtol(at, &at, 10);
        long last = *at == '-' ? strtol(at + 1, &at, 10) : first;

        for (long cpu = first; cpu <= last; cpu++)
            VECTOR_PUSH(&cpus->online, (int)cpu);
    }
    if (cpus->online.count == 0)
        for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_ONLN); cpu < count; cpu++)
            VECTOR_PUSH(&cpus->online, (int)cpu);
}

long host_setting(const char *name, long fallback)
{
    SCOPED_FREE char *text = file_read_text("/proc/sys/kernel/%s", name);

    return text ? strtol(text, NULL, 10) : fallback;
}

static ino_t namespace_inode(const char *path, ino_t initial)
{
    struct stat status;

    return stat(path, &status) == 0 && status.st_ino != initial ? status.st_ino : 0;
}

bool host_has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[capability / 32].effective >> capability % 32 & 1 &&
           !namespace_inode("/proc/self/ns/user", INITIAL_USER_NAMESPACE);
}

bool host_may_monitor(void)
{
    return host_has_capability(CAP_SYS_ADMIN) || host_has_capability(CAP_PERFMON);
}

bool host_may_load_bpf(void)
{
    return host_has_capability(CAP_SYS_ADMIN) ||
           (host_has_capability(CAP_BPF) && host_has_capability(CAP_PERFMON));
}

bool host_has_btf(void)
{
    return access("/sys/kernel/btf/vmlinux", R_OK) == 0;
}

enum lockdown host_lockdown(void)
{
    SCOPED_FREE char *modes = file_read_text("/sys/kernel/security/lockdown");

    if (modes && strstr(modes, "[confidentiality]"))
        return LOCKDOWN_CONFIDENTIALITY;
    return modes && strstr(modes, "[integrity]") ? LOCKDOWN_INTEGRITY : LOCKDOWN_NONE;
}

void host_raise_file_limit(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int64_t host_clock_offset_ns(void)
{
    SCOPED_FREE char *offsets = file_read_text("/proc/self/timens_offsets");
    char *at = offsets ? strstr(offsets, "monotonic") : NULL;

    if (!at)
        return 0;

    int64_t seconds = strtoll(at + strlen("monotonic"), &at, 10);

    return seconds * (int64_t)NS_PER_SECOND + strtoll(at, NULL, 10);
}

uint32_t host_pid_namespace(void)
{
    return (uint32_t)namespace_inode("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
}
