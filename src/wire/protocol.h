/* What an agent and a server say to each other. docs/protocol.md has every field. */
#pragma once

enum {
    PROTOCOL_VERSION = 1,
    DEFAULT_AGENT_PORT = 9999,
    MESSAGE_SIZE_LIMIT = 4 << 20,
};

/* The numbers are on the wire: only append. A receiver skips a kind that it does not know. Every
 * payload but those of samples and traces is a JSON object. */
enum message_kind {
    MESSAGE_HELLO = 1, /* agent, first: who it is, and its state */
    MESSAGE_COMMAND,   /* server: {"id", "cmd", "args"} */
    MESSAGE_REPLY,     /* agent: {"id", "ok", ...} */
    MESSAGE_HEALTH,    /* agent: {"type", "ts", ...} */
    MESSAGE_STATE,     /* agent: what the `status` command gives, whenever it changes */
    MESSAGE_CAPTURE,   /* agent: {"capture"}, as one begins and on each new link until it is over */
    MESSAGE_STORED,    /* server: {"capture", "samples"}, in answer and after each commit */
    MESSAGE_SAMPLES,   /* agent: a batch of wire/stream.h; a new stream follows each CAPTURE */
    MESSAGE_END,       /* agent: {"capture", "samples", "reason"}; STORED with "ended" answers it */
    MESSAGE_TRACE_REQUEST, /* server or guest: see wire/trace_messages.h */
    MESSAGE_TRACE_NEWS,    /* agent */
    MESSAGE_REPLACED,      /* agent, last: {"address"} of the server that has taken over */
};
