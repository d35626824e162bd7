/* `hotline trace --device`: a job that an agent does, with its host here. */
#pragma once

#include "cli/trace_options.h"
#include "trace/job.h"

/* As `trace_job_do`, for the settings' order, to which it adds the files that travel with it. */
struct error *trace_on_device(struct trace_settings *settings, const struct trace_host *host,
                              int *status) MUST_CHECK;
