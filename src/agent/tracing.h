/* The scripts that an agent runs, each on a thread, for its server and its guests. An agent without
 * the tracer has cmake/agents/without_tracer.c in place of tracing.c. */
#pragma once

#include "agent/lobby.h"
#include "wire/trace_messages.h"

enum {
    TRACING_RUN_LIMIT = 8
};

struct traced_run {
    struct trace_worker *worker; /* NULL for a free place */
    struct wire_link *link;      /* NULL once its client has gone */
    uint32_t number;
    size_t unconfirmed; /* bytes of news */
};

/* Set the first, and leave the rest zero. */
struct tracing {
    const struct agent_options *options;
    struct traced_run runs[TRACING_RUN_LIMIT];
};

void tracing_deinit(struct tracing *tracing);
enum tracing_level tracing_level(const struct tracing *tracing);

/* An error is to end the link. */
struct error *tracing_take_request(struct tracing *tracing, const struct agent_peer *client,
                                   const struct message *message) MUST_CHECK;
/* Call before a link is closed. Its runs lose their probes. */
void tracing_forget_link(struct tracing *tracing, const struct wire_link *link);

/* Fills in what to poll for, and returns how many. */
size_t tracing_watch(const struct tracing *tracing, struct pollfd fds[TRACING_RUN_LIMIT]);
/* Sends the news that there is room for. */
void tracing_work(struct tracing *tracing);
