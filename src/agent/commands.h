/* The commands that a server may give. Each adds to `reply`, an object; `args` may be NULL. */
#pragma once

#include "agent/state.h"

typedef struct error *agent_command(struct agent *agent, const json_t *args, json_t *reply);
/* One that runs on a thread of its own. */
typedef struct error *slow_agent_command(const struct agent_options *options, int cancel_fd,
                                         json_t *reply);

agent_command obey_start, obey_stop, obey_pause, obey_resume, obey_configure;
agent_command obey_status, obey_verify_pid, obey_verify_perf, obey_reprobe, obey_configure_metrics;
slow_agent_command obey_list_processes, obey_update;

/* These leave `*value` as it is when the argument is absent or null. Numbers start at 1. */
struct error *argument_number(const json_t *args, const char *name, uint64_t maximum,
                              uint64_t *value) MUST_CHECK;
struct error *argument_flag(const json_t *args, const char *name, bool *value) MUST_CHECK;
struct error *argument_text(const json_t *args, const char *name, const char **value) MUST_CHECK;
