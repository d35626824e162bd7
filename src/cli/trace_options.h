/* The options of `hotline trace`, which are bpftrace's. */
#pragma once

#include "base/arena.h"
#include "cli/command.h"
#include "trace/printer.h"

enum trace_task {
    TASK_RUN,
    TASK_COMPILE,
    TASK_TIME_COMPILER,
    TASK_BENCH,
    TASK_TEST,
    TASK_FORMAT
};

enum buffering {
    BUFFERING_LINE,
    BUFFERING_FULL,
    BUFFERING_NONE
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

struct trace_settings {
    bool wants_help, wants_version, wants_info, wants_tools, wants_list;
    bool wants_tests, wants_benchmarks, wants_formatting;
    int task; /* an `enum trace_task` */

    /* One of these gives the script. */
    const char *program, *tool, *path;
    const char *search; /* of -l without a script */
    struct string_list parameters;
    struct string_list named_parameters; /* without their dashes */
    bool wants_script_help;

    struct string_list include_folders, includes;
    const char *debug_folders, *disabled_features; /* joined, or NULL */
    const char *traceable_functions, *probe_filter;
    bool allows_unsafe, activates_usdt_by_file;

    const char *command;
    int pid;
    VECTOR(int) dwarf_pids;

    const char *output;
    int format;    /* an `enum output_format` */
    int buffering; /* an `enum buffering` */
    bool is_quiet, is_verbose, reports_failed_reads, hides_warnings;

    unsigned stages;
    bool is_dry_run;
    const char *elf_path, *ir_path, *executable_path;

    struct arena arena;
};

/* `arguments` ends with NULL. With `has_script`, no operand is taken for the script's path. The
 * settings must be freed also after a failure. */
struct error *trace_settings_parse(struct trace_settings *settings, char **arguments,
                                   bool has_script) MUST_CHECK;
void trace_settings_deinit(struct trace_settings *settings);

void trace_append_usage(struct buffer *out);
