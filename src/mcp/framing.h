/* From bytes to messages: one JSON value on each line. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>
#include <stdbool.h>

enum {
    MCP_MESSAGE_LIMIT = 1024 * 1024,
    MCP_DEPTH_LIMIT = 64,
};

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_UNSUPPORTED_REVISION = -32022,
};

/* All zeros is ready. */
struct line_reader {
    struct buffer text;
    bool is_too_long;
    bool is_too_deep;
    /* The line without what is nested in it. It gives the id of a message that is refused, so that
     * its sender does not wait for ever. */
    struct buffer outline;
    size_t depth;
    bool is_in_string;
    bool is_escaped;
};

struct read_line {
    json_t *value;      /* for the caller to release; after a problem, the outline or NULL */
    enum rpc_code code; /* 0 when there is no problem; a blank line has no value either */
    char problem[256];
};

void line_reader_deinit(struct line_reader *reader);
/* Takes a part of a line, without its newline. */
void line_reader_add(struct line_reader *reader, const char *data, size_t size);
struct read_line line_reader_finish(struct line_reader *reader);
