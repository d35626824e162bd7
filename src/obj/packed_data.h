/* Where a compressed section's bytes are, and a limit on the time spent reading sections. */
#pragma once

#include "base/clock.h"
#include "obj/elf_file.h"

/* Corrupt or hostile data can ask for any amount of work, in more ways than can be listed. */
struct work_limit {
    uint64_t deadline; /* in this thread's CPU time; 0 for none */
    unsigned steps;
    bool is_exceeded;
};

static inline struct work_limit work_limit_of(uint64_t ns)
{
    return (struct work_limit){.deadline = clock_now(CLOCK_THREAD_CPUTIME_ID) + ns};
}

/* Whether one more small step may be taken. */
static inline bool work_limit_allows(struct work_limit *limit)
{
    if (++limit->steps % 256 == 0 && limit->deadline)
        limit->is_exceeded = clock_now(CLOCK_THREAD_CPUTIME_ID) > limit->deadline;
    return !limit->is_exceeded;
}

/* The file and the limit are borrowed. */
struct packed_data {
    const struct elf_file *file;
    uint64_t start;
    uint64_t end;
    uint64_t unpacked_size;
    struct work_limit *limit;
};

/* Reads up to `size` bytes from `*position`, and moves it. Returns 0 at the end or on failure. */
size_t packed_data_read(const struct packed_data *data, uint64_t *position, uint8_t *out,
                        size_t size);

#define STORE_IN_MEMORY_LIMIT (256 * KIB)

/* A nameless file for the unpacked bytes, which is on disk unless they are few. Or -1. */
int packed_data_open_store(const struct packed_data *data);
