/* What --aot writes: a copy of our own binary with a script attached. The script is compiled where
 * it runs, which takes a millisecond and fits it to that kernel. */
#pragma once

#include "cli/trace_options.h"
#include "lang/source_archive.h"

struct trace_bundle {
    VECTOR(char *) arguments; /* the options that were given with the script */
    const struct source *script;
    struct source_archive archive;
    struct arena arena;
};

/* Leaves `script` NULL if the running binary has none attached. */
struct error *trace_bundle_read(struct trace_bundle *bundle) MUST_CHECK;
struct error *trace_bundle_read_file(int fd, struct trace_bundle *bundle) MUST_CHECK;
void trace_bundle_deinit(struct trace_bundle *bundle);

/* `out` must be empty. */
struct error *trace_bundle_make(const struct trace_settings *settings, const struct source *script,
                                const struct source_archive *archive,
                                struct buffer *out) MUST_CHECK;
