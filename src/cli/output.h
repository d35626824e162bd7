/* Where a command's result goes: standard output, or a file that is replaced once it is whole. */
#pragma once

#include "format/format.h"
#include "profile/staged_file.h"

struct output {
    struct staged_file file;
    FILE *stream;
};

/* Refuses an output that is the input. Either may be "-". */
struct error *output_check_spares(const char *path, const char *input) MUST_CHECK;

/* The output needs `output_close` also after a failure. */
struct error *output_open(struct output *output, const char *path) MUST_CHECK;
/* Reports any write that failed, or else puts the file in its place. */
struct error *output_finish(struct output *output) MUST_CHECK;
void output_close(struct output *output);

struct presentation output_presentation(const struct output *output, size_t top);

/* A `caveat_sink` for standard error. */
void print_caveat(void *unused, const char *sentence);
