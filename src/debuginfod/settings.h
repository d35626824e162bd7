/* The DEBUGINFOD_ variables of the environment, as elfutils documents them. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdint.h>

struct debuginfod_server {
    char *url;            /* without credentials or a final slash */
    const char *obstacle; /* why it cannot be used, or NULL */

    /* For whoever downloads. */
    int failures; /* in a row */
    uint64_t shunned_until_ns;
};

struct debuginfod_settings {
    VECTOR(struct debuginfod_server) servers;
    char *cache;        /* NULL when nothing says where it is */
    char *headers_file; /* may be NULL */
    int timeout_s;
    int total_s;
    size_t size_limit;
    const char *ignored; /* the name of a variable that is not a number, or NULL */
};

void debuginfod_settings_init(struct debuginfod_settings *settings);
void debuginfod_settings_deinit(struct debuginfod_settings *settings);

struct error *debuginfod_check_limits(const struct debuginfod_settings *settings) MUST_CHECK;
/* Whole lines, for the caller to free. No message holds a header. */
struct error *debuginfod_read_headers(const struct debuginfod_settings *settings,
                                      char **headers) MUST_CHECK;
