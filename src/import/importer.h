/* What the reader of a format works with. A new format is a file, and a line in IMPORTERS. */
#pragma once

#include "import/import.h"
#include "import/input.h"
#include "import/slice.h"

enum {
    IMPORT_EVENT_LIMIT = 4096
};

struct import {
    struct input *input;
    const char *name; /* of the input, for messages */
    const struct import_options *options;
    struct profile *profile;
    struct import_outcome outcome;

    sample_sink *sink; /* NULL leaves the samples in the profile's `new_samples` */
    void *context;
    bool drops_modifiers; /* "cycles:u" is called "cycles", as in PerfLens */
    bool has_origin;
    uint64_t origin_ns;
};

/* How well the start of an input fits a format. The best fit reads it. */
enum fit {
    FIT_NONE,
    FIT_POSSIBLE,
    FIT_LIKELY,
    FIT_CERTAIN,
};

struct importer {
    const char *name;
    enum fit (*recognise)(struct slice start);
    /* Fails only when nothing can be made of the input. Lesser faults are notices. */
    struct error *(*read)(struct import *import);
};

/* Each NAME is the `struct importer` called importer_NAME. Of equal fits the first wins. */
#define IMPORTERS(X) \
    X(recording) X(stream) X(perf_data) X(pprof) X(bpftrace) X(perf_script) X(folded)

#define DECLARE_IMPORTER(name) extern const struct importer importer_##name;
IMPORTERS(DECLARE_IMPORTER)
#undef DECLARE_IMPORTER

struct error *import_add(struct import *import, struct sample sample) MUST_CHECK;
/* Turns a reading of the recorded machine's clock into a time since the first one. */
uint64_t import_time(struct import *import, uint64_t clock_ns);
/* Fails beyond IMPORT_EVENT_LIMIT. The unit is that of the perf event of this name. */
struct error *import_event(struct import *import, const char *name, uint32_t *id) MUST_CHECK;

/* Says where the input ended before it should have, and why. */
void import_ends_early(struct import *import, const char *format, ...) PRINTF_LIKE(2, 3);
