/* Both kinds of message about a trace are the run's number, which the client chose, a verb, and the
 * verb's content. The agent's verbs are the kinds of news in trace/worker.h. */
#pragma once

#include "wire/link.h"

/* The numbers are on the wire: only append. */
enum trace_request {
    REQUEST_START,     /* an order of trace/order.h */
    REQUEST_PROCEED,   /* a byte of the flags below */
    REQUEST_INTERRUPT, /* nothing */
    REQUEST_SIGNAL,    /* its number, as a byte */
    REQUEST_MORE,      /* nothing: TRACE_CREDIT bytes of content have been dealt with */
    REQUEST_ABANDON,   /* nothing */
};

enum {
    PROCEED_ESCAPES_CONTROLS = 1 << 0,
    PROCEED_USES_COLOUR = 1 << 1,

    TRACE_CREDIT = 64 << 10,
    /* How far a run's news may be ahead of the client. */
    TRACE_WINDOW = 4 * TRACE_CREDIT,
    TRACE_HEADER_SIZE = 5,
};

struct trace_message {
    uint32_t run;
    unsigned verb;
    const void *data;
    size_t size;
};

void trace_message_send(struct wire_link *link, enum message_kind kind,
                        struct trace_message message);
struct error *trace_message_parse(const struct message *message,
                                  struct trace_message *parsed) MUST_CHECK;
/* Adds the news to `*owed`, a run's own count, and asks for more when that is due. */
void trace_message_acknowledge(struct wire_link *link, const struct trace_message *news,
                               size_t *owed);
/* Refuses an encoded order that does not fit into a message. */
struct error *trace_check_order_size(size_t size) MUST_CHECK;

/* What an agent says in its hello, as "tracing". */
enum tracing_level {
    TRACING_UNKNOWN, /* it says nothing */
    TRACING_ABSENT,
    TRACING_FORBIDDEN,
    TRACING_ALLOWED,
    TRACING_UNSAFE,
};

const char *tracing_level_name(enum tracing_level level);
enum tracing_level tracing_level_of(const json_t *hello);
/* Why an agent of that level will not run a script, with the number EACCES; or NULL. */
struct error *tracing_level_check(enum tracing_level level, bool needs_unsafe) MUST_CHECK;
