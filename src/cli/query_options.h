/* The options of every command that reads a profile: which samples, and where to find names. */
#pragma once

#include "cli/command.h"
#include "service/analysis.h"

struct query_settings {
    struct query query;
    int weighting;
    const char *sysroot;
    struct string_list debug_dirs;
};

#define QUERY_DEFAULTS                 \
    {                                  \
        .query.time.to_ns = UINT64_MAX \
    }

extern const char *const weighting_names[];

/* For the options of settings of `type`, which has a `struct query_settings` called `reading`. */
/* clang-format off */
#define QUERY_OPTIONS(type)                                                                        \
    {"event", 'e', OPTION_TEXT, offsetof(type, reading.query.event), "NAME",                       \
     .help = "The event to show (the first recorded)"},                                            \
    {"thread", 't', OPTION_TEXT, offsetof(type, reading.query.thread), "NAME|TID",                 \
     .help = "Only threads with this name or id"},                                                 \
    {"from", 0, OPTION_MOMENT, offsetof(type, reading.query.time.from_ns), "SECONDS",              \
     .help = "Only samples from this time in the recording"},                                      \
    {"to", 0, OPTION_MOMENT, offsetof(type, reading.query.time.to_ns), "SECONDS",                  \
     .help = "Only samples before this time"},                                                     \
    {"weight", 0, OPTION_CHOICE, offsetof(type, reading.weighting), .choices = weighting_names,    \
     .help = "Count samples, or sum their periods (auto: count them when all have one period)"},   \
    {"sysroot", 0, OPTION_TEXT, offsetof(type, reading.sysroot), "DIR",                            \
     .help = "Improve names from a copy of the recorded machine's files"},                         \
    {"debug-dir", 0, OPTION_LIST, offsetof(type, reading.debug_dirs), "DIR",                       \
     .help = "Improve names from debug files or unstripped binaries in DIR; may repeat"}
/* clang-format on */

struct error *query_settings_check(const struct query_settings *settings) MUST_CHECK;

/* Reads `path` as the settings say, with a progress bar. As with `analysis_init`, the analysis
 * needs `analysis_deinit` also after a failure. */
struct error *read_profile(struct analysis *analysis, const char *path,
                           const struct query_settings *settings,
                           struct debuginfod *debuginfod) MUST_CHECK;
