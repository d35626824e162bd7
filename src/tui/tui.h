/* The terminal UI. */
#pragma once

#include "service/inspection.h"
#include "service/source_files.h"

struct tui_options {
    struct live_options live; /* its target is used if `samples_at_once` */
    bool samples_at_once;
    struct inspection *file; /* to show instead; the UI takes it */
    const char *subject;     /* names either of those */
    const char *filter;      /* of the process table at first, or NULL */
    struct repository repository;
    struct recording_options saving; /* but for the path */
};

/* Runs until the user quits. If a target that was given cannot be sampled, that is the error. */
struct error *tui_run(const struct tui_options *options) MUST_CHECK;
