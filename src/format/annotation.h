/* A function's source with the weight of each line, and the formats that it is written in. */
#pragma once

#include "base/arena.h"
#include "format/wording.h"

struct annotated_line {
    uint32_t number; /* 0 for code with no line */
    uint64_t self;
    uint64_t total;   /* with what the line calls. Under recursion, the innermost call has it. */
    const char *text; /* NULL without the source */
};

/* The lines that one function has in one file. */
struct annotated_part {
    const char *function;
    bool is_inlined;      /* into the function that was asked for */
    const char *file;     /* as it was recorded; empty when that is not known */
    const char *found_at; /* NULL without the source */
    uint64_t total;
    VECTOR(struct annotated_line) lines; /* in order: those with weight, and some around them */
};

struct annotation {
    struct report report;
    const char *function;
    uint32_t object;
    uint64_t self;
    uint64_t inlined; /* the self weight of the functions that are inlined into it */
    uint64_t total;
    VECTOR(struct annotated_part) parts; /* its own, then inlined ones; each heaviest first */
    VECTOR(const char *) notices;
    struct arena texts;
};

/* In the same order. The names end with NULL. Every format holds the caveats. */
extern const char *const annotation_format_names[];
extern void (*const annotation_formats[])(const struct annotation *annotation, FILE *out);
