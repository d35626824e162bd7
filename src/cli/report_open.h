/* hotline report --open: one profile in the web page, from a server that lasts until a signal. */
#pragma once

#include "cli/query_options.h"

/* The page starts with the filters of `reading`. */
struct error *report_open(const char *path, const struct query_settings *reading) MUST_CHECK;
