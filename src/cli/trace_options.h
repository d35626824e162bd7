/* The options of `hotline trace`, which are bpftrace's. */
#pragma once

#include "base/arena.h"
#include "cli/command.h"
#include "trace/order.h"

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

struct trace_settings {
    bool wants_help, wants_version, wants_info, wants_tools, wants_list;
    bool wants_tests, wants_benchmarks, wants_formatting;
    int task; /* an `enum trace_task` */

    /* One of these gives the script. */
    const char *program, *tool, *path;
    const char *device, *token;
    const char *output, *executable_path;
    int buffering; /* an `enum buffering` */

    struct trace_order order;
    struct arena arena;
};

/* `arguments` ends with NULL. With `has_script`, no operand is taken for the script's path. The
 * settings must be freed also after a failure. */
struct error *trace_settings_parse(struct trace_settings *settings, char **arguments,
                                   bool has_script) MUST_CHECK;
void trace_settings_deinit(struct trace_settings *settings);

void trace_append_usage(struct buffer *out);
/* The same, for its man page and completion. */
void trace_describe(struct description *description);
