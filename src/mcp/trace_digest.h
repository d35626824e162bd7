/* A trace's records, which are bpftrace's JSON, as ranked rows. */
#pragma once

#include "mcp/tool.h"

extern const struct field trace_digest_fields[];

/* All zeros is ready. */
struct trace_digest {
    json_t *maps;       /* the record that last printed each, by name */
    json_t *lines;      /* the first of them */
    json_t *notices;    /* the tracer's own lines */
    struct buffer line; /* printed in part */
    json_int_t line_count;
    json_int_t replaced; /* printings of maps that a later one took the place of */
    json_int_t lost;
};

void trace_digest_deinit(struct trace_digest *digest);
void trace_digest_add(struct trace_digest *digest, const json_t *record);
/* Lends a map as it was last printed, or gives NULL. */
json_t *trace_digest_map(const struct trace_digest *digest, const char *name);
/* Fills "lost_events" and "notices". */
void trace_digest_report_flaws(const struct trace_digest *digest, struct call *call);
/* Fills `trace_digest_fields`. */
void trace_digest_answer(struct trace_digest *digest, struct call *call);
