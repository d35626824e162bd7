#include "sys/perf_features.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/reader.h"
#include "sys/perf_event.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

bool perf_has_feature(enum perf_feature feature)
{
    bool wants_stack = feature == FEATURE_USER_STACKS;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = feature == FEATURE_DUMMY_EVENT ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK,
        .disabled = 1,
        .exclude_kernel = 1,
        .mmap2 = feature == FEATURE_MMAP2,
        .comm_exec = feature == FEATURE_EXEC_RECORDS,
        .sample_type = wants_stack ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0,
        .sample_regs_user = wants_stack,
        .use_clockid = feature == FEATURE_OWN_CLOCK,
        .clockid = feature == FEATURE_OWN_CLOCK ? CLOCK_MONOTONIC : 0,
        .context_switch = feature == FEATURE_SWITCH_RECORDS,
        .read_format = feature == FEATURE_LOST_COUNTS ? FORMAT_LOST : 0,
    };

    if (feature == FEATURE_CGROUPS)
        attributes.sample_type = PERF_SAMPLE_CGROUP;

    SCOPED_FD fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1,
                                feature == FEATURE_CLOSE_ON_EXEC ? PERF_FLAG_FD_CLOEXEC : 0);

    return fd >= 0;
}

void perf_leave_out_missing(struct perf_event_attr *attributes, unsigned long *flags)
{
    /* The rest are older than that. */
    if (perf_has_feature(FEATURE_OWN_CLOCK))
        return;
    attributes->use_clockid = 0;
    attributes->clockid = 0;
    if (!perf_has_feature(FEATURE_CLOSE_ON_EXEC))
        *flags &= ~PERF_FLAG_FD_CLOEXEC;
    attributes->mmap2 = attributes->mmap2 && perf_has_feature(FEATURE_MMAP2);
    attributes->comm_exec = attributes->comm_exec && perf_has_feature(FEATURE_EXEC_RECORDS);
    /* Any event will do that is only counted, and this one seldom happens. */
    if (attributes->type == PERF_TYPE_SOFTWARE && attributes->config == PERF_COUNT_SW_DUMMY &&
        !perf_has_feature(FEATURE_DUMMY_EVENT))
        attributes->config = PERF_COUNT_SW_EMULATION_FAULTS;
}

/* Causes a page fault, and returns the time of its sample, or 0. */
static uint64_t time_a_fault(struct perf_ring *ring, volatile uint8_t *untouched_page,
                             uint64_t *before_ns, uint64_t *after_ns)
{
    SCOPED_BUFFER(scratch);
    uint64_t time_ns = 0;

    *before_ns = clock_now(CLOCK_MONOTONIC);
    *untouched_page = 1;
    *after_ns = clock_now(CLOCK_MONOTONIC);
    perf_ring_refresh(ring);
    for (const struct perf_event_header *header; (header = perf_ring_peek(ring, &scratch));
         ring->position += header->size) {
        struct reader body = perf_record_body(header);
        uint64_t sample_ns = reader_u64(&body);

        if (header->type == PERF_RECORD_SAMPLE && reader_u64(&body) == (uintptr_t)untouched_page)
            time_ns = sample_ns;
    }
    return time_ns;
}

/* Nothing else reads that clock. The quickest of several tries is the least skewed. */
bool perf_measure_clock(int64_t *offset_ns)
{
    const size_t tries = 4;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const struct perf_event_attr faults = {.type = PERF_TYPE_SOFTWARE,
                                           .config = PERF_COUNT_SW_PAGE_FAULTS,
                                           .sample_period = 1,
                                           .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
                                           .exclude_kernel = 1};
    CLEANUP(perf_ring_close) struct perf_ring ring = {0};
    uint64_t quickest_ns = UINT64_MAX;

    if (!perf_ring_open_event(&ring, &faults, (struct perf_scope){.cpu = -1}, page))
        return false;

    uint8_t *pages =
        mmap(NULL, tries * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED)
        return false;
    for (size_t i = 0; i < tries; i++) {
        uint64_t before_ns, after_ns;
        uint64_t time_ns = time_a_fault(&ring, pages + i * page, &before_ns, &after_ns);

        if (time_ns && after_ns - before_ns < quickest_ns) {
            quickest_ns = after_ns - before_ns;
            *offset_ns = (int64_t)(before_ns - time_ns);
        }
    }
    munmap(pages, tries * page);
    return quickest_ns != UINT64_MAX;
}
