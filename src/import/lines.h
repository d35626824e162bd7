/* An input as numbered lines, with an account of those that could not be read. */
#pragma once

#include "import/importer.h"

#define LINE_SIZE_LIMIT (16 * MIB)

enum {
    LISTED_LINE_LIMIT = 5
};

/* All zeros but for `import` is ready. */
struct lines {
    struct import *import;
    char separator;       /* a newline, unless the input starts with only carriage returns */
    uint64_t number;      /* of the last one given out */
    bool is_unterminated; /* the input ended inside it */

    uint64_t rejected;
    uint64_t first_rejected[LISTED_LINE_LIMIT];
    char *first_reason;
};

void lines_deinit(struct lines *lines);

/* The line has no line end and no blanks before that. It is valid until the next call. */
bool lines_next(struct lines *lines, struct slice *line);
/* `reason` follows "line N ". */
void lines_reject(struct lines *lines, uint64_t number, const char *reason);
/* Adds the notices. */
void lines_finish(struct lines *lines);

/* Lines from text in memory, and some empty ones besides, to recognise a format by. Binary data has
 * none. */
struct slice lines_preview(struct slice start);
bool lines_preview_next(struct slice *preview, struct slice *line);
