/* What the HTTP server takes from a client. docs/server.md states each of these. */
#pragma once

#include "base/memory.h"

enum {
    CONNECTION_LIMIT = 512,
    STREAM_LIMIT = 256,
    UPLOAD_COUNT_LIMIT = 16,

    HEAD_SIZE_LIMIT = 64 * KIB, /* the path to a deep frame is all in the query */
    HEADER_COUNT_LIMIT = 100,
    JSON_SIZE_LIMIT = 1 * MIB,
    JSON_DEPTH_LIMIT = 32,
    UPLOAD_SIZE_LIMIT = 500 * MIB,
    BACKLOG_SIZE_LIMIT = 16 * MIB, /* of events, for all clients together */

    HEAD_SECONDS = 10,
    IDLE_SECONDS = 60,
    /* A body, in either direction, must move by PROGRESS_SIZE in this time. */
    STALL_SECONDS = 30,
    PROGRESS_SIZE = 16 * KIB,
};
