/* The formats that a difference is written in. A new one is a line in DIFF_FORMATS. */
#pragma once

#include "format/heading.h"
#include "format/wording.h"

#include <jansson.h>

struct diff_side {
    const char *name;
    struct report report;
};

struct diff_report {
    struct diff_side before;
    struct diff_side after;
    struct difference difference;
    struct presentation presentation;
};

/* As `struct format`. */
struct diff_format {
    bool holds_caveats;
    void (*write)(const struct diff_report *report, FILE *out);
};

#define DIFF_FORMATS(X) X(text) X(json) X(folded) X(svg) X(html)

#define DECLARE_FORMAT(name) extern const struct diff_format diff_format_##name;
DIFF_FORMATS(DECLARE_FORMAT)
#undef DECLARE_FORMAT

extern const char *const diff_format_names[];
extern const struct diff_format *const diff_formats[];

/* Those of each side, under its name, and those of the comparison. */
void describe_diff_caveats(const struct diff_report *report, caveat_sink *sink, void *context);
/* What the JSON format writes. */
json_t *diff_value(const struct diff_report *report, size_t function_limit);
struct heading heading_of_diff(const struct diff_report *report);
