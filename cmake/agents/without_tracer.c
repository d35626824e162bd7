/* In place of src/agent/tracing.c. The agent's hello says that it cannot trace, so nobody asks. */
#include "agent/tracing.h"

void tracing_deinit(struct tracing *tracing)
{
    (void)tracing;
}

enum tracing_level tracing_level(const struct tracing *tracing)
{
    (void)tracing;
    return TRACING_ABSENT;
}

struct error *tracing_take_request(struct tracing *tracing, const struct agent_peer *client,
                                   const struct message *message)
{
    (void)client;
    (void)message;
    return tracing_level_check(tracing_level(tracing), false);
}

void tracing_forget_link(struct tracing *tracing, const struct wire_link *link)
{
    (void)tracing;
    (void)link;
}

size_t tracing_watch(const struct tracing *tracing, struct pollfd fds[TRACING_RUN_LIMIT])
{
    (void)tracing;
    (void)fds;
    return 0;
}

void tracing_work(struct tracing *tracing)
{
    (void)tracing;
}
