#include "sys/perf_event.h"

#include "base/file.h"
#include "sys/perf_features.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int perf_event_open(const struct perf_event_attr *attributes, struct perf_scope scope)
{
    struct perf_event_attr sized = *attributes;
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (scope.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);

    sized.size = sizeof(sized);
    /* Events that share a ring must share a clock, and this one can be read in user space. */
    sized.use_clockid = 1;
    sized.clockid = CLOCK_MONOTONIC;

    int fd = (int)syscall(SYS_perf_event_open, &sized, scope.task, scope.cpu, -1, flags);

    /* Every kernel that lacks any of what can be left out refuses the clock so. */
    if (fd >= 0 || errno != EINVAL)
        return fd;
    perf_leave_out_missing(&sized, &flags);
    fd = (int)syscall(SYS_perf_event_open, &sized, scope.task, scope.cpu, -1, flags);
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

bool perf_ring_open(struct perf_ring *ring, int cpu, size_t size, size_t wake_size)
{
    /* The ring belongs to an idle event on ourselves. An event on the target would hang up as soon
     * as its own thread exits, while other threads go on writing. */
    struct perf_event_attr owner = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)wake_size,
    };

    return perf_ring_open_event(ring, &owner, (struct perf_scope){.cpu = cpu}, size);
}

bool perf_ring_open_event(struct perf_ring *ring, const struct perf_event_attr *attributes,
                          struct perf_scope scope, size_t size)
{
    SCOPED_FD fd = perf_event_open(attributes, scope);

    if (fd < 0)
        return false;

    void *memory = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (memory == MAP_FAILED)
        return false;
    *ring = (struct perf_ring){
        .fd = fd_take(&fd),
        .control = memory,
        .data = (const uint8_t *)memory + page_size(),
        .size = size,
    };
    return true;
}

void perf_ring_close(struct perf_ring *ring)
{
    if (!ring->control)
        return;
    munmap(ring->control, page_size() + ring->size);
    close(ring->fd);
    *ring = (struct perf_ring){0};
}

void perf_ring_refresh(struct perf_ring *ring)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

    /* A 32-bit kernel's head starts again at 4 GB. */
    ring->end = ring->position + (uint32_t)(head - ring->position);
}

const struct perf_event_header *perf_ring_peek(const struct perf_ring *ring, struct buffer *scratch)
{
    if (ring->position == ring->end)
        return NULL;

    size_t start = ring->position & (ring->size - 1);
    size_t before_wrap = ring->size - start;
    const struct perf_event_header *header = (const void *)(ring->data + start);

    if (header->size <= before_wrap)
        return header;
    scratch->size = 0;
    buffer_append(scratch, header, before_wrap);
    buffer_append(scratch, ring->data, header->size - before_wrap);
    return (const void *)scratch->data;
}

void perf_ring_release(struct perf_ring *ring)
{
    __atomic_store_n(&ring->control->data_tail, ring->position, __ATOMIC_RELEASE);
}
