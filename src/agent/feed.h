/* A live capture that fills an outbox, within the limits on what may wait there. */
#pragma once

#include "agent/agent.h"
#include "agent/outbox.h"

struct feed;

/* `options` and `outbox` must outlive it. */
struct error *feed_start(const struct agent_order *order, const struct agent_options *options,
                         struct outbox *outbox, struct feed **feed) MUST_CHECK;

/* Call `feed_work` when the descriptor is readable or the time has come. It returns false once the
 * target has exited. */
int feed_fd(const struct feed *feed);
uint64_t feed_due_ns(const struct feed *feed);
bool feed_work(struct feed *feed);

/* The payload of MESSAGE_CAPTURE. */
const json_t *feed_header(const struct feed *feed);
/* Of the target, or 0 if that is no process. */
uint32_t feed_pid(const struct feed *feed);
bool feed_is_paused(const struct feed *feed);
void feed_set_paused(struct feed *feed, bool is_paused);
struct error *feed_set_frequency(struct feed *feed, uint64_t frequency) MUST_CHECK;

/* Leaves the rest in the outbox, logs the totals, and frees the feed. `reason` is a literal. */
void feed_end(struct feed *feed, const char *reason);

/* The process or the thread's process, with the errors that PerfLens's clients know. The caller
 * frees `*description`. */
struct error *agent_find_process(const struct procfs *procfs, uint32_t pid, struct target *target,
                                 char **description) MUST_CHECK;
