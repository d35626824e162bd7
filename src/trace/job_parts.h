/* What the files of a job share. */
#pragma once

#include "trace/job.h"
#include "trace/job_target.h"
#include "trace/session.h"

struct trace_job {
    const struct trace_order *order;
    const struct trace_host *host;
    struct arena arena;
    struct buffer warnings; /* that the host has yet to get */
    struct trace_target target;
    struct script script;
    struct machine_options machine_options;
    struct machine *machine;
    struct c_definitions *definitions;
    struct plan plan;
};

/* job.c */

struct error *trace_job_write(const struct trace_job *job, enum trace_stream stream,
                              const struct buffer *text) MUST_CHECK;
struct error *trace_job_flush_warnings(struct trace_job *job) MUST_CHECK;

/* job_compile.c: the steps, in order. The last includes the one before it. */

struct error *trace_job_parse(struct trace_job *job) MUST_CHECK;
struct error *trace_job_open_machine(struct trace_job *job) MUST_CHECK;
struct error *trace_job_parse_c(struct trace_job *job) MUST_CHECK;
struct error *trace_job_compile(struct trace_job *job) MUST_CHECK;

/* job_run.c */

struct error *trace_job_run(struct trace_job *job, int *status) MUST_CHECK;
