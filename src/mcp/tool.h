/* A tool is one descriptor. It calls operations of the API by name, and fills a JSON object. Its
 * output schema and its Markdown both follow from its list of fields.
 *
 * Descriptions, notes and hints name tools as "hotline_NAME", and get the user's prefix later. */
#pragma once

#include "mcp/backend.h"
#include "mcp/values.h"

#include <pthread.h>
#include <stdatomic.h>

enum field_type {
    FIELD_TEXT,
    FIELD_COUNT,
    FIELD_NUMBER,
    FIELD_FLAG,
    FIELD_WORDS,  /* a few strings */
    FIELD_PATH,   /* frames, outermost first */
    FIELD_LINES,  /* strings, of which the last may be left out */
    FIELD_ROWS,   /* objects, of which the last may be left out */
    FIELD_OBJECT, /* anything, of which parts may be left out */
};

/* Any may be missing from an answer. */
struct field {
    const char *name; /* NULL ends a list */
    enum field_type type;
    const struct field *columns; /* of FIELD_ROWS */
};

/* Rows come most important first. Those that have a number here are shown in its order. */
#define ROW_PLACE "_at"

enum tool_effect {
    EFFECT_READS,
    EFFECT_ASKS_DEVICE, /* changes nothing, but --read-only leaves it out, as in PerfLens */
    EFFECT_IMPORTS,     /* changes nothing if recordings are not kept */
    EFFECT_CONTROLS,
    EFFECT_WRITES_FILE,
    EFFECT_TRACES,
};

/* What all calls share. */
struct toolbox {
    struct backend *backend;
    const char *backend_note; /* why it is that one */
    bool keeps_recordings;
    const char *prefix;
    const char *export_dir; /* a real path, or NULL */
    bool is_read_only;
    bool allows_trace;

    pthread_mutex_t lock;
    json_t *captures; /* the recording that we started on each device; may be NULL */
};

struct call {
    struct toolbox *toolbox;
    json_t *arguments; /* checked against the parameters, with their defaults */
    json_t *answer;
    const char *paged_field; /* the rows that `call_page` described */

    int cancel_fd; /* readable once nobody waits for the answer */
    int hurry_fd;  /* readable once the input has ended */
    /* For reports of progress; 0 when unknown. */
    _Atomic double expected_seconds;
    _Atomic json_int_t samples_so_far;
};

enum {
    TOOL_LIST_LIMIT = PARAMETER_LIST_LIMIT - 1,
    PAGE_LIMIT = 100,
};

struct tool {
    const char *name; /* without the prefix */
    const char *title;
    const char *description;
    enum tool_effect effect;
    const struct parameter *parameters[TOOL_LIST_LIMIT];
    const struct field *fields[2];
    struct error *(*run)(struct call *call);
};

/* Each ends with a tool that has no name. */
extern const struct tool overview_tools[], ranking_tools[], comparing_tools[], source_tools[],
    health_tools[], device_tools[], file_tools[], fleet_tools[], tracing_tools[];

/* Lists that only one tool has. */
#define PARAMETERS(...) ((const struct parameter[]){__VA_ARGS__, {0}})
#define FIELDS(...) ((const struct field[]){__VA_ARGS__, {0}})

/* `limit`, 20 by default, and `offset`. */
extern const struct parameter page_parameters[];

#define LIMIT_PARAMETER(count)                                                             \
    {                                                                                      \
        "limit", PARAMETER_INTEGER, "The most rows to give, up to 100", .fallback = #count \
    }
#define OFFSET_PARAMETER                                                      \
    {                                                                         \
        "offset", PARAMETER_INTEGER, "How many rows to skip", .fallback = "0" \
    }
#define DEVICE_PARAMETER                                                                           \
    {                                                                                              \
        "device", PARAMETER_STRING, .help = "A device's id; by default the newest agent, or local" \
    }

/* These run an operation. `arguments` is taken, and may be NULL. */
struct error *call_operation(struct call *call, const char *name, json_t *arguments,
                             json_t **reply) MUST_CHECK;
/* Cancelling does not interrupt it: for what starts or ends work. */
struct error *call_operation_to_end(struct call *call, const char *name, json_t *arguments,
                                    json_t **reply) MUST_CHECK;
struct error *call_for_bytes(struct call *call, const char *name, json_t *arguments,
                             struct buffer *body) MUST_CHECK;
struct error *call_with_file(struct call *call, const char *name, json_t *arguments,
                             const char *path, json_t **reply) MUST_CHECK;

/* Returns false, at once, if the call should wind up. */
bool call_sleep(const struct call *call, int milliseconds);

/* Advice on what to do next. It is shown as it is, so it holds no text of a profile. */
void call_note(struct call *call, const char *format, ...) PRINTF_LIKE(2, 3);

/* The command that takes options such as --source-dir, in quotes. */
const char *call_host_command(const struct call *call);

json_int_t call_limit(const struct call *call);
json_int_t call_offset(const struct call *call);
/* Adds and lends the array for one page of `total` rows. */
json_t *call_page(struct call *call, const char *field, json_int_t total);
/* The same, filled from all the rows. */
json_t *call_page_of(struct call *call, const char *field, const json_t *all);

/* The `device` argument, or else the default device, or else "local". It goes in the answer, which
 * owns the string. */
struct error *call_device(struct call *call, const char **device) MUST_CHECK;

/* Stops the captures that the tools started and left running. */
void toolbox_stop_captures(struct toolbox *toolbox);
