/* An operation is one descriptor. The HTTP routes, the OpenAPI document and the MCP tools all come
 * from the table of them. `run` may be called on any thread, and may wait. */
#pragma once

#include "base/buffer.h"
#include "hub/hub.h"

enum parameter_type {
    PARAMETER_STRING,
    PARAMETER_INTEGER,
    PARAMETER_NUMBER,
    PARAMETER_BOOLEAN,
    PARAMETER_STRINGS, /* repeated in a query */
    PARAMETER_OBJECT,  /* only in a body */
};

/* It is in the path when that has "{name}", in the JSON body when the operation takes one and
 * `is_in_query` is not set, and else in the query. */
struct parameter {
    const char *name; /* NULL ends a list */
    enum parameter_type type;
    const char *help;
    bool is_required;
    bool is_in_query;
    const char *fallback; /* the default, as a query would spell it */
    double minimum;       /* both apply if `maximum` is not 0 */
    double maximum;
    const char *const *choices; /* ends with NULL */
};

enum body_kind {
    BODY_NONE,
    BODY_JSON,      /* of the parameters, and no others */
    BODY_OPEN_JSON, /* other members are passed on too */
    BODY_FILE,
};

/* What every operation works on. */
struct api {
    struct hub *hub;
    const char *browse_root;
    struct wizard *wizard;
    struct hub_listener events; /* its `on_event`, if there is one, sends an event on the stream */
};

struct request {
    const struct api *api;
    json_t *arguments;       /* checked against the parameters, with their defaults */
    const char *upload_path; /* for BODY_FILE */
};

/* One of `json` and `body`. */
struct reply {
    json_t *json;
    struct buffer body;
    const char *content_type; /* of `body`; JSON when NULL */
    char *file_name;          /* for a download */
    const char *error_code;   /* for a failure; by default it follows from the error's number */
};

enum {
    PARAMETER_LIST_LIMIT = 6
};

struct operation {
    const char *name;
    const char *method;
    const char *path; /* as "/api/threads/{tid}" */
    const char *summary;
    const struct parameter *parameters[PARAMETER_LIST_LIMIT]; /* lists, so that they are shared */
    enum body_kind body;
    const char *reply_schema; /* one of those in api/schemas/; NULL for a download */
    /* An error's number gives the status, as hub/hub.h lists them. A usage error is 400. It is NULL
     * for what exists only over HTTP, which the server answers itself. */
    struct error *(*run)(const struct request *request, struct reply *reply);
};

/* Each ends with NULL. */
extern const struct operation *const view_operations[];
extern const struct operation *const hub_operations[];
extern const struct operation *const store_operations[];
extern const struct operation *const trace_operations[];
extern const struct operation *const host_operations[];

extern const struct operation operation_event_stream;
extern const struct operation operation_log_in;

/* `script`, `pid` and `parameters`. */
extern const struct parameter script_parameters[];
/* `device` and `recording`. */
extern const struct parameter subject_parameters[];
struct subject request_subject(const struct request *request);

/* NULL, 0 or false when it was not given and has no default. */
static inline const char *request_string(const struct request *request, const char *name)
{
    return json_string_value(json_object_get(request->arguments, name));
}

/* An empty one counts as not given. */
static inline const char *request_word(const struct request *request, const char *name)
{
    const char *text = request_string(request, name);

    return text && *text ? text : NULL;
}

static inline double request_number(const struct request *request, const char *name)
{
    return json_number_value(json_object_get(request->arguments, name));
}

static inline json_int_t request_integer(const struct request *request, const char *name)
{
    return json_integer_value(json_object_get(request->arguments, name));
}

static inline bool request_flag(const struct request *request, const char *name)
{
    return json_is_true(json_object_get(request->arguments, name));
}

static inline bool request_has(const struct request *request, const char *name)
{
    return json_object_get(request->arguments, name) != NULL;
}
