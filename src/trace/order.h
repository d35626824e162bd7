/* What a job is asked to do. All zeros but for `source` runs that script as it is. */
#pragma once

#include "lang/source_archive.h"
#include "symbol/debug_source.h"
#include "trace/sink.h"

/* The numbers of these enums, and of those of `mode` and `format`, are on the wire: only append. */
enum trace_goal {
    GOAL_RUN,
    GOAL_COMPILE,
    GOAL_TIME_COMPILER,
    GOAL_LIST,
    GOAL_DESCRIBE_MACHINE,
};

enum debug_stage {
    STAGE_PARSE = 1 << 0,
    STAGE_TYPES = 1 << 1,
    STAGE_IR = 1 << 2,
    STAGE_PASSES = 1 << 3,
    STAGE_DISASSEMBLY = 1 << 4,
    STAGE_LOADING = 1 << 5,
    STAGE_VERIFIER = 1 << 6,
};

/* It owns its vectors, and borrows the rest. */
struct trace_order {
    int goal; /* an `enum trace_goal` */
    int mode; /* an `enum run_mode` */

    const struct source *source;    /* may be NULL for a list or a description */
    struct source_archive *archive; /* or NULL */
    const char *search;             /* for a list without a script */
    struct string_list parameters;
    struct string_list named_parameters; /* without their dashes */
    struct string_list environment;      /* the variables that start with BPFTRACE_ */
    bool wants_script_help;

    struct string_list include_folders, includes;
    const char *debug_folders, *disabled_features; /* joined, or NULL */
    const char *traceable_functions, *probe_filter;
    bool allows_unsafe, activates_usdt_by_file, is_native_only;

    const char *command;
    int pid;
    VECTOR(int) dwarf_pids;
    int time_limit_ms; /* from attaching, after which it ends as if interrupted; or 0 */

    int format; /* an `enum output_format` */
    bool holds_output, is_quiet, is_verbose, reports_failed_reads, hides_warnings;
    unsigned stages;
    bool is_dry_run;

    /* These never travel. */
    struct debug_source *debug_source; /* may be NULL */
    const char *elf_path, *ir_path;
    bool forbids_writing; /* of captures and pinned iterators, which need no --unsafe */
};

void trace_order_deinit(struct trace_order *order);

/* With the script and its archive. */
void trace_order_encode(const struct trace_order *order, struct buffer *out);

/* An order that owns all its parts. It must not move. */
struct trace_parcel {
    struct trace_order order;
    struct source_archive archive;
    struct arena arena;
};

/* The script can then read no file of this machine but the system's headers. The parcel starts as
 * zeros, and must be freed also after a failure. */
struct error *trace_parcel_decode(struct trace_parcel *parcel, const void *data,
                                  size_t size) MUST_CHECK;
void trace_parcel_deinit(struct trace_parcel *parcel);
