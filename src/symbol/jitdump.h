/* Names and lines for generated code, from the jit-PID.dump that a runtime writes for perf. Its
 * records have times, so it can say what an address held at any moment. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct jitdump_entry {
    const char *name; /* valid until the next is read */
    uint64_t start;
};

struct jitdump;

/* Takes `fd`. */
struct jitdump *jitdump_new(int fd);
void jitdump_free(struct jitdump *dump);

/* Reads the whole records that were added. A damaged file is an error the first time, and what came
 * before the damage is kept. */
struct error *jitdump_refresh(struct jitdump *dump) MUST_CHECK;
/* The time of the latest record, on the monotonic clock. Later ones may still be in a buffer. */
uint64_t jitdump_latest_ns(const struct jitdump *dump);

/* The code that was at the address, or 0. Each load or move has a serial of its own. */
uint32_t jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time_ns);
bool jitdump_read(struct jitdump *dump, uint32_t serial, struct jitdump_entry *entry);
/* Improves on the place that the entry's name gives, in which `*file` may be NULL. A new one is
 * valid until the next call. */
void jitdump_read_line(struct jitdump *dump, uint32_t serial, uint64_t address, const char **file,
                       uint32_t *line);
