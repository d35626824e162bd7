/* Where all that a run says goes, and in what form. */
#pragma once

#include "base/error.h"

#include <limits.h>

enum output_format {
    OUTPUT_TEXT,
    OUTPUT_JSON,
    OUTPUT_FOLDED,
    /* JSON for a reader that draws: stacks are folded, and a map that is printed while empty has a
     * record. */
    OUTPUT_RICH_JSON,
};

enum trace_stream {
    TRACE_OUTPUT,
    TRACE_MESSAGES, /* errors, warnings and notices */
    TRACE_ANSWER, /* for standard output, but not the script's: lists, dumps, a command's output */
};

struct trace_sink {
    /* An error ends the session. */
    struct error *(*write)(void *context, enum trace_stream stream, const void *data, size_t size);
    /* How often the user has asked to stop. A second after each time, a backlog of system(), cat()
     * and maps to print is given up and counted as lost. May be NULL. */
    unsigned (*count_interrupts)(void *context);
    void *context;
    /* It is not this process's terminal. So what a command writes is passed on to it, and an
     * interrupt is passed on to a command. */
    bool is_elsewhere;
};

/* As a count of interrupts: nobody waits for the run any more. */
#define TRACE_ABANDONED UINT_MAX
