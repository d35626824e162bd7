/* What a perf.data says about its run: the events, the machine and the build ids. A file has this
 * in sections, and a pipe in records. */
#pragma once

#include "base/map.h"
#include "base/reader.h"
#include "import/importer.h"

#include <linux/perf_event.h>

/* Records that the kernel's headers may lack, and those that perf adds itself. */
enum {
    PERF_DATA_KSYMBOL = 17,
    PERF_DATA_CALLCHAIN_DEFERRED = 22,
    PERF_DATA_FIRST_OF_PERF = 64,
    PERF_DATA_ATTR = 64,
    PERF_DATA_TRACING_DATA = 66,
    PERF_DATA_BUILD_ID = 67,
    PERF_DATA_FINISHED_ROUND = 68,
    PERF_DATA_AUXTRACE = 71,
    PERF_DATA_EVENT_UPDATE = 78,
    PERF_DATA_FEATURE = 80,
    PERF_DATA_COMPRESSED = 81,
    PERF_DATA_COMPRESSED_2 = 83,
};

enum {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_LIMIT = 256,
};

#define KERNEL_PATH "[kernel.kallsyms]"

enum {
    BUILD_ID_BYTES = 20
};

struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct reader body;
};

/* Takes one record. Fails `from` if it is not all there, or its size is impossible. */
struct perf_record perf_record_take(struct reader *from);

struct recorded_event {
    uint32_t type;
    uint64_t config;
    uint64_t period; /* or the frequency */
    uint64_t sample_type;
    uint64_t read_format;
    uint64_t branch_sample_type;
    uint64_t user_registers;
    uint16_t max_stack;
    bool has_frequency;
    bool has_trailers; /* its other records end with the ids and the time that samples have */
    bool is_inherited;
    bool excludes_user;
    bool excludes_kernel;
    const char *name; /* NULL until it is told */
};

/* All zeros but for `import` is ready. */
struct perf_run {
    struct import *import;
    VECTOR(struct recorded_event) events;
    struct map events_by_id;
    struct map build_ids; /* by the hash of a path */
    const char *release;  /* of the kernel; NULL when unknown */
    const char *architecture;
    bool is_directory;
    struct arena texts;
};

void perf_run_deinit(struct perf_run *run);

struct error *perf_run_add_event(struct perf_run *run, struct reader attributes,
                                 struct reader ids) MUST_CHECK;
void perf_run_add_feature(struct perf_run *run, uint64_t feature, struct reader content);
/* Takes what it can use from one of the records that perf adds. */
struct error *perf_run_add_record(struct perf_run *run, struct perf_record record) MUST_CHECK;

void perf_run_set_build_id(struct perf_run *run, const char *path, const char *build_id);
/* In hex, or NULL. Old versions of perf pad it with zeros. */
const char *perf_run_build_id(const struct perf_run *run, const char *path);
bool build_id_matches(const char *recorded, const char *actual);

/* The caller frees it. */
char *recorded_event_name(const struct recorded_event *event);
