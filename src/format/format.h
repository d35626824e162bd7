/* The formats that a report is written in. A new one is a file, and a line in REPORT_FORMATS. */
#pragma once

#include "profile/tally.h"

#include <stdio.h>

/* Wishes that only formats for people heed. */
struct presentation {
    size_t top;     /* rows in a table */
    unsigned width; /* of the terminal. 0 when there is none, and then no name is shortened. */
    bool has_colour;
};

struct report {
    struct profile *profile;
    const struct tally *tally;
    bool is_complete;
    struct presentation presentation;
    /* Those of the tally, for a format that wants them. There are none if they have no times. */
    const struct sample *samples;
    size_t sample_count;
};

struct format {
    bool holds_caveats; /* otherwise the user must be told of them some other way */
    bool wants_samples;
    bool is_binary;
    /* Write errors are left in the stream, for the caller to find. */
    void (*write)(const struct report *report, FILE *out);
};

/* Each NAME is the `struct format` called format_NAME. The first is the default. */
#define REPORT_FORMATS(X) X(text) X(json) X(folded) X(svg) X(html) X(pprof) X(speedscope) X(firefox)

#define DECLARE_FORMAT(name) extern const struct format format_##name;
REPORT_FORMATS(DECLARE_FORMAT)
#undef DECLARE_FORMAT

/* In the same order. The names end with NULL. */
extern const char *const format_names[];
extern const struct format *const formats[];
