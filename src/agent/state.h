/* A running agent, as its loop and its commands share it. */
#pragma once

#include "agent/feed.h"
#include "agent/health.h"
#include "agent/tracing.h"

enum {
    GUEST_LIMIT = 2 * TRACING_RUN_LIMIT
};

/* Commands that take a while, run one after another on a thread. */
struct slow_commands {
    json_t *waiting; /* an array of requests */
    json_t *request; /* the one under way */
    json_t *reply;
    const struct agent_options *options;
    uint64_t link_number; /* that it came by */
    struct errand errand;
};

struct agent {
    const struct agent_options *options;
    struct procfs procfs;
    char *id;

    struct lobby lobby;
    struct agent_peer server; /* its link is NULL while there is none */
    struct outlet outlet;     /* to that */
    uint64_t link_number;
    uint64_t linked_ns;
    struct slow_commands slow;
    struct agent_peer guests[GUEST_LIMIT]; /* a free place has no link */
    struct tracing tracing;

    /* What the next `start` takes, unless it says otherwise. */
    uint32_t pid;
    uint64_t frequency;
    uint64_t round_seconds;

    struct feed *feed; /* NULL while idle */
    struct outbox outbox;
    struct health health;
    json_t *capabilities; /* NULL until they are probed */
    const char *why_ended;
    json_t *told_status;
};

/* The payloads of MESSAGE_HELLO and MESSAGE_STATE. */
json_t *agent_hello(const struct agent *agent);
json_t *agent_status(const struct agent *agent);
/* What can be sampled here. */
json_t *agent_capabilities(bool sees_kernel);
/* Sends what the outbox has, and then the status if it has changed. */
void agent_send_news(struct agent *agent);

/* Carries out a request from the server, and replies now or later. */
void agent_take_command(struct agent *agent, json_t *request);
/* Call when the errand of `slow` is done. */
void agent_finish_slow_command(struct agent *agent);
void slow_commands_deinit(struct slow_commands *slow);

/* Takes over the peer's link. */
void guests_welcome(struct agent *agent, const struct agent_peer *peer);
void guests_watch(const struct agent *agent, struct pollfd fds[GUEST_LIMIT], uint64_t *due_ns);
void guests_work(struct agent *agent, const struct pollfd fds[GUEST_LIMIT], uint64_t now);
void guests_deinit(struct agent *agent);
