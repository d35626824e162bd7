/* A debuginfod client that tells the user what it does, on standard error. */
#pragma once

#include "base/buffer.h"
#include "debuginfod/client.h"

enum download_display {
    DOWNLOADS_SHOWN,  /* with progress on a terminal; a signal that is blocked ends a wait */
    DOWNLOADS_LOGGED, /* for a command that runs unattended, and handles its signals */
};

struct downloads {
    struct debuginfod *client; /* NULL when no server is set */
    bool has_progress_line;
    _Atomic bool
        holds_back; /* while another part owns the terminal: problems are told at the end */
    struct buffer held;
};

/* It may not move. */
void downloads_init(struct downloads *downloads, enum download_display display);
/* Accepts all zeros. */
void downloads_deinit(struct downloads *downloads);

#define SCOPED_DOWNLOADS(name, display)              \
    CLEANUP(downloads_deinit) struct downloads name; \
    downloads_init(&(name), display)
