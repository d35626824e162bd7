/* Spreads a function's weight over its source, and over that of the code inlined into it. */
#pragma once

#include "format/annotation.h"
#include "service/analysis.h"
#include "service/source_files.h"

struct annotation_request {
    const char *function; /* see `find_function` */
    const char *object;
    struct source_places places;
    uint32_t context;              /* lines to show on each side of one that has weight */
    struct debuginfod *debuginfod; /* for source that is not here; may be NULL */
};

/* It borrows from the analysis, and needs `annotation_deinit` also after a failure. */
struct error *annotation_init(struct annotation *annotation, struct analysis *analysis,
                              const struct annotation_request *request) MUST_CHECK;
/* The same without the text, so it opens no file. */
void annotation_weigh(struct annotation *annotation, struct analysis *analysis, uint32_t function);
void annotation_deinit(struct annotation *annotation);
