/* perf events and their ring buffers. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* Whom an event watches. */
struct perf_scope {
    int task; /* a thread's id, 0 for ourselves, -1 for all; or a cgroup's descriptor */
    int cpu;  /* -1 for wherever the task runs */
    bool is_cgroup;
};

/* Returns a descriptor, or -1 and sets errno. On an old kernel, see `perf_leave_out_missing`. */
int perf_event_open(const struct perf_event_attr *attributes, struct perf_scope scope);

static inline struct reader perf_record_body(const struct perf_event_header *header)
{
    return reader_of(header + 1, header->size - sizeof(*header), HOST_IS_BIG_ENDIAN);
}

struct perf_ring {
    int fd;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    uint64_t position; /* of the next record to read; the kernel is told by `perf_ring_release` */
    uint64_t end;
};

/* A ring for one CPU that events are then directed into. It wakes its reader each time
 * `wake_size` bytes have come. `size` is a power of two. Sets errno on failure. */
bool perf_ring_open(struct perf_ring *ring, int cpu, size_t size, size_t wake_size);
/* The ring of one event, which it opens. */
bool perf_ring_open_event(struct perf_ring *ring, const struct perf_event_attr *attributes,
                          struct perf_scope scope, size_t size);
void perf_ring_close(struct perf_ring *ring);

/* Looks for what has been written since the last call. */
void perf_ring_refresh(struct perf_ring *ring);
/* The record at `position`, or NULL. One that wraps round is put together in `scratch`. */
const struct perf_event_header *perf_ring_peek(const struct perf_ring *ring,
                                               struct buffer *scratch);
/* Lets the kernel overwrite all before `position`. */
void perf_ring_release(struct perf_ring *ring);
