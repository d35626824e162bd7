/* Names for generated code, from the /tmp/perf-PID.map that a runtime writes as it compiles. */
#pragma once

#include "base/error.h"
#include "base/file_view.h"

#include <stdint.h>

struct perf_map_entry {
    const char *name; /* valid until the next refresh */
    uint64_t start;
    uint32_t serial; /* from 1, and different for each entry that the map ever had */
};

struct perf_map;

/* `inner_pid` is the process's id in its own namespace. The file need not exist yet. */
struct perf_map *perf_map_new(struct file_view *view, uint32_t inner_pid);
/* A file that was last written before the earliest such time is another process's, and is refused
 * with ESTALE. */
void perf_map_note_process_start(struct perf_map *map, uint64_t unix_ns);
/* As the process sees it. */
const char *perf_map_path(const struct perf_map *map);
void perf_map_free(struct perf_map *map);

/* Reads what was added, and is cheap when nothing was. A missing file is no error. One that is
 * refused (a link, a FIFO, another user's, too large) is, the first time. */
struct error *perf_map_refresh(struct perf_map *map) MUST_CHECK;

/* How much of it has been read: 0 while there is none. */
uint64_t perf_map_size(const struct perf_map *map);

/* The latest entry that covers the address. */
bool perf_map_find(struct perf_map *map, uint64_t address, struct perf_map_entry *entry);
