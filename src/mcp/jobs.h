/* Replies, and the calls of tools that have yet to give theirs. */
#pragma once

#include "base/vector.h"
#include "mcp/conversation.h"
#include "mcp/framing.h"
#include "mcp/revision.h"

/* The replies to a batch go out together, when the last holder lets go. */
struct reply_batch {
    json_t *replies;
    size_t holders;
};

/* Where a reply goes. */
struct rpc_request {
    json_t *id; /* NULL when it is unknown */
    json_t *params;
    const struct revision *revision; /* NULL before the client has named one */
    struct reply_batch *batch;       /* may be NULL */
};

struct jobs {
    struct toolbox *toolbox;
    line_sink *sink;
    void *sink_context;
    int hurry_fd;
    pthread_mutex_t lock; /* of the sink, the batches, and each job's flags */
    VECTOR(struct job *) running;
};

json_t *mcp_server_info(void);

/* These take `result` and `data`, which may be NULL. */
void jobs_reply(struct jobs *jobs, const struct rpc_request *request, json_t *result);
void jobs_refuse(struct jobs *jobs, const struct rpc_request *request, enum rpc_code code,
                 const char *message, json_t *data);

struct reply_batch *jobs_open_batch(void);
void jobs_release_batch(struct jobs *jobs, struct reply_batch *batch);

void jobs_start(struct jobs *jobs, const struct rpc_request *request, const struct tool *tool);
/* NULL cancels all. A call that is cancelled gets no reply. */
void jobs_cancel(struct jobs *jobs, const json_t *id);
size_t jobs_tick(struct jobs *jobs);
void jobs_wait(struct jobs *jobs);
