/* A view as a whole file, appended to a buffer. */
#pragma once

#include "service/view.h"

enum {
    TIMED_EXPORT_LIMIT = 2000000 /* samples, in a format that lists each */
};

/* Over the limit is an error with EFBIG. */
struct error *view_write_report(struct view *view, const struct format *format,
                                struct buffer *out) MUST_CHECK;
/* Folded stacks with no thread and no suffixes, sorted. */
void view_write_collapsed(struct view *view, struct buffer *out);
struct error *view_write_recording(const struct view *view, struct buffer *out) MUST_CHECK;
