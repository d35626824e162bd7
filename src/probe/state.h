/* What the machine has learnt and attached so far. Private to this folder. */
#pragma once

#include "base/vector.h"
#include "probe/features.h"
#include "probe/machine.h"

/* What every `attach_point.detail` starts with. */
struct site {
    bool is_repeat;   /* another place for the probe before it, so not counted again */
    bool is_optional; /* found by a search, so the kernel's refusal is only a warning */
};

/* One load of a program, for some of its points. */
struct program_instance {
    int fd;
    size_t first;
    size_t count;
};

struct loaded_program {
    const struct program *program;
    const struct provider *provider;
    const struct program_loader *loader; /* only while it is being loaded */
    size_t number;                       /* from 1, in the script's order */
    VECTOR(struct program_instance) instances;
    bool uses_multi_link;
    size_t refused_count; /* of the points that are counted */
};

struct attachment {
    int link;  /* closing it stops the program; -1 once it is closed */
    int event; /* the perf event under the link, or -1 */
    uint64_t watched_address;
};

struct machine {
    int iterator_fd; /* of one that is under way, or 0; kept with the links */
    struct arena *arena;
    const struct machine_options *options;
    struct target target;
    struct features features;
    int events_fd; /* tracefs's folder, or -1 until it is needed */
    struct kernel_functions *kernel_functions;
    struct binaries *binaries;
    VECTOR(struct loaded_program *) programs;
    VECTOR(struct attachment) attachments;
};

/* Appends a line to the warnings, unless it is there already. */
void machine_warn(struct machine *machine, const char *format, ...) PRINTF_LIKE(2, 3);
/* Releases what `machine_load` and `machine_attach` made. */
void machine_unload(struct machine *machine);
