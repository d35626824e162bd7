/* What the formats for other viewers share. */
#pragma once

#include "base/buffer.h"
#include "format/format.h"

/* As `shown_location`, but a cut is a function too, called "[truncated]". */
uint32_t exported_location(struct profile *profile, uint32_t frame);

struct thread_run {
    uint32_t thread;
    const struct sample *samples;
    size_t count;
    uint64_t weight;
};

/* The selected samples of each thread, in order of time. Without times, each stack is one sample
 * with repeats. */
struct thread_runs {
    VECTOR(struct thread_run) runs; /* heaviest first */
    VECTOR(struct sample) samples;
};

struct thread_runs thread_runs_of(const struct report *report);
void thread_runs_deinit(struct thread_runs *runs);

/* Printable, and in quotes. */
void append_json_text(struct buffer *out, const char *text);

/* Moves what is pending to the stream, if there is enough of it to be worth a call. */
void write_when_full(struct buffer *pending, FILE *out);
