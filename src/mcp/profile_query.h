/* What the tools that read a profile share: which samples, and how far to trust them. */
#pragma once

#include "api/view_request.h"
#include "mcp/tool.h"

/* `source`, `device`, `since` and `until`. */
extern const struct parameter profile_source_parameters[];
#define PROFILE_PARAMETERS profile_source_parameters, filter_parameters, tid_parameters

#define RANGE_PARAMETERS                                                                     \
    {"since", PARAMETER_STRING, .help = "For a selector: now-1h, Unix seconds or RFC 3339"}, \
    {                                                                                        \
        .name = "until", PARAMETER_STRING                                                    \
    }

extern const struct field profile_fields[];
extern const struct field warning_columns[];

#define IDENTITY_COLUMNS                                          \
    {.name = "name", FIELD_TEXT}, {.name = "module", FIELD_TEXT}, \
    {                                                             \
        .name = "kind", FIELD_TEXT                                \
    }

/* Weights are called samples only where they are. */
#define WEIGHT_COLUMNS(part)                                                       \
    {.name = part "_samples", FIELD_COUNT}, {.name = part "_weight", FIELD_COUNT}, \
    {                                                                              \
        .name = part "_percent", FIELD_NUMBER                                      \
    }

#define WAIT_COLUMNS                                                                    \
    {.name = "running_percent", FIELD_NUMBER}, {.name = "sleep_percent", FIELD_NUMBER}, \
        {.name = "io_percent", FIELD_NUMBER},                                           \
    {                                                                                   \
        .name = "runnable_percent", FIELD_NUMBER                                        \
    }

struct profile_query {
    struct call *call;
    json_t *scope; /* the arguments that choose the samples */
    json_t *summary;
};

void profile_query_deinit(struct profile_query *query);
#define SCOPED_QUERY(name, its_call) \
    CLEANUP(profile_query_deinit) struct profile_query name = {.call = (its_call)}

/* Whether `source` chooses from the fleet's store. No session's id looks like that. */
bool is_selector(const char *source);
/* New arguments for the session's id or the selector in `source`, or for the device if that is
 * "live". */
json_t *subject_arguments(const struct call *call, const char *source);

/* Reads the summary, and fills `profile_fields`. Having no samples is an error. */
struct error *profile_query_open(struct profile_query *query, const char *source) MUST_CHECK;
/* The same for the argument `source`. */
struct error *profile_query_begin(struct profile_query *query) MUST_CHECK;
/* Runs a view on those samples. `more` is taken, and may be NULL. */
struct error *profile_query_ask(const struct profile_query *query, const char *operation,
                                json_t *more, json_t **reply) MUST_CHECK;
/* Runs a view on the function that the arguments name, perhaps by a shortened name. */
struct error *profile_query_ask_of_function(const struct profile_query *query,
                                            const char *operation, json_t **reply) MUST_CHECK;

/* Fills `profile_fields` from the summary of `subject`, which is taken. It may have no samples. */
struct error *profile_query_describe(struct profile_query *query, json_t *subject) MUST_CHECK;
/* Whether it is an off-CPU or a wall profile. */
bool profile_query_has_waits(const struct profile_query *query);
/* Says which tools to call about a new session. */
void note_first_views(const struct profile_query *query);
/* Sets the WAIT_COLUMNS from a reply of list_waits. */
void set_wait_shares(json_t *row, const json_t *waits);
/* Sets the WEIGHT_COLUMNS of `part`. `view` is the reply that has the unit and the whole. */
void set_weight(json_t *row, const char *part, json_int_t weight, const json_t *view);
/* A new object with a function's "name" and "module", and its "kind" if that is notable. */
json_t *function_identity(const json_t *function);
