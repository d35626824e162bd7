/* Finding and calling operations, with or without HTTP. */
#pragma once

#include "api/operation.h"

/* Counts through every operation. NULL past the last. */
const struct operation *operation_at(size_t index);
const struct operation *operation_named(const char *name);

struct route {
    const struct operation *operation; /* NULL when the path does not take the method */
    struct buffer methods;             /* those that it takes, as "GET, PUT"; empty for no path */
    const char *value;                 /* the part of the path that stands for "{name}" */
    size_t value_length;
};

/* `path` is still percent-encoded, so that an encoded slash separates nothing. */
void route_find(struct route *route, const char *method, const char *path);
void route_deinit(struct route *route);

/* Checks `given`, an object that is borrowed, and runs the operation. `upload_path` is for
 * BODY_FILE. `reply` starts as zeros, and is for the caller to release even after a failure. */
struct error *operation_call(const struct operation *operation, const struct api *api,
                             json_t *given, const char *upload_path,
                             struct reply *reply) MUST_CHECK;
void reply_deinit(struct reply *reply);

struct failure_kind {
    int status; /* as in HTTP */
    const char *code;
};

struct failure_kind failure_kind_of(const struct error *error, const struct reply *reply);
/* {"error": {"code", "message"}}, with "hint" if there is one. */
json_t *failure_value(const char *code, const struct error *error);
