/* The kernel's messages about stacks, merged in order of time with the history of processes. */
#pragma once

#include "sample/history.h"
#include "trace/stack_library.h"

struct stack_feed {
    struct event_ring *messages;
    VECTOR(struct perf_ring) histories;
    int64_t clock_offset_ns;
    struct map pieces; /* buffers, for messages yet to come, by slot */
    struct buffer scratch;
};

/* `feed` starts as all zeros, and needs closing after a failure too. */
struct error *stack_feed_open(struct stack_feed *feed, struct event_ring *messages,
                              bool needs_history) MUST_CHECK;
void stack_feed_close(struct stack_feed *feed);

/* Replaces `batch` with all that was sent before now. A message is a sample whose `state` is the
 * `stack_message` itself. */
void stack_feed_take(struct stack_feed *feed, struct record_batch *batch);
