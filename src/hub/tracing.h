/* Scripts on devices. The JSON has the shapes of api/schemas/trace.json, and is the caller's to
 * release. Errors are numbered as in hub/hub.h. A `device` of NULL is the default, or else this
 * machine. No script may use what is unsafe. */
#pragma once

#include "base/buffer.h"
#include "hub/hub.h"

/* What -l prints, or -lv. */
struct error *hub_list_probes(struct hub *hub, const char *device, const char *pattern,
                              bool is_verbose, struct buffer *listing) MUST_CHECK;

struct script_request {
    const char *script;
    const json_t *parameters; /* strings, of which "--NAME=VALUE" is a named one; may be NULL */
    int pid;                  /* or 0 */
    int time_limit_ms;
    bool is_rich;
};

/* A fault in the script is no error: it is among the diagnostics. */
struct error *hub_check_script(struct hub *hub, const char *device,
                               const struct script_request *request, json_t **check) MUST_CHECK;
/* Waits a few seconds for the probes to be attached. */
struct error *hub_start_trace(struct hub *hub, const char *device,
                              const struct script_request *request, json_t **run) MUST_CHECK;
/* Appends the records from the number `after` on, as the text of a TraceOutput. It waits for up to
 * `wait_seconds` while there are none. */
struct error *hub_read_trace(struct hub *hub, const char *id, uint64_t after, double wait_seconds,
                             struct buffer *output) MUST_CHECK;
/* As Ctrl-C. Waits a few seconds for the end. */
struct error *hub_stop_trace(struct hub *hub, const char *id, json_t **run) MUST_CHECK;
