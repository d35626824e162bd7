/* All that a script prints, as text, JSON or folded stacks. It only appends to buffers. */
#pragma once

#include "trace/sink.h"
#include "trace/stacks.h"

struct printer;

struct printer_options {
    enum output_format format;
    bool hides_warnings;
    bool escapes_controls; /* a terminal is reading, so strings from probes must stay text */
    bool uses_colour;
    struct buffer *out;
    struct buffer *errors; /* for standard error */
};

struct printer *printer_new(const struct plan *plan, struct stacks *stacks,
                            const struct printer_options *options);
void printer_free(struct printer *printer);

/* For printf, errorf, warnf, print, time, join, and helper and runtime errors. Every action that
 * is passed to a printer is one of its plan's. */
void printer_event(struct printer *printer, const struct action *action, const uint8_t *payload);
/* The command of a system() or the path of a cat(). */
void printer_expand(struct printer *printer, const struct action *action, const uint8_t *payload,
                    struct buffer *text);
/* What that command wrote, or that file held. */
void printer_relay(struct printer *printer, const struct action *action, const void *data,
                   size_t size);

/* A map's entries as the kernel holds them, in any order. Each is `key_size` bytes of key and then
 * `copies` values of `value_size`, one for each CPU or just one. Array entries that do not exist
 * may be among them. */
struct map_snapshot {
    struct buffer entries;
    size_t count;
    uint32_t copies;
};

/* Merges CPUs and equal stacks, sorts, and prints. It may reorder or change the snapshot. */
void printer_map(struct printer *printer, const struct script_map *map,
                 struct map_snapshot *snapshot, uint64_t top, uint64_t divisor);

void printer_attached(struct printer *printer, size_t probe_count);
void printer_lost(struct printer *printer, uint64_t event_count);
/* Between the events and the maps that are printed on exit. */
void printer_end(struct printer *printer);

struct test_outcome {
    const char *name;
    bool has_passed;
    const char *output;
    uint64_t nanoseconds;
};

void printer_tests(struct printer *printer, const struct test_outcome *outcomes, size_t count);

struct bench_outcome {
    const char *name;
    uint64_t nanoseconds;
    uint64_t iterations;
};

void printer_benchmarks(struct printer *printer, const struct bench_outcome *outcomes,
                        size_t count);
