/* Words and figures that several formats share. What comes from the profile is not yet printable.
 */
#pragma once

#include "base/buffer.h"
#include "format/format.h"
#include "profile/difference.h"

/* Returned by value, so that several can be arguments of one call. */
struct figure {
    char text[32];
};

struct figure figure_count(uint64_t count);                /* 12,345 */
struct figure figure_share(uint64_t part, uint64_t whole); /* 12.34% */
struct figure figure_percent(double share);                /* 12.34% */
struct figure figure_points(double change);                /* +1.23 */
struct figure figure_seconds(uint64_t ns);                 /* 1.23 s */
struct figure figure_time(uint64_t us);                    /* 1.23 s, or 4.56 ms */

/* Plain digits, much faster than printf. */
void append_number(struct buffer *out, uint64_t number);
void append_spaced_number(struct buffer *out, uint64_t number);
/* The last `decimals` digits come after a point, unless they are zeros. */
void append_decimal(struct buffer *out, uint64_t number, uint32_t decimals);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* These give "[unknown]" for none. */
const char *function_name(const struct profile *profile, uint32_t function);
const char *object_path(const struct profile *profile, uint32_t object);
/* Empty when the object has none. */
const char *object_build_id(const struct profile *profile, uint32_t object);
/* NULL when it was not recorded. */
const char *property_value(const struct profile *profile, const char *name);

/* "parse.c:10", or as much of that as is known. */
void describe_line(const struct profile *profile, uint32_t file, uint32_t line, struct buffer *out);
/* "10.00% to 12.00%, +2.00 points, within noise" */
void describe_change(struct share_change share, struct buffer *out);
/* "5.02 s on HOST at 2025-01-31 12:00 UTC, bpf sampler, 999 Hz" */
void describe_run(const struct profile *profile, struct buffer *out);
/* "4,998 samples of cpu-clock in thread worker from 1.00 s" */
void describe_selection(const struct tally *tally, struct buffer *out);
/* For a tally that sums periods. */
void describe_weighting(const struct tally *tally, struct buffer *out);
/* The selection, the weighting and the run, on one line. */
void describe_summary(const struct report *report, struct buffer *out);

/* These give `sink` one sentence on each thing that the figures leave out. */
typedef void caveat_sink(void *context, const char *sentence);

/* An incomplete recording, lost samples, no samples, and the profile's own notices. */
void describe_caveats(const struct report *report, caveat_sink *sink, void *context);
void describe_other_events(const struct report *report, caveat_sink *sink, void *context);
void describe_naming_gaps(const struct report *report, caveat_sink *sink, void *context);
void describe_truncation(const struct report *report, caveat_sink *sink, void *context);
/* The four above. */
void describe_all_caveats(const struct report *report, caveat_sink *sink, void *context);
