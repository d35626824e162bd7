/* One use of `hotline trace`, from its script's text to the end of the run. */
#pragma once

#include "cli/trace_console.h"
#include "cli/trace_target.h"
#include "lang/source_archive.h"

enum {
    /* As bpftrace ends when a script compiles but cannot run. */
    EXIT_CANNOT_RUN = 255
};

struct trace_job {
    const struct trace_settings *settings;
    struct arena arena;
    struct buffer warnings; /* that are still to be printed */
    struct trace_target target;
    const struct source *source;
    struct source_archive *archive; /* or NULL */
    struct script script;
    struct machine_options machine_options;
    struct machine *machine;
    struct c_definitions *definitions;
    struct plan plan;
};

/* trace_compile.c: the steps, in order. */

struct error *trace_job_read(struct trace_job *job) MUST_CHECK;
struct error *trace_job_parse(struct trace_job *job) MUST_CHECK;
struct error *trace_job_open_machine(struct trace_job *job) MUST_CHECK;
struct error *trace_job_compile(struct trace_job *job) MUST_CHECK;

void trace_job_print_warnings(struct trace_job *job);
enum run_mode trace_job_mode(const struct trace_job *job);

/* trace_run.c */

struct error *trace_job_run(struct trace_job *job, int *status) MUST_CHECK;

/* Replaces the file, or leaves it as it was. */
struct error *trace_write_file(const char *path, const struct buffer *content,
                               mode_t mode) MUST_CHECK;
