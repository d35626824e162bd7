/* A script's text, places in it, and messages that point at them. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

struct source {
    const char *name; /* a path, or "stdin" */
    const char *text; /* terminated */
    size_t size;
};

/* All zeros is nowhere. */
struct span {
    const struct source *source;
    uint32_t start; /* byte offsets */
    uint32_t end;
    const struct span *expanded_from; /* the call, inside a macro's expansion */
};

/* Copies `text`, without a byte-order mark and with CRLF as LF. */
const struct source *source_new(struct arena *arena, const char *name, const char *text,
                                size_t size);

/* "FILE:LINE:FIRST-LAST", or "FILE:LINE-LINE" for several lines. */
void span_append_position(struct buffer *out, struct span span);
/* The source line, and under it a line that marks the span and starts with `first_mark`.
 * Several lines come unmarked. Each line ends in a newline. */
void span_append_excerpt(struct buffer *out, struct span span, char first_mark);

/* An error whose message is several printable lines: position, "ERROR: ", cause, and excerpt. */
struct error *error_at(struct span span, const char *format, ...) PRINTF_LIKE(2, 3) RETURNS_ERROR;
/* Gives a place to an error that has none, and keeps its hint and number. */
struct error *error_locate(struct error *error, struct span span) RETURNS_ERROR;
/* Appends the same lines with "WARNING: ", unless they are there already. */
void warn_at(struct buffer *warnings, struct span span, const char *format, ...) PRINTF_LIKE(3, 4);
